"""What a regression is fitted to."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from veilstat.numerics.arrays import Bools, Categorical, Floats, Ints, Variable
from veilstat.numerics.grouping import one_of_each, renumber
from veilstat.numerics.model_matrix import Coding
from veilstat.survey.sample import Sample

_GLANCE = 100


@dataclass(frozen=True)
class Answers:
    """What the answers to one question say of its true class. Arrays are (classes, rows)."""

    name: str
    classes: tuple[str, ...]
    chances: Floats
    """The chance of each row's answer, with the design's rate at 0. It is 1 without an answer."""
    at_full_rate: Floats | None
    """The same with the rate at 1, for a design that estimates one."""
    evasive: Bools
    """(rows,): whether a self-protector could have answered so."""

    def __getitem__(self, rows: Ints) -> "Answers":
        full = None if self.at_full_rate is None else self.at_full_rate[:, rows]
        return Answers(self.name, self.classes, self.chances[:, rows], full, self.evasive[rows])

    def pushes_past(self, side: int, weights: Floats | None) -> bool:
        """Of two classes: whether, without predictors, the maximum is a prevalence of `side`."""
        with np.errstate(divide="ignore"):
            ratios = self.chances[1 - side] / self.chances[side]
        return bool(np.average(ratios, weights=weights) <= 1)


@dataclass(frozen=True)
class DirectOutcome:
    name: str
    """The variable that holds it."""
    family: Literal["linear", "logistic"]
    coding: Coding
    """In it, the question's name stands for the true status."""


@dataclass(frozen=True)
class Problem:
    """A regression to fit. Nothing is missing in `variables`."""

    questions: Sequence[Answers]
    variables: Mapping[str, Variable]
    trait: Coding
    link: str = "logit"
    rate: Coding | None = None
    """The predictors of self-protection, or of the design's rate. None if there is neither."""
    rate_name: str = "self_protection"
    self_protection: str = "none"
    associations: bool = True
    person: Ints | None = None
    """(rows,), numbered from 0, for a random intercept."""
    outcome: DirectOutcome | None = None
    sample: Sample | None = None
    """Of people, with weights of mean 1."""
    pattern: Ints | None = None
    """(respondents,): the unit of each, once those who are alike in everything share one."""

    @property
    def rows(self) -> int:
        return len(self.questions[0].evasive)

    @property
    def is_plain(self) -> bool:
        """Whether it is a binary regression with nothing else to estimate."""
        binary = len(self.questions) == 1 and len(self.questions[0].classes) == 2
        return binary and not self.rate and not self.outcome and self.person is None

    @cached_property
    def weights(self) -> Floats | None:
        """Of the likelihood's units, which are rows or else people. None where all are 1."""
        own = None if self.sample is None else self.sample.weights
        return own if self.pattern is None else np.bincount(self.pattern, own).astype(float)

    @property
    def row_weights(self) -> Floats | None:
        weights = self.weights
        return weights if weights is None or self.person is None else weights[self.person]

    def by_person(self, values: Floats) -> Floats:
        """(people,): each person's total of values (rows,)."""
        if self.person is not None:
            values = np.bincount(self.person, values).astype(float)
        return values if self.pattern is None else values[self.pattern]

    def recoded(self, role: str, coding: Coding) -> "Problem":
        """With other predictors of the `trait`, the `rate` or the `outcome`."""
        if role == "outcome" and self.outcome:
            return replace(self, outcome=replace(self.outcome, coding=coding))
        return replace(self, rate=coding) if role == "rate" else replace(self, trait=coding)

    def collapsed(self) -> "Problem":
        """With one unit for people who are alike in everything, where that halves the work."""
        # The simplest model is fitted in about the time that the sorting takes.
        if self.is_plain and self._looks_varied():
            return self
        pattern = patterns(self._columns(), self.rows)
        if pattern is None:
            return self
        if self.person is not None:
            pattern = _of_people(pattern, self.person)
            if pattern.max() > len(pattern) / 2:
                return self
        rows, person = one_of_each(pattern), None
        if self.person is not None:
            rows = np.flatnonzero(rows[pattern[self.person]] == self.person)
            person = pattern[self.person[rows]]
        variables = {name: variable[rows] for name, variable in self.variables.items()}
        questions = [question[rows] for question in self.questions]
        return replace(
            self, questions=questions, variables=variables, person=person, pattern=pattern
        )

    def _looks_varied(self) -> bool:
        """Whether a few rows show so many values that sorting them all is unlikely to pay."""
        combinations, step = 1, self.rows // _GLANCE + 1
        for variable in self.variables.values():
            values = (variable.codes if isinstance(variable, Categorical) else variable)[::step]
            distinct = len(set(values.tolist()))
            combinations *= distinct
            if distinct > 0.9 * len(values) or combinations > self.rows / 4:
                return True
        return False

    def _columns(self) -> Iterator[Variable | Bools]:
        yield from self.variables.values()
        for question in self.questions:
            yield from (question.evasive, *question.chances)
            yield from () if question.at_full_rate is None else question.at_full_rate


def patterns(columns: Iterable[Variable | Bools], rows: int) -> Ints | None:
    """(rows,): a number from 0 that rows share if they are alike. None unless that halves them."""
    pattern: Ints = np.zeros(rows, np.intp)
    for column in columns:
        if isinstance(column, Categorical):
            codes = column.codes
        elif column.dtype == bool:
            codes = column.astype(np.intp)
        elif len(np.unique(column)) > rows / 2:
            # Counting the values is several times as quick as numbering them.
            return None
        else:
            codes = np.unique(column, return_inverse=True)[1]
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
