"""Why some coefficients have no estimate, and which predictors those belong to."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from veilstat.numerics.arrays import Floats
from veilstat.numerics.model_matrix import Column
from veilstat.randomized.regression.averages import SATURATED
from veilstat.randomized.regression.models import Model
from veilstat.randomized.regression.parts import Block, Role
from veilstat.randomized.regression.traits import LINKS
from veilstat.randomized.regression.uncertainty import Uncertainty

Cause = Literal["at_zero", "at_one", "separation", "not_identified"]

# Information that the true states would give along a flat direction, for each row, if they were
# seen. Above this, the direction changes fitted chances that are not on the boundary.
_MOVING = 1e-3


@dataclass(frozen=True)
class Finding:
    """The columns of one equation whose coefficients the data leaves free."""

    cause: Cause
    """The fitted chance is 0 or 1 for everybody, or for some, or several fits are equally good."""
    role: Role
    equation: str
    columns: list[Column]


def diagnose(model: Model, parameters: Floats, uncertainty: Uncertainty) -> list[Finding]:
    if not uncertainty.flat.size:
        return []
    findings = []
    for role, part in model.parts.items():
        blocks = [block for block in model.blocks if block.part is part]
        link = model.problem.link if role == "trait" else "logit"
        for index, contrasts in enumerate(part.contrasts(len(parameters))):
            free = np.flatnonzero(uncertainty.free(contrasts))
            if free.size:
                cause = _cause(blocks, index, link, parameters, uncertainty.flat)
                columns = [part.coding.columns[column] for column in free]
                findings.append(Finding(cause, role, part.equations[index], columns))
    return findings


def _cause(
    blocks: list[Block], equation: int, link: str, parameters: Floats, flat: Floats
) -> Cause:
    part, moving, chances = blocks[0].part, 0.0, []
    directions = part.working(flat.T)[:, equation]
    for block in blocks:
        no, yes, _, _ = LINKS[link](block.matrix @ part.working(parameters)[equation], 0)
        for direction in directions:
            moving = max(moving, float(np.mean(no * yes * (block.matrix @ direction) ** 2)))
        chances.append(yes)
    if moving > _MOVING:
        return "not_identified"
    if np.max(chances) < 100 * SATURATED:
        return "at_zero"
    return "at_one" if np.min(chances) > 1 - 100 * SATURATED else "separation"
