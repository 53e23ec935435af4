"""The rule that gives any quantity of any fit its estimate, standard error and interval."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit

from veilstat.inference.binomial import allowed_deviance
from veilstat.inference.estimates import Estimates
from veilstat.inference.fit import Fit
from veilstat.inference.quantities import PROBABILITY, Quantities
from veilstat.inference.tests import two_sided
from veilstat.numerics.arrays import Bools, Floats, Ints
from veilstat.numerics.profile import TOLERANCE, critical_value, profile_intervals
from veilstat.numerics.scaling import row_blocks
from veilstat.numerics.student import quantile

EDGE = 1e-6
"""The end of an interval that comes this close to a bound has reached it."""
RIVAL = 1.92
"""Within this much log-likelihood, another maximum lies inside a 95% interval."""

# A bounded quantity that differs by more than this between equal maxima is not identified.
_RIDGE = 1e-3
# The deviance that still counts as being at the maximum, when such a quantity's range is traced.
_AT_THE_MAXIMUM = 1e-4
# Wald's interval stands while the root deviance at its ends is within these multiples of its
# promise, and for a probability while the logit has a standard error under `_LOGIT_ERROR`.
_TRUSTED, _LOGIT_ERROR = (0.75, 1.5), 0.5
# An interval that reaches this far in the parameters, past ten standard errors, has no end.
_UNBOUNDED = 20.0
# In standard errors, and far under what a plot can show.
_CURVE_TOLERANCE = 1e-3
_ENTRIES_A_BATCH = 4_000_000
_SIDES = np.array([[-1.0], [1.0]])


@dataclass(frozen=True)
class Inferred(Estimates):
    """Arrays with a row for each quantity. One that is `free` has no standard error."""

    methods: NDArray[np.object_]
    """Of the intervals, such as "wald" and "profile"."""
    p_values: Floats
    """Of Wald's test that the quantity is 0."""
    free: Bools
    """Whether other values fit as well. An unbounded quantity then has no estimate."""
    ranges: Floats
    """(Q, 2): from where to where they do, if it is `ranged`."""
    traced: Floats
    """(Q, 2, K): the ends of the profile's intervals at other deviances, where asked for."""


@dataclass(frozen=True)
class Inference:
    fit: Fit
    quantities: Quantities
    level: float
    rarest: Floats | float = np.inf
    """(Q,): the count of the rarest answer behind a share, where that may be near 0."""
    added: Callable[[Floats], Floats] | None = None
    """Gives variances (Q,) that the likelihood knows nothing of, from the gradients (Q, p)."""

    def estimates(
        self,
        methods: ArrayLike,
        *,
        traced: Bools | None = None,
        steps: Sequence[float] = (),
        ranged: Bools | bool = False,
    ) -> Inferred:
        """`methods`, for all or for each, are "wald", "logit", "profile", "auto" or "none".

        The first two differ for a probability: "logit" is Wald's interval on that scale, and "wald"
        has no arm shorter than on the plain one. "auto" is "wald", or "profile" where that would
        mislead or does not exist.

        Those that are `traced` also get profile intervals at `steps` times the deviance.
        Those that are `ranged` are followed along a ridge of maxima, if they lie on one.
        """
        asked = np.broadcast_to(np.asarray(methods, object), self.values.shape)
        is_auto = asked == "auto"
        profiled = (asked == "profile") | (is_auto & self.has_no_error)
        if (doubtful := is_auto & ~profiled).any():
            profiled[doubtful] = self._misleads(np.flatnonzero(doubtful))
        ends = np.where(self.has_no_error | (asked == "none"), np.nan, self._wald(asked == "logit"))
        traced = np.zeros_like(profiled) if traced is None else traced
        ends[:, profiled], curves = self._profiles(profiled, traced, np.array(steps))

        is_bounded = np.isfinite(self.quantities.bounds).all(axis=1)
        ranges = self._ranges(self._drifts & ranged)
        free = np.where(ranged, np.ptp(ranges, axis=1) > _RIDGE, self._drifts)
        values = np.where(free & ~is_bounded, np.nan, self.values)
        held = np.where(is_bounded, ranges.T, values)
        ends = np.where(_SIDES * held > _SIDES * ends, held, ends)
        errors = np.where(free | self._at_bound, np.nan, np.sqrt(self.variances))
        with np.errstate(all="ignore"):
            p_values = two_sided(values / self._guarded_errors, self.fit.degrees_of_freedom)
        return Inferred(
            values,
            errors,
            ends[0],
            ends[1],
            np.where(profiled, "profile", "wald").astype(object),
            np.where(np.isnan(errors), np.nan, p_values),
            free,
            ranges,
            curves,
        )

    @cached_property
    def _at_maximum(self) -> tuple[Floats, Floats]:
        return self.quantities.at(self.fit.point)

    @cached_property
    def values(self) -> Floats:
        return self._snapped(self._at_maximum[0])

    @property
    def gradients(self) -> Floats:
        return self._at_maximum[1]

    @cached_property
    def quantile(self) -> float:
        return float(quantile(self.level, self.fit.degrees_of_freedom))

    @cached_property
    def variances(self) -> Floats:
        return np.maximum(self.fit.variances(self.gradients) + self._added, 0)

    @cached_property
    def design_effects(self) -> Floats:
        """With what the sampling of predictors adds to a mean."""
        effects = self.fit.design_effects(self.gradients)
        plain = self.fit.plain_variances(self.gradients)
        added = np.divide(self._added, plain, np.zeros(len(plain)), where=plain > 1e-12)
        return np.maximum(effects + added, 1e-6)

    @cached_property
    def deviances(self) -> Floats:
        """(Q,): at the ends of the intervals, on the scale of a simple random sample."""
        allowed = allowed_deviance(self.level, self.rarest / self.design_effects)
        return allowed * self.quantile**2 / critical_value(self.level)

    @cached_property
    def _added(self) -> Floats:
        return np.zeros(len(self.values)) if self.added is None else self.added(self.gradients)

    @cached_property
    def _guarded_errors(self) -> Floats:
        guarded = self.fit.plain_variances(self.gradients) * self.design_effects
        return np.sqrt(np.maximum(guarded, self.variances))

    @cached_property
    def _is_probability(self) -> Bools:
        return np.asarray((self.quantities.bounds == PROBABILITY).all(axis=1))

    @cached_property
    def _at_bound(self) -> Bools:
        return np.asarray((self.values[:, None] == self.quantities.bounds).any(axis=1))

    @cached_property
    def _at_ties(self) -> Floats:
        """(T, Q)"""
        others = [self.quantities.at(point)[0] for point in self.fit.search.ties[1:]]
        return np.array([self.values, *map(self._snapped, others)])

    @cached_property
    def _drifts(self) -> Bools:
        """Whether each changes along a flat direction, or between equally high maxima."""
        drift = self.fit.curvature.drift(self.gradients)
        drifts: Bools = drift > _RIDGE * np.linalg.norm(self.gradients, axis=1)
        is_bounded = np.isfinite(self.quantities.bounds).all(axis=1)
        if is_bounded.any():
            # At a bound the whole gradient vanishes, and its direction means nothing.
            moves = (drift > _RIDGE / 10) | (np.ptp(self._at_ties, axis=0) > _RIDGE)
            drifts[is_bounded] = moves[is_bounded]
        return drifts

    @property
    def has_no_error(self) -> Bools:
        return self._drifts | self._at_bound

    def _snapped(self, values: Floats) -> Floats:
        """A value that is on its way to a bound is put there."""
        least, most = self.quantities.bounds.T
        return np.where(
            values < least + EDGE / 100, least, np.where(values > most - EDGE / 100, most, values)
        )

    def _wald(self, is_logit: Bools) -> Floats:
        """(2, Q), on the logit scale for a probability."""
        # The arm that points away from a prior is longer by what the prior has pulled.
        pulled = np.maximum(_SIDES * (self.gradients @ self.fit.shrinkage), 0)
        reach = _SIDES * (self.quantile * self._guarded_errors + pulled)
        plain = (self.values + reach).clip(*self.quantities.bounds.T)
        with np.errstate(all="ignore"):
            skewed = expit(logit(self.values) + reach / (self.values * (1 - self.values)))
        # A design's noise does not shrink towards 0 or 1, as the logit assumes.
        widest = _SIDES * np.maximum(_SIDES * skewed, _SIDES * plain)
        return np.asarray(np.where(self._is_probability, np.where(is_logit, skewed, widest), plain))

    def _misleads(self, which: Ints) -> Bools:
        """Whether Wald's interval is far from the likelihood's, or misses a rival maximum."""
        fit, values, gradients = self.fit, self.values[which], self.gradients[which]
        errors, is_probability = self._guarded_errors[which], self._is_probability[which]
        misleads = is_probability & (errors > _LOGIT_ERROR * values * (1 - values))
        rivals = fit.search.rivals.parameters[fit.search.rivals.value > fit.value - RIVAL]
        misleads |= (np.abs((rivals - fit.point) @ gradients.T) > errors).any(axis=0)

        probed = ~is_probability & ~misleads
        promised = self.quantile * np.sqrt(self.design_effects[which][probed])
        steps = gradients[probed] @ fit.curvature.inverse
        steps *= (promised / np.sqrt(fit.plain_variances(gradients[probed]) + 1e-300))[:, None]
        if probed.any():
            drops = fit.value - fit.likelihood.values(fit.point + np.vstack([-steps, steps]))
            kept = np.sqrt(np.maximum(2 * drops, 0)).reshape(2, -1) / promised
            misleads[probed] = ~((kept > _TRUSTED[0]) & (kept < _TRUSTED[1])).all(axis=0)
        return np.asarray(misleads)

    def _profiles(self, profiled: Bools, traced: Bools, steps: Floats) -> tuple[Floats, Floats]:
        """The ends (2, profiled) and the curves (Q, 2, K). One batch bears the overhead."""
        curves, count = np.full((len(traced), 2, len(steps)), np.nan), np.count_nonzero(profiled)
        which = np.append(np.flatnonzero(profiled), np.flatnonzero(traced).repeat(len(steps)))
        if not len(which):
            return np.empty((2, 0)), curves
        critical = (self.deviances * self.design_effects)[which]
        critical[count:] *= np.tile(steps, np.count_nonzero(traced))
        starts = self.fit.interval_starts
        # A curve is a picture, and gets the maximum's own basin alone.
        is_end = np.arange(len(which)) < count
        most = np.where(is_end, len(starts), 2 - self.fit.is_regular)
        ends = self._ends(
            which, critical, starts, most, np.where(is_end, TOLERANCE, _CURVE_TOLERANCE)
        )
        curves[traced] = ends[:, count:].reshape(2, len(curves[traced]), len(steps)).swapaxes(0, 1)
        return ends[:, :count], curves

    def _ranges(self, loose: Bools) -> Floats:
        """(Q, 2): the least and the most among the equal maxima, and along their ridge."""
        ranges = np.column_stack([self.values, self.values])
        if loose.any():
            seen, which = self._at_ties[:, loose], np.flatnonzero(loose)
            starts = self.fit.search.ties[np.unique([seen.argmin(0), seen.argmax(0)])[:4]]
            # On a ridge the end is not near: a scale this large lets the search run along it.
            scale = 0.01 / np.sqrt(_AT_THE_MAXIMUM)
            critical, most = np.full(len(which), _AT_THE_MAXIMUM), np.full(len(which), len(starts))
            tolerance = np.full(len(which), TOLERANCE)
            lower, upper = self._ends(which, critical, starts, most, tolerance, scale)
            ranges[loose, 0] = np.fmin(seen.min(axis=0), lower)
            ranges[loose, 1] = np.fmax(seen.max(axis=0), upper)
        return ranges

    def _ends(
        self,
        which: Ints,
        critical: Floats,
        starts: Floats,
        most: Ints,
        tolerance: Floats,
        scale: float | None = None,
    ) -> Floats:
        """(2, len(which)): of profile intervals, each from the first `most` of the starts."""
        bounds, lengths = self.quantities.bounds[which].T, np.linalg.norm(self.gradients, axis=1)
        far = (np.abs(self.values) + _UNBOUNDED * lengths + 10 * self._guarded_errors)[which]
        limits = np.where(np.isfinite(bounds), bounds - _SIDES * EDGE, _SIDES * far)
        ends = np.empty((2, len(which)))
        at_a_time = 1 + _ENTRIES_A_BATCH // (2 * starts.size * len(self.fit.point))
        for some in row_blocks(len(which), at_a_time):
            found = profile_intervals(
                self.fit.likelihood,
                self.fit.search.maximum,
                lambda parameters, rows, own=which[some]: self.quantities(parameters, own[rows]),  # type: ignore[misc]
                some.stop - some.start,
                critical[some],
                limits=(limits[0, some], limits[1, some]),
                starts=starts[None, : most[some].max()],
                scales=scale,
                most_starts=most[some],
                tolerance=tolerance[some],
            )
            ends[:, some] = found.lower[0], found.upper[0]
        return ends.clip(*bounds)
