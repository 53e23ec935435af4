"""Weighted log-likelihoods of the regressions, built to score thousands of parameters at once.

Rows with the same covariates enter only through their total weight and weighted total count, so
the cost follows the number of distinct covariate patterns. Constants are left out.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import digamma, zeta

from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.newton import Derivatives
from veilstat.numerics.scaling import row_blocks
from veilstat.numerics.survey import renumber

# A block of this many parameters by patterns stays in the processor's cache.
_BLOCK_CELLS = 32_768
_BLOCK_PATTERNS = 1024
# From this count on, Stirling's series is good to eleven digits.
_STIRLING_COUNT = 32


@dataclass(frozen=True)
class Patterns:
    """A model matrix as its distinct rows (patterns, p), and the pattern of each row (rows,)."""

    matrix: Floats
    index: Ints

    @classmethod
    def of(cls, matrix: Floats) -> "Patterns":
        rows = len(matrix)
        key, distinct = np.zeros(rows, dtype=np.int64), 1
        for column in matrix.T[1:]:
            values = np.unique(column)
            if len(values) == rows:
                return cls.each_row(matrix)
            codes = column > values[0] if len(values) <= 2 else values.searchsorted(column)
            key, distinct = key * len(values) + codes, distinct * len(values)
            if distinct * rows > 2**62:
                key, distinct = np.unique(key, return_inverse=True)[1], rows
        index, keys = renumber(key)
        examples = np.empty(len(keys), np.intp)
        examples[index] = np.arange(rows)
        return cls(np.asfortranarray(matrix[examples]), index)

    @classmethod
    def each_row(cls, matrix: Floats) -> "Patterns":
        """With no search for repeats, which a matrix that is used once does not repay."""
        return cls(matrix, np.arange(len(matrix)))

    @property
    def rows(self) -> Floats:
        """(rows, p): the model matrix itself."""
        return self.matrix[self.index]

    def totals(self, values: Floats) -> Floats:
        """(rows,) summed within patterns."""
        return np.asarray(np.bincount(self.index, values, len(self.matrix)), dtype=float)


class Likelihood(ABC):
    """A regression of `outcome` (rows,). A row of weight 0 takes no part."""

    _SUMS: ClassVar[tuple[str, ...]] = ("weight", "total", "sufficient")
    """All that `derivatives` knows of the outcome and the weights."""

    def __init__(self, patterns: Patterns, outcome: Floats, weights: Floats) -> None:
        self.patterns, self.outcome, self.weights = patterns, outcome, weights
        self.matrix = patterns.matrix
        self.weight = patterns.totals(weights)
        self.total = patterns.totals(weights * outcome)
        self.sufficient = self.total @ self.matrix

    @classmethod
    def stacked(cls, likelihoods: Sequence[Self]) -> Callable[[Floats, Ints], Derivatives]:
        """The `derivatives` of several on the same patterns, as the members of one objective."""
        sums = {name: np.array([getattr(each, name) for each in likelihoods]) for name in cls._SUMS}
        batch = copy(likelihoods[0])

        def objective(parameters: Floats, members: Ints) -> Derivatives:
            vars(batch).update({name: array[members] for name, array in sums.items()})
            return batch.derivatives(parameters)

        return objective if len(likelihoods) > 1 else lambda at, _: batch.derivatives(at)

    @cached_property
    def _blocks(self) -> list[tuple[slice, Floats]]:
        spans = row_blocks(len(self.matrix), _BLOCK_PATTERNS)
        return [(span, np.ascontiguousarray(self.matrix[span].T)) for span in spans]

    def values(self, parameters: Floats) -> Floats:
        """(B, k) to (B,)."""
        coefficients = parameters[:, : self.matrix.shape[1]]
        values = coefficients @ self.sufficient
        for span, block in self._blocks:
            for batch in row_blocks(len(parameters), _BLOCK_CELLS // block.shape[1]):
                values[batch] -= self._cumulant(parameters[batch], block, span)
        return values

    @abstractmethod
    def start(self) -> Floats:
        """(k,): parameters near the maximum, if the covariates are centred."""

    @abstractmethod
    def _cumulant(self, parameters: Floats, block: Floats, span: slice) -> Floats:
        """(B,): what the patterns in `span`, transposed in `block`, take off the linear part."""

    @abstractmethod
    def gradients(self, parameters: Floats) -> Floats:
        """(B, k) to (B, k)."""

    @abstractmethod
    def derivatives(self, parameters: Floats) -> Derivatives:
        """At (B, k): the values, the gradients and minus the Hessians."""

    @abstractmethod
    def scores(self, parameters: Floats) -> Floats:
        """(k,) to (rows, k): each row's part of the gradient, before its weight."""

    def _log_mean(self) -> float:
        return float(np.log((self.total.sum() + 0.5) / (self.weight.sum() + 0.5)))

    def _flat_start(self, intercept: float) -> Floats:
        return np.append(intercept, np.zeros(self.matrix.shape[1] - 1))

    def _products(self, weights: Floats) -> Floats:
        """(B, p, p): the patterns' outer products, weighted (B, patterns)."""
        return np.array([(self.matrix.T * each) @ self.matrix for each in weights])


class _Canonical(Likelihood):
    """A generalised linear model with its canonical link."""

    @abstractmethod
    def _partition(self, linear: Floats) -> Floats:
        """The log-partition function. It may overwrite `linear`."""

    @abstractmethod
    def _moments(self, linear: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance, which are its two derivatives."""

    def _cumulant(self, parameters: Floats, block: Floats, span: slice) -> Floats:
        return np.asarray(self._partition(parameters @ block) @ self.weight[span])

    def means(self, parameters: Floats) -> Floats:
        """(..., k) to (..., patterns)."""
        return self._moments(parameters @ self.matrix.T)[0]

    def gradients(self, parameters: Floats) -> Floats:
        return self.sufficient - (self.means(parameters) * self.weight) @ self.matrix

    def derivatives(self, parameters: Floats) -> Derivatives:
        linear = parameters @ self.matrix.T
        mean, variance = self._moments(linear)
        value = np.vecdot(parameters, self.sufficient)
        value -= np.vecdot(self._partition(linear), self.weight)
        gradient = self.sufficient - (mean * self.weight) @ self.matrix
        return value, gradient, self._products(variance * self.weight)

    def scores(self, parameters: Floats) -> Floats:
        scores, mean = self.patterns.rows, self.means(parameters)
        scores *= (self.outcome - mean[self.patterns.index])[:, None]
        return scores


class Poisson(_Canonical):
    def start(self) -> Floats:
        return self._flat_start(self._log_mean())

    def _partition(self, linear: Floats) -> Floats:
        return np.exp(linear, out=linear)

    def _moments(self, linear: Floats) -> tuple[Floats, Floats]:
        mean = np.exp(linear)
        return mean, mean


class Logistic(_Canonical):
    """Under a diffuse prior a separated level's log-odds reach the thousands, so no bare exp."""

    def start(self) -> Floats:
        ones, rows = self.total.sum(), self.weight.sum()
        return self._flat_start(np.log((ones + 0.5) / (rows - ones + 0.5)))

    def _partition(self, linear: Floats) -> Floats:
        work = np.log1p(np.exp(-np.abs(linear)))
        work += np.maximum(linear, 0, out=linear)
        return work

    def _moments(self, linear: Floats) -> tuple[Floats, Floats]:
        odds = np.exp(np.minimum(linear, 300))
        rest = 1 / (1 + odds)
        odds *= rest
        return odds, odds * rest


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
        for batch in row_blocks(len(parameters), 1 + _BLOCK_CELLS // len(self.counts)):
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

    def _slopes(self, parameters: Floats) -> "_Slopes":
        size = np.exp(parameters[:, -1:])
        ratio = np.exp(parameters[:, :-1] @ self.matrix.T - parameters[:, -1:])
        logs, share = np.log1p(ratio), ratio / (1 + ratio)
        surprise, by_linear = size * logs, size * share
        # Without truncation the lift is 1, which removes every term that truncation adds.
        lift = -1 / np.expm1(-surprise) if self.truncated else np.ones((1, 1))
        rising = size * (digamma(self.counts + size) - digamma(size)) - self.counts
        return _Slopes(size, logs, share, lift, by_linear, surprise - by_linear, rising)

    def _gradients(self, at: "_Slopes") -> Floats:
        lifted = self.weight * at.lift
        linear = self.total * (1 - at.share) - lifted * at.by_linear
        log_size = np.vecdot(at.share, self.total) - np.vecdot(at.by_size, lifted)
        log_size += np.vecdot(at.rising, self.count_weight)
        return np.concatenate([linear @ self.matrix, log_size[:, None]], axis=1)

    def gradients(self, parameters: Floats) -> Floats:
        return self._gradients(self._slopes(parameters))

    def scores(self, parameters: Floats) -> Floats:
        index, at = self.patterns.index, self._slopes(parameters[None])
        share, by_linear, by_size = (
            part[0].take(index) for part in (at.share, at.lift * at.by_linear, at.lift * at.by_size)
        )
        log_size = self.outcome * share - by_size + at.rising[0, self.count_index]
        scores = np.column_stack([self.patterns.rows, log_size])
        scores[:, :-1] *= (self.outcome * (1 - share) - by_linear)[:, None]
        scores[self.weights == 0] = 0
        return scores

    def derivatives(self, parameters: Floats) -> Derivatives:
        at = self._slopes(parameters)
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


class _Slopes(NamedTuple):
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
