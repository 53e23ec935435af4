"""One survey's Bayesian count regression: choosing its family, sampling it, and widening it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import expit, ndtri, stdtrit

from veilstat.imputation.likelihoods import (
    Likelihood,
    Logistic,
    NegativeBinomial,
    Patterns,
    Poisson,
)
from veilstat.imputation.margins import Margin
from veilstat.imputation.posterior import Posterior
from veilstat.imputation.sampler import Chains, Schedule, matrix_root, sample
from veilstat.numerics.arrays import Floats
from veilstat.numerics.survey import Sample

Family = Literal["poisson", "negative_binomial", "hurdle_negative_binomial"]

_FOLDS = 5
# Rates stay where a Poisson draw and a hurdle's lift can still be computed.
_LINEAR_RANGE = (-60.0, 30.0)


@dataclass(frozen=True)
class Priors:
    """Normal priors for standardised covariates. A hurdle's log-odds are centred on 0."""

    intercept_mean: float = 0.0
    intercept_sd: float = 5.0
    coefficient_sd: float = 1.0
    log_size_mean: float = 0.0
    log_size_sd: float = 2.0

    def on(self, likelihood: Likelihood, start: Floats | None = None) -> Posterior:
        slopes = likelihood.matrix.shape[1] - 1
        mean = [0.0 if isinstance(likelihood, Logistic) else self.intercept_mean] + [0.0] * slopes
        sd = [self.intercept_sd] + [self.coefficient_sd] * slopes
        if isinstance(likelihood, NegativeBinomial):
            mean, sd = [*mean, self.log_size_mean], [*sd, self.log_size_sd]
        return Posterior(likelihood, np.array(mean), np.array(sd), start)


DIFFUSE = Priors(intercept_sd=1000.0, coefficient_sd=1000.0, log_size_sd=10.0)


@dataclass(frozen=True)
class Specification:
    family: Literal["auto", Family] = "auto"
    priors: Priors = Priors()
    widen: bool = True
    schedule: Schedule = Schedule()  # noqa: RUF009 (it is frozen)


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


@dataclass(frozen=True)
class CountModel:
    """Parameters are the p coefficients, then log size, then a hurdle's p log-odds."""

    family: Family
    parts: tuple[Chains, ...]
    """A hurdle's two parts are independent, so each has its own chains."""
    mode: Floats
    widened: Floats
    """(all draws, parameters): what the copies are drawn from."""
    widening: float
    held_out: Margin
    """Each row's distribution under a fit that did not see the row."""
    hurdle_gain: tuple[float, float]
    """With its standard error. NaN if the family was given."""

    @property
    def chains(self) -> Floats:
        """(chains, draws, parameters) of the raw posterior."""
        return np.concatenate([part.draws for part in self.parts], axis=2)


def margin_of(parameters: Floats, matrix: Floats) -> Margin:
    """The distributions (B, rows) under `parameters` (B, k), whose width tells the family."""
    width = matrix.shape[1]
    rate = parameters[:, :width] @ matrix.T
    np.exp(np.clip(rate, *_LINEAR_RANGE, out=rate), out=rate)
    if parameters.shape[1] == width:
        return Margin(rate)
    size = np.exp(np.clip(parameters[:, width, None], -40, 20))
    if parameters.shape[1] == width + 1:
        return Margin(rate, size)
    return Margin(rate, size, expit(parameters[:, width + 1 :] @ matrix.T))


def fit_count_model(
    data: Observations, specification: Specification, rng: np.random.Generator
) -> CountModel:
    gain = (np.nan, np.nan)
    if specification.family == "auto":
        plain = _Candidate(data, "negative_binomial", specification.priors)
        hurdle = _Candidate(data, "hurdle_negative_binomial", specification.priors)
        gain = _predictive_gain(hurdle, plain)
        # The simpler model keeps its place unless it is clearly beaten.
        chosen = hurdle if gain[0] > gain[1] else plain
    else:
        chosen = _Candidate(data, specification.family, specification.priors)

    parts = tuple(sample(posterior, specification.schedule, rng) for posterior in chosen.posteriors)
    draws = np.hstack([part.draws.reshape(-1, part.draws.shape[2]) for part in parts])
    widened, widening = draws, 1.0
    if specification.widen:
        widened, widening = widen(draws, sandwich(chosen.posteriors, data.sample))
    mode = np.concatenate([posterior.mode.parameters for posterior in chosen.posteriors])
    return CountModel(chosen.family, parts, mode, widened, widening, chosen.held_out, gain)


def sandwich(posteriors: list[Posterior], design: Sample) -> Floats:
    """(k, k): the design-based covariance of the modes, with the priors' uncertainty added."""
    influence, from_priors = [], []
    for posterior in posteriors:
        mode = posterior.mode
        influence.append(posterior.likelihood.scores(mode.parameters) @ mode.covariance)
        from_priors.append(mode.covariance @ posterior.prior_information @ mode.covariance)
    covariance = design.covariance(np.hstack(influence))
    if design.clusters is not None:
        # Few clusters give a noisy covariance, which the combining rules know nothing of.
        covariance *= (stdtrit(max(design.degrees_of_freedom, 2), 0.975) / ndtri(0.975)) ** 2
    start = 0
    for block in from_priors:
        covariance[start : start + len(block), start : start + len(block)] += block
        start += len(block)
    return covariance


def widen(draws: Floats, target: Floats) -> tuple[Floats, float]:
    """Stretch `draws` (D, k) to the covariance `target` in every direction where that is wider.

    Returns the draws and the largest stretch.
    """
    centre = draws.mean(axis=0)
    root = matrix_root(np.atleast_2d(np.cov(draws.T)))
    inverse = np.linalg.inv(root)
    ratios, axes = np.linalg.eigh(inverse @ target @ inverse)
    stretch = np.sqrt(np.maximum(ratios, 1))
    transform = inverse @ (axes * stretch) @ axes.T @ root
    return centre + (draws - centre) @ transform, float(stretch.max())


class _Candidate:
    """A family on some data, before any sampling."""

    def __init__(self, data: Observations, family: Family, priors: Priors) -> None:
        self.data, self.family, self.priors = data, family, priors
        self.posteriors = [priors.on(each) for each in self._likelihoods(data.sample.weights)]

    def _likelihoods(self, weights: Floats) -> list[Likelihood]:
        patterns, counts = self.data.patterns, self.data.counts
        if self.family == "poisson":
            return [Poisson(patterns, counts, weights)]
        if self.family == "negative_binomial":
            return [NegativeBinomial(patterns, counts, weights)]
        positive = (counts > 0).astype(float)
        return [
            NegativeBinomial(patterns, counts, weights * positive, truncated=True),
            Logistic(patterns, positive, weights),
        ]

    @cached_property
    def held_out(self) -> Margin:
        """(rows,): row i is predicted from the mode without the rows of fold i mod 5."""
        rows = len(self.data.counts)
        rate, size, positive = np.empty((3, rows))
        for fold in range(_FOLDS):
            held = slice(fold, None, _FOLDS)
            weights = self.data.sample.weights.copy()
            weights[held] = 0
            modes = [
                self.priors.on(likelihood, whole.mode.parameters).mode.parameters
                for likelihood, whole in zip(
                    self._likelihoods(weights), self.posteriors, strict=True
                )
            ]
            margin = margin_of(np.concatenate(modes)[None], self.data.matrix[held])
            rate[held] = margin.rate[0]
            if margin.size is not None:
                size[held] = margin.size[0]
            if margin.positive is not None:
                positive[held] = margin.positive[0]
        return Margin(
            rate,
            None if margin.size is None else size,
            None if margin.positive is None else positive,
        )


def _predictive_gain(challenger: _Candidate, holder: _Candidate) -> tuple[float, float]:
    """The challenger's gain in cross-validated log-likelihood, and its standard error."""
    counts, design = holder.data.counts, holder.data.sample
    gains = challenger.held_out.log_probability(counts) - holder.held_out.log_probability(counts)
    mean, variance = design.means(gains[:, None])
    return float(len(counts) * mean[0]), float(len(counts) * np.sqrt(variance[0, 0]))
