"""The parametric bootstrap: of a fit's estimates, and of likelihood-ratio tests."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from veilstat.errors import FitError, InputError
from veilstat.numerics.arrays import Floats, Progress, no_progress
from veilstat.numerics.newton import Maximum
from veilstat.numerics.scaling import row_blocks
from veilstat.randomized.loglinear.batch import draw_tables, fit_tables, likelihood_ratios
from veilstat.randomized.loglinear.climbs import smooth
from veilstat.randomized.loglinear.goodness import (
    completed,
    expected_counts,
    g_squared,
    pearson,
)
from veilstat.randomized.loglinear.layout import Layout
from veilstat.randomized.loglinear.likelihood import Likelihood
from veilstat.randomized.loglinear.quantities import Shares

# `Likelihood.cost` times the replicates: some minutes of one core.
_MOST_COST = 2e11
_ENTRIES_A_BATCH = 2_000_000
# A test stops once this many replicates reach the observed statistic (Besag and Clifford, 1991).
_ENOUGH = 20
# Statistics are only as precise as the refits, and a tie must count as reaching.
_TIE = 1e-3


@dataclass(frozen=True)
class Replicates:
    shares: Floats
    """(replicates that converged, Q)"""
    p_value: float
    """Of Pearson's statistic."""


class Bootstrap:
    """Draws tables from a fit, with the subsamples at their observed sizes."""

    def __init__(self, likelihood: Likelihood, counts: Floats, maximum: Maximum) -> None:
        model, layout = likelihood.model, likelihood.layout
        self.likelihood = Likelihood(model, Layout.complete(model.designs, layout.groups))
        self._counts = np.zeros((1, self.likelihood.layout.rows))
        self._counts[0, layout.places(model.designs)] = counts
        self._parameters = maximum.parameters
        self._start = smooth(self.likelihood, self._counts, maximum.parameters, smoothing=0.05)
        entries = model.size**2 + self.likelihood.layout.rows
        self._batch = max(1, min(1000, _ENTRIES_A_BATCH // entries))

    def estimates(
        self,
        shares: Shares,
        replicates: int,
        rng: np.random.Generator,
        progress: Progress = no_progress,
    ) -> Replicates:
        values, statistics = [], []
        for rows in row_blocks(replicates, self._batch):
            fits = self._refit(tables := self._draw(rows.stop - rows.start, rng))
            values.append(shares.values(fits.parameters)[fits.converged])
            statistics.append(self._pearson(tables, fits.parameters)[fits.converged])
            progress(rows.stop / replicates)
        drawn = _mostly_converged(np.concatenate(statistics), replicates)
        reached = drawn >= self._pearson(self._counts, self._parameters) - _TIE
        return Replicates(np.concatenate(values), (reached.sum() + 1) / (len(drawn) + 1))

    def test(
        self, richer: Likelihood, statistic: float, replicates: int, rng: np.random.Generator
    ) -> tuple[float, int]:
        """The p-value of a richer model's likelihood-ratio statistic, and the replicates used."""
        if statistic < _TIE:
            return 1.0, 0
        richer = Likelihood(richer.model, self.likelihood.layout)
        drawn, tried = np.empty(0), 0
        # Each batch is a little larger than the test still needs, by its p-value so far.
        rate = chdtrc(max(richer.model.size - self.likelihood.model.size, 1), statistic) / 2
        lacking = _ENOUGH
        while tried < replicates:
            needed = math.ceil((lacking + 4) / max(rate, 1e-9))
            tables = self._draw(min(needed, replicates - tried, self._batch), rng)
            ratios = self._ratios(richer, tables, statistic - _TIE)
            drawn, tried = np.append(drawn, ratios[~np.isnan(ratios)]), tried + len(ratios)
            reached = np.flatnonzero(drawn >= statistic - _TIE)
            if len(reached) >= _ENOUGH:
                used = int(reached[_ENOUGH - 1]) + 1
                return _ENOUGH / used, used
            rate, lacking = (len(reached) + 1) / tried, _ENOUGH - len(reached)
        return (len(reached) + 1) / (len(_mostly_converged(drawn, tried)) + 1), len(drawn)

    def _ratios(self, richer: Likelihood, tables: Floats, statistic: float) -> Floats:
        """(D,): each table's ratio, or a bound that is on the same side of `statistic`."""
        # No model gains more than a perfect fit, so many tables need one refit or none.
        ratios = g_squared(tables, self._expected(tables, self._parameters))
        if not len(open_ := np.flatnonzero(ratios >= statistic)):
            return ratios
        fits = self._refit(tables[open_])
        room = g_squared(tables[open_], self._expected(tables[open_], fits.parameters))
        ratios[open_] = np.where(fits.converged, room, np.nan)
        if (still := ratios[open_] >= statistic).any():
            ratios[open_[still]] = likelihood_ratios(
                self.likelihood, richer, tables[open_[still]], fits[still], statistic
            )
        return ratios

    def _draw(self, tables: int, rng: np.random.Generator) -> Floats:
        probabilities = self.likelihood.answer_probabilities(self._parameters)[0]
        sizes = self.likelihood.layout.sizes(self._counts)[0].round().astype(np.int64)
        return draw_tables(self.likelihood, probabilities, sizes, tables, rng)

    def _refit(self, tables: Floats) -> Maximum:
        return fit_tables(self.likelihood, tables, self._start.repeat(len(tables), axis=0))

    def _expected(self, tables: Floats, parameters: Floats) -> Floats:
        return expected_counts(self.likelihood, tables, parameters)

    def _pearson(self, tables: Floats, parameters: Floats) -> Floats:
        return pearson(tables, self._expected(tables, parameters))


def replicate_cost(likelihood: Likelihood) -> float:
    """`Likelihood.cost` on drawn tables, which list every profile, or inf if they cannot."""
    whole = completed(likelihood)
    return np.inf if whole is None else whole.cost


def require_affordable(likelihood: Likelihood, replicates: int | None) -> None:
    if not replicates:
        return
    most = int(_MOST_COST / replicate_cost(likelihood))
    if replicates > most:
        raise InputError(
            "bootstrap_too_large",
            f"A model and a table of this size allow at most {most:,} bootstrap replicates.",
            "Ask for no more than that, or use fewer questions or terms.",
            "/bootstrap",
        )


def _mostly_converged(statistics: Floats, replicates: int) -> Floats:
    if len(statistics) < 0.9 * replicates:
        raise FitError(
            "bootstrap_not_converged",
            "Over a tenth of the bootstrap's refits did not converge.",
            "Fit a model with fewer terms or simpler self-protection.",
        )
    return statistics
