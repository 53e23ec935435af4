"""Estimates with intervals: Wald's where the likelihood is near a quadratic, else the profile's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from veilstat.numerics.arrays import Bools, Floats, Ints
from veilstat.numerics.profile import Quantities, linear, profile_intervals
from veilstat.numerics.scaling import row_blocks
from veilstat.randomized.regression.averages import SATURATED, Averages
from veilstat.randomized.regression.counterfactual import Counterfactuals
from veilstat.randomized.regression.mixture import CACHE_CELLS
from veilstat.randomized.regression.models import Model
from veilstat.randomized.regression.parts import Block
from veilstat.randomized.regression.search import RIVAL, Found, softened
from veilstat.randomized.regression.uncertainty import Uncertainty

# Wald's interval stands while the root deviance at its ends is within these shares of its promise.
_TRUSTED = (0.75, 1.5)
# No likelihood here leaves its quadratic while its linear predictors move less than this.
_SHORT_REACH = 0.4
# Wald's interval of a share stands while its logit has a smaller standard error than this.
_LOGIT_SE = 0.5
# Wald's interval leaves out the variance of saturated rows, which may be this share of the sample.
_FEW_SATURATED = 0.05
_LOGIT_LIMIT = 12.0
# An interval that reaches this many working units past ten standard errors has no end.
_UNBOUNDED = 20.0
_STRIDE = 2.0
_LARGEST_POWER = 709.0
_SIDES = np.array([[-1.0], [1.0]])
_PROFILED_CELLS = 5_000_000


class Inferred(NamedTuple):
    """NaN where a number does not exist, and an infinite end where the interval has none."""

    estimate: float
    se: float
    lower: float
    upper: float
    profiled: bool
    p_value: float = np.nan

    def exp(self) -> "Inferred":
        """Of e to the power of the quantity."""
        estimate, lower, upper = (
            math.inf if each > _LARGEST_POWER else math.exp(each)
            for each in (self.estimate, self.lower, self.upper)
        )
        return Inferred(estimate, self.se * estimate, lower, upper, self.profiled, self.p_value)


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
        ends = estimates + _SIDES * self.quantile * errors
        profiled = free | (self.method == "profile")
        if self.method == "auto" and not free.all():
            profiled[~free] = self._misleading(contrasts[~free])
            profiled |= self._doubted(contrasts, errors)
        if not profiled.any():
            return self._listed(estimates, errors, ends, profiled)
        searched = profiled if hopeless is None else profiled & ~(hopeless & free)
        ends[:, profiled] = _SIDES * np.inf
        if searched.any():
            lengths = np.linalg.norm(contrasts[searched], axis=1)
            units = contrasts[searched] / lengths[:, None]
            reach = np.abs(units @ self.parameters) + _UNBOUNDED + 10 * errors[searched] / lengths
            found = self.profile(linear(units), units, (-reach, reach))
            ends[:, searched] = found * lengths + (np.zeros(len(free)) + offsets)[searched]
        estimates[free] = errors[free] = np.nan
        return self._listed(estimates, errors, ends, profiled)

    def of_averages(
        self, averages: Averages, exact: Counterfactuals, shares: int, first_error: float | None
    ) -> list[Inferred]:
        """Of means of predictions. The first `shares` are mean chances, with logit intervals.

        `exact` defines the same quantities, for those that are profiled. `first_error` stands in
        for the first one's standard error.
        """
        estimates, gradients, saturated = averages
        own = self.uncertainty.standard_errors(gradients)
        errors = own if first_error is None else np.concatenate([[first_error], own[1:]])
        centres, spreads = estimates.copy(), errors.copy()
        centres[:shares], slopes = _logits(estimates[:shares])
        spreads[:shares] *= slopes
        ends = centres + _SIDES * self.quantile * spreads
        ends[:, :shares] = expit(ends[:, :shares])
        profiled = np.full(len(own), self.method == "profile")
        if self.method == "auto":
            profiled = self._doubted(gradients, own)
            profiled[:shares] |= spreads[:shares] > _LOGIT_SE
            # A design's noise does not shrink towards a share of 0 or 1, as the logit assumes.
            even = (estimates + _SIDES * self.quantile * errors)[:, :shares].clip(0, 1)
            ends[:, :shares] = _SIDES * np.maximum(_SIDES * ends[:, :shares], _SIDES * even)
        if not (self.uncertainty.flat.size or profiled.any()):
            return self._listed(estimates, errors, ends, profiled)

        on_boundary = (saturated > _FEW_SATURATED) & bool(self.uncertainty.flat.size)
        free = self.uncertainty.free(gradients) & (saturated < 1 - _FEW_SATURATED)
        profiled |= free | on_boundary
        chosen, is_share = np.flatnonzero(profiled), np.arange(len(own)) < shares
        limits = np.where(is_share, _LOGIT_LIMIT, 1e300)
        if not shares:
            # A linear outcome has no bounds of its own, so it gets those of the coefficients.
            limits = np.abs(estimates) + 10 * own + _UNBOUNDED * np.linalg.norm(gradients, axis=1)
        for some in row_blocks(len(chosen), max(_PROFILED_CELLS // exact.cells, 1)):
            which = chosen[some]
            quantities = _on_logit_scale(exact.quantities(which), is_share[which])
            found = self.profile(quantities, gradients[which], (-limits[which], limits[which]))
            ends[:, which] = np.where(is_share[which], expit(found), found)
        at_edge = is_share & on_boundary & (np.abs(estimates - 0.5) > 0.5 - SATURATED)
        estimates = np.where(at_edge, estimates.round(), estimates)
        # A profile knows nothing of the variance that the predictors add, so each arm gets it.
        added = self.quantile * np.sqrt(np.maximum(errors**2 - own**2, 0))
        ends[:, chosen] = (estimates + np.hypot(ends - estimates, added) * _SIDES)[:, chosen]
        ends[:, :shares] = ends[:, :shares].clip(0, 1)
        estimates[free] = np.nan
        return self._listed(estimates, np.where(free | on_boundary, np.nan, errors), ends, profiled)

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
        doubtful = _reach_far(self.model.blocks, steps)
        if doubtful.any():
            ends = self.parameters + (_SIDES[:, None] * steps[doubtful]).reshape(-1, steps.shape[1])
            deviance = 2 * (self.found.maxima.value[0] - self.model.likelihood.values(ends))
            kept = np.sqrt(np.maximum(deviance, 0)).reshape(2, -1) / promised[doubtful]
            doubtful[doubtful] = ~((kept > _TRUSTED[0]) & (kept < _TRUSTED[1])).all(axis=0)
        return np.asarray(doubtful)

    def _listed(
        self, estimates: Floats, errors: Floats, ends: Floats, profiled: Bools
    ) -> list[Inferred]:
        p_values = self.uncertainty.p_values(estimates, errors)
        columns = [each.tolist() for each in (estimates, errors, *ends, profiled, p_values)]
        return list(map(Inferred, *columns))


def _reach_far(blocks: Sequence[Block], steps: Floats) -> Bools:
    """Whether each step (k, p) moves a linear predictor far, in the rows that it moves most."""
    far = np.zeros(len(steps), bool)
    for block in blocks:
        columns, (width, count) = block.columns, block.columns.shape
        moves = steps[:, block.part.span].reshape(-1, width)
        lengths, total = np.vecdot(moves, moves), np.zeros(len(moves))
        if lengths.max() * np.einsum("cr,cr->r", columns, columns).max() < _SHORT_REACH**2:
            continue
        for rows in row_blocks(count, max(2 * CACHE_CELLS // len(moves), 256)):
            squares = np.square(moves @ columns[:, rows])
            total += np.vecdot(squares, squares)
        # The columns are orthonormal, so this compares the mean square, weighted by itself.
        far |= (total > _SHORT_REACH**2 * count * lengths).reshape(len(steps), -1).any(axis=1)
    return far


def _logits(shares: Floats) -> tuple[Floats, Floats]:
    """The logits and their derivatives."""
    shares = shares.clip(1e-200, 1 - 1e-15)
    return np.log(shares / (1 - shares)), 1 / (shares * (1 - shares))


def _on_logit_scale(quantities: Quantities, is_share: Bools) -> Quantities:
    """The quantities, with each one that is a share as its logit."""

    def logits(parameters: Floats, which: Ints) -> tuple[Floats, Floats, Floats]:
        values, gradients, hessians = quantities(parameters, which)
        assert hessians is not None
        own = is_share[which]
        tilts = (2 * values[own] - 1)[:, None, None]
        values[own], slopes = _logits(values[own])
        rises = gradients[own] = gradients[own] * slopes[:, None]
        bends = tilts * rises[:, :, None] * rises[:, None]
        hessians[own] = hessians[own] * slopes[:, None, None] + bends
        return values, gradients, hessians

    return logits
