"""The complete-data analyses that are run on each copy: means, contrasts and regressions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from veilstat.imputation.family import Values
from veilstat.imputation.likelihoods import Logistic, Poisson
from veilstat.imputation.patterns import Patterns
from veilstat.imputation.pooling import Inference, Pooled, Rule, pool, with_skewness
from veilstat.imputation.posterior import Posterior, unbounded
from veilstat.numerics.arrays import Bools, Floats
from veilstat.numerics.scaling import Scaling, row_blocks
from veilstat.survey.sample import Sample
from veilstat.survey.variance import Domains

_BATCH_CELLS = 1 << 18
_INTERCEPT_SD, _SLOPE_SD = 10.0, 2.5
# The paper does not say how it takes the log of 0. This offset gives the figures of its table 1.
_LOG_OFFSET = 0.5


@dataclass(frozen=True)
class Estimates:
    """Each copy's estimates and variances (copies, k), and the complete data's df (k,)."""

    values: Floats
    variances: Floats
    df: Floats
    covariance: Floats | None = None
    """(k, k): of a regression's coefficients, summed over the copies."""
    separated: Floats | float = 0.0
    """(k,): the copies in which a coefficient had no finite maximum, and so was penalised."""

    @classmethod
    def stacked(cls, batches: Iterable["Estimates"]) -> "Estimates":
        """Of successive batches of copies."""
        values, variances, covariance = [], [], None
        separated: Floats | float = 0.0
        for batch in batches:
            values.append(batch.values)
            variances.append(batch.variances)
            separated = separated + batch.separated
            if batch.covariance is not None:
                covariance = batch.covariance + (0 if covariance is None else covariance)
        return cls(np.vstack(values), np.vstack(variances), batch.df, covariance, separated)

    @classmethod
    def side_by_side(cls, parts: Sequence["Estimates"]) -> "Estimates":
        """Of several analyses of the same copies."""
        values = np.hstack([part.values for part in parts])
        variances = np.hstack([part.variances for part in parts])
        return cls(values, variances, np.concatenate([part.df for part in parts]))

    @property
    def finite(self) -> Floats:
        """`values`, with NaN for a coefficient that most copies do not bound."""
        return np.where(2 * self.separated > len(self.values), np.nan, self.values)

    def real(self) -> Inference:
        return Inference(self.finite[0], self.variances[0], self.df)

    def pooled(self, rule: Rule, nests: int = 0) -> Pooled:
        return pool(self.finite, self.variances, rule, nests, self.df)

    def pooled_mean(self, rule: Rule, nests: int, limits: tuple[float, float]) -> Pooled:
        """Of one mean. A corrected one's interval allows for the validation sample's skewness."""
        pooled = replace(self.pooled(rule, nests), limits=limits)
        return with_skewness(pooled, self.values, nests) if rule == "reiter_2008" else pooled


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


def contrasts(first: Values, second: Values, both: Sample, *, is_count: bool) -> Estimates:
    """Two groups' gap, log ratio and, for a count, gap on the log scale.

    `both` has the first group's rows first.
    """
    sizes = np.array([first.shape[1], second.shape[1]])
    group, spans = np.arange(2).repeat(sizes), (slice(sizes[0]), slice(sizes[0], None))
    groups = Domains(both, None, group, sizes * 1.0)

    def moments(columns: Floats) -> tuple[Floats, Floats, Floats]:
        """Centre (rows, copies). Gives both means and variances (2, copies), and the covariance."""
        totals = np.array([groups.counts[rows] @ columns[rows] for rows in spans])
        averages = totals / sizes[:, None]
        for rows, average in zip(spans, averages, strict=True):
            columns[rows] -= average
        variances, covariances = groups.covariances(columns, 1)
        return averages, variances / sizes[:, None] ** 2, covariances[0, 1] / sizes.prod()

    def difference(terms: Floats, variances: Floats, covariance: Floats) -> Estimates:
        variance = np.maximum(variances.sum(axis=0) - 2 * covariance, 0)
        df = _df(both)
        if both.clusters is None:
            # Welch and Satterthwaite's, for two independent groups.
            own = variances.mean(axis=1)
            with np.errstate(invalid="ignore"):
                df = np.fmin(own.sum() ** 2 / (own**2 @ (1 / (sizes - 1))), df)
        return Estimates((terms[0] - terms[1])[:, None], variance[:, None], np.array([df]))

    def of_batch(batch: slice) -> Estimates:
        columns = np.empty((sizes.sum(), batch.stop - batch.start))
        columns[spans[0]], columns[spans[1]] = first[batch].T, second[batch].T
        of_logs = [difference(*moments(np.log(columns + _LOG_OFFSET)))] if is_count else []
        averages, variances, covariance = moments(columns)
        positive = np.where(averages > 0, averages, np.nan)
        of_ratio = np.log(positive), variances / positive**2, covariance / positive.prod(axis=0)
        gap = difference(averages, variances, covariance)
        return Estimates.side_by_side([gap, difference(*of_ratio), *of_logs])

    return Estimates.stacked(map(of_batch, _batches(len(first), len(both.weights))))


@dataclass(frozen=True)
class Regression:
    """On a standardised matrix of full rank. Coefficients come back in the covariates' own units.

    Among hundreds of copies a few separate by chance. Those get a weak normal prior, in the manner
    of Gelman and others (2008), so that they do not void the rest.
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

        def of_batch(batch: slice) -> Estimates:
            coefficients, covariances, infinite = fit(outcomes[batch].astype(float))
            covariances = self.scaling.covariance(covariances)
            return Estimates(
                self.scaling.coefficients(coefficients),
                np.maximum(np.diagonal(covariances, axis1=1, axis2=2), 0),
                np.full(width, df),
                covariances.sum(axis=0),
                (infinite @ (self.scaling.to_raw != 0).T).sum(axis=0, dtype=float),
            )

        return Estimates.stacked(map(of_batch, _batches(*outcomes.shape)))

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

    def _least_squares(self, outcomes: Floats) -> tuple[Floats, Floats, Bools]:
        coefficients = (outcomes * self.sample.weights) @ self._rows @ self._bread
        residuals = outcomes - coefficients @ self._rows.T
        infinite = np.zeros(coefficients.shape, bool)
        if self.robust:
            return coefficients, self._sandwiches(self._bread, residuals), infinite
        scales = np.vecdot(residuals, residuals) / max(len(self._rows) - len(self._bread), 1)
        return coefficients, self._bread * scales[:, None, None], infinite

    def _likelihood(self, outcomes: Floats) -> tuple[Floats, Floats, Bools]:
        family = Logistic if self.model == "logistic" else Poisson
        likelihoods = [family(self.patterns, outcome, self.sample.weights) for outcome in outcomes]
        first = Posterior.flat(likelihoods[0])
        modes = [first.mode, *first.modes_of(likelihoods[1:])]
        infinite = np.array([unbounded(mode) for mode in modes])
        prior_sd = np.append(_INTERCEPT_SD, np.full(infinite.shape[1] - 1, _SLOPE_SD))
        for copy in np.flatnonzero(infinite.any(axis=1)):
            modes[copy] = Posterior(likelihoods[copy], 0 * prior_sd, prior_sd).mode
        parameters = np.array([mode.parameters for mode in modes])
        covariances = np.array([mode.covariance for mode in modes])
        if self.robust:
            fitted = likelihoods[0].means(parameters).take(self.patterns.index, axis=1)
            robust = self._sandwiches(covariances, outcomes - fitted)
            # A separated level has no residuals, so its sandwich would be near 0.
            covariances = np.where(
                np.reshape(infinite.any(axis=1), (-1, 1, 1)), covariances, robust
            )
        return parameters, covariances, infinite
