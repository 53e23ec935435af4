"""The distribution of each row's count under given parameters: moments, tails and draws."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc, expit, gammainc, gammaln, xlogy

from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.scaling import row_blocks

# Walking up the probabilities costs 1 to 5 ns a step, and a bisection by the tail function 10 µs.
_STRIDE, _LONG_STRIDE, _LONGEST_WALK = 8, 64, 768
_MANY_WALKERS = 200
_CACHED_WALKERS = 16_384
_LARGEST_WALKED_MEAN = 50.0
SMALLEST_TAIL = 1e-12
# Rates stay where a Poisson draw and a hurdle's lift can still be computed.
_LINEAR_RANGE = (-60.0, 30.0)


@dataclass(frozen=True)
class Margin:
    """Poisson if `size` is None, else negative binomial. All arrays broadcast to that of `rate`.

    With `positive`, the chance of passing the hurdle, the distribution applies to the counts above
    zero only, and `rate` is its mean before truncation.
    """

    rate: Floats
    size: Floats | None = None
    positive: Floats | None = None

    def __getitem__(self, rows: Ints) -> "Margin":
        """Those rows, of a margin whose arrays all have one shape."""
        size, positive = (
            None if part is None else part[rows] for part in (self.size, self.positive)
        )
        return Margin(self.rate[rows], size, positive)

    def repeated(self, copies: int) -> "Margin":
        """(copies, rows), from one distribution for each row."""
        return replace(self, rate=np.tile(self.rate, (copies, 1)))

    @cached_property
    def _log_zero(self) -> Floats:
        """log P(0), were there no hurdle."""
        return -self.rate if self.size is None else -self.size * np.log1p(self.rate / self.size)

    @cached_property
    def _lift(self) -> Floats | float:
        """The factor by which the hurdle scales the probability of each positive count."""
        if self.positive is None:
            return 1.0
        return np.maximum(self.positive, 1e-100) / -np.expm1(self._log_zero)

    @property
    def mean(self) -> Floats:
        return self._lift * self.rate

    @property
    def variance(self) -> Floats:
        excess = 0.0 if self.size is None else 1 / self.size
        return np.asarray(self.mean * (1 + self.rate * (1 + excess) - self.mean))

    def standardised(self, counts: Floats | Ints) -> Floats:
        """Pearson residuals."""
        return np.asarray((counts - self.mean) / np.sqrt(np.maximum(self.variance, 1e-100)))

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
        return np.where(counts > 0, plain + np.log(self._lift), zero)

    def tail(self, counts: Floats) -> Floats:
        """P(count > counts)."""
        plain = _plain_tail(np.maximum(counts, 0), self.rate, self.size)
        return np.where(counts < 0, 1.0, self._lift * plain)

    def quantile(self, tails: Floats) -> Ints:
        """The smallest count that is exceeded with a probability of at most `tails`."""
        shape, rate, size = self.rate.shape, self.rate, self.size
        targets = np.broadcast_to(np.maximum(tails, SMALLEST_TAIL), shape)
        if self.positive is not None:
            targets = targets / self._lift
        walkers = np.empty((4, *shape))
        excess, probability, factor, growth = walkers
        np.negative(np.expm1(self._log_zero, out=excess), out=excess)
        excess -= targets
        np.exp(self._log_zero, out=probability)
        if size is None:
            factor[:], growth[:] = rate, 0
        else:
            np.multiply(np.divide(rate, rate + size, out=growth), size, out=factor)
        counts, left = _walk(walkers.reshape(4, -1))
        if len(left):
            at = np.unravel_index(left, shape)
            sizes = None if size is None else np.broadcast_to(size, shape)[at]
            counts[left] = _bisect(targets[at], rate[at], sizes)
        return counts.reshape(shape)

    def draw(self, rng: np.random.Generator) -> Ints:
        if self.rate.mean() <= _LARGEST_WALKED_MEAN:
            return self.quantile(rng.random(self.rate.shape))
        if self.size is None:
            return rng.poisson(self.rate)
        size = np.broadcast_to(self.size, self.rate.shape)
        counts = rng.poisson(rng.gamma(size, self.rate / size))
        if self.positive is None:
            return counts
        # A draw that came out positive is already one from the truncated distribution.
        zero = counts == 0
        truncated = Margin(self.rate[zero], size[zero], np.ones(1))
        counts[zero] = truncated.quantile(rng.random(truncated.rate.shape))
        return counts * (rng.random(counts.shape) < self.positive)


def margin_of(parameters: Floats, matrix: Floats) -> Margin:
    """The distributions (B, rows) under `parameters` (B, k), whose width tells the family."""
    width = matrix.shape[1]
    rate = parameters[:, :width] @ matrix.T
    np.exp(np.clip(rate, *_LINEAR_RANGE, out=rate), out=rate)
    if parameters.shape[1] == width:
        return Margin(rate)
    size = np.exp(np.clip(parameters[:, width, None], -40, 20))
    if parameters.shape[1] == width + 1:
        return Margin(rate, size)
    return Margin(rate, size, expit(parameters[:, width + 1 :] @ matrix.T))


def _plain_tail(counts: Floats, rate: Floats, size: Floats | None) -> Floats:
    if size is None:
        return np.asarray(gammainc(counts + 1, rate))
    return np.asarray(betainc(counts + 1, size, rate / (rate + size)))


def _walk(walkers: Floats) -> tuple[Ints, Ints]:
    """Take probabilities off each tail until it reaches its target.

    The four rows of `walkers` are the tail's excess over the target, P(k), and the factor and its
    growth in P(k + 1) = P(k) (factor + k growth) / (k + 1), all at k = 0. Returns the counts, and
    the positions that are left unfinished.
    """
    counts, start = (walkers[0] > 0).astype(np.int64), 1
    walking = np.arange(len(counts))
    while len(walking) and start < _LONGEST_WALK:
        if len(walking) > _MANY_WALKERS:
            # Sorting out who has finished costs as much as several steps.
            steps = range(start, start + _STRIDE * (1 if start > 1 and len(walking) < 2000 else 2))
            chunks = row_blocks(len(walking), _CACHED_WALKERS)
            passed = np.concatenate([_in_step(walkers[:, chunk], steps) for chunk in chunks])
        else:
            steps = range(start, start + _LONG_STRIDE)
            passed = _at_once(walkers, steps)
        if start == 1:
            counts += passed
        else:
            counts[walking] = passed + np.int64(start)
        (going,) = (passed == len(steps)).nonzero()
        walking, walkers, start = walking.take(going), walkers.take(going, axis=1), steps.stop
    return counts, walking


def _in_step(walkers: Floats, steps: range) -> NDArray[np.uint8]:
    """Move the walkers on, and count the steps after which each still has an excess."""
    excess, probability, factor, growth = walkers
    short = np.empty((len(steps), len(excess)), bool)
    for count, still in zip(steps, short, strict=True):
        probability *= factor
        probability *= 1 / count
        factor += growth
        excess -= probability
        np.greater(excess, 0, out=still)
    return np.asarray(short.view(np.uint8).sum(axis=0, dtype=np.uint8))


def _at_once(walkers: Floats, steps: range) -> NDArray[np.uint8]:
    """The same for a few walkers, where a loop over the steps would be all overhead."""
    excess, probability, factor, growth = walkers[:, :, None]
    ratios = (factor + growth * np.arange(len(steps))) / np.arange(steps.start, steps.stop)
    ratios[:, :1] *= probability
    masses = ratios.cumprod(axis=1)
    left = excess - masses.cumsum(axis=1)
    excess[:], probability[:] = left[:, -1:], masses[:, -1:]
    factor += len(steps) * growth
    return np.asarray((left > 0).sum(axis=1, dtype=np.uint8))


def _bisect(targets: Floats, rate: Floats, size: Floats | None) -> Floats:
    """The quantiles of counts that are known to be positive, between Cantelli's bounds."""
    spread = np.sqrt(rate if size is None else rate + rate**2 / size)
    odds = np.sqrt(np.maximum(1 - targets, SMALLEST_TAIL) / targets)
    low = np.maximum(np.floor(rate - spread / odds) - 1, 0)
    high = np.minimum(np.ceil(rate + spread * odds) + 1, 2.0**50)
    while (high - low).max() > 1:
        middle = np.ceil((low + high) / 2)
        beyond = _plain_tail(middle, rate, size) > targets
        low, high = np.where(beyond, middle, low), np.where(beyond, high, middle)
    return np.asarray(high)
