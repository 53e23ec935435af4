"""Joint Wald tests of several pooled estimates against 0."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, fdtrc

from veilstat.imputation.pooling import FEWEST_TWO_STAGE_DF, Rule
from veilstat.numerics.arrays import Floats

_SINGULAR = 1e-10


@dataclass(frozen=True)
class WaldTest:
    """F on `df` and `denominator_df` degrees of freedom. NaN where a covariance is singular."""

    statistic: float
    df: int
    denominator_df: float

    @property
    def p_value(self) -> float:
        if np.isinf(self.denominator_df):
            return float(chdtrc(self.df, self.df * self.statistic))
        return float(fdtrc(self.df, self.denominator_df, self.statistic))


def wald_test(
    estimates: Floats, within: Floats, rule: Rule, nests: int, complete_df: float = np.inf
) -> WaldTest:
    """Of `estimates` (copies, k), nest after nest, and their mean covariance `within` (k, k)."""
    size = estimates.shape[1]
    scale = np.sqrt(np.diag(within))
    if not (np.isfinite(estimates).all() and (scale > 0).all()):
        return WaldTest(np.nan, size, np.nan)
    estimates, within = estimates / scale, within / np.outer(scale, scale)
    if rule == "reiter_2008":
        return _two_stage(estimates, within, nests, complete_df)
    if not _is_positive_definite(within):
        return WaldTest(np.nan, size, np.nan)
    return _one_stage(estimates, within, rule, complete_df)


def _one_stage(estimates: Floats, within: Floats, rule: Rule, complete_df: float) -> WaldTest:
    """D1 of Li, Raghunathan and Rubin (1991), and Reiter's (2005) form for synthetic data."""
    copies, size = estimates.shape
    mean, factor = estimates.mean(axis=0), (1 + 1 / copies if rule == "rubin" else 1 / copies)
    increase = factor * np.trace(np.linalg.solve(within, _covariance(estimates))) / size
    statistic = mean @ np.linalg.solve(within, mean) / (size * (1 + increase))
    between_df = size * (copies - 1)
    with np.errstate(divide="ignore", over="ignore"):
        if between_df <= 4:
            df = between_df * (1 + 1 / size) * (1 + 1 / increase) ** 2 / 2
        else:
            df = 4 + (between_df - 4) * (1 + (1 - 2 / between_df) / increase) ** 2
    if rule == "rubin" and np.isfinite(complete_df) and between_df > 4:
        df = min(df, _small_sample_df(increase, between_df, complete_df))
    return WaldTest(float(statistic), size, float(min(df, complete_df)))


def _small_sample_df(increase: float, between_df: int, complete_df: float) -> float:
    """Reiter's (2007), as in mice. Where it is not defined, the df of the observed data."""
    a = increase * between_df / (between_df - 2)
    adjusted = complete_df * (complete_df + 1) / (complete_df + 3)
    first, second = adjusted - 2 * (1 + a), adjusted - 4 * (1 + a)
    if second <= 0:
        return adjusted / (1 + a)
    series = first / (1 + a) ** 2 / second + 8 * first / (1 + a) / second**2
    series += 4 / (1 + a) / second + 4 / (second * first) + 16 * first / second**3 + 8 / second**2
    return 4 + 1 / (1 / second + a**2 * series / (between_df - 4))


def _two_stage(estimates: Floats, within: Floats, nests: int, complete_df: float) -> WaldTest:
    """Hotelling's test on the two-stage covariance, with Krishnamoorthy and Yu's (2004) df.

    D1 takes the covariance between nests to be a multiple of `within`, which here it is not.
    """
    copies, size = estimates.shape
    nested, each = estimates.reshape(nests, -1, size), copies // nests
    added = (1 + 1 / nests) * _covariance(nested.mean(axis=1))
    deviations = (nested - nested.mean(axis=1, keepdims=True)).reshape(copies, size)
    removed = (1 + 1 / each) * deviations.T @ deviations / (copies - nests)
    total = within + added - removed
    parts = [(added, nests - 1), (removed, copies - nests)]
    if not _is_positive_definite(total):
        total, parts = added, parts[:1]
    if not _is_positive_definite(total):
        return WaldTest(np.nan, size, np.nan)
    noise = np.float64(0)
    for part, df in parts:
        ratio = np.linalg.solve(total, part)
        noise += (np.trace(ratio @ ratio) + np.trace(ratio) ** 2) / df
    with np.errstate(divide="ignore"):
        wishart_df = min((size + size**2) / noise, complete_df)
    denominator = max(wishart_df - size + 1, min(FEWEST_TWO_STAGE_DF, complete_df))
    mean = estimates.mean(axis=0)
    statistic = mean @ np.linalg.solve(total, mean) / (size * (1 + (size - 1) / denominator))
    return WaldTest(float(statistic), size, float(denominator))


def _covariance(estimates: Floats) -> Floats:
    return np.atleast_2d(np.cov(estimates.T))


def _is_positive_definite(matrix: Floats) -> bool:
    values = np.linalg.eigvalsh(matrix)
    return bool(values[0] > _SINGULAR * max(values[-1], 1))
