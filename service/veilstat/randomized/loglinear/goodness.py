"""How well a model fits a table."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, fdtrc, xlogy

from veilstat.numerics.arrays import Bools, Floats
from veilstat.numerics.newton import Maximum
from veilstat.randomized.loglinear.layout import SKIPPED, Layout
from veilstat.randomized.loglinear.likelihood import Likelihood
from veilstat.randomized.loglinear.products import MOST_SLOPES
from veilstat.randomized.loglinear.weighting import Weighting

MOST_PROFILES = 2**18
"""A layout with more profiles than this is never written out in full."""
_MOST_SCORES = 2_000_000


@dataclass(frozen=True)
class Goodness:
    """With weights the two statistics are divided by `design_effect`, and AIC and BIC are NaN."""

    pearson: float
    g2: float
    df: int
    p_value: float
    aic: float
    bic: float
    design_effect: float


def expected_counts(likelihood: Likelihood, counts: Floats, parameters: Floats) -> Floats:
    """(D, rows), for counts (D, rows) and their parameters (D, p)."""
    layout = likelihood.layout
    return likelihood.answer_probabilities(parameters) * layout.sizes(counts)[:, layout.subsample]


def pearson(counts: Floats, expected: Floats) -> Floats:
    """(D,). A row that the layout leaves out adds its expected count, which the total supplies."""
    squares = ((counts - expected) ** 2 / np.maximum(expected, 1e-150)).sum(axis=1)
    statistics: Floats = squares + np.maximum(counts.sum(axis=1) - expected.sum(axis=1), 0)
    return statistics


def g_squared(counts: Floats, expected: Floats) -> Floats:
    """(D,): twice what a model that fits perfectly would gain."""
    gains: Floats = xlogy(counts, counts / np.maximum(expected, 1e-150)).sum(axis=1)
    return 2 * np.maximum(gains, 0)


def goodness_of_fit(
    likelihood: Likelihood, counts: Floats, maximum: Maximum, weighting: Weighting | None = None
) -> Goodness:
    """For counts (rows,) and their maximum, a batch of one."""
    expected = expected_counts(likelihood, counts[None], maximum.parameters)
    chi_squared = float(pearson(counts[None], expected)[0])
    g2 = float(g_squared(counts[None], expected)[0])
    size = likelihood.model.size
    df = int(free_profiles(likelihood).sum()) - size
    if weighting is None:
        deviance = -2 * float(maximum.value[0])
        aic, bic = deviance + 2 * size, deviance + size * np.log(counts.sum())
        p_value = chdtrc(df, chi_squared) if df > 0 else np.nan
        return Goodness(chi_squared, g2, df, p_value, aic, bic, 1.0)
    effect = _design_effect(likelihood, counts, maximum.parameters, weighting)
    denominator = df * weighting.sample.degrees_of_freedom
    p_value = fdtrc(df, denominator, chi_squared / effect / df) if df > 0 else np.nan
    return Goodness(chi_squared / effect, g2 / effect, df, p_value, np.nan, np.nan, effect)


def _design_effect(
    likelihood: Likelihood, counts: Floats, parameters: Floats, weighting: Weighting
) -> float:
    whole = completed(likelihood)
    if whole is None or whole.layout.rows * likelihood.model.size > _MOST_SCORES:
        return weighting.effect_of_weights
    places = likelihood.layout.places(likelihood.model.designs)
    counts = np.bincount(places, counts, whole.layout.rows).astype(float)
    expected, scores = expected_counts(whole, counts[None], parameters), whole.scores(parameters)
    return max(weighting.design_effect_of_fit(whole.layout, places, expected[0], scores[0]), 1e-12)


def completed(likelihood: Likelihood) -> Likelihood | None:
    """The model on every profile of the same subsamples, or None if those are too many."""
    model, layout = likelihood.model, likelihood.layout
    profiles = layout.profiles(model.designs).sum()
    if profiles > MOST_PROFILES or profiles * model.size > MOST_SLOPES:
        return None
    return Likelihood(model, Layout.complete(model.designs, layout.groups))


def producible(likelihood: Likelihood) -> Bools:
    """(rows,): whether anybody could give those answers. Direct questions rule some out."""
    model = likelihood.model
    rates = np.full((1, len(model.protection)), 0.5)
    chances = likelihood.observe(model.possible[None].astype(float), rates)
    return chances.ravel() > 0


def free_profiles(likelihood: Likelihood) -> Floats:
    """(subsamples,): the degrees of freedom of each, before any parameter takes one."""
    model, layout = likelihood.model, likelihood.layout
    profiles: Floats = layout.profiles(model.designs).astype(float)
    if len(model.zeros) and (whole := completed(likelihood)):
        profiles = whole.layout.sizes(producible(whole)[None].astype(float))[0]
    return profiles - 1


def capacity(likelihood: Likelihood) -> int:
    """The most parameters that the table can carry.

    Those who skipped a question repeat a margin of what the others tell, so they add none.
    """
    free, groups = free_profiles(likelihood), likelihood.layout.groups
    whole = (groups != SKIPPED).all(axis=1)
    if whole.any():
        return int(free[whole].sum())
    return int(min(free.sum(), np.prod([each.answers for each in likelihood.model.designs]) - 1))
