"""One table's fit, with standard errors, intervals and all that qualifies them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, cast

import numpy as np
from scipy.special import logit

from veilstat.numerics.arrays import Bools, Floats
from veilstat.numerics.profile import critical_value
from veilstat.numerics.student import quantile
from veilstat.randomized.loglinear import quantities
from veilstat.randomized.loglinear.batch import EDGE, critical_values
from veilstat.randomized.loglinear.climbs import smooth
from veilstat.randomized.loglinear.curvature import Curvature
from veilstat.randomized.loglinear.intervals import Curves, Profiler, Task, wilson
from veilstat.randomized.loglinear.likelihood import Likelihood
from veilstat.randomized.loglinear.quantities import Quantity, Shares
from veilstat.randomized.loglinear.search import Search
from veilstat.randomized.loglinear.weighting import Weighting

CURVE = (1 / 8, 1 / 40, 1 / 3, 2 / 3, 1.6)
"""The deviances at which a curve is traced beside the interval's ends, as shares of theirs."""
# A share that differs by more than this between equal maxima is not identified.
_RIDGE = 1e-3
# The deviance that still counts as being at the maximum, when such a share's range is traced.
_AT_THE_TOP = 1e-4
# With more coefficients than this, a maximum on the boundary has emptied so many profiles to fit
# the noise that its likelihood is too sharp: at eight questions profile intervals cover 86% to 96%.
_FEW_COEFFICIENTS = 15
_HANDFUL = 5

Method = Literal["profile", "profile_widened", "wilson"]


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
    method: Method
    undetermined: Bools
    """(Q,): those that differ between equally high maxima."""
    ranges: Floats
    """(Q, 2): from where to where they do."""
    flat_topped: Bools
    """(Q,): those that a wide range of values fits almost as well as the estimate."""
    curves: Curves | None
    odds_ratios: Estimates | None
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
            self._critical = float(quantile(level, weighting.sample.degrees_of_freedom)) ** 2
            self._influence = self._curvature.covariance @ likelihood.scores(self.point[None])[0]
        self._profiler = Profiler(likelihood, counts, search, not self._curvature.flat.size)
        self._empty = self._curvature.empty_cells(likelihood, self.point, counts.sum())
        self._overfitted = bool(self._empty.any()) and likelihood.coefficients > _FEW_COEFFICIENTS

    def parameters(self) -> Estimates:
        """(p,), with Wald intervals. One that is infinite or not identified has no estimate."""
        identity = np.eye(len(self.point))
        exists = self._curvature.drift(identity) < 1e-3
        return self._wald(np.where(exists, self.point, np.nan), self._variances(identity)[0])

    def profiles_odds_ratios(self, pairs: int) -> bool:
        return self._profiler.affords(12 * pairs)

    def infer(
        self,
        wanted: Sequence[Quantity],
        method: str = "auto",
        curve: Sequence[float] = CURVE,
        pairs: Sequence[Quantity] = (),
    ) -> Inference:
        """Of the shares `wanted`, which begin with the prevalences, and the odds ratios `pairs`."""
        shares = Shares(self.likelihood, wanted)
        values = _snapped(shares.values(self.point[None])[0])
        gradients = shares.gradients(self.point)
        variances, effects = self._variances(gradients)
        allowed, effects = self._allowed(wanted, values, effects)
        if method == "auto" and self._profiler.affords(len(wanted)):
            method = "profile_widened" if self._overfitted else "profile"
        chosen = cast(Method, "wilson" if method == "auto" else method)

        intervals, curves = [], None
        if chosen != "profile":
            inside, free = self._from_inside(shares)
            variances = np.maximum(variances, free * effects)
            centres = [values] * (chosen == "wilson") + [inside] * self._overfitted
            people = self.counts.sum() / effects
            intervals += [wilson(each, variances, people, self._critical) for each in centres]
        critical = None if chosen == "wilson" else allowed * effects
        profiled = self._profiler.ends(self._tasks(wanted, critical, curve, pairs))
        if "intervals" in profiled:
            intervals.append(profiled["intervals"][..., 0])
        if "curves" in profiled:
            curves = Curves(allowed, np.array(curve), profiled["curves"], values, intervals[-1])

        ranges = self._ranges(wanted, shares, self._undetermined(shares, gradients))
        undetermined = np.diff(ranges)[:, 0] > _RIDGE
        ends = np.vstack([*intervals, values, ranges.T])
        lower = np.where(np.isnan(intervals[-1][0]), np.nan, np.nanmin(ends, axis=0))
        upper = np.where(np.isnan(intervals[-1][1]), np.nan, np.nanmax(ends, axis=0))
        se = np.where(undetermined | np.isin(values, (0, 1)), np.nan, np.sqrt(variances))
        rates = _snapped(self.likelihood.protection_rates(self.point[None]))
        return Inference(
            quantities=wanted,
            shares=Estimates(values, se, lower, upper),
            method=chosen,
            undetermined=undetermined,
            ranges=ranges,
            flat_topped=curves.flat_topped() if curves else np.zeros(len(wanted), dtype=bool),
            curves=curves,
            odds_ratios=self._odds_ratios(pairs, profiled.get("odds_ratios")) if pairs else None,
            empty_cells=self._empty,
            boundary=bool(self._empty.any() or np.isin(rates, (0, 1)).any()),
            identified=not undetermined[: len(quantities.prevalences(self.likelihood.model))].any(),
        )

    def _tasks(
        self,
        wanted: Sequence[Quantity],
        critical: Floats | None,
        curve: Sequence[float],
        pairs: Sequence[Quantity],
    ) -> dict[str, Task]:
        """What to profile. The shares' `critical` values (Q,) are None if they are not profiled."""
        tasks = {}
        if critical is not None:
            tasks["intervals"] = Task(wanted, critical[:, None])
            if curve and self._profiler.affords(3 * len(wanted) * len(curve)):
                tasks["curves"] = Task(wanted, np.outer(critical, curve), quick=True)
        if pairs and self.profiles_odds_ratios(len(pairs)):
            _, effects = self._variances(Shares(self.likelihood, pairs).gradients(self.point))
            tasks["odds_ratios"] = Task(pairs, self._critical * effects[:, None])
        return tasks

    def _odds_ratios(self, pairs: Sequence[Quantity], profiled: Floats | None) -> Estimates:
        """With their `profiled` ends (2, Q, 1) as shares, or else Wald intervals of the log."""
        shares = Shares(self.likelihood, pairs)
        values, gradients = shares.values(self.point[None])[0], shares.gradients(self.point)
        variances, _ = self._variances(gradients)
        values = np.where(self._undetermined(shares, gradients), np.nan, _snapped(values))
        with np.errstate(all="ignore"):
            logs = self._wald(logit(values), variances / (values * (1 - values)) ** 2)
            lower, upper = (logs.lower, logs.upper) if profiled is None else logit(profiled[..., 0])
            odds = np.exp(logs.estimate)
            return Estimates(odds, odds * logs.se, np.exp(lower), np.exp(upper))

    def _allowed(
        self, wanted: Sequence[Quantity], values: Floats, effects: Floats
    ) -> tuple[Floats, Floats]:
        """(Q,): each interval's critical value, and the design effect to multiply it by."""
        usual = critical_value(self._level)
        allowed = critical_values(self.likelihood, self.counts[None], wanted, self._level)[0]
        # A handful of people cannot show their design effect, so Kish's is the least taken.
        few = (allowed > usual) | (np.minimum(values, 1 - values) * self.counts.sum() < _HANDFUL)
        effects = np.where(few, np.maximum(effects, self._weights_effect), effects)
        return allowed * self._critical / usual, effects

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

    def _from_inside(self, shares: Shares) -> tuple[Floats, Floats]:
        """The shares (Q,) at a fit that is held off the boundary, and their variances there.

        Unlike those at the maximum, these do not take the empty profiles as known.
        """
        smoothing = 1 + len(self.point) / 20 if self._overfitted else 0.3
        inside = smooth(self.likelihood, self.counts[None], self.point[None], smoothing)
        scores = self.likelihood.scores(inside)[0]
        information = (scores * self.counts) @ scores.T + 1e-8 * np.eye(len(scores))
        gradients = shares.gradients(inside[0])
        variances = (np.linalg.solve(information, gradients.T).T * gradients).sum(axis=1)
        return shares.values(inside)[0], variances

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
