"""The optimiser: a trust-region Newton method (Nocedal and Wright, 2006, ch. 4), in batches.

Starts, bootstrap replicates and the ends of intervals are all members of one batch, so Python's
overhead is paid once an iteration and not once a member. Parameters should be on a scale where a
change of 1 is large but not absurd, as logits and the coefficients of standardised columns are.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any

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

Needed = Callable[[Ints, Floats], Floats]
"""Takes some members and the highest values (B,) of all. Gives what those must reach to matter."""

_SMALLEST_STEP = 1e-9
# A member that can no longer move counts as converged within this many times the tolerance.
_STALL_ALLOWANCE = 1e3
# On the way to a maximum at infinity a Newton step gains 2(1 - 1/e) = 1.26 times its promise.
_TAIL = (1.15, 1.8)
# Long steps from the outset end at lower maxima, so the cap holds while steps gain more than this.
_WALKING = 0.5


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

    @property
    def _arrays(self) -> tuple[Any, ...]:
        return tuple(getattr(self, field.name) for field in fields(self))

    def __getitem__(self, members: Ints | Bools | slice) -> "Maximum":
        return Maximum(*(array[members] for array in self._arrays))

    @classmethod
    def join(cls, batches: Sequence["Maximum"]) -> "Maximum":
        return cls(*map(np.concatenate, zip(*(each._arrays for each in batches), strict=True)))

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
    tolerance: float | Floats = 1e-9,
    max_iterations: int = 200,
    stop: Callable[[Ints], Bools] | None = None,
    longest_step: float = 0.0,
    needed: Needed | None = None,
) -> Maximum:
    """The local maximum from each row of `starts` (B, p).

    An iteration evaluates the objective once, on the members that have not finished. `max_step`
    caps the length of a step, but steps that each gain little may grow to `longest_step`. A member
    has converged when the gain that its next step promises is under `tolerance`, in the objective's
    own units, or when `stop` says so of it.

    In a race, a member gives up if twice its last gain and four times the gain in sight would leave
    it short of what is `needed`. It has then not converged.
    """
    parameters = np.array(starts, dtype=float)
    size, width = parameters.shape
    tolerances = np.zeros(size) + tolerance
    with np.errstate(all="ignore"):
        first = _evaluate(objective, parameters, np.arange(size))
        value, gradient, information = map(np.array, first)
        allowed, once = np.isfinite(value), np.ones(size, np.int64)
        found = Maximum(parameters, value, gradient, information, allowed & (width == 0), once)
        active = _Active.begin(found, (allowed & (width > 0)).nonzero()[0], max_step)
        for iteration in range(max_iterations + 1 if len(active.members) else 0):
            negligible = tolerances[active.members] + ROUNDING * np.abs(active.highest)
            step, promised, remaining = propose(
                active.gradient, active.information, active.reach, max_step, negligible
            )
            stalled = active.radius < _SMALLEST_STEP
            done = (remaining <= negligible) & active.at_best
            if stop is not None:
                done |= stop(active.members)
            ended = done | stalled if iteration < max_iterations else np.ones_like(done)
            if needed is not None and iteration:
                ahead = np.maximum(promised, np.minimum(remaining, 1))
                hope = active.highest + 2 * active.pace + 4 * ahead
                ended |= hope < needed(active.members, found.value)
            if count := np.count_nonzero(ended):
                done |= stalled & active.at_best & (remaining <= _STALL_ALLOWANCE * negligible)
                found.converged[active.members] = done
                found.evaluations[active.members] = iteration + 1
                if count == len(ended):
                    break
                (going,) = (~ended).nonzero()
                active, step, promised = active[going], step.take(going, axis=0), promised[going]
            active.advance(objective, found, step, promised, (max_step, longest_step))
    return found


def _evaluate(objective: Objective, parameters: Floats, members: Ints) -> Derivatives:
    """The objective, with a value of -inf wherever any part of it is not finite."""
    value, gradient, information = parts = objective(parameters, members)
    if math.isfinite(sum([np.vdot(part, part) for part in parts])):
        return parts
    finite = np.isfinite(value + gradient.sum(axis=1) + information.sum(axis=(1, 2)))
    return np.where(finite, value, -np.inf), gradient, information


@dataclass
class _Active:
    """The members still at work, each at the point that its next step leaves from.

    That is its best point so far, except after a non-monotone step. A straight step along a curved
    ridge lands beside it and lower, so a step that fails gets one more before it is undone: the
    watchdog technique of Chamberlain, Powell, Lemaréchal and Pedersen (1982).
    """

    members: Ints
    point: Floats
    gradient: Floats
    information: Floats
    highest: Floats
    """The value at the best point."""
    radius: Floats
    reach: Floats
    """The radius, or less after a non-monotone step."""
    at_best: Bools
    """Whether the point is the best so far."""
    promised: Floats
    """What the last step from a best point promised."""
    length: Floats
    """How long that step was."""
    heading: Floats
    """Its direction (B, p) if it gained as a step towards infinity does, and otherwise 0."""
    pace: Floats
    """Its last gain, halved for each step that has failed since."""

    @classmethod
    def begin(cls, found: Maximum, members: Ints, max_step: float) -> "_Active":
        start, zeros = found[members], np.zeros(len(members))
        return cls(
            members,
            start.parameters,
            start.gradient,
            start.information,
            start.value,
            radius=zeros + max_step,
            reach=zeros + max_step,
            at_best=zeros == 0,
            promised=zeros,
            length=zeros,
            heading=np.zeros_like(start.gradient),
            pace=zeros,
        )

    def __getitem__(self, kept: Ints) -> "_Active":
        return _Active(*[getattr(self, field.name).take(kept, 0) for field in _STATE])

    def advance(
        self,
        objective: Objective,
        found: Maximum,
        step: Floats,
        promised: Floats,
        caps: tuple[float, float],
    ) -> None:
        """Try the steps, and note in `found` each point that is a member's best."""
        max_step, longest_step = caps
        length = np.sqrt(np.vecdot(step, step)) + 1e-100
        self.point = self.point + step
        # Newton's method nears a maximum at infinity by a fixed stride, so that stride is doubled.
        onward = np.vecdot(step, self.heading)
        if np.count_nonzero(striding := onward > 0.1 * max_step):
            extra = np.maximum(np.minimum(onward, max_step - length), 0) * striding
            self.point += extra[:, None] * self.heading
        value, self.gradient, self.information = _evaluate(objective, self.point, self.members)

        at_best, gain = self.at_best, value - self.highest
        self.promised = np.where(at_best, promised, self.promised)
        self.length = np.where(at_best, np.minimum(length, self.radius), self.length)
        ratio = gain / self.promised
        in_tail = at_best & (ratio > _TAIL[0]) & (ratio < _TAIL[1])
        self.heading = step * (in_tail / length)[:, None]
        walk = np.minimum(2 * self.length, longest_step) * (gain < _WALKING)
        doubled = np.maximum(np.minimum(2 * self.radius, max_step), walk)
        grown = np.where(ratio > 0.6, doubled, self.radius)
        resized = np.where(ratio > 0.1, grown, self.length / 3)

        better = gain > 0
        self.pace = np.where(better, gain, self.pace / 2)
        reached = self.point, value, self.gradient, self.information
        if np.count_nonzero(better) == len(better):
            _note(found, self.members, *reached)
            self.highest, self.radius, self.reach, self.at_best = value, resized, resized, better
            return
        (kept,) = better.nonzero()
        _note(found, self.members[kept], *[part.take(kept, 0) for part in reached])
        watched = at_best & ~better & (value > -np.inf) & (length > 1e-4)
        self.highest, self.at_best = np.maximum(self.highest, value), ~watched
        self.radius = np.where(watched, self.radius, resized)
        self.reach = np.where(watched, 0.3 * self.length, resized)
        if len(undone := (~(better | watched)).nonzero()[0]):
            back = self.members[undone]
            self.gradient, self.information = np.array(self.gradient), np.array(self.information)
            self.point[undone], self.gradient[undone] = found.parameters[back], found.gradient[back]
            self.information[undone] = found.information[back]


_STATE = fields(_Active)


def _note(found: Maximum, members: Ints, *reached: Floats) -> None:
    best = found.parameters, found.value, found.gradient, found.information
    for whole, part in zip(best, reached, strict=True):
        whole[members] = part
