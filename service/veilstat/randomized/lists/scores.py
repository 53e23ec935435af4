"""Odds ratios from a list experiment, with no model of its control items.

The linear model gives each row a score whose mean is its chance of the trait. A logistic curve is
fitted to the scores by penalised least squares: without the prior, the best curve is often a step.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from veilstat.inference.fit import Fit
from veilstat.inference.likelihood import Penalised
from veilstat.inference.search import FIRST_ROUND_ALONE, find_maximum
from veilstat.numerics.arrays import Floats
from veilstat.randomized.lists.formula import Dual, Formula
from veilstat.randomized.lists.linear import LinearFit
from veilstat.randomized.lists.problem import ListProblem, standardised_prior, targets_of
from veilstat.randomized.regression.estimators import Estimated
from veilstat.randomized.regression.likelihood import Independent
from veilstat.randomized.regression.models import RowModel
from veilstat.randomized.regression.starts import RowStarts

SLOPE_SD = 1.0
"""For each SD of a predictor. With 2.5, up to 8% of null effects were found."""
_INTERCEPT_SD = 10.0


def fit_on_scores(lists: ListProblem, linear: LinearFit, *, is_complex: bool) -> Estimated:
    problem, block = lists.problem, linear.estimated.model.blocks[0]
    is_short, shares = lists.answers.arms == 0, problem.row_shares
    compared = lists.long_lists + is_short
    long = (lists.long_lists @ shares / (compared @ shares))[:, None]
    noise = compared * linear.residuals * (lists.long_lists - long) / (long * (1 - long))
    people = compared @ shares * problem.rows
    variances = noise**2 @ shares * problem.rows / (people - len(block.columns))
    data = [*(linear.fitted + noise), *(compared / variances[:, None])]

    def likelihood_of(*, is_exact: bool) -> Independent:
        def log_density(predictors: Sequence[Dual], data: Floats) -> Dual:
            total = Dual(np.zeros(1), predictors[0].order)
            for predictor, scores, precisions in zip(predictors, *np.split(data, 2), strict=True):
                residual = predictor.logistic() - scores
                residual = residual if is_exact else replace(residual, second={})
                total += residual * residual * (-0.5 * precisions)
            return total

        return Independent(Formula.of(log_density, [block], data, is_log=True), problem.weights)

    size, sampled, effect = block.part.span.stop, None, 1.0
    if is_complex or len(lists.items) > 1:
        sampled = problem.sampled
        assert sampled is not None
        effects = sampled.covariance(noise.T).diagonal() / (noise**2 @ sampled.counts)
        # Weights sum to the number of people and not to the effective size.
        effect = max(float(effects.mean()), 1.0)
    precision = effect * standardised_prior(block, problem, size, SLOPE_SD, _INTERCEPT_SD)
    start = np.zeros((len(lists.items), len(block.columns)))
    start[:, 0] = -1
    model = RowModel(
        problem, (block,), likelihood_of(is_exact=True), tuple(targets_of(block)), start.ravel()
    )
    objective, starts = Penalised(model.likelihood, precision), RowStarts(model, precision)
    search = find_maximum(objective, starts, FIRST_ROUND_ALONE)
    # Standard errors are from Gauss and Newton's curvature, which the scores' noise does not move.
    expected = Penalised(likelihood_of(is_exact=False), precision)
    information = expected(search.maximum.parameters, np.arange(1))[2]
    search = replace(search, maximum=replace(search.maximum, information=information))
    fit = Fit(objective, starts, search, sampled, effect * precision)
    return Estimated(model, fit, "penalised", "requested", np.nan)
