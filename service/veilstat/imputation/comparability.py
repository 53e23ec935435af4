"""Whether the two surveys look like samples of one population, judged by their covariates."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, expit

from veilstat.imputation.likelihoods import Logistic
from veilstat.imputation.patterns import Patterns
from veilstat.imputation.pooling import Inference
from veilstat.imputation.posterior import Posterior, unbounded
from veilstat.numerics.arrays import Floats
from veilstat.numerics.scaling import Scaling
from veilstat.survey.sample import Sample

_HISTOGRAM_BINS = 20


@dataclass(frozen=True)
class ChiSquare:
    statistic: float
    df: float

    @property
    def p_value(self) -> float:
        return float(chdtrc(self.df, self.statistic)) if self.df > 0 else np.nan


@dataclass(frozen=True)
class Binned:
    """`edges` (bins + 1,) run from 0 to 1. `totals` (2, bins) are main's, then validation's."""

    edges: Floats
    totals: Floats


@dataclass(frozen=True)
class Comparison:
    coefficients: Inference
    likelihood_ratio: ChiSquare
    decile_test: ChiSquare
    deciles: Binned
    histogram: Binned
    overlap: float
    outside_support_share: float


def compare_surveys(
    matrix: Floats, scaling: Scaling, main: Sample, validation: Sample, *, complex_design: bool
) -> Comparison:
    """Fit the propensity to be in the main survey. Each sample's weights have mean 1.

    `matrix` (rows, p) holds the main survey's rows first. It is standardised and of full rank.
    """
    rows = len(main.weights)
    in_main = (np.arange(len(matrix)) < rows).astype(float)
    patterns = Patterns.of(matrix)
    likelihood = Logistic(patterns, in_main, np.concatenate([main.weights, validation.weights]))
    mode = Posterior.flat(likelihood).mode
    null = np.append(np.log(rows / (len(matrix) - rows)), np.zeros(matrix.shape[1] - 1))
    full_value, null_value = likelihood.values(np.stack([mode.parameters, null]))
    ratio = ChiSquare(max(2 * float(full_value - null_value), 0.0), matrix.shape[1] - 1)
    covariance = mode.covariance
    if complex_design:
        scores = likelihood.scores(mode.parameters)
        meat = main.covariance(scores[:rows]) + validation.covariance(scores[rows:])
        covariance = covariance @ meat @ covariance
        ratio = _rao_scott(ratio, matrix, main, validation)

    known = np.where((scaling.to_raw != 0) @ unbounded(mode), np.nan, 1.0)
    coefficients = Inference(
        scaling.coefficients(mode.parameters) * known,
        np.abs(np.diag(scaling.covariance(covariance))) * known,
        np.full(len(known), np.inf),
    )
    # Rounding keeps scores that are equal but for their last bits in one decile.
    propensity = expit(patterns.matrix @ mode.parameters).round(12)[patterns.index]
    own, other = propensity[:rows], propensity[rows:]
    deciles = _binned(np.quantile(propensity, np.arange(1, 10) / 10), own, other)
    low, high = np.quantile(propensity, [0.01, 0.99])
    inner = np.linspace(low, high, _HISTOGRAM_BINS - 1)
    shares = (main.weights / rows, validation.weights / len(other))
    histogram = _binned(inner, own, other, shares)
    return Comparison(
        coefficients,
        ratio,
        _homogeneity(deciles.totals),
        deciles,
        histogram,
        float(histogram.totals.min(axis=0).sum()),
        float(shares[0] @ ((own < other.min()) | (own > other.max()))),
    )


def standardised_difference(values: Floats, main: Sample, validation: Sample) -> float:
    """Of one column (rows,), which holds the main survey's rows first, and may hold NaN."""
    moments = []
    for sample, part in zip((main, validation), np.split(values, [len(main.weights)]), strict=True):
        weights, part = sample.weights[~np.isnan(part)], part[~np.isnan(part)]
        if len(part) < 2:
            return np.nan
        mean = np.average(part, weights=weights)
        variance = np.average((part - mean) ** 2, weights=weights)
        moments.append((mean, variance * len(part) / (len(part) - 1)))
    (own, own_variance), (other, other_variance) = moments
    spread = np.sqrt((own_variance + other_variance) / 2)
    return float((own - other) / spread) if spread > 1e-12 * abs(own - other) else np.nan


def _rao_scott(plain: ChiSquare, matrix: Floats, main: Sample, validation: Sample) -> ChiSquare:
    """The test scaled by the design effects of the difference in the covariates' means."""
    if not plain.df:
        return plain
    covariates, rows = matrix[:, 1:], len(main.weights)
    design = main.means(covariates[:rows])[1] + validation.means(covariates[rows:])[1]
    weights = np.concatenate([main.weights, validation.weights])
    spread = np.atleast_2d(np.cov(covariates.T, aweights=weights))
    effects = np.linalg.solve(spread * (1 / rows + 1 / (len(matrix) - rows)), design)
    total, squares = np.trace(effects), np.trace(effects @ effects)
    if squares <= 0:
        return plain
    return ChiSquare(float(plain.statistic * total / squares), float(total**2 / squares))


def _binned(
    inner: Floats, own: Floats, other: Floats, weights: tuple[Floats | None, ...] = (None, None)
) -> Binned:
    """Right-closed bins between the distinct `inner` edges, less an empty last one."""
    inner = np.unique(inner[inner < max(own.max(), other.max())])
    totals = [
        np.bincount(np.searchsorted(inner, scores), weight, len(inner) + 1)
        for scores, weight in zip((own, other), weights, strict=True)
    ]
    return Binned(np.concatenate([[0.0], inner, [1.0]]), np.array(totals, dtype=float))


def _homogeneity(table: Floats) -> ChiSquare:
    table = table[:, table.sum(axis=0) > 0]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return ChiSquare(float(((table - expected) ** 2 / expected).sum()), table.shape[1] - 1)
