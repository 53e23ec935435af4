"""A model's highest maximum: the general search, and what the model's form adds to it."""

from dataclasses import replace

import numpy as np

from veilstat.errors import FitError
from veilstat.numerics.arrays import Floats
from veilstat.randomized.regression.emissions import SMALLEST_LOG_SD
from veilstat.randomized.regression.models import Model
from veilstat.randomized.regression.random_intercept import LARGEST_SD, RandomIntercept
from veilstat.randomized.regression.search import RIVAL, Found, off_the_edge, refit, search
from veilstat.randomized.regression.sparse_levels import level_starts
from veilstat.randomized.regression.thresholds import step_starts

# In the log-likelihood, at the highest maximum and at its rivals.
_QUADRATURE_ERROR, _RIVAL_ERROR = 1e-4, 0.05
_MOST_NODES = 1000
_LEVEL_ROUNDS = 3
_FAR = 5.0


def highest(model: Model) -> Found:
    found = search(model.likelihood, model.start)
    for _ in range(_LEVEL_ROUNDS):
        if not len(starts := level_starts(model, found.best)):
            break
        found = refit(model.likelihood, found, starts)
    if not found.firm and len(starts := step_starts(model, found)):
        found = refit(model.likelihood, found, starts)
    if not found.firm and model.problem.rate and np.abs(found.best.parameters).max() > _FAR:
        found = off_the_edge(model.likelihood, model.start, found)
    return found


def settled(model: Model, found: Found) -> tuple[Model, Found]:
    """With the quadrature, if any, fine enough. Raises FitError unless the fit converged."""
    if isinstance(model.likelihood, RandomIntercept):
        likelihood, found = _integrated(model.likelihood, model.start, found)
        model = replace(model, likelihood=likelihood)
    log_sd = model.parts.get("log_sd")
    if log_sd and found.best.parameters[0, log_sd.span.start] < SMALLEST_LOG_SD + 2:
        raise FitError(
            "exact_fit",
            "The predictors and the true status give the outcome exactly, so the likelihood of a "
            "linear model has no maximum.",
            "Use the `logistic` family for a yes or no outcome, or remove the predictor that "
            "repeats the outcome.",
            "/outcome",
        )
    if not found.best.converged[0]:
        raise FitError(
            "not_converged",
            "The search did not reach a maximum of the likelihood.",
            "Use fewer predictors, merge rare categories, and check for extreme values.",
            "/predictors",
        )
    return model, found


def _integrated(
    likelihood: RandomIntercept, neutral: Floats, found: Found
) -> tuple[RandomIntercept, Found]:
    while not _accurate(likelihood, found):
        likelihood = likelihood.finer()
        if len(likelihood.grid.nodes) > _MOST_NODES:
            raise FitError(
                "quadrature_failed",
                "The integral over the random intercept could not be made accurate.",
                "With so many answers of each person, use the person as a predictor or as "
                "`clusters` instead.",
                "/random_intercept",
            )
        # A coarse grid has false maxima at a large SD, which may have crowded out the true one.
        found = refit(likelihood, found, None if found.firm else neutral[None])
    sd = found.maxima.parameters[0, likelihood.sd]
    if abs(sd) > LARGEST_SD:
        raise FitError(
            "random_intercept_unbounded",
            "The answers fit best if each person's true status is all but the same on every "
            "question, so the random intercept's SD and the coefficients have no finite estimate.",
            "Leave out `random_intercept`. In long data, name the person in `clusters`.",
            "/random_intercept",
        )
    if sd < 0:
        found.maxima.parameters[:, likelihood.sd] *= -1
        found = refit(likelihood, found)
    # The end of an interval must not come to rest against the wall.
    return replace(likelihood, wall=np.inf), found


def _accurate(likelihood: RandomIntercept, found: Found) -> bool:
    high = found.maxima[found.maxima.value >= found.maxima.value[0] - RIVAL]
    errors = np.abs(likelihood.finer().values(high.parameters) - high.value)
    return bool(
        errors[0] < _QUADRATURE_ERROR + 1e-9 * abs(high.value[0]) and errors.max() < _RIVAL_ERROR
    )
