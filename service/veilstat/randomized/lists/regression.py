"""A list experiment's regression under each estimator."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from veilstat.inference.tests import Test
from veilstat.numerics.arrays import Progress
from veilstat.randomized.lists.binomial import binomial_test, fit_binomial
from veilstat.randomized.lists.linear import fit_linear
from veilstat.randomized.lists.problem import ListProblem
from veilstat.randomized.lists.scores import fit_on_scores
from veilstat.randomized.regression.effects import Setting
from veilstat.randomized.regression.estimators import Estimated
from veilstat.randomized.regression.fit import conclude
from veilstat.randomized.regression.starts import MANY_PARAMETERS
from veilstat.randomized.regression.summary import Coefficient, Regression

MOST_PROFILED = 20_000
"""With more people, the logit on scores has Wald's intervals unless others are asked for."""


@dataclass(frozen=True)
class Asked:
    level: float
    intervals: str
    settings: Sequence[Setting]
    tests: bool
    progress: Progress

    def of(self, estimated: Estimated, intervals: str | None = None) -> Regression:
        given = self.level, intervals or self.intervals, self.settings
        return conclude(estimated, *given, tests=self.tests, progress=self.progress)


def by_least_squares(
    lists: ListProblem, estimator: str, asked: Asked, *, is_complex: bool
) -> tuple[Regression, list[Coefficient]]:
    """The regression, and the coefficients that give its odds ratios.

    Marginal effects are always the linear model's: the logit's found up to 7% of null ones.
    """
    linear = fit_linear(lists)
    is_logit = estimator == "penalised"
    # Least squares is quadratic, so its profile intervals are Wald's.
    plain = replace(asked, tests=asked.tests and not is_logit).of(linear.estimated, "wald")
    predicted = [
        replace(
            each,
            mean=each.mean.clipped(),
            at_settings=[x.clipped() for x in each.at_settings],
        )
        for each in plain.predicted
    ]
    plain = replace(
        plain, predicted=predicted, reason="list" if estimator == "auto" else "requested"
    )
    if estimator == "linear" or not (is_logit or lists.problem.trait.terms):
        return plain, []

    logit = fit_on_scores(lists, linear, is_complex=is_complex)
    is_small = lists.problem.rows <= MOST_PROFILED and len(logit.fit.point) <= MANY_PARAMETERS
    method = asked.intervals if asked.intervals != "auto" else "profile" if is_small else "wald"
    without_means = replace(logit, model=replace(logit.model, targets=()))
    found = replace(asked, tests=asked.tests and is_logit).of(without_means, method)
    if not is_logit:
        return plain, found.coefficients
    means = replace(asked, tests=False).of(logit, "auto").predicted
    pairs = zip(means, plain.predicted, strict=True)
    predicted = [replace(own, effects=other.effects) for own, other in pairs]
    return replace(found, predicted=predicted, log_likelihood=np.nan), found.coefficients


def by_likelihood(
    lists: ListProblem, rates: tuple[str, ...], asked: Asked
) -> tuple[Regression, Test | None]:
    """The binomial model and its test, which one control item cannot fail."""
    lists = replace(lists, problem=lists.problem.collapsed())
    estimated = fit_binomial(lists, rates)
    without_prior = estimated.model.likelihood.values(estimated.fit.point[None])[0]
    found = replace(asked.of(estimated), log_likelihood=without_prior)
    return found, binomial_test(lists) if lists.answers.control_items > 1 else None
