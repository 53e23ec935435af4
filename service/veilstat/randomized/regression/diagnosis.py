"""Why some coefficients have no estimate, and which predictors those belong to."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from veilstat.numerics.arrays import Floats
from veilstat.numerics.model_matrix import Column
from veilstat.randomized.regression.averages import Averager
from veilstat.randomized.regression.models import Model, Target
from veilstat.randomized.regression.parts import Role
from veilstat.randomized.regression.uncertainty import Uncertainty

Cause = Literal["at_zero", "at_one", "boundary", "separation", "step", "not_identified"]

_EDGE = 1e-4
_NUDGE = 1e-4
# Fitted chances move if their root mean square changes this much for a unit of working parameters.
_MOVING = 1e-5
_EXPLAINS: dict[Role, Role] = {"association": "trait", "sd": "trait", "rate_slope": "rate"}


@dataclass(frozen=True)
class Finding:
    """The columns of one equation whose coefficients the data leaves free.

    The cause is that a fitted chance is `at_zero` or `at_one` for everybody; or is so for some true
    states (`boundary`) or for some values of the predictors (`separation`); or is a `step` along a
    continuous predictor; or else that fits with different chances are equally good.
    """

    cause: Cause
    role: Role
    equation: str
    columns: list[Column]


def diagnose(model: Model, parameters: Floats, uncertainty: Uncertainty) -> list[Finding]:
    if not uncertainty.flat.size:
        return []
    fitted = [_Fitted.of(target, parameters, uncertainty.flat) for target in model.targets]
    # The answers identify a full-rank regression of the trait, if nothing else is estimated.
    confounded = model.problem.rate is not None or model.problem.outcome is not None
    findings = []
    for role, part in model.parts.items():
        block = next(block for block in model.blocks if block.part is part)
        related = [each for each in fitted if each.target.role == _EXPLAINS.get(role, role)]
        for equation, contrasts in zip(
            part.equations, part.contrasts(len(parameters)), strict=True
        ):
            free = [
                part.coding.columns[index] for index in np.flatnonzero(uncertainty.free(contrasts))
            ]
            if not free:
                continue
            own = [each for each in related if equation in ("", each.target.name)]
            cause: Cause = "separation" if any(column.term for column in free) else "boundary"
            if confounded and any(each.moves for each in own or related):
                cause = "not_identified"
            elif own:
                names = {name for column in free for name in column.term}
                cause = own[0].extreme(any(map(block.is_continuous, names))) or cause
            findings.append(Finding(cause, role, equation, free))
    return findings


@dataclass(frozen=True)
class _Fitted:
    target: Target
    values: Floats
    """(rows,)"""
    moves: bool
    """Whether values off the boundary change in a direction in which the likelihood does not."""

    @classmethod
    def of(cls, target: Target, parameters: Floats, flat: Floats) -> "_Fitted":
        averager = Averager(target.mixture, np.ones(target.mixture.rows))
        values = averager.observed(parameters)[1]
        least = _MOVING * _NUDGE * (1 if target.is_share else values.std())
        nudged = (averager.observed(parameters + _NUDGE * axis)[1] for axis in flat.T)
        inside = (np.abs(values - 0.5) < 0.5 - 10 * _EDGE) | (not target.is_share)
        moves = any(np.mean(inside * (each - values) ** 2) > least**2 for each in nudged)
        return cls(target, values, moves)

    def extreme(self, continuous: bool) -> Cause | None:
        if not self.target.is_share:
            return None
        at_zero, at_one = self.values < _EDGE, self.values > 1 - _EDGE
        if at_zero.all() or at_one.all():
            return "at_zero" if at_zero.all() else "at_one"
        return "step" if continuous and np.mean(at_zero | at_one) > 0.5 else None
