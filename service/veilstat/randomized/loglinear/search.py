"""The global maximum of one table's likelihood.

Sparse tables have many local maxima, each with its own set of empty true profiles, and random
starts seldom find the best. So later rounds start near the best maxima so far: with a respondent
planted in an empty profile that the data ask for, or disturbed at random. The more starts miss the
best, and the more maxima turn up, the longer the search goes on.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from veilstat.errors import FitError
from veilstat.numerics.arrays import Floats, Ints, Progress, no_progress
from veilstat.numerics.newton import Maximum
from veilstat.randomized.loglinear.climbs import ascend, repeated
from veilstat.randomized.loglinear.likelihood import EVENLY, Likelihood
from veilstat.randomized.loglinear.starts import Starts, wanted_cells

# In the operations of `Likelihood.cost`: some seconds of one core.
BUDGET = 2.5e11
# Each is tried if the one before is out of reach. A `_LARGE` cost skips the first.
_FINAL_TOLERANCES, _LARGE = (1e-11, 1e-7, 1e-4), 1e8
_ROUND = 32
# On a small table a round costs little more for many starts than for few: up to this much cost.
_LONG_ROUND = 6e7
# How many of the best maxima are disturbed, and how many get up to so many plantings each.
_PARENTS, _HOSTS, _MOST_PLANTINGS = 6, 24, 16
_ITERATIONS_A_START = 30
_FEWEST_ITERATIONS = 60
_MOST_STARTS, _MOST_PATIENCE = 3000, 900
# Log-likelihoods closer than this belong to one maximum.
_SAME = 1e-3


@dataclass(frozen=True)
class Search:
    maximum: Maximum
    """A batch of one. Of equally high maxima, the one with the smallest parameters."""
    ties: Floats
    """(T, p): the points found that are as high."""
    rivals: Maximum
    """The next highest local maxima, best first."""
    starts: int
    hits: int
    """How many starts reached the maximum."""
    local_maxima: int
    settled: bool
    """False if the budget ended the search while many starts were still ending elsewhere."""


def find_maximum(
    likelihood: Likelihood,
    counts: Floats,
    *,
    hints: Floats | None = None,
    budget: float = BUDGET,
    progress: Progress = no_progress,
) -> Search:
    """Search for the maximum on counts (rows,), also from any `hints` (H, p).

    The starts are a fixed pseudo-random sequence and the budget counts operations, not time, so
    every run does the same.
    """
    iterations = max(budget / likelihood.cost, _FEWEST_ITERATIONS * budget / BUDGET)
    size = max(1, min(_ROUND, int(iterations / _ITERATIONS_A_START / 4)))
    starts = Starts(likelihood, counts)
    first, untried = starts.first(size), _Untried(likelihood, counts)
    found = _climb(likelihood, counts, first if hints is None else np.vstack([hints, first]))
    while True:
        tried, distinct = len(found.value), _distinct(found.value)
        best = distinct[: min(_HOSTS, size)].tolist()
        untried.add(found, best)
        since_best = tried - best[0]
        missed = np.mean(found.value <= found.value.max() - _SAME)
        roughness = max(min(300 * missed**2, 160), len(distinct) ** 2 / 4)
        patience = min(size + 4 + roughness, _MOST_PATIENCE)
        spent = max(found.evaluations.sum() / iterations, tried / _MOST_STARTS)
        progress(min(max(spent, since_best / patience), 1))
        if (exhausted := since_best >= patience and not untried.cells[best[0]]) or spent >= 1:
            break
        useful = min(patience - since_best, 3 * since_best, _LONG_ROUND / likelihood.cost)
        more = max(size, math.ceil(useful))
        hosts, cells = untried.take(best, more)
        # Plantings find far more than random starts do, so on a tight budget they take their place.
        more -= len(hosts) * (size < _ROUND)
        parents = found.parameters[best[:_PARENTS]]
        offspring = starts.offspring(parents, more, found.parameters[hosts], cells)
        found = Maximum.join([found, _climb(likelihood, counts, offspring)])

    high = np.flatnonzero(found.value > found.value.max() - _SAME)
    finalists = np.union1d(high[: max(size // 2, 1)], found.value.argmax())
    ties = _polish(likelihood, counts, found.parameters[finalists])
    # A few starts that agree prove little on the boundary, where the local maxima are.
    agreed = missed < 0.3 and (tried >= 8 or np.abs(ties.parameters).max() < 5)
    return Search(
        maximum=ties[np.linalg.norm(ties.parameters, axis=1).argmin(keepdims=True)],
        ties=ties.parameters,
        rivals=found[distinct[1:_PARENTS]],
        starts=tried,
        hits=len(high),
        local_maxima=len(distinct),
        settled=bool(exhausted or agreed),
    )


class _Untried:
    """The cells that each local maximum wants and has not been planted with, keenest first."""

    def __init__(self, likelihood: Likelihood, counts: Floats) -> None:
        self._likelihood, self._counts = likelihood, counts
        self.cells: dict[int, list[int]] = {}

    def add(self, found: Maximum, members: list[int]) -> None:
        if new := [member for member in members if member not in self.cells]:
            tables, maxima = repeated(self._counts, len(new)), found.parameters[new]
            wanted = wanted_cells(self._likelihood, tables, maxima, _MOST_PLANTINGS)
            self.cells |= {
                member: cells[cells != EVENLY].tolist()
                for member, cells in zip(new, wanted, strict=True)
            }

    def take(self, members: list[int], most: int) -> tuple[Ints, Ints]:
        """Up to `most` plantings, the first members' first: each one's member and cell."""
        hosts = [member for member in members for _ in self.cells[member]][:most]
        cells = [self.cells[host].pop(0) for host in hosts]
        return np.array(hosts, dtype=int), np.array(cells, dtype=int)


def _climb(likelihood: Likelihood, counts: Floats, starts: Floats) -> Maximum:
    found = ascend(likelihood, repeated(counts, len(starts)), starts, 1e-5)
    # Nothing reads the information of these, and thousands of them would fill the memory.
    return replace(found, information=np.empty((len(starts), 0, 0)))


def _distinct(values: Floats) -> Ints:
    """The first member to reach each local maximum, highest first."""
    order = np.argsort(-values, kind="stable")
    return np.minimum.reduceat(
        order, np.flatnonzero(np.diff(values[order], prepend=np.inf) < -_SAME)
    )


def _polish(likelihood: Likelihood, counts: Floats, finalists: Floats) -> Maximum:
    """Climb until the information shows which axes are flat, and keep the ties for the top."""
    tables = repeated(counts, len(finalists))
    for tolerance in _FINAL_TOLERANCES[int(likelihood.cost > _LARGE) :]:
        found = ascend(likelihood, tables, finalists, tolerance)
        finalists = found.parameters
        if found.best().converged[0]:
            break
    best = found.best()
    if not best.converged[0]:
        raise FitError(
            "not_converged",
            "The search for the maximum of the likelihood did not converge.",
            "Fit a model with fewer terms or simpler self-protection.",
        )
    return found[found.converged & (found.value >= best.value * (1 + 1e-14) - 1e-8)]
