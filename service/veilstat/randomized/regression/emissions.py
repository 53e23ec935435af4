"""P(what was seen | true state), which may have linear predictors of its own.

An array of data has rows along its last axis, or length 1 there if every row has the same.
"""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from veilstat.numerics.arrays import Floats
from veilstat.randomized.regression.matrices import Rows
from veilstat.randomized.regression.traits import SKIPPED, Expectation, Jet, combine, logit

SMALLEST_LOG_SD = -12.0
"""Of a standardised outcome. Below it the fit is exact, and the likelihood has no maximum."""


class Emission(Protocol):
    @property
    def size(self) -> int:
        """The linear predictors that it takes."""

    def __getitem__(self, rows: Rows) -> "Emission": ...

    def jet(self, predictors: Floats, order: int) -> Jet:
        """For linear predictors (size, batch, rows): a jet with value (states, batch, rows)."""


def _take(data: Floats, rows: Rows) -> Floats:
    return data if data.shape[-1] == 1 else data[..., rows]


@dataclass(frozen=True)
class Known:
    """A design whose probabilities are known: `chances` is (states, rows)."""

    chances: Floats
    size = 0

    def __getitem__(self, rows: Rows) -> "Known":
        return Known(_take(self.chances, rows))

    def jet(self, predictors: Floats, order: int) -> Jet:
        return Jet(self.chances[:, None])


@dataclass(frozen=True)
class Rate:
    """Chances (states, rows) between `at_zero` and `at_one`, by a rate with a logistic regression.

    The rate is honesty, a harmless yes-rate, or the share of one-sayers or self-protectors.
    """

    at_zero: Floats
    at_one: Floats
    features: Floats
    """(size, states): logit rate = features[:, state] · η. It is [[1]] if all states share one."""

    @property
    def size(self) -> int:
        return len(self.features)

    def __getitem__(self, rows: Rows) -> "Rate":
        return Rate(_take(self.at_zero, rows), _take(self.at_one, rows), self.features)

    @property
    def ignores_state(self) -> bool:
        """Whether all true states share the rate and, as evaders do, the answers at a rate of 1."""
        return self.features.size == len(self.at_one) == 1

    def mixed(self, expect: Expectation, predictor: Floats, order: int) -> Jet:
        """The mean of `jet` if it `ignores_state`: the rate then stays outside the sum."""
        no, yes, density, bend = logit(predictor, order)
        low = expect(self.at_zero[:, None], order)
        value = low.value * no + self.at_one * yes
        if not order:
            return Jet(value)
        gap, first = self.at_one - low.value, np.empty((len(low.first) + 1, *value.shape))
        np.multiply(low.first, no, out=first[:-1])
        np.multiply(gap, density, out=first[-1])
        if order == 1:
            return Jet(value, first)
        if low.factored:
            low.factored.deviations[:] *= no
        second = bordered(low.second * no, low.first[:, None] * -density, (gap * bend)[None, None])
        return Jet(value, first, second, None, low.factored)

    def jet(self, predictors: Floats, order: int) -> Jet:
        logits = predictors if self.features.size == 1 else combine(self.features.T, predictors)
        no, yes, density, bend = logit(logits, order)
        value = self.at_zero[:, None] * no
        value += self.at_one[:, None] * yes
        if not order:
            return Jet(value)
        gap, features = (self.at_one - self.at_zero)[:, None], self.features[:, :, None, None]
        second = features[:, None] * features * bend * gap if order > 1 else SKIPPED
        return Jet(value, features * density * gap, second)


@dataclass(frozen=True)
class Anchored(Rate):
    """Times the chance of the answer to an anchor question, which the same rate moves.

    The two are multiplied after mixing, since those who lapse on one need not on the other.
    """

    anchors: Floats
    """(1, rows), at a rate of 0."""
    ignores_state = False

    def __getitem__(self, rows: Rows) -> "Anchored":
        at_zero, at_one = _take(self.at_zero, rows), _take(self.at_one, rows)
        return Anchored(at_zero, at_one, self.features, _take(self.anchors, rows))

    def jet(self, predictors: Floats, order: int) -> Jet:
        own = super().jet(predictors, order)
        anchor = Rate(self.anchors, self.at_one, self.features).jet(predictors, order)
        first = second = SKIPPED
        if order:
            first = own.first * anchor.value + own.value * anchor.first
        if order > 1:
            second = own.second * anchor.value + own.value * anchor.second
            second += 2 * own.first * anchor.first
        return Jet(own.value * anchor.value, first, second)


def _own_predictor(value: Floats, first: Floats, second: Floats, order: int) -> Jet:
    """The jet of two states that each depend on their own linear predictor alone."""
    own = np.eye(2)[:, :, None, None]
    return Jet(
        value,
        own * first if order else SKIPPED,
        own[:, None] * own * second if order > 1 else SKIPPED,
    )


@dataclass(frozen=True)
class Logistic:
    """A direct yes (+1) or no (-1) in `signs` (rows,), with a linear predictor for each state."""

    signs: Floats
    size = 2

    def __getitem__(self, rows: Rows) -> "Logistic":
        return Logistic(_take(self.signs, rows))

    def jet(self, predictors: Floats, order: int) -> Jet:
        _, chance, density, bend = logit(self.signs * predictors, order)
        return _own_predictor(chance, self.signs * density if order else SKIPPED, bend, order)


@dataclass(frozen=True)
class Mean:
    """No chance but the mean of a linear outcome: origin + unit · η, with an η for each state."""

    origin: float
    unit: float
    size = 2

    def __getitem__(self, rows: Rows) -> "Mean":
        return self

    def jet(self, predictors: Floats, order: int) -> Jet:
        slope = np.full_like(predictors, self.unit)
        return _own_predictor(self.origin + self.unit * predictors, slope, 0 * slope, order)


@dataclass(frozen=True)
class Normal:
    """The density of a direct outcome. Its predictors are each state's mean and the log SD."""

    standardised: Floats
    """(rows,): the outcome less its mean, over `unit`."""
    unit: float
    size = 3

    def __getitem__(self, rows: Rows) -> "Normal":
        return Normal(self.standardised[rows], self.unit)

    def jet(self, predictors: Floats, order: int) -> Jet:
        log_sd = np.where(predictors[2] < SMALLEST_LOG_SD, np.nan, predictors[2])
        precision = np.exp(-log_sd)
        residual = (self.standardised - predictors[:2]) * precision
        square = residual**2
        least = square.min(axis=0)
        value = np.exp(0.5 * (least - square))
        log_scale = -0.5 * least - log_sd - math.log(self.unit * math.sqrt(2 * math.pi))
        if not order:
            return Jet(value, log_scale=log_scale)
        first, states = np.zeros((3, *value.shape)), np.arange(2)
        by_mean = first[states, states] = value * residual * precision
        first[2] = value * (square - 1)
        if order == 1:
            return Jet(value, first, log_scale=log_scale)
        second = np.zeros((3, 3, *value.shape))
        second[states, states, states] = first[2] * precision**2
        second[states, 2, states] = second[2, states, states] = by_mean * (square - 3)
        second[2, 2] = value * ((square - 1) ** 2 - 2 * square)
        return Jet(value, first, second, log_scale)


@dataclass(frozen=True)
class Product:
    """An answer and an outcome that are independent given the true state."""

    answer: Emission
    outcome: Emission

    @property
    def size(self) -> int:
        return self.answer.size + self.outcome.size

    def __getitem__(self, rows: Rows) -> "Product":
        return Product(self.answer[rows], self.outcome[rows])

    def jet(self, predictors: Floats, order: int) -> Jet:
        split = self.answer.size
        answer = self.answer.jet(predictors[:split], order)
        outcome = self.outcome.jet(predictors[split:], order)
        first = outcome.first * answer.value if order else SKIPPED
        second = outcome.second * answer.value if order > 1 else SKIPPED
        if split and order:
            first = np.concatenate([answer.first * outcome.value, first])
        if split and order > 1:
            cross = answer.first[:, None] * outcome.first
            second = bordered(answer.second * outcome.value, cross, second)
        return Jet(answer.value * outcome.value, first, second, outcome.log_scale)


def bordered(upper: Floats, cross: Floats, lower: Floats) -> Floats:
    """Second derivatives (M + J, M + J, ...) from the blocks (M, M), (M, J) and (J, J).

    If `upper` has no columns, the first M are left out.
    """
    down, across = upper.shape[:2]
    second = np.empty((down + len(lower), across + len(lower), *cross.shape[2:]))
    second[:down, :across], second[down:, across:] = upper, lower
    second[:down, across:], second[down:, :across] = cross, cross[:across].swapaxes(0, 1)
    return second
