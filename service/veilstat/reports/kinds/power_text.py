"""A power analysis in words. Each sentence names its design and what it assumes."""

import math
from collections.abc import Callable, Sequence

from veilstat.reports.methods import design_in_words, evasion_in_words, software
from veilstat.reports.wording import (
    capitalised,
    listed,
    named,
    percent,
    plain,
    sentences,
    short,
    short_percent,
    shown,
)
from veilstat_schemas.power import Plan, PlannedDesign, PowerRequest, PowerResult, PrivacyLimit
from veilstat_schemas.power_lists import PlannedList

SOLVED = {
    "n": "the sample size",
    "power": "the power",
    "prevalence": "the detectable prevalence",
    "mean": "the detectable mean",
}
_MOST_COMPARED = 4
_MOST_DESIGNS = 21


def findings(request: PowerRequest, result: PowerResult) -> list[str]:
    designs = list(zip(result.plans, map(_design, _planned(request, result)), strict=True))
    power = [_power(request, result, *designs[0]), _compared(request, result, designs[1:])]
    if request.amount:
        return power
    lists = [(plan, words) for plan, words in designs[1:] if plan.list_experiment]
    privacy = [_privacy(*each) for each in [designs[0], *lists[:_MOST_COMPARED]]]
    limit = request.privacy_limit
    return [*power, sentences(*privacy), _limit(result, limit, designs) if limit else ""]


def _planned(request: PowerRequest, result: PowerResult) -> list[tuple[PlannedDesign, Plan]]:
    return list(zip([request, *request.alternatives], result.plans, strict=True))


def _design(given: tuple[PlannedDesign, Plan]) -> str:
    planned, plan = given
    design, figures = planned.design, plan.list_experiment
    if isinstance(design, PlannedList) and figures:
        items = f"{design.control_items} control item{'s' * (design.control_items > 1)}"
        variance = f"whose count has variance {short(round(figures.control_variance, 3))}"
        if not design.double:
            return f"a list experiment ({items}, {variance})"
        correlation = f"correlation {short(design.list_correlation)} between the lists"
        return f"a double list experiment ({items} a list, {variance}; {correlation})"
    words, shares = design_in_words(design), planned.group_shares or {}
    total = sum(shares.values())
    split = listed(f"{percent(n / total)} in group {named(group)}" for group, n in shares.items())
    rate = planned.nuisance_rate
    assumed = [
        f"{named(plain(plan.design.nuisance or ''))} at {short_percent(rate or 0)}"
        if rate is not None
        else "",
        split,
        f"the class {named(plan.design.classes[planned.trait_class])} as the trait"
        if len(plan.design.classes) > 2
        else "",
    ]
    return f"{words} with {listed(filter(None, assumed))}" if any(assumed) else words


def _estimand(request: PowerRequest) -> tuple[str, Callable[[float], str]]:
    """Its name, and how its values are written."""
    if request.amount:
        return "mean", lambda value: f"{value:z,.6g}".replace("-", "−")
    return "prevalence", lambda value: f"{100 * value:.6g}%"


def _people(result: PowerResult, n: int | None) -> str:
    return f"{shown(n)} respondents" + (" in each group" if result.groups == 2 else "")


def _chance(power: float) -> str:
    return "over 99.9%" if power > 0.999 else percent(power)


def _test(result: PowerResult) -> str:
    assumed = [
        f"{'one' if result.sides == 1 else 'two'}-sided test at the "
        f"{short_percent(result.alpha)} level",
        f"design effect {short(result.design_effect)}" if result.design_effect != 1 else "",
        f"{short_percent(result.evasion_rate)} of "
        f"{'respondents' if result.evaders == 'anyone' else 'carriers'} evade unnoticed"
        if result.evasion_rate
        else "",
    ]
    return f"({'; '.join(filter(None, assumed))})"


def _achieved(request: PowerRequest, result: PowerResult, plan: Plan, design: str) -> str:
    name, written = _estimand(request)
    truth = plan.mean if request.amount else plan.prevalence
    against = ("another group’s " if result.groups == 2 else "") + written(result.baseline)
    people, power = _people(result, plan.n), shown(plan.power, short_percent)
    telling = f"to tell a {name} of {shown(truth, written)} from {against}"
    if result.solved_for == "n":
        size = "no feasible sample is enough" if plan.n is None else f"it takes {people}"
        said = f"{size} {telling} with {power} power"
    elif result.solved_for == "power":
        said = f"{people} give a power of {shown(plan.power, _chance)} {telling}"
    elif truth is None:
        said = f"{people} can tell no higher {name} from {against} with {power} power"
    else:
        lowest = _apart(truth, result.baseline, written)
        said = (
            f"the lowest {name} above {against} that {people} can detect with {power} power is "
            f"{lowest}"
        )
    return f"With {design}, {said} {_test(result)}."


def _apart(value: float, baseline: float, written: Callable[[float], str]) -> str:
    """With enough decimals to show how far it lies above the baseline."""
    return written(round(value, 2 - math.floor(math.log10(max(value - baseline, 1e-12)))))


def _power(request: PowerRequest, result: PowerResult, plan: Plan, design: str) -> str:
    name, _ = _estimand(request)
    truth, cost = plan.mean if request.amount else plan.prevalence, plan.relative_cost or 0
    return sentences(
        _achieved(request, result, plan, design),
        cost >= 1.05
        and not plan.bias
        and f"At a {name} of {shown(truth, short if request.amount else percent)}, {design} "
        f"needs {cost:,.1f} respondents for the precision of one who is asked directly and answers "
        "truthfully.",
    )


def _compared(
    request: PowerRequest, result: PowerResult, others: Sequence[tuple[Plan, str]]
) -> str:
    if len(others) > _MOST_COMPARED:
        return f"The table of designs gives {SOLVED[result.solved_for]} for {len(others)} others."
    return sentences(*(_achieved(request, result, *each) for each in others))


def _privacy(plan: Plan, design: str) -> str:
    prevalence = plan.disclosure_prevalence or plan.prevalence
    at = f" where the prevalence is {percent(prevalence)}" if prevalence else ""
    if plan.bias or plan.design.nuisance not in (None, "harmless_rate"):
        design += ", judged as if all followed the instructions"
    if plan.list_experiment:
        return _exposure(plan, design, at)
    if plan.epsilon is not None and prevalence:
        return (
            f"With {design}, the most revealing answer puts the chance that a person has the trait "
            f"at {shown(plan.p_trait_if_answer, percent)}{at} (ε = {plan.epsilon:.2f})."
        )
    if plan.epsilon is not None:
        return f"With {design}, ε is {plan.epsilon:.2f}."
    proofs = [
        f"{percent(share)} of those {who} the trait"
        for share, who in [(plan.carriers_exposed, "with"), (plan.others_cleared, "without")]
        if share
    ]
    if not proofs:
        return f"With {design}, some answer rules out a true status, so ε is unbounded."
    return f"With {design}, {listed(proofs)} give an answer that proves it, so ε is unbounded."


def _exposure(plan: Plan, design: str, at: str) -> str:
    if plan.carriers_exposed is None or plan.others_cleared is None:
        return (
            f"With {design}, the highest count proves the trait, so ε is unbounded, and the "
            "variance does not say how many people give that count."
        )
    is_double = plan.list_experiment and plan.list_experiment.double
    among = "" if is_double else " who get the long list"
    of_all = f" ({shown(plan.respondents_exposed, percent)} of all respondents{at})" if at else ""
    return (
        f"With {design}, {percent(plan.carriers_exposed)} of the people with the trait{among} are "
        f"exposed by their count{of_all}, and {percent(plan.others_cleared)} of those without "
        f"it{among} are cleared, so ε is unbounded."
    )


def _limit(result: PowerResult, limit: PrivacyLimit, designs: Sequence[tuple[Plan, str]]) -> str:
    (plan, design), best = designs[0], result.most_precise
    bounds = [
        f"ε at most {short(limit.epsilon)}" if limit.epsilon else "",
        f"no answer puts the chance of the trait over {short_percent(limit.p_trait_if_answer)}"
        if limit.p_trait_if_answer
        else "",
    ]
    within = f"the privacy limit ({listed(filter(None, bounds))})"
    verdict = "is within" if plan.within_privacy_limit else "is outside"
    if limit.p_trait_if_answer and plan.prevalence is None:
        verdict = "has no detectable prevalence at which to check"
    return sentences(
        f"{capitalised(design)} {verdict} {within}.",
        len(designs) > 1 and _best_given(designs, within),
        best and _best(result, best, within),
    )


def _best_given(designs: Sequence[tuple[Plan, str]], within: str) -> str:
    allowed = [(plan, words) for plan, words in designs if plan.within_privacy_limit]
    of = f"Of the {len(designs)} designs given"
    if not allowed:
        return f"{of}, none is known to be within {within}."
    least = min(plan.variance or math.inf for plan, _ in allowed)
    best = [
        f"{named(plain(plan.name))}, {words}"
        for plan, words in allowed
        if plan.variance and math.isclose(plan.variance, least, rel_tol=1e-6)
    ]
    if len(best) > 1:
        return f"{of}, {len(best)} tie as the most precise within {within}. One is {best[0]}."
    return f"{of}, the most precise within {within} is {best[0]}." if best else ""


def _best(result: PowerResult, best: Plan, within: str) -> str:
    matrix = best.design.matrices[0].matrix
    at = best.disclosure_prevalence or best.prevalence
    needs = ""
    if result.solved_for == "n" and best.n:
        needs = f", and for the same power needs {_people(result, best.n)}"
    return (
        f"Within {within}{f', at a prevalence of {percent(at)}' if at else ''}, the most precise "
        f"of all designs forces a yes with probability {short(matrix[1][0])} and a no with "
        f"probability {short(matrix[0][1])}{needs}."
    )


def methods(request: PowerRequest, result: PowerResult) -> str:
    amount, (name, written) = request.amount, _estimand(request)
    planned = _planned(request, result)
    given = [
        request.n and _people(result, request.n),
        request.prevalence and f"a true prevalence of {written(request.prevalence)}",
        amount and amount.mean is not None and f"a true mean of {written(amount.mean)}",
        amount and f"a standard deviation of {short(amount.sd)}",
        request.power and f"a power of {short_percent(request.power)}",
        result.design_effect != 1 and f"a design effect of {short(result.design_effect)}",
    ]
    against = f"a second group with a {name}" if result.groups == 2 else f"a null {name}"
    ways = dict.fromkeys(plan.method or result.method for plan in result.plans)
    has_list = any(plan.list_experiment for plan in result.plans)
    return sentences(
        f"We computed {SOLVED[result.solved_for]} for "
        f"{listed(map(_design, planned), _MOST_DESIGNS)}, given "
        f"{listed(part for part in given if isinstance(part, str))}.",
        f"The test was {'one' if result.sides == 1 else 'two'}-sided at the "
        f"{short_percent(result.alpha)} level, against {against} of {written(result.baseline)} "
        f"({'depending on the design, ' * (len(ways) > 1)}{', or '.join(ways)}).",
        any(len(plan.design.classes) > 2 for plan in result.plans)
        and "The true classes other than the trait were taken as equally common.",
        has_list and "A list had two equal arms, and control items unrelated to the trait.",
        *dict.fromkeys(_controls(each.design) for each, _ in planned if has_list),
        result.evasion_rate and f"We assumed that {_evasion(result)}, unknown to the analyst.",
        amount is None
        and "Privacy is given as local differential privacy, ε, and as the highest probability of "
        "having the trait given an answer.",
        software(result),
    )


def _controls(design: object) -> str:
    if not isinstance(design, PlannedList) or design.control_prevalences is None:
        return ""
    shares = listed(map(short_percent, design.control_prevalences), design.control_items)
    said = [f"{short(r)} for items {a + 1} and {b + 1}" for (a, b), r in design.pairs.items()]
    if len(said) < math.comb(design.control_items, 2):
        said.append(f"{short(design.control_correlation or 0)}{' otherwise' if said else ''}")
    correlations = f", with a tetrachoric correlation of {listed(said, 12)}" if said else ""
    return f"Control items were taken to be held by {shares}{correlations}."


def _evasion(result: PowerResult) -> str:
    rate = result.evasion_rate
    ways = {
        f"{short_percent(rate)} of those with the trait left it out of a list’s count"
        if plan.list_experiment
        else evasion_in_words([rate], result.evaders, plan.design): None
        for plan in result.plans
    }
    return ", or with another design that ".join(ways)
