"""Climbs from given starts: to a local maximum, or to a point near one and off the boundary."""

from dataclasses import replace

import numpy as np

from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.newton import Maximum, maximise
from veilstat.randomized.loglinear.likelihood import Likelihood

MAX_STEP = 1.5
# Some faces of the boundary are reached only with coefficients in the hundreds. Long steps from the
# outset end at lower maxima, so a climb takes them only after this many short ones.
_SHORT_STEPS, _LONG_STEP = 50, 25.0


def smooth(
    likelihood: Likelihood,
    counts: Floats,
    points: Floats,
    smoothing: float | Floats = 0.3,
    cells: Ints | None = None,
) -> Floats:
    """Points (B, p) moved off the boundary, each under its own row of counts (B, rows)."""
    # From far out the way back is long and straight, so most of it is skipped.
    near = points / np.maximum(np.abs(points).max(axis=1, keepdims=True) / 5, 1)
    objective = likelihood.objective(counts, smoothing, cells)
    return maximise(
        objective, near, max_step=MAX_STEP, tolerance=1e-2, max_iterations=30
    ).parameters


def ascend(likelihood: Likelihood, counts: Floats, starts: Floats, tolerance: float) -> Maximum:
    """The local maximum above each of `starts` (B, p), under its own row of counts (B, rows)."""
    objective = likelihood.objective(counts)
    found = maximise(
        objective, starts, max_step=MAX_STEP, tolerance=tolerance, max_iterations=_SHORT_STEPS
    )
    if not len(slow := np.flatnonzero(~found.converged)):
        return found
    further = maximise(
        lambda parameters, members: objective(parameters, slow[members]),
        found.parameters[slow],
        max_step=_LONG_STEP,
        tolerance=tolerance,
    )
    return found.improved(slow, replace(further, evaluations=further.evaluations + _SHORT_STEPS))


def origin(likelihood: Likelihood) -> Floats:
    """(1, p): a start with equally likely true profiles and little evasion."""
    start = np.zeros((1, likelihood.model.size))
    start[:, likelihood.coefficients :][:, :1] = -2
    return start


def repeated(counts: Floats, times: int) -> Floats:
    """One table (rows,) as the counts of a whole batch."""
    return np.broadcast_to(counts, (times, len(counts)))
