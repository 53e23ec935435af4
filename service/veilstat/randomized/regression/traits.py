"""P(true state | linear predictors), as expectations with their derivatives."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import ndtr

from veilstat.numerics.arrays import Floats

SKIPPED: Floats = np.empty(0)
"""Stands for a derivative beyond the order that was asked for."""

# Tails are cut at e^-200, so that their squares and reciprocals stay finite.
_TAIL = 200.0


class Factored(NamedTuple):
    """A softmax's second derivatives in its K predictors, which are never written out by row.

    They are features diag(deviations) featuresᵀ - centre firstᵀ - first centreᵀ.
    """

    features: Floats
    """(K, states)"""
    deviations: Floats
    """(states, batch, rows)"""
    centre: Floats
    """(K, batch, rows)"""


class Jet(NamedTuple):
    """A function of M linear predictors, at a batch of points, with its derivatives in them."""

    value: Floats
    """(..., batch, rows)"""
    first: Floats = SKIPPED
    """(M, ..., batch, rows)"""
    second: Floats = SKIPPED
    """(M, M, ..., batch, rows), without the first K columns if those are `factored`."""
    log_scale: Floats | None = None
    """(batch, rows): all three were divided by exp(log_scale), to keep them from underflowing."""
    factored: Factored | None = None


def combine(multiples: Floats, arrays: Floats) -> Floats:
    """(..., batch, rows): sums of the arrays (k, batch, rows), with multiples (..., k)."""
    left, right = multiples.reshape(-1, len(arrays)), arrays.reshape(len(arrays), -1)
    sums = left * right if len(arrays) == 1 else left @ right
    return sums.reshape(*multiples.shape[:-1], *arrays.shape[1:])


Expectation = Callable[[Floats, int], Jet]
"""Takes a value for each true state (states, batch, rows) and an order, and gives their mean."""


class Trait(Protocol):
    @property
    def size(self) -> int:
        """The linear predictors that it takes."""

    @property
    def width(self) -> int:
        """Roughly how many numbers it holds for a row, to size the blocks of rows."""

    def at(self, predictors: Floats, order: int) -> Expectation:
        """For linear predictors (size, batch, rows), with derivatives up to `order`."""


Curve = tuple[Floats, Floats, Floats, Floats]
"""1 - F, F, F' and F''. Both tails are kept, since 1 - F loses its digits by subtraction."""


def logit(predictor: Floats, order: int) -> Curve:
    odds = np.exp(predictor.clip(-_TAIL, _TAIL))
    no = 1 / (1 + odds)
    yes = np.multiply(odds, no, out=odds)
    density = yes * no if order else SKIPPED
    return no, yes, density, density * (no - yes) if order > 1 else SKIPPED


def probit(predictor: Floats, order: int) -> Curve:
    predictor = predictor.clip(-math.sqrt(2 * _TAIL), math.sqrt(2 * _TAIL))
    tail, positive = ndtr(-np.abs(predictor)), predictor > 0
    no, yes = np.where(positive, tail, 1 - tail), np.where(positive, 1 - tail, tail)
    density = np.exp(-0.5 * predictor**2) / math.sqrt(2 * math.pi) if order else SKIPPED
    return no, yes, density, -predictor * density if order > 1 else SKIPPED


def cloglog(predictor: Floats, order: int) -> Curve:
    hazard = np.exp(predictor.clip(-_TAIL, math.log(_TAIL)))
    no = np.exp(-hazard)
    density = hazard * no if order else SKIPPED
    return no, -np.expm1(-hazard), density, density * (1 - hazard) if order > 1 else SKIPPED


LINKS = {"logit": logit, "probit": probit, "cloglog": cloglog}


@dataclass(frozen=True)
class Binary:
    """Two states, the second with chance F(η)."""

    link: str
    size = 1
    width = 1

    def at(self, predictors: Floats, order: int) -> Expectation:
        no, yes, density, bend = LINKS[self.link](predictors[0], order)
        return partial(_of_two_states, no, yes, density[None], bend[None, None])


def _of_two_states(
    no: Floats, yes: Floats, first: Floats, second: Floats, values: Floats, order: int
) -> Jet:
    """An `Expectation`, given both states' chances and the derivatives of the second's."""
    mean = values[0] * no
    mean += values[1] * yes
    if not order:
        return Jet(mean)
    gap = values[1] - values[0]
    return Jet(mean, gap * first, gap * second if order > 1 else SKIPPED)


@dataclass(frozen=True)
class Linear:
    """The linear probability model: each state but the first has its predictor for a chance."""

    size: int
    width = 1

    def at(self, predictors: Floats, order: int) -> Expectation:
        def expect(values: Floats, order: int) -> Jet:
            gaps = (values[1:] - values[0]) * np.ones_like(predictors)
            mean = values[0] + (gaps * predictors).sum(axis=0)
            return Jet(mean, gaps, np.zeros((self.size, *gaps.shape)))

        return expect


@dataclass(frozen=True)
class Softmax:
    """P(state) ∝ exp(features[:, state] · η): a multinomial or a log-linear model."""

    features: Floats
    """(size, states)"""

    @property
    def size(self) -> int:
        return len(self.features)

    @property
    def width(self) -> int:
        return self.size + len(self.features.T)

    def at(self, predictors: Floats, order: int) -> Expectation:
        chances = combine(self.features.T, predictors)
        if max(chances.max(), -chances.min()) > _TAIL / 2:
            chances -= chances.max(axis=0)
            chances.clip(-_TAIL, 0, out=chances)
        np.exp(chances, out=chances)
        chances *= 1 / chances.sum(axis=0)

        def expect(values: Floats, order: int) -> Jet:
            mean = np.einsum("sbr,sbr->br", chances, values)
            if not order:
                return Jet(mean)
            deviations = values - mean
            deviations *= chances
            first = combine(self.features, deviations)
            if order == 1:
                return Jet(mean, first)
            factored = Factored(self.features, deviations, combine(self.features, chances))
            return Jet(mean, first, np.empty((self.size, 0, *mean.shape)), None, factored)

        return expect


@dataclass(frozen=True)
class Grid:
    """The trapezoid rule for a standard normal variable: `nodes` and `weights` are (nodes,).

    For smooth integrands its error falls exponentially, as that of Gauss-Hermite does, and it needs
    far fewer nodes where the integrand is steep or narrow.
    """

    spacing: float

    @cached_property
    def nodes(self) -> Floats:
        # A finer grid also reaches further, so that comparing two grids tests the tails too.
        steps = math.ceil((5 - math.log(self.spacing / 0.75)) / self.spacing)
        return self.spacing * np.arange(-steps, steps + 1.0)

    @cached_property
    def weights(self) -> Floats:
        density = np.exp(-0.5 * self.nodes**2)
        weights: Floats = density / density.sum()
        return weights

    @cached_property
    def powers(self) -> Floats:
        """(3, nodes): 1, the node and its square."""
        return self.nodes ** np.arange(3)[:, None]


@dataclass(frozen=True)
class Marginal:
    """A binary trait averaged over a normal random intercept, whose SD is the second predictor."""

    link: str
    size = 2
    width = 8

    def at(self, predictors: Floats, order: int) -> Expectation:
        sd = float(np.abs(predictors[1]).max())
        # The nodes lie 0.7 apart on the link's scale, and up to twice that for the largest SDs.
        grid = Grid(0.7 / min(max(sd, 1), 10))
        at_nodes = predictors[0][:, None] + predictors[1][:, None] * grid.nodes[:, None]
        no, yes, density, bend = LINKS[self.link](at_nodes, order)
        moments = grid.powers * grid.weights
        no, yes = grid.weights @ no, grid.weights @ yes
        first = (moments[:2] @ density).swapaxes(0, 1) if order else SKIPPED
        second = (moments @ bend).swapaxes(0, 1)[[[0, 1], [1, 2]]] if order > 1 else SKIPPED
        return partial(_of_two_states, no, yes, first, second)
