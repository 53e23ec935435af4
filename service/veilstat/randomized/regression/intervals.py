"""Estimates with intervals: Wald's where the likelihood is near a quadratic, else the profile's."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from veilstat.numerics.arrays import Bools, Floats, Ints
from veilstat.numerics.profile import Quantities, linear, profile_intervals
from veilstat.numerics.scaling import row_blocks
from veilstat.randomized.regression.averages import SATURATED, Averages
from veilstat.randomized.regression.counterfactual import Counterfactuals
from veilstat.randomized.regression.models import Model
from veilstat.randomized.regression.search import RIVAL, Found, softened
from veilstat.randomized.regression.uncertainty import Uncertainty

# Wald's interval stands while the root deviance at its ends is within these shares of its promise.
_TRUSTED = (0.75, 1.5)
# No likelihood here leaves its quadratic while every linear predictor moves less than this.
_SHORT_REACH = 0.4
# Wald's interval of a share stands while its logit has a smaller standard error than this.
_LOGIT_SE = 0.5
# Wald's interval leaves out the variance of saturated rows, which may be this share of the sample.
_FEW_SATURATED = 0.05
_LOGIT_LIMIT = 12.0
_STRIDE = 2.0
_PROFILED_CELLS = 5_000_000


@dataclass(frozen=True)
class Inferred:
    """NaN where a number does not exist, and an infinite end where the interval has none."""

    estimate: float
    se: float
    lower: float
    upper: float
    profiled: bool
    p_value: float = np.nan

    def mapped(self, function: Callable[[float], float], slope: float) -> "Inferred":
        """Of an increasing function of the quantity, with this derivative at the estimate."""
        with np.errstate(over="ignore", invalid="ignore"):
            estimate, lower, upper = map(function, (self.estimate, self.lower, self.upper))
            return replace(self, estimate=estimate, se=self.se * slope, lower=lower, upper=upper)


UNKNOWN = Inferred(np.nan, np.nan, np.nan, np.nan, profiled=True)


@dataclass(frozen=True)
class Inference:
    model: Model
    found: Found
    uncertainty: Uncertainty
    level: float
    method: str
    """auto, wald or profile. Under any, a quantity with no standard error is profiled."""

    @property
    def parameters(self) -> Floats:
        return np.asarray(self.found.maxima.parameters[0])

    @cached_property
    def quantile(self) -> float:
        return self.uncertainty.quantile(self.level)

    def of_contrasts(
        self, contrasts: Floats, offsets: Floats | float = 0.0, hopeless: Bools | None = None
    ) -> list[Inferred]:
        """Of contrasts (k, p) @ parameters + offsets. The `hopeless` ones get no interval."""
        estimates = contrasts @ self.parameters + offsets
        errors, free = self.uncertainty.standard_errors(contrasts), self.uncertainty.free(contrasts)
        ends = estimates + np.outer([-1, 1], self.quantile * errors)
        profiled = free | (self.method == "profile")
        if self.method == "auto" and not free.all():
            profiled[~free] = self._misleading(contrasts[~free])
            profiled |= self._doubted(contrasts, errors)
        searched = profiled if hopeless is None else profiled & ~(hopeless & free)
        ends[:, profiled] = [[-np.inf], [np.inf]]
        if searched.any():
            lengths = np.linalg.norm(contrasts[searched], axis=1)
            units = contrasts[searched] / lengths[:, None]
            reach = np.abs(units @ self.parameters) + 20 + 10 * errors[searched] / lengths
            found = self.profile(linear(units), units, (-reach, reach))
            ends[:, searched] = found * lengths + (np.zeros(len(free)) + offsets)[searched]
        estimates[free] = errors[free] = np.nan
        return self._listed(estimates, errors, ends, profiled)

    def of_averages(
        self,
        averages: Averages,
        exact: Counterfactuals,
        *,
        shares: bool,
        errors: Floats | None = None,
    ) -> list[Inferred]:
        """Of means of predictions, or with `shares` of mean chances, which get logit intervals.

        `exact` defines the same quantities, for those that are profiled.
        """
        estimates, gradients = averages.values.copy(), averages.gradients
        own = self.uncertainty.standard_errors(gradients)
        errors = own if errors is None else errors
        on_boundary = (averages.saturated > _FEW_SATURATED) & bool(self.uncertainty.flat.size)
        free = self.uncertainty.free(gradients) & (averages.saturated < 1 - _FEW_SATURATED)
        profiled = free | on_boundary | (self.method == "profile")
        centres, slopes = _logits(estimates) if shares else (estimates, np.ones(len(own)))
        ends = centres + np.outer([-1, 1], self.quantile * errors * slopes)
        if self.method == "auto":
            profiled |= self._doubted(gradients, own) | (shares & (errors * slopes > _LOGIT_SE))
        chosen, limit = np.flatnonzero(profiled), _LOGIT_LIMIT if shares else 1e300
        for some in row_blocks(len(chosen), max(_PROFILED_CELLS // exact.cells, 1)):
            quantities = exact.quantities(chosen[some])
            quantities = _on_logit_scale(quantities) if shares else quantities
            ends[:, chosen[some]] = self.profile(
                quantities, gradients[chosen[some]], (-limit, limit)
            )
        if shares:
            at_edge = on_boundary & (np.abs(estimates - 0.5) > 0.5 - SATURATED)
            estimates = np.where(at_edge, estimates.round(), estimates)
            ends = expit(ends)
        if chosen.size:
            # A profile knows nothing of the variance that the predictors add, so each arm gets it.
            added = self.quantile * np.sqrt(np.maximum(errors**2 - own**2, 0))
            widened = estimates + np.hypot(ends - estimates, added) * [[-1], [1]]
            ends[:, chosen] = (widened.clip(0, 1) if shares else widened)[:, chosen]
        errors = np.where(free | on_boundary, np.nan, errors)
        estimates[free] = np.nan
        return self._listed(estimates, errors, ends, profiled)

    def profile(
        self,
        quantities: Quantities,
        gradients: Floats,
        limits: tuple[float | Floats, float | Floats],
        start: Floats | None = None,
    ) -> Floats:
        """(2, k): the ends of profile intervals, of quantities with gradients (k, p) at the top."""
        critical = self.quantile**2 * self.uncertainty.design_effects(gradients)
        maxima = self.found.maxima
        starts = maxima.parameters[2 * (maxima.value[0] - maxima.value) < critical.max()]
        # Near a step the parameters are in the thousands, and must move in proportion.
        strides = np.maximum(np.linalg.norm(starts, axis=1) / 20, _STRIDE)
        if start is not None:
            starts, strides = start[None], strides[:1]
        elif self.uncertainty.flat.size:
            starts, strides = np.vstack([self._softened, starts]), np.append(strides[0], strides)
        ends = np.full((2, len(gradients)), np.nan)
        for alike in filter(np.any, (strides == _STRIDE, strides > _STRIDE)):
            found = profile_intervals(
                self.model.likelihood,
                self.found.best,
                quantities,
                len(gradients),
                critical,
                limits=limits,
                starts=starts[None, alike],
                max_step=strides[alike].max(),
            )
            ends[:] = np.fmin(ends[0], found.lower[0]), np.fmax(ends[1], found.upper[0])
        return ends

    @cached_property
    def _softened(self) -> Floats:
        return softened(self.model.likelihood, self.model.start)

    @cached_property
    def _largest_entries(self) -> Floats:
        """(p,): how far a unit of each parameter moves a linear predictor at most."""
        largest = np.zeros(len(self.parameters))
        for block in self.model.blocks:
            entries = np.maximum(block.matrix.max(axis=0), -block.matrix.min(axis=0))
            largest[block.part.span] = np.tile(entries, len(block.part.equations))
        return largest

    def _doubted(self, gradients: Floats, errors: Floats) -> Bools:
        """Whether the sandwich is too narrow, or a rival maximum lies a standard error away."""
        doubted, maxima = np.zeros(len(errors), bool), self.found.maxima
        if self.uncertainty.sample is not None:
            doubted |= self.uncertainty.understated(gradients)
        if len(maxima.value) > 1:
            rivals = maxima.parameters[maxima.value > maxima.value[0] - RIVAL]
            doubted |= (np.abs((rivals - self.parameters) @ gradients.T) > errors).any(axis=0)
        return doubted

    def _misleading(self, contrasts: Floats) -> Bools:
        """Whether the likelihood at the ends of Wald's interval is far from what it promises."""
        promised = self.quantile * np.sqrt(self.uncertainty.design_effects(contrasts))
        steps = contrasts @ self.uncertainty.inverse
        steps *= (promised / np.sqrt(np.abs(np.vecdot(steps, contrasts)) + 1e-300))[:, None]
        doubtful = np.abs(steps) @ self._largest_entries > _SHORT_REACH
        if doubtful.any():
            ends = self.parameters + np.vstack([steps[doubtful], -steps[doubtful]])
            deviance = 2 * (self.found.maxima.value[0] - self.model.likelihood.values(ends))
            kept = np.sqrt(np.maximum(deviance, 0)).reshape(2, -1) / promised[doubtful]
            doubtful[doubtful] = ~((kept > _TRUSTED[0]) & (kept < _TRUSTED[1])).all(axis=0)
        return np.asarray(doubtful)

    def _listed(
        self, estimates: Floats, errors: Floats, ends: Floats, profiled: Bools
    ) -> list[Inferred]:
        columns = (estimates, errors, *ends, profiled, self.uncertainty.p_values(estimates, errors))
        return [
            Inferred(*row) for row in zip(*(column.tolist() for column in columns), strict=True)
        ]


def _logits(shares: Floats) -> tuple[Floats, Floats]:
    """The logits and their derivatives."""
    shares = shares.clip(1e-200, 1 - 1e-15)
    return np.log(shares / (1 - shares)), 1 / (shares * (1 - shares))


def _on_logit_scale(shares: Quantities) -> Quantities:
    def logits(parameters: Floats, which: Ints) -> tuple[Floats, Floats, Floats]:
        values, gradients, hessians = shares(parameters, which)
        assert hessians is not None
        logits, slopes = _logits(values)
        gradients = gradients * slopes[:, None]
        bend = (2 * values - 1)[:, None, None] * gradients[:, :, None] * gradients[:, None]
        return logits, gradients, hessians * slopes[:, None, None] + bend

    return logits
