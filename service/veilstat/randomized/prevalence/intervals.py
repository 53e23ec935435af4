"""From fitted tables to prevalences with standard errors and intervals that hold at 0 and 1."""

from collections.abc import Callable
from itertools import accumulate, pairwise

import numpy as np

from veilstat.inference.binomial import allowed_deviance, clopper_pearson, mid_p
from veilstat.inference.estimates import Estimates
from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.profile import critical_value
from veilstat.numerics.student import quantile
from veilstat.randomized.prevalence.block import Block
from veilstat.randomized.prevalence.differences import ByDomain, references
from veilstat.randomized.prevalence.likelihood import Likelihood
from veilstat.randomized.prevalence.tabulation import Tabulation
from veilstat.survey.effects import guarded, informants


def by_moments(table: Tabulation, level: float) -> Estimates:
    """The unbiased estimates. Their variances divide by n - 1, as a mean's does."""
    values = np.concatenate([block.moment.values for block in table.blocks])
    if table.sampled is None:
        correction = table.sizes / np.where(table.sizes > 1, table.sizes - 1, np.nan)
        variances = np.concatenate([_moment_variances(block) for block in table.blocks])
        if table.pairs is not None:
            influence = np.concatenate([block.moment.influence for block in table.blocks])
            variances += 2 * (table.pairs.mT @ influence[:, :2] * influence[:, 2:]).sum(axis=1)
        variances = variances.clip(0) * correction[:, None]
    else:
        variances = table.variances(table.sampled, [b.moment.influence for b in table.blocks])[0]
    reach = quantile(level, table.degrees_of_freedom)
    return Estimates.wald(values, np.sqrt(variances), reach[:, None])


def _moment_variances(block: Block) -> Floats:
    """(D, Q), from the scores' spread. That of repeated draws is known to be binomial."""
    counts, moment = block.likelihood.counts, block.moment
    if block.transitions.counted:
        counts = np.matvec(
            block.mixture.cells, moment.shares.clip(0, 1) * block.likelihood.totals[:, None]
        )
    variances: Floats = np.vecmat(counts, moment.influence**2)
    return variances


def by_likelihood(table: Tabulation, level: float, first: int | None = None) -> ByDomain:
    """The estimates within [0, 1]. One that is 0 or 1 has an interval but no standard error.

    The `first` domains are those that others may be compared with.
    """
    values = np.concatenate([block.best.values for block in table.blocks])
    variances, correlations, effects = variances_of(table, first)
    effects *= quantile(level, table.degrees_of_freedom)[:, None] ** 2 / critical_value(level)
    unknown = np.isnan(effects)
    effects[unknown] = 1
    spans = pairwise(accumulate((len(block.counts) for block in table.blocks), initial=0))
    parts = [
        (block, effects[slice(*span)]) for block, span in zip(table.blocks, spans, strict=True)
    ]
    ends = np.concatenate([_intervals(*part, level) for part in parts], axis=1)
    lower, upper = ends = np.where(unknown, np.nan, ends)
    is_inside = (values > 0) & (values < 1) & ~unknown
    errors = np.sqrt(np.where(is_inside, variances, np.nan))
    if len(values) > table.repeats:
        # Exact ends allow for the steps of one count, which a difference of two all but lacks.
        mid = np.concatenate([_exact_intervals(*part, level, mid_p) for part in parts], axis=1)
        mid = np.array([np.minimum(mid[0], values), np.maximum(mid[1], values)]).clip(0, 1)
        ends = np.where(is_inside & ~np.isnan(mid), mid, ends)
    return ByDomain(Estimates(values, errors, lower, upper), correlations, ends)


def variances_of(
    table: Tabulation, first: int | None = None
) -> tuple[Floats, Floats | None, Floats]:
    """Of the estimates (domains, Q), with their correlations and their guarded design effects."""
    influences, sampled = [block.best.influence for block in table.blocks], table.sampled
    plain = table.plain_variances(influences)
    if sampled is None:
        return plain, None, np.ones(plain.shape)
    first = references(len(sampled.sizes)) if first is None else first
    variances, correlations = table.variances(sampled, influences, first)
    variances[np.isnan(plain)] = np.nan
    expected = table.kish[:, None] * np.ones(plain.shape)
    if sampled.sample.fractions.any():
        infinite = table.variances(sampled.with_replacement(), influences)[0]
        expected *= np.divide(variances, infinite, out=np.ones_like(plain), where=infinite > 0)
    # Where the answers have no spread to measure, the effect is that of the weights alone.
    measured = plain > 1e-12 / table.sizes[:, None] ** 2
    effects = np.divide(variances, plain, out=expected.copy(), where=measured).clip(1e-6)
    people = np.concatenate(
        [informants(b.likelihood.counts, np.nan_to_num(b.best.influence)) for b in table.blocks]
    )
    return variances, correlations, guarded(effects, expected, people / table.kish[:, None])


def _intervals(block: Block, effects: Floats, level: float) -> Floats:
    """(2, D, Q): exact where a prevalence rests on one binomial count, else by profile likelihood.

    An exact interval shrinks to nothing as the answers leave the design's range, so at 0 and 1 it
    is joined with the profile interval.
    """
    values = block.best.values
    lower, upper = _exact_intervals(block, effects, level)
    profiled = np.flatnonzero((np.isnan(lower) | (values <= 0) | (values >= 1)).any(axis=1))
    if len(profiled):
        low, high = _profile_intervals(block, profiled, effects[profiled], level)
        lower[profiled] = np.fmin(lower[profiled], low)
        upper[profiled] = np.fmax(upper[profiled], high)
    rate, classes = block.mixture.rate, block.mixture.prevalences
    if rate and rate.evades and not rate.bounds_trait:
        all_evade = upper[:, classes] >= 1
        lower[all_evade, :classes], upper[all_evade, :classes] = 0, 1
    if rate and rate.of_carriers:
        no_carriers = lower[:, 0] <= 0
        lower[no_carriers, 1], upper[no_carriers, 1] = 0, 1
    return np.array([np.fmin(lower, values), np.fmax(upper, values)]).clip(0, 1)


def _profile_intervals(
    block: Block, domains: Ints, effects: Floats, level: float
) -> tuple[Floats, Floats]:
    """The ends (domains, Q). They allow for a handful of answers that only one class can give.

    Those can carry most of the information, as in a direct arm.
    """
    mixture, counts = block.mixture[domains], block.likelihood.counts[domains]
    fielded = block.counts[domains].any(axis=2).repeat(block.transitions.answers, axis=1)
    rarest = np.where(fielded & mixture.proofs, counts, np.inf).min(axis=1, keepdims=True)
    rarest = np.where(block.is_binomial[domains], np.inf, rarest / effects)
    critical = allowed_deviance(level, rarest) * effects
    return Likelihood(mixture, counts).intervals(block.maximum[domains], critical)


def _exact_intervals(
    block: Block,
    effects: Floats,
    level: float,
    method: Callable[[Floats, Floats, float], tuple[Floats, Floats]] = clopper_pearson,
) -> tuple[Floats, Floats]:
    """Binomial ends (D, Q) at the effective sample size, or NaN where they do not apply."""
    low, high = block.outcomes.min(axis=1), block.outcomes.max(axis=1)
    if not block.is_binomial.any():
        return low * np.nan, high * np.nan
    is_high = block.outcomes > (low + high)[:, None] / 2
    counts = block.counts.sum(axis=1)[..., None]
    hits, misses = ((counts * side).sum(axis=1) / effects for side in (is_high, ~is_high))
    least, most = method(hits, misses, level)
    span = np.where(block.is_binomial, high - low, np.nan)
    return low + span * least, low + span * most
