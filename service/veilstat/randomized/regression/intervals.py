"""Estimates with intervals: Wald's where the likelihood is near a quadratic, else the profile's."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from veilstat.numerics.arrays import Bools, Floats, Ints
from veilstat.numerics.newton import Maximum
from veilstat.numerics.profile import Quantities, linear, profile_intervals
from veilstat.randomized.regression.averages import Averages
from veilstat.randomized.regression.models import Model
from veilstat.randomized.regression.search import Found, softened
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
        recompute: Callable[[Floats], Averages],
        *,
        shares: bool,
        errors: Floats | None = None,
    ) -> list[Inferred]:
        """Of means of predictions, or with `shares` of mean chances, which get logit intervals.

        `recompute` gives the same averages at other parameters (p,).
        """
        estimates, gradients = averages.values.copy(), averages.gradients
        own = self.uncertainty.standard_errors(gradients)
        errors = own if errors is None else errors
        on_boundary = (averages.saturated > _FEW_SATURATED) & bool(self.uncertainty.flat.size)
        free = self.uncertainty.free(gradients) & (averages.saturated < 1 - _FEW_SATURATED)
        profiled = free | on_boundary | (self.method == "profile")
        centres, slopes = _logits(estimates) if shares else (estimates, np.ones(len(own)))
        ends = centres + np.outer([-1, 1], self.quantile * errors * slopes)
        if shares and self.method == "auto":
            profiled |= errors * slopes > _LOGIT_SE
        # A mean of rows at 0 and 1 that no parameter moves has only the variance of its rows.
        profiled &= np.abs(gradients).any(axis=1) | on_boundary
        if profiled.any():
            chosen = np.flatnonzero(profiled)
            limit = _LOGIT_LIMIT if shares else 1e300
            quantities = _as_quantities(recompute, chosen, shares)
            # The variance that the predictors add widens the profile as a design effect does.
            widening = np.ones(len(own))
            np.divide(errors, own, out=widening, where=~(free | on_boundary) & (own > 0))
            ends[:, chosen] = self.profile(
                quantities, gradients[chosen], (-limit, limit), widening[chosen] ** 2
            )
        errors = np.where(free | on_boundary, np.nan, errors)
        if shares:
            ends, estimates = expit(ends), np.where(estimates < 1e-6, 0, estimates)
            estimates[estimates > 1 - 1e-6] = 1
        estimates[free] = np.nan
        return self._listed(estimates, errors, ends, profiled)

    def profile(
        self,
        quantities: Quantities,
        gradients: Floats,
        limits: tuple[float | Floats, float | Floats],
        widening: float | Floats = 1.0,
        start: Floats | None = None,
    ) -> Floats:
        """(2, k): the ends of profile intervals, of quantities with gradients (k, p) at the top."""
        critical = self.quantile**2 * self.uncertainty.design_effects(gradients) * widening
        maxima: Maximum = self.found.maxima
        starts = maxima.parameters[2 * (maxima.value[0] - maxima.value) < critical.max()]
        if self.uncertainty.flat.size:
            starts = np.vstack([self._softened, starts])
        ends = profile_intervals(
            self.model.likelihood,
            self.found.best,
            quantities,
            len(gradients),
            critical,
            limits=limits,
            starts=starts[None] if start is None else start[None, None],
            max_step=2.0,
        )
        return np.vstack([ends.lower, ends.upper])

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

    def _misleading(self, contrasts: Floats) -> Bools:
        """Whether the likelihood at the ends of Wald's interval is far from what it promises."""
        promised = self.quantile * np.sqrt(self.uncertainty.design_effects(contrasts))
        steps = contrasts @ self.uncertainty.inverse
        steps *= (promised / np.sqrt((steps * contrasts).sum(axis=1)))[:, None]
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


def _as_quantities(
    recompute: Callable[[Floats], Averages], chosen: Ints, shares: bool
) -> Quantities:
    def quantities(parameters: Floats, which: Ints) -> tuple[Floats, Floats, None]:
        values, gradients = np.empty(len(which)), np.empty(parameters.shape)
        for row, index in enumerate(chosen[which]):
            averages = recompute(parameters[row])
            values[row], gradients[row] = averages.values[index], averages.gradients[index]
        if not shares:
            return values, gradients, None
        logits, slopes = _logits(values)
        return logits, gradients * slopes[:, None], None

    return quantities
