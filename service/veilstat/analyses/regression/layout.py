"""Which row of the table stands behind each row of a regression, and whose answer it is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from veilstat.errors import InputError
from veilstat.numerics.arrays import Bools, Categorical, Ints, Variable
from veilstat.numerics.grouping import renumber
from veilstat.survey.sample import Sample
from veilstat.tables.table import Table
from veilstat_schemas.regression import RegressionRequest

MOST_ROWS = 5_000_000


@dataclass(frozen=True)
class Layout:
    source: Ints
    """(rows,): rows of the table. They repeat under a frequency, and for stacked questions."""
    whole: bool
    """Whether those are just the table's rows, so that no column needs copying."""
    questions: Ints | None
    """(rows,), in order, where the response columns are stacked."""
    person: Ints | None
    """(rows,), numbered from 0, with a random intercept."""
    sample: Sample | None
    """Of people."""

    def take(self, column: Variable) -> Variable:
        return column if self.whole and not isinstance(column, Categorical) else column[self.source]

    def rows_of(self, question: int) -> Ints:
        """The table's rows that hold this question's answers."""
        return self.source if self.questions is None else self.source[self.questions == question]

    def question(self, names: Sequence[str]) -> Categorical:
        assert self.questions is not None
        return Categorical(self.questions, tuple(names))

    def require_constant(self, variable: Variable, name: str, pointer: str) -> None:
        if self.person is not None:
            values = variable.codes if isinstance(variable, Categorical) else variable
            _require_constant(values, self.person, self.source, name, pointer)


def arrange(
    request: RegressionRequest,
    table: Table,
    kept: Bools,
    sample: Sample | None,
    frequencies: Ints | None,
    person: Ints | None,
    answered: Sequence[Bools] | None,
) -> Layout:
    """Arrays are by row of the table, and `sample` is of the rows that are kept.

    `answered` says for each question where it has an answer, if the questions are to be stacked.
    """
    source = np.flatnonzero(kept)
    respondents = len(source) if frequencies is None else frequencies[source].sum(dtype=float)
    if respondents * (len(answered) if answered else 1) > MOST_ROWS:
        raise InputError(
            "model_too_large",
            f"A regression takes up to {MOST_ROWS:,} answers.",
            "Check the column of frequencies, or analyse a random share of the respondents.",
            "/data" if frequencies is None else "/count_column",
        )
    if frequencies is not None:
        copies = np.arange(len(source)).repeat(frequencies[source])
        source, sample = source[copies], sample and _of_people(sample, copies)
    if person is not None:
        person = renumber(person[source])[0]
        if sample is not None:
            sample = _within_people(request, sample, person, source)
    questions = None
    if answered is not None:
        questions, places = np.nonzero([each[source] for each in answered])
        source, person = source[places], places if person is None else person[places]
    if person is not None and np.bincount(person).max() < 2:
        raise InputError(
            "no_repeated_answers",
            "Nobody has more than one answer, so a random intercept cannot be estimated.",
            "Check the column that identifies people, or leave out `random_intercept`.",
            "/random_intercept",
        )
    whole = frequencies is None and answered is None and len(source) == table.rows
    return Layout(source, whole, questions, person, sample)


def _of_people(sample: Sample, rows: Ints) -> Sample:
    """The sample of the people whom these rows stand for. Without clusters, each was drawn."""
    if sample.clusters is not None:
        return sample[rows]
    people = Sample.of(len(rows), sample.weights[rows], sample.strata[rows])
    if people.degrees_of_freedom < 1:
        raise InputError(
            "no_degrees_of_freedom",
            "No stratum has two people, so no variance can be estimated.",
            "Check the columns of strata and people, or merge strata.",
            "/random_intercept",
        )
    return people


def _within_people(
    request: RegressionRequest, sample: Sample, person: Ints, source: Ints
) -> Sample:
    arrays = {"weights": sample.weights, "strata": sample.strata, "clusters": sample.clusters}
    for field, name in request.sampling_fields().items():
        if (values := arrays[field]) is not None:
            _require_constant(values, person, source, name, f"/{field}")
    return _of_people(sample, np.unique(person, return_index=True)[1])


def _require_constant(
    values: np.ndarray, person: Ints, source: Ints, name: str, pointer: str
) -> None:
    first_rows = np.unique(person, return_index=True)[1]
    differing = source[values != values[first_rows][person]]
    if differing.size:
        raise InputError(
            "varies_within_person",
            f"`{name}` must be the same in all of a person's answers, and is not in "
            f"{len(differing):,} of them, first in row {differing.min() + 1:,}.",
            "Use a column that describes the person.",
            pointer,
        )
