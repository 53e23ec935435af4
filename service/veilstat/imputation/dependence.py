"""Dependence that leaves each row's margins as they are: between variables, and within clusters.

Two Poisson margins share a Poisson component. All else is tied by a Gaussian copula.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from veilstat.imputation.family import Margin, Model, Values, spread_rows, standardised
from veilstat.imputation.observations import Observations
from veilstat.numerics.arrays import Bools, Floats, Ints
from veilstat.numerics.scaling import row_blocks

QUANTILE_POINTS = 500
_SMALLEST_TAIL = 1e-12
_LATENT_GRID = np.array([0, 0.05, 0.15, 0.3, 0.5, 0.75, 1.0])
_SIMULATED_ROWS, _SIMULATED_COPIES = 50, 400


@dataclass(frozen=True)
class Bounds:
    """What two margins allow, averaged over their rows."""

    lowest: float
    highest: float
    """Pearson's correlation."""
    covariance: float


@dataclass(frozen=True)
class Pair:
    """The accurate and the reported variable's margins (copies, rows), and their correlation."""

    accurate: Margin
    reported: Margin
    correlation: float

    @property
    def is_poisson(self) -> bool:
        return self.accurate.family == self.reported.family == "poisson"

    @property
    def _smaller_rate(self) -> Floats:
        return np.minimum(self.accurate.mean, self.reported.mean)

    @property
    def _wanted_rate(self) -> Floats:
        return np.asarray(self.correlation * np.sqrt(self.accurate.mean * self.reported.mean))

    @property
    def capped(self) -> Bools:
        """The shared rate comes out of both means, so it cannot exceed the smaller."""
        if not self.is_poisson:
            return np.zeros(self.accurate.shape, dtype=bool)
        return self._wanted_rate > self._smaller_rate

    def draw(self, rng: np.random.Generator, latent: Floats | None = None) -> tuple[Values, Values]:
        """Fresh accurate and reported values. `latent` are the latter's standard normals."""
        if latent is None:
            latent = rng.standard_normal(self.reported.shape)
        reported = self.reported.quantile(ndtr(-latent))
        if self.is_poisson:
            return self.draw_given(reported, rng), reported
        return self._accurate_given(latent, rng), reported

    def draw_given(self, values: Values, rng: np.random.Generator) -> Values:
        """An accurate value, given each row's reported one. NaN gives no information."""
        unknown = np.isnan(values)
        if unknown.any():
            values = np.where(unknown, self.reported.draw(rng), values)
        if self.is_poisson:
            rate = np.minimum(self._wanted_rate, self._smaller_rate)
            shared = rng.binomial(values.astype(np.int64), rate / self.reported.mean)
            return np.asarray(shared + rng.poisson(self.accurate.mean - rate))
        # A value stands for a stretch of the latent scale, and any point of it is as likely.
        above, at_least = self.reported.tails(values)
        tail = above + rng.random(self.reported.shape) * (at_least - above)
        return self._accurate_given(-ndtri(np.clip(tail, _SMALLEST_TAIL, 1 - _SMALLEST_TAIL)), rng)

    def _accurate_given(self, latent: Floats, rng: np.random.Generator) -> Values:
        noise = np.sqrt(1 - self.correlation**2) * rng.standard_normal(latent.shape)
        return self.accurate.quantile(ndtr(-(self.correlation * latent + noise)))

    def bounds(self) -> Bounds:
        """Of margins with `QUANTILE_POINTS` equal copies. The copula reaches Fréchet's bounds."""
        scale = np.sqrt(self.accurate.variance * self.reported.variance)
        if self.is_poisson:
            return Bounds(0.0, float((self._smaller_rate / scale).mean()), float(scale.mean()))
        tails = (np.arange(QUANTILE_POINTS)[:, None] + 0.5) / QUANTILE_POINTS
        first, second = (
            values - values.mean(axis=0, dtype=float)
            for values in (self.accurate.quantile(tails), self.reported.quantile(tails))
        )
        norm = np.maximum(np.sqrt((first**2).sum(axis=0) * (second**2).sum(axis=0)), 1e-100)
        lowest, highest = (
            ((first * other).sum(axis=0) / norm).mean() for other in (second[::-1], second)
        )
        return Bounds(float(lowest), float(highest), float(scale.mean()))


@dataclass(frozen=True)
class Clustering:
    """Fresh cluster effects in each copy, so that a copy has the real data's design effect.

    No cluster's real effect is used: in a small cluster that would be a respondent's own value.
    """

    correlation: float
    """Of two rows' latent normals in one cluster."""
    effects: Values
    """(copies, clusters) standard normals, which all groups share."""
    clusters: Ints
    """(rows,)"""

    def latent(self, copies: slice, rows: slice, rng: np.random.Generator) -> Floats:
        shared = self.effects[copies].take(self.clusters[rows], axis=1)
        own = rng.standard_normal(shared.shape)
        return np.asarray(np.sqrt(self.correlation) * shared + np.sqrt(1 - self.correlation) * own)


def intracluster_correlation(
    model: Model, donors: Observations, rows: Ints, rng: np.random.Generator
) -> float:
    """The latent correlation under which a copy's mean has the donors' design variance.

    The donors are the model's recipients at `rows`.
    """
    sample = donors.sample
    assert sample.clusters is not None
    mean, variance = np.empty((2, len(rows)))
    for block in row_blocks(len(rows)):
        margin = model.at_mode(1, rows[block])
        mean[block], variance[block] = margin.mean[0], margin.variance[0]
    residuals, spreads = donors.values - mean, sample.weights * np.sqrt(variance)
    residuals -= np.average(residuals, weights=sample.weights)
    excess = sample.variances(residuals[:, None])[0] - np.sum((sample.weights * residuals) ** 2)
    pairs = np.sum(np.bincount(sample.clusters, spreads) ** 2) - spreads @ spreads
    if excess <= 0 or pairs <= 1e-9 * (spreads @ spreads):
        return 0.0

    # Pearson's correlation is under the latent one, the more so for few or skewed values.
    margin = model.at_mode(_SIMULATED_COPIES, rows[spread_rows(len(rows), _SIMULATED_ROWS)])
    latent, noise = rng.standard_normal((2, *margin.shape))
    first, *others = (
        standardised(margin.quantile(ndtr(normals)), margin)
        for normals in [latent, *(r * latent + np.sqrt(1 - r**2) * noise for r in _LATENT_GRID)]
    )
    products = np.array([np.mean(first * other) for other in others])
    pearson = (products - products[0]) / max(products[-1] - products[0], 1e-100)
    return float(np.interp(excess / pairs, pearson, _LATENT_GRID))
