"""The search for the highest maximum.

These likelihoods are not concave. They have local maxima, and plateaus where every fitted chance
is near 0 or 1, on which an optimiser stops as if it had converged.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.newton import Derivatives, Maximum, Objective, maximise
from veilstat.randomized.regression.likelihood import Likelihood

_SCOUT_UNITS = 2500
_FIRST_STARTS = 3
_WIDE_STARTS = 40
_ROUGH = 1e-3
# Rough climbs that end within this much log-likelihood of each other found the same maximum.
_SAME = 0.02
_POLISHED = 4
# Information on the working scale above which the likelihood is near enough to a quadratic. In
# simulation, higher maxima that the first starts missed had far less.
_FIRM = 25.0
# A coefficient that separates on a continuous predictor has thousands of units to go.
_STEP_CAPS = (4.0, 32.0, 512.0, 8192.0)


@dataclass(frozen=True)
class Found:
    maxima: Maximum
    """The distinct local maxima, the highest first. That one may not have converged."""
    starts: int

    @property
    def best(self) -> Maximum:
        return self.maxima[:1]


def search(likelihood: Likelihood, neutral: Floats) -> Found:
    """Climb from several starts around `neutral` (p,), and from many if the surface looks rough.

    Large data is scouted on a share of its units, which grows until the starts agree.
    """
    rng, tried = np.random.default_rng(0), 0
    first = np.vstack([neutral, _scattered(neutral, np.full(_FIRST_STARTS - 1, 1.5), rng)])
    step = max(likelihood.units // _SCOUT_UNITS, 1)
    while True:
        # In a share of the data a rare category is often separated, which the ridge hides.
        scout = _ridged(likelihood.thinned(step), neutral, 0.5) if step > 1 else likelihood
        ends, tried = _climb(scout, first), tried + len(first)
        agreed = ends.converged.all() and np.ptp(ends.value) < _SAME
        if agreed or step == 1:
            break
        step = max(step // 4, 1)
    maxima = _polish(likelihood, _distinct(ends).parameters)
    if agreed and maxima.converged[0] and np.linalg.eigvalsh(maxima.information[0])[0] > _FIRM:
        return Found(maxima, tried)

    count = int(np.clip(1e6 / likelihood.units, 6, _WIDE_STARTS))
    wide = _wide_starts(likelihood, neutral, maxima.parameters[0], count, rng)
    ends = _distinct(_climb(likelihood, wide))
    new = np.abs(ends.value[:, None] - maxima.value).min(axis=1) > _SAME
    new &= ends.value > maxima.value[0] - 4
    new[0] |= ends.value[0] > maxima.value[0]
    if new.any():
        maxima = Maximum.join([maxima, _polish(likelihood, ends.parameters[new])])
    return Found(_distinct(maxima), tried + len(wide))


def softened(likelihood: Likelihood, neutral: Floats) -> Floats:
    """(p,): a point that fits well, but keeps every linear predictor off the plateaus."""
    return _climb(_ridged(likelihood, neutral, 0.002 * likelihood.units), neutral[None]).parameters[
        0
    ]


def refit(likelihood: Likelihood, found: Found, also: Floats | None = None) -> Found:
    """Climb again from the maxima that were found, and from any further starts (batch, p)."""
    starts = found.maxima.parameters if also is None else np.vstack([found.maxima.parameters, also])
    return replace(found, maxima=_polish(likelihood, starts))


def _scattered(centre: Floats, lengths: Floats, rng: np.random.Generator) -> Floats:
    """Starts at these distances from the centre, in pairs of opposite directions."""
    directions = rng.normal(size=(math.ceil(len(lengths) / 2), len(centre)))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    paired = np.stack([directions, -directions], axis=1).reshape(-1, len(centre))
    return centre + lengths[:, None] * paired[: len(lengths)]


def _wide_starts(
    likelihood: Likelihood, neutral: Floats, best: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """Starts all around, and steeper versions of a smooth fit, where separation would lie."""
    smooth = softened(likelihood, neutral)
    around = _scattered(neutral, np.geomspace(1, 12, count // 2), rng)
    steepness = np.geomspace(2, 30, count - count // 2 - 2)
    near = _scattered(smooth, np.full(len(steepness), 0.5 * np.linalg.norm(smooth)), rng)
    return np.vstack([smooth, 4 * best, around, steepness[:, None] * near])


def _ridged(likelihood: Likelihood, centre: Floats, strength: float) -> Objective:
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


def _distinct(ends: Maximum) -> Maximum:
    """The highest few that differ, the highest first."""
    order = np.argsort(-(ends.value + 1e-6 * ends.converged), kind="stable")
    values = np.maximum(ends.value[order], -1e300)
    differs = np.append(True, (values[:-1] - values[1:] > _SAME) & (values[1:] > -1e300))
    return ends[order[differs][:_POLISHED]]
