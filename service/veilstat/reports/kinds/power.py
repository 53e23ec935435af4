"""The report of a power analysis."""

from collections.abc import Sequence

from veilstat.reports.document import Column, Report, Section, Table, record
from veilstat.reports.figures import Axis, Figure, Layer, Plot
from veilstat.reports.kinds.power_text import SOLVED, findings, methods
from veilstat.reports.methods import design_table
from veilstat.reports.wording import (
    fixed,
    listed,
    named,
    percent,
    plain,
    sentences,
    short,
)
from veilstat_schemas.power import Plan, PowerRequest, PowerResult

_MOST_CURVES = 6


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
        frontier = _frontier(request, result, drawn, len(plans))
        tables = _exposure(plans), _disclosure(result, plans), designs.download_only()
        sections.append(Section("Privacy against precision", [frontier, *tables]))
    curves = [table for table in _curve_tables(result, plans) if table.rows or not request.amount]
    names = [plain(plan.name) for plan in result.plans]
    subject = f"{names[0]} design" if len(names) == 1 else f"{len(names)} designs"
    biased = listed(named(plain(plan.name)) for plan in result.plans if plan.bias)
    return Report(
        title="Power" if request.amount else "Power and privacy",
        subject=f"{subject} · solved for {SOLVED[result.solved_for]}",
        result=result,
        caution=biased
        and f"Evasion biases the estimate of {biased}, and power that comes from bias is "
        "no evidence of the trait.",
        finding=[each for each in findings(request, result) if each],
        sections=[*sections, Section("Curves", [*curves])],
        methods=methods(request, result),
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
        exposes = any(plan.respondents_exposed for plan in plans)
        columns = [
            *first,
            Column("prevalence", "Prevalence", percent),
            Column("se", "SE", percent),
            Column("bias", "Bias" if any(plan.bias for plan in plans) else None, percent),
            *cost,
            Column("epsilon", "ε", fixed(2)),
            Column("p_trait_if_answer", "Highest risk", percent),
            Column("within_privacy_limit", "Within limit", optional=True),
            Column("respondents_exposed", "Exposed" if exposes else None, percent),
        ]
        note += (
            " No answer is more than exp(ε) times as likely with the trait as without it, or the "
            "reverse. Highest risk: the highest chance of having the trait that an answer implies."
        )
        if exposes:
            note += " Exposed: the respondents whose answer proves that they have the trait."
        if result.groups == 2:
            note += " The SE is that of the difference." + _in_two_groups(result, plans)
        nulls = (
            "ε is unbounded where an answer gives the truth away. Other figures do not exist "
            "where the power is out of reach, or where a list’s variance alone is known"
        )
    title = "What each design achieves"
    return Table("plans", title, columns, rows, note=note, nulls=nulls, headline=True)


def _in_two_groups(result: PowerResult, plans: Sequence[Plan]) -> str:
    if result.groups == 1 or not any(plan.disclosure_prevalence for plan in plans):
        return ""
    return " What answers reveal is given for the group with the higher prevalence."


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
            request.power and "The level line is the power asked for.",
            _drawn(plans, among),
        ),
        [panel for panel in panels if any(layer.points for layer in panel.layers[1:])],
        [plain(plan.name) for plan in plans] if len(plans) > 1 else [],
        across=2,
    )


def _drawn(plans: Sequence[Plan], among: int) -> str:
    return f"{len(plans)} of the {among} designs are drawn." if len(plans) < among else ""


def _frontier(
    request: PowerRequest, result: PowerResult, plans: Sequence[Plan], among: int
) -> Figure:
    limit = request.privacy_limit.epsilon if request.privacy_limit else None
    layers = [
        Layer("line", [(each.epsilon, each.variance) for each in result.frontier], None),
        Layer("upright", [(limit,)], None),
        *(
            Layer("rule", [(plan.variance,)], series)
            if plan.epsilon is None
            else Layer("dots", [(plan.epsilon, plan.variance)], series)
            for series, plan in enumerate(plans)
        ),
    ]
    prevalence = percent(result.prevalence or result.baseline)
    x = Axis("ε (further right reveals more)", covers=[0])
    return Figure(
        sentences(
            "Privacy against precision. The curve is the least variance that any design reaches at "
            f"each ε, at a prevalence of {prevalence} and without evasion.",
            "Each design stands at its own detectable prevalence."
            if result.solved_for == "prevalence"
            else not any(plan.bias for plan in plans)
            and "A design above it could be more precise at no cost in privacy.",
            limit and "The upright line is the privacy limit.",
            any(plan.epsilon is None for plan in plans)
            and "A design whose ε is unbounded is a level line at its variance.",
            _drawn(plans, among),
        ),
        [Plot(x, Axis("n × variance of the estimate (log scale)", log=True), layers)],
        [plain(plan.name) for plan in plans],
    )


def _exposure(plans: Sequence[Plan]) -> Table | None:
    if not any(plan.carriers_exposed or plan.others_cleared for plan in plans):
        return None
    lists = any(plan.list_experiment for plan in plans)
    columns = [
        Column("name", "Design"),
        Column("carriers_exposed", "Carriers exposed", percent),
        Column("others_cleared", "Others cleared", percent),
        Column("control_variance", "Variance of the control count", optional=True),
        Column("epsilon_between_the_ends", "ε of the other counts", fixed(2), optional=True),
    ]
    rows = [
        record(plan, name=plain(plan.name))
        | (record(plan.list_experiment) if plan.list_experiment else {})
        for plan in plans
    ]
    note = sentences(
        "Carriers are exposed by an answer that nobody else gives. The others are cleared by one "
        "that no carrier gives, which exposes them where it is sensitive not to have the trait.",
        lists
        and "A list’s shares are of those who count a long list: half of the respondents of a "
        "single list, and all of a double one.",
    )
    title = "Whose answer proves their status"
    nulls = "a list’s variance does not give it, or every count proves the status"
    return Table("exposure", title, columns, rows, note=note, nulls=nulls)


def _disclosure(result: PowerResult, plans: Sequence[Plan]) -> Table:
    grouped = any(len(plan.design.matrices) > 1 or plan.list_experiment for plan in plans)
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
        note="At each design’s prevalence, for people who follow the instructions."
        + _in_two_groups(result, plans),
        nulls="nobody gives this answer, or no prevalence is detectable",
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
