"""One table's fit, with standard errors, intervals and all that qualifies them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import logit, stdtrit

from veilstat.numerics.arrays import Bools, Floats, Progress, no_progress
from veilstat.numerics.profile import critical_value
from veilstat.randomized.loglinear import quantities
from veilstat.randomized.loglinear.batch import EDGE, critical_values
from veilstat.randomized.loglinear.curvature import Curvature
from veilstat.randomized.loglinear.intervals import Curves, Profiler, wilson
from veilstat.randomized.loglinear.likelihood import Likelihood
from veilstat.randomized.loglinear.quantities import Quantity, Shares
from veilstat.randomized.loglinear.search import Search, smooth
from veilstat.randomized.loglinear.weighting import Weighting

CURVE = (1 / 8, 1 / 40, 1 / 3, 2 / 3, 1.6)
"""The deviances at which a curve is traced beside the interval's ends, as shares of theirs."""
# A share that differs by more than this between equal maxima is not identified.
_RIDGE = 1e-3
# The deviance that still counts as being at the maximum, when such a share's range is traced.
_AT_THE_TOP = 1e-4
# At CURVE[0] a parabola has 0.35 of the interval's width. A profile with this much has a flat top.
_FLAT_TOP = 0.55


@dataclass(frozen=True)
class Estimates:
    """Arrays (Q,), with NaN for a number that does not exist."""

    estimate: Floats
    se: Floats
    lower: Floats
    upper: Floats

    def __getitem__(self, which: Bools) -> "Estimates":
        return Estimates(**{name: array[which] for name, array in vars(self).items()})


@dataclass(frozen=True)
class Inference:
    quantities: Sequence[Quantity]
    shares: Estimates
    method: Literal["profile", "wilson"]
    undetermined: Bools
    """(Q,): those that differ between equally high maxima."""
    ranges: Floats
    """(Q, 2): from where to where they do. NaN for the others."""
    flat_topped: Bools
    """(Q,): those that a wide range of values fits almost as well as the estimate."""
    curves: Curves | None
    empty_cells: Bools
    """(cells,)"""
    boundary: bool
    identified: bool

    def of_kind(self, kind: str) -> Bools:
        return np.array([quantity.kind == kind for quantity in self.quantities], dtype=bool)


class Analyst:
    """Answers questions about one table's maximum."""

    def __init__(
        self,
        likelihood: Likelihood,
        counts: Floats,
        search: Search,
        level: float = 0.95,
        weighting: Weighting | None = None,
    ) -> None:
        self.likelihood, self.counts, self.search = likelihood, counts, search
        self.point = search.maximum.parameters[0]
        self._level, self._weighting = level, weighting
        self._weights_effect = 1.0 if weighting is None else weighting.effect_of_weights
        self._curvature = Curvature.at(search.maximum)
        self._critical = critical_value(level)
        if weighting is not None:
            self._critical = stdtrit(weighting.sample.degrees_of_freedom, 0.5 + level / 2) ** 2
            self._influence = self._curvature.covariance @ likelihood.scores(self.point[None])[0]
        self._profiler = Profiler(likelihood, counts, search)

    def parameters(self) -> Estimates:
        """(p,), with Wald intervals. One that is infinite or not identified has no estimate."""
        identity = np.eye(len(self.point))
        exists = self._curvature.drift(identity) < 1e-3
        return self._wald(np.where(exists, self.point, np.nan), self._variances(identity)[0])

    def odds_ratios(self, pairs: Sequence[Quantity]) -> Estimates:
        """With profile intervals on a small table, and otherwise Wald intervals of the log."""
        shares = Shares(self.likelihood, pairs)
        values, gradients = shares.values(self.point[None])[0], shares.gradients(self.point)
        variances, effects = self._variances(gradients)
        values = np.where(self._undetermined(shares, gradients), np.nan, _snapped(values))
        with np.errstate(all="ignore"):
            logs = self._wald(logit(values), variances / (values * (1 - values)) ** 2)
            lower, upper = logs.lower, logs.upper
            if self.profiles_odds_ratios(len(pairs)):
                lower, upper = logit(self._profiler.ends(pairs, self._critical * effects[:, None]))
            odds = np.exp(logs.estimate)
            return Estimates(odds, odds * logs.se, np.exp(lower.ravel()), np.exp(upper.ravel()))

    def profiles_odds_ratios(self, pairs: int) -> bool:
        return self._profiler.affords(12 * pairs)

    def infer(
        self,
        wanted: Sequence[Quantity],
        method: str = "auto",
        curve: Sequence[float] = CURVE,
        progress: Progress = no_progress,
    ) -> Inference:
        """Estimates of the shares `wanted`, which begin with the model's prevalences."""
        shares = Shares(self.likelihood, wanted)
        values = _snapped(shares.values(self.point[None])[0])
        gradients = shares.gradients(self.point)
        variances, effects = self._variances(gradients)
        allowed = critical_values(self.likelihood, self.counts[None], wanted, self._level)[0]
        # A handful of answers cannot show their design effect, so Kish's is the least taken.
        few = allowed > critical_value(self._level)
        effects[few] = np.maximum(effects[few], self._weights_effect)
        allowed *= self._critical / critical_value(self._level)
        critical = allowed * effects
        profiled = self._profiler.affords(len(wanted)) if method == "auto" else method == "profile"
        if profiled:
            lower, upper = self._profiler.ends(wanted, critical[:, None])[..., 0]
        else:
            lower, upper = self._wilson(shares, values, variances, effects)
        progress(0.5)

        undetermined = self._undetermined(shares, gradients)
        ranges = self._ranges(wanted, shares, undetermined)
        undetermined &= np.diff(ranges)[:, 0] > _RIDGE
        ranges[~undetermined] = np.nan
        lower = np.minimum(lower, np.fmin(values, ranges[:, 0]))
        upper = np.maximum(upper, np.fmax(values, ranges[:, 1]))
        curves, flat_topped = None, np.zeros(len(wanted), dtype=bool)
        if profiled and curve and self._profiler.affords(3 * len(wanted) * len(curve)):
            traced = self._profiler.ends(wanted, np.outer(critical, curve), quick=True)
            curves = Curves(allowed, np.array(curve), traced, values, np.array([lower, upper]))
            flat_topped = np.diff(traced[..., 0], axis=0)[0] > _FLAT_TOP * (upper - lower) + _RIDGE

        at_edge = (values == 0) | (values == 1)
        se = np.where(undetermined | at_edge, np.nan, np.sqrt(variances))
        empty = self._curvature.empty_cells(self.likelihood, self.point, self.counts.sum())
        rates = _snapped(self.likelihood.protection_rates(self.point[None]))
        return Inference(
            quantities=wanted,
            shares=Estimates(values, se, lower, upper),
            method="profile" if profiled else "wilson",
            undetermined=undetermined,
            ranges=ranges,
            flat_topped=flat_topped,
            curves=curves,
            empty_cells=empty,
            boundary=bool(empty.any() or np.isin(rates, (0, 1)).any()),
            identified=not undetermined[: len(quantities.prevalences(self.likelihood.model))].any(),
        )

    def _variances(self, gradients: Floats) -> tuple[Floats, Floats]:
        """The variances (Q,) of quantities with these gradients, and their design effects."""
        plain = self._curvature.variances(gradients)
        if self._weighting is None:
            return plain, np.ones(len(plain))
        variances = self._weighting.variances(gradients @ self._influence)
        # On the boundary both variances vanish, so the others' design effect has to stand in.
        known = (plain * self.counts.sum() > 1e-6) & (variances > 1e-6 * plain)
        effects = variances[known] / plain[known]
        typical = effects.mean() if known.any() else self._weights_effect
        return variances, np.divide(variances, plain, np.full(len(plain), typical), where=known)

    def _wald(self, values: Floats, variances: Floats) -> Estimates:
        se = np.where(np.isfinite(values), np.sqrt(variances), np.nan)
        reach = np.sqrt(self._critical) * se
        return Estimates(values, se, values - reach, values + reach)

    def _wilson(self, shares: Shares, values: Floats, variances: Floats, effects: Floats) -> Floats:
        """(2, Q). The variance at a maximum takes its empty profiles as known, and so is too small.

        The information in the scores at a point inside does not, and the larger one is used.
        """
        inside = smooth(self.likelihood, self.counts[None], self.point[None])
        scores = self.likelihood.scores(inside)[0]
        information = (scores * self.counts) @ scores.T + 1e-8 * np.eye(len(scores))
        gradients = shares.gradients(inside[0])
        free = (np.linalg.solve(information, gradients.T).T * gradients).sum(axis=1)
        variances = np.maximum(variances, free * effects)
        return wilson(values, variances, self.counts.sum() / effects, self._critical)

    def _undetermined(self, shares: Shares, gradients: Floats) -> Bools:
        spread = np.ptp(shares.values(self.search.ties), axis=0)
        undetermined: Bools = (spread > _RIDGE) | (self._curvature.drift(gradients) > _RIDGE / 10)
        return undetermined

    def _ranges(self, wanted: Sequence[Quantity], shares: Shares, undetermined: Bools) -> Floats:
        """(Q, 2): the least and greatest value among the equal maxima, and along their ridge."""
        seen = shares.values(self.search.ties)
        ranges = np.column_stack([seen.min(axis=0), seen.max(axis=0)])
        loose = [quantity for quantity, flag in zip(wanted, undetermined, strict=True) if flag]
        if loose and self._profiler.affords(len(loose) / 20):
            lower, upper = self._profiler.ridge(loose, _AT_THE_TOP)
            ranges[undetermined, 0] = np.fmin(ranges[undetermined, 0], lower)
            ranges[undetermined, 1] = np.fmax(ranges[undetermined, 1], upper)
        elif loose:
            ranges[undetermined] = 0, 1
        return _snapped(ranges)


def _snapped(shares: Floats) -> Floats:
    return np.where(np.abs(shares - 0.5) > 0.5 - EDGE / 100, shares.round(), shares)
