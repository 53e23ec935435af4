"""Starts at which small categories take other values.

The likelihood of a few respondents can have one peak inside and another where their chance is 0
or 1. Each such category doubles the maxima, so they are scanned one by one and not left to chance.
"""

import numpy as np

from veilstat.numerics.arrays import Floats
from veilstat.numerics.newton import Maximum
from veilstat.randomized.regression.models import Model
from veilstat.randomized.regression.parts import Block

_EFFECTS = np.array([-18, -7, -4, -2.5, -1.2, 0, 1.2, 2.5, 4, 7, 18])
# A category whose effect has more information than this has one peak that matters.
_ENOUGH = 4.0


def level_starts(model: Model, top: Maximum) -> Floats:
    """(starts, p): none, or else the best single move and all moves that gain, made together."""
    parameters, size = top.parameters[0], len(model.start)
    blocks = {block.part.role: block for block in model.blocks}
    moves = [
        np.outer(_EFFECTS - effect, direction)
        for role, block in blocks.items()
        if role in ("trait", "rate")
        for direction, effect in _sparse(block, parameters, top.information[0])
    ]
    if not moves:
        return np.empty((0, size))
    gains = model.likelihood.values(parameters + np.vstack(moves)) - top.value[0]
    gains = np.nan_to_num(gains, nan=-np.inf).reshape(len(moves), -1)
    best, gain = np.array(moves)[np.arange(len(moves)), gains.argmax(axis=1)], gains.max(axis=1)
    if gain.max() < 1e-4:
        return np.empty((0, size))
    return np.array([parameters + best[gain.argmax()], parameters + best[gain > 1e-4].sum(axis=0)])


def _sparse(block: Block, parameters: Floats, information: Floats) -> list[tuple[Floats, float]]:
    """For each small category, the direction (p,) that raises it alone, and its present effect."""
    part, coding = block.part, block.part.coding
    directions = part.scaling.from_raw.T
    # A reference level rises with the intercept, if the other levels fall as much.
    others = {(name,): each for name in coding.levels if (each := coding.columns_of((name,))).size}
    references = [directions[0] - directions[each].sum(axis=0) for each in others.values()]
    directions = np.vstack([directions, *references]) if others else directions
    terms = [*(column.term for column in coding.columns), *others]
    found = []
    for places in part.places(len(parameters)):
        own = slice(places[0], places[-1] + 1)
        curvatures = np.vecdot(directions @ information[own, own], directions)
        flat = (curvatures < _ENOUGH).nonzero()[0].tolist()
        small = [index for index in flat if not any(map(block.is_continuous, terms[index]))]
        if not small:
            continue
        raw = part.scaling.coefficients(parameters[own])
        effects = [*raw, *(-np.median(raw[each]) for each in others.values())]
        for index in small:
            direction = np.zeros(len(parameters))
            direction[own] = directions[index]
            found.append((direction, effects[index]))
    return found
