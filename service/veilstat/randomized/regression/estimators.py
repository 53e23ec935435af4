"""Fitting a regression: by maximum likelihood where the data carry it, and else with a penalty.

A wrong answer costs a randomized response only so much. So in a small sample the highest maximum is
often a step from 0 to 1 that fits the noise, and χ² cut-offs mean nothing there.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from veilstat.errors import FitError
from veilstat.inference.fit import Fit
from veilstat.inference.intervals import RIVAL
from veilstat.inference.likelihood import Likelihood, Penalised
from veilstat.inference.search import (
    FIRST_ROUND_ALONE,
    Effort,
    NotConvergedError,
    Search,
    find_maximum,
)
from veilstat.numerics.arrays import Floats
from veilstat.randomized.prevalence.intervals import variances_of
from veilstat.randomized.prevalence.tabulation import Tabulation
from veilstat.randomized.regression.emissions import SMALLEST_LOG_SD
from veilstat.randomized.regression.models import RowModel, build_linear_model, build_model
from veilstat.randomized.regression.normality import require_normal_errors
from veilstat.randomized.regression.penalty import mean_products, prior_precision
from veilstat.randomized.regression.problem import Problem
from veilstat.randomized.regression.random_intercept import LARGEST_SD, RandomIntercept
from veilstat.randomized.regression.starts import MANY_PARAMETERS, RowStarts

Estimator = Literal["maximum_likelihood", "penalised", "linear"]
Reason = Literal[
    "requested",
    "no_predictors",
    "enough_information",
    "little_information",
    "small_category",
    "weak_maximum",
    "list",
]

ENOUGH_A_SLOPE = 10.0
"""With this much information for each slope, maximum likelihood found 5% to 6% of null effects."""
# The data must have this many times the prior's information, in every direction.
_DOMINANCE = 5.0
# A penalised fit's variances go as 1 / prevalence², so Satterthwaite's degrees of freedom are half
# the information on its logit. The prior adds these. Normal quantiles find 8% of null effects.
_LEAST_DF = 5.0
# Evaluations times the likelihood's extent: about a second of one core.
_SEARCH = 2e7
# In the log-likelihood, at the highest maximum and at its rivals.
_QUADRATURE_ERROR, _RIVAL_ERROR = 1e-4, 0.05
_MOST_NODES = 1000


class Evidence(NamedTuple):
    """What the answers say of the trait, before any predictor is looked at."""

    information: float
    """On the prevalence's logit. For a direct question, about the number of events."""
    design_effect: float

    @classmethod
    def of(cls, margins: Sequence[Tabulation], *, pooled: bool) -> "Evidence":
        """The least among the questions and their classes, or the sum where those are `pooled`."""
        information, effects = [], []
        for margin in margins:
            block = margin.blocks[0]
            own = np.flatnonzero(np.array(block.mixture.estimands) == "prevalence")
            shares, effect = block.best.values[0, own], variances_of(margin)[2][0, own]
            variances = margin.plain_variances([block.best.influence])[0, own] * effect
            information.append(
                np.nan_to_num((shares * (1 - shares)) ** 2 / (variances + 1e-300)).min()
            )
            effects.append(effect.mean())
        return cls(float(sum(information) if pooled else min(information)), float(np.mean(effects)))


@dataclass(frozen=True)
class Estimated:
    model: RowModel
    fit: Fit
    estimator: Estimator
    reason: Reason
    information: float
    """For each slope of the trait."""
    null_covariance: Floats | None = None
    """(p, p): in a penalised fit, that of the trait's slopes if none had an effect."""

    def doubt(self, contrasts: Floats) -> Floats:
        """(Q,): what a slope's variance lacks of the one that it would have without effects.

        With little information the mode often lies on a bump of the noise, where the likelihood is
        far sharper than around it. Its curvature alone covers large slopes 70% of the time.
        """
        if self.null_covariance is None:
            return np.zeros(len(contrasts))
        null = np.vecdot(contrasts @ self.null_covariance, contrasts)
        return np.asarray(np.maximum(null - self.fit.variances(contrasts), 0))


def estimate(problem: Problem, asked: str, evidence: Evidence) -> Estimated:
    slopes = len(problem.trait.columns) - 1
    if problem.outcome is not None:
        status = problem.questions[0].name
        slopes += sum(status in column.term for column in problem.outcome.coding.columns)
    if problem.person is not None:
        # A random intercept flattens the slopes that the answers show, and makes them alike.
        evidence = evidence._replace(information=evidence.information / 2)
    information = evidence.information / slopes if slopes else np.nan
    if asked == "linear":
        model = build_linear_model(problem)
        return Estimated(*_fitted(model, FIRST_ROUND_ALONE), "linear", "requested", information)

    model = build_model(problem)
    reason: Reason = "requested"
    if asked == "maximum_likelihood" or not problem.has_predictors:
        reason = reason if asked == "maximum_likelihood" else "no_predictors"
        fitted = _fitted(model, full_effort(model))
        return Estimated(*fitted, "maximum_likelihood", reason, information)
    if asked == "auto" and information < ENOUGH_A_SLOPE:
        reason = "little_information"
    elif asked == "auto":
        prior = _DOMINANCE * prior_precision(model, robust=False)
        reason = "small_category"
        if _is_positive(_slopes_of_trait(model, -prior, evidence)):
            reason = "weak_maximum"
            if found := _dominant_fit(model, prior * evidence.design_effect):
                return Estimated(*found, "maximum_likelihood", "enough_information", information)

    # Weights sum to the number of people and not to the effective size, so the penalty is raised.
    precision = evidence.design_effect * prior_precision(model, robust=True)
    model, fit = _fitted(model, FIRST_ROUND_ALONE, precision)
    fit = replace(
        fit,
        penalty_variance=evidence.design_effect * precision,
        information_df=_LEAST_DF + evidence.information / 2,
    )
    null = np.zeros(precision.shape)
    part, own = (
        model.parts["trait"],
        _slopes_of_trait(model, precision / evidence.design_effect, evidence),
    )
    for start in range(part.span.start, part.span.stop, len(own) + 1):
        slopes_of = slice(start + 1, start + 1 + len(own))
        null[slopes_of, slopes_of] = np.linalg.inv(own)
    return Estimated(model, fit, "penalised", reason, information, null)


def full_effort(model: RowModel) -> Effort:
    """For a maximum of the likelihood that was asked for, whatever the data."""
    size = model.likelihood.extent + len(model.start) ** 3 / 100
    # A random start of a wide model ends on a plateau, after hundreds of dear iterations.
    count = 24 if len(model.start) <= MANY_PARAMETERS else 0
    return Effort(_SEARCH / size, least=count, most=count)


def _slopes_of_trait(model: RowModel, prior: Floats, evidence: Evidence) -> Floats:
    """The information on one equation's slopes if none had an effect, plus that of a `prior`."""
    block = model.blocks[0]
    own = slice(1, len(block.columns))
    products = mean_products([block], model.problem)
    centred = products[own, own] - np.outer(products[0, own], products[0, own])
    return np.asarray(evidence.information * centred + prior[own, own])


def _dominant_fit(model: RowModel, prior: Floats) -> tuple[RowModel, Fit] | None:
    """Maximum likelihood, if all starts agree on a maximum with more information than the prior."""
    with suppress(FitError):
        model, fit = _fitted(model, FIRST_ROUND_ALONE)
        if fit.search.local_maxima == 1 and _is_positive(fit.search.maximum.information[0] - prior):
            return model, fit
    return None


def _is_positive(matrix: Floats) -> bool:
    return bool(np.linalg.eigvalsh(matrix).min(initial=1) > 0)


def _fitted(
    model: RowModel, effort: Effort, precision: Floats | None = None
) -> tuple[RowModel, Fit]:
    """With the quadrature, if any, fine enough. Raises FitError unless there is a sound maximum."""

    def objective(likelihood: Likelihood) -> Likelihood:
        return likelihood if precision is None else Penalised(likelihood, precision)

    try:
        search = find_maximum(objective(model.likelihood), RowStarts(model, precision), effort)
    except NotConvergedError as error:
        _refuse_exact_fit(model, error.point)
        raise
    while isinstance(mixed := model.likelihood, RandomIntercept):
        if _is_accurate(objective(mixed.finer()), search):
            _refuse_unbounded_sd(search.maximum.parameters[0, mixed.sd])
            # The end of an interval must not come to rest against the wall.
            model = replace(model, likelihood=replace(mixed, wall=np.inf))
            break
        model, hints = replace(model, likelihood=_finer(mixed)), search.maximum.parameters
        if search.local_maxima > 1 or abs(hints[0, mixed.sd]) > 3:
            # A coarse grid has false maxima at a large SD, which may have crowded out the true one.
            hints = np.vstack([hints, search.rivals.parameters, model.start])
        refined = find_maximum(
            objective(model.likelihood), RowStarts(model, precision, hints), FIRST_ROUND_ALONE
        )
        search = replace(refined, starts=search.starts, is_single=search.is_single)
    fit = Fit(
        objective(model.likelihood), RowStarts(model, precision), search, model.problem.sampled
    )
    if "log_sd" in model.parts:
        _refuse_exact_fit(model, fit.point)
        require_normal_errors(model, fit)
    return model, fit


def _is_accurate(finer: Likelihood, search: Search) -> bool:
    close = search.rivals.value >= search.maximum.value - RIVAL
    points = np.vstack([search.maximum.parameters, search.rivals.parameters[close]])
    errors = np.abs(
        finer.values(points) - np.append(search.maximum.value, search.rivals.value[close])
    )
    tolerance = _QUADRATURE_ERROR + 1e-9 * abs(search.maximum.value[0])
    return bool(errors[0] < tolerance and errors.max() < _RIVAL_ERROR)


def _finer(likelihood: RandomIntercept) -> RandomIntercept:
    if len(likelihood.finer().grid.nodes) > _MOST_NODES:
        raise FitError(
            "quadrature_failed",
            "The integral over the random intercept could not be made accurate.",
            "With so many answers of each person, use the person as a predictor or as "
            "`clusters` instead.",
            "/random_intercept",
        )
    return likelihood.finer()


def _refuse_unbounded_sd(sd: float) -> None:
    if abs(sd) > LARGEST_SD:
        raise FitError(
            "random_intercept_unbounded",
            "The answers fit best if each person's true status is all but the same on every "
            "question, so the random intercept's SD and the coefficients have no finite estimate.",
            "Leave out `random_intercept`. In long data, name the person in `clusters`.",
            "/random_intercept",
        )


def _refuse_exact_fit(model: RowModel, point: Floats) -> None:
    part = model.parts.get("log_sd")
    if part and point[part.span.start] < SMALLEST_LOG_SD + 2:
        raise FitError(
            "exact_fit",
            "The predictors and the true status give the outcome exactly, so the likelihood of a "
            "linear model has no maximum.",
            "Use the `logistic` family for a yes or no outcome, or remove the predictor that "
            "repeats the outcome.",
            "/outcome",
        )
