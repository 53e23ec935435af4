"""What is reported about a fit, as smooth functions of its parameters.

Each is given as a share in [0, 1], so that a maximum at infinity is a value like any other. A
share's logit is a signed sum of the logs of some sets of cells' probabilities, or is linear in the
parameters. An odds ratio is given as the share OR / (1 + OR).
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from veilstat.numerics.arrays import Bools, Floats, Ints
from veilstat.numerics.scaling import row_blocks
from veilstat.randomized.loglinear.likelihood import Likelihood
from veilstat.randomized.loglinear.model import Model

_CHUNK = 500_000


@dataclass(frozen=True, eq=False)
class Quantity:
    kind: str
    """One of prevalence, self_protection, at_least_one, design_rate and odds_ratio."""
    of: tuple[int, ...] = ()
    """By kind: the question and class, the level, nothing, the question, or two questions."""
    sets: Sequence[Bools] = ()
    """Sets of cells, whose log probabilities are added and subtracted by turns."""


def prevalences(model: Model) -> list[Quantity]:
    """The share with each yes or no question's trait, or in each class if there are more."""
    return [
        Quantity("prevalence", (question, each), [classes == each, classes != each])
        for question, classes in enumerate(model.cell_classes)
        for each in range(model.designs[question].classes == 2, model.designs[question].classes)
    ]


def protection_rates(model: Model) -> list[Quantity]:
    return [Quantity("self_protection", (level,)) for level in range(len(model.protection))]


def at_least_one(model: Model) -> Quantity:
    some = np.asarray(model.cell_classes.any(axis=0))
    return Quantity("at_least_one", (), [some, ~some])


def design_rates(model: Model) -> list[Quantity]:
    return [
        Quantity("design_rate", (question,), [states % 2 == 1, states % 2 == 0])
        for question, states in enumerate(model.cell_states)
        if model.designs[question].nuisance
    ]


def odds_ratios(model: Model) -> list[Quantity]:
    """The marginal odds ratio of each pair of yes or no traits, unless the model fixes it."""
    linked = np.eye(model.questions, dtype=bool)
    for term in model.interactions:
        linked[np.ix_(term, term)] = True
    linked = np.linalg.matrix_power(linked, model.questions)
    found = []
    yes_no = [question for question, design in enumerate(model.designs) if design.classes == 2]
    for pair in itertools.combinations(yes_no, 2):
        first, second = model.cell_classes[list(pair)] == 1
        sets = [first & second, first & ~second, ~first & ~second, ~first & second]
        if linked[pair] and all((cells & model.possible).any() for cells in sets):
            found.append(Quantity("odds_ratio", pair, sets))
    return found


class Shares:
    """Some quantities, in the form that `profile_intervals` takes."""

    def __init__(self, likelihood: Likelihood, quantities: Sequence[Quantity]) -> None:
        model, count = likelihood.model, len(quantities)
        self._likelihood, self.count = likelihood, count
        most = max(2, *(len(quantity.sets) for quantity in quantities))
        self._sets = np.ones((count, most, model.cells), dtype=bool)
        self._signs = np.zeros((count, most))
        self._contrasts = np.zeros((count, model.size))
        for index, quantity in enumerate(quantities):
            for place, cells in enumerate(quantity.sets):
                self._sets[index, place], self._signs[index, place] = cells, (-1) ** place
            if quantity.kind == "self_protection":
                self._contrasts[index, likelihood.coefficients :] = model.protection[quantity.of[0]]
        self._chunk = max(1, _CHUNK // (most * model.cells))

    def __call__(self, parameters: Floats, which: Ints) -> tuple[Floats, Floats, Floats]:
        if len(which) <= self._chunk:
            return self._derivatives(parameters, which)
        parts = [
            self._derivatives(parameters[rows], which[rows])
            for rows in row_blocks(len(which), self._chunk)
        ]
        values, gradients, hessians = map(np.concatenate, zip(*parts, strict=True))
        return values, gradients, hessians

    def values(self, parameters: Floats) -> Floats:
        """(B, Q)"""
        true = self._likelihood.true_probabilities(parameters)
        logs = np.log(np.stack([true @ sets.T for sets in self._sets], axis=1) + 1e-300)
        values: Floats = expit((logs * self._signs).sum(axis=2) + parameters @ self._contrasts.T)
        return values

    def gradients(self, point: Floats) -> Floats:
        """(Q, p), at one point (p,)."""
        return self(np.tile(point, (self.count, 1)), np.arange(self.count))[1]

    def _derivatives(self, parameters: Floats, which: Ints) -> tuple[Floats, Floats, Floats]:
        matrix, terms = self._likelihood.matrix, self._likelihood.coefficients
        signs, slope = self._signs.take(which, 0), self._contrasts.take(which, 0)
        # The signs sum to 0, so the weights need no normalising.
        within = self._likelihood.weights(parameters)[0][:, None] * self._sets.take(which, 0)
        totals = np.einsum("bsc->bs", within) + 1e-300
        within /= totals[:, :, None]
        logit = np.vecdot(signs, np.log(totals)) + np.vecdot(slope, parameters)

        # The log of a set's probability has the mean and covariance of X in it for derivatives.
        means = matrix.totals(within.reshape(signs.size, -1)).reshape(*signs.shape, terms)
        slope[:, :terms] += np.vecmat(signs, means)
        share, rest = expit(logit), expit(-logit)
        spread = (share * rest)[:, None]
        gradient, signs = spread * slope, spread * signs
        hessian = np.einsum("bp,bq->bpq", (rest - share)[:, None] * gradient, slope)
        curvature = matrix.gram(np.vecmat(signs, within))
        curvature -= (signs[:, :, None] * means).mT @ means
        hessian[:, :terms, :terms] += curvature
        return share, gradient, hessian
