"""The report of estimates that were computed elsewhere and pooled here."""

from collections.abc import Sequence

from veilstat.reports.document import Column, Report, Section, Table, estimate_columns, records
from veilstat.reports.figures import Axis, Figure, forest_of
from veilstat.reports.methods import software
from veilstat.reports.wording import (
    counted,
    fixed,
    listed,
    named,
    p_value,
    sentences,
    short,
    short_percent,
    with_interval,
)
from veilstat_schemas.pooling import JointTest, PooledEstimate, PoolingRequest, PoolingResult

RULES = {
    "rubin": "Rubin’s rules for missing data",
    "reiter_2003": "Reiter’s (2003) rule for partially synthetic data",
    "reiter_2008": "Reiter’s (2008) rule for imputation from a separate validation sample",
}
_MOST_NAMED = 4


def describe(request: PoolingRequest, result: PoolingResult) -> Report:
    estimates, sets = result.estimates, counted(result.sets, "completed data set")
    said = [
        f"{with_interval(each, level=None if n else result.level)} for {named(each.name)}"
        for n, each in enumerate(estimates)
    ]
    if len(estimates) == 1 and not request.names:
        said = [with_interval(estimates[0], level=result.level)]
    figure = Figure(
        f"Pooled estimates with {short_percent(result.level)} intervals.",
        [forest_of(estimates, Axis("Estimate"), 0)],
    )
    return Report(
        title="Pooled estimates",
        subject=f"{counted(len(estimates), 'quantity', 'quantities')} · {sets}",
        result=result,
        finding=[f"Pooled over {sets}, the estimate is {listed(said, _MOST_NAMED)}."],
        sections=[
            Section("Estimates", [figure, *pooled_tables(estimates, result.tests, result.level)])
        ],
        methods=sentences(
            f"Estimates and variances from {sets}"
            + (f" in {counted(result.nests, 'nest')}" if result.nests else "")
            + f" were combined by {RULES[result.rule]}.",
            f"Intervals are {short_percent(result.level)} t intervals"
            + (
                f", with {short(request.complete_df)} complete-data degrees of freedom."
                if request.complete_df
                else "."
            ),
            software(result),
        ),
    )


def intervals_in_words(estimates: Sequence[PooledEstimate], level: float) -> str:
    return sentences(
        f"Intervals are {short_percent(level)} t intervals.",
        any(each.skewness for each in estimates)
        and "The interval of a corrected mean allows for the validation sample’s skewness.",
    )


def pooled_tables(
    estimates: Sequence[PooledEstimate], tests: Sequence[JointTest], level: float
) -> list[Table]:
    pooled = Table(
        "estimates",
        "Pooled estimates",
        [*_names(estimates), *estimate_columns(level), Column("p_value", "p", p_value)],
        records(estimates),
        note="p is that of the two-sided test against 0.",
        headline=True,
    )
    joint = Table(
        "tests",
        "Joint Wald tests against 0",
        [
            Column("group", "Group", optional=True),
            Column("name", "Test"),
            Column("statistic", "F", fixed(2)),
            Column("df", "df"),
            Column("denominator_df", "Denominator df", fixed(1)),
            Column("p_value", "p", p_value),
        ],
        records(tests),
        nulls="the denominator’s degrees of freedom may be infinite; otherwise see the warnings",
        headline=True,
    )
    return [pooled, joint, variance_table(estimates)]


def variance_table(estimates: Sequence[PooledEstimate]) -> Table:
    return Table(
        "variances",
        "The parts of each pooled variance",
        [
            *_names(estimates),
            Column("within", "Complete data"),
            Column("between", "Between sets or nests"),
            Column("within_nests", "Within nests", optional=True),
            Column("df", "df", fixed(1)),
            Column("mcse", "Monte Carlo error", optional=True),
            Column("se_mcse", "That of the SE", optional=True),
        ],
        records(estimates),
        nulls="the degrees of freedom are infinite where the sets do not differ; for other figures "
        "see the warnings",
    )


def _names(estimates: Sequence[PooledEstimate]) -> list[Column]:
    grouped = any(each.group not in (None, each.name) for each in estimates)
    return [Column("group", "Group" if grouped else None), Column("name", "Quantity")]
