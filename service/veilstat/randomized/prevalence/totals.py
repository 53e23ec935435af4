"""Population totals: Horvitz and Thompson's (1952) weighted sums of unbiased scores."""

import numpy as np

from veilstat.inference.estimates import Estimates
from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.grouping import totals_by
from veilstat.numerics.student import quantile
from veilstat.randomized.designs import Scrambling
from veilstat.randomized.prevalence.tabulation import Tabulation
from veilstat.survey.sample import Sample
from veilstat.survey.variance import Domains


def carriers(table: Tabulation, level: float) -> tuple[Estimates, Floats]:
    """The people in each class (domains, classes), and each domain's population (domains,).

    Where the design estimates a rate, the scores are the moment estimate's linearised ones.
    """
    assert table.sampled is not None
    classes = table.blocks[0].mixture.prevalences
    scores, noises = [], []
    for block in table.blocks:
        sizes = block.likelihood.totals[:, None, None]
        influence = block.moment.influence[..., :classes] * sizes
        scores.append((block.moment.values[:, None, :classes] + influence).reshape(-1, classes))
        noises.append(block.noise(influence).reshape(-1, classes))
    found, populations = totals_of(table.sampled, np.vstack(scores), np.vstack(noises), level)
    once = table.people / table.sizes
    return found.transformed(once[:, None].__mul__, lambda _: once[:, None]), populations * once


def amounts(
    scrambling: Scrambling, answers: Floats, domains: Ints, sample: Sample, level: float
) -> tuple[Estimates, Floats]:
    """The same for the true amounts (domains, 1), from answers and domains (rows,)."""
    scores = scrambling.scores(answers)
    sampled = Domains(sample, None, domains, np.bincount(domains).astype(float))
    noise = scores**2 - scrambling.squares(answers)
    return totals_of(sampled, scores[:, None], noise[:, None], level)


def totals_of(
    sampled: Domains, scores: Floats, noise: Floats, level: float
) -> tuple[Estimates, Floats]:
    """From scores (cells, K), and the device's part of their squares."""
    count, mean_weights = len(sampled.sizes), (sampled.populations / sampled.sizes)[:, None]
    values = totals_by(scores, sampled.owners, count, sampled.counts) * mean_weights
    variances = sampled.total_variances(np.nan_to_num(scores))
    if sampled.sample.fractions.any():
        variances += sampled.restored(np.nan_to_num(noise)) * mean_weights**2
    # Where nobody has a score, the formula's variance of 0 would claim a certainty.
    is_empty = totals_by(np.abs(scores), sampled.owners, count, sampled.counts) < 1e-9
    errors = np.where(is_empty, np.nan, np.sqrt(variances))
    reach = quantile(level, sampled.degrees_of_freedom)[:, None]
    return Estimates.wald(np.where(is_empty, 0, values), errors, reach), sampled.populations
