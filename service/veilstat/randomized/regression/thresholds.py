"""Starts at which the fitted prevalence is a step from 0 to 1.

A wrong answer costs a randomized response only so much, so in a small sample a step can fit better
than any smooth curve. Climbing seldom finds the best one, but along a given direction sorting does.
"""

import numpy as np

from veilstat.numerics.arrays import Floats
from veilstat.randomized.regression.models import Model
from veilstat.randomized.regression.search import RIVAL, Found

_MOST_ROWS = 10_000
_TRIALS = 24
_JITTER = (1.0, 0.5, 0.25, 0.12)
# Linear predictors on either side of the step. The gentler start can settle on a steep curve.
_HEIGHTS = (0.5, 25.0)


def step_starts(model: Model, found: Found) -> Floats:
    """(starts, p): none unless the model is plain binary and a step rivals what was found."""
    problem, block, size = model.problem, model.blocks[0], len(model.start)
    if not problem.is_plain or size == 1 or problem.rows > _MOST_ROWS:
        return np.empty((0, size))
    logs = np.log(np.maximum(problem.questions[0].chances, 1e-20))
    logs = logs if problem.weights is None else logs * problem.weights
    predictors = np.linalg.inv(block.part.scaling.transform).T[1:]
    directions = np.vstack([predictors, -predictors, found.maxima.parameters])
    directions[:, 0] = 0
    value, step = _best_step(block.matrix, logs, directions)

    rng = np.random.default_rng(0)
    for jitter in _JITTER if size > 2 else ():
        slopes = np.append(0, step[1:]) / np.linalg.norm(step[1:])
        noise = jitter / np.sqrt(size) * rng.normal(size=(_TRIALS, size))
        value, step = _best_step(block.matrix, logs, np.vstack([slopes, slopes + noise]))
    rivals = value > found.best.value[0] - RIVAL
    return np.outer(_HEIGHTS, step) if rivals else np.empty((0, size))


def _best_step(matrix: Floats, logs: Floats, directions: Floats) -> tuple[float, Floats]:
    """The highest log-likelihood of a step up any of the directions (k, p), and its parameters.

    `logs` (2, rows) is each row's log-likelihood without the trait and with it. The parameters
    give -1 and 1 at the rows on either side of the step.
    """
    positions = directions @ matrix.T
    order = np.argsort(positions, axis=1)
    positions = np.take_along_axis(positions, order, axis=1)
    values = logs[1].sum() + (logs[0] - logs[1])[order].cumsum(axis=1)[:, :-1]
    gaps = np.diff(positions, axis=1)
    values[gaps <= 1e-7 * np.ptp(positions, axis=1)[:, None]] = -np.inf
    direction, row = np.unravel_index(values.argmax(), values.shape)
    step = directions[direction].copy()
    step[0] -= positions[direction, row : row + 2].mean()
    return float(values[direction, row]), 2 * step / gaps[direction, row]
