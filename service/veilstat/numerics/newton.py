"""The optimiser: Newton's method with a capped step, on a batch of problems at once.

Starts, bootstrap replicates and the ends of intervals are all members of one batch, so Python's
overhead is paid once an iteration and not once a member. Parameters should be on a scale where a
change of 1 is large but not absurd, as logits and the coefficients of standardised columns are.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from veilstat.numerics.arrays import Bools, Floats, Ints
from veilstat.numerics.steps import ROUNDING, propose

Derivatives = tuple[Floats, Floats, Floats]
"""Values (B,), gradients (B, p) and information (B, p, p), which is minus the Hessian."""

Objective = Callable[[Floats, Ints], Derivatives]
"""Takes parameters (B, p) and the member (B,) that each row belongs to.

A value of -inf or NaN marks a point that is not allowed. The information may be indefinite,
singular or only approximate, such as the expected information.
"""

_SMALLEST_STEP = 1e-9
# A member that can no longer move counts as converged within this many times the tolerance.
_STALL_ALLOWANCE = 1e3
# On the way to a maximum at infinity a Newton step gains 2(1 - 1/e) = 1.26 times its promise.
_TAIL = (1.15, 1.8)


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

    @classmethod
    def join(cls, batches: Sequence["Maximum"]) -> "Maximum":
        return cls(
            *map(np.concatenate, zip(*(vars(each).values() for each in batches), strict=True))
        )

    def improved(self, members: Ints, others: "Maximum") -> "Maximum":
        """With each of `members` replaced by its own member of `others`, where that is better."""
        places = np.arange(len(self.value))
        better = others._merit > self._merit[members]
        places[members[better]] = len(places) + np.flatnonzero(better)
        return self.join([self, others])[places]

    def best(self, starts: int | None = None) -> "Maximum":
        """The highest of each run of `starts` members, by default of all: a batch of B / starts."""
        starts = starts or len(self.value)
        merit = self._merit.reshape(-1, starts)
        return self[merit.argmax(axis=1) + starts * np.arange(len(merit))]

    @property
    def _merit(self) -> Floats:
        """A member that converged wins over one that is higher by a trifle and did not."""
        return self.value + 1e-6 * self.converged


def maximise(
    objective: Objective,
    starts: Floats,
    *,
    max_step: float = 1.0,
    tolerance: float = 1e-9,
    max_iterations: int = 200,
) -> Maximum:
    """Climb from each row of `starts` (B, p) to a local maximum.

    An iteration evaluates the objective once, on the members that have not finished. `max_step`
    caps the length of a step. A member has converged when the gain that its next step promises is
    under `tolerance`, in the objective's own units.
    """
    parameters = np.array(starts, dtype=float)
    size, width = parameters.shape
    derivatives = _evaluate(objective, parameters, np.arange(size))
    value, gradient, information = (np.array(part) for part in derivatives)
    converged = np.isfinite(value) & (width == 0)
    found = Maximum(parameters, value, gradient, information, converged, np.ones(size, np.int64))
    climb = _Climb.begin(found, np.flatnonzero(np.isfinite(value) & ~converged), max_step)

    for iteration in range(max_iterations + 1):
        if not len(climb.members):
            break
        negligible = tolerance + ROUNDING * np.abs(value[climb.members])
        step, promised, remaining = propose(
            climb.gradient, climb.information, climb.reach(), max_step, negligible
        )
        stalled = climb.radius < _SMALLEST_STEP
        done = (remaining <= np.where(stalled, _STALL_ALLOWANCE, 1) * negligible) & ~climb.detour
        converged[climb.members[done]] = True
        (going,) = (~(done | stalled)).nonzero()
        if iteration == max_iterations or not len(going):
            break
        if len(going) < len(done):
            climb, step, promised = climb[going], step[going], promised[going]
        climb.advance(objective, found, step, promised, max_step)
    return found


def _evaluate(objective: Objective, parameters: Floats, members: Ints) -> Derivatives:
    """The objective, with a value of -inf wherever any part of it is not finite."""
    with np.errstate(all="ignore"):
        value, gradient, information = objective(parameters, members)
        finite = np.isfinite(
            value + np.einsum("bp->b", gradient) + np.einsum("bpq->b", information)
        )
    return np.where(finite, value, -np.inf), gradient, information


@dataclass
class _Climb:
    """The members still at work, each at the point that its next step leaves from.

    That is its best point so far, except on a detour. A straight step along a curved ridge lands
    beside it and lower, so a step that fails gets one more to climb back before it is undone.
    """

    members: Ints
    point: Floats
    gradient: Floats
    information: Floats
    radius: Floats
    detour: Bools
    promised: Floats
    """What the last step from a best point promised."""
    length: Floats
    """How long that step was."""
    heading: Floats
    """Its direction (B, p) if it gained as a step towards infinity does, and otherwise 0."""

    @classmethod
    def begin(cls, found: Maximum, members: Ints, max_step: float) -> "_Climb":
        start, zeros = found[members], np.zeros(len(members))
        return cls(
            members,
            start.parameters,
            start.gradient,
            start.information,
            radius=zeros + max_step,
            detour=zeros > 0,
            promised=zeros,
            length=zeros,
            heading=np.zeros_like(start.gradient),
        )

    def __getitem__(self, kept: Ints) -> "_Climb":
        return _Climb(*[array.take(kept, axis=0) for array in vars(self).values()])

    def reach(self) -> Floats:
        return np.where(self.detour, 0.3 * self.length, self.radius)

    def advance(
        self, objective: Objective, found: Maximum, step: Floats, promised: Floats, max_step: float
    ) -> None:
        """Try the steps, and note in `found` each point that is a member's best."""
        length = np.maximum(np.sqrt(np.vecdot(step, step)), 1e-100)
        # Newton's method nears a maximum at infinity by a fixed stride, so that stride is doubled.
        onward = np.vecdot(step, self.heading)
        extra = np.where(onward > 0.1 * max_step, np.minimum(onward, max_step - length), 0)
        trial = self.point + step + np.maximum(extra, 0)[:, None] * self.heading
        value, gradient, information = _evaluate(objective, trial, self.members)
        found.evaluations[self.members] += 1

        direct = ~self.detour
        self.promised = np.where(direct, promised, self.promised)
        self.length = np.where(direct, np.minimum(length, self.radius), self.length)
        gain = value - found.value[self.members]
        in_tail = direct & (gain > _TAIL[0] * promised) & (gain < _TAIL[1] * promised)
        self.heading = step * (in_tail / length)[:, None]
        better = gain > 0
        self.detour = direct & ~better & np.isfinite(value) & (length > 1e-4)
        grown = np.minimum(np.where(gain > 0.6 * self.promised, 2, 1) * self.radius, max_step)
        resized = np.where(gain > 0.1 * self.promised, grown, self.length / 3)
        self.radius = np.where(self.detour, self.radius, resized)

        (kept,) = better.nonzero()
        moved = self.members[kept]
        found.parameters[moved], found.value[moved] = trial[kept], value[kept]
        found.gradient[moved], found.information[moved] = gradient[kept], information[kept]
        self.point, self.gradient, self.information = trial, gradient, information
        if len(kept) < len(better) and (undone := ~(better | self.detour)).any():
            back = self.members[undone]
            self.gradient, self.information = np.array(gradient), np.array(information)
            self.point[undone], self.gradient[undone] = found.parameters[back], found.gradient[back]
            self.information[undone] = found.information[back]
