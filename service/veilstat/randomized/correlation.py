"""Correlations of true values, from scores that are unbiased for them.

Devices are independent, so the covariance of two variables' scores is that of the true values.
Only the variances hold the devices' noise, which is taken out.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from veilstat.numerics.arrays import Floats, Progress
from veilstat.numerics.scaling import row_blocks
from veilstat.numerics.survey import Sample
from veilstat.randomized.designs import Responses
from veilstat.randomized.prevalence.moments import unbiased_scores
from veilstat.randomized.prevalence.tabulation import tabulate

_BATCH_CELLS = 1 << 17


@dataclass(frozen=True)
class Scores:
    """One variable. Arrays are (rows,)."""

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


def trait_scores(responses: Responses, sample: Sample) -> Scores | None:
    """For a design with two true classes. None if some group's answers say nothing of the trait."""
    design, rate, rate_influence = responses.transitions, 0.0, None
    if design.nuisance is not None:
        table = tabulate(responses, sample=sample)
        moment = table.blocks[0].moment
        rate = moment.values[0, 1]
        rate_influence = moment.influence[0, :, 1].take(responses.cells) * table.sizes[0]
    by_cell = unbiased_scores(design.at(rate)) if np.isfinite(rate) else None
    if by_cell is None:
        return None
    scores, cells = by_cell[..., 1], responses.cells
    values, noises = scores.take(cells), scores * (scores - 1)
    if design.nuisance is None:
        noise = noises.take(cells)
        return Scores(values, noise if noise.any() else None)
    # Within each true class, the mean score moves with the rate by -scores' · shift.
    by_rate = -(by_cell @ design.nuisance.shift.mT @ by_cell)[..., 1].take(cells)
    return Scores(values, noises.take(cells), rate, by_rate, rate_influence)


def correlate(
    variables: Sequence[Scores], sample: Sample, reach: float, progress: Progress
) -> Correlations:
    """All pairs, with intervals that reach `reach` standard errors, such as 1.96."""
    total, count = sample.weights.sum(), len(variables)
    shares, centred = sample.weights / total, np.empty((count, len(sample.weights)))

    def deviations(influences: Floats) -> Floats:
        """(k, ...) from (k, rows). The products of two sum to the covariance of their means."""
        return np.concatenate([block.T for block in sample.deviations(influences.T)], axis=1)

    figures = [_centre(each, shares, row) for each, row in zip(variables, centred, strict=True)]
    means, variances = np.array([figure[:2] for figure in figures]).T
    # Each is the influence on a true variance, as a share of that variance.
    of_variances = np.concatenate([deviations(figure[2][None]) for figure in figures])
    of_variances /= variances[:, None]
    del figures

    first, second = np.triu_indices(count, 1)
    scales, sums = np.sqrt(variances[first] * variances[second]), np.empty((4, len(first)))
    for batch in row_blocks(len(first), max(1, _BATCH_CELLS // len(shares))):
        pairs = list(zip(first[batch].tolist(), second[batch].tolist(), strict=True))
        products = np.empty((len(pairs), len(shares)))
        for (one, other), row in zip(pairs, products, strict=True):
            np.multiply(centred[one], centred[other], out=row)
        covariances = products @ shares
        products -= covariances[:, None]
        for pair, row in zip(pairs, products, strict=True):
            for own, other in (pair, pair[::-1]):
                by_rate, influence = variables[own].by_rate, variables[own].rate_influence
                if by_rate is not None and influence is not None:
                    row += shares @ (by_rate * centred[other]) * influence
        # The influences on the covariance and on the product of the standard deviations.
        above = deviations(products) / scales[batch, None]
        below = (of_variances[first[batch]] + of_variances[second[batch]]) / 2
        sums[0, batch] = covariances / scales[batch]
        sums[1:, batch] = np.vecdot(above, above), np.vecdot(above, below), np.vecdot(below, below)
        progress(batch.stop / len(first))

    estimates, spreads = sums[0], sums[1:] / total**2
    errors = np.sqrt(np.maximum(_variance_at(estimates, spreads), 0))
    direct = np.array([each.noise is None for each in variables])
    ends = np.where(
        direct[first] & direct[second],
        _fisher(estimates, reach * errors),
        _fieller(estimates, reach**2 * spreads),
    )
    return Correlations(means, np.sqrt(variances), np.column_stack([estimates, errors, *ends]))


def _centre(scores: Scores, shares: Floats, centred: Floats) -> tuple[float, float, Floats]:
    """Fill `centred` (rows,), and give the true mean, the true variance and its influence."""
    mean = float(shares @ scores.values)
    squares = np.subtract(scores.values, mean, out=centred) ** 2
    if scores.noise is not None:
        squares -= scores.noise
    variance = float(shares @ squares)
    squares -= variance
    if scores.by_rate is not None and scores.rate_influence is not None:
        squares += (1 - 2 * mean) * (shares @ scores.by_rate) * scores.rate_influence
    return mean, variance if variance > max((1e-12 * mean) ** 2, 1e-100) else np.nan, squares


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
