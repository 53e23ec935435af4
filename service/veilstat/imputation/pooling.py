"""Combining rules: estimates from many completed sets to one estimate and its variance.

Estimates and variances are (copies, ...), and every rule pools along the first axis.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import stdtr

from veilstat.numerics.arrays import Bools, Floats
from veilstat.numerics.student import quantile

# The two-stage degrees of freedom are themselves noisy, and below this intervals become endless.
FEWEST_TWO_STAGE_DF = 4.0


@dataclass(frozen=True)
class Inference:
    """Estimates (...) with their variances and the degrees of freedom of their t distributions."""

    estimate: Floats
    variance: Floats
    df: Floats
    skewness: float | None = field(default=None, kw_only=True)
    """Of the estimates, where the intervals are to allow for it."""

    @property
    def se(self) -> Floats:
        return np.sqrt(self.variance)

    @property
    def statistic(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.estimate / self.se

    @property
    def p_value(self) -> Floats:
        return np.asarray(2 * stdtr(self.df, -np.abs(self.statistic)))

    def interval(self, level: float) -> tuple[Floats, Floats]:
        below = above = quantile(level, self.df)
        if self.skewness:
            below, above = -_skewed(-below, self.skewness), _skewed(above, self.skewness)
        return self.estimate - below * self.se, self.estimate + above * self.se


@dataclass(frozen=True)
class Pooled(Inference):
    within: Floats
    """The mean of the copies' own variances."""
    between: Floats
    """The variance of the copies' estimates, or under the two-stage rule of the nests' means."""
    within_nests: Floats | None = None
    fallback: Bools | None = None
    """Where the two-stage variance was not positive, so that a conservative one took its place."""

    def capped(self, complete_df: Floats | float) -> "Pooled":
        """With no more degrees of freedom than the complete data would have had."""
        return replace(self, df=np.minimum(self.df, complete_df))


def rubin(estimates: Floats, variances: Floats, complete_df: float = np.inf) -> Pooled:
    """For ordinary missing data, with Barnard and Rubin's degrees of freedom."""
    copies = len(estimates)
    within, between = variances.mean(axis=0), estimates.var(axis=0, ddof=1)
    added = (1 + 1 / copies) * between
    missing = _share(added, within + added)
    with np.errstate(divide="ignore", over="ignore"):
        inverse_df = missing**2 / (copies - 1)
        if np.isfinite(complete_df):
            inverse_df += (complete_df + 3) / ((complete_df + 1) * complete_df * (1 - missing))
        return Pooled(estimates.mean(axis=0), within + added, 1 / inverse_df, within, between)


def reiter_2003(estimates: Floats, variances: Floats) -> Pooled:
    """For partially synthetic data, whose copies are independent given the real data."""
    copies = len(estimates)
    within, between = variances.mean(axis=0), estimates.var(axis=0, ddof=1)
    variance = within + between / copies
    with np.errstate(divide="ignore", over="ignore"):
        df = (copies - 1) / _share(between / copies, variance) ** 2
    return Pooled(estimates.mean(axis=0), variance, df, within, between)


def reiter_2008(estimates: Floats, variances: Floats, nests: int) -> Pooled:
    """For imputation from records that are not released. The copies come nest after nest."""
    nested = estimates.reshape(nests, -1, *estimates.shape[1:])
    each = nested.shape[1]
    within = variances.mean(axis=0)
    between = nested.mean(axis=1).var(axis=0, ddof=1)
    within_nests = nested.var(axis=1, ddof=1).mean(axis=0)
    added, removed = (1 + 1 / nests) * between, (1 + 1 / each) * within_nests
    variance = within + added - removed
    fallback = variance <= 0
    with np.errstate(divide="ignore", over="ignore"):
        df = 1 / (
            _share(added, variance) ** 2 / (nests - 1)
            + _share(removed, variance) ** 2 / (nests * (each - 1))
        )
    return Pooled(
        estimates.mean(axis=0),
        np.where(fallback, added, variance),
        np.maximum(np.where(fallback, nests - 1, df), FEWEST_TWO_STAGE_DF),
        within,
        between,
        within_nests,
        fallback,
    )


def _share(part: Floats, whole: Floats) -> Floats:
    return np.asarray(part / np.where(whole > 0, whole, np.inf))


def _skewed(quantiles: Floats, skewness: float) -> Floats:
    """How many standard errors from a mean its ABC interval ends, for these plain quantiles.

    A sample that misses the long tail has both a low mean and a small variance. The bound keeps
    the formula from its pole, at extreme levels.
    """
    acceleration = skewness / 6
    shifted = quantiles + acceleration
    return np.asarray(shifted / (1 - np.clip(acceleration * shifted, -0.5, 0.5)) ** 2)
