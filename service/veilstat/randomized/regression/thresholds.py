"""Starts at which the fitted prevalence is a step from 0 to 1.

A wrong answer costs a randomized response only so much, so in a small sample a step can fit better
than any smooth curve. Climbing seldom finds the best one, but along a given line sorting does.
"""

import numpy as np

from veilstat.numerics.arrays import Floats
from veilstat.randomized.regression.models import Model
from veilstat.randomized.regression.search import RIVAL, Found

_MOST_ROWS = 10_000
# As many steps are turned at a time as this many rows in all allow, within these bounds.
_ROWS, _WALKERS = 30_000, (8, 48)
# In a round, for each direction in which a step can turn, and in all.
_TURNS, _MOST_TURNS = 3, 15
# A climb that ended with shorter slopes than this says little of where a step lies.
_GENTLE = 5.0
# Each round of turns is made if the best step is no further than this below the best maximum.
_BEHIND = (8.0, 5.0, 4.0, 3.0, 3.0, 3.0)
# Linear predictors on either side of the step. The gentler start can settle on a steep curve.
_HEIGHTS = (0.5, 25.0)


def step_starts(model: Model, found: Found) -> Floats:
    """(starts, p): none unless the model is plain binary and a step rivals what was found."""
    problem, block, size = model.problem, model.blocks[0], len(model.start)
    if not problem.is_plain or size == 1 or problem.rows > _MOST_ROWS:
        return np.empty((0, size))
    logs = np.log(np.maximum(problem.questions[0].chances, 1e-20))
    logs = logs if problem.weights is None else logs * problem.weights
    gains, to_beat = logs[1] - logs[0], found.best.value[0] - logs[0].sum()
    predictors = block.part.scaling.from_raw.T[1:] * (np.arange(size) > 0)
    steep = found.visited[np.linalg.norm(found.visited[:, 1:], axis=1) > _GENTLE]
    steps = np.vstack([predictors, -predictors, found.maxima.parameters, steep])
    steps /= np.linalg.norm(steps, axis=1, keepdims=True) + 1e-300
    steps = steps[np.abs(steps[:, 1:]).max(axis=1) > 1e-6]
    values, steps = _best_on_lines(block.columns, gains, steps, np.eye(1, size))
    value, step = values.max(), steps[values.argmax()]

    rng, walkers = np.random.default_rng(0), int(np.clip(_ROWS // problem.rows, *_WALKERS))
    for done, behind in enumerate(_BEHIND if size > 2 else ()):
        if value < to_beat - behind:
            break
        steps = steps[np.resize(np.argsort(-values)[: walkers // (2 if done else 1)], walkers)]
        for _ in range(min(_TURNS * (size - 2), _MOST_TURNS)):
            turns, noise = rng.normal(size=steps.shape), rng.random(problem.rows - 1)
            values, steps = _best_on_lines(block.columns, gains, steps, turns, noise)
            if values.max() > value:
                value, step = values.max(), steps[values.argmax()]
    if value < to_beat - RIVAL:
        return np.empty((0, size))
    return np.outer(_HEIGHTS, step / np.abs(step @ block.columns).min())


def _best_on_lines(
    columns: Floats, gains: Floats, steps: Floats, turns: Floats, noise: Floats | float = 0.0
) -> tuple[Floats, Floats]:
    """The best step (k, p) among each of `steps` plus any multiple of its turn, and its gain (k,).

    A step gains `gains` (rows,) of the rows whose linear predictor is positive. With `noise`
    (rows - 1,) a step nearly as good may be taken, so that a walk leaves a local maximum.
    """
    slopes, lines = turns @ columns, np.arange(len(steps))
    crossings = -(steps @ columns) / slopes
    order = np.argsort(crossings, axis=1) + len(gains) * lines[:, None]
    changes = np.broadcast_to(np.sign(slopes) * gains, order.shape).take(order)
    crossings = crossings.take(order)
    values = changes.cumsum(axis=1)[:, :-1] + ((slopes < 0) @ gains)[:, None]
    # Rows that are alike cross together.
    values[np.diff(crossings) <= 1e-7 * (1 + np.abs(crossings[:, 1:]))] = -np.inf
    best = (values + noise).argmax(axis=1)
    steps = steps + (crossings[lines, best] + crossings[lines, best + 1])[:, None] / 2 * turns
    return values[lines, best], steps / np.linalg.norm(steps, axis=1, keepdims=True)
