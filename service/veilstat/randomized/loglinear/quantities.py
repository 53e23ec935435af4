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

from veilstat.inference.quantities import PROBABILITY
from veilstat.numerics.arrays import Bools, Floats, Ints
from veilstat.numerics.scaling import row_blocks
from veilstat.randomized.loglinear.layout import SKIPPED
from veilstat.randomized.loglinear.likelihood import TableEvaluator
from veilstat.randomized.model import Model

_CHUNK = 500_000


@dataclass(frozen=True, eq=False)
class Quantity:
    kind: str
    """prevalence, self_protection, mean_protection, at_least_one, design_rate or odds_ratio."""
    of: tuple[int, ...] = ()
    """By kind: the question and class, the level, nothing twice, the question, or two questions."""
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


def mean_protection(model: Model) -> list[Quantity]:
    """The share of everybody who evade, if the model has any."""
    return (
        [Quantity("mean_protection")] if model.protection.shape[1] > 1 else protection_rates(model)
    )


def main_shares(model: Model) -> list[Quantity]:
    return prevalences(model) + protection_rates(model)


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
    """Some quantities, as the inference layer takes them."""

    def __init__(self, evaluator: TableEvaluator, quantities: Sequence[Quantity]) -> None:
        model, count = evaluator.model, len(quantities)
        self._evaluator, self.count = evaluator, count
        most = max(2, *(len(quantity.sets) for quantity in quantities))
        self._sets = np.ones((count, most, model.cells), dtype=bool)
        self._signs = np.zeros((count, most))
        self._contrasts = np.zeros((count, model.size))
        for index, quantity in enumerate(quantities):
            for place, cells in enumerate(quantity.sets):
                self._sets[index, place], self._signs[index, place] = cells, (-1) ** place
            if quantity.kind == "self_protection":
                self._contrasts[index, evaluator.coefficients :] = model.protection[quantity.of[0]]
        self._is_mean = np.array([quantity.kind == "mean_protection" for quantity in quantities])
        self.bounds = np.tile(PROBABILITY, (count, 1))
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
        """(B, Q), for any but the mean of self-protection."""
        true = self._evaluator.true_probabilities(parameters)
        logs = np.log(np.stack([true @ sets.T for sets in self._sets], axis=1) + 1e-300)
        values: Floats = expit((logs * self._signs).sum(axis=2) + parameters @ self._contrasts.T)
        return values

    def at(self, point: Floats) -> tuple[Floats, Floats]:
        return self(np.tile(point, (self.count, 1)), np.arange(self.count))[:2]

    def _derivatives(self, parameters: Floats, which: Ints) -> tuple[Floats, Floats, Floats]:
        matrix, terms = self._evaluator.matrix, self._evaluator.coefficients
        signs, slope = self._signs.take(which, 0), self._contrasts.take(which, 0)
        # The signs sum to 0, so the weights need no normalising.
        within = self._evaluator.weights(parameters)[0][:, None] * self._sets.take(which, 0)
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
        if (own := self._is_mean[which]).any():
            share[own], gradient[own], hessian[own] = self._mean_protection(parameters[own])
        return share, gradient, hessian

    def _mean_protection(self, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        """Σ π θ over the cells, which is no logit of the kind above."""
        evaluator, matrix = self._evaluator, self._evaluator.matrix
        design = evaluator.model.protection[evaluator.model.cell_levels]
        true = evaluator.true_probabilities(parameters)
        rates = expit(parameters[:, evaluator.coefficients :] @ design.T)
        value, means = np.vecdot(true, rates), matrix.totals(true)
        deviations, moving = true * (rates - value[:, None]), true * rates * (1 - rates)
        by_terms, by_rates = matrix.totals(deviations), moving @ design
        outer = by_terms[:, :, None] * means[:, None]
        crossed = np.stack([matrix.totals(moving * column) for column in design.T], axis=2)
        crossed -= means[:, :, None] * by_rates[:, None]
        of_rates = (design.T * (moving * (1 - 2 * rates))[:, None]) @ design
        hessian = np.block(
            [[matrix.gram(deviations) - outer - outer.mT, crossed], [crossed.mT, of_rates]]
        )
        return value, np.hstack([by_terms, by_rates]), hessian


def rarest_answers(evaluator: TableEvaluator, counts: Floats, wanted: Sequence[Quantity]) -> Floats:
    """(D, Q): for a prevalence, how many gave its class's answer or the others', whichever less."""
    rarest = np.full((len(counts), len(wanted)), np.inf)
    for index, quantity in enumerate(wanted):
        if quantity.kind == "prevalence":
            question, each = quantity.of
            design, answers = (
                evaluator.model.designs[question],
                evaluator.layout.answers[:, question],
            )
            if design.answers == design.classes:
                others = (answers != each) & (answers != SKIPPED)
                rarest[:, index] = np.minimum(counts @ (answers == each), counts @ others)
    return rarest
