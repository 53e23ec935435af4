"""The complete-data analyses that are run on each copy: means, contrasts and regressions."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from veilstat.imputation.likelihoods import Logistic, Patterns, Poisson
from veilstat.imputation.pooling import Inference, Pooled, reiter_2003, reiter_2008
from veilstat.imputation.posterior import Posterior
from veilstat.numerics.arrays import Floats
from veilstat.numerics.scaling import Scaling, row_blocks
from veilstat.numerics.survey import Sample

Values = NDArray[Any]
"""(copies, rows) of any numeric type. Real data is one copy."""

_BATCH_CELLS = 1 << 22
_MOST_BATCH_COPIES = 25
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

    @classmethod
    def joined(cls, quantities: Iterable["Estimates"]) -> "Estimates":
        """Of several quantities from the same copies."""
        parts = list(quantities)
        values = np.hstack([part.values for part in parts])
        variances = np.hstack([part.variances for part in parts])
        return cls(values, variances, np.concatenate([part.df for part in parts]))

    def real(self) -> Inference:
        return Inference(self.values[0], self.variances[0], self.df)

    def as_corrected(self, nests: int) -> Pooled:
        return reiter_2008(self.values, self.variances, nests).capped(self.df)

    def as_perturbed(self, real: "Estimates | None" = None) -> Pooled:
        """Synthetic tails are too light, so the real count's variance is the better one."""
        complete = real or self
        return reiter_2003(self.values, complete.variances).capped(complete.df)


def _batches(copies: int, rows: int) -> Iterator[slice]:
    return row_blocks(copies, min(max(1, _BATCH_CELLS // rows), _MOST_BATCH_COPIES))


def _df(sample: Sample) -> float:
    return float(sample.degrees_of_freedom) or np.nan


def means(values: Values, sample: Sample) -> Estimates:
    """Each copy's weighted mean. Within one cluster its variance is NaN, not the formula's 0."""
    df = np.array([_df(sample)])
    defined = np.where(np.isnan(df), np.nan, 1)
    batches = (sample.means(values[batch].T.astype(float)) for batch in _batches(*values.shape))
    return Estimates.stacked(
        Estimates(mean[:, None], defined * np.diag(covariance)[:, None], df)
        for mean, covariance in batches
    )


def contrasts(first: Values, second: Values, both: Sample) -> Estimates:
    """Two groups' gap, log ratio, and gap on the log scale. `both` has the first's rows first."""
    rows = first.shape[1]
    weights = both.weights[:rows], both.weights[rows:]

    def centred(values: Floats, group: int) -> tuple[Floats, Floats]:
        """The three quantities' terms (3, copies) and their influence (3, copies, rows)."""
        scales = np.stack([values, values, np.log(values + _LOG_OFFSET)])
        terms = scales @ weights[group] / weights[group].sum()
        scales -= terms[:, :, None]
        scales /= weights[group].sum()
        scales[1] /= terms[1, :, None]
        terms[1] = np.log(np.where(terms[1] > 0, terms[1], np.nan))
        return terms, scales

    def of_batch(batch: slice) -> Estimates:
        with np.errstate(divide="ignore", invalid="ignore"):
            ahead, own = centred(first[batch].astype(float), 0)
            behind, other = centred(second[batch].astype(float), 1)
            influence = np.concatenate([own, -other], axis=2)
            variances = np.array([np.diag(both.covariance(each.T)) for each in influence])
            df = np.full(3, _df(both))
            if both.clusters is None:
                df = _welch_df(own[:, 0] * weights[0], other[:, 0] * weights[1], df)
            return Estimates((ahead - behind).T, variances.T, df)

    return Estimates.stacked(map(of_batch, _batches(len(first), 3 * len(both.weights))))


def _welch_df(first: Floats, second: Floats, most: Floats) -> Floats:
    """Satterthwaite's, from two independent groups' weighted influence (k, rows)."""
    sizes = np.array([[first.shape[1]], [second.shape[1]]])
    variances = np.array([(first**2).sum(axis=1), (second**2).sum(axis=1)]) * sizes / (sizes - 1)
    return np.asarray(
        np.fmin(variances.sum(axis=0) ** 2 / (variances**2 / (sizes - 1)).sum(0), most)
    )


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
        values, variances = np.empty((2, len(outcomes), width))
        fits = self._least_squares if self.model == "linear" else self._likelihood
        to_raw = self.scaling.to_raw
        for copy, (coefficients, covariance) in enumerate(fits(outcomes)):
            values[copy] = to_raw @ np.nan_to_num(coefficients)
            variances[copy] = ((to_raw @ covariance) * to_raw).sum(axis=1)
            values[copy, (to_raw != 0) @ np.isnan(coefficients)] = np.nan
        variances[np.isnan(values)] = np.nan
        return Estimates(values, np.maximum(variances, 0), np.full(width, df))

    @cached_property
    def _bread(self) -> Floats:
        matrix = self.patterns.matrix
        products = (matrix.T * self.patterns.totals(self.sample.weights)) @ matrix
        return np.asarray(np.linalg.inv(products), dtype=float)

    def _least_squares(self, outcomes: Values) -> Iterator[tuple[Floats, Floats]]:
        matrix, weights = np.asfortranarray(self.patterns.rows), self.sample.weights
        for outcome in outcomes:
            coefficients = self._bread @ ((weights * outcome) @ matrix)
            residuals = outcome - matrix @ coefficients
            if self.robust:
                meat = self.sample.covariance(matrix * residuals[:, None])
                yield coefficients, self._bread @ meat @ self._bread
            else:
                df = max(len(matrix) - len(coefficients), 1)
                yield coefficients, self._bread * (residuals @ residuals) / df

    def _likelihood(self, outcomes: Values) -> Iterator[tuple[Floats, Floats]]:
        family, start = Logistic if self.model == "logistic" else Poisson, None
        for outcome in outcomes:
            likelihood = family(self.patterns, outcome.astype(float), self.sample.weights)
            mode = Posterior.flat(likelihood, start).mode
            start = None if mode.unbounded.any() else mode.parameters
            covariance = mode.covariance
            if self.robust:
                meat = self.sample.covariance(likelihood.scores(mode.parameters))
                covariance = covariance @ meat @ covariance
            yield np.where(mode.unbounded, np.nan, mode.parameters), covariance
