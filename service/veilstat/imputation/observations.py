"""The data of one count model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilstat.imputation.patterns import Patterns
from veilstat.numerics.arrays import Floats
from veilstat.numerics.survey import Sample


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

    @property
    def squares(self) -> Floats:
        """(rows,): each row's part in the variance of the weighted mean."""
        weights = self.sample.weights
        return np.asarray((weights * (self.counts - np.average(self.counts, weights=weights))) ** 2)
