"""The search for the highest maximum.

These likelihoods are not concave. They have local maxima, and plateaus where every fitted chance
is near 0 or 1, on which an optimiser stops as if it had converged.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.newton import Derivatives, Maximum, Objective, maximise
from veilstat.randomized.regression.likelihood import Likelihood
from veilstat.randomized.regression.race import Race

RIVAL = 1.92
"""Within this much log-likelihood, another maximum lies inside a 95% interval."""

_SCOUT_UNITS = 2500
_FIRST_STARTS = 3
_WIDE_UNITS = 10_000
# The wide search takes as many starts as this much work buys, within these bounds.
_WIDE_WORK, _WIDE_STARTS = 200_000, (30, 120)
# The first climbs stop within about a standard error of a maximum.
_NEAR = 0.5
_ROUGH = 1e-3
# A Newton step that gains less than this for each person is taken without a further evaluation:
# it changes the information in the fifth digit at most.
_LAST_GAIN = 2e-11
# Rough climbs that end within this much log-likelihood of each other found the same maximum.
_SAME = 0.02
_POLISHED, _KEPT = 12, 4
# A maximum further than this below the highest is of no interest.
_OF_INTEREST = 4.0
# A fit with parameters this long is on its way to a step, and contends if it is this near the top.
_STEEP, _CONTENDING = 30.0, 12.0
# Information on the working scale above which the first starts are enough. Where they missed a
# higher maximum in simulation, the one that they found had under half as much.
_FIRM = 25.0
# A coefficient that separates on a continuous predictor has thousands of units to go.
_STEP_CAPS = (4.0, 32.0, 512.0, 8192.0)


@dataclass(frozen=True)
class Found:
    maxima: Maximum
    """The distinct local maxima, the highest first. That one may not have converged."""
    starts: int
    firm: bool
    """Whether the first starts agreed on a maximum that is near a quadratic."""
    visited: Floats
    """(points, p): where the climbs ended, however low."""

    @cached_property
    def best(self) -> Maximum:
        return self.maxima[:1]


def search(likelihood: Likelihood, neutral: Floats) -> Found:
    """Climb from a few starts around `neutral` (p,), and from many if the surface looks rough."""
    starts, agreed, tried = _first_climbs(likelihood, neutral)
    if agreed:
        tolerance = max(_LAST_GAIN * likelihood.people, 1e-9)
        top = maximise(
            likelihood, starts, max_step=_STEP_CAPS[0], tolerance=tolerance, max_iterations=30
        )
        if top.converged[0] and np.linalg.eigvalsh(top.information[0])[0] > _FIRM:
            # The step that the optimiser found too small to try.
            step = np.linalg.solve(top.information[0], top.gradient[0])
            top.parameters[0] += step
            top.value[0] += top.gradient[0] @ step / 2
            return Found(top, tried, firm=True, visited=starts)
        starts = top.parameters

    maxima = _polish(likelihood, starts)
    visited, count = _search_widely(likelihood, neutral, maxima[:1])
    ends = _distinct(visited, _POLISHED)
    new = np.abs(ends.value[:, None] - maxima.value).min(axis=1) > _SAME
    new &= ends.value > maxima.value[0] - _OF_INTEREST
    new[0] |= ends.value[0] > maxima.value[0]
    if new.any():
        maxima = Maximum.join([maxima, _polish(likelihood, ends.parameters[new])])
    return Found(_distinct(maxima), tried + count, firm=False, visited=visited.parameters)


def _first_climbs(likelihood: Likelihood, neutral: Floats) -> tuple[Floats, bool, int]:
    """Points (batch, p) near maxima, whether all climbs agreed on one, and how many there were.

    Large data is scouted on a share of its units, which grows until the climbs agree.
    """
    first = neutral[None].repeat(_FIRST_STARTS, axis=0)
    first[1:] += _directions(_FIRST_STARTS - 1, len(neutral))
    step, tried = max(likelihood.units // _SCOUT_UNITS, 1), 0
    while True:
        scout = _scout(likelihood, neutral, step)
        ends = maximise(scout, first, max_step=1.5, tolerance=_NEAR, max_iterations=30)
        tried += len(first)
        if _agree(ends):
            break
        if step == 1:
            return ends.parameters, False, tried
        step = max(step // 4, 1)
    best = ends.value.argmax()
    damped = ends.information[best] + np.eye(len(neutral))
    start = (ends.parameters[best] + np.linalg.solve(damped, ends.gradient[best]))[None]
    while (step := step // 6) > 3:
        # A step on a larger share is cheap, and saves one on all the data.
        share = _ridged(likelihood.thinned(step), neutral, 0.5)
        start = maximise(share, start, max_iterations=1).parameters
    return start, True, tried


def softened(likelihood: Likelihood, neutral: Floats) -> Floats:
    """(p,): a point that fits well, but keeps every linear predictor off the plateaus."""
    ridged = _ridged(likelihood.rough, neutral, 0.002 * likelihood.people)
    return np.asarray(_climb(ridged, neutral[None]).parameters[0])


def off_the_edge(likelihood: Likelihood, neutral: Floats, found: Found) -> Found:
    """Where a softened start does as well, that maximum instead.

    A ridge of equal fits may end on a boundary, and there it would pass for a single point.
    """
    inner = _polish(likelihood, softened(likelihood, neutral)[None])
    if inner.converged[0] and abs(inner.value[0] - found.best.value[0]) < 1e-6:
        return replace(found, maxima=Maximum.join([inner, found.maxima[1:]]))
    return found


def refit(likelihood: Likelihood, found: Found, also: Floats | None = None) -> Found:
    """Climb again from the maxima that were found, and from any further starts (batch, p)."""
    starts = found.maxima.parameters if also is None else np.vstack([found.maxima.parameters, also])
    return replace(found, maxima=_polish(likelihood, starts))


def _agree(ends: Maximum) -> bool:
    """Whether all lie within a few standard errors of the first, and are about as high."""
    apart = ends.parameters - ends.parameters[0]
    distance = max(map(abs, np.vecdot(apart @ ends.information[0], apart).tolist()))
    values = ends.value.tolist()
    return all(ends.converged) and max(max(values) - min(values), distance / 8) < 2 * _NEAR


@lru_cache(64)
def _directions(count: int, size: int) -> Floats:
    """(count, size): fixed random directions of length 1, in opposite pairs."""
    directions = np.random.default_rng(count).normal(size=(math.ceil(count / 2), size))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return np.stack([directions, -directions], axis=1).reshape(-1, size)[:count]


def _search_widely(likelihood: Likelihood, neutral: Floats, best: Maximum) -> tuple[Maximum, int]:
    """The ends of many rough climbs, and how many starts there were.

    They start all around, and at steeper versions of a smooth fit, where separation would lie.
    """
    affordable = _WIDE_WORK // likelihood.work
    count = int(np.clip(affordable, *_WIDE_STARTS))
    smooth = softened(likelihood, neutral)
    directions, half = _directions(count - 2, len(neutral)), count // 2
    around = neutral + np.geomspace(1, 12, half)[:, None] * directions[:half]
    near = smooth + 0.5 * np.linalg.norm(smooth) * directions[half:]
    starts = np.vstack([around, np.geomspace(2, 30, len(near))[:, None] * near])
    if (step := likelihood.units // _WIDE_UNITS) > 1:
        starts = _distinct(_race(_scout(likelihood, neutral, step), starts, best)).parameters
    starts = np.vstack([smooth, 4 * best.parameters, starts])
    ends = _race(likelihood.rough, starts, best)
    steep = ends.value[np.linalg.norm(ends.parameters, axis=1) > _STEEP]
    contends = (steep > max(best.value[0], ends.value.max()) - _CONTENDING).any()
    if affordable >= (count if contends else 4 * count):
        # Steps are many. The exact information is slower, and follows a steepening fit better.
        ends = Maximum.join([ends, _race(likelihood, starts, best)])
    return ends, count


def _race(objective: Objective, starts: Floats, best: Maximum) -> Maximum:
    """Climbs that are not finished unless they may find something beside `best`."""
    race = Race(objective, len(starts), best.parameters[0])
    ends = _climb(race, starts)
    ends.converged[race.stopped], ends.value[race.home] = False, -np.inf
    return ends


def _scout(likelihood: Likelihood, neutral: Floats, step: int) -> Objective:
    """Of every `step`th unit. A rare category is often separated there, which the ridge hides."""
    return likelihood.rough if step == 1 else _ridged(likelihood.thinned(step).rough, neutral, 0.5)


def _ridged(likelihood: Objective, centre: Floats, strength: float) -> Objective:
    def objective(parameters: Floats, members: Ints) -> Derivatives:
        value, gradient, information = likelihood(parameters, members)
        away = parameters - centre
        return (
            value - 0.5 * strength * (away**2).sum(axis=1),
            gradient - strength * away,
            information + strength * np.eye(len(centre)),
        )

    return objective


def _climb(objective: Objective, starts: Floats) -> Maximum:
    return maximise(objective, starts, max_step=_STEP_CAPS[0], tolerance=_ROUGH, max_iterations=40)


def _polish(likelihood: Likelihood, starts: Floats) -> Maximum:
    """The distinct maxima from these starts, to full precision."""
    ends = maximise(likelihood, starts, max_step=_STEP_CAPS[0], max_iterations=50)
    for cap in _STEP_CAPS[1:]:
        going = ~ends.converged & np.isfinite(ends.value)
        if not going.any():
            break
        further = maximise(likelihood, ends.parameters[going], max_step=cap, max_iterations=60)
        ends = Maximum.join([ends[~going], further])
    return _distinct(ends)


def _distinct(ends: Maximum, most: int = _KEPT) -> Maximum:
    """The highest few that differ, the highest first."""
    order = np.argsort(-(ends.value + 1e-6 * ends.converged), kind="stable")
    values = np.maximum(ends.value[order], -1e300)
    differs = np.append(True, (values[:-1] - values[1:] > _SAME) & (values[1:] > -1e300))
    return ends[order[differs][:most]]
