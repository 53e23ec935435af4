"""The log-likelihood of a frequency table, with its gradient and observed information."""

import numpy as np
from scipy.special import expit, log_expit

from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.newton import Derivatives, Objective
from veilstat.randomized.loglinear.layout import Layout
from veilstat.randomized.loglinear.model import Model
from veilstat.randomized.loglinear.products import ModelMatrix, TransitionMatrix, as_slice

# Members are evaluated in chunks whose slopes have about this many entries: few on a small table,
# to stay in the cache, and more on a large one, to share the loop over its blocks.
_SMALL_CHUNK, _LARGE_CHUNK = 40_000, 800_000
_TINY = 1e-150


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
        self._evasive = as_slice(
            np.flatnonzero(self.layout.evasive(model.designs) if self._protected else [])
        )
        self._cell_design = model.protection[model.cell_levels] if self._protected else np.empty(0)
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

    def true_probabilities(self, parameters: Floats) -> Floats:
        """(B, cells)"""
        return self._softmax(parameters)[0]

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
        true = self.true_probabilities(parameters)
        probabilities, slopes, _ = self._answers(parameters, true)
        slopes /= np.maximum(probabilities, _TINY)[:, None]
        slopes[:, : self.coefficients] -= self.matrix.totals(true)[:, :, None]
        return slopes

    def objective(self, counts: Floats, smoothing: float = 0.0) -> Objective:
        """The kernel Σ n log q of counts (members, rows).

        `smoothing` adds that many respondents, spread evenly over the true profiles and over
        evading or not, which keeps the maximum off the boundary. No estimate uses it: it leads
        a search to where the likelihood is high and not yet flat.
        """

        def evaluate(parameters: Floats, members: Ints) -> Derivatives:
            size, width = parameters.shape
            if size <= self._chunk:
                return self._derivatives(parameters, counts[members], smoothing)
            whole = np.empty(size), np.empty((size, width)), np.empty((size, width, width))
            for start in range(0, size, self._chunk):
                chunk = slice(start, start + self._chunk)
                parts = self._derivatives(parameters[chunk], counts[members[chunk]], smoothing)
                whole[0][chunk], whole[1][chunk], whole[2][chunk] = parts
            return whole

        return evaluate

    def _softmax(self, parameters: Floats) -> tuple[Floats, Floats]:
        """The true probabilities, and the log of the sum that they were divided by."""
        logs = self.matrix.times(parameters[:, : self.coefficients])
        if len(self.model.zeros):
            logs += self._offset
        top = logs.max(axis=1)
        # The floor keeps clear of subnormal numbers, on which processors are very slow.
        weights = np.exp(np.maximum(logs - top[:, None], -200))
        if len(self.model.zeros):
            weights *= self.model.possible
        total = np.einsum("bc->b", weights)
        return weights / total[:, None], top + np.log(total)

    def _mix(self, complying: Floats, evading: Floats) -> Floats:
        answers = self.transition.times(complying)
        answers[:, self._evasive] += np.einsum("bc->b", evading)[:, None]
        return answers

    def _answers(self, parameters: Floats, true: Floats) -> tuple[Floats, Floats, Floats]:
        """The rows' probabilities, their slopes (B, p, rows), and θ (B, cells).

        The slopes treat the sum that normalises the true probabilities as a constant.
        """
        terms = self.coefficients
        slopes = np.empty((*parameters.shape, self.layout.rows))
        if not self._protected:
            self.transition.slopes(true, slopes)
            return self.transition.times(true), slopes, np.zeros((len(true), 1))
        rates = self.protection_rates(parameters).take(self.model.cell_levels, axis=1)
        evading = true * rates
        complying = true - evading
        self.transition.slopes(complying, slopes[:, :terms])
        slopes[:, :terms, self._evasive] += self.matrix.totals(evading)[:, :, None]
        for index, column in enumerate(self._cell_design.T):
            moving = complying * rates * column
            slopes[:, terms + index] = self._mix(-moving, moving)
        return self._mix(complying, evading), slopes, rates

    def _derivatives(self, parameters: Floats, counts: Floats, smoothing: float) -> Derivatives:
        terms = self.coefficients
        true, log_total = self._softmax(parameters)
        probabilities, slopes, rates = self._answers(parameters, true)
        probabilities = np.maximum(probabilities, _TINY)
        value = np.einsum("br,br->b", counts, np.log(probabilities))
        weights = counts / probabilities
        slopes *= (np.sqrt(counts) / probabilities)[:, None]
        information = slopes @ slopes.transpose(0, 2, 1)
        gradient = np.empty_like(parameters)

        # What one more person in a cell adds to the value if they comply, and more if they evade.
        worth = self.transition.transposed_times(weights)
        people = np.einsum("br->b", counts)[:, None] + smoothing
        shortfall = true * (worth - people)
        if self._protected:
            pull = true * rates * (weights[:, self._evasive].sum(axis=1)[:, None] - worth)
            shortfall += pull
        means = self.matrix.totals(true)
        gradient[:, :terms] = self.matrix.totals(shortfall)
        curvature = self.matrix.gram(shortfall)
        curvature += (people * means)[:, :, None] * means[:, None, :]
        information[:, :terms, :terms] -= curvature

        if self._protected:
            pull *= 1 - rates
            gradient[:, terms:] = pull @ self._cell_design
            bend = pull * (1 - 2 * rates)
            for index, column in enumerate(self._cell_design.T, terms):
                crossed = self.matrix.totals(pull * column)
                information[:, index, :terms] -= crossed
                information[:, :terms, index] -= crossed
                information[:, index, terms:] -= (bend * column) @ self._cell_design
        if smoothing:
            self._smooth(parameters, log_total, smoothing, (value, gradient, information))
        return value, gradient, information

    def _smooth(
        self, parameters: Floats, log_total: Floats, smoothing: float, derivatives: Derivatives
    ) -> None:
        """Add what the extra respondents contribute beyond their number, in place."""
        value, gradient, information = derivatives
        terms, design = self.coefficients, self.model.protection
        value += smoothing * (parameters[:, :terms] @ self._uniform - log_total)
        gradient[:, :terms] += smoothing * self._uniform
        if self._protected:
            logits = parameters[:, terms:] @ design.T
            rates, share = expit(logits), smoothing / (2 * len(design))
            value += share * (log_expit(logits) + log_expit(-logits)).sum(axis=1)
            gradient[:, terms:] += share * (1 - 2 * rates) @ design
            spread = 2 * share * rates * (1 - rates)
            information[:, terms:, terms:] += (design.T * spread[:, None]) @ design
