"""The data of one model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilstat.imputation.patterns import Patterns
from veilstat.numerics.arrays import Floats
from veilstat.numerics.student import quantile
from veilstat.survey.sample import Sample

FEWEST_DONORS = 5
"""Behind an extreme value, or behind an effect."""

# One outlier leaves 2 degrees of freedom, but its own square has already widened the variance.
_FEWEST_TAIL_DF = 8.0


@dataclass(frozen=True)
class Observations:
    """A group's donors in one survey: `matrix` (rows, p) and `values` (rows,)."""

    matrix: Floats
    values: Floats
    sample: Sample
    """With weights of mean 1."""
    unblurred: Floats | None = None
    """The real values, if `values` are blurred. They bear on variances alone."""

    @cached_property
    def patterns(self) -> Patterns:
        return Patterns.of(self.matrix)

    @property
    def real(self) -> Floats:
        return self.values if self.unblurred is None else self.unblurred

    @cached_property
    def squares(self) -> Floats:
        """(rows,): each row's part in the variance of the real values' weighted mean."""
        return self._squares_of(self.real)

    @property
    def top_variance_share(self) -> float:
        """The share of `squares` that its three largest terms make up."""
        total = self.squares.sum()
        return float(np.partition(self.squares, -3)[-3:].sum() / total) if total else np.nan

    @property
    def blurring_loss(self) -> Floats:
        """(rows,): the factor, 1 or more, by which blurring cut each end's sum of squares."""
        loss, seen = np.ones(len(self.values)), self._squares_of(self.values)
        order = np.argsort(self.real, kind="stable")
        for end in order[:FEWEST_DONORS], order[-FEWEST_DONORS:]:
            if seen[end].any():
                loss[end] = np.clip(self.squares[end].sum() / seen[end].sum(), 1, FEWEST_DONORS**2)
        return loss

    @property
    def student_factor(self) -> float:
        """(t/z)², which allows for a variance's own noise, as the combining rules do not.

        t has the design's degrees of freedom, or Satterthwaite's where a few values dominate.
        """
        squares = self.squares / (self.squares.max() or 1)
        tails = 2 * squares.sum() ** 2 / (squares @ squares) if squares.any() else np.inf
        df = min(max(self.sample.degrees_of_freedom, 2), max(tails, _FEWEST_TAIL_DF))
        return float((quantile(0.95, df) / quantile(0.95, np.inf)) ** 2)

    @property
    def replicate_effect(self) -> float:
        """What the design behind replicate weights multiplies the mean's variance by, 1 or more."""
        if self.sample.replicates is None or not self.squares.any():
            return 1.0
        deviations = self.real - np.average(self.real, weights=self.sample.weights)
        return max(float(self.sample.variances(deviations[:, None])[0] / self.squares.sum()), 1.0)

    def _squares_of(self, values: Floats) -> Floats:
        weights = self.sample.weights
        return np.asarray((weights * (values - np.average(values, weights=weights))) ** 2)
