"""Where the search for the global maximum climbs from."""

import numpy as np

from veilstat.numerics.arrays import Bools, Floats, Ints
from veilstat.randomized.loglinear.climbs import origin, repeated, smooth
from veilstat.randomized.loglinear.likelihood import EVENLY, Likelihood

_MOVES = {"nudge": 0.1, "shrink": 0.2, "forget": 0.3, "leap": 0.15, "reweigh": 0.15, "fresh": 0.1}
PLANTED = 0.4
"""Respondents. Fewer seldom move a fit to another face of the boundary, and more overshoot."""


def wanted_cells(likelihood: Likelihood, counts: Floats, maxima: Floats, most: int) -> Ints:
    """(B, most): the cells that are empty at `maxima` (B, p) though counts (B, rows) ask for them.

    The keenest come first, and `EVENLY` fills what is left. No small step can fill such a cell, but
    the same model may reach it with other coefficients at infinity, and then fit better.
    """
    empty = likelihood.true_probabilities(maxima) * counts.sum(axis=1, keepdims=True) < 1e-2
    demand = likelihood.demand(maxima, counts) * (empty & likelihood.model.possible)
    keenest = np.argsort(-demand, axis=1)[:, :most]
    return np.where(np.take_along_axis(demand, keenest, axis=1) > 1e-3, keenest, EVENLY)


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

    def offspring(self, parents: Floats, size: int, hosts: Ints, cells: Ints) -> Floats:
        """New starts near the `parents` (best first).

        The first are the parents `hosts`, each refitted with a respondent planted in its one of
        `cells`. The `size` after them are disturbed at random, in one of several ways.
        """
        rng, likelihood, counts = self._rng, self._likelihood, self._counts
        chosen = (len(parents) * rng.random(size) ** 2).astype(int)
        move = rng.choice([*_MOVES], size, p=[*_MOVES.values()])
        noise = rng.normal(size=(size, parents.shape[1]))
        noise *= np.where(move == "leap", 1, 0.25)[:, None]
        shrunk = (parents / np.maximum(np.abs(parents).max(axis=1, keepdims=True), 1))[chosen]

        reweighed = np.flatnonzero(move == "reweigh")
        sizes = [len(hosts), len(parents), len(reweighed)]
        tables = np.tile(counts, (sum(sizes), 1))
        tables[sum(sizes[:2]) :] *= rng.exponential(size=(len(reweighed), len(counts)))
        fits = smooth(
            likelihood,
            tables,
            np.vstack([parents[hosts], parents, shrunk[reweighed] + noise[reweighed] / 2]),
            np.repeat([PLANTED, 0.3, 1], sizes),
            np.append(cells, np.full(sum(sizes[1:]), EVENLY)),
        )
        planted, inside, refitted = np.split(fits, np.cumsum(sizes[:2]))

        starts = inside[chosen]
        starts[move == "shrink"] = (shrunk * rng.uniform(0.5, 4, (size, 1)))[move == "shrink"]
        starts[:, : likelihood.coefficients][self._terms_of_some_questions(move == "forget")] = 0
        starts += noise
        fresh, evasion = self._random(size), slice(likelihood.coefficients, None)
        starts[move == "fresh"] = fresh[move == "fresh"]
        other_evasion = rng.random(size) < 0.25
        starts[other_evasion, evasion] = fresh[other_evasion, evasion]
        starts[reweighed] = refitted
        return np.vstack([planted, starts])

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
