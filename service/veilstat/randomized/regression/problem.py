"""What a regression is fitted to."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from veilstat.numerics.arrays import Bools, Categorical, Floats, Ints, Variable
from veilstat.numerics.grouping import one_of_each, renumber
from veilstat.numerics.model_matrix import Coding
from veilstat.randomized.designs import RATES, Rate, Responses, Transitions
from veilstat.randomized.model import Model
from veilstat.survey.sample import Sample
from veilstat.survey.variance import Domains

_GLANCE = 100


@dataclass(frozen=True)
class Answers:
    """The answers to one question, or to several that are stacked one under another."""

    name: str
    classes: tuple[str, ...]
    designs: Sequence[Transitions]
    cells: Ints
    """(rows,): the place among all the designs' (groups, answers), or -1 without an answer."""

    @classmethod
    def of(cls, name: str, classes: tuple[str, ...], parts: Sequence[Responses]) -> "Answers":
        designs = [each.transitions for each in parts]
        firsts = np.cumsum([0, *(each.groups * each.answers for each in designs)])
        cells = [
            np.where(each.given, each.cells + first, -1)
            for each, first in zip(parts, firsts, strict=False)
        ]
        return cls(name, classes, designs, np.concatenate(cells))

    def by_row(self, tables: Iterable[Floats], missing: float) -> Floats:
        """(classes, rows), from an array (groups, answers, classes) for each design."""
        cells = [table.reshape(-1, table.shape[-1]) for table in tables]
        return np.vstack([*cells, np.full(cells[0].shape[1], missing)]).T.take(self.cells, axis=1)

    def chances(self, rate: float = 0.0) -> Floats:
        """(classes, rows): of each row's answer, at this value of the designs' own rate."""
        return self.by_row((each.at(rate).matrices.clip(0) for each in self.designs), 1)

    def evasive(self) -> Bools:
        """(rows,): whether a self-protector could have answered so."""
        tables = (
            np.indices(d.matrices.shape)[1, ..., :1] == d.evasive_answer for d in self.designs
        )
        return np.asarray(self.by_row(tables, 1)[0] > 0)


@dataclass(frozen=True)
class DirectOutcome:
    name: str
    """The variable that holds it."""
    family: Literal["linear", "logistic"]
    coding: Coding
    """In it, the question's name stands for the true status."""


@dataclass(frozen=True)
class Problem:
    """A regression to fit. Nothing is missing in `variables`. Its units are rows or people."""

    model: Model
    """Without predictors, and with the designs' own rates at 0."""
    questions: Sequence[Answers]
    variables: Mapping[str, Variable]
    trait: Coding
    link: str = "logit"
    rate: Coding | None = None
    """The predictors of self-protection, or of the design's rate. None if there is neither."""
    person: Ints | None = None
    """(rows,), numbered from 0, for a random intercept."""
    outcome: DirectOutcome | None = None
    anchor: str | None = None
    """The variable with the chance of each row's answer to an anchor question, at a rate of 0."""
    frequencies: Floats | None = None
    """How many each unit stands for, in a frequency table."""
    sample: Sample | None = None
    """Of the units. It and `frequencies` are of those before any were merged."""
    merged: Ints | None = None
    """The unit that each of those is now part of, once units that are alike share one."""

    @property
    def rows(self) -> int:
        return len(self.questions[0].cells)

    @property
    def units(self) -> int:
        return self.rows if self.person is None else int(self.person.max()) + 1

    @property
    def kind_of_rate(self) -> Rate:
        nuisance = next((each.nuisance for each in self.questions[0].designs), None)
        return nuisance.rate if nuisance else RATES["self_protection"]

    @property
    def has_predictors(self) -> bool:
        return bool(self.trait.terms or self.outcome or (self.rate and self.rate.terms))

    @cached_property
    def sampled(self) -> Domains | None:
        return Domains.whole(self.sample, self.merged, self.units) if self.sample else None

    @cached_property
    def weights(self) -> Floats | None:
        """Of the units. None where all are 1."""
        if self.sampled is not None:
            return self.sampled.counts
        if self.merged is None:
            return self.frequencies
        return np.bincount(self.merged, self.frequencies).astype(float)

    @cached_property
    def row_shares(self) -> Floats:
        """(rows,): the weights, which sum to 1."""
        if self.weights is None:
            return np.full(self.rows, 1 / self.rows)
        weights = self.weights if self.person is None else self.weights[self.person]
        return np.asarray(weights / weights.sum())

    def moments(self, values: Floats) -> tuple[float, float]:
        """The weighted mean and standard deviation of values (rows,)."""
        mean = float(self.row_shares @ values)
        return mean, float(np.sqrt(self.row_shares @ np.square(values - mean)))

    def collapsed(self) -> "Problem":
        """With one unit for people who are alike in everything, where that halves the work."""
        # A few rows show where sorting them all would not pay.
        numbers = (each for each in self.variables.values() if not isinstance(each, Categorical))
        glimpses = (set(each[:: self.rows // _GLANCE + 1].tolist()) for each in numbers)
        if any(len(values) > 0.8 * _GLANCE for values in glimpses):
            return self
        answers = [Categorical(each.cells + 1, ()) for each in self.questions]
        merged = patterns([*self.variables.values(), *answers], self.rows)
        if merged is None:
            return self
        if self.person is not None:
            merged = _of_people(merged, self.person)
            if merged.max() > len(merged) / 2:
                return self
        rows, person = one_of_each(merged), None
        if self.person is not None:
            rows = np.flatnonzero(rows[merged[self.person]] == self.person)
            person = merged[self.person[rows]]
        variables = {name: variable[rows] for name, variable in self.variables.items()}
        questions = [replace(each, cells=each.cells[rows]) for each in self.questions]
        return replace(self, questions=questions, variables=variables, person=person, merged=merged)


def patterns(columns: Sequence[Variable], rows: int) -> Ints | None:
    """(rows,): a number from 0 that rows share if they are alike. None unless that halves them."""
    pattern: Ints = np.zeros(rows, np.intp)
    for column in columns:
        if isinstance(column, Categorical):
            codes = column.codes
        elif len(distinct := np.unique(column)) > rows / 2:
            return None
        else:
            codes = np.searchsorted(distinct, column)
        pattern = renumber(pattern * (int(codes.max()) + 1) + codes)[0]
        if pattern.max() > rows / 2:
            return None
    return pattern


def _of_people(pattern: Ints, person: Ints) -> Ints:
    """(people,): a number from 0 that is shared by those whose rows have the same patterns."""
    sizes = np.bincount(person)
    in_order, firsts = pattern[np.lexsort((pattern, person))], sizes.cumsum() - sizes
    codes, going = np.zeros(len(sizes), np.intp), np.arange(len(sizes))
    width, used = int(pattern.max()) + 1, 1
    for place in range(sizes.max()):
        going = going[sizes[going] > place]
        numbers, distinct = renumber(codes[going] * width + in_order[firsts[going] + place])
        codes[going], used = used + numbers, used + len(distinct)
    return renumber(codes)[0]
