"""Tests of hypotheses, for simple and complex samples alike."""

from typing import NamedTuple

import numpy as np
from scipy.special import binom, chdtrc, fdtrc, stdtr, xlogy

from veilstat.errors import FitError
from veilstat.inference.fit import Fit
from veilstat.numerics.arrays import Floats


class Test(NamedTuple):
    statistic: float
    df: int
    p_value: float


def two_sided(statistics: Floats, degrees_of_freedom: Floats | float) -> Floats:
    """The p-values of Student's t, which is normal at infinitely many degrees of freedom."""
    return np.asarray(2 * stdtr(degrees_of_freedom, -np.abs(statistics)))


def holm(p_values: Floats) -> Floats:
    """Holm's (1979) adjustment (tests,). A test whose p-value is NaN does not count."""
    order = np.argsort(p_values)
    left = np.count_nonzero(~np.isnan(p_values)) - np.arange(len(order))
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * left).clip(max=1)
    return adjusted


def likelihood_ratio(null: Floats | float, full: Floats | float) -> Floats:
    """The statistic, from two maximised log-likelihoods."""
    return np.asarray(2 * np.maximum(full - null, 0))


def profile_test(fit: Fit, contrast: Floats, design_effect: float, neutral: Floats) -> float:
    """The p-value of a contrast (p,) being 0 that agrees with its profile interval, or NaN."""
    try:
        null = fit.restricted(contrast[None], neutral)[0]
    except FitError:
        return np.nan
    root = np.sqrt(likelihood_ratio(null.value, fit.value) / design_effect)
    return float(two_sided(root, fit.degrees_of_freedom))


def pearson(counts: Floats, expected: Floats) -> Floats:
    """X² of tables (..., cells). A cell that is left out adds its expected count."""
    squares = ((counts - expected) ** 2 / np.maximum(expected, 1e-150)).sum(axis=-1)
    return np.asarray(squares + np.maximum(counts.sum(axis=-1) - expected.sum(axis=-1), 0))


def g_squared(counts: Floats, expected: Floats) -> Floats:
    """The likelihood ratio of tables (..., cells) against a perfect fit."""
    return likelihood_ratio(0, xlogy(counts, counts / np.maximum(expected, 1e-150)).sum(axis=-1))


def chi_squared(
    statistic: float, df: int, effects: Floats | float = 1.0, design_df: float = np.inf
) -> Test:
    """A test whose statistic would be χ² in a simple random sample.

    With design `effects` it gets Rao and Scott's (1984) correction, and Thomas and Rao's (1987) F.
    One effect, their mean, gives the first order. One for each df (df,) gives the second.
    """
    effects = np.broadcast_to(np.maximum(effects, 1e-6), max(df, 1))
    statistic = float(statistic / effects.mean())
    if df < 1:
        return Test(statistic, df, np.nan)
    satterthwaite = effects.sum() ** 2 / (effects @ effects)
    if np.isinf(design_df):
        return Test(statistic, df, float(chdtrc(satterthwaite, statistic * satterthwaite / df)))
    return Test(
        statistic, df, float(fdtrc(satterthwaite, satterthwaite * design_df, statistic / df))
    )


def generalised_effects(fit: Fit, contrasts: Floats) -> Floats | float:
    """Rao and Scott's design effects (k,) of testing contrasts (k, p), or else the fit's mean."""
    contrasts = contrasts / np.linalg.norm(contrasts, axis=1, keepdims=True)
    if fit.covariance is fit.curvature.inverse or (fit.curvature.drift(contrasts) > 1e-3).any():
        return fit.mean_design_effect
    plain, sandwich = (
        contrasts @ each @ contrasts.T for each in (fit.curvature.inverse, fit.covariance)
    )
    return np.asarray(np.linalg.eigvals(np.linalg.lstsq(plain, sandwich)[0]).real)


def wald_test(means: Floats, covariance: Floats, design_df: float) -> Test:
    """That `means` (k,) are 0, referred to F as Korn and Graubard (1990) advise."""
    df, left = len(means), design_df - len(means) + 1
    statistic = float(means @ np.linalg.solve(covariance, means))
    return Test(statistic, df, float(fdtrc(df, left, statistic * left / (df * design_df))))


def at_boundary(statistic: float, rates: int) -> Test:
    """That some independent `rates` are at the end of their range (Self and Liang, 1987)."""

    free = np.arange(1, rates + 1)
    p_value = binom(rates, free) / 2.0**rates @ chdtrc(free, statistic) if statistic else 1.0
    return Test(statistic, rates, float(p_value))
