"""Fit a regression by row, and draw its conclusions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from veilstat.errors import InputError
from veilstat.inference.estimates import Estimates
from veilstat.inference.intervals import Inference, Inferred
from veilstat.inference.quantities import Contrasts
from veilstat.inference.tests import profile_test, two_sided
from veilstat.numerics.arrays import Bools, Floats, Progress, no_progress
from veilstat.numerics.scaling import row_blocks
from veilstat.randomized.regression.diagnosis import Flatness, flatness_of
from veilstat.randomized.regression.effects import Setting, means_of
from veilstat.randomized.regression.estimators import Estimated, Evidence, estimate
from veilstat.randomized.regression.models import Target
from veilstat.randomized.regression.problem import Problem
from veilstat.randomized.regression.rates import groups_miss_rate
from veilstat.randomized.regression.starts import MANY_PARAMETERS
from veilstat.randomized.regression.summary import Coefficient, Predicted, Regression, covariance_of
from veilstat.randomized.regression.term_tests import term_tests

_NO_SD, _UNBOUNDED_SD = 1e-2, 10.0
_LATENT_VARIANCE = {"logit": math.pi**2 / 3, "probit": 1.0, "cloglog": math.pi**2 / 6}
# No likelihood here leaves its quadratic while its linear predictors move less than this.
_SHORT_REACH = 0.4


def fit_regression(
    problem: Problem,
    evidence: Evidence,
    *,
    estimator: str = "auto",
    level: float = 0.95,
    intervals: str = "auto",
    settings: Sequence[Setting] = (),
    tests: bool = False,
    progress: Progress = no_progress,
) -> Regression:
    problem = problem.collapsed()
    missed = groups_miss_rate(problem)
    if missed and estimator == "penalised":
        raise InputError(
            "rate_not_identified",
            f"The design's groups do not identify `{problem.kind_of_rate.name}` beside these "
            "predictors, so a penalised fit could report its prior as an estimate.",
            "Leave out `estimator`.",
            "/estimator",
        )
    estimated = estimate(problem, "maximum_likelihood" if missed else estimator, evidence)
    found = conclude(estimated, level, intervals, settings, tests=tests, progress=progress)
    return replace(found, groups_miss_rate=missed)


def conclude(
    estimated: Estimated,
    level: float,
    intervals: str,
    settings: Sequence[Setting] = (),
    *,
    tests: bool = False,
    progress: Progress = no_progress,
) -> Regression:
    """All that is reported of a fit."""
    model, fit, flatness = estimated.model, estimated.fit, flatness_of(estimated)
    progress(0.3)
    tested = term_tests(model, fit, lambda done: progress(0.3 + 0.4 * done)) if tests else []
    if flatness == "step":
        tested = [each._replace(test=each.test._replace(p_value=np.nan)) for each in tested]
    log_likelihood = fit.value
    if estimated.estimator != "maximum_likelihood":
        is_linear = estimated.estimator == "linear"
        log_likelihood = np.nan if is_linear else model.likelihood.values(fit.point[None])[0]
    conclusions = _Conclusions(estimated, flatness, level, intervals)
    return Regression(
        estimated.estimator,
        estimated.reason,
        estimated.information,
        log_likelihood,
        fit.search,
        flatness,
        *conclusions.coefficients(),
        [conclusions.predicted(target, settings) for target in model.targets],
        conclusions.variation(),
        tested,
        fit.refitted is not None,
    )


@dataclass(frozen=True)
class _Conclusions:
    estimated: Estimated
    flatness: Flatness
    level: float
    intervals: str

    def coefficients(self) -> tuple[list[Coefficient], Floats]:
        """With their covariance."""
        model, size = self.estimated.model, len(self.estimated.model.start)
        parts = [part for role, part in model.parts.items() if role not in ("sd", "log_sd")]
        labels = [
            (p, equation, c) for p in parts for equation in p.equations for c in p.coding.columns
        ]
        contrasts = np.vstack([part.contrasts(size).reshape(-1, size) for part in parts])
        inference = Inference(
            self.estimated.fit, Contrasts(contrasts), self.level, added=self.estimated.doubt
        )
        is_checked = self.intervals == "auto" and self.estimated.estimator == "maximum_likelihood"
        found = self._infer(
            inference, self._reach_far(contrasts) if is_checked else np.zeros(len(labels), bool)
        )
        origins = np.array([0.0 if column.term else part.origin for part, _, column in labels])
        if origins.any():
            found = found.transformed(origins.__add__, np.ones_like)
            found = replace(
                found,
                p_values=two_sided(found.values / found.errors, inference.fit.degrees_of_freedom),
            )
        is_slope = np.array([bool(column.term) for *_, column in labels])
        is_tested = is_slope & (found.methods == "profile") & ~np.isnan(found.p_values)
        for place in np.flatnonzero(is_tested):
            effect = inference.design_effects[place]
            found.p_values[place] = profile_test(
                inference.fit, contrasts[place], effect, model.start
            )
        coefficients = [
            Coefficient(part.role, equation, column, found[index])
            for index, (part, equation, column) in enumerate(labels)
        ]
        return coefficients, covariance_of(coefficients, inference.fit, contrasts)

    def predicted(self, target: Target, settings: Sequence[Setting]) -> Predicted:
        """The mean is the population's, so its error allows for the sampling of predictors too."""
        model, fit = self.estimated.model, self.estimated.fit
        settings = () if target.role == "rate" else settings
        means, effects = means_of(model, target, settings)
        predictions, person = means.each_row(fit.point), model.problem.person
        deviations = model.problem.row_shares * (
            predictions - model.problem.row_shares @ predictions
        )
        deviations = deviations if person is None else np.bincount(person, deviations).astype(float)

        def added(gradients: Floats) -> Floats:
            own = fit.added_variance(gradients[0], deviations / fit.likelihood.counts)
            return np.pad([own], (0, len(gradients) - 1))

        inference = Inference(fit, means, self.level, added=added)

        is_effect = np.zeros(len(means.bounds), bool)
        is_effect[1 : 1 + len(effects)] = True
        on_boundary = np.zeros_like(is_effect)
        if self.flatness == "separation":
            on_boundary = means.extremes(fit.point) | ~is_effect
        found = self._infer(inference, ~is_effect | bool(len(fit.search.rivals.value)), on_boundary)
        found.values[found.free | (self.flatness == "step")] = np.nan
        rows = [found[index] for index in range(len(is_effect))]
        return Predicted(
            target.name,
            target.role,
            rows[0],
            list(zip(effects, rows[1:], strict=False)),
            rows[1 + len(effects) :],
        )

    def variation(self) -> dict[str, Inferred]:
        model, fit = self.estimated.model, self.estimated.fit
        if part := model.parts.get("log_sd"):
            contrast = Contrasts(part.contrasts(len(fit.point))[0])
            log_sd = self._infer(Inference(fit, contrast, self.level), np.zeros(1, bool))[0]
            sd = lambda log: model.parts["outcome"].unit * np.exp(log)  # noqa: E731
            return {"residual_sd": log_sd.transformed(sd, sd)}
        if "sd" not in model.parts:
            return {}
        own, latent = self._random_intercept_sd(), _LATENT_VARIANCE[model.problem.link]
        correlation = own.transformed(
            lambda sd: 1 - latent / (sd**2 + latent),
            lambda sd: 2 * sd * latent / (sd**2 + latent) ** 2,
        )
        return {"random_intercept_sd": own, "intraclass_correlation": correlation}

    def _random_intercept_sd(self) -> Inferred:
        """Wald's interval of the log where the SD is well clear of 0, or else the profile's."""
        fit = self.estimated.fit
        contrast = self.estimated.model.parts["sd"].contrasts(len(fit.point))[0]
        contrast *= 1 if contrast @ fit.point >= 0 else -1
        inference = Inference(
            fit,
            Contrasts(contrast, (0.0, _UNBOUNDED_SD + abs(contrast @ fit.point)[0])),
            self.level,
        )
        sd, error = inference.values[0], np.sqrt(inference.variances[0])
        is_clear = error < 0.25 * sd or (self.intervals == "wald" and sd > _NO_SD)
        is_wald = is_clear and self.intervals != "profile" and error > 0
        found = inference.estimates(
            "none" if self.flatness == "step" else "wald" if is_wald else "profile"
        )
        if is_wald:
            ratio = np.exp(np.minimum((found.upper - sd) / sd, 700))
            found.overwrite(..., Estimates(found.values, found.errors, sd / ratio, sd * ratio))
        else:
            found.upper[found.upper == inference.quantities.bounds[:, 1]] = np.inf
        if sd < _NO_SD:
            found.values[:], found.errors[:] = 0, np.nan
        found.values[found.free] = np.nan
        return found[0]

    def _infer(
        self, inference: Inference, doubtful: Bools, on_boundary: Bools | bool = False
    ) -> Inferred:
        """Wald's interval is checked against the likelihood for those that are `doubtful`."""
        model, fit = self.estimated.model, self.estimated.fit
        may_profile = (
            len(fit.point) <= MANY_PARAMETERS and self.estimated.estimator == "maximum_likelihood"
        )
        equations = sum(len(part.equations) for role, part in model.parts.items() if role != "sd")
        methods = np.full(len(doubtful), "logit" if self.intervals == "wald" else "wald", object)
        if self.intervals == "auto" and may_profile:
            methods[doubtful] = "auto"
            if self.flatness != "none" and equations > 1:
                # A boundary holds still what the other estimates would trade off against.
                methods[:] = "profile"
        methods[on_boundary | inference.has_no_error] = "profile" if may_profile else "none"
        if self.intervals == "profile":
            methods[:] = "profile"
        if self.flatness == "step":
            methods[:], on_boundary = "none", True
        found = inference.estimates(methods)
        found.errors[on_boundary] = found.p_values[on_boundary] = np.nan
        return found

    def _reach_far(self, contrasts: Floats) -> Bools:
        """Whether the ends of each Wald interval move a linear predictor far where they move it."""
        model, fit = self.estimated.model, self.estimated.fit
        steps = contrasts @ fit.curvature.inverse
        variances = fit.plain_variances(contrasts)
        variances[variances <= 0] = np.inf
        steps *= 2 * np.sqrt(fit.mean_design_effect / variances)[:, None]
        far = np.zeros(len(steps), bool)
        for block in model.blocks:
            columns, (width, count) = block.columns, block.columns.shape
            moves = steps[:, block.part.span].reshape(-1, width)
            lengths, total = np.vecdot(moves, moves), np.zeros(len(moves))
            if lengths.max() * np.einsum("cr,cr->r", columns, columns).max() > _SHORT_REACH**2:
                for rows in row_blocks(count):
                    squares = np.square(moves @ columns[:, rows])
                    total += np.vecdot(squares, squares)
            # The columns are orthonormal, so this compares the mean square, weighted by itself.
            far |= (total > _SHORT_REACH**2 * count * lengths).reshape(len(steps), -1).any(axis=1)
        return far
