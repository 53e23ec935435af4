"""The negative binomial regression's likelihood, whole or truncated at zero."""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma, zeta

from veilstat.imputation.likelihoods import BLOCK_CELLS, Likelihood
from veilstat.imputation.patterns import Patterns
from veilstat.numerics.arrays import Floats
from veilstat.numerics.grouping import renumber
from veilstat.numerics.newton import Derivatives
from veilstat.numerics.scaling import row_blocks

# From this count on, Stirling's series is good to ten digits.
_STIRLING_COUNT = 32


class NegativeBinomial(Likelihood):
    """Variance mean + mean²/size. The last parameter is log size.

    If `truncated`, the counts are known to be positive: give the zeros a weight of 0.
    """

    _SUMS = (*Likelihood._SUMS, "count_weight", "exceeding")

    def __init__(
        self, patterns: Patterns, outcome: Floats, weights: Floats, *, truncated: bool = False
    ) -> None:
        super().__init__(patterns, outcome, weights)
        self.truncated = truncated
        self.count_index, counts = renumber(outcome.astype(np.intp))
        self.counts, self.count_weight = counts * 1.0, np.bincount(self.count_index, weights)
        self.steps = np.arange(1.0, min(counts[-1], _STIRLING_COUNT))
        self.exceeding = (self.counts > self.steps[:, None]) @ self.count_weight

    def start(self) -> Floats:
        return np.append(self._flat_start(self._log_mean()), 0.0)

    def values(self, parameters: Floats) -> Floats:
        values = super().values(parameters)
        for batch in row_blocks(len(parameters), 1 + BLOCK_CELLS // len(self.counts)):
            values[batch] += self._log_rising(np.exp(parameters[batch, -1:]))
        return values

    def _cumulant(self, parameters: Floats, block: Floats, span: slice) -> Floats:
        size = np.exp(parameters[:, -1])
        shifted = parameters[:, :-1].copy()
        shifted[:, 0] -= parameters[:, -1]
        work = shifted @ block
        np.log1p(np.exp(work, out=work), out=work)
        cumulant = work @ self.total[span] + size * (work @ self.weight[span])
        if self.truncated:
            work *= -size[:, None]
            np.negative(np.expm1(work, out=work), out=work)
            cumulant += np.log(work, out=work) @ self.weight[span]
        return np.asarray(cumulant)

    def _log_rising(self, size: Floats) -> Floats:
        """(B,): the rows' sum of log(1 + j/size) over j below the count, for size (B, 1).

        As a difference of log-gammas it is slower, and cancels to noise near the Poisson limit.
        """
        first = np.searchsorted(self.counts, _STIRLING_COUNT, side="right")
        start, further = size + _STIRLING_COUNT, self.counts[first:] - _STIRLING_COUNT
        end = start + further
        rest = (end - 0.5) * np.log1p(further / start) + further * (np.log(start / size) - 1)
        rest += _stirling_remainder(end) - _stirling_remainder(start)
        values = np.vecdot(np.log1p(self.steps / size), self.exceeding)
        return np.asarray(values + np.vecdot(rest, self.count_weight[..., first:]))

    def _terms(self, parameters: Floats) -> "_Terms":
        size = np.exp(parameters[:, -1:])
        ratio = np.exp(parameters[:, :-1] @ self.matrix.T - parameters[:, -1:])
        logs, share = np.log1p(ratio), ratio / (1 + ratio)
        surprise, by_linear = size * logs, size * share
        # Without truncation the lift is 1, which removes every term that truncation adds.
        lift = -1 / np.expm1(-surprise) if self.truncated else np.ones((1, 1))
        rising = size * (digamma(self.counts + size) - digamma(size)) - self.counts
        return _Terms(size, logs, share, lift, by_linear, surprise - by_linear, rising)

    def _gradients(self, at: "_Terms") -> Floats:
        lifted = self.weight * at.lift
        linear = self.total * (1 - at.share) - lifted * at.by_linear
        log_size = np.vecdot(at.share, self.total) - np.vecdot(at.by_size, lifted)
        log_size += np.vecdot(at.rising, self.count_weight)
        return np.concatenate([linear @ self.matrix, log_size[:, None]], axis=1)

    def gradients(self, parameters: Floats) -> Floats:
        return self._gradients(self._terms(parameters))

    def scores(self, parameters: Floats) -> Floats:
        index, at = self.patterns.index, self._terms(parameters[None])
        share, by_linear, by_size = (
            part[0].take(index) for part in (at.share, at.lift * at.by_linear, at.lift * at.by_size)
        )
        log_size = self.outcome * share - by_size + at.rising[0, self.count_index]
        scores = np.column_stack([self.patterns.rows, log_size])
        scores[:, :-1] *= (self.outcome * (1 - share) - by_linear)[:, None]
        scores[self.weights == 0] = 0
        return scores

    def derivatives(self, parameters: Floats) -> Derivatives:
        at = self._terms(parameters)
        size, by_linear, by_size, lifted = at.size, at.by_linear, at.by_size, self.weight * at.lift
        value = np.vecdot(parameters[:, :-1], self.sufficient) + self._log_rising(size)
        value -= np.vecdot(at.logs, self.total + size * self.weight)
        linear = (self.total + lifted * size) * (at.share * (1 - at.share))
        cross = lifted * by_linear - linear
        log_size = linear.sum(axis=1) + np.vecdot(lifted, by_size - by_linear)
        if self.truncated:
            value += np.vecdot(np.log(at.lift), self.weight)
            second = lifted * (1 - at.lift)
            linear += second * by_linear**2
            cross += second * by_linear * by_size
            log_size += np.vecdot(second, by_size**2)
        rising = at.rising + self.counts + size**2 * (zeta(2, self.counts + size) - zeta(2, size))

        information = np.empty((*parameters.shape, parameters.shape[1]))
        information[:, :-1, :-1] = self._products(linear)
        information[:, -1, :-1] = information[:, :-1, -1] = cross @ self.matrix
        information[:, -1, -1] = log_size - np.vecdot(rising, self.count_weight)
        return value, self._gradients(at), information


class _Terms(NamedTuple):
    """What a negative binomial's derivatives are made of. Most are (B, patterns)."""

    size: Floats
    """(B, 1)"""
    logs: Floats
    """log(1 + mean/size)"""
    share: Floats
    """mean/(mean + size)"""
    lift: Floats
    """1/P(count > 0) under truncation."""
    by_linear: Floats
    """The derivative of -log P(0) by the linear predictor."""
    by_size: Floats
    """That by log size."""
    rising: Floats
    """(B, counts): the gamma functions' derivative by log size."""


def _stirling_remainder(points: Floats) -> Floats:
    inverse = 1 / points
    return inverse * (1 / 12 - inverse**2 / 360)
