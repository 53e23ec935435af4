"""What is reported of a regression. Each `Inferred` is of one quantity."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from veilstat.inference.fit import Fit
from veilstat.inference.intervals import Inferred
from veilstat.inference.search import Search
from veilstat.numerics.arrays import Floats
from veilstat.numerics.model_matrix import Column
from veilstat.randomized.regression.diagnosis import Flatness
from veilstat.randomized.regression.effects import Effect
from veilstat.randomized.regression.estimators import Estimator, Reason
from veilstat.randomized.regression.parts import REGRESSIONS, Role
from veilstat.randomized.regression.term_tests import TermTest


class Coefficient(NamedTuple):
    role: Role
    equation: str
    column: Column
    inferred: Inferred

    @property
    def name(self) -> str:
        if self.role not in REGRESSIONS:
            return self.equation
        return f"{self.equation}: {self.column.name}" if self.equation else self.column.name


def covariance_of(coefficients: Sequence[Coefficient], fit: Fit, gradients: Floats) -> Floats:
    """(Q, Q): the fit's correlations, at the standard errors that are reported.

    Those may be larger than the fit's own, as under a penalty. Only the direction of each of the
    gradients (Q, p) matters.
    """
    own = gradients @ fit.covariance @ gradients.T
    errors = np.array([each.inferred.errors for each in coefficients], float)
    sizes = np.sqrt(own.diagonal().clip(0))
    scales = errors / np.where(sizes > 0, sizes, np.inf)
    covariance = (own + own.T) / 2 * np.outer(scales, scales)
    np.fill_diagonal(covariance, errors**2)
    return np.asarray(covariance)


@dataclass(frozen=True)
class Predicted:
    """Of one thing that the model predicts, such as the chance of the trait."""

    name: str
    role: Role
    mean: Inferred
    effects: list[tuple[Effect, Inferred]] = field(default_factory=list)
    at_settings: list[Inferred] = field(default_factory=list)


@dataclass(frozen=True)
class Regression:
    estimator: Estimator
    reason: Reason
    information: float
    """For each slope of the trait."""
    log_likelihood: float
    """Without any penalty, and NaN for least squares."""
    search: Search
    flatness: Flatness
    coefficients: list[Coefficient]
    covariance: Floats
    """Of the `coefficients`, and NaN for those without a standard error."""
    predicted: list[Predicted]
    variation: dict[str, Inferred] = field(default_factory=dict)
    tests: list[TermTest] = field(default_factory=list)
    refitted: bool = False
    """Whether the covariance is that of refits under replicate weights."""
    groups_miss_rate: bool = False
    """Whether the design's rate rests on the shape of the model, if on anything."""

    @property
    def lacks_rate(self) -> bool:
        """Whether the predictors too have failed to identify a rate that the groups miss."""
        rates = (each.mean.values for each in self.predicted if each.role == "rate")
        return self.groups_miss_rate and any(map(np.isnan, rates))

    @property
    def identified(self) -> bool:
        """False if a mean differs between fits that are equally good."""
        if self.lacks_rate:
            return False
        return self.flatness == "step" or not any(
            each.mean.free for each in self.predicted if each.role != "outcome"
        )

    @property
    def without_variation(self) -> bool:
        """Whether there is a random intercept whose SD is estimated at 0."""
        sd = self.variation.get("random_intercept_sd")
        return sd is not None and bool(sd.values == 0)
