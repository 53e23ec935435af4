"""Correlations of true values, from scores that are unbiased for them.

Devices are independent, so the covariance of two variables' scores is that of the true values.
Only the variances hold the devices' noise, which is taken out.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from veilstat.numerics.arrays import Floats, Progress
from veilstat.numerics.survey import Sample
from veilstat.randomized.designs import Responses
from veilstat.randomized.prevalence.moments import unbiased_scores
from veilstat.randomized.prevalence.tabulation import tabulate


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
    values = by_cell[..., 1].take(responses.cells)
    if design.nuisance is None:
        noise = values * (values - 1)
        return Scores(values, noise if noise.any() else None)
    # Within each true class, the mean score moves with the rate by -scores' · shift.
    by_rate = -(by_cell @ design.nuisance.shift.mT @ by_cell)[..., 1].take(responses.cells)
    return Scores(values, values * (values - 1), rate, by_rate, rate_influence)


@dataclass(frozen=True)
class _Centred:
    """A variable in units of its true standard deviation, about its mean."""

    scores: Scores
    mean: float
    sd: float
    standard: Floats
    variance_influence: Floats
    """(rows,), for the true variance as a share of its estimate."""

    def moved_covariance(self, other: "_Centred", shares: Floats) -> Floats | float:
        """(rows,): the influence of this variable's nuisance rate on the covariance."""
        if self.scores.by_rate is None or self.scores.rate_influence is None:
            return 0.0
        slope = float(shares @ (self.scores.by_rate * other.standard)) / self.sd
        return slope * self.scores.rate_influence


def _centred(scores: Scores, shares: Floats) -> _Centred:
    mean = float(shares @ scores.values)
    deviations = scores.values - mean
    squares = deviations**2
    if scores.noise is not None:
        squares -= scores.noise
    variance = float(shares @ squares)
    if variance <= (1e-12 * mean) ** 2 or variance < 1e-100:
        variance = np.nan
    influence = squares - variance
    if scores.by_rate is not None and scores.rate_influence is not None:
        influence += (1 - 2 * mean) * (shares @ scores.by_rate) * scores.rate_influence
    sd = variance**0.5
    return _Centred(scores, mean, sd, deviations / sd, influence / variance)


def correlate(
    variables: Sequence[Scores], sample: Sample, reach: float, progress: Progress
) -> Correlations:
    """All pairs, with intervals that reach `reach` standard errors, such as 1.96."""
    shares = sample.weights / sample.weights.sum()
    centred = [_centred(scores, shares) for scores in variables]
    pairs = []
    for index, first in enumerate(centred):
        pairs += [_pair(first, second, sample, shares, reach) for second in centred[index + 1 :]]
        progress(1 - (1 - (index + 1) / len(centred)) ** 2)
    means, sds = np.array([(each.mean, each.sd) for each in centred]).T
    return Correlations(means, sds, np.array(pairs))


def _pair(
    first: _Centred, second: _Centred, sample: Sample, shares: Floats, reach: float
) -> tuple[float, float, float, float]:
    if np.isnan(first.sd + second.sd):
        return np.nan, np.nan, np.nan, np.nan
    products = first.standard * second.standard
    estimate = float(shares @ products)
    # The influences on the covariance and on the product of the standard deviations, which is 1.
    influence = np.empty((len(shares), 2), order="F")
    influence[:, 0] = products - estimate
    influence[:, 0] += first.moved_covariance(second, shares) + second.moved_covariance(
        first, shares
    )
    influence[:, 1] = (first.variance_influence + second.variance_influence) / 2
    (above, both), (_, below) = sample.covariance(influence) / sample.weights.sum() ** 2
    error = max(above - 2 * estimate * both + estimate**2 * below, 0) ** 0.5
    if first.scores.noise is None and second.scores.noise is None:
        return estimate, error, *_fisher(estimate, reach * error)
    return estimate, error, *_fieller(estimate, *(reach**2 * part for part in (above, both, below)))


def _fisher(estimate: float, margin: float) -> tuple[float, float]:
    inside = float(np.clip(estimate, -1 + 1e-12, 1 - 1e-12))
    lower, upper = np.tanh(np.arctanh(inside) + np.array([-margin, margin]) / (1 - inside**2))
    return min(lower, max(estimate, -1)), max(upper, min(estimate, 1))


def _fieller(estimate: float, above: float, both: float, below: float) -> tuple[float, float]:
    """The hull of the r in [-1, 1] with (estimate - r)² ≤ above - 2r·both + r²·below.

    The denominator of a rare trait is itself uncertain, which a Wald interval would ignore.
    """
    excess = [1 - below, 2 * (both - estimate), estimate**2 - above]
    roots = np.roots(excess)
    ends = [float(np.clip(estimate, -1, 1))]
    ends += [float(root.real) for root in roots if root.imag == 0 and abs(root) <= 1]
    ends += [end for end in (-1.0, 1.0) if np.polyval(excess, end) <= 0]
    if len(ends) == 1:
        return np.nan, np.nan
    return min(ends), max(ends)
