"""Surveys drawn from a known population, and refitted in batches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import logit, logsumexp

from veilstat.errors import FitError
from veilstat.numerics.arrays import Floats, Ints, Progress
from veilstat.numerics.newton import Derivatives, Maximum, maximise
from veilstat.numerics.scaling import row_blocks
from veilstat.randomized.loglinear import batch
from veilstat.randomized.loglinear.likelihood import TableEvaluator
from veilstat.randomized.loglinear.quantities import Shares, main_shares, prevalences
from veilstat.randomized.model import Model

_ENTRIES_A_BATCH = 4_000_000
_ITERATIONS_A_FIT = 40
_ITERATIONS_AN_INTERVAL = 60


@dataclass(frozen=True)
class Population:
    true_profiles: Floats
    """(cells,), in the order of the model's cells."""
    theta: Floats
    """(questions + 1,): the chance of evading, by number of traits."""


class Refits(NamedTuple):
    """A row for each survey. The quantities are the prevalences, then θ."""

    estimates: Floats
    """(surveys, Q), NaN where the fit did not converge."""
    uncorrected: Floats
    """(surveys, prevalences): without self-protection."""
    ends: Floats
    """(surveys, Q, 2), NaN where there is no interval."""
    ratios: Floats
    """(surveys, tests): the likelihood-ratio statistics for θ, and then for β."""
    null_ratios: Floats
    """(surveys, tests): the same on one table drawn from each survey's fit of the null model."""


def with_margins(
    model: Model, prevalence: Sequence[float], odds_ratios: Mapping[tuple[int, ...], float]
) -> Floats:
    """(cells,): the log-linear distribution with these prevalences and interactions.

    Its main effects maximise the likelihood of a table with those margins.
    """
    traits, wanted = model.cell_classes.astype(float), np.array(prevalence)
    offset = np.zeros(model.cells)
    for term, ratio in odds_ratios.items():
        offset += np.log(ratio) * traits[list(term)].prod(axis=0)

    def distribution(effects: Floats) -> tuple[Floats, Floats]:
        logs = effects @ traits + offset
        total = logsumexp(logs, axis=1)
        return np.exp(logs - total[:, None]), total

    def objective(effects: Floats, members: Ints) -> Derivatives:
        cells, total = distribution(effects)
        means = cells @ traits.T
        covariance = (cells[:, None] * traits) @ traits.T - means[:, :, None] * means[:, None]
        return effects @ wanted - total, wanted - means, covariance

    found = maximise(objective, logit(wanted)[None], max_step=4, tolerance=1e-15)
    if not found.converged[0]:
        detail = "No population with these prevalences and odds ratios was found."
        raise FitError("not_converged", detail, "Use milder odds ratios.", "/truth/odds_ratios")
    cells: Floats = distribution(found.parameters)[0][0]
    return cells


def with_design_rates(model: Model, by_cell: Floats, rate: float) -> Floats:
    """(cells,): each true profile's weight, divided among the states that a design's rate adds."""
    for design, states in zip(model.designs, model.cell_states, strict=True):
        if design.nuisance is not None:
            by_cell = by_cell * np.where(states % 2, rate, 1 - rate)
    shares: Floats = by_cell / by_cell.sum()
    return shares


class Study:
    """The fitted model, and the simpler ones that it is tested against."""

    def __init__(self, model: Model, population: Population, level: float | None) -> None:
        """`level` is that of the intervals, or None for no intervals."""
        self.model, self._population, self._level = model, population, level
        steps = ["none", "basic", model.self_protection][: 1 + model.protection.shape[1]]
        self.ladder = [TableEvaluator(replace(model, self_protection=step)) for step in steps]
        self.quantities = main_shares(model)
        self._shares = Shares(self.ladder[-1], self.quantities)
        self._uncorrected = Shares(self.ladder[0], prevalences(model))

    @property
    def work(self) -> float:
        """For one survey: its iterations times the model's extent, with Python's overhead."""
        fits = [1, 4, 14][len(self.ladder) - 1]
        intervals = 0 if self._level is None else self._shares.count
        steps = fits * _ITERATIONS_A_FIT + intervals * _ITERATIONS_AN_INTERVAL
        return (self.ladder[-1].extent + 500) * steps

    def truth(self) -> Floats:
        """(Q,). Where the model has one θ for people whose true rates differ, it is their mean."""
        cells, model = self._population.true_profiles, self.model
        theta = self._population.theta[np.count_nonzero(model.cell_classes, axis=0)]
        values = [cells[quantity.sets[0]].sum() for quantity in prevalences(model)]
        for level in range(len(model.protection)):
            weights = (cells + 1e-100) * (model.cell_levels == level)
            values.append(weights @ theta / weights.sum())
        return np.array(values).round(7)

    def answer_probabilities(self) -> Floats:
        """(rows,), in the population."""
        population = self._population
        source = self.ladder[0]
        if population.theta.any():
            source = TableEvaluator(replace(self.model, self_protection="multiple_parameter"))
        answers: Floats = source.observe(population.true_profiles[None], population.theta[None])[0]
        return answers

    def run(self, size: int, surveys: int, rng: np.random.Generator, progress: Progress) -> Refits:
        plain = self.ladder[0]
        groups = len(plain.layout.first_rows)
        sizes = (size + np.arange(groups)) // groups
        tables = batch.draw_tables(plain.layout, self.answer_probabilities(), sizes, surveys, rng)
        entries = (self.model.size**2 + plain.layout.rows) * 2 * self._shares.count
        parts = []
        for rows in row_blocks(surveys, max(1, min(1000, _ENTRIES_A_BATCH // entries))):
            parts.append(self._refit(tables[rows], sizes, rng))
            progress(rows.stop / surveys)
        return Refits(*map(np.concatenate, zip(*parts, strict=True)))

    def _refit(self, tables: Floats, sizes: Ints, rng: np.random.Generator) -> Refits:
        fits = [batch.fit_tables(each, tables) for each in self.ladder]
        ratios, null_ratios = np.empty((2, len(tables), len(fits) - 1))
        for step, (null, richer) in enumerate(pairwise(fits)):
            ratios[:, step] = batch.ratios_of(null, richer)
            null_ratios[:, step] = self._null_ratios(step, null, sizes, rng)

        ends = np.full((len(tables), self._shares.count, 2), np.nan)
        if self._level is not None:
            ends = batch.share_intervals(
                self.ladder[-1], tables, fits[-1], self.quantities, self._level
            )
        estimates = _values(self._shares, fits[-1])
        return Refits(estimates, _values(self._uncorrected, fits[0]), ends, ratios, null_ratios)

    def _null_ratios(
        self, step: int, fits: Maximum, sizes: Ints, rng: np.random.Generator
    ) -> Floats:
        """One bootstrap replicate of each survey's test. Pooled, they give the critical value."""
        null, richer = self.ladder[step : step + 2]
        chances = null.answer_probabilities(fits.parameters)
        drawn = batch.draw_tables(null.layout, chances, sizes, len(chances), rng)
        return batch.likelihood_ratios(null, richer, drawn, batch.fit_tables(null, drawn))


def _values(shares: Shares, fits: Maximum) -> Floats:
    return np.where(fits.converged[:, None], shares.values(fits.parameters), np.nan)
