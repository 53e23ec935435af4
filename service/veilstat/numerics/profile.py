"""Profile-likelihood intervals of any smooth function of the parameters.

An end of an interval is the furthest that the quantity goes while the deviance stays under the
critical value. It is found by the method of multipliers (Hestenes, 1969): maximise the quantity
less a steep penalty on the deviance, then reweigh the two until the deviance lands on the critical
value. Nothing is solved for or held fixed, so flat profiles and maxima at infinity need no special
case.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from veilstat.numerics.arrays import Bools, Floats, Ints
from veilstat.numerics.newton import Derivatives, Maximum, Objective, maximise

Functions = Callable[[Floats, Ints], tuple[Floats, Floats, Floats | None]]
"""Takes parameters (B, p) and which quantity (B,) each row asks for.

Gives values (B,), gradients (B, p) and Hessians (B, p, p), or None where all are linear.
"""

# The penalty grows twice as steep each round, so that the method settles on profiles of any shape.
_FIRST_STEEPNESS, _MOST_STEEPNESS = 6.0, 200.0
_ROUNDS = 20
# The last stretch to an end is extrapolated, once its length times the last change of slope is
# under so many times the tolerance. In the first round that is 1.3% of the deviance.
_CLOSE = 100
# In units of the quantity's standard error.
TOLERANCE = 1e-5
# In the same units: a search goes on only while it may pass the best of its rivals by this much,
# among a few and among many.
_MARGINS = (5e-4, 0.01)
# At a deviance over this many times its target, a search may be in a basin too low for the end.
_FAR_OUTSIDE = 1.5
# So many starts mean many basins, and those that one end has found may take another further.
_MANY_STARTS = 12
# With no more, a search costs too little to be worth giving up before its round is over.
_FEW_PARAMETERS = 8
# As a multiple of `max_step`.
_LONGEST_STEP = 30


@dataclass(frozen=True)
class Intervals:
    """Ends (D, Q) for each data set and quantity: ±inf past the limits, NaN if none was found."""

    lower: Floats
    upper: Floats


class Guesses(NamedTuple):
    """Where the searches begin in place of Wald's ends, for a model that knows better."""

    points: Floats
    """(D, Q, 2, p): near each lower and upper end."""
    scales: Floats
    """(D, Q, 2): how far the quantity moves there for a unit of root deviance."""


def critical_value(level: float) -> float:
    """The quantile of χ² with one degree of freedom."""
    return float(ndtri(0.5 + level / 2) ** 2)


def profile_intervals(
    objective: Objective,
    maximum: Maximum,
    quantities: Functions,
    count: int,
    critical: float | Floats,
    *,
    limits: tuple[float | Floats, float | Floats] | None = None,
    starts: Floats | None = None,
    scales: float | Floats | None = None,
    most_starts: Ints | None = None,
    guesses: Guesses | None = None,
    max_step: float = 1.0,
    tolerance: float | Floats = TOLERANCE,
) -> Intervals:
    """The intervals of `count` quantities, Q, in each of the D data sets of `maximum`.

    The objective is a log-likelihood, and is told each row's data set as its member. These
    broadcast to (D, Q):

    critical: the deviance allowed, from `critical_value`, times a design effect if there is one.
    limits: a quantity that passes one of these is unbounded on that side. By default they lie 30,
        or 30 standard errors if that is more, from the estimate.
    scales: a rough standard error, for where the information at the maximum is no guide.
    most_starts: how many of the `starts` to use, by default all.
    tolerance: of an end, in standard errors.

    The search starts at the maximum, or else from each of `starts` (D, S, p), and the widest end
    found is kept. Give starts where the likelihood has other high maxima.
    """
    origins = maximum.parameters[:, None] if starts is None else starts
    shape = (len(origins), count, 2, origins.shape[1])
    dataset, which, side, origin = np.indices(shape).reshape(4, -1)

    def spread(values: float | Floats | Ints) -> Floats:
        return np.broadcast_to(values, shape[:2])[dataset, which].astype(float)

    sign, allowed = 2.0 * side - 1, spread(critical)
    estimate = quantities(maximum.parameters[dataset], which)[0]
    points = origins[dataset, origin]
    if guesses is None:
        information = maximum.information
        if starts is not None:
            owner = np.arange(shape[0]).repeat(shape[3])
            information = objective(starts.reshape(len(owner), -1), owner)[2]
        curvature, axes = (
            each[dataset * shape[3] + origin] for each in np.linalg.eigh(information)
        )
        slope = sign[:, None] * quantities(points, which)[1]
        step = _wald_step(curvature, axes, slope, allowed, max_step)
        first, error = points + step, np.vecdot(step, slope) / np.sqrt(allowed)
    else:
        first, error = guesses.points[dataset, which, side], guesses.scales[dataset, which, side]
    # Rivals share a scale, so that their merits can be compared.
    error = error.reshape(-1, shape[3]).max(axis=1).repeat(shape[3])
    scale = np.maximum(error if scales is None else spread(scales), 1e-12)
    if limits is None:
        limit = sign * estimate + 30 * np.maximum(scale, 1)
    else:
        limit = np.where(side, spread(limits[1]), -spread(limits[0]))

    search = _Search(
        objective,
        quantities,
        dataset,
        which,
        sign,
        estimate=sign * estimate,
        maximum=maximum.value[dataset],
        allowed=allowed,
        limit=limit,
        scale=scale,
        steepness=np.full(len(scale), _FIRST_STEEPNESS),
        tolerance=spread(tolerance),
        rivals=shape[3],
    )
    refuges = np.stack([points, maximum.parameters[dataset]])
    rows = np.flatnonzero(origin < spread(shape[3] if most_starts is None else most_starts))
    ends = np.where(search.estimate >= search.limit, np.inf, np.nan)
    _find_ends(search, rows[np.isnan(ends[rows])], first, refuges, max_step, ends)
    if len(origins) == 1 and search.rivals >= _MANY_STARTS:
        rows = _borrow_points(search, rows, first, ends)
        _find_ends(search, rows, first, refuges, max_step, ends)
    ends = np.maximum(ends, sign * estimate)
    widest = np.fmax.reduce(ends.reshape(shape), axis=3)
    return Intervals(-widest[..., 0], widest[..., 1])


def _wald_step(
    curvature: Floats, axes: Floats, slope: Floats, allowed: Floats, max_step: float
) -> Floats:
    """The step (B, p) to each end if the log-likelihood were quadratic, kept short where flat."""
    along = (slope[:, None, :] @ axes)[:, 0]
    direction = along / np.maximum(np.abs(curvature), allowed[:, None] / (2 * max_step) ** 2)
    variance = np.maximum((along * direction).sum(axis=1), 1e-300)
    step: Floats = (axes @ direction[:, :, None])[:, :, 0] * np.sqrt(allowed / variance)[:, None]
    return step


@dataclass(frozen=True)
class _Search:
    """A batch of searches, each for the highest value of sign × quantity. Arrays are (B,)."""

    objective: Objective
    quantities: Functions
    dataset: Ints
    which: Ints
    sign: Floats
    estimate: Floats
    maximum: Floats
    allowed: Floats
    limit: Floats
    scale: Floats
    """How far the quantity moves for a unit of root deviance at the end: the multiplier."""
    steepness: Floats
    tolerance: Floats
    rivals: int
    """Each run of so many searches seeks the same end."""

    def penalised(self, parameters: Floats, rows: Ints) -> tuple[Derivatives, Floats, Floats]:
        """Quantity less penalty, the deviance over its target, and sign × quantity."""
        value, gradient, information = self.objective(parameters, self.dataset[rows])
        quantity, slope, hessian = self.quantities(parameters, self.which[rows])
        allowed, sign = self.allowed[rows], self.sign[rows]
        weight, root = sign / self.scale[rows], np.sqrt(allowed)
        ratio = 2 * (self.maximum[rows] - value) / allowed
        penalty, first, second = _penalty(ratio, self.steepness[rows])
        pull = (first / root)[:, None]

        merit = weight * quantity - 0.5 * root * penalty
        rise = weight[:, None] * slope + pull * gradient
        bend = np.einsum("bp,bq->bpq", (2 * second / root**3)[:, None] * gradient, gradient)
        bend += pull[:, None] * information
        if hessian is not None:
            bend -= weight[:, None, None] * hessian
        return (merit, rise, bend), ratio, sign * quantity


def _penalty(ratio: Floats, steepness: Floats) -> tuple[Floats, Floats, Floats]:
    """A penalty of 0 and slope 1 at a ratio of 1, and its two derivatives.

    It is exponential below, so that it never vanishes, and quadratic above, so that Newton's method
    returns quickly from an overshoot.
    """
    excess = steepness * (ratio - 1)
    below, above = np.exp(np.minimum(excess, 0)), np.maximum(excess, 0)
    return (below - 1 + above + above**2 / 2) / steepness, below + above, steepness * below


class _Race:
    """The best point of each search in a round, and how it stands among its rivals: arrays (B,)."""

    def __init__(self, search: _Search) -> None:
        self._search, self.rows = search, np.empty(0, int)
        self.ratio, self.reached, self._merit = np.full((3, len(search.scale)), np.nan)
        self.marks = np.full(len(search.scale), -np.inf)
        """The end that each has found or is heading for: its merit times its scale."""

    def begin(self, rows: Ints, ends: Floats) -> None:
        """A round for `rows`, against the `ends` that have been found."""
        self.rows, self._merit[rows], self.ratio[rows] = rows, -np.inf, np.nan
        self.marks = np.where(np.isnan(ends), -np.inf, ends)

    def objective(self, parameters: Floats, members: Ints) -> Derivatives:
        search, rows = self._search, self.rows[members]
        derivatives, ratio, reached = search.penalised(parameters, rows)
        merit = derivatives[0]
        (better,) = (merit > self._merit[rows]).nonzero()
        rows, merit, ratio, reached = rows[better], merit[better], ratio[better], reached[better]
        self._merit[rows], self.ratio[rows], self.reached[rows] = merit, ratio, reached
        marks = np.where(ratio < _FAR_OUTSIDE, merit * search.scale[rows], -np.inf)
        marks[(ratio <= 1) & (reached >= search.limit[rows])] = np.inf
        self.marks[rows] = marks
        return derivatives

    def passed(self, members: Ints) -> Bools:
        rows = self.rows[members]
        return np.asarray(self.reached[rows] >= self._search.limit[rows])

    def needed(self, members: Ints, merits: Floats) -> Floats:
        """The merit at which each would lead by the margin, and -inf for those that lead."""
        rows, rivals = self.rows[members], self._search.rivals
        end = rows // rivals
        leader = end * rivals + self.marks.reshape(-1, rivals).argmax(axis=1)[end]
        # Away from the critical deviance, two basins may stand in another order than at it.
        ratio = self.ratio[leader]
        doubt = np.fmin(np.abs((self.ratio[rows] - ratio) * (ratio - 1)), 1)
        # A leader that stops inside shows that the end's own standard error is under the scale.
        margin = _MARGINS[rivals >= _MANY_STARTS] * np.fmin(ratio * ratio, 1)
        needed = self.marks[leader] / self._search.scale[rows] + margin - doubt
        return np.where(leader == rows, -np.inf, needed)


def _borrow_points(search: _Search, rows: Ints, points: Floats, ends: Floats) -> Ints:
    """Searches to make anew, each from the best of the points at which other ends were found.

    They take the places of rivals that lost, so this changes their `points` and `ends`.
    """
    rivals = search.rivals
    by_end = np.nan_to_num(ends, nan=-np.inf, posinf=np.inf).reshape(-1, rivals)
    raced = np.bincount(rows // rivals, minlength=len(by_end)) == rivals
    (wanting,) = (raced & np.isfinite(by_end.max(axis=1))).nonzero()
    (known,) = (raced.repeat(rivals) & ~np.isnan(ends) & (search.estimate < search.limit)).nonzero()
    if not len(wanting):
        return rows[:0]
    places = wanting * rivals + (by_end[wanting].argmax(axis=1) + 1) % rivals
    wanted, asked = np.unique(search.which[places], return_inverse=True)
    values = [search.quantities(points[known], np.full(len(known), each))[0] for each in wanted]
    reached = search.sign[places, None] * np.array(values)[asked]
    reached[wanting[:, None] == known // rivals] = -np.inf
    halfway = (search.estimate[places] + by_end[wanting].max(axis=1)) / 2
    promising = reached.max(axis=1) > halfway
    places, lenders = places[promising], known[reached.argmax(axis=1)[promising]]
    points[places], ends[places] = points[lenders], np.nan
    return np.asarray(places)


def _find_ends(
    search: _Search, rows: Ints, points: Floats, refuges: Floats, max_step: float, ends: Floats
) -> None:
    """Move the `points` (B, p) of `rows` to the highest sign × quantity, and put that in `ends`.

    A search that goes astray begins anew from the first of its `refuges` (2, B, p), and after that
    from the second, which is the maximum and so is sure to lie within the interval.
    """
    first_scale = search.scale
    search = replace(search, scale=first_scale.copy(), steepness=search.steepness.copy())
    last_ratio, restarts = np.full(len(ends), np.inf), np.zeros(len(ends), int)
    race, may_give_up = _Race(search), search.rivals > 1 and points.shape[1] > _FEW_PARAMETERS
    for _ in range(_ROUNDS):
        if not len(rows):
            break
        race.begin(rows, ends)
        tolerance = search.tolerance[rows]
        found = maximise(
            race.objective,
            points[rows],
            max_step=max_step,
            longest_step=_LONGEST_STEP * max_step,
            tolerance=tolerance,
            max_iterations=60,
            stop=race.passed,
            needed=race.needed if may_give_up else None,
        )
        points[rows], converged = found.parameters, found.converged
        ratio, reached, root = race.ratio[rows], race.reached[rows], np.sqrt(search.allowed[rows])
        beyond, inside = reached >= search.limit[rows], ratio <= 1
        correction = np.where(converged, _penalty(ratio, search.steepness[rows])[1], 1)
        # Along the root deviance, in which a regular profile is straight. From far inside, a guess.
        short = np.where(ratio > 0.5, np.sqrt(np.abs(ratio)) - ratio, (1 - ratio) / 2)
        rest = search.scale[rows] * correction * root * short
        level = inside & (rest < 10 * np.minimum(tolerance, 1e-4) * first_scale[rows])
        close = search.steepness[rows] * (ratio - 1) ** 2 < _CLOSE * tolerance
        done = np.where(beyond, inside, converged & (level | close))
        ends[rows[done]] = np.where(beyond, np.inf, reached + rest)[done]
        race.marks[rows[done]] = ends[rows[done]]
        if done.all():
            break
        if not converged.any():
            # What is left is then a long straight walk.
            max_step *= 2
        if search.rivals > 1:
            needed = race.needed(np.arange(len(rows)), found.value)
            # One that has overshot the limit tries again, unless a rival has shown there is no end.
            done |= np.where(beyond, needed == np.inf, found.value < needed)
        search.scale[rows] *= np.maximum(correction, 0.03)
        search.steepness[rows] = np.minimum(2 * search.steepness[rows], _MOST_STEEPNESS)

        # No penalty leads back from past the limit, or out of a basin that is too low.
        stuck = converged & (ratio - 1 > 0.9 * (last_ratio[rows] - 1)) & (last_ratio[rows] > 1)
        astray = (beyond & ~inside) | np.isnan(ratio) | stuck
        last_ratio[rows] = np.where(astray, np.inf, ratio)
        anew = rows[astray]
        points[anew] = refuges[np.minimum(restarts[anew], 1), anew]
        restarts[anew] += 1
        # How far it went for its deviance is a better scale than the one that sent it there.
        secant = (reached - search.estimate[rows]) / (root * np.sqrt(np.fmax(ratio, 1)))
        search.scale[anew] = np.fmax(first_scale[anew] * 4.0 ** restarts[anew], secant[astray])
        rows = rows[~done]
