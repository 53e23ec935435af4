"""How well a model fits a table."""

from dataclasses import dataclass

import numpy as np

from veilstat.inference.tests import chi_squared, g_squared, pearson
from veilstat.numerics.arrays import Bools, Floats
from veilstat.randomized.loglinear.fit import TableFit
from veilstat.randomized.loglinear.layout import SKIPPED, Layout
from veilstat.randomized.loglinear.likelihood import TableEvaluator
from veilstat.randomized.loglinear.products import MOST_SLOPES
from veilstat.survey.variance import Domains

MOST_PROFILES = 2**18
"""A layout with more profiles than this is never written out in full."""
_MOST_SCORES = 2_000_000
_CONTRASTS = 48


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
    design_aic: float
    """Lumley and Scott's (2015), which counts each parameter by its design effect."""


def expected_counts(evaluator: TableEvaluator, counts: Floats, parameters: Floats) -> Floats:
    """(D, rows), for counts (D, rows) and their parameters (D, p)."""
    layout = evaluator.layout
    return evaluator.answer_probabilities(parameters) * layout.sizes(counts)[:, layout.subsample]


def goodness_of_fit(table: TableFit) -> Goodness:
    fit, counts, size = table.fit, table.counts, table.evaluator.model.size
    expected = expected_counts(table.evaluator, counts[None], fit.point[None])[0]
    df = int(free_profiles(table.evaluator).sum()) - size
    effect = 1.0 if fit.sampled is None else _design_effect(table, fit.sampled)
    test = chi_squared(float(pearson(counts, expected)), df, effect, fit.degrees_of_freedom)
    g2 = float(g_squared(counts, expected)) / effect
    aic, bic = -2 * fit.value + size * np.array([2 * fit.mean_design_effect, np.log(counts.sum())])
    if fit.sampled is None:
        return Goodness(test.statistic, g2, df, test.p_value, aic, bic, np.nan, np.nan)
    return Goodness(test.statistic, g2, df, test.p_value, np.nan, np.nan, effect, aic)


def _design_effect(table: TableFit, sampled: Domains) -> float:
    """Rao and Scott's divisor for χ²: the mean design effect of what the model leaves over.

    That is the contrasts of the counts which are uncorrelated with the subsamples' sizes and with
    the scores. A fixed sample of them stands in for many.
    """
    whole, point = completed(table.evaluator), table.fit.point[None]
    if whole is None or whole.layout.rows * point.size > _MOST_SCORES:
        return float(sampled.kish[0])
    layout, places = whole.layout, table.evaluator.layout.places(whole.model.designs)
    counts = np.bincount(places, table.counts, layout.rows).astype(float)
    expected = expected_counts(whole, counts[None], point)[0]
    sizes, root = np.maximum(layout.sizes(expected[None]), 1e-300), np.sqrt(expected)

    def centred(values: Floats) -> Floats:
        means = layout.sizes(values * expected) / sizes
        return np.asarray((values - means[:, layout.subsample]) * root)

    spanned = _basis(centred(whole.scores(point)[0]))
    random = np.random.default_rng(0).normal(size=(_CONTRASTS, layout.rows))
    left = centred(random / np.maximum(root, 1e-6))
    contrasts = _basis(left - (left @ spanned.T) @ spanned) / np.maximum(root, 1e-6)
    if not len(contrasts):
        return float(sampled.kish[0])
    # The contrasts are mostly the devices' noise, which a finite population does not reduce.
    variances = sampled.with_replacement().covariances(contrasts.T[places])[0]
    return max(float(variances.mean()), 1e-6)


def _basis(vectors: Floats) -> Floats:
    """Orthonormal rows that span the same space."""
    _, lengths, directions = np.linalg.svd(vectors, full_matrices=False)
    return np.asarray(directions[lengths > 1e-7])


def completed(evaluator: TableEvaluator) -> TableEvaluator | None:
    """The model on every profile of the same subsamples, or None if those are too many."""
    model, layout = evaluator.model, evaluator.layout
    profiles = layout.profiles(model.designs).sum()
    if profiles > MOST_PROFILES or profiles * model.size > MOST_SLOPES:
        return None
    return TableEvaluator(model, Layout.complete(model.designs, layout.groups))


def producible(evaluator: TableEvaluator) -> Bools:
    """(rows,): whether anybody could give those answers. Direct questions rule some out."""
    model = evaluator.model
    rates = np.full((1, len(model.protection)), 0.5)
    chances = evaluator.observe(model.possible[None].astype(float), rates)
    return chances.ravel() > 0


def free_profiles(evaluator: TableEvaluator) -> Floats:
    """(subsamples,): the degrees of freedom of each, before any parameter takes one."""
    model, layout = evaluator.model, evaluator.layout
    profiles: Floats = layout.profiles(model.designs).astype(float)
    if len(model.zeros) and (whole := completed(evaluator)):
        profiles = whole.layout.sizes(producible(whole)[None].astype(float))[0]
    return profiles - 1


def capacity(evaluator: TableEvaluator) -> int:
    """The most parameters that the table can carry.

    Those who skipped a question repeat a margin of what the others tell, so they add none.
    """
    free, groups = free_profiles(evaluator), evaluator.layout.groups
    whole = (groups != SKIPPED).all(axis=1)
    if whole.any():
        return int(free[whole].sum())
    return int(min(free.sum(), np.prod([each.answers for each in evaluator.model.designs]) - 1))
