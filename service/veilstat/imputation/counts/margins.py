"""The distribution of each row's count under given parameters: moments, tails and draws."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import betainc, expit, gammainc, gammaln, xlogy

from veilstat.imputation.family import CountFamily, Values
from veilstat.numerics.arrays import Floats, Ints

# Sequential search costs a few nanoseconds a step, and bisection by the tail function 10 µs.
_STEPS_AT_A_TIME, _MOST_STEPS = 8, 768
_SMALLEST_TAIL = 1e-12
# Rates stay where a Poisson draw and a hurdle's inflation can still be computed.
_LINEAR_RANGE = (-60.0, 30.0)


@dataclass(frozen=True)
class CountMargin:
    """All arrays broadcast to that of `rate`. A Poisson has no `size`.

    With `positive`, the chance of passing a hurdle, the distribution applies to the counts above
    zero only, and `rate` is its mean before truncation.
    """

    family: CountFamily
    rate: Floats
    size: Floats | None = None
    positive: Floats | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.rate.shape

    @cached_property
    def _log_zero(self) -> Floats:
        """log P(0), were there no hurdle."""
        return -self.rate if self.size is None else -self.size * np.log1p(self.rate / self.size)

    @cached_property
    def _inflation(self) -> Floats | float:
        """The factor by which the hurdle scales the probability of each positive count."""
        if self.positive is None:
            return 1.0
        return np.maximum(self.positive, 1e-100) / -np.expm1(self._log_zero)

    @property
    def mean(self) -> Floats:
        return self._inflation * self.rate

    @property
    def variance(self) -> Floats:
        excess = 0.0 if self.size is None else 1 / self.size
        return np.asarray(self.mean * (1 + self.rate * (1 + excess) - self.mean))

    def log_probability(self, counts: Floats) -> Floats:
        if self.size is None:
            kernel = xlogy(counts, self.rate)
        else:
            kernel = xlogy(counts, self.rate / (self.rate + self.size))
            kernel += gammaln(counts + self.size) - gammaln(self.size)
        plain = kernel + self._log_zero - gammaln(counts + 1)
        if self.positive is None:
            return np.asarray(plain)
        zero = np.log(np.maximum(1 - self.positive, 1e-100))
        return np.where(counts > 0, plain + np.log(self._inflation), zero)

    def tail(self, counts: Floats) -> Floats:
        """P(count > counts)."""
        plain = _plain_tail(np.maximum(counts, 0), self.rate, self.size)
        return np.where(counts < 0, 1.0, self._inflation * plain)

    def tails(self, values: Values) -> tuple[Floats, Floats]:
        counts = values.astype(float)
        above = self.tail(counts)
        return above, above + np.exp(self.log_probability(counts))

    def quantile(self, tails: Floats) -> Ints:
        """The smallest count that is exceeded with a probability of at most `tails`."""
        shape, rate, size = self.rate.shape, self.rate, self.size
        targets = np.broadcast_to(np.maximum(tails, _SMALLEST_TAIL), shape)
        if self.positive is not None:
            targets = targets / self._inflation
        if size is None:
            factor, growth = rate, np.zeros(shape)
        else:
            growth = rate / (rate + size)
            factor = growth * size
        start = -np.expm1(self._log_zero) - targets, np.exp(self._log_zero), factor, growth
        counts, left = _sequential_search(np.reshape(start, (4, -1)))
        if len(left):
            at = np.unravel_index(left, shape)
            sizes = None if size is None else np.broadcast_to(size, shape)[at]
            counts[left] = _bisect(targets[at], rate[at], sizes)
        return counts.reshape(shape)

    def draw(self, rng: np.random.Generator) -> Ints:
        if self.size is None:
            return rng.poisson(self.rate)
        size = np.broadcast_to(self.size, self.rate.shape)
        counts = rng.poisson(rng.gamma(size, self.rate / size))
        if self.positive is None:
            return counts
        # A draw that came out positive is already one from the truncated distribution.
        zero = counts == 0
        truncated = CountMargin(self.family, self.rate[zero], size[zero], np.ones(1))
        counts[zero] = truncated.quantile(rng.random(truncated.rate.shape))
        return counts * (rng.random(counts.shape) < self.positive)


def margin_of(family: CountFamily, parameters: Floats, matrix: Floats) -> CountMargin:
    """The distributions (B, rows) under `parameters` (B, k), laid out as `CountModel` says."""
    width = matrix.shape[1]
    rate = parameters[:, :width] @ matrix.T
    np.exp(np.clip(rate, *_LINEAR_RANGE, out=rate), out=rate)
    if family == "poisson":
        return CountMargin(family, rate)
    size = np.exp(np.clip(parameters[:, width, None], -40, 20))
    if family == "negative_binomial":
        return CountMargin(family, rate, size)
    return CountMargin(family, rate, size, expit(parameters[:, width + 1 :] @ matrix.T))


def _plain_tail(counts: Floats, rate: Floats, size: Floats | None) -> Floats:
    if size is None:
        return np.asarray(gammainc(counts + 1, rate))
    return np.asarray(betainc(counts + 1, size, rate / (rate + size)))


def _sequential_search(state: Floats) -> tuple[Ints, Ints]:
    """Inversion by sequential search: take probabilities off each tail until it meets its target.

    The four rows of `state` are the tail's excess over the target, P(k), and the factor and its
    growth in P(k + 1) = P(k) (factor + k growth) / (k + 1), all at k = 0. Returns the counts, and
    the positions that are left unfinished.
    """
    counts = np.zeros(state.shape[1], np.int64)
    active = np.arange(len(counts))
    for first in range(1, _MOST_STEPS, _STEPS_AT_A_TIME):
        unfinished = np.flatnonzero(state[0] > 0)
        active, state = active[unfinished], state.take(unfinished, axis=1)
        if not len(active):
            break
        excess, probability, factor, growth = state
        steps = np.zeros(len(active), np.uint8)
        for count in range(first, first + _STEPS_AT_A_TIME):
            steps += excess > 0
            probability *= factor / count
            factor += growth
            excess -= probability
        counts[active] += steps
    return counts, active[state[0] > 0]


def _bisect(targets: Floats, rate: Floats, size: Floats | None) -> Floats:
    """The quantiles of counts that are known to be positive, between Cantelli's bounds."""
    spread = np.sqrt(rate if size is None else rate + rate**2 / size)
    odds = np.sqrt(np.maximum(1 - targets, _SMALLEST_TAIL) / targets)
    low = np.maximum(np.floor(rate - spread / odds) - 1, 0)
    high = np.minimum(np.ceil(rate + spread * odds) + 1, 2.0**50)
    while (high - low).max() > 1:
        middle = np.ceil((low + high) / 2)
        beyond = _plain_tail(middle, rate, size) > targets
        low, high = np.where(beyond, middle, low), np.where(beyond, high, middle)
    return np.asarray(high)
