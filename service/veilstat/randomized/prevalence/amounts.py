"""The mean of a scrambled amount."""

import numpy as np

from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.student import quantile
from veilstat.numerics.survey import Sample
from veilstat.randomized.designs import Scrambling
from veilstat.randomized.prevalence.estimates import Estimates, variances_of, wald


def mean_amounts(
    scrambling: Scrambling, answers: Floats, domains: Ints, sample: Sample | None, level: float
) -> Estimates:
    """The true mean in each domain, from answers and domains (rows,), with Student's interval."""
    scores = scrambling.scores(answers)
    weights = np.ones(len(scores)) if sample is None else sample.weights
    totals = np.bincount(domains, weights).astype(float)
    means = np.bincount(domains, weights * scores) / totals
    influence = (scores - means[domains]) / totals[domains]
    if sample is None:
        variances = np.bincount(domains, influence**2) * totals / np.maximum(totals - 1, 1)
        return wald(means[:, None], variances[:, None], quantile(level, totals - 1))

    count = len(totals)
    noise = sample.noise_weights() * (scores**2 - scrambling.squares(answers))
    restored = np.maximum(np.bincount(domains, noise), 0) / totals**2
    covariances = (sample.domain_covariance(influence, domains, count) + np.diag(restored))[None]
    reach = quantile(level, sample.domain_degrees_of_freedom(domains, count).astype(float))
    return wald(means[:, None], variances_of(covariances), reach, covariances)
