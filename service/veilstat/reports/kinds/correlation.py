"""The report of correlations among randomized and direct variables."""

from veilstat.reports.document import (
    Column,
    Report,
    Section,
    Table,
    estimate_columns,
    record,
    records,
)
from veilstat.reports.figures import Axis, Figure, forest_of
from veilstat.reports.methods import (
    design_table,
    designs_in_words,
    rows_in_words,
    sample_in_words,
    sampling_in_words,
    software,
)
from veilstat.reports.wording import (
    counted,
    excludes,
    excluding_zero,
    fixed,
    has_interval,
    listed,
    named,
    plain,
    sentences,
    short_percent,
    with_interval,
)
from veilstat_schemas.correlation import CorrelationRequest, CorrelationResult


def describe(request: CorrelationRequest, result: CorrelationResult) -> Report:
    figure = Figure(
        f"Correlations between the true values, with {short_percent(result.level)} intervals.",
        [forest_of(result.correlations, Axis("Pearson’s correlation"), 0)],
    )
    correlations = Table(
        "correlations",
        "Correlations",
        [Column("name", "Variables"), *estimate_columns(result.level, fixed(3), "Correlation")],
        records(result.correlations),
        headline=True,
    )
    variables = Table(
        "variables",
        "The true variables, with the device’s noise taken out",
        [
            Column("name", "Variable"),
            Column("design", "Design"),
            Column("mean", "Mean"),
            Column("sd", "SD"),
        ],
        [
            record(each, design=plain(each.design.type) if each.design else "direct")
            for each in result.variables
        ],
    )
    designs = design_table([(v.name, v.design) for v in result.variables if v.design], "Variable")
    return Report(
        title="Correlations with randomized variables",
        subject=f"{counted(len(result.variables), 'variable')} · "
        f"{sample_in_words(result.n, result.sampling)}",
        result=result,
        finding=[_finding(result)],
        sections=[
            Section("Correlations", [figure, correlations]),
            Section("Variables", [variables, designs]),
        ],
        methods=_methods(request, result),
    )


def _finding(result: CorrelationResult) -> str:
    names = [variable.name for variable in result.variables]
    pairs = [(first, second) for n, first in enumerate(names) for second in names[n + 1 :]]
    known = [x for x in zip(pairs, result.correlations, strict=True) if x[1].estimate is not None]
    if not known:
        return "No correlation can be estimated from these answers. The warnings say why."
    (first, second), strongest = max(known, key=lambda x: (excludes(x[1]), abs(x[1].estimate or 0)))
    between = f"between the true values of {named(first)} and {named(second)}"
    value = with_interval(strongest, fixed(3), result.level)
    if len(pairs) == 1:
        allowed = has_interval(strongest) and not excludes(strongest)
        return f"The correlation {between} is {value}{', so there may be none' * allowed}."
    among = f"among {listed(map(named, names), 6)}"
    such = " whose interval excludes 0" * excludes(strongest)
    return (
        f"{excluding_zero(result.correlations, 'correlation', result.level, among)}. The strongest "
        f"estimated correlation{such} is that {between}, at {value}."
    )


def _methods(request: CorrelationRequest, result: CorrelationResult) -> str:
    randomized = {each.column: each.design for each in request.variables if each.design}
    return sentences(
        f"We estimated Pearson correlations between the true values of {len(result.variables)} "
        f"variables, among the {sample_in_words(result.n, result.sampling)} with complete data.",
        rows_in_words(result.rows),
        bool(randomized)
        and f"Of these variables, {len(randomized)} {'was' if len(randomized) == 1 else 'were'} "
        f"asked with {designs_in_words([*randomized], [*randomized.values()])}. Their answers were "
        "replaced by unbiased scores, whose variance was corrected for the device’s noise.",
        f"Intervals are at the {short_percent(result.level)} level ({result.interval_method}).",
        sampling_in_words(result.sampling),
        software(result),
    )
