"""Weighted log-likelihoods of the regressions, built to score thousands of parameters at once.

Rows with the same covariates enter only through their total weight and weighted total count, so
the cost follows the number of distinct covariate patterns. Constants are left out.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from copy import copy
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from veilstat.imputation.patterns import Patterns
from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.newton import Derivatives
from veilstat.numerics.scaling import row_blocks

# A block of this many parameters by patterns stays in the processor's cache.
BLOCK_CELLS = 32_768
_BLOCK_PATTERNS = 1024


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
            for name, array in sums.items():
                setattr(batch, name, array[members])
            return batch.derivatives(parameters)

        return objective

    @property
    def batch(self) -> int:
        """How many parameter vectors to give `gradients` or `derivatives` at a time."""
        return 1 + BLOCK_CELLS // len(self.matrix)

    @cached_property
    def _blocks(self) -> list[tuple[slice, Floats]]:
        spans = row_blocks(len(self.matrix), _BLOCK_PATTERNS)
        return [(span, np.ascontiguousarray(self.matrix[span].T)) for span in spans]

    def values(self, parameters: Floats) -> Floats:
        """(B, k) to (B,)."""
        coefficients = parameters[:, : self.matrix.shape[1]]
        values = coefficients @ self.sufficient
        for span, block in self._blocks:
            for batch in row_blocks(len(parameters), BLOCK_CELLS // block.shape[1]):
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
