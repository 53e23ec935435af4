"""Weighted log-likelihoods of the regressions, built to score thousands of parameters at once.

Rows with the same covariates enter only through their total weight and weighted total count, so
the cost follows the number of distinct covariate patterns. Constants are left out.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import digamma, expit, gammaln, zeta

from veilstat.numerics.arrays import Floats, Ints

# A block of this many parameters by patterns stays in the processor's cache.
_BLOCK_CELLS = 32_768
_BLOCK_PATTERNS = 1024
_STIRLING_SIZE = 1000.0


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
            values, codes = np.unique(column, return_inverse=True)
            if len(values) == rows:
                return cls.each_row(matrix)
            key, distinct = key * len(values) + codes, distinct * len(values)
            if distinct * rows > 2**62:
                key, distinct = np.unique(key, return_inverse=True)[1], rows
        _, first, index = np.unique(key, return_index=True, return_inverse=True)
        return cls(matrix[first], index)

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

    def __init__(self, patterns: Patterns, outcome: Floats, weights: Floats) -> None:
        self.patterns, self.outcome, self.weights = patterns, outcome, weights
        self.matrix = patterns.matrix
        self.weight = patterns.totals(weights)
        self.total = patterns.totals(weights * outcome)
        self.sufficient = self.total @ self.matrix

    @cached_property
    def _blocks(self) -> list[tuple[slice, Floats]]:
        spans = (
            slice(start, start + _BLOCK_PATTERNS)
            for start in range(0, len(self.matrix), _BLOCK_PATTERNS)
        )
        return [(span, np.ascontiguousarray(self.matrix[span].T)) for span in spans]

    def values(self, parameters: Floats) -> Floats:
        """(B, k) to (B,)."""
        coefficients = parameters[:, : self.matrix.shape[1]]
        values = coefficients @ self.sufficient
        for span, block in self._blocks:
            step = _BLOCK_CELLS // block.shape[1]
            for start in range(0, len(parameters), step):
                batch = slice(start, start + step)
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
    def information(self, parameters: Floats) -> Floats:
        """(k,) to (k, k): minus the Hessian."""

    @abstractmethod
    def scores(self, parameters: Floats) -> Floats:
        """(k,) to (rows, k): each row's part of the gradient, before its weight."""

    def _log_mean(self) -> float:
        return float(np.log((self.total.sum() + 0.5) / (self.weight.sum() + 0.5)))

    def _flat_start(self, intercept: float) -> Floats:
        return np.append(intercept, np.zeros(self.matrix.shape[1] - 1))


class _Canonical(Likelihood):
    """A generalised linear model with its canonical link."""

    @abstractmethod
    def mean(self, linear: Floats) -> Floats: ...

    @abstractmethod
    def _variance(self, mean: Floats) -> Floats: ...

    def gradients(self, parameters: Floats) -> Floats:
        return self.sufficient - (self.mean(parameters @ self.matrix.T) * self.weight) @ self.matrix

    def information(self, parameters: Floats) -> Floats:
        variance = self.weight * self._variance(self.mean(self.matrix @ parameters))
        return (self.matrix.T * variance) @ self.matrix

    def scores(self, parameters: Floats) -> Floats:
        scores = self.patterns.rows
        scores *= (self.outcome - self.mean(self.matrix @ parameters)[self.patterns.index])[:, None]
        return scores


class Poisson(_Canonical):
    def start(self) -> Floats:
        return self._flat_start(self._log_mean())

    def mean(self, linear: Floats) -> Floats:
        return np.exp(linear)

    def _variance(self, mean: Floats) -> Floats:
        return mean

    def _cumulant(self, parameters: Floats, block: Floats, span: slice) -> Floats:
        work = parameters @ block
        return np.asarray(np.exp(work, out=work) @ self.weight[span])


class Logistic(_Canonical):
    def start(self) -> Floats:
        ones, rows = self.total.sum(), self.weight.sum()
        return self._flat_start(np.log((ones + 0.5) / (rows - ones + 0.5)))

    def mean(self, linear: Floats) -> Floats:
        return np.asarray(expit(linear))

    def _variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def _cumulant(self, parameters: Floats, block: Floats, span: slice) -> Floats:
        # Under a diffuse prior a separated level's log-odds reach the thousands, so no bare exp.
        linear = parameters @ block
        work = np.log1p(np.exp(-np.abs(linear)))
        work += np.maximum(linear, 0, out=linear)
        return np.asarray(work @ self.weight[span])


class NegativeBinomial(Likelihood):
    """Variance mean + mean²/size. The last parameter is log size.

    If `truncated`, the counts are known to be positive: give the zeros a weight of 0.
    """

    def __init__(
        self, patterns: Patterns, outcome: Floats, weights: Floats, *, truncated: bool = False
    ) -> None:
        super().__init__(patterns, outcome, weights)
        self.truncated = truncated
        self.counts, self.count_index = np.unique(outcome, return_inverse=True)
        self.count_weight = np.bincount(self.count_index, weights)

    def start(self) -> Floats:
        return np.append(self._flat_start(self._log_mean()), 0.0)

    def values(self, parameters: Floats) -> Floats:
        values = super().values(parameters)
        step = max(1, _BLOCK_CELLS // len(self.counts))
        for start in range(0, len(parameters), step):
            batch = slice(start, start + step)
            size = np.exp(parameters[batch, -1])
            values[batch] += _log_rising(self.counts, size) @ self.count_weight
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

    def _pieces(self, parameters: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Size (B, 1), then (B, patterns): mean/(mean + size), -log P(0), the odds of a zero.

        The odds are 0 without truncation, which removes every term that truncation adds.
        """
        size = np.exp(parameters[:, -1:])
        ratio = np.exp(parameters[:, :-1] @ self.matrix.T) / size
        surprise = size * np.log1p(ratio)
        odds = np.exp(-surprise) / -np.expm1(-surprise) if self.truncated else np.zeros((1, 1))
        return size, ratio / (1 + ratio), surprise, odds

    def _slopes(self, parameters: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Derivatives by the linear predictor and by log size, for the weight and for the count.

        Returns the share (B, patterns), which multiplies the count, the two that multiply the
        weight (B, patterns), and the gamma functions' part by log size (B, counts).
        """
        size, share, surprise, odds = self._pieces(parameters)
        rising = size * (digamma(self.counts + size) - digamma(size)) - self.counts
        return share, (1 + odds) * size * share, (1 + odds) * (surprise - size * share), rising

    def gradients(self, parameters: Floats) -> Floats:
        share, by_linear, by_size, rising = self._slopes(parameters)
        linear = self.total * (1 - share) - self.weight * by_linear
        log_size = share @ self.total - by_size @ self.weight + rising @ self.count_weight
        return np.column_stack([linear @ self.matrix, log_size])

    def scores(self, parameters: Floats) -> Floats:
        index = self.patterns.index
        share, by_linear, by_size, rising = (part[0] for part in self._slopes(parameters[None]))
        linear = self.outcome * (1 - share[index]) - by_linear[index]
        log_size = self.outcome * share[index] - by_size[index] + rising[self.count_index]
        scores = np.column_stack([self.patterns.rows, log_size])
        scores[:, :-1] *= linear[:, None]
        scores[self.weights == 0] = 0
        return scores

    def information(self, parameters: Floats) -> Floats:
        size, share, surprise, odds = (part[0] for part in self._pieces(parameters[None]))
        first, second = self.weight * (1 + odds), -self.weight * odds * (1 + odds)
        by_linear, by_size = size * share, surprise - size * share
        shared = (self.total + first * size) * share * (1 - share)
        linear = shared + second * by_linear**2
        cross = first * by_linear - shared + second * by_linear * by_size
        log_size = shared + first * (by_size - by_linear) + second * by_size**2
        rising = size * (digamma(self.counts + size) - digamma(size))
        rising += size**2 * (zeta(2, self.counts + size) - zeta(2, size))

        information = np.empty((len(parameters), len(parameters)))
        information[:-1, :-1] = (self.matrix.T * linear) @ self.matrix
        information[-1, :-1] = information[:-1, -1] = cross @ self.matrix
        information[-1, -1] = log_size.sum() - rising @ self.count_weight
        return information


def _log_rising(counts: Floats, size: Floats) -> Floats:
    """(B, counts): log of size (size + 1) ... (size + count - 1) / size^count, for size (B,)."""
    column = size[:, None]
    values = gammaln(counts + column) - gammaln(column) - counts * np.log(column)
    # Near the Poisson limit that difference cancels to noise, and Stirling's series does not.
    large = size > _STIRLING_SIZE
    if large.any():
        column = column[large]
        values[large] = (
            (column + counts - 0.5) * np.log1p(counts / column)
            - counts
            + (1 / (column + counts) - 1 / column) / 12
        )
    return np.asarray(values)
