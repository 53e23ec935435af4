"""From fitted tables to prevalences with standard errors and intervals that hold at 0 and 1."""

import numpy as np
from scipy.special import betaincinv

from veilstat.numerics.arrays import Floats
from veilstat.numerics.profile import critical_value
from veilstat.randomized.prevalence.estimates import Estimates, quantile, variances_of, wald
from veilstat.randomized.prevalence.likelihood import Likelihood
from veilstat.randomized.prevalence.tabulation import Block, Tabulation


def by_moments(table: Tabulation, level: float) -> Estimates:
    """The unbiased estimates. Their variances divide by n - 1, as a mean's does."""
    values = np.concatenate([block.moment.values for block in table.blocks])
    influences = [block.moment.influence for block in table.blocks]
    reach = quantile(level, table.degrees_of_freedom)
    if table.sample is None:
        correction = table.sizes / np.where(table.sizes > 1, table.sizes - 1, np.nan)
        return wald(values, table.plain_variances(influences) * correction[:, None], reach)
    covariances = table.covariances(table.sample, influences)
    return wald(values, variances_of(covariances), reach, covariances)


def by_likelihood(table: Tabulation, level: float) -> Estimates:
    """The estimates within [0, 1]. One that is 0 or 1 has an interval but no standard error."""
    values = np.concatenate([block.best.values for block in table.blocks])
    influences = [block.best.influence for block in table.blocks]
    variances = plain = table.plain_variances(influences)
    covariances, inflation = None, np.ones_like(values)
    if table.sample is not None:
        covariances = table.covariances(table.sample, influences)
        variances = np.where(np.isnan(plain), np.nan, variances_of(covariances))
        inflation = design_effects(table, variances, plain)
        inflation *= quantile(level, table.degrees_of_freedom)[:, None] ** 2 / critical_value(level)

    splits = np.cumsum([len(block.counts) for block in table.blocks])[:-1]
    ends = [
        _intervals(block, np.nan_to_num(part, nan=1.0), level)
        for block, part in zip(table.blocks, np.split(inflation, splits), strict=True)
    ]
    lower, upper = np.where(np.isnan(inflation), np.nan, np.concatenate(ends, axis=1))
    inside = (values > 0) & (values < 1) & ~np.isnan(inflation)
    errors = np.sqrt(np.where(inside, variances, np.nan))
    return Estimates(values, errors, lower, upper, covariances)


def design_effects(table: Tabulation, variances: Floats, plain: Floats) -> Floats:
    """(domains, Q). Where the answers have no spread to measure, that of the weights alone."""
    weights = None if table.sample is None else table.sample.weights**2
    kish = np.bincount(table.domains, weights) / table.sizes
    measured = plain > 1e-12 / table.sizes[:, None] ** 2
    effects = np.where(measured, variances / np.where(measured, plain, 1), kish[:, None])
    return np.maximum(effects, 1e-6)


def _intervals(block: Block, inflation: Floats, level: float) -> Floats:
    """(2, D, Q): exact where a prevalence rests on one binomial count, else by profile likelihood.

    An exact interval shrinks to nothing as the answers leave the design's range, so at 0 and 1 it
    is joined with the profile interval.
    """
    values = block.best.values
    lower, upper = _exact_intervals(block, inflation, level)
    profiled = np.flatnonzero((np.isnan(lower) | (values <= 0) | (values >= 1)).any(axis=1))
    if len(profiled):
        part = Likelihood(block.mixture, block.likelihood.counts[profiled])
        spread = np.sqrt(part.counts[:, None] @ block.best.influence[profiled] ** 2)[:, 0]
        scales = np.clip(np.nan_to_num(spread), 1 / part.totals[:, None], 0.25)
        critical = critical_value(level) * inflation[profiled]
        low, high = part.intervals(block.maximum[profiled], critical, scales)
        # An end that was not found may be anywhere.
        lower[profiled] = np.fmin(lower[profiled], np.nan_to_num(low, nan=0.0))
        upper[profiled] = np.fmax(upper[profiled], np.nan_to_num(high, nan=1.0))
    if block.mixture.nuisance_names == ("honesty",):
        nobody_to_be_honest = lower[:, 0] <= 0
        lower[nobody_to_be_honest, 1], upper[nobody_to_be_honest, 1] = 0, 1
    return np.clip([np.fmin(lower, values), np.fmax(upper, values)], 0, 1)


def _exact_intervals(block: Block, inflation: Floats, level: float) -> tuple[Floats, Floats]:
    """Clopper-Pearson ends (D, Q) at the effective sample size, or NaN where they do not apply."""
    low, high = block.outcomes.min(axis=1), block.outcomes.max(axis=1)
    is_high = block.outcomes > (low + high)[:, None] / 2
    counts = block.counts.sum(axis=1)[..., None]
    hits, misses = ((counts * side).sum(axis=1) / inflation for side in (is_high, ~is_high))
    tail = (1 - level) / 2
    least = np.where(hits > 0, betaincinv(hits, misses + 1, tail), 0)
    most = np.where(misses > 0, betaincinv(hits + 1, misses, 1 - tail), 1)
    span = np.where(block.is_binomial, high - low, np.nan)
    return low + span * least, low + span * most
