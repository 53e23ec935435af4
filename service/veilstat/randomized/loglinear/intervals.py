"""Intervals for the shares of one table: by profile likelihood, or cheaply."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from veilstat.numerics.arrays import Bools, Floats, Ints
from veilstat.randomized.loglinear.batch import SLOPE_STARTS, share_intervals
from veilstat.randomized.loglinear.climbs import repeated, smooth
from veilstat.randomized.loglinear.likelihood import EVENLY, Likelihood
from veilstat.randomized.loglinear.quantities import Quantity, Shares
from veilstat.randomized.loglinear.search import Search

# `Likelihood.cost` times the intervals times their starts: a few seconds of one core.
_BUDGET = 1.2e9
_FLAT_TOP = 1.55
# Starts with a respondent planted in a cell, which holds fewer people than this at the maximum.
_PLANTINGS, _NEARLY_EMPTY = 4, 3
# Respondents for each parameter.
_SMALL_SAMPLE = 40


class Task(NamedTuple):
    """Some shares to profile, each at K critical values."""

    wanted: Sequence[Quantity]
    critical: Floats
    """(Q, K)"""
    quick: bool = False


class Profiler:
    """Profiles a table's shares from each hill of the likelihood that an interval may reach."""

    def __init__(self, likelihood: Likelihood, counts: Floats, search: Search, firm: bool) -> None:
        """A `firm` maximum has no flat axis, so points near it all lie on one hill."""
        self._likelihood, self._counts, self._search = likelihood, counts, search
        self._firm = firm

    def affords(self, intervals: float) -> bool:
        return self._likelihood.cost * intervals <= _BUDGET

    def ends(self, tasks: Mapping[str, Task]) -> dict[str, Floats]:
        """Each task's lower and upper ends (2, Q, K). All share one batch, and so its overhead."""
        if not tasks:
            return {}
        wanted = [each for task in tasks.values() for each in task.wanted for _ in task.critical.T]
        critical = np.concatenate([task.critical.ravel() for task in tasks.values()])
        sizes = [task.critical.size for task in tasks.values()]
        most = np.repeat([*map(self._most_starts, tasks.values())], sizes)
        shares = Shares(self._likelihood, wanted)
        ends = self._profile(shares, critical, self._starts[: most.max()], most_starts=most)
        parts = np.split(ends, np.cumsum(sizes)[:-1], axis=1)
        return {
            name: part.reshape(2, *task.critical.shape)
            for (name, task), part in zip(tasks.items(), parts, strict=True)
        }

    def ridge(self, wanted: Sequence[Quantity], deviance: float) -> Floats:
        """(2, Q): how far each goes along a ridge of maxima, from the outermost ones found."""
        shares = Shares(self._likelihood, wanted)
        seen = shares.values(self._search.ties)
        outermost = np.unique([seen.argmin(axis=0), seen.argmax(axis=0)])[:4]
        # On a ridge the end is not near: a scale this large lets the search run along it.
        scale = 0.01 / np.sqrt(deviance)
        return self._profile(shares, deviance, self._search.ties[outermost], scale)

    def _most_starts(self, task: Task) -> int:
        affordable = int(_BUDGET / (self._likelihood.cost * task.critical.size))
        return 2 - self._firm if task.quick else max(affordable, 1)

    def _profile(
        self,
        shares: Shares,
        critical: float | Floats,
        starts: Floats,
        scale: float | None = None,
        most_starts: Ints | None = None,
    ) -> Floats:
        likelihood, maximum = self._likelihood, self._search.maximum
        ends = share_intervals(
            likelihood,
            self._counts[None],
            maximum,
            shares,
            critical,
            starts[None],
            scale,
            most_starts,
        )
        return np.concatenate([ends.lower, ends.upper])

    @cached_property
    def _starts(self) -> Floats:
        """(S, p), the most useful first."""
        likelihood, search = self._likelihood, self._search
        if not self.affords(40):
            return smooth(likelihood, self._counts[None], search.maximum.parameters)
        inside, planted = np.split(self._inside_and_planted(), [1])
        near = search.rivals[search.rivals.value > search.maximum.value - 4][:3]
        hills = np.vstack([search.maximum.parameters, near.parameters])[int(self._firm) :]
        if likelihood.model.protection.shape[1] > 1:
            sloped = inside.repeat(len(SLOPE_STARTS), axis=0)
            sloped[:, -2:] = SLOPE_STARTS
            hills = np.vstack([hills, sloped])
        if len(hills):
            hills = smooth(likelihood, repeated(self._counts, len(hills)), hills, smoothing=0.02)
        starts = np.vstack([inside, hills, planted])
        if self._counts.sum() < _SMALL_SAMPLE * likelihood.model.size:
            # A small sample has hills that rise only once a share is pulled away from its estimate.
            noise = np.random.default_rng(0).normal(0, 0.4, (6, likelihood.model.size))
            starts = np.vstack([starts, 0.6 * inside + noise])
        distances = np.abs(starts[:, None] - starts).max(axis=2)
        return np.asarray(starts[~np.tril(distances < 0.1, -1).any(axis=1)])

    def _inside_and_planted(self) -> Floats:
        """The maximum moved off the boundary, and then with a respondent in a nearly empty cell.

        The data may ask for such a cell once a share is pulled away from its estimate.
        """
        likelihood, counts, point = self._likelihood, self._counts, self._search.maximum.parameters
        people = likelihood.true_probabilities(point)[0] * counts.sum()
        cells = np.flatnonzero((people < _NEARLY_EMPTY) & likelihood.model.possible)
        cells = cells[np.argsort(-likelihood.demand(point, counts[None])[0, cells])[:_PLANTINGS]]
        cells = np.append(EVENLY, cells)
        tables, points = repeated(counts, len(cells)), point.repeat(len(cells), axis=0)
        return smooth(likelihood, tables, points, np.where(cells == EVENLY, 0.3, 1), cells)


@dataclass(frozen=True)
class Curves:
    """The profile likelihoods of Q shares, as their intervals at several critical values."""

    critical: Floats
    """(Q,): of each interval."""
    steps: Floats
    """(K,): the other critical values, as shares of the interval's."""
    traced: Floats
    """(2, Q, K): the lower and upper ends at each."""
    estimates: Floats
    """(Q,)"""
    intervals: Floats
    """(2, Q)"""

    def flat_topped(self) -> Bools:
        """(Q,): where the profile is far wider at the first step than a parabola would be."""
        near, whole = np.ptp(self.traced[..., 0], axis=0), np.ptp(self.intervals, axis=0)
        flat: Bools = near > _FLAT_TOP * np.sqrt(self.steps[0]) * whole + 1e-3
        return flat

    def points(self, index: int) -> tuple[Floats, Floats]:
        """One share's values, from low to high, and their deviances: at 0 or 1, an upper bound."""
        steps = np.append(self.steps, 1)
        order = np.argsort(steps)
        ends = np.column_stack([self.traced[:, index], self.intervals[:, index]])[:, order]
        values, deviance = [self.estimates[index]], [0.0]
        for sign, side in zip((-1, 1), ends, strict=True):
            furthest = sign * values[0]
            for step, end in zip(steps[order], side, strict=True):
                if sign * end > furthest:
                    values.append(end)
                    deviance.append(self.critical[index] * step)
                    furthest = sign * end
        rising = np.argsort(values)
        return np.array(values)[rising], np.array(deviance)[rising]


def wilson(shares: Floats, variances: Floats, people: Floats, critical: float) -> Floats:
    """(2, Q): Wilson's score interval, widened by the noise that the design and the model add.

    The variance at any other share s is taken to be `variances` + (s(1 - s) - ŝ(1 - ŝ)) / people.
    """
    noise = np.maximum(variances - shares * (1 - shares) / people, 0)
    pull = critical / people
    centre = (shares + pull / 2) / (1 + pull)
    reach = np.sqrt(np.maximum(centre**2 - (shares**2 - critical * noise) / (1 + pull), 0))
    return np.clip([centre - reach, centre + reach], 0, 1)
