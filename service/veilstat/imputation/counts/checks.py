"""How well a count model describes the real counts."""

from dataclasses import dataclass

import numpy as np

from veilstat.imputation.counts.margins import margin_of
from veilstat.imputation.counts.models import CountModel
from veilstat.imputation.family import spread_rows
from veilstat.imputation.observations import Observations
from veilstat.numerics.arrays import Floats
from veilstat.numerics.scaling import row_blocks

REPLICATES = 200
_MOST_CHECKED_ROWS = 10_000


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


def predictive_checks(
    model: CountModel, data: Observations, rng: np.random.Generator
) -> PredictiveChecks:
    """Simulate the survey from the raw posterior."""
    rows = spread_rows(len(data.values), _MOST_CHECKED_ROWS)
    matrix, counts, weights = data.matrix[rows], data.values[rows], data.sample.weights[rows]
    weights = weights / weights.sum()
    mean = counts @ weights
    edge = mean + 2 * np.sqrt((counts - mean) ** 2 @ weights)

    def statistics(values: Floats) -> Floats:
        spread = np.sqrt((values - (values @ weights)[:, None]) ** 2 @ weights)
        return np.column_stack([(values == 0) @ weights, spread, (values > edge) @ weights])

    parameters = rng.choice(model.chains.reshape(-1, len(model.mode)), REPLICATES, replace=False)
    replicated = [
        statistics(margin_of(model.family, parameters[batch], matrix).draw(rng).astype(float))
        for batch in row_blocks(REPLICATES, max(1, 65_536 // len(rows)))
    ]
    return PredictiveChecks(statistics(counts[None])[0], np.vstack(replicated))
