"""The report of estimates that were computed elsewhere and pooled here."""

from collections.abc import Sequence

from veilstat.reports.document import Column, Report, Section, Table, estimate_columns, records
from veilstat.reports.figures import Axis, Figure, forest_of
from veilstat.reports.methods import software
from veilstat.reports.wording import (
    Style,
    by_name,
    counted,
    estimates_in_words,
    fixed,
    number,
    p_value,
    sentences,
    short,
    short_percent,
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
    is_named = len(estimates) > 1 or request.names
    each_named = by_name(estimates) if is_named else [(estimates[0], "")]
    said = estimates_in_words(each_named, number, result.level, _MOST_NAMED)
    figure = Figure(
        f"Pooled estimates with {short_percent(result.level)} intervals.",
        [forest_of(estimates, Axis("Estimate"), 0)],
    )
    return Report(
        title="Pooled estimates",
        subject=f"{counted(len(estimates), 'quantity', 'quantities')} · {sets}",
        result=result,
        finding=[f"Pooled over {sets}, the estimate is {said}."],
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


def design_factor_in_words(factor: float | None) -> str:
    if factor is None:
        return ""
    return (
        f"Variances from the perturbed copies were multiplied by {factor:.2f}, so that their mean "
        "has the design variance of the reported one."
    )


def pooled_tables(
    estimates: Sequence[PooledEstimate],
    tests: Sequence[JointTest],
    level: float,
    style: Style = number,
) -> list[Table]:
    pooled = Table(
        "estimates",
        "Pooled estimates",
        [*_names(estimates), *estimate_columns(level, style), Column("p_value", "p", p_value)],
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
