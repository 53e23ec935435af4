"""The log-likelihood of a frequency table, with its gradient and observed information.

The cells' weights are not normalised. Their total is treated as one more row of the table, whose
count is minus the sample's size. Everything between the elementwise steps is then linear.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit

from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.newton import Derivatives, Objective
from veilstat.randomized.loglinear.layout import Layout
from veilstat.randomized.loglinear.products import (
    ModelMatrix,
    TransitionMatrix,
    as_slice,
)
from veilstat.randomized.model import Model

# Members are evaluated in chunks whose slopes have about this many entries: few on a small table,
# to stay in the cache, and more on a large one, to share the loop over its blocks.
_SMALL_CHUNK, _LARGE_CHUNK = 40_000, 800_000
_TINY = 1e-150
EVENLY = -1


class Size(NamedTuple):
    """The most that a table may have for a method to be used on it."""

    profiles: int
    parameters: int
    rows: int


SMALL, MEDIUM, LARGE = Size(128, 32, 4096), Size(256, 64, 8192), Size(2048, 100, 32768)
"""They hold 7, 8 and 11 yes or no questions with all pairs."""


class TableEvaluator:
    """A model on a layout. Every method takes a batch of parameters (B, p)."""

    def __init__(self, model: Model, layout: Layout | None = None) -> None:
        """The layout is by default `Layout.complete(model.designs)`."""
        self.model = model
        self.layout = layout or Layout.complete(model.designs)
        self.matrix = ModelMatrix(model)
        self.transition = TransitionMatrix(model, self.layout)
        self.coefficients = len(model.columns)
        self._protected = len(model.protection) > 0
        evasive = self.layout.evasive(model.designs) if self._protected else np.empty(0)
        self._evasive = as_slice(np.flatnonzero(evasive))
        self._evaders = np.zeros((self.layout.rows + 1, 1))
        """Marks the rows that those who evade add to."""
        self._evaders[self._evasive] = self._evaders[-1] = 1
        self._cell_design = (
            model.protection[model.cell_levels] if self._protected else np.empty((model.cells, 0))
        )
        self._offset = np.where(model.possible, 0.0, -np.inf)
        self._uniform = self.matrix.totals(model.possible[None] / model.possible.sum())[0]
        entries = _SMALL_CHUNK if model.cells <= 64 else _LARGE_CHUNK
        self._chunk = max(1, entries // (max(self.layout.rows, model.cells) * model.size))

    def is_within(self, size: Size) -> bool:
        own = self.model.cells, self.model.size, self.layout.rows
        return all(each <= most for each, most in zip(own, size, strict=True))

    @property
    def extent(self) -> float:
        """What the length of a search and the limits of a request go by: rows × p + p³ / 8."""
        return max(self.model.cells, self.layout.rows) * self.model.size + self.model.size**3 / 8

    def weights(self, parameters: Floats) -> tuple[Floats, Floats]:
        """The true probabilities (B, cells) over the largest, and the log (B, 1) taken off them."""
        logs = self.matrix.times(parameters[:, : self.coefficients])
        if len(self.model.zeros):
            logs += self._offset
        largest = logs.max(axis=1, keepdims=True)
        # The floor keeps clear of subnormal numbers, on which processors are very slow.
        weights = np.exp(np.maximum(logs - largest, -200))
        if len(self.model.zeros):
            weights *= self.model.possible
        return weights, largest

    def true_probabilities(self, parameters: Floats) -> Floats:
        """(B, cells)"""
        weights = self.weights(parameters)[0]
        probabilities: Floats = weights / weights.sum(axis=1, keepdims=True)
        return probabilities

    def protection_rates(self, parameters: Floats) -> Floats:
        """(B, levels): θ."""
        rates: Floats = expit(parameters[:, self.coefficients :] @ self.model.protection.T)
        return rates

    def answer_probabilities(self, parameters: Floats) -> Floats:
        """(B, rows). Over all the profiles of one subsample they sum to 1."""
        return self.observe(self.true_probabilities(parameters), self.protection_rates(parameters))

    def observe(self, true_probabilities: Floats, rates: Floats) -> Floats:
        """(B, rows): the answers' probabilities under any (B, cells) and θ (B, levels)."""
        if not self._protected:
            return self.transition.times(true_probabilities)
        evading = true_probabilities * rates.take(self.model.cell_levels, axis=1)
        return self._mix(true_probabilities - evading, evading)

    def scores(self, parameters: Floats) -> Floats:
        """(B, p, rows): the gradient of the log of each row's probability."""
        slopes = self._slopes(*self._divide(parameters, self.weights(parameters)[0])[0])
        scores = slopes[:, 1:] / np.maximum(slopes[:, :1], _TINY)
        return scores[:, :, :-1] - scores[:, :, -1:]

    def cell_slopes(self, parameters: Floats, counts: Floats) -> Floats:
        """(B, cells): the slope of the value on counts (B, rows) as a cell takes from all.

        An empty cell with a positive slope violates the KKT conditions of a free distribution.
        """
        probabilities = np.maximum(self.answer_probabilities(parameters), _TINY)
        ratios = np.column_stack([counts / probabilities, -counts.sum(axis=1)])
        worth = self._worth(ratios)
        if self._protected:
            rates = self.protection_rates(parameters).take(self.model.cell_levels, 1)
            worth += rates * (ratios @ self._evaders - worth)
        return worth

    def objective(
        self, counts: Floats, pseudo: float | Floats | None = None, cells: Ints | None = None
    ) -> Objective:
        """The kernel Σ n log q of counts (members, rows).

        `pseudo`, for all or for each member, adds that many pseudo-observations, spread evenly over
        the true profiles and over evading or not, which keeps the maximum off the boundary. Where
        `cells` (members,) is not `EVENLY`, they all have that true profile.
        """
        extra = np.zeros(len(counts)) + (0 if pseudo is None else pseudo)
        counts = np.column_stack([counts, -counts.sum(axis=1) - extra])
        if pseudo is not None:
            added = extra[:, None] * self._mean_terms(
                np.full(len(counts), EVENLY) if cells is None else cells
            )

        def evaluate(parameters: Floats, members: Ints) -> Derivatives:
            size, width = parameters.shape
            if size <= self._chunk:
                true, largest = self.weights(parameters)
                found = self._derivatives(parameters, true, counts.take(members, 0))
                if pseudo is not None:
                    self._add_pseudo_observations(
                        parameters, largest[:, 0], extra[members], added.take(members, 0), found
                    )
                return found
            whole = np.empty(size), np.empty((size, width)), np.empty((size, width, width))
            for start in range(0, size, self._chunk):
                chunk = slice(start, start + self._chunk)
                parts = evaluate(parameters[chunk], members[chunk])
                whole[0][chunk], whole[1][chunk], whole[2][chunk] = parts
            return whole

        return evaluate

    def _derivatives(self, parameters: Floats, true: Floats, counts: Floats) -> Derivatives:
        parts, rates = self._divide(parameters, true)
        slopes = self._slopes(*parts)
        totals = np.maximum(slopes[:, 0], _TINY)
        value, ratios = np.vecdot(counts, np.log(totals)), counts / totals
        slopes = slopes[:, 1:]
        gradient = np.matvec(slopes, ratios)
        slopes *= (np.sqrt(np.abs(counts)) / totals)[:, None]
        answers, total = slopes[:, :, :-1], slopes[:, :, -1:]
        information = answers @ answers.mT
        information -= total * total.mT

        # What weight in a cell adds to the value if it complies, and how much more if it evades.
        worth = self._worth(ratios)
        pulls = [true * worth]
        if self._protected:
            more = ratios @ self._evaders - worth
            pull = parts[2] * more
            pulls = [pulls[0] + parts[1] * more, pull, pull * (1 - 2 * rates)]
        information -= self._curvature(*pulls)
        return value, gradient, information

    def _divide(self, parameters: Floats, true: Floats) -> tuple[list[Floats], Floats]:
        """The cells' weights (B, cells) as the parts that `_slopes` takes, and the cells' θ."""
        if not self._protected:
            return [true], np.empty(0)
        rates = self.protection_rates(parameters).take(self.model.cell_levels, 1)
        evading = true * rates
        complying = true - evading
        return [complying, evading, complying * rates], rates

    def _mix(self, complying: Floats, evading: Floats) -> Floats:
        answers = self.transition.times(complying)
        answers[:, self._evasive] += evading.sum(axis=1, keepdims=True)
        return answers

    def _slopes(self, complying: Floats, *others: Floats) -> Floats:
        """(B, 1 + p, rows + 1): each row's weight and then its slopes, with the total's last.

        The `others` are the weights that evade, and how fast those grow with logit θ.
        """
        terms = slice(1, 1 + self.coefficients)
        slopes = np.empty((len(complying), 1 + self.model.size, self.layout.rows + 1))
        answers, total = slopes[:, :, :-1], slopes[:, :, -1]
        self.transition.slopes(complying, answers[:, terms])
        true = complying
        if others:
            evading, moving = others
            true = complying + evading
            moved = moving * self._cell_design.T[:, None]
            mixed = self._mix(np.vstack([complying, *-moved]), np.vstack([evading, *moved]))
            mixed = mixed.reshape(-1, len(complying), self.layout.rows).swapaxes(0, 1)
            answers[:, 0], answers[:, terms.stop :] = mixed[:, 0], mixed[:, 1:]
            answers[:, terms, self._evasive] += self.matrix.totals(evading)[:, :, None]
            total[:, terms.stop :] = 0
        else:
            answers[:, 0] = self.transition.times(complying)
        total[:, 0], total[:, terms] = true.sum(axis=1), self.matrix.totals(true)
        return slopes

    def _worth(self, ratios: Floats) -> Floats:
        """(B, cells): the sum of n / q (B, rows + 1) over the rows that each cell adds to."""
        return self.transition.transposed_times(ratios[:, :-1]) + ratios[:, -1:]

    def _curvature(self, by_cell: Floats, *others: Floats) -> Floats:
        """(B, p, p): the rows' second derivatives, each times its n / q.

        The arrays (B, cells) are the value's slope by each cell's log weight, and its first two
        derivatives by logit θ.
        """
        terms, size = self.coefficients, self.model.size
        curvature = np.empty((len(by_cell), size, size))
        curvature[:, :terms, :terms] = self.matrix.gram(by_cell)
        for index, column in enumerate(self._cell_design.T, terms):
            crossed = self.matrix.totals(others[0] * column)
            curvature[:, index, :terms] = curvature[:, :terms, index] = crossed
            curvature[:, index, terms:] = (others[1] * column) @ self._cell_design
        return curvature

    def _mean_terms(self, cells: Ints) -> Floats:
        """(B, coefficients): X's row for each of `cells`, or its mean for `EVENLY`."""
        means = np.tile(self._uniform, (len(cells), 1))
        if len(named := np.flatnonzero(cells != EVENLY)):
            means[named] = self.matrix.totals(
                1.0 * (cells[named, None] == np.arange(self.model.cells))
            )
        return means

    def _add_pseudo_observations(
        self,
        parameters: Floats,
        largest: Floats,
        pseudo: Floats,
        added: Floats,
        derivatives: Derivatives,
    ) -> None:
        """Add what the pseudo-observations contribute beyond their number, in place.

        `added` (B, coefficients) is the sum of their rows of X.
        """
        value, gradient, information = derivatives
        terms, design = self.coefficients, self.model.protection
        value += np.vecdot(parameters[:, :terms], added) - pseudo * largest
        gradient[:, :terms] += added
        if self._protected:
            logits = parameters[:, terms:] @ design.T
            rates, share = expit(logits), pseudo[:, None] / len(design)
            value += (share * (log_expit(logits) - 0.5 * logits)).sum(axis=1)
            gradient[:, terms:] += (share * (0.5 - rates)) @ design
            spread = share * rates * (1 - rates)
            information[:, terms:, terms:] += (design.T * spread[:, None]) @ design


@dataclass(frozen=True)
class TableLikelihood:
    """One table, as the inference layer takes it."""

    evaluator: TableEvaluator
    counts: Floats
    """(rows,)"""

    @cached_property
    def _objective(self) -> Objective:
        return self.evaluator.objective(self.counts[None])

    def __call__(self, parameters: Floats, members: Ints) -> Derivatives:
        return self._objective(parameters, np.zeros_like(members))

    def values(self, parameters: Floats) -> Floats:
        probabilities = self.evaluator.answer_probabilities(parameters)
        return np.asarray(np.log(np.maximum(probabilities, _TINY)) @ self.counts)

    def scores(self, point: Floats) -> Floats:
        return np.ascontiguousarray(self.evaluator.scores(point[None])[0].T)

    def complete_information(self, point: Floats) -> Floats:
        matrix, true = self.evaluator.matrix, self.evaluator.true_probabilities(point[None])
        means = matrix.totals(true)
        covariance = matrix.gram(true)[0] - means.T @ means
        return np.asarray(self.counts.sum() * np.pad(covariance, (0, len(point) - means.size)))
