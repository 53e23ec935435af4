"""The optimiser: Newton's method with a capped step, on a batch of problems at once.

Starts, bootstrap replicates and the ends of intervals are all members of one batch, so Python's
overhead is paid once an iteration and not once a member. Parameters should be on a scale where a
change of 1 is large but not absurd, as logits and the coefficients of standardised columns are.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from veilstat.numerics.arrays import Bools, Floats, Ints

Derivatives = tuple[Floats, Floats, Floats]
"""Values (B,), gradients (B, p) and information (B, p, p), which is minus the Hessian."""

Objective = Callable[[Floats, Ints], Derivatives]
"""Takes parameters (B, p) and the member (B,) that each row belongs to.

A value of -inf or NaN marks a point that is not allowed. The information may be indefinite,
singular or only approximate, such as the expected information.
"""

_ROUNDING = 8 * np.finfo(float).eps
_SMALLEST_STEP = 1e-9
# A member that can no longer move counts as converged within this many times the tolerance.
_STALL_ALLOWANCE = 1e3


@dataclass(frozen=True)
class Maximum:
    """Where each member of a batch stopped, and the objective there."""

    parameters: Floats
    """(B, p). Where the maximum is at infinity, a point within the tolerance of its value."""
    value: Floats
    """(B,), and -inf for a start that is not allowed."""
    gradient: Floats
    """(B, p)"""
    information: Floats
    """(B, p, p)"""
    converged: Bools
    """(B,): no step promises a gain above the tolerance, and the point is no saddle."""
    evaluations: Ints
    """(B,)"""

    def __getitem__(self, members: Ints | Bools | slice) -> "Maximum":
        return Maximum(**{name: array[members] for name, array in vars(self).items()})

    def best(self, starts: int | None = None) -> "Maximum":
        """The highest of each run of `starts` members, by default of all: a batch of B / starts.

        A member that converged wins over one that is higher by a trifle and did not.
        """
        starts = starts or len(self.value)
        merit = (self.value + 1e-6 * self.converged).reshape(-1, starts)
        return self[merit.argmax(axis=1) + starts * np.arange(len(merit))]


def maximise(
    objective: Objective,
    starts: Floats,
    *,
    max_step: float = 1.0,
    tolerance: float = 1e-9,
    max_iterations: int = 200,
) -> Maximum:
    """Climb from each row of `starts` (B, p) to a local maximum.

    An iteration evaluates the objective once, on the members that have not finished. No step goes
    further than `max_step` along any axis of the information. A member has converged when the gain
    that its next step promises is under `tolerance`, in the objective's own units.
    """
    parameters = np.array(starts, dtype=float)
    size = len(parameters)
    value, gradient, information = (
        np.array(part) for part in _evaluate(objective, parameters, np.arange(size))
    )
    converged = np.zeros(size, dtype=bool)
    evaluations = np.ones(size, dtype=np.int64)
    radius = np.full(size, float(max_step))
    active = np.flatnonzero(np.isfinite(value))

    for iteration in range(max_iterations + 1):
        negligible = tolerance + _ROUNDING * np.abs(value[active])
        step, promised, remaining = _propose(
            gradient[active], information[active], radius[active], max_step, negligible
        )
        stalled = radius[active] < _SMALLEST_STEP
        done = remaining <= np.where(stalled, _STALL_ALLOWANCE, 1) * negligible
        converged[active[done]] = True
        going = ~(done | stalled)
        active, step, promised = active[going], step[going], promised[going]
        if not len(active) or iteration == max_iterations:
            break

        trial = parameters[active] + step
        new_value, new_gradient, new_information = _evaluate(objective, trial, active)
        evaluations[active] += 1
        gain = new_value - value[active]
        radius[active] = _next_radius(radius[active], step, gain, promised, max_step)
        better = gain > 0
        moved = active[better]
        parameters[moved], value[moved] = trial[better], new_value[better]
        gradient[moved], information[moved] = new_gradient[better], new_information[better]

    return Maximum(parameters, value, gradient, information, converged, evaluations)


def _evaluate(objective: Objective, parameters: Floats, members: Ints) -> Derivatives:
    """The objective, with a value of -inf wherever any part of it is not finite."""
    with np.errstate(all="ignore"):
        value, gradient, information = objective(parameters, members)
        finite = np.isfinite(value + gradient.sum(axis=1) + information.sum(axis=(1, 2)))
    return np.where(finite, value, -np.inf), gradient, information


def _propose(
    gradient: Floats, information: Floats, radius: Floats, max_step: float, negligible: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each member's step (B, p), the gain it promises, and the gain left within `max_step`.

    The step is capped along each axis of the information separately. Shrinking it as a whole would
    let one flat axis, such as a parameter on its way to infinity, hold back all the others.
    """
    curvature, axes = np.linalg.eigh(information)
    slope = (gradient[:, None, :] @ axes)[:, 0]
    noise = _ROUNDING * np.abs(curvature).max(axis=1, initial=0)
    flat = np.maximum(noise, 0.1 * negligible / max_step**2)[:, None]
    firm = np.maximum(np.abs(curvature), flat)
    along = np.clip(slope / firm, -radius[:, None], radius[:, None])
    remaining = 0.5 * (slope * np.clip(slope / firm, -max_step, max_step)).sum(axis=1)

    # At a saddle the slope is no guide, so leave along the axis that curves up the most.
    escape = -0.5 * (curvature[:, :1].sum(axis=1) + noise) * radius**2
    saddle = (remaining <= negligible) & (escape > _STALL_ALLOWANCE * negligible)
    along[saddle, :1] = np.copysign(radius[saddle, None], slope[saddle, :1])
    remaining[saddle] = escape[saddle]

    promised = (along * (slope - 0.5 * curvature * along)).sum(axis=1)
    return (axes @ along[:, :, None])[:, :, 0], promised, remaining


def _next_radius(
    radius: Floats, step: Floats, gain: Floats, promised: Floats, max_step: float
) -> Floats:
    """Trust the quadratic model further where it kept its promise, and less where it did not."""
    taken = np.minimum(np.linalg.norm(step, axis=1), radius)
    grown = np.where(gain > 0.6 * promised, np.minimum(2 * radius, max_step), radius)
    return np.where(gain > 0.1 * promised, grown, taken / 3)
