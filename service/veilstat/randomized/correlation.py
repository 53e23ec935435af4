"""Correlations of true values, from scores that are unbiased for them.

Devices are independent, so the covariance of two variables' scores is that of the true values.
Only the variances hold the devices' noise, which is taken out.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from veilstat.numerics.arrays import Floats, Ints, Progress
from veilstat.numerics.grouping import one_of_each, renumber
from veilstat.numerics.scaling import row_blocks
from veilstat.randomized.designs import Responses
from veilstat.randomized.prevalence.moments import unbiased_scores
from veilstat.randomized.prevalence.tabulation import tabulate
from veilstat.survey.sample import Sample
from veilstat.survey.variance import Domains

_BATCH_CELLS = 1 << 17


@dataclass(frozen=True)
class Scores:
    """One variable. Arrays are (patterns,)."""

    values: Floats
    """Unbiased for the true value."""
    noise: Floats | None = None
    """Unbiased for the variance that the device adds. None for a direct answer."""
    rate: float = 0.0
    """The design's estimated nuisance rate."""
    by_rate: Floats | None = None
    """The derivative of `values` in that rate."""
    rate_influence: Floats | None = None
    """That rate's error is about the weighted mean of these."""


@dataclass(frozen=True)
class Correlations:
    means: Floats
    """(variables,)"""
    sds: Floats
    """(variables,), NaN where the estimated variance is not positive."""
    pairs: Floats
    """(pairs, 4): the estimate, which may lie outside [-1, 1], its error and its interval."""


def patterns_of(
    answers: Sequence[Responses | Floats], sample: Sample
) -> tuple[Domains, Ints | slice]:
    """The sample with rows that answer alike as one cell, and a row of each such pattern."""
    rows = len(sample.weights)
    discrete = [each for each in answers if isinstance(each, Responses)]
    widths = [each.transitions.groups * each.transitions.answers for each in discrete]
    if len(discrete) < len(answers) or math.prod(widths) > 4 * rows:
        return Domains.whole(sample, None, rows), slice(None)
    keys = np.zeros(rows, np.intp)
    for each, width in zip(discrete, widths, strict=True):
        keys *= width
        keys += each.cells
    cells, distinct = renumber(keys)
    return Domains.whole(sample, cells, len(distinct)), one_of_each(cells)


def trait_scores(responses: Responses, sample: Sample, examples: Ints | slice) -> Scores | None:
    """For a design with two true classes. None if some group's answers say nothing of the trait."""
    design, cells, rate, rate_influence = (
        responses.transitions,
        responses.cells[examples],
        0.0,
        None,
    )
    if design.nuisance is not None:
        table = tabulate(responses, sample=sample)
        moment = table.blocks[0].moment
        rate = moment.values[0, 1]
        rate_influence = moment.influence[0, :, 1].take(cells) * table.sizes[0]
    by_cell = unbiased_scores(design.at(rate)) if np.isfinite(rate) else None
    if by_cell is None:
        return None
    scores = by_cell[..., 1]
    values, noises = scores.take(cells), scores * (scores - 1)
    if design.nuisance is None:
        noise = noises.take(cells)
        return Scores(values, noise if noise.any() else None)
    # Within each true class, the mean score moves with the rate by -scores' · shift.
    by_rate = -(by_cell @ design.nuisance.shift.mT @ by_cell)[..., 1].take(cells)
    return Scores(values, noises.take(cells), rate, by_rate, rate_influence)


def correlate(
    variables: Sequence[Scores], sampled: Domains, reach: float, progress: Progress
) -> Correlations:
    """All pairs, with intervals that reach `reach` standard errors, such as 1.96."""
    total, count = sampled.sizes[0], len(variables)
    shares = sampled.counts / total
    centred, of_variances = np.empty((2, count, len(shares)))
    means, variances = np.array(
        [
            _centre(each, shares, *rows)
            for each, *rows in zip(variables, centred, of_variances, strict=True)
        ]
    ).T
    stages = [(totals.T, weights) for totals, weights in sampled.totals(of_variances.T)]
    # The covariances of the true variances, each as a share of its estimate.
    among = np.sum([(totals * weights) @ totals.T for totals, weights in stages], axis=0)
    among /= variances * variances[:, None]

    first, second = (np.arange(count)[:, None] < np.arange(count)).nonzero()
    covariances, own, shared = np.empty(len(first)), np.zeros(len(first)), np.zeros((2, len(first)))
    for batch in row_blocks(len(first), max(1, _BATCH_CELLS // len(shares))):
        pairs = np.array([first[batch], second[batch]])
        products = np.empty((pairs.shape[1], len(shares)))
        for one, other, row in zip(*pairs.tolist(), products, strict=True):
            np.multiply(centred[one], centred[other], out=row)
        covariances[batch] = products @ shares
        products -= covariances[batch, None]
        for place, each in enumerate(variables):
            if each.by_rate is not None and each.rate_influence is not None:
                for side, pair in np.argwhere(pairs == place):
                    slope = shares @ (each.by_rate * centred[pairs[1 - side, pair]])
                    products[pair] += slope * each.rate_influence
        for (totals, weights), (theirs, _) in zip(sampled.totals(products.T), stages, strict=True):
            weighted = totals.T * weights
            own[batch] += np.vecdot(weighted, totals.T)
            shared[:, batch] += (theirs @ weighted.T)[pairs, np.arange(len(weighted))]
        progress(batch.stop / len(first))

    # The variances and the covariance of the estimate's numerator and denominator, in its units.
    scales = np.sqrt(variances[first] * variances[second])
    both = (shared[0] / variances[first] + shared[1] / variances[second]) / (2 * scales)
    below = (among[first, first] + among[second, second]) / 4 + among[first, second] / 2
    estimates, spreads = covariances / scales, np.array([own / scales**2, both, below]) / total**2
    errors = np.sqrt(np.maximum(_variance_at(estimates, spreads), 0))
    direct = np.array([each.noise is None for each in variables])
    ends = np.where(
        direct[first] & direct[second],
        _fisher(estimates, reach * errors),
        _fieller(estimates, reach**2 * spreads),
    )
    return Correlations(means, np.sqrt(variances), np.column_stack([estimates, errors, *ends]))


def _centre(
    scores: Scores, shares: Floats, centred: Floats, squares: Floats
) -> tuple[float, float]:
    """The true mean and variance. Fills `centred`, and `squares` with that variance's influence."""
    mean = float(shares @ scores.values)
    np.square(np.subtract(scores.values, mean, out=centred), out=squares)
    if scores.noise is not None:
        squares -= scores.noise
    variance = float(shares @ squares)
    squares -= variance
    if scores.by_rate is not None and scores.rate_influence is not None:
        squares += (1 - 2 * mean) * (shares @ scores.by_rate) * scores.rate_influence
    return mean, variance if variance > max((1e-12 * mean) ** 2, 1e-100) else np.nan


def _variance_at(correlations: Floats, spreads: Floats) -> Floats:
    """That of the covariance less this multiple of the standard deviations' product."""
    above, both, below = spreads
    return np.asarray(above - 2 * correlations * both + correlations**2 * below)


def _fisher(estimates: Floats, margins: Floats) -> Floats:
    """(2, pairs)"""
    inside = estimates.clip(-1 + 1e-12, 1 - 1e-12)
    lower, upper = np.tanh(np.arctanh(inside) + np.array([-margins, margins]) / (1 - inside**2))
    held = estimates.clip(-1, 1)
    return np.array([np.minimum(lower, held), np.maximum(upper, held)])


def _fieller(estimates: Floats, spreads: Floats) -> Floats:
    """(2, pairs): the hull of the r in [-1, 1] with (estimate - r)² ≤ `_variance_at` r.

    The denominator of a rare trait is itself uncertain, which a Wald interval would ignore.
    """
    above, both, below = spreads
    square, half, constant = 1 - below, estimates - both, estimates**2 - above
    with np.errstate(all="ignore"):
        larger = half + np.copysign(np.sqrt(half**2 - square * constant), half)
        roots = np.array([larger / square, constant / larger])
    edges = np.array([[-1.0], [1.0]])
    allowed = (estimates - edges) ** 2 <= _variance_at(edges, spreads)
    ends = np.vstack(
        [np.where(np.abs(roots) <= 1, roots, np.nan), np.where(allowed, edges, np.nan)]
    )
    held = estimates.clip(-1, 1)
    return np.array(
        [np.minimum(np.fmin.reduce(ends), held), np.maximum(np.fmax.reduce(ends), held)]
    )
