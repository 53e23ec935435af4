"""Where the search for the global maximum climbs from."""

from typing import NamedTuple

import numpy as np

from veilstat.numerics.arrays import Bools, Floats, Ints
from veilstat.randomized.loglinear.climbs import origin, repeated, smooth
from veilstat.randomized.loglinear.likelihood import EVENLY, Likelihood

_MOVES = {
    "nudge": 0.1,
    "shrink": 0.05,
    "forget": 0.2,
    "leap": 0.15,
    "reweigh": 0.15,
    "crowd": 0.3,
    "fresh": 0.05,
}
# The largest crowd, as a share of the sample.
_CROWD = 0.05
PLANTED = 0.4
"""Respondents: about the fewest that move a fit to the next face of the boundary."""


def wanted_cells(likelihood: Likelihood, counts: Floats, maxima: Floats, most: int) -> Ints:
    """(B, most): the cells that are empty at `maxima` (B, p) though counts (B, rows) ask for them.

    The keenest come first, and `EVENLY` fills what is left. No small step can fill such a cell, but
    the same model may reach it with other coefficients at infinity, and then fit better.
    """
    empty = likelihood.true_probabilities(maxima) * counts.sum(axis=1, keepdims=True) < 1e-2
    demand = likelihood.demand(maxima, counts) * (empty & likelihood.model.possible)
    keenest = np.argsort(-demand, axis=1)[:, :most]
    return np.where(np.take_along_axis(demand, keenest, axis=1) > 1e-3, keenest, EVENLY)


class _Refit(NamedTuple):
    """Points (B, p) to refit with extra `people` in `cells`, and the counts times `weights`."""

    points: Floats
    people: float | Floats
    cells: int | Ints = EVENLY
    weights: float | Floats = 1


class Starts:
    """A fixed pseudo-random sequence of starts for one table's counts (rows,)."""

    def __init__(self, likelihood: Likelihood, counts: Floats) -> None:
        self._likelihood, self._counts = likelihood, counts
        self._rng = np.random.default_rng(0)

    def first(self, size: int) -> Floats:
        """(size, p): random, and every fourth led to where the likelihood is high."""
        starts = self._random(size)
        starts[0] = origin(self._likelihood)
        guided = starts[::4]
        guided[:] = smooth(self._likelihood, repeated(self._counts, len(guided)), guided, 1.0)
        return starts

    def offspring(self, parents: Floats, size: int, hosts: Floats, cells: Ints) -> Floats:
        """New starts near some maxima.

        The first are the `hosts` (H, p), each refitted with a respondent planted in its one of
        `cells`. The `size` after them are `parents` (best first), disturbed at random.
        """
        rng, likelihood = self._rng, self._likelihood
        chosen = (len(parents) * rng.random(size) ** 2).astype(int)
        move = rng.choice([*_MOVES], size, p=[*_MOVES.values()])
        noise = rng.normal(size=(size, parents.shape[1]))
        noise *= np.where(move == "leap", 1, 0.25)[:, None]
        shrunk = (parents / np.maximum(np.abs(parents).max(axis=1, keepdims=True), 1))[chosen]

        reweighed, crowded = np.flatnonzero(move == "reweigh"), np.flatnonzero(move == "crowd")
        weights = rng.exponential(size=(len(reweighed), len(self._counts)))
        crowds = (1 + _CROWD * self._counts.sum()) ** rng.random(len(crowded))
        inside, planted, starts_crowded, starts_reweighed = self._refit(
            _Refit(parents, 0.3),
            _Refit(hosts, PLANTED, cells),
            _Refit(parents[chosen[crowded]], crowds, self._empty_cells(parents, chosen[crowded])),
            _Refit(shrunk[reweighed] + noise[reweighed] / 2, 1, weights=weights),
        )

        starts = inside[chosen]
        starts[move == "shrink"] = (shrunk * rng.uniform(0.5, 4, (size, 1)))[move == "shrink"]
        starts[:, : likelihood.coefficients][self._terms_of_some_questions(move == "forget")] = 0
        starts += noise
        fresh, evasion = self._random(size), slice(likelihood.coefficients, None)
        starts[move == "fresh"] = fresh[move == "fresh"]
        other_evasion = rng.random(size) < 0.25
        starts[other_evasion, evasion] = fresh[other_evasion, evasion]
        starts[reweighed], starts[crowded] = starts_reweighed, starts_crowded
        return np.vstack([planted, starts])

    def _refit(self, *refits: _Refit) -> list[Floats]:
        """Each one's points, smoothed in one batch."""
        sizes = [len(each.points) for each in refits]
        batch = [
            (
                each.weights * repeated(self._counts, size),
                np.resize(each.people, size),
                np.resize(each.cells, size),
            )
            for each, size in zip(refits, sizes, strict=True)
        ]
        tables, people, cells = map(np.concatenate, zip(*batch, strict=True))
        points = np.vstack([each.points for each in refits])
        fits = smooth(self._likelihood, tables, points, people, cells)
        return np.split(fits, np.cumsum(sizes)[:-1])

    def _empty_cells(self, parents: Floats, chosen: Ints) -> Ints:
        """A random cell for each chosen parent: empty if any is, and likely in demand."""
        likelihood, counts = self._likelihood, self._counts
        logs = 4 * likelihood.demand(parents, repeated(counts, len(parents))) / counts.sum()
        logs[likelihood.true_probabilities(parents) > 1e-4] = -100
        logs[:, ~likelihood.model.possible] = -np.inf
        # With Gumbel noise, the largest is a draw in proportion to exp(logs).
        cells: Ints = (logs[chosen] + self._rng.gumbel(size=logs[chosen].shape)).argmax(axis=1)
        return cells

    def _random(self, size: int) -> Floats:
        starts = self._rng.normal(size=(size, self._likelihood.model.size))
        starts[:, : self._likelihood.coefficients] *= self._rng.uniform(0.1, 0.8, (size, 1))
        starts[:, self._likelihood.coefficients :] *= 2
        return starts

    def _terms_of_some_questions(self, rows: Bools) -> Bools:
        """(B, coefficients): in each of `rows` (B,), the terms of one to three questions."""
        model, size = self._likelihood.model, len(rows)
        questions = self._rng.integers(model.questions, size=(size, 3))
        named = (np.arange(3) <= self._rng.integers(3, size=(size, 1))) & rows[:, None]
        return np.asarray((model.columns[:, questions] * named).any(axis=2)).T
