"""Drawing the accurate and the reported count together, with each one's margin left as it is.

Two Poisson margins share a Poisson component. Other margins are tied by a Gaussian copula.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from veilstat.imputation.margins import SMALLEST_TAIL, Margin
from veilstat.numerics.arrays import Bools, Floats, Ints

_QUANTILE_POINTS = 500


@dataclass(frozen=True)
class Bounds:
    """What two margins allow, averaged over their rows."""

    lowest: float
    highest: float
    """Pearson's correlation."""
    covariance: float


@dataclass(frozen=True)
class Pair:
    """The two counts' margins (copies, rows), and their correlation."""

    accurate: Margin
    reported: Margin
    correlation: float

    @property
    def _poisson(self) -> bool:
        return self.accurate.size is None and self.reported.size is None

    @property
    def _smaller_rate(self) -> Floats:
        return np.minimum(self.accurate.rate, self.reported.rate)

    @property
    def _wanted_rate(self) -> Floats:
        return np.asarray(self.correlation * np.sqrt(self.accurate.rate * self.reported.rate))

    @property
    def _shared_rate(self) -> Floats:
        """It comes out of both means, so it cannot exceed the smaller."""
        return np.minimum(self._wanted_rate, self._smaller_rate)

    @property
    def capped(self) -> Bools:
        if not self._poisson:
            return np.zeros(self.accurate.rate.shape, dtype=bool)
        return self._wanted_rate > self._smaller_rate

    def draw(self, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """A fresh accurate and reported count."""
        if self.correlation == 0:
            return self.accurate.draw(rng), self.reported.draw(rng)
        if self._poisson:
            rate = self._shared_rate
            shared = rng.poisson(rate)
            accurate = shared + rng.poisson(self.accurate.rate - rate)
            return accurate, shared + rng.poisson(self.reported.rate - rate)
        latent = rng.standard_normal(self.reported.rate.shape)
        return self._accurate_given(latent, rng), self.reported.quantile(ndtr(-latent))

    def draw_given(self, counts: Floats, rng: np.random.Generator) -> Ints:
        """An accurate count, given each row's reported one (rows,). NaN gives no information."""
        unknown = np.isnan(counts)
        if unknown.any():
            counts = np.where(unknown, self.reported.draw(rng), counts)
        if self._poisson:
            rate = self._shared_rate
            shared = rng.binomial(counts.astype(np.int64), rate / self.reported.rate)
            return np.asarray(shared + rng.poisson(self.accurate.rate - rate))
        # A count stands for a stretch of the latent scale, and any point of it is as likely.
        within = rng.random(self.reported.rate.shape)
        tail = self.reported.tail(counts) + within * np.exp(self.reported.log_probability(counts))
        return self._accurate_given(-ndtri(np.clip(tail, SMALLEST_TAIL, 1 - SMALLEST_TAIL)), rng)

    def _accurate_given(self, latent: Floats, rng: np.random.Generator) -> Ints:
        noise = np.sqrt(1 - self.correlation**2) * rng.standard_normal(latent.shape)
        return self.accurate.quantile(ndtr(-(self.correlation * latent + noise)))


def feasible_bounds(accurate: Margin, reported: Margin) -> Bounds:
    """Of margins (1, rows). The copula reaches Fréchet's bounds, found on a grid of quantiles."""
    scale = np.sqrt(accurate.variance * reported.variance)
    if accurate.size is None and reported.size is None:
        highest = np.minimum(accurate.rate, reported.rate) / scale
        return Bounds(0.0, float(highest.mean()), float(scale.mean()))
    tails = (np.arange(_QUANTILE_POINTS)[:, None] + 0.5) / _QUANTILE_POINTS
    first, second = (
        counts - counts.mean(axis=0)
        for counts in (
            margin.repeated(len(tails)).quantile(tails) for margin in (accurate, reported)
        )
    )
    norm = np.maximum(np.sqrt((first**2).sum(axis=0) * (second**2).sum(axis=0)), 1e-100)
    lowest, highest = (
        ((first * other).sum(axis=0) / norm).mean() for other in (second[::-1], second)
    )
    return Bounds(float(lowest), float(highest), float(scale.mean()))
