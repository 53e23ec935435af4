"""Fit a regression and report on it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from veilstat.numerics.arrays import Progress, no_progress
from veilstat.numerics.model_matrix import Column
from veilstat.numerics.profile import linear
from veilstat.randomized.regression.diagnosis import Finding, diagnose
from veilstat.randomized.regression.effects import Effect, Predictor, Setting
from veilstat.randomized.regression.intervals import Inference, Inferred
from veilstat.randomized.regression.maximum import highest, settled
from veilstat.randomized.regression.models import Model, build_model
from veilstat.randomized.regression.normality import require_normal_errors
from veilstat.randomized.regression.parts import Role
from veilstat.randomized.regression.problem import Problem
from veilstat.randomized.regression.search import refit
from veilstat.randomized.regression.term_tests import TermTest, fit_submodels, term_tests
from veilstat.randomized.regression.uncertainty import Uncertainty

_NO_SD, _UNBOUNDED_SD = 1e-2, 10.0
_LATENT_VARIANCE = {"logit": math.pi**2 / 3, "probit": 1.0, "cloglog": math.pi**2 / 6}


class Coefficient(NamedTuple):
    role: Role
    equation: str
    column: Column
    inferred: Inferred

    @property
    def name(self) -> str:
        return coefficient_name(self.role, self.equation, self.column)


def coefficient_name(role: Role, equation: str, column: Column) -> str:
    if role in ("trait", "rate", "outcome"):
        return f"{equation}: {column.name}" if equation else column.name
    return equation or role


@dataclass(frozen=True)
class Regression:
    log_likelihood: float
    parameter_count: int
    coefficients: list[Coefficient]
    variation: dict[str, Inferred]
    prevalence: dict[str, Inferred]
    rate: Inferred | None
    effects: list[Effect]
    predictions: dict[str, list[Inferred]]
    """For each target, at each setting."""
    tests: list[TermTest]
    findings: list[Finding]
    intervals: str
    """As asked, except that `auto` becomes `profile` on the boundary of several equations."""
    starts: int
    other_maxima: list[float]

    @property
    def without_variation(self) -> bool:
        """Whether there is a random intercept whose SD is estimated at 0."""
        sd = self.variation.get("random_intercept_sd")
        return sd is not None and sd.estimate == 0


def fit_regression(
    problem: Problem,
    *,
    level: float = 0.95,
    intervals: str = "auto",
    settings: Sequence[Setting] = (),
    tests: bool = False,
    progress: Progress = no_progress,
) -> Regression:
    model = build_model(problem.collapsed())
    progress(0.1)
    model, found = settled(model, highest(model))
    progress(0.3)
    tested = []
    if tests:
        submodels = fit_submodels(model, found, lambda share: progress(0.3 + 0.4 * share))
        # A smaller model that fits better has found a maximum that the search missed.
        top = found.best.value[0]
        if higher := [each.parameters for each in submodels.values() if each.value > top]:
            model, found = settled(model, refit(model.likelihood, found, np.array(higher)))
        tested = term_tests(model, found, submodels)

    uncertainty = Uncertainty.at(model.likelihood, found.best, model.problem)
    if "log_sd" in model.parts:
        require_normal_errors(model, found.best, max(uncertainty.mean_design_effect, 1))
    findings = diagnose(model, found.best.parameters[0], uncertainty)
    if intervals == "auto" and findings and _has_several_equations(model):
        intervals = "profile"
    inference = Inference(model, found, uncertainty, level, intervals)
    coefficients = _coefficients(inference, findings)
    progress(0.8)
    predictors = [Predictor(inference, target, findings) for target in model.targets]
    summaries = [(each.target, *each.mean_and_effects()) for each in predictors]
    rivals = found.maxima[1:]
    return Regression(
        log_likelihood=float(found.best.value[0]),
        parameter_count=len(model.start),
        coefficients=coefficients,
        variation=_variation(inference),
        prevalence={target.name: mean for target, mean, _ in summaries if target.role == "trait"},
        rate=next((mean for target, mean, _ in summaries if target.role == "rate"), None),
        effects=[effect for _, _, effects in summaries for effect in effects],
        predictions={
            p.target.name: p.predictions(settings) for p in predictors if p.target.role != "rate"
        },
        tests=tested,
        findings=findings,
        intervals=intervals,
        starts=found.starts,
        other_maxima=rivals.value[rivals.converged].tolist(),
    )


def _has_several_equations(model: Model) -> bool:
    """Then a boundary holds still what the other estimates would trade off against, and the
    curvature understates their errors. In one equation, separation only sets some rows aside."""
    return sum(len(part.equations) for role, part in model.parts.items() if role != "sd") > 1


def _coefficients(inference: Inference, findings: Sequence[Finding]) -> list[Coefficient]:
    size = len(inference.parameters)
    parts = [part for role, part in inference.model.parts.items() if role not in ("sd", "log_sd")]
    labels = [
        (part, equation, column)
        for part in parts
        for equation in part.equations
        for column in part.coding.columns
    ]
    # Where all chances are 0 or 1, a profile has a peak for each way to split the respondents.
    stuck = {(f.role, f.equation) for f in findings if f.cause in ("at_zero", "at_one", "step")}
    inferred = inference.of_contrasts(
        np.concatenate([part.contrasts(size).reshape(-1, size) for part in parts]),
        np.array([0.0 if column.term else part.origin for part, _, column in labels]),
        np.array([(p.role, e) in stuck and len(p.coding.columns) > 1 for p, e, _ in labels]),
    )
    return [
        Coefficient(part.role, equation, column, each)
        for (part, equation, column), each in zip(labels, inferred, strict=True)
    ]


def _variation(inference: Inference) -> dict[str, Inferred]:
    parts, size = inference.model.parts, len(inference.parameters)
    if "log_sd" in parts:
        offset = math.log(parts["outcome"].unit)
        (log_sd,) = inference.of_contrasts(parts["log_sd"].contrasts(size)[0], offset)
        return {"residual_sd": log_sd.exp()}
    if "sd" not in parts:
        return {}
    sd, latent = _random_intercept_sd(inference), _LATENT_VARIANCE[inference.model.problem.link]
    estimate, lower, upper = (
        1 - latent / (x * x + latent) for x in (sd.estimate, sd.lower, sd.upper)
    )
    error = sd.se * 2 * sd.estimate * (1 - estimate) ** 2 / latent
    correlation = Inferred(estimate, error, lower, upper, sd.profiled)
    return {"random_intercept_sd": sd, "intraclass_correlation": correlation}


def _random_intercept_sd(inference: Inference) -> Inferred:
    """Wald's interval where the SD is well clear of 0, and otherwise the profile's."""
    part, uncertainty = inference.model.parts["sd"], inference.uncertainty
    contrast = part.contrasts(len(inference.parameters))[0]
    sd, error = inference.parameters[part.span.start], uncertainty.standard_errors(contrast)[0]
    free = uncertainty.free(contrast)[0]
    clear = error < 0.25 * sd or (inference.method == "wald" and sd > _NO_SD)
    if clear and not free and inference.method != "profile":
        ratio = np.exp(min(inference.quantile * error / sd, 700))
        return Inferred(sd, error, sd / ratio, sd * ratio, False)
    # The likelihood is even in the SD, so a search that starts at 0 would not move.
    start = inference.parameters + max(0.3 - sd, 0) * contrast[0]
    ends = inference.profile(linear(contrast), contrast, (0.0, _UNBOUNDED_SD), start=start)[:, 0]
    if free or sd < _NO_SD:
        sd, error = (0.0 if sd < _NO_SD else np.nan), np.nan
    return Inferred(sd, error, max(ends[0], 0), ends[1], True)
