"""The mean of a scrambled amount."""

import numpy as np

from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.student import quantile
from veilstat.randomized.designs import Scrambling
from veilstat.randomized.prevalence.estimates import Estimates, correlations_of, references, wald
from veilstat.survey.sample import Sample
from veilstat.survey.variance import Domains


def mean_amounts(
    scrambling: Scrambling, answers: Floats, domains: Ints, sample: Sample | None, level: float
) -> Estimates:
    """The true mean in each domain, from answers and domains (rows,), with Student's interval."""
    scores = scrambling.scores(answers)
    sizes = np.bincount(domains).astype(float)
    design = None if sample is None else Domains(sample, None, domains, sizes)
    means = np.bincount(domains, scores if design is None else design.counts * scores) / sizes
    deviations = scores - means[domains]
    if design is None:
        variances = np.bincount(domains, deviations**2) / (sizes * np.maximum(sizes - 1, 1))
        return wald(means[:, None], variances[:, None], quantile(level, sizes - 1))

    totals, covariances = design.covariances(deviations[:, None], references(len(sizes)))
    if design.sample.fractions.any():
        totals += design.restored((scores**2 - scrambling.squares(answers))[:, None])
    reach = quantile(level, design.degrees_of_freedom)
    return wald(
        means[:, None], totals / sizes[:, None] ** 2, reach, correlations_of(totals, covariances)
    )
