"""How well a count model describes the real counts, and how the distributions compare."""

from dataclasses import dataclass

import numpy as np

from veilstat.imputation.estimators import Values
from veilstat.imputation.margins import margin_of
from veilstat.imputation.models import CountModel
from veilstat.imputation.observations import Observations
from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.scaling import row_blocks

REPLICATES = 200
FEWEST_IN_BIN = 5
_MOST_CHECKED_ROWS = 10_000
_BIN_STARTS = np.array(
    [*range(7), 8, 10, 15, 20, 30, 50, 75]
    + [step * 10**power for power in range(2, 7) for step in (1, 2, 3, 5)]
)


@dataclass(frozen=True)
class PredictiveChecks:
    """The share of zeros, the standard deviation, and the share of counts in the upper tail."""

    observed: Floats
    """(3,)"""
    replicated: Floats
    """(replicates, 3)"""

    @property
    def p_values(self) -> Floats:
        above = (self.replicated >= self.observed - 1e-12).mean(axis=0)
        below = (self.replicated <= self.observed + 1e-12).mean(axis=0)
        return np.asarray(np.minimum(2 * np.minimum(above, below), 1))


def spread_rows(rows: int, most: int) -> Ints:
    """All rows, or `most` of them at even steps."""
    return np.linspace(0, rows - 1, min(rows, most)).round().astype(np.int64)


def predictive_checks(
    model: CountModel, data: Observations, rng: np.random.Generator
) -> PredictiveChecks:
    """Simulate the survey from the raw posterior."""
    rows = spread_rows(len(data.counts), _MOST_CHECKED_ROWS)
    matrix, counts, weights = data.matrix[rows], data.counts[rows], data.sample.weights[rows]
    weights = weights / weights.sum()
    mean = counts @ weights
    edge = mean + 2 * np.sqrt((counts - mean) ** 2 @ weights)

    def statistics(values: Floats) -> Floats:
        spread = np.sqrt((values - (values @ weights)[:, None]) ** 2 @ weights)
        return np.column_stack([(values == 0) @ weights, spread, (values > edge) @ weights])

    parameters = rng.choice(model.chains.reshape(-1, len(model.mode)), REPLICATES, replace=False)
    replicated = [
        statistics(margin_of(parameters[batch], matrix).draw(rng).astype(float))
        for batch in row_blocks(REPLICATES, max(1, 65_536 // len(rows)))
    ]
    return PredictiveChecks(statistics(counts[None])[0], np.vstack(replicated))


def top_variance_share(data: Observations) -> float:
    """The share of the mean's sum of squares that its three largest terms make up."""
    squares = data.squares
    return float(np.partition(squares, -3)[-3:].sum() / squares.sum()) if squares.any() else np.nan


def bin_starts(counts: Floats) -> Ints:
    """The smallest count of each bin, such that every bin holds enough of the real `counts`."""
    below = np.searchsorted(np.sort(counts), _BIN_STARTS)
    starts, filled = [0], 0
    for start, reached in zip(_BIN_STARTS.tolist(), below.tolist(), strict=True):
        if min(reached - filled, len(counts) - reached) >= FEWEST_IN_BIN:
            starts.append(start)
            filled = reached
    return np.array(starts)


def bin_shares(values: Values, weights: Floats, starts: Ints) -> Floats:
    """(bins,): the weighted share of `values` (copies, rows) in each bin."""
    top = int(starts[-1])
    totals = np.zeros(top + 1)
    for copy in values:
        totals += np.bincount(np.minimum(copy.astype(np.int64), top), weights, top + 1)
    return np.asarray(np.add.reduceat(totals, starts) / totals.sum())
