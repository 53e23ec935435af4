"""The global maximum of one table's likelihood.

Sparse tables have many local maxima, each with its own set of empty true profiles, and random
starts seldom find the best. So later rounds start near the best maxima so far, moved back off the
boundary and disturbed. The more starts miss the best, the longer the search goes on.
"""

from dataclasses import dataclass, replace

import numpy as np

from veilstat.errors import FitError
from veilstat.numerics.arrays import Floats, Ints, Progress, no_progress
from veilstat.numerics.newton import Maximum, maximise
from veilstat.randomized.loglinear.likelihood import Likelihood

MAX_STEP = 1.5
# Some faces of the boundary are reached only with coefficients in the hundreds. Long steps from the
# outset end at lower maxima, so a climb takes them only after this many short ones.
_SHORT_STEPS, _LONG_STEP = 50, 25.0
# In the operations of `Likelihood.cost`: some seconds of one core.
BUDGET = 2.5e11
# Each is tried if the one before is out of reach. A `_LARGE` cost skips the first.
_FINAL_TOLERANCES, _LARGE = (1e-11, 1e-7, 1e-4), 1e8
_ROUND = 32
_PARENTS = 6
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


def smooth(
    likelihood: Likelihood, counts: Floats, points: Floats, smoothing: float = 0.3
) -> Floats:
    """Points (B, p) moved off the boundary, each under its own row of counts (B, rows)."""
    # From far out the way back is long and straight, so most of it is skipped.
    near = points / np.maximum(np.abs(points).max(axis=1, keepdims=True) / 5, 1)
    objective = likelihood.objective(counts, smoothing)
    return maximise(
        objective, near, max_step=MAX_STEP, tolerance=1e-2, max_iterations=30
    ).parameters


def ascend(likelihood: Likelihood, counts: Floats, starts: Floats, tolerance: float) -> Maximum:
    """The local maximum above each of `starts` (B, p), under its own row of counts (B, rows)."""
    objective = likelihood.objective(counts)
    found = maximise(
        objective, starts, max_step=MAX_STEP, tolerance=tolerance, max_iterations=_SHORT_STEPS
    )
    if not len(slow := np.flatnonzero(~found.converged)):
        return found
    further = maximise(
        lambda parameters, members: objective(parameters, slow[members]),
        found.parameters[slow],
        max_step=_LONG_STEP,
        tolerance=tolerance,
    )
    return found.improved(slow, replace(further, evaluations=further.evaluations + _SHORT_STEPS))


def origin(likelihood: Likelihood) -> Floats:
    """(1, p): a start with equally likely true profiles and little evasion."""
    start = np.zeros((1, likelihood.model.size))
    start[:, likelihood.coefficients :][:, :1] = -2
    return start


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
    rng = np.random.default_rng(0)
    iterations = max(budget / likelihood.cost, _FEWEST_ITERATIONS * budget / BUDGET)
    size = max(1, min(_ROUND, int(iterations / _ITERATIONS_A_START / 4)))
    starts = _first_starts(likelihood, counts, size, rng)
    if hints is not None:
        starts = np.vstack([hints, starts])
    found = _climb(likelihood, counts, starts)
    while True:
        tried, distinct = len(found.value), _distinct(found.value)
        since_best = tried - int(np.argmax(found.value > found.value.max() - _SAME))
        missed = np.mean(found.value <= found.value.max() - _SAME)
        patience = min(size + 4 + 1200 * missed**2, _MOST_PATIENCE)
        spent = max(found.evaluations.sum() / iterations, tried / _MOST_STARTS)
        progress(min(max(spent, since_best / patience), 1))
        if since_best >= patience or spent >= 1:
            break
        parents = found.parameters[distinct[: min(_PARENTS, size)]]
        starts = _offspring(likelihood, counts, parents, size, rng)
        found = Maximum.join([found, _climb(likelihood, counts, starts)])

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
        settled=bool(since_best >= patience or agreed),
    )


def repeated(counts: Floats, times: int) -> Floats:
    """One table (rows,) as the counts of a whole batch."""
    return np.broadcast_to(counts, (times, len(counts)))


def _climb(likelihood: Likelihood, counts: Floats, starts: Floats) -> Maximum:
    found = ascend(likelihood, repeated(counts, len(starts)), starts, 1e-5)
    # Nothing reads the information of these, and thousands of them would fill the memory.
    return replace(found, information=np.empty((len(starts), 0, 0)))


def _distinct(values: Floats) -> Ints:
    """One member for each local maximum, highest first."""
    order = np.argsort(-values, kind="stable")
    return order[np.diff(values[order], prepend=np.inf) < -_SAME]


def _first_starts(
    likelihood: Likelihood, counts: Floats, size: int, rng: np.random.Generator
) -> Floats:
    starts = _random(likelihood, size, rng)
    starts[0] = origin(likelihood)
    guided = starts[::4]
    guided[:] = smooth(likelihood, repeated(counts, len(guided)), guided, smoothing=1.0)
    return starts


def _random(likelihood: Likelihood, size: int, rng: np.random.Generator) -> Floats:
    starts = rng.normal(size=(size, likelihood.model.size))
    starts[:, : likelihood.coefficients] *= rng.uniform(0.1, 0.8, (size, 1))
    starts[:, likelihood.coefficients :] *= 2
    return starts


def _offspring(
    likelihood: Likelihood, counts: Floats, parents: Floats, size: int, rng: np.random.Generator
) -> Floats:
    """New starts (size, p) near the parents (best first), each disturbed in one of several ways."""
    chosen = (len(parents) * rng.random(size) ** 2).astype(int)
    starts: Floats = smooth(likelihood, repeated(counts, len(parents)), parents)[chosen]
    move = rng.choice(
        ["nudge", "shrink", "forget", "leap", "reweigh", "fresh"],
        size,
        p=[0.1, 0.2, 0.3, 0.15, 0.15, 0.1],
    )
    shrunk = parents[chosen] / np.maximum(np.abs(parents[chosen]).max(axis=1, keepdims=True), 1)
    starts[move == "shrink"] = (shrunk * rng.uniform(0.5, 4, (size, 1)))[move == "shrink"]
    for start in np.flatnonzero(move == "forget"):
        questions = rng.integers(likelihood.model.questions, size=rng.integers(1, 4))
        starts[start, np.flatnonzero(likelihood.model.columns[:, questions].any(axis=1))] = 0
    starts += rng.normal(size=starts.shape) * np.where(move == "leap", 1, 0.25)[:, None]

    fresh = _random(likelihood, size, rng)
    starts[move == "fresh"] = fresh[move == "fresh"]
    other_evasion = rng.random(size) < 0.25
    starts[other_evasion, likelihood.coefficients :] = fresh[
        other_evasion, likelihood.coefficients :
    ]
    if reweighed := np.count_nonzero(move == "reweigh"):
        tables = counts * rng.exponential(size=(reweighed, len(counts)))
        starts[move == "reweigh"] = smooth(likelihood, tables, starts[move == "reweigh"] / 2, 1.0)
    return starts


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
