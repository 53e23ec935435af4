"""The report of a power analysis."""

from collections.abc import Callable, Sequence

from veilstat.reports.document import Column, Report, Section, Table, record
from veilstat.reports.figures import Axis, Figure, Layer, Plot
from veilstat.reports.methods import design_in_words, design_table, evasion_in_words, software
from veilstat.reports.wording import (
    fixed,
    listed,
    named,
    percent,
    plain,
    sentences,
    short,
    short_percent,
    shown,
)
from veilstat_schemas.power import Plan, PowerRequest, PowerResult

_MOST_CURVES = 6
_SOLVED = {
    "n": "the sample size",
    "power": "the power",
    "prevalence": "the detectable prevalence",
    "mean": "the detectable mean",
}


def describe(request: PowerRequest, result: PowerResult) -> Report:
    plans = result.plans + ([result.most_precise] if result.most_precise else [])
    drawn = result.plans[: _MOST_CURVES - 1] + plans[len(result.plans) :]
    sections = [
        Section(
            "Power", [_plans(request, result, plans), _curves(request, result, drawn, len(plans))]
        )
    ]
    if request.amount is None:
        designs = design_table([(plain(plan.name), plan.design) for plan in plans], "Plan")
        privacy = _frontier(request, result, drawn), _disclosure(plans), designs.download_only()
        sections.append(Section("Privacy against precision", [*privacy]))
    curves = [table for table in _curve_tables(result, plans) if table.rows or not request.amount]
    return Report(
        title="Power" if request.amount else "Power and privacy",
        subject=f"{plain(plans[0].name)} design · solved for {_SOLVED[result.solved_for]}",
        result=result,
        caution="Evasion biases the estimate, and power that comes from bias is no evidence of the "
        "trait." * bool(plans[0].bias),
        finding=[_power_found(request, result)]
        + ([] if request.amount else [_privacy_found(request, result)]),
        sections=[*sections, Section("Curves", [*curves])],
        methods=_methods(request, result),
    )


def _estimand(request: PowerRequest) -> tuple[str, Callable[[float], str]]:
    """Its name, and how its values are written."""
    return ("mean", short) if request.amount else ("prevalence", short_percent)


def _power_found(request: PowerRequest, result: PowerResult) -> str:
    plan, each = result.plans[0], " in each group" * (result.groups == 2)
    (name, written), truth = _estimand(request), plan.mean if request.amount else plan.prevalence
    if plan.n is None or plan.power is None or truth is None:
        return f"With this design a power of {shown(request.power, short_percent)} is out of reach."
    against = f"{written(result.baseline)}{' in the other group' * (result.groups == 2)}"
    size, power = f"{plan.n:,} respondents{each}", plan.power
    said = {
        "n": f"It takes {size} to tell a {name} of {written(truth)} from {against} "
        f"with {short_percent(power)} power.",
        "power": f"With {size}, the power to tell a {name} of {written(truth)} from "
        f"{against} is {percent(power)}.",
        name: f"With {size}, the lowest {name} that can be told from {against} with "
        f"{short_percent(power)} power is {short(truth) if request.amount else percent(truth)}.",
    }
    cost = plan.relative_cost
    return sentences(
        said[result.solved_for],
        cost
        and f"The design needs {cost:,.1f} respondents for the precision of one who is asked "
        "directly and answers truthfully.",
    )


def _privacy_found(request: PowerRequest, result: PowerResult) -> str:
    plan, best = result.plans[0], result.most_precise
    given = [request.design, *(each.design for each in request.alternatives)]
    designs = {each.name: design for each, design in zip(result.plans, given, strict=True)}
    needs = f", and needs {best.n:,} respondents" if best and best.n else ""
    needs += " in each group" * bool(needs and result.groups == 2)
    within = "within" if plan.within_privacy_limit else "outside"
    return sentences(
        "Some answer gives away whether a person has the trait."
        if plan.epsilon is None
        else f"The design’s ε is {plan.epsilon:.2f}."
        if plan.prevalence is None
        else "The most revealing answer puts the chance that a person has the trait at "
        f"{shown(plan.p_trait_if_answer, percent)} (ε = {plan.epsilon:.2f}).",
        request.privacy_limit and f"The design is {within} the privacy limit.",
        len(result.plans) > 1
        and result.most_precise_given
        and "Of the designs given, the most precise within the limit is "
        f"{named(plain(result.most_precise_given))}, "
        f"{design_in_words(designs[result.most_precise_given])}.",
        best
        and "The most precise of all designs within the limit forces a yes with probability "
        f"{best.design.matrices[0].matrix[1][0]:.3f} and a no with probability "
        f"{best.design.matrices[0].matrix[0][1]:.3f}"
        f"{needs * (result.solved_for == 'n')}.",
    )


def _plans(request: PowerRequest, result: PowerResult, plans: Sequence[Plan]) -> Table:
    first = [
        Column("name", "Design"),
        Column("n", "n" if result.groups == 1 else "n a group"),
        Column("power", "Power", percent),
    ]
    cost = [Column("variance"), Column("relative_cost", "Relative cost", fixed(2))]
    rows = [record(plan, name=plain(plan.name)) for plan in plans]
    note = "Relative cost: the respondents who match one direct, truthful answer."
    if request.amount:
        columns = [*first, Column("mean", "Mean", short), Column("se", "SE", short), *cost]
        nulls = "the power is out of reach"
    else:
        columns = [
            *first,
            Column("prevalence", "Prevalence", percent),
            Column("se", "SE", percent),
            Column("bias", "Bias" if any(plan.bias for plan in plans) else None, percent),
            *cost,
            Column("epsilon", "ε", fixed(2)),
            Column("p_trait_if_answer", "Highest risk", percent),
            Column("within_privacy_limit", "Within limit", optional=True),
        ]
        note += (
            " No answer is more than exp(ε) times as likely with the trait as without it, or the "
            "reverse. Highest risk: the highest chance of having the trait that an answer implies."
        )
        nulls = (
            "ε is infinite where an answer gives the truth away, and other figures do not exist "
            "where the power is out of reach"
        )
    title = "What each design achieves"
    return Table("plans", title, columns, rows, note=note, nulls=nulls, headline=True)


def _curves(
    request: PowerRequest, result: PowerResult, plans: Sequence[Plan], among: int
) -> Figure:
    target = Layer("rule", [(request.power,)], None)
    power = Axis("Power", percent=True, covers=[0, 1])
    by_n = [
        Layer("line", [(each.n, each.power) for each in plan.power_by_n], series)
        for series, plan in enumerate(plans)
    ]
    by_prevalence = [
        Layer("line", [(each.prevalence, each.power) for each in plan.power_by_prevalence], series)
        for series, plan in enumerate(plans)
    ]
    sizes = [plan.n for plan in plans if plan.n]
    spread = bool(sizes) and max(sizes) > 4 * min(sizes)
    people = "Respondents" + " in each group" * (result.groups == 2) + " (log scale)" * spread
    panels = [
        Plot(Axis(people, log=spread, covers=[0], whole=True), power, [target, *by_n]),
        Plot(Axis("True prevalence", percent=True), power, [target, *by_prevalence]),
    ]
    return Figure(
        sentences(
            "Power by sample size, at each design’s mean in the table."
            if request.amount
            else "Power by sample size, at each design’s prevalence in the table, and by "
            "prevalence, at its sample size.",
            request.power and "The dashed line is the power asked for.",
            len(plans) < among and f"{len(plans)} of the {among} designs are drawn.",
        ),
        [panel for panel in panels if any(layer.points for layer in panel.layers[1:])],
        [plain(plan.name) for plan in plans] if len(plans) > 1 else [],
        across=2,
    )


def _frontier(request: PowerRequest, result: PowerResult, plans: Sequence[Plan]) -> Figure:
    limit = request.privacy_limit.epsilon if request.privacy_limit else None
    layers = [
        Layer("line", [(each.epsilon, each.variance) for each in result.frontier], None),
        Layer("upright", [(limit,)], None),
        *(Layer("dots", [(p.epsilon, p.variance)], series) for series, p in enumerate(plans)),
    ]
    x = Axis("ε (further right reveals more)", covers=[0])
    return Figure(
        sentences(
            "Privacy against precision. The curve is the least variance that any design reaches at "
            "each ε: a design above it could be more precise at no cost in privacy.",
            limit and "The upright line is the privacy limit.",
            any(plan.epsilon is None for plan in plans) and "An infinite ε is not drawn.",
        ),
        [Plot(x, Axis("n × variance of the estimate (log scale)", log=True), layers)],
        [plain(plan.name) for plan in plans],
    )


def _disclosure(plans: Sequence[Plan]) -> Table:
    grouped = any(len(plan.design.matrices) > 1 for plan in plans)
    return Table(
        "disclosure",
        "What each answer reveals",
        [
            Column("design", "Design"),
            Column("group", "Group" if grouped else None),
            Column("answer", "Answer"),
            Column("p_answer", "P(answer)", percent),
            Column("p_trait_if_answer", "P(trait | answer)", percent),
        ],
        [record(each, design=plain(plan.name)) for plan in plans for each in plan.disclosure],
        nulls="nobody gives this answer",
    )


def _curve_tables(result: PowerResult, plans: Sequence[Plan]) -> list[Table]:
    tables = [
        Table(
            f"power_by_{along}",
            f"Power by {along}",
            [Column("design"), Column(along), Column("power")],
            [
                record(point, design=plain(plan.name))
                for plan in plans
                for point in getattr(plan, f"power_by_{along}")
            ],
        )
        for along in ("n", "prevalence")
    ]
    columns = [Column("epsilon"), Column("variance")]
    frontier = list(map(record, result.frontier))
    return [*tables, Table("frontier", "The least variance at each ε", columns, frontier)]


def _methods(request: PowerRequest, result: PowerResult) -> str:
    amount, (name, written) = request.amount, _estimand(request)
    given = [
        request.n and f"{request.n:,} respondents{' in each group' * (result.groups == 2)}",
        request.prevalence and f"a true prevalence of {short_percent(request.prevalence)}",
        amount and amount.mean is not None and f"a true mean of {short(amount.mean)}",
        amount and f"a standard deviation of {short(amount.sd)}",
        request.power and f"a power of {short_percent(request.power)}",
        result.design_effect != 1 and f"a design effect of {short(result.design_effect)}",
        request.nuisance_rate is not None
        and f"a rate of {short_percent(request.nuisance_rate)} for "
        f"{named(plain(request.discrete.nuisance or ''))}",
    ]
    against = f"a second group with a {name}" if result.groups == 2 else f"a null {name}"
    evasion = evasion_in_words([result.evasion_rate], result.evaders, result.plans[0].design)
    classes = result.plans[0].design.classes
    return sentences(
        f"We computed {_SOLVED[result.solved_for]} for {design_in_words(request.design)}, given "
        f"{listed(part for part in given if isinstance(part, str))}.",
        f"The test was {'one' if result.sides == 1 else 'two'}-sided at the "
        f"{short_percent(result.alpha)} level, against {against} of "
        f"{written(result.baseline)} ({result.method}).",
        len(classes) > 2
        and f"The trait was the class {named(classes[request.trait_class])}, and the other classes "
        "were taken as equally common.",
        result.evasion_rate and f"We assumed that {evasion}, unknown to the analyst.",
        amount is None
        and "Privacy is given as local differential privacy, ε, and as the highest probability of "
        "having the trait given an answer.",
        software(result),
    )
