"""The data of one count model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilstat.imputation.patterns import Patterns
from veilstat.numerics.arrays import Floats
from veilstat.survey.sample import Sample


@dataclass(frozen=True)
class Observations:
    """A group's rows in one survey: `matrix` (rows, p), standardised, and `counts` (rows,)."""

    matrix: Floats
    counts: Floats
    sample: Sample
    """With weights of mean 1."""

    @cached_property
    def patterns(self) -> Patterns:
        return Patterns.of(self.matrix)

    @cached_property
    def _deviations(self) -> Floats:
        weights = self.sample.weights
        return np.asarray(weights * (self.counts - np.average(self.counts, weights=weights)))

    @property
    def squares(self) -> Floats:
        """(rows,): each row's part in the variance of the weighted mean."""
        return self._deviations**2

    @property
    def skewness(self) -> float:
        """Of the weighted mean."""
        variance = float(self.squares.sum())
        return float(self.squares @ self._deviations) / variance**1.5 if variance > 1e-12 else 0.0
