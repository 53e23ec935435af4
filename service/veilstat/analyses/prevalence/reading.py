"""The rows behind a prevalence: from counts, from a frequency table, or one for each person."""

from dataclasses import dataclass

import numpy as np

from veilstat.analyses.designs import read_responses, transitions_of
from veilstat.analyses.sampling import read_sample
from veilstat.errors import InputError
from veilstat.numerics.arrays import Bools, Categorical, Floats, Ints
from veilstat.randomized.designs import Responses
from veilstat.survey.sample import Sample
from veilstat.tables.table import Table
from veilstat_schemas.data import MAX_ROWS, RowCount
from veilstat_schemas.designs import Discrete
from veilstat_schemas.prevalence import MAX_RESPONDENTS, PrevalenceRequest

MAX_ESTIMATES = 1000
"""Subgroups times the estimates in each."""


@dataclass(frozen=True)
class Respondents:
    """Complete rows. Each stands for `frequencies` people, or else is one person of `sample`."""

    responses: Responses
    frequencies: Floats | None = None
    sample: Sample | None = None
    subgroups: Categorical | None = None
    rows: RowCount | None = None


def from_counts(request: PrevalenceRequest, design: Discrete) -> Respondents:
    given, transitions = request.counts_by_group(), transitions_of(design)
    counts = np.array(
        [
            [given.get(group, {}).get(answer, 0) for answer in design.answer_names]
            for group in design.matrices()
        ]
    )
    if counts[~transitions.possible()].any():
        raise InputError(
            "impossible_answer",
            "The counts hold an answer that the design never gives.",
            "Check the answers' coding and the design's probabilities.",
            "/counts",
        )
    responses, frequencies = Responses(transitions, *np.nonzero(counts)), counts[counts > 0]
    if not isinstance(request.population_size, int):
        return Respondents(responses, frequencies.astype(float))
    total = int(frequencies.sum())
    sample = Sample.of(total, population=np.full(total, float(request.population_size)))
    return Respondents(responses[np.arange(len(frequencies)).repeat(frequencies)], sample=sample)


def from_table(request: PrevalenceRequest, design: Discrete, table: Table) -> Respondents:
    tally = table.tally()
    responses = read_responses(table, design, request.response or "", tally)
    frequencies = None
    if request.count_column is not None:
        frequencies = table.frequencies(request.count_column).astype(float)
        tally.drop(frequencies == 0, "a count of 0")
        if frequencies.sum() > (MAX_ROWS if request.is_complex else MAX_RESPONDENTS):
            raise InputError(
                "counts_total",
                f"The counts sum to more than {MAX_RESPONDENTS:,}, or with a sampling design to "
                f"more than {MAX_ROWS:,}.",
                "Give numbers of respondents here. Sampling weights go in `weights`.",
                "/count_column",
            )
    repeats = None if frequencies is None else frequencies.astype(np.intp)
    sample = read_sample(table, request, tally, repeats)
    rows = tally.count()

    estimates_each = len(design.class_names) - 1
    if rows.used == rows.given and repeats is None:
        subgroups = read_subgroups(request, table, slice(None), estimates_each)
        return Respondents(responses, None, sample, subgroups, rows)
    kept = np.flatnonzero(tally.kept)
    if repeats is not None and sample is not None:
        kept, frequencies = kept.repeat(repeats[kept]), None
    frequencies = None if frequencies is None else frequencies[kept]
    subgroups = read_subgroups(request, table, kept, estimates_each)
    return Respondents(responses[kept], frequencies, sample, subgroups, rows)


def read_subgroups(
    request: PrevalenceRequest, table: Table, kept: Bools | Ints | slice, estimates_each: int = 1
) -> Categorical | None:
    """The subgroups of the `kept` rows. A row without one counts in the overall estimate alone."""
    if request.by is None:
        return None
    subgroups = table.categories(request.by)[kept]
    found, most = len(subgroups.levels), MAX_ESTIMATES // estimates_each
    if not 0 < found <= most:
        raise InputError(
            "subgroup_count",
            f"The column of subgroups has {found:,} values, and 1 to {most:,} are allowed.",
            "Name a column of categories, or put its values in bands first.",
            "/by",
        )
    return subgroups
