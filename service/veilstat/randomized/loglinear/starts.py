"""Where the search for a table's maximum starts, and those for the ends of its intervals.

A sparse table has many local maxima, each with its own set of empty true profiles, and random
starts seldom find the best. So later starts lie near the best maxima so far: refitted with a
pseudo-observation in an empty profile that violates the KKT conditions, or perturbed at random.
"""

import numpy as np

from veilstat.inference.intervals import RIVAL
from veilstat.inference.search import MAX_STEP, SAME, Search
from veilstat.numerics.arrays import Bools, Floats, Ints
from veilstat.numerics.newton import Maximum, maximise
from veilstat.randomized.loglinear.likelihood import (
    EVENLY,
    MEDIUM,
    TableEvaluator,
    TableLikelihood,
)

PSEUDO_COUNT = 0.4
"""About the least that moves a fit to the next face of the boundary."""
SLOPE_STARTS = np.array([[-2.0, -2.0], [-4.0, 2.0], [-9.0, 3.0]])
"""(α, β) for evasion mostly by those without the traits, those with, and those with many."""
FULL_ROUND, SHORT_ROUND = 32, 16
FEW_CELLS = 32
"""With more, a table is sparse at any usual size, and random starts seldom find its maximum."""
# A maximum that violates no KKT condition is plainly the highest with at most so many cells, and
# this share of starts that miss it.
_PLAIN_CELLS, _FEW_MISSES = 16, 0.3

# How often each perturbation is used.
_MOVES = {"noise": 0.3, "drop terms": 0.25, "fill a cell": 0.35, "restart": 0.1}
# The most pseudo-observations that fill a cell, as a part of the sample.
_MOST_FILLING = 0.05
# How many of the best maxima are perturbed, and how many have up to so many cells tried.
_PERTURBED, _EXPLORED, _CELLS_EACH = 6, 24, 16
# For intervals, so many cells are tried that hold fewer than so many people at the maximum.
_INTERVAL_CELLS, _NEARLY_EMPTY = 4, 3
_FEW_PEOPLE_A_PARAMETER = 40


def origin(evaluator: TableEvaluator) -> Floats:
    """(1, p): a start with equally likely true profiles and little evasion."""
    start = np.zeros((1, evaluator.model.size))
    start[:, evaluator.coefficients :][:, :1] = -2
    return start


def embed(source: TableEvaluator, target: TableEvaluator, parameters: Floats) -> Floats:
    """(B, p): starts for one model from the parameters of another on the same questions."""
    starts = origin(target).repeat(len(parameters), axis=0)
    same = (source.model.columns[:, None] == target.model.columns).all(axis=2)
    starts[:, : target.coefficients] = parameters[:, : source.coefficients] @ same
    shared = min(source.model.protection.shape[1], target.model.protection.shape[1])
    starts[:, target.coefficients :][:, :shared] = parameters[:, source.coefficients :][:, :shared]
    return starts


def penalised_fits(
    evaluator: TableEvaluator,
    counts: Floats,
    points: Floats,
    pseudo: float | Floats = 0.3,
    cells: Ints | None = None,
    *,
    roughly: bool = False,
) -> Floats:
    """Points (B, p) moved inside by pseudo-observations, on counts (rows,) or (B, rows)."""
    # From far out the way back is long and straight, so most of it is skipped.
    parts = np.split(points, [evaluator.coefficients], axis=1)
    near = np.hstack([x / np.abs(x / 5).max(axis=1, keepdims=True, initial=1) for x in parts])
    tables = np.broadcast_to(counts, (len(points), counts.shape[-1]))
    objective = evaluator.objective(tables, pseudo, cells)
    tolerance, iterations = (0.05, 16) if roughly else (0.01, 30)
    found = maximise(
        objective,
        near,
        max_step=MAX_STEP,
        longest_step=20,
        tolerance=tolerance,
        max_iterations=iterations,
    )
    return found.parameters


def violating_cells(evaluator: TableEvaluator, counts: Floats, maxima: Floats, most: int) -> Ints:
    """(B, most): the cells that are empty at `maxima` (B, p) though counts (B, rows) ask for them.

    The steepest come first, and `EVENLY` fills what is left. No small step can fill such a cell,
    but the same model may reach it with other coefficients at infinity, and then fit better.
    """
    empty = evaluator.true_probabilities(maxima) * counts.sum(axis=1, keepdims=True) < 1e-2
    slopes = evaluator.cell_slopes(maxima, counts) * (empty & evaluator.model.possible)
    steepest = np.argsort(-slopes, axis=1)[:, :most]
    return np.where(np.take_along_axis(slopes, steepest, axis=1) > 1e-3, steepest, EVENLY)


class TableStarts:
    """A fixed pseudo-random sequence, in rounds of `size` or more, after any `hints` (H, p)."""

    merged = 0

    def __init__(self, likelihood: TableLikelihood, size: int, hints: Floats | None = None) -> None:
        self._evaluator, self._counts = likelihood.evaluator, likelihood.counts
        self._size, self._hints = size, hints
        self._rng = np.random.default_rng(0)
        self._untried: dict[int, list[int]] = {}
        """The violating cells of each maximum, by its member."""
        self._violated: set[int] = set()
        """The members that had any, tried or not."""

    def first(self) -> Floats:
        """Random. Unless the table is an easy one, every fourth is led to a high likelihood."""
        starts = self._random(self._size)
        starts[0] = origin(self._evaluator)
        if self._evaluator.model.cells > FEW_CELLS or self._size == FULL_ROUND:
            starts[::4] = penalised_fits(self._evaluator, self._counts, starts[::4], 1.0)
        return starts if self._hints is None else np.vstack([self._hints, starts])

    def further(self, found: Maximum, best: Ints, count: int) -> Floats:
        members, cells = self._next_cells(
            found, best[: min(_EXPLORED, 2 * self._size) if count else 1], max(count, self._size)
        )
        missed = np.mean(found.value < found.value[best[0]] - SAME)
        if (
            self._evaluator.model.cells <= _PLAIN_CELLS
            and missed <= _FEW_MISSES
            and best[0] not in self._violated
        ):
            return found.parameters[:0]
        if self._size < SHORT_ROUND:
            # Those find far more than random starts do, so on a large table they take their place.
            count = max(count - len(members), 0)
        elif self._evaluator.model.cells > FEW_CELLS:
            count = max(count - len(members), count // 4)
        if not count and not len(members):
            return found.parameters[:0]

        rng, parents = self._rng, found.parameters[best[: min(_PERTURBED, self._size)]]
        chosen = (len(parents) * rng.random(count) ** 2).astype(int)
        move = rng.choice([*_MOVES], count, p=[*_MOVES.values()])
        filled = chosen[move == "fill a cell"]
        amounts = (1 + _MOST_FILLING * self._counts.sum()) ** rng.random(len(filled))
        refits = penalised_fits(
            self._evaluator,
            self._counts,
            np.vstack([parents, parents[filled], found.parameters[members]]),
            np.r_[np.full(len(parents), 0.3), amounts, np.full(len(members), PSEUDO_COUNT)],
            np.r_[np.full(len(parents), EVENLY), self._empty_cells(parents, filled), cells],
            roughly=True,
        )
        inside, with_cells, suggested = np.split(refits, np.cumsum([len(parents), len(filled)]))

        starts, terms = inside[chosen], self._evaluator.coefficients
        starts[:, :terms][self._terms_of_some_questions(move == "drop terms")] = 0
        starts += (
            rng.normal(size=starts.shape)
            * np.where(move == "noise", rng.choice([0.25, 1], count), 0.25)[:, None]
        )
        fresh, other_evasion = self._random(count), rng.random(count) < 0.25
        starts[move == "restart"] = fresh[move == "restart"]
        starts[other_evasion, terms:] = fresh[other_evasion, terms:]
        starts[move == "fill a cell"] = with_cells
        return np.vstack([suggested, starts])

    def for_intervals(self, search: Search, is_regular: bool) -> Floats:
        evaluator, counts, point = self._evaluator, self._counts, search.maximum.parameters
        if not evaluator.is_within(MEDIUM):
            return penalised_fits(evaluator, counts, point)
        # The data may ask for a nearly empty cell once a share is pulled away from its estimate.
        people = evaluator.true_probabilities(point)[0] * counts.sum()
        cells = np.flatnonzero((people < _NEARLY_EMPTY) & evaluator.model.possible)
        cells = cells[np.argsort(-evaluator.cell_slopes(point, counts[None])[0, cells])]
        cells = cells[:_INTERVAL_CELLS]

        # The nearest rivals may rise once a share is pulled, though they lie outside the interval.
        below = search.maximum.value - search.rivals.value
        basins = search.rivals.parameters[below < np.where(np.arange(len(below)) < 3, 4, RIVAL)]
        noisy = np.clip(9 - len(basins), 3, 6)
        if not is_regular:
            basins = np.vstack([point, basins])
        if evaluator.model.protection.shape[1] > 1:
            sloped = point.repeat(len(SLOPE_STARTS), axis=0)
            sloped[:, -2:] = SLOPE_STARTS
            basins = np.vstack([basins, sloped])
        starts = penalised_fits(
            evaluator,
            counts,
            np.vstack([point, basins, point.repeat(len(cells), axis=0)]),
            np.r_[0.3, np.full(len(basins), 0.02), np.ones(len(cells))],
            np.r_[np.full(1 + len(basins), EVENLY), cells],
        )
        if counts.sum() < _FEW_PEOPLE_A_PARAMETER * point.size:
            # A small sample has modes that rise only once a share is pulled away from its estimate.
            noise = np.random.default_rng(0).normal(0, 0.4, (noisy, point.size))
            starts = np.vstack([starts, 0.6 * starts[0] + noise])
        distances = np.abs(starts[:, None] - starts).max(axis=2)
        return np.asarray(starts[~np.tril(distances < 0.1, -1).any(axis=1)])

    def _next_cells(self, found: Maximum, best: Ints, most: int) -> tuple[Ints, Ints]:
        """Up to `most` untried pairs of a member and a violating cell, the first members' first."""
        if new := [member for member in best.tolist() if member not in self._untried]:
            tables = np.tile(self._counts, (len(new), 1))
            cells = violating_cells(self._evaluator, tables, found.parameters[new], _CELLS_EACH)
            for member, own in zip(new, cells, strict=True):
                self._untried[member] = own[own != EVENLY].tolist()
                if self._untried[member]:
                    self._violated.add(member)
        members = [member for member in best.tolist() for _ in self._untried[member]][:most]
        return np.array(members, int), np.array([self._untried[m].pop(0) for m in members], int)

    def _empty_cells(self, parents: Floats, chosen: Ints) -> Ints:
        """A random cell for each chosen parent: empty if any is, and likely one with a slope."""
        evaluator, tables = self._evaluator, np.tile(self._counts, (len(parents), 1))
        logs = 4 * evaluator.cell_slopes(parents, tables) / self._counts.sum()
        logs[evaluator.true_probabilities(parents) > 1e-4] = -100
        logs[:, ~evaluator.model.possible] = -np.inf
        # With Gumbel noise, the largest is a draw in proportion to exp(logs).
        cells: Ints = (logs[chosen] + self._rng.gumbel(size=logs[chosen].shape)).argmax(axis=1)
        return cells

    def _random(self, size: int) -> Floats:
        starts = self._rng.normal(size=(size, self._evaluator.model.size))
        starts[:, : self._evaluator.coefficients] *= self._rng.uniform(0.1, 0.8, (size, 1))
        starts[:, self._evaluator.coefficients :] *= 2
        return starts

    def _terms_of_some_questions(self, rows: Bools) -> Bools:
        """(B, coefficients): in each of `rows` (B,), the terms of one to three questions."""
        model, size = self._evaluator.model, len(rows)
        questions = self._rng.integers(model.questions, size=(size, 3))
        named = (np.arange(3) <= self._rng.integers(3, size=(size, 1))) & rows[:, None]
        return np.asarray((model.columns[:, questions] * named).any(axis=2)).T
