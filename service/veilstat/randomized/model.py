"""The latent-class model: P(answers) = Σ P(answers | true profile) P(true profile).

It has two evaluators. `loglinear` works on a table of counts, and `regression` row by row, where
predictors move the main effects and the rates. With one question and no predictors the likelihood
is concave, and `prevalence` fits it in that form.

A cell is one combination of the questions' states, and the first question changes slowest. A state
is a true class. Where a design has a rate to estimate, each class has two states, for rates 0 and
1: the rate is then the main effect of a hidden trait that is independent of all the others.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilstat.numerics.arrays import Bools, Floats, Ints
from veilstat.numerics.scaling import find_dependencies
from veilstat.randomized.designs import Transitions

Term = tuple[int, ...]
ANY = -1
"""In a pattern of true classes, a question that may have any."""


def interactions(questions: int, order: int) -> tuple[Term, ...]:
    """All interactions of up to `order` questions."""
    sizes = range(2, order + 1)
    return tuple(term for size in sizes for term in itertools.combinations(range(questions), size))


def _protection_design(self_protection: str, questions: int) -> Floats:
    """(levels, 0 to 2): logit θ at each level is this times (α, β).

    A person's level is the number of their traits, up to the last level.
    """
    if self_protection == "none":
        return np.zeros((0, 0))
    if self_protection == "basic":
        return np.ones((1, 1))
    levels = 2 if self_protection == "two_parameter" else questions + 1
    return np.column_stack([np.ones(levels), np.arange(levels)])


def kronecker_rows(factors: Iterable[Floats], rows: int) -> Floats:
    """The Kronecker product of each row of some arrays (rows, states): (rows, all states)."""
    product = np.ones((rows, 1))
    for factor in factors:
        product = (product[:, :, None] * factor[:, None, :]).reshape(rows, -1)
    return product


@dataclass(frozen=True, eq=False)
class Model:
    """Its parameters are the terms' coefficients, the logits of the designs' rates, α and β.

    Terms sum to zero over each question's classes, and for a yes or no question no is +1.
    """

    designs: Sequence[Transitions]
    """One for each question. With self-protection each needs its `evasive_answer`."""
    interactions: Sequence[Term] = ()
    """Every main effect is in the model, and these must hold all their own parts."""
    self_protection: str = "none"
    zeros: Sequence[Sequence[int]] = ()
    """Patterns of true classes, or `ANY`, that nobody can have."""

    @property
    def questions(self) -> int:
        return len(self.designs)

    @cached_property
    def states(self) -> tuple[int, ...]:
        return tuple(design.classes * (2 if design.nuisance else 1) for design in self.designs)

    @cached_property
    def cells(self) -> int:
        return math.prod(self.states)

    @cached_property
    def cell_states(self) -> Ints:
        """(questions, cells)"""
        return np.indices(self.states, dtype=np.int8).reshape(self.questions, -1)

    @cached_property
    def cell_classes(self) -> Ints:
        """(questions, cells): each cell's true profile."""
        halved = np.array([[design.nuisance is not None] for design in self.designs], np.int8)
        return self.cell_states >> halved

    @cached_property
    def possible(self) -> Bools:
        """(cells,): false for a structural zero."""
        possible = np.ones(self.cells, dtype=bool)
        for pattern in np.array(self.zeros, dtype=int).reshape(-1, self.questions):
            named = pattern != ANY
            possible &= (self.cell_classes[named] != pattern[named, None]).any(axis=0)
        return possible

    @cached_property
    def protection(self) -> Floats:
        return _protection_design(self.self_protection, self.questions)

    @property
    def slope_name(self) -> str:
        """What β multiplies."""
        return "any_true_yes" if self.self_protection == "two_parameter" else "true_yeses"

    @cached_property
    def cell_levels(self) -> Ints:
        """(cells,): the row of `protection` that holds for each cell."""
        traits: Ints = np.count_nonzero(self.cell_classes, axis=0)
        return np.minimum(traits, max(len(self.protection) - 1, 0))

    @cached_property
    def all_columns(self) -> Ints:
        """(coefficients, questions): the row of `contrasts` that each takes from each question."""
        columns: list[tuple[int, ...]] = []
        for term in [*((question,) for question in range(self.questions)), *self.interactions]:
            choices = [
                range(1, design.classes) if question in term else [0]
                for question, design in enumerate(self.designs)
            ]
            columns += itertools.product(*choices)
        for question, design in enumerate(self.designs):
            if design.nuisance:
                columns.append(tuple(design.classes * (np.arange(self.questions) == question)))
        return np.array(columns)

    @cached_property
    def estimable(self) -> Bools:
        """Which of `all_columns` are left to estimate, given the structural zeros."""
        estimable = np.ones(1 + len(self.all_columns), dtype=bool)
        if len(self.zeros):
            columns = np.vstack([np.zeros(self.questions, dtype=int), self.all_columns])
            matrix = self.expand(columns, range(self.questions))[:, self.possible].T
            estimable[[each.column for each in find_dependencies(matrix)]] = False
        return estimable[1:]

    @cached_property
    def columns(self) -> Ints:
        return self.all_columns[self.estimable]

    @property
    def size(self) -> int:
        """The number of parameters."""
        return len(self.columns) + int(self.protection.shape[1])

    def contrasts(self, question: int) -> Floats:
        """(rows, states): ones, a contrast for each class but the last, and the hidden trait."""
        classes = self.designs[question].classes
        rows = np.vstack([np.ones(classes), np.eye(classes)[:-1] - np.eye(classes)[-1]])
        if self.designs[question].nuisance is None:
            return rows
        return np.vstack([rows.repeat(2, axis=1), np.tile([0.0, 1.0], classes)])

    def expand(self, columns: Ints, questions: range) -> Floats:
        """(columns, cells of those questions): their part of each column of the model matrix."""
        factors = (self.contrasts(question)[columns[:, question]] for question in questions)
        return kronecker_rows(factors, len(columns))

    def transitions(self, question: int) -> Floats:
        """(groups, answers, states): P(answer | state) for those who follow the design."""
        design = self.designs[question]
        if design.nuisance is None:
            return design.matrices
        both = np.stack([design.matrices, design.at(1).matrices], axis=-1)
        return both.reshape(design.groups, design.answers, -1)
