"""What a regression is fitted to."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from veilstat.numerics.arrays import Bools, Categorical, Floats, Ints, Variable
from veilstat.numerics.model_matrix import Coding
from veilstat.numerics.survey import Sample, renumber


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
    """(people,): the row of each, once people who are alike in everything share one."""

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
            return np.bincount(self.person, values).astype(float)
        return values if self.pattern is None else values[self.pattern]

    def collapsed(self) -> "Problem":
        """With one row for people who are alike in everything, where that saves work."""
        # The simplest model is fitted in less time than the sorting takes.
        if self.person is not None or self.is_plain:
            return self
        pattern: Ints = np.zeros(self.rows, np.intp)
        for column in self._columns():
            distinct, codes = np.unique(column, return_inverse=True)
            pattern = renumber(pattern * len(distinct) + codes)[0]
            if pattern.max() > self.rows / 2:
                return self
        rows = np.unique(pattern, return_index=True)[1]
        variables = {name: variable[rows] for name, variable in self.variables.items()}
        questions = [question[rows] for question in self.questions]
        return replace(self, questions=questions, variables=variables, pattern=pattern)

    def _columns(self) -> Iterator[Floats | Ints | Bools]:
        for variable in self.variables.values():
            yield variable.codes if isinstance(variable, Categorical) else variable
        for question in self.questions:
            yield from (question.evasive, *question.chances)
            yield from () if question.at_full_rate is None else question.at_full_rate
