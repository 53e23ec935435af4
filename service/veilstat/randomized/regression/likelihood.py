"""The one likelihood: the sum over true states of P(state) P(what was seen | state)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.newton import Derivatives
from veilstat.numerics.scaling import row_blocks
from veilstat.randomized.regression.emissions import Emission, Rows, bordered
from veilstat.randomized.regression.parts import (
    Block,
    add_gradient,
    add_hessian,
    linear_predictors,
    placed,
)
from veilstat.randomized.regression.traits import SKIPPED, Jet, Trait

CACHE_CELLS = 12_000
"""Batch × rows of a simple model at a time, so that its temporaries stay in the cache."""
_FEWEST_ROWS = 1500


@dataclass(frozen=True)
class Mixture:
    """The mean of an emission over a trait. The trait's blocks come first."""

    trait: Trait
    emission: Emission
    blocks: tuple[Block, ...]

    def __getitem__(self, rows: Rows) -> "Mixture":
        return Mixture(self.trait, self.emission[rows], tuple(block[rows] for block in self.blocks))

    @property
    def rows(self) -> int:
        return len(self.blocks[0].matrix)

    @property
    def cells(self) -> int:
        """The batch × rows to evaluate at a time."""
        width = self.trait.width + self.emission.size**2
        return max(CACHE_CELLS // max(width // 4, 1), _FEWEST_ROWS)

    def jet(self, predictors: Floats, order: int) -> Jet:
        """At linear predictors (M, batch, rows)."""
        split = self.trait.size
        expect = self.trait.at(predictors[:split], order)
        emission = self.emission.jet(predictors[split:], order)
        mean = expect(emission.value, order)
        if not (order and self.emission.size):
            return Jet(mean.value, mean.first, mean.second, emission.log_scale)
        slopes = [expect(values, order - 1) for values in emission.first]
        first = np.concatenate([mean.first, [slope.value for slope in slopes]])
        if order == 1:
            return Jet(mean.value, first, SKIPPED, emission.log_scale)
        cross = np.stack([slope.first for slope in slopes], axis=1)
        own = np.array([[expect(values, 0).value for values in row] for row in emission.second])
        return Jet(mean.value, first, bordered(mean.second, cross, own), emission.log_scale)

    def log_jet(self, predictors: Floats, order: int) -> Jet:
        value, first, second, log_scale = self.jet(predictors, order)
        if order:
            first /= value
        if order > 1:
            second /= value
            second -= first[:, None] * first
        np.log(value, out=value)
        return Jet(value if log_scale is None else value + log_scale, first, second)


class Likelihood(Protocol):
    """A sum over independent units, which are rows or people. It is an `Objective`."""

    @property
    def units(self) -> int: ...

    def __call__(self, parameters: Floats, members: Ints) -> Derivatives: ...

    def values(self, parameters: Floats) -> Floats:
        """(batch,) at parameters (batch, p), without derivatives."""

    def scores(self, parameters: Floats) -> Floats:
        """(units, p): each unit's unweighted gradient at parameters (p,)."""

    def thinned(self, step: int) -> "Likelihood":
        """Of every `step`th unit."""


@dataclass(frozen=True)
class Independent:
    """The likelihood of rows that each stand for one respondent."""

    mixture: Mixture
    weights: Floats | None
    """(rows,), with mean 1."""

    @property
    def units(self) -> int:
        return self.mixture.rows

    def thinned(self, step: int) -> "Independent":
        return self._at(np.arange(0, self.units, step))

    def __call__(self, parameters: Floats, members: Ints) -> Derivatives:
        batch, size = parameters.shape
        value, gradient = np.zeros(batch), np.zeros((batch, size))
        hessian = np.zeros((batch, size, size))
        for chunk, some, jet in self._jets(parameters, 2):
            if chunk.weights is not None:
                for array in jet[:3]:
                    array *= chunk.weights
            value[some] += jet.value.sum(axis=1)
            add_gradient(gradient[some], chunk.mixture.blocks, jet.first)
            add_hessian(hessian[some], chunk.mixture.blocks, jet.second)
        return value, gradient, -hessian

    def values(self, parameters: Floats) -> Floats:
        value = np.zeros(len(parameters))
        with np.errstate(all="ignore"):
            for chunk, some, jet in self._jets(parameters, 0):
                weights = chunk.weights
                value[some] += jet.value.sum(axis=1) if weights is None else jet.value @ weights
        return value

    def scores(self, parameters: Floats) -> Floats:
        scores, start = np.zeros((len(parameters), self.units)), 0
        for chunk, _, jet in self._jets(parameters[None], 1):
            rows = slice(start, start := start + chunk.units)
            for block, place in placed(chunk.mixture.blocks):
                own = jet.first[place] * block.matrix.T
                scores[block.part.span, rows] += own.reshape(-1, chunk.units)
        return scores.T

    def _at(self, rows: Rows) -> "Independent":
        return Independent(self.mixture[rows], None if self.weights is None else self.weights[rows])

    @cached_property
    def _chunks(self) -> list["Independent"]:
        return [self._at(rows) for rows in row_blocks(self.units, self.mixture.cells)]

    def _jets(self, parameters: Floats, order: int) -> Iterator[tuple["Independent", slice, Jet]]:
        """The log-likelihood of each chunk of rows, for some of the batch at a time."""
        cells = self.mixture.cells
        for chunk in self._chunks:
            for some in row_blocks(len(parameters), max(cells // chunk.units, 1)):
                predictors = linear_predictors(chunk.mixture.blocks, parameters[some])
                yield chunk, some, chunk.mixture.log_jet(predictors, order)


@dataclass(frozen=True)
class Restricted:
    """A likelihood on a subspace: its parameters are coordinates in an orthonormal `basis`."""

    full: Likelihood
    basis: Floats
    """(p of the full model, p)"""

    @property
    def units(self) -> int:
        return self.full.units

    def __call__(self, parameters: Floats, members: Ints) -> Derivatives:
        value, gradient, information = self.full(parameters @ self.basis.T, members)
        return value, gradient @ self.basis, self.basis.T @ information @ self.basis

    def values(self, parameters: Floats) -> Floats:
        return self.full.values(parameters @ self.basis.T)

    def scores(self, parameters: Floats) -> Floats:
        return self.full.scores(self.basis @ parameters) @ self.basis

    def thinned(self, step: int) -> "Restricted":
        return Restricted(self.full.thinned(step), self.basis)
