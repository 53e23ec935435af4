"""From fitted tables to prevalences with standard errors and intervals that hold at 0 and 1."""

from itertools import accumulate, pairwise

import numpy as np
from scipy.special import betaincinv

from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.newton import Maximum
from veilstat.numerics.profile import critical_value
from veilstat.numerics.student import quantile
from veilstat.randomized.prevalence.block import Block
from veilstat.randomized.prevalence.estimates import Estimates, references, wald
from veilstat.randomized.prevalence.likelihood import Likelihood
from veilstat.randomized.prevalence.tabulation import Tabulation
from veilstat.survey.variance import Domains

_FEW = 30


def by_moments(table: Tabulation, level: float) -> Estimates:
    """The unbiased estimates. Their variances divide by n - 1, as a mean's does."""
    values = np.concatenate([block.moment.values for block in table.blocks])
    influences = [block.moment.influence for block in table.blocks]
    reach = quantile(level, table.degrees_of_freedom)
    if table.sampled is None:
        correction = table.sizes / np.where(table.sizes > 1, table.sizes - 1, np.nan)
        variances = np.concatenate([_moment_variances(block) for block in table.blocks])
        return wald(values, variances * correction[:, None], reach)
    return wald(values, table.variances(table.sampled, influences)[0], reach)


def _moment_variances(block: Block) -> Floats:
    """(D, Q), from the scores' spread. That of repeated draws is known to be binomial."""
    counts, moment = block.likelihood.counts, block.moment
    if block.transitions.counted:
        counts = np.matvec(
            block.mixture.cells, moment.shares.clip(0, 1) * block.likelihood.totals[:, None]
        )
    variances: Floats = np.vecmat(counts, moment.influence**2)
    return variances


def by_likelihood(table: Tabulation, level: float) -> Estimates:
    """The estimates within [0, 1]. One that is 0 or 1 has an interval but no standard error."""
    values = np.concatenate([block.best.values for block in table.blocks])
    influences = [block.best.influence for block in table.blocks]
    variances = plain = table.plain_variances(influences)
    correlations, inflation = None, np.ones(values.shape)
    if table.sampled is not None:
        first = references(len(table.sampled.sizes))
        variances, correlations = table.variances(table.sampled, influences, first)
        variances[np.isnan(plain)] = np.nan
        inflation = _guarded_effects(table, table.sampled, influences, variances, plain)
        inflation *= quantile(level, table.degrees_of_freedom)[:, None] ** 2 / critical_value(level)

    unknown = np.isnan(inflation)
    inflation[unknown] = 1
    spans = pairwise(accumulate((len(block.counts) for block in table.blocks), initial=0))
    ends = [
        _intervals(block, inflation[start:end], level)
        for block, (start, end) in zip(table.blocks, spans, strict=True)
    ]
    lower, upper = np.where(unknown, np.nan, np.concatenate(ends, axis=1))
    errors = np.sqrt(np.where((values > 0) & (values < 1) & ~unknown, variances, np.nan))
    return Estimates(values, errors, lower, upper, correlations)


def design_effects(table: Tabulation, variances: Floats, plain: Floats) -> Floats:
    """(domains, Q). Where the answers have no spread to measure, that of the weights alone."""
    measured = plain > 1e-12 / table.sizes[:, None] ** 2
    effects = np.where(measured, variances / np.where(measured, plain, 1), table.kish[:, None])
    return np.maximum(effects, 1e-6)


def _guarded_effects(
    table: Tabulation, sampled: Domains, influences: list[Floats], variances: Floats, plain: Floats
) -> Floats:
    """(domains, Q): design effects, where one below Kish's is believed only on enough evidence.

    When the few who gave a rare answer happen to have small weights, the estimate and its variance
    are both too low. Intervals from that variance alone cover under 90% of the time.
    """
    effects, expected = design_effects(table, variances, plain), table.kish[:, None]
    if sampled.sample.fractions.any():
        infinite = table.variances(sampled.with_replacement(), influences)[0]
        expected = expected * np.divide(
            variances, infinite, out=np.ones_like(plain), where=infinite > 0
        )
    rarest = np.concatenate([block.counts.sum(axis=1).min(axis=1) for block in table.blocks])
    doubt = np.maximum(1 - rarest / table.kish / _FEW, 0)[:, None]
    guarded: Floats = effects + doubt * np.maximum(expected - effects, 0)
    return guarded


def _intervals(block: Block, inflation: Floats, level: float) -> Floats:
    """(2, D, Q): exact where a prevalence rests on one binomial count, else by profile likelihood.

    An exact interval shrinks to nothing as the answers leave the design's range, so at 0 and 1 it
    is joined with the profile interval.
    """
    values = block.best.values
    lower, upper = _exact_intervals(block, inflation, level)
    profiled = np.flatnonzero((np.isnan(lower) | (values <= 0) | (values >= 1)).any(axis=1))
    if len(profiled):
        low, high = _profile_intervals(block, profiled, inflation[profiled], level)
        lower[profiled], upper[profiled] = (
            np.fmin(lower[profiled], low),
            np.fmax(upper[profiled], high),
        )
    if block.mixture.nuisance_names == ("honesty",):
        nobody_to_be_honest = lower[:, 0] <= 0
        lower[nobody_to_be_honest, 1], upper[nobody_to_be_honest, 1] = 0, 1
    return np.array([np.fmin(lower, values), np.fmax(upper, values)]).clip(0, 1)


def _profile_intervals(
    block: Block, domains: Ints, inflation: Floats, level: float
) -> tuple[Floats, Floats]:
    """The ends (domains, Q), with a continuity correction for answers that only one class gives.

    A handful of those, as in a direct arm, can carry most of the information, and the likelihood
    ratio of so small a count is far from χ². So each end is the furthest with half a respondent
    more or fewer there, which for one binomial count is close to Clopper and Pearson's.
    """
    mixture, counts = block.mixture[domains], block.likelihood.counts[domains]
    owners, maximum = np.arange(len(domains)), block.maximum[domains]
    rows, nudged = _nudged(block, domains, inflation[:, :1])
    if len(rows):
        found = Likelihood(mixture[rows], nudged).maximum(block.best.shares[domains[rows]])
        owners, counts = np.append(owners, rows), np.vstack([counts, nudged])
        maximum = Maximum.join([maximum, found])

    critical = critical_value(level) * inflation[owners]
    low, high = Likelihood(mixture[owners], counts).intervals(maximum, critical)
    lower, upper = np.ones(inflation.shape), np.zeros(inflation.shape)
    np.minimum.at(lower, owners, low)
    np.maximum.at(upper, owners, high)
    return lower, upper


def _nudged(block: Block, domains: Ints, effective: Floats) -> tuple[Ints, Floats]:
    """The places in `domains` that need the correction, each twice, and their corrected counts."""
    counts, proofs = block.likelihood.counts[domains], block.mixture[domains].proofs
    if not proofs.any():
        return domains[:0], counts[:0]
    fielded = block.counts[domains].any(axis=2).repeat(block.transitions.answers, axis=1)
    telling = fielded & proofs & (counts < _FEW * effective)
    rows = np.flatnonzero(telling.any(axis=1) & ~block.is_binomial[domains].all(axis=1))
    half = (telling * effective / np.maximum(2 * telling.sum(axis=1, keepdims=True), 1))[rows]
    own = counts[rows]
    return np.tile(rows, 2), np.vstack([own + half, np.maximum(own - half, own / 2)])


def _exact_intervals(block: Block, inflation: Floats, level: float) -> tuple[Floats, Floats]:
    """Clopper-Pearson ends (D, Q) at the effective sample size, or NaN where they do not apply."""
    low, high = block.outcomes.min(axis=1), block.outcomes.max(axis=1)
    if not block.is_binomial.any():
        return low * np.nan, high * np.nan
    is_high = block.outcomes > (low + high)[:, None] / 2
    counts = block.counts.sum(axis=1)[..., None]
    hits, misses = ((counts * side).sum(axis=1) / inflation for side in (is_high, ~is_high))
    tail = (1 - level) / 2
    least = np.where(hits > 0, betaincinv(hits, misses + 1, tail), 0)
    most = np.where(misses > 0, betaincinv(hits + 1, misses, 1 - tail), 1)
    span = np.where(block.is_binomial, high - low, np.nan)
    return low + span * least, low + span * most
