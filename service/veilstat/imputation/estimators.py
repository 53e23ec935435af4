"""The complete-data analyses that are run on each copy: means, contrasts and regressions."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from veilstat.imputation.likelihoods import Logistic, Poisson
from veilstat.imputation.patterns import Patterns
from veilstat.imputation.pooling import Inference, Pooled, reiter_2003, reiter_2008
from veilstat.imputation.posterior import Posterior, unbounded
from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.grouping import totals_by
from veilstat.numerics.scaling import Scaling, row_blocks
from veilstat.survey.sample import Sample

Values = NDArray[Any]
"""(copies, rows) of any numeric type. Real data is one copy."""

_BATCH_CELLS = 1 << 22
# The paper does not say how it takes the log of 0. This offset gives the figures of its table 1.
_LOG_OFFSET = 0.5


@dataclass(frozen=True)
class Estimates:
    """Each copy's estimates and variances (copies, k), and the complete data's df (k,)."""

    values: Floats
    variances: Floats
    df: Floats

    @classmethod
    def stacked(cls, batches: Iterable["Estimates"]) -> "Estimates":
        """Of successive batches of copies."""
        parts = list(batches)
        values = np.vstack([part.values for part in parts])
        return cls(values, np.vstack([part.variances for part in parts]), parts[0].df)

    def real(self) -> Inference:
        return Inference(self.values[0], self.variances[0], self.df)

    def as_corrected(self, nests: int, skewness: float | None = None) -> Pooled:
        pooled = reiter_2008(self.values, self.variances, nests).capped(self.df)
        return replace(pooled, skewness=skewness)

    def as_perturbed(self, real: "Estimates | None" = None) -> Pooled:
        """Synthetic tails are too light, so the real count's variance is the better one."""
        complete = real or self
        return reiter_2003(self.values, complete.variances).capped(complete.df)


def _batches(copies: int, rows: int) -> Iterator[slice]:
    return row_blocks(copies, max(1, _BATCH_CELLS // rows))


def _df(sample: Sample) -> float:
    return float(sample.degrees_of_freedom) or np.nan


def means(values: Values, sample: Sample) -> Estimates:
    """Each copy's weighted mean. Within one cluster its variance is NaN, not the formula's 0."""
    df = np.array([_df(sample)])
    defined = np.where(np.isnan(df), np.nan, 1)
    total = sample.weights.sum()

    def of_batch(batch: slice) -> Estimates:
        columns = values[batch].T.astype(float, order="C")
        mean = sample.weights @ columns / total
        columns -= mean
        return Estimates(mean[:, None], defined * sample.variances(columns)[:, None] / total**2, df)

    return Estimates.stacked(map(of_batch, _batches(*values.shape)))


def contrasts(first: Values, second: Values, both: Sample) -> Estimates:
    """Two groups' gap, log ratio, and gap on the log scale. `both` has the first's rows first."""
    sizes = np.array([first.shape[1], second.shape[1]])
    group = np.arange(2).repeat(sizes)
    totals = np.bincount(group, both.weights)
    signs = np.array([[1.0], [-1.0]])

    def of_batch(batch: slice) -> Estimates:
        counts = np.vstack([first[batch].T, second[batch].T], dtype=float)
        logs = np.log(counts + _LOG_OFFSET)
        mean, mean_log = (
            totals_by(each, group, 2, both.weights) / totals[:, None] for each in (counts, logs)
        )
        counts -= mean[group]
        logs -= mean_log[group]
        positive = np.where(mean > 0, mean, np.nan)
        # Each contrast's two terms, and each row's deviation and its factor in the linearisation.
        parts = [(mean, counts, signs), (np.log(positive), counts, signs / positive)]
        parts.append((mean_log, logs, signs))
        values, variances, df = [], [], []
        for terms, deviations, factors in parts:
            influence = deviations * (factors / totals[:, None])[group]
            values.append(terms[0] - terms[1])
            variances.append(both.variances(influence))
            df.append(_welch_df(influence[:, 0], group, both))
        return Estimates(np.column_stack(values), np.column_stack(variances), np.array(df))

    return Estimates.stacked(map(of_batch, _batches(len(first), len(both.weights))))


def _welch_df(influence: Floats, group: Ints, both: Sample) -> float:
    """Welch and Satterthwaite's for two independent groups, and under clusters the design's."""
    if both.clusters is not None:
        return _df(both)
    own = both.variances(influence[:, None] * (group[:, None] == np.arange(2)))
    with np.errstate(invalid="ignore"):
        return float(np.fmin(own.sum() ** 2 / (own**2 @ (1 / (np.bincount(group) - 1))), _df(both)))


@dataclass(frozen=True)
class Regression:
    """On a standardised matrix of full rank. Coefficients come back in the covariates' own units.

    One that the data do not bound is NaN.
    """

    model: Literal["linear", "logistic", "poisson"]
    patterns: Patterns
    scaling: Scaling
    sample: Sample
    """With weights of mean 1."""
    robust: bool

    def fit(self, outcomes: Values) -> Estimates:
        width = self.patterns.matrix.shape[1]
        df = max(self.sample.degrees_of_freedom + 1.0 - width, 1.0)
        if not self.robust and self.model != "linear":
            df = np.inf
        fit = self._least_squares if self.model == "linear" else self._likelihood
        fits = [fit(outcomes[batch].astype(float)) for batch in _batches(*outcomes.shape)]
        coefficients, covariances = map(np.concatenate, zip(*fits, strict=True))
        to_raw, infinite = self.scaling.to_raw, np.isnan(coefficients)
        known = np.where(infinite @ (to_raw != 0).T, np.nan, 1)
        values = np.where(infinite, 0, coefficients) @ to_raw.T
        variances = np.maximum(np.vecdot(to_raw @ covariances, to_raw), 0)
        return Estimates(values * known, variances * known, np.full(width, df))

    @cached_property
    def _rows(self) -> Floats:
        return self.patterns.rows

    @cached_property
    def _bread(self) -> Floats:
        matrix = self.patterns.matrix
        products = (matrix.T * self.patterns.totals(self.sample.weights)) @ matrix
        return np.asarray(np.linalg.inv(products), dtype=float)

    def _sandwiches(self, bread: Floats, residuals: Floats) -> Floats:
        """(copies, p, p), from the inverse information and residuals (copies, rows)."""
        meats = [self.sample.covariance(self._rows, each) for each in residuals]
        return np.asarray(bread @ np.array(meats) @ bread)

    def _least_squares(self, outcomes: Floats) -> tuple[Floats, Floats]:
        coefficients = (outcomes * self.sample.weights) @ self._rows @ self._bread
        residuals = outcomes - coefficients @ self._rows.T
        if self.robust:
            return coefficients, self._sandwiches(self._bread, residuals)
        df = max(len(self._rows) - len(self._bread), 1)
        return coefficients, self._bread * np.vecdot(residuals, residuals)[:, None, None] / df

    def _likelihood(self, outcomes: Floats) -> tuple[Floats, Floats]:
        family = Logistic if self.model == "logistic" else Poisson
        likelihoods = [family(self.patterns, outcome, self.sample.weights) for outcome in outcomes]
        first = Posterior.flat(likelihoods[0])
        modes = [first.mode, *first.modes_of(likelihoods[1:])]
        parameters = np.array([mode.parameters for mode in modes])
        covariances = np.array([mode.covariance for mode in modes])
        if self.robust:
            fitted = likelihoods[0].means(parameters).take(self.patterns.index, axis=1)
            covariances = self._sandwiches(covariances, outcomes - fitted)
        return np.where([unbounded(mode) for mode in modes], np.nan, parameters), covariances
