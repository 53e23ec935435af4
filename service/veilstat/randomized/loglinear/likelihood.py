"""The log-likelihood of a frequency table, with its gradient and observed information.

The cells' weights are not normalised. Their total is treated as one more row of the table, whose
count is minus the sample's size. Everything between the elementwise steps is then linear.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit

from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.newton import Derivatives, Objective
from veilstat.randomized.loglinear.layout import Layout
from veilstat.randomized.loglinear.model import Model
from veilstat.randomized.loglinear.products import (
    Linear,
    ModelMatrix,
    TransitionMatrix,
    as_slice,
    tabulated,
)

# Members are evaluated in chunks whose slopes have about this many entries: few on a small table,
# to stay in the cache, and more on a large one, to share the loop over its blocks.
_SMALL_CHUNK, _LARGE_CHUNK = 40_000, 800_000
# Cells times rows times parameters, up to which the linear steps are tabulated.
_TABULATED = 20_000
_TINY = 1e-150
EVENLY = -1


class _Steps(NamedTuple):
    """The linear steps, each of which `Likelihood` defines under the same name."""

    slopes: Linear
    worth: Linear
    curvature: Linear


class Likelihood:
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

    @property
    def cost(self) -> float:
        """Roughly the floating-point operations that one member takes for one iteration."""
        size = self.model.size
        algebra = 2 * self.layout.rows * size**2 + 60 * size**3
        return self.transition.cost + algebra + 2000 * self.model.cells + 2e5

    def weights(self, parameters: Floats) -> tuple[Floats, Floats]:
        """The true probabilities (B, cells) over the largest, and the log (B, 1) taken off them."""
        logs = self.matrix.times(parameters[:, : self.coefficients])
        if len(self.model.zeros):
            logs += self._offset
        top = logs.max(axis=1, keepdims=True)
        # The floor keeps clear of subnormal numbers, on which processors are very slow.
        weights = np.exp(np.maximum(logs - top, -200))
        if len(self.model.zeros):
            weights *= self.model.possible
        return weights, top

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
        slopes = self._steps.slopes(*self._divide(parameters, self.weights(parameters)[0])[0])
        scores = slopes[:, 1:] / np.maximum(slopes[:, :1], _TINY)
        return scores[:, :, :-1] - scores[:, :, -1:]

    def demand(self, parameters: Floats, counts: Floats) -> Floats:
        """(B, cells): the slope of the value on counts (B, rows) as a cell takes from all."""
        probabilities = np.maximum(self.answer_probabilities(parameters), _TINY)
        ratios = np.column_stack([counts / probabilities, -counts.sum(axis=1)])
        worth = self._steps.worth(ratios)
        if self._protected:
            rates = self.protection_rates(parameters).take(self.model.cell_levels, 1)
            worth += rates * (ratios @ self._evaders - worth)
        return worth

    def objective(
        self, counts: Floats, smoothing: float | Floats | None = None, cells: Ints | None = None
    ) -> Objective:
        """The kernel Σ n log q of counts (members, rows).

        `smoothing`, for all or for each member, adds that many respondents, spread evenly over the
        true profiles and over evading or not, which keeps the maximum off the boundary. No estimate
        uses it: it leads a search to where the likelihood is high and not yet flat. Where `cells`
        (members,) is not `EVENLY`, the extra respondents all have that true profile.
        """
        extra = np.zeros(len(counts)) + (0 if smoothing is None else smoothing)
        counts = np.column_stack([counts, -counts.sum(axis=1) - extra])
        if smoothing is not None:
            added = extra[:, None] * self._mean_terms(
                np.full(len(counts), EVENLY) if cells is None else cells
            )

        def evaluate(parameters: Floats, members: Ints) -> Derivatives:
            size, width = parameters.shape
            if size <= self._chunk:
                true, top = self.weights(parameters)
                found = self._derivatives(parameters, true, counts.take(members, 0))
                if smoothing is not None:
                    self._smooth(
                        parameters, top[:, 0], extra[members], added.take(members, 0), found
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
        steps = self._steps
        parts, rates = self._divide(parameters, true)
        slopes = steps.slopes(*parts)
        totals = np.maximum(slopes[:, 0], _TINY)
        value, ratios = np.vecdot(counts, np.log(totals)), counts / totals
        slopes = slopes[:, 1:]
        gradient = np.matvec(slopes, ratios)
        slopes *= (np.sqrt(np.abs(counts)) / totals)[:, None]
        answers, total = slopes[:, :, :-1], slopes[:, :, -1:]
        information = answers @ answers.mT
        information -= total * total.mT

        # What weight in a cell adds to the value if it complies, and how much more if it evades.
        worth = steps.worth(ratios)
        pulls = [true * worth]
        if self._protected:
            more = ratios @ self._evaders - worth
            pull = parts[2] * more
            pulls = [pulls[0] + parts[1] * more, pull, pull * (1 - 2 * rates)]
        information -= steps.curvature(*pulls)
        return value, gradient, information

    def _divide(self, parameters: Floats, true: Floats) -> tuple[list[Floats], Floats]:
        """The cells' weights (B, cells) as the parts that `_slopes` takes, and the cells' θ."""
        if not self._protected:
            return [true], np.empty(0)
        rates = self.protection_rates(parameters).take(self.model.cell_levels, 1)
        evading = true * rates
        complying = true - evading
        return [complying, evading, complying * rates], rates

    @cached_property
    def _steps(self) -> _Steps:
        cells, rows = self.model.cells, self.layout.rows + 1
        steps = _Steps(self._slopes, self._worth, self._curvature)
        if cells * rows * self.model.size > _TABULATED:
            return steps
        parts = [cells] * (3 if self._protected else 1)
        return _Steps(*map(tabulated, steps, [parts, [rows], parts]))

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

    def _smooth(
        self,
        parameters: Floats,
        top: Floats,
        smoothing: Floats,
        added: Floats,
        derivatives: Derivatives,
    ) -> None:
        """Add what the extra respondents contribute beyond their number, in place.

        `added` (B, coefficients) is the sum of their rows of X.
        """
        value, gradient, information = derivatives
        terms, design = self.coefficients, self.model.protection
        value += np.vecdot(parameters[:, :terms], added) - smoothing * top
        gradient[:, :terms] += added
        if self._protected:
            logits = parameters[:, terms:] @ design.T
            rates, share = expit(logits), smoothing[:, None] / len(design)
            value += (share * (log_expit(logits) - 0.5 * logits)).sum(axis=1)
            gradient[:, terms:] += (share * (0.5 - rates)) @ design
            spread = share * rates * (1 - rates)
            information[:, terms:, terms:] += (design.T * spread[:, None]) @ design
