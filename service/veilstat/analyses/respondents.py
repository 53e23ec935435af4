"""The one reader of who is behind a table's rows: their counts, and how they were sampled."""

from dataclasses import dataclass

import numpy as np

from veilstat.analyses.rare_levels import Pooled, pool_rare_levels
from veilstat.analyses.sampling import read_sample
from veilstat.errors import InputError
from veilstat.numerics.arrays import Bools, Categorical, Floats, Ints
from veilstat.randomized.designs import Responses
from veilstat.randomized.prevalence.tabulation import Tabulation, tabulate
from veilstat.survey.sample import Sample
from veilstat.tables.rows import RowTally
from veilstat.tables.table import Table
from veilstat_schemas.data import MAX_ROWS, RowCount
from veilstat_schemas.sampling import MAX_RESPONDENTS, CountedSampling


@dataclass(frozen=True)
class Respondents:
    """Each entry stands for `frequencies` people, or else is one person of any `sample`."""

    source: Ints | slice
    """(entries,): the row behind each. A column of the table is indexed with it."""
    frequencies: Floats | None = None
    sample: Sample | None = None
    rows: RowCount | None = None

    @classmethod
    def of_counts(cls, counts: Floats, population_size: int | str | None) -> "Respondents":
        """From a request's own counts (rows,)."""
        source = np.flatnonzero(counts)
        if not isinstance(population_size, int):
            return cls(source, counts[source].astype(float))
        source = source.repeat(counts[source].astype(np.intp))
        population = np.full(len(source), float(population_size))
        return cls(source, sample=Sample.of(len(source), population=population))

    def tabulate(self, responses: Responses, domains: Ints | None = None) -> Tabulation:
        """Of `responses` and `domains` by entry, without those that lack either."""
        known: Bools = responses.given if domains is None else responses.given & (domains >= 0)
        if known.all():
            return tabulate(responses, domains, frequencies=self.frequencies, sample=self.sample)
        return tabulate(
            responses[known],
            None if domains is None else domains[known],
            frequencies=None if self.frequencies is None else self.frequencies[known],
            sample=self.sample and self.sample[known],
        )

    def levels(
        self, column: Categorical, table: Table, name: str, person: Ints | None = None
    ) -> Pooled:
        """A column of the table by entry, with no level that few people share."""
        taken = column[self.source]
        return pool_rare_levels(taken, name, table.pointer(name), self.frequencies, person)


def read_respondents(
    table: Table,
    request: CountedSampling,
    tally: RowTally,
    too_many: str,
    *,
    needs_sample: bool = False,
) -> Respondents:
    """Of the rows that `tally` keeps, so call it after every other drop.

    `too_many` is the analysis's code for counts past the limit. With `needs_sample`, a simple
    random sample gets a `Sample` too.
    """
    counts = None
    if request.count_column is not None:
        counts = table.frequencies(request.count_column)
        tally.drop(counts == 0, "a count of 0")
        is_expanded = request.is_complex or needs_sample
        if counts.sum(dtype=float) > (MAX_ROWS if is_expanded else MAX_RESPONDENTS):
            raise InputError(
                too_many,
                f"The counts sum to more than {MAX_RESPONDENTS:,}, or with a sampling design or "
                f"the linear estimator to more than {MAX_ROWS:,}.",
                "Give numbers of respondents here. Sampling weights go in `weights`.",
                table.pointer(request.count_column),
            )
    sample = read_sample(table, request, tally, counts)
    rows = tally.count()
    source = slice(None) if rows.used == rows.given else np.flatnonzero(tally.kept)
    if counts is not None and sample is None and not needs_sample:
        return Respondents(source, counts[source].astype(float), None, rows)
    if counts is not None:
        source = np.flatnonzero(tally.kept).repeat(counts[source])
    if needs_sample and sample is None:
        sample = Sample.of(rows.used if isinstance(source, slice) else len(source))
    return Respondents(source, None, sample, rows)
