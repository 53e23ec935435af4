"""One row's sum over true states of P(state) P(what was seen | state), with its derivatives."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from veilstat.numerics.arrays import Floats
from veilstat.randomized.regression.emissions import Emission, Known, Rate, bordered
from veilstat.randomized.regression.matrices import Rows
from veilstat.randomized.regression.parts import Block
from veilstat.randomized.regression.traits import SKIPPED, Jet, Trait

CACHE_CELLS = 20_000
"""Batch × rows of a simple model at a time, so that its temporaries stay in the cache."""
_FEWEST_CELLS = 1500


@dataclass(frozen=True)
class Mixture:
    """The mean of an emission over a trait. The trait's blocks come first."""

    trait: Trait
    emission: Emission
    blocks: tuple[Block, ...]

    def __getitem__(self, rows: Rows) -> "Mixture":
        blocks = tuple(block[rows] for block in self.blocks)
        return replace(self, emission=self.emission[rows], blocks=blocks)

    @property
    def rows(self) -> int:
        return len(self.blocks[0].matrix.values)

    @property
    def width(self) -> int:
        return self.trait.width + self.emission.size**2

    @cached_property
    def cells(self) -> int:
        """The batch × rows to evaluate at a time."""
        return max(CACHE_CELLS // max(self.width // 8, 1), _FEWEST_CELLS)

    def jet(self, predictors: Floats, order: int) -> Jet:
        """At linear predictors (M, batch, rows)."""
        split = self.trait.size
        expect = self.trait.at(predictors[:split], order)
        if isinstance(self.emission, Rate) and self.emission.ignores_state:
            return self.emission.mixed(expect, predictors[split], order)
        emission = self.emission.jet(predictors[split:], order)
        mean = expect(emission.value, order)
        if not (order and self.emission.size):
            return Jet(mean.value, mean.first, mean.second, emission.log_scale, mean.factored)
        slopes = [expect(values, order - 1) for values in emission.first]
        first = np.concatenate([mean.first, [slope.value for slope in slopes]])
        if order == 1:
            return Jet(mean.value, first, SKIPPED, emission.log_scale)
        cross = np.stack([slope.first for slope in slopes], axis=1)
        own = np.empty((len(slopes), len(slopes), *mean.value.shape))
        for row, column in combinations_with_replacement(range(len(slopes)), 2):
            own[row, column] = own[column, row] = expect(emission.second[row, column], 0).value
        second = bordered(mean.second, cross, own)
        return Jet(mean.value, first, second, emission.log_scale, mean.factored)

    def log_jet(self, predictors: Floats, order: int) -> Jet:
        value, first, second, log_scale, factored = self.jet(predictors, order)
        if order:
            inverse = 1 / value
            first *= inverse
        if order > 1:
            second *= inverse
            second -= first[:, None] * first[len(first) - second.shape[1] :]
        if factored:
            factored.deviations[:] *= inverse
            factored.centre[:] += 0.5 * first[: self.trait.size]
        np.log(value, out=value)
        return Jet(value if log_scale is None else value + log_scale, first, second, None, factored)


@dataclass(frozen=True)
class LeastSquares(Mixture):
    """A normal working likelihood. The emission holds each equation's unbiased score, or NaN."""

    emission: Known
    precisions: Floats
    """(equations, 1, 1)"""

    def log_jet(self, predictors: Floats, order: int) -> Jet:
        residuals = self.emission.chances[:, None] - predictors
        weights = np.where(np.isnan(residuals), 0, self.precisions)
        residuals = np.nan_to_num(residuals)
        second = -np.eye(len(weights))[:, :, None, None] * weights
        return Jet(-(weights * residuals**2).sum(axis=0) / 2, weights * residuals, second)
