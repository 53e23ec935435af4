"""Population totals in the report of a prevalence."""

from collections.abc import Sequence

from veilstat.reports.document import Column, Section, Table, estimate_columns, records
from veilstat.reports.wording import fixed, number, sentences
from veilstat_schemas.totals import Total


def totals_section(totals: Sequence[Total], level: float, *, is_mean: bool) -> Section:
    """Empty, and so left out, where there are no totals."""
    style = number if is_mean else fixed(0)
    table = Table(
        "totals",
        "Total amount in the population" if is_mean else "Number of people in the population",
        [
            Column("name", "Group"),
            Column("population", "Sum of weights", fixed(0), late=True),
            *estimate_columns(level, style, "Total"),
        ],
        records(totals),
        note=sentences(
            "Each total is the moment estimate times the sum of the weights (Horvitz-Thompson), "
            "with Student’s interval.",
            not is_mean and "Like that estimate, it may be negative or exceed the population.",
            "It covers only the people whom those who answered stand for.",
            any(each.among != "everybody" for each in totals)
            and "It assumes that those who evade have the trait as often as the others.",
        ),
        nulls="no standard error exists where nobody has the trait, or in a single cluster",
        headline=True,
    )
    return Section("Population totals", [table])
