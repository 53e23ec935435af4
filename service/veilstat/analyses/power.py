"""The kind `power`."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np

from veilstat.analyses.context import Context
from veilstat.analyses.designs import echo, scrambling_of, transitions_of
from veilstat.numerics.arrays import Floats
from veilstat.randomized.planning import AmountStudy, Study, Survey, most_precise
from veilstat.tables.names import quoted
from veilstat_schemas.base import Notice
from veilstat_schemas.design_base import LEAST_CONTRAST
from veilstat_schemas.designs import Scrambled
from veilstat_schemas.designs_single import Forced
from veilstat_schemas.power import (
    Amount,
    Disclosure,
    FrontierPoint,
    Plan,
    PlannedDesign,
    PowerAtPrevalence,
    PowerAtSize,
    PowerRequest,
    PowerResult,
    PrivacyLimit,
)

_POINTS = 25
_LARGEST_N = 1e12
_FEW_ANSWERS = 5
_FEW_AMOUNTS = 30


def run(request: PowerRequest, context: Context) -> PowerResult:
    planned = [request, *request.alternatives]
    types = [each.design.type for each in planned]
    names = [f"{name} {i + 1}" if types.count(name) > 1 else name for i, name in enumerate(types)]
    plans = [
        _amount_plan(request, request.amount, each.design, name)
        if request.amount and isinstance(each.design, Scrambled)
        else _plan(request, each, name)
        for each, name in zip(planned, names, strict=True)
    ]
    first, amounts = plans[0], request.amount is not None
    allowed = [plan for plan in plans if plan.within_privacy_limit and plan.variance is not None]
    best = _most_precise(request, first.prevalence)
    unknown: Literal["mean", "prevalence"] = "mean" if amounts else "prevalence"
    return PowerResult(
        solved_for="n" if request.n is None else "power" if request.power is None else unknown,
        n=first.n,
        power=first.power,
        prevalence=first.prevalence,
        mean=first.mean,
        plans=plans,
        most_precise=best,
        most_precise_given=min(allowed, key=lambda plan: plan.variance or 0).name
        if allowed
        else None,
        frontier=[] if amounts else _frontier(request, first.prevalence or request.baseline),
        groups=2 if request.two_groups else 1,
        baseline=request.baseline,
        alpha=request.alpha,
        sides=1 if request.sides == 1 else 2,
        design_effect=request.design_effect,
        evasion_rate=request.evasion_rate,
        evaders=request.evaders,
        method=_method(request),
        warnings=_warnings(request, plans, best),
    )


def _method(request: PowerRequest) -> str:
    if request.amount is not None:
        return "normal approximation"
    if _study(request, request).is_exact:
        return "the exact chance of an answer that the baseline rules out"
    return "normal approximation, with the cut-off from the variance at the baseline"


def _study(request: PowerRequest, planned: PlannedDesign) -> Study:
    groups = planned.discrete.matrices()
    shares = np.array([(planned.group_shares or {}).get(group, 1.0) for group in groups])
    survey = Survey(
        transitions_of(planned.discrete),
        shares / shares.sum(),
        planned.trait_class,
        planned.nuisance_rate or 0.0,
        request.evasion_rate,
        request.evaders == "carriers",
        request.design_effect,
    )
    return Study(survey, request.baseline, request.two_groups, request.alpha / request.sides)


def _solve(
    request: PowerRequest, study: Study | AmountStudy, given: float | None
) -> tuple[float, float, float]:
    """n, power and the prevalence or mean, with NaN for one that is out of reach."""
    size, power, truth = (
        math.nan if each is None else each for each in (request.n, request.power, given)
    )
    if request.n is None:
        size = study.size(truth, power)
    elif request.power is None:
        power = float(study.power(np.array([truth]), size)[0])
    else:
        truth = study.detectable(size, power)
    return size if size <= _LARGEST_N else math.nan, power, truth


def _amount_plan(request: PowerRequest, amount: Amount, design: Scrambled, name: str) -> Plan:
    effect, tail = request.design_effect, request.alpha / request.sides
    study = AmountStudy(
        scrambling_of(design), amount.sd, effect, request.baseline, request.two_groups, tail
    )
    size, power, mean = _solve(request, study, amount.mean)
    at, variance = np.array([mean]), float(study.variance(mean))
    return Plan(
        name=name,
        design=echo(design),
        n=None if math.isnan(size) else int(size),
        power=power,
        prevalence=None,
        mean=mean,
        variance=variance,
        se=study.errors(at)[0] / math.sqrt(size),
        bias=0,
        relative_cost=variance / (effect * amount.sd**2),
        epsilon=None,
        p_trait_if_answer=None,
        within_privacy_limit=None,
        disclosure=[],
        power_by_n=[] if math.isnan(mean) else _power_by_n(study, at, size),
        power_by_prevalence=[],
    )


def _plan(request: PowerRequest, planned: PlannedDesign, name: str) -> Plan:
    study = _study(request, planned)
    survey, design = study.survey, planned.discrete
    size, power, solved = _solve(request, study, request.prevalence)
    at = np.array([solved])
    mean, variance, error = np.full((3, 1), np.nan)
    if not math.isnan(solved):
        (mean, variance), error = survey.estimator(at), study.margins(at)[2]
    chances, posterior = survey.disclosure(solved)
    revealed, spent = float(np.fmax.reduce(posterior, axis=None)), survey.epsilon()
    direct = request.design_effect * solved * (1 - solved)
    return Plan(
        name=name,
        design=echo(design, rate=survey.nuisance_rate),
        n=None if math.isnan(size) else int(size),
        power=power,
        prevalence=solved,
        variance=variance[0],
        se=error[0] / math.sqrt(size),
        bias=round(mean[0] - solved, 9),
        relative_cost=variance[0] / direct if direct else None,
        epsilon=spent,
        p_trait_if_answer=revealed,
        within_privacy_limit=request.privacy_limit
        and _within(request.privacy_limit, spent, revealed),
        disclosure=[
            Disclosure(
                group=group,
                answer=answer,
                p_answer=chances[g, a],
                p_trait_if_answer=posterior[g, a],
            )
            for g, group in enumerate(design.matrices())
            for a, answer in enumerate(design.answer_names)
        ],
        power_by_n=_power_by_n(study, at, size) if solved > 0 else [],
        power_by_prevalence=_power_by_prevalence(study, solved, size) if size > 0 else [],
    )


def _within(limit: PrivacyLimit, spent: float, revealed: float) -> bool:
    slack = 1 + 1e-6
    return spent <= (limit.epsilon or math.inf) * slack and (
        limit.p_trait_if_answer is None or revealed <= limit.p_trait_if_answer * slack
    )


def _power_by_n(study: Study | AmountStudy, truth: Floats, size: float) -> list[PowerAtSize]:
    sizes = np.unique(np.ceil(np.linspace(0.1, 2.5, _POINTS) * np.nan_to_num(size, nan=4000)))
    powers = study.power(truth, sizes)
    return [PowerAtSize(n=int(n), power=power) for n, power in zip(sizes, powers, strict=True)]


def _power_by_prevalence(study: Study, prevalence: float, size: float) -> list[PowerAtPrevalence]:
    furthest = np.clip(np.nan_to_num(2 * prevalence - study.baseline, nan=1), 0, 1)
    grid = np.sort(np.linspace(study.baseline, furthest, _POINTS + 1)[1:])
    return [
        PowerAtPrevalence(prevalence=at, power=power)
        for at, power in zip(grid, study.power(grid, size), strict=True)
    ]


def _forced(yes_ratio: float, no_ratio: float) -> PlannedDesign | None:
    forced_yes, forced_no = most_precise(yes_ratio, no_ratio)
    if forced_yes + forced_no > 1 - 10 * LEAST_CONTRAST:
        return None
    return _planned_forced(forced_yes, forced_no)


def _planned_forced(forced_yes: float, forced_no: float) -> PlannedDesign:
    return PlannedDesign(
        design=Forced(type="forced", p_forced_yes=forced_yes, p_forced_no=forced_no)
    )


def _most_precise(request: PowerRequest, prevalence: float | None) -> Plan | None:
    limit = request.privacy_limit
    if limit is None:
        return None
    yes_ratio = no_ratio = math.exp(limit.epsilon or math.inf)
    if (most := limit.p_trait_if_answer) is not None:
        if prevalence is None:
            return None
        yes_ratio = min(yes_ratio, most * (1 - prevalence) / ((1 - most) * prevalence))
    planned = _forced(yes_ratio, no_ratio) if yes_ratio > 1 else None
    if planned is None:
        return None
    if request.prevalence is None and limit.p_trait_if_answer is not None:
        # The limit holds at this prevalence, so it is the power that is solved for.
        request = request.model_copy(update={"prevalence": prevalence, "power": None})
    return _plan(request, planned, "most precise")


def _frontier(request: PowerRequest, prevalence: float) -> list[FrontierPoint]:
    at, points = np.array([prevalence]), []
    for spent in np.linspace(0.4, 5.2, _POINTS).round(1).tolist():
        if planned := _forced(math.exp(spent), math.exp(spent)):
            survey = replace(_study(request, planned).survey, evasion_rate=0.0)
            points.append(FrontierPoint(epsilon=spent, variance=survey.estimator(at)[1][0]))
    return points


def _few_answers(request: PowerRequest, planned: PlannedDesign, plan: Plan) -> bool:
    """Whether the normal approximation rests on a handful of some answer."""
    if plan.n is None or request.amount is not None:
        return False
    study = _study(request, planned)
    return not study.is_exact and plan.n * study.rarest < _FEW_ANSWERS


def _warnings(request: PowerRequest, plans: list[Plan], best: Plan | None) -> list[Notice]:
    planned: list[PlannedDesign] = [request, *request.alternatives]
    if best is not None:
        (_, forced_no), (forced_yes, _) = best.design.matrices[0].matrix
        plans, planned = [*plans, best], [*planned, _planned_forced(forced_yes, forced_no)]
    cases = {
        "out_of_reach": (
            [plan for plan in plans if plan.n is None or not plan.power_by_n],
            "With {} that power cannot be reached: the sample is too small for any effect, or "
            "evasion hides the effect. Figures that need the missing number are null.",
        ),
        "answer_reveals": (
            [plan for plan in plans if plan.epsilon is None and plan.disclosure],
            "With {} some answer proves whether a person has the trait, so ε is infinite "
            "and given as null. `disclosure` shows which answer.",
        ),
        "privacy_unknown": (
            plans if request.amount else [],
            "For {} there is no prevalence, and ε and what an answer reveals are null: they depend "
            "on more than the scrambling numbers' means and standard deviations.",
        ),
        "small_sample": (
            [plan for plan in plans if request.amount and (plan.n or math.inf) < _FEW_AMOUNTS],
            f"With {{}} there are under {_FEW_AMOUNTS} respondents, so the normal approximation "
            "overstates the power. Allow a few more.",
        ),
        "few_answers": (
            [
                plan
                for each, plan in zip(planned, plans, strict=True)
                if _few_answers(request, each, plan)
            ],
            f"With {{}} some answer is expected under {_FEW_ANSWERS} times at the baseline, so the "
            "normal approximation is rough. Allow a larger sample.",
        ),
        "biased": (
            [plan for plan in plans if plan.bias],
            "With {} evasion biases the estimate, by `bias`. Power that comes from bias is no "
            "evidence of the trait.",
        ),
    }
    warnings = [
        Notice(code=code, message=message.format(quoted([plan.name for plan in about])))
        for code, (about, message) in cases.items()
        if about
    ]
    if request.privacy_limit is not None and best is None:
        message = (
            "No design is known to be within the privacy limit. That needs a prevalence, given or "
            "detectable, and a limit above it."
        )
        warnings.append(Notice(code="privacy_limit_unreachable", message=message))
    return warnings
