"""The mean of a scrambled amount."""

import numpy as np

from veilstat.inference.estimates import Estimates
from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.student import quantile
from veilstat.randomized.designs import Scrambling
from veilstat.randomized.prevalence.differences import ByDomain, correlations_of
from veilstat.survey.sample import Sample
from veilstat.survey.variance import Domains


def mean_amounts(
    scrambling: Scrambling,
    answers: Floats,
    domains: Ints,
    sample: Sample | None,
    level: float,
    first: int = 0,
) -> ByDomain:
    """The true mean in each domain, from answers and domains (rows,), with Student's interval.

    The `first` domains are those that others may be compared with.
    """
    scores = scrambling.scores(answers)
    sizes = np.bincount(domains).astype(float)
    design = None if sample is None else Domains(sample, None, domains, sizes)
    means = np.bincount(domains, scores if design is None else design.counts * scores) / sizes
    deviations = scores - means[domains]
    if design is None:
        variances = np.bincount(domains, deviations**2) / (sizes * np.maximum(sizes - 1, 1))
        return ByDomain(
            Estimates.wald(means, np.sqrt(variances), quantile(level, sizes - 1))[:, None]
        )

    totals, covariances = design.covariances(deviations[:, None], first)
    if design.sample.fractions.any():
        totals += design.restored((scores**2 - scrambling.squares(answers))[:, None])
    reach = quantile(level, design.degrees_of_freedom)
    estimates = Estimates.wald(means, np.sqrt(totals[:, 0]) / sizes, reach)
    return ByDomain(estimates[:, None], correlations_of(totals, covariances))
