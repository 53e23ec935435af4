"""The highest maximum of a likelihood that may have several: a multistart search.

The model proposes the starts. The more of them miss the best maximum, and the more maxima turn up,
the longer the search goes on. Nothing depends on a seed or on the clock.
"""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from veilstat.errors import FitError
from veilstat.inference.likelihood import Likelihood
from veilstat.numerics.arrays import Floats, Ints, Progress, no_progress
from veilstat.numerics.newton import Maximum, Needed, Objective, maximise

MAX_STEP = 1.5
# Some faces of the boundary are reached only with parameters in the thousands.
_LONGEST_STEP, _ITERATIONS = 8000.0, 300
_ROUGH_TOLERANCE = 3e-5
# Each is tried if the one before is out of reach.
_FINAL_TOLERANCES = (1e-11, 1e-7, 1e-4)
# A Newton step that gains less than this for each person is taken without a further evaluation:
# it changes the information in the fifth digit at most.
_LAST_GAIN = 2e-11
SAME = 1e-3
"""Log-likelihoods closer than this belong to one maximum."""
_MOST_STARTS, _MOST_PATIENCE = 3000, 900


class NotConvergedError(FitError):
    def __init__(self, point: Floats) -> None:
        super().__init__(
            "not_converged",
            "The search for the maximum of the likelihood did not converge.",
            "Fit a simpler model, with fewer terms or predictors, and check for extreme values.",
        )
        self.args = (point,)
        self.point = point
        """The highest that was reached, from which a model may tell the cause."""


class Starts(Protocol):
    """A model's own moves. Each gives points (B, p)."""

    @property
    def merged(self) -> int:
        """How many more first starts there were, which the model saw end where another does."""

    def first(self) -> Floats: ...

    def further(self, found: Maximum, best: Ints, count: int) -> Floats:
        """`count` random starts, and any that the maxima suggest and that have not been tried.

        `found` has a member for each start so far, and `best` names the distinct ones by height.
        """

    def for_intervals(self, search: "Search", is_regular: bool) -> Floats:
        """A point in each basin that an interval may reach, the maximum's own first."""


@dataclass(frozen=True)
class FixedStarts:
    points: Floats
    merged: int = 0

    def first(self) -> Floats:
        return self.points

    def further(self, found: Maximum, best: Ints, count: int) -> Floats:
        return self.points[:0]

    def for_intervals(self, search: "Search", is_regular: bool) -> Floats:
        return search.maximum.parameters


@dataclass(frozen=True)
class Effort:
    evaluations: float
    """Of the likelihood, after which no round begins."""
    least: int
    """The random starts of a round after the first, and `most` below."""
    most: int
    well_conditioned: float = 25.0
    """The first starts suffice if they agree, and no eigenvalue of the information is under this.
    Where they missed a higher maximum in simulation, theirs had under half as much."""
    wariness: float = 300.0
    """Times the squared share of starts that miss the best: how many more must find no better."""
    rivals: int = 5
    """How many of the next highest maxima are kept."""


FIRST_ROUND_ALONE = Effort(evaluations=1, least=1, most=1, well_conditioned=0.1)


@dataclass(frozen=True)
class Search:
    maximum: Maximum
    """A batch of one. Of equally high maxima, the one with the smallest parameters."""
    ties: Floats
    """(T, p): the different points found that are as high."""
    rivals: Maximum
    """The next highest local maxima, best first."""
    starts: int
    hits: int
    """How many starts reached the maximum."""
    local_maxima: int
    settled: bool
    """False if the effort ran out while many starts were still ending elsewhere."""
    is_single: bool = False
    """Whether one start had to be followed to its end, as all agreed or there was no other."""


def local_maxima(
    objective: Objective,
    starts: Floats,
    tolerance: float = _ROUGH_TOLERANCE,
    needed: Needed | None = None,
) -> Maximum:
    """The local maximum from each of `starts` (B, p), which may lie at infinity."""
    return maximise(
        objective,
        starts,
        max_step=MAX_STEP,
        longest_step=_LONGEST_STEP,
        tolerance=tolerance,
        max_iterations=_ITERATIONS,
        needed=needed,
    )


def find_maximum(
    likelihood: Likelihood, starts: Starts, effort: Effort, progress: Progress = no_progress
) -> Search:
    """Raises NotConvergedError unless the highest point found is a maximum."""
    negligible = _LAST_GAIN * likelihood.counts.sum()
    found = local_maxima(likelihood, starts.first(), max(negligible, _ROUGH_TOLERANCE))
    first = found.best()
    agreed = found.converged.all() and np.ptp(found.value) < SAME
    is_plain = agreed and np.linalg.eigvalsh(first.information[0])[0] > effort.well_conditioned
    found, exhausted = _search_on(likelihood, starts, effort, found, bool(is_plain), progress)

    high = np.flatnonzero(found.value > found.value.max() - SAME)
    if is_plain and len(high) == len(found.value):
        ties = _finished(likelihood, first, negligible)
    else:
        finalists = np.union1d(high[: max(effort.least // 2, 1)], found.value.argmax())
        ties = _polished(likelihood, found.parameters[finalists])
    ties = ties[np.linalg.norm(ties.parameters, axis=1).argsort()]
    apart = np.abs(ties.parameters - ties.parameters[0]).max(axis=1) > SAME
    # A few starts that agree prove little on the boundary, where the local maxima are.
    is_proof = len(found.value) >= 8 or np.abs(ties.parameters).max() < 5
    distinct = _distinct(found.value)
    return Search(
        maximum=ties[:1],
        ties=np.vstack([ties.parameters[0], ties.parameters[apart]]),
        rivals=found[distinct[1 : 1 + effort.rivals]],
        starts=len(found.value) + starts.merged,
        hits=len(high) + starts.merged * int(high[0] == 0),
        local_maxima=len(distinct),
        settled=bool(exhausted or (len(high) > 0.7 * len(found.value) and is_proof)),
        is_single=len(found.value) == 1,
    )


def _search_on(
    likelihood: Likelihood,
    starts: Starts,
    effort: Effort,
    found: Maximum,
    is_plain: bool,
    progress: Progress,
) -> tuple[Maximum, bool]:
    """Where all starts ended, and whether the search ran out of them before it did of effort."""
    found = _without_information(found)
    while True:
        tried, distinct = len(found.value), _distinct(found.value)
        since_best = tried - int(distinct[0])
        missed = np.mean(found.value <= found.value.max() - SAME)
        roughness = max(min(effort.wariness * missed**2, 160), len(distinct) ** 2 / 4)
        patience = 1 if is_plain else int(min(effort.least + 4 + roughness, _MOST_PATIENCE))
        spent = max(found.evaluations.sum() / effort.evaluations, tried / _MOST_STARTS)
        progress(min(max(spent, since_best / patience), 1))
        if spent >= 1:
            return found, since_best >= patience
        count = 0
        if since_best < patience:
            count = max(effort.least, min(patience - since_best, 3 * since_best, effort.most))
        points = starts.further(found, distinct, count)
        if not len(points):
            return found, True
        found = Maximum.join([found, _without_information(local_maxima(likelihood, points))])


def _without_information(found: Maximum) -> Maximum:
    """That of thousands of starts would fill the memory."""
    return replace(found, information=np.empty((len(found.value), 0, 0)))


def _distinct(values: Floats) -> Ints:
    """The first member to reach each local maximum, highest first."""
    order = np.argsort(-values, kind="stable")
    drops = -np.diff(values[order].clip(-1e300), prepend=np.inf)
    return np.minimum.reduceat(order, np.flatnonzero(drops > SAME))


def _finished(likelihood: Likelihood, found: Maximum, negligible: float) -> Maximum:
    """A well-conditioned maximum to full precision."""
    step = np.linalg.solve(found.information[0], found.gradient[0])
    gain = found.gradient[0] @ step / 2
    if gain > negligible:
        return _polished(likelihood, found.parameters + step)
    return replace(found, parameters=found.parameters + step, value=found.value + gain)


def _polished(likelihood: Likelihood, finalists: Floats) -> Maximum:
    """The ties for the highest, so precise that the information shows which axes are flat."""
    for tolerance in _FINAL_TOLERANCES:
        found = local_maxima(likelihood, finalists, tolerance)
        finalists, best = found.parameters, found.best()
        if best.converged[0]:
            return found[found.converged & (found.value >= best.value * (1 + 1e-14) - 1e-8)]
    raise NotConvergedError(best.parameters[0])
