"""Combining rules: estimates from many completed sets to one estimate and its variance.

Estimates and variances are (copies, ...), and every rule pools along the first axis.
"""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from scipy.special import stdtr

from veilstat.numerics.arrays import Bools, Floats
from veilstat.numerics.student import quantile

Rule = Literal["rubin", "reiter_2003", "reiter_2008"]

# The two-stage degrees of freedom are themselves noisy, and below this intervals become endless.
FEWEST_TWO_STAGE_DF = 4.0
# The third moment of fewer nests is mostly noise.
FEWEST_NESTS_FOR_SKEWNESS = 50


@dataclass(frozen=True)
class Inference:
    """Estimates (...) with their variances and the degrees of freedom of their t distributions."""

    estimate: Floats
    variance: Floats
    df: Floats
    skewness: float | None = field(default=None, kw_only=True)
    """Of the estimates, where the intervals are to allow for it."""
    limits: tuple[float, float] = field(default=(-np.inf, np.inf), kw_only=True)
    """The values that the estimand can have, at which an interval ends."""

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
            # The Cornish-Fisher term of a studentised mean (Johnson, 1978). It never shortens.
            term = self.skewness * (2 * above**2 + 1) / 6
            below, above = below + np.maximum(-term, 0), above + np.maximum(term, 0)
        lower, upper = self.estimate - below * self.se, self.estimate + above * self.se
        return np.clip(lower, *self.limits), np.clip(upper, *self.limits)


@dataclass(frozen=True)
class Pooled(Inference):
    within: Floats
    """The mean of the copies' own variances."""
    between: Floats
    """The variance of the copies' estimates, or under the two-stage rule of the nests' means."""
    mcse: Floats
    """The Monte Carlo error of the estimate: its standard deviation over seeds."""
    se_mcse: Floats
    """That of the standard error."""
    within_nests: Floats | None = None
    fallback: Bools | None = None
    """Where the two-stage variance was not positive, so that a conservative one took its place."""

    def capped(self, complete_df: Floats | float) -> "Pooled":
        """With no more degrees of freedom than the complete data would have had."""
        return replace(self, df=np.minimum(self.df, complete_df))


def pool(
    estimates: Floats, variances: Floats, rule: Rule, nests: int, complete_df: Floats | float
) -> Pooled:
    """Only the two-stage rule reads `nests`."""
    if rule == "rubin":
        return rubin(estimates, variances, complete_df)
    if rule == "reiter_2003":
        return reiter_2003(estimates, variances).capped(complete_df)
    return reiter_2008(estimates, variances, nests).capped(complete_df)


def rubin(estimates: Floats, variances: Floats, complete_df: Floats | float = np.inf) -> Pooled:
    """For ordinary missing data, with Barnard and Rubin's degrees of freedom."""
    copies = len(estimates)
    within, between = variances.mean(axis=0), estimates.var(axis=0, ddof=1)
    added = (1 + 1 / copies) * between
    variance = within + added
    missing = _share(added, variance)
    errors = _monte_carlo_errors(between / copies, variance, missing**2 / (copies - 1))
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        observed_df = complete_df * (1 - missing) * (1 - 2 / (complete_df + 3))
        df = 1 / (missing**2 / (copies - 1) + np.where(np.isinf(complete_df), 0, 1 / observed_df))
    return Pooled(estimates.mean(axis=0), variance, df, within, between, *errors)


def reiter_2003(estimates: Floats, variances: Floats) -> Pooled:
    """For partially synthetic data, whose copies are independent given the real data."""
    copies = len(estimates)
    within, between = variances.mean(axis=0), estimates.var(axis=0, ddof=1)
    variance = within + between / copies
    inverse_df = _share(between / copies, variance) ** 2 / (copies - 1)
    errors = _monte_carlo_errors(between / copies, variance, inverse_df)
    with np.errstate(divide="ignore", over="ignore"):
        return Pooled(estimates.mean(axis=0), variance, 1 / inverse_df, within, between, *errors)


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
    inverse_df = _share(added, variance) ** 2 / (nests - 1)
    inverse_df += _share(removed, variance) ** 2 / (nests * (each - 1))
    variance = np.where(fallback, added, variance)
    inverse_df = np.where(fallback, 1 / (nests - 1), inverse_df)
    errors = _monte_carlo_errors(between / nests, variance, inverse_df)
    with np.errstate(divide="ignore", over="ignore"):
        df = np.maximum(1 / inverse_df, FEWEST_TWO_STAGE_DF)
    return Pooled(
        estimates.mean(axis=0), variance, df, within, between, *errors, within_nests, fallback
    )


def with_skewness(pooled: Pooled, estimates: Floats, nests: int) -> Pooled:
    """For one corrected mean (copies, 1), with the skewness that its nests show.

    A validation sample that misses the long tail has both a low mean and a small variance.
    """
    means, variance = estimates.reshape(nests, -1).mean(axis=1), float(pooled.variance[0])
    if nests < FEWEST_NESTS_FOR_SKEWNESS or not variance > 0:
        return pooled
    scale = np.sqrt(max(variance, means.var()))
    return replace(pooled, skewness=float(np.mean(((means - means.mean()) / scale) ** 3)))


def _monte_carlo_errors(
    of_estimate: Floats, variance: Floats, inverse_df: Floats
) -> tuple[Floats, Floats]:
    """A variance on df degrees of freedom has a root whose relative error is 1/√(2 df)."""
    return np.sqrt(of_estimate), np.sqrt(variance * inverse_df / 2)


def _share(part: Floats, whole: Floats) -> Floats:
    return np.asarray(part / np.where(whole > 0, whole, np.inf))
