"""The parametric bootstrap of a table: of a fit's estimates, and of likelihood-ratio tests."""

import numpy as np

from veilstat.errors import InputError
from veilstat.inference.bootstrap import TIE, monte_carlo_p_value, sequential_p_value
from veilstat.inference.tests import chi_squared, g_squared, pearson
from veilstat.numerics.arrays import Floats, Progress, no_progress
from veilstat.numerics.newton import Maximum
from veilstat.numerics.scaling import row_blocks
from veilstat.randomized.loglinear.batch import draw_tables, fit_tables, likelihood_ratios
from veilstat.randomized.loglinear.goodness import completed, expected_counts
from veilstat.randomized.loglinear.layout import Layout
from veilstat.randomized.loglinear.likelihood import TableEvaluator
from veilstat.randomized.loglinear.quantities import Shares
from veilstat.randomized.loglinear.starts import penalised_fits

# The model's extent times the replicates: some minutes of one core.
_MOST_WORK = 6e8
_ENTRIES_A_BATCH = 2_000_000


class Bootstrap:
    """Draws tables from the fit at a `point` (p,), with the subsamples at their observed sizes."""

    def __init__(self, evaluator: TableEvaluator, counts: Floats, point: Floats) -> None:
        model, layout = evaluator.model, evaluator.layout
        self._evaluator = TableEvaluator(model, Layout.complete(model.designs, layout.groups))
        self._counts = np.zeros((1, self._evaluator.layout.rows))
        self._counts[0, layout.places(model.designs)] = counts
        self._parameters = point[None]
        self._start = penalised_fits(self._evaluator, self._counts, self._parameters, 0.05)
        entries = model.size**2 + self._evaluator.layout.rows
        self._batch = max(1, min(1000, _ENTRIES_A_BATCH // entries))

    def estimates(
        self,
        shares: Shares,
        replicates: int,
        rng: np.random.Generator,
        progress: Progress = no_progress,
    ) -> tuple[Floats, float]:
        """The shares (replicates that converged, Q), and the p-value of Pearson's statistic."""
        values, statistics = [], []
        for rows in row_blocks(replicates, self._batch):
            fits = self._refit(tables := self._draw(rows.stop - rows.start, rng))
            values.append(shares.values(fits.parameters)[fits.converged])
            drawn = pearson(tables, self._expected(tables, fits.parameters))
            statistics.append(np.where(fits.converged, drawn, np.nan))
            progress(rows.stop / replicates)
        observed = pearson(self._counts, self._expected(self._counts, self._parameters))[0]
        return np.concatenate(values), monte_carlo_p_value(observed, np.concatenate(statistics))

    def test(
        self, richer: TableEvaluator, statistic: float, replicates: int, rng: np.random.Generator
    ) -> tuple[float, int]:
        """The p-value of a richer model's likelihood-ratio statistic, and the replicates used."""
        richer = TableEvaluator(richer.model, self._evaluator.layout)

        def draw(most: int) -> Floats:
            return self._ratios(richer, self._draw(min(most, self._batch), rng), statistic - TIE)

        df = max(richer.model.size - self._evaluator.model.size, 1)
        return sequential_p_value(
            statistic, draw, replicates, chi_squared(statistic, df).p_value / 2
        )

    def _ratios(self, richer: TableEvaluator, tables: Floats, statistic: float) -> Floats:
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
                self._evaluator, richer, tables[open_[still]], fits[still], statistic
            )
        return ratios

    def _draw(self, tables: int, rng: np.random.Generator) -> Floats:
        layout = self._evaluator.layout
        probabilities = self._evaluator.answer_probabilities(self._parameters)[0]
        sizes = layout.sizes(self._counts)[0].round().astype(np.int64)
        return draw_tables(layout, probabilities, sizes, tables, rng)

    def _refit(self, tables: Floats) -> Maximum:
        return fit_tables(self._evaluator, tables, self._start.repeat(len(tables), axis=0))

    def _expected(self, tables: Floats, parameters: Floats) -> Floats:
        return expected_counts(self._evaluator, tables, parameters)


def require_affordable(evaluator: TableEvaluator, replicates: int | None) -> None:
    if not replicates:
        return
    whole = completed(evaluator)
    most = 0 if whole is None else int(_MOST_WORK / whole.extent)
    if replicates > most:
        raise InputError(
            "bootstrap_too_large",
            f"A model and a table of this size allow at most {most:,} bootstrap replicates.",
            "Ask for no more than that, or use fewer questions or terms.",
            "/bootstrap",
        )
