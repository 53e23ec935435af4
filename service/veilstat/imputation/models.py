"""One survey's Bayesian count regression: choosing its family, and sampling it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from veilstat.imputation.adjustments import calibrated, sandwich, widened
from veilstat.imputation.likelihoods import Likelihood, Logistic, Poisson
from veilstat.imputation.margins import Margin, margin_of
from veilstat.imputation.negative_binomial import NegativeBinomial
from veilstat.imputation.observations import Observations
from veilstat.imputation.posterior import Posterior
from veilstat.inference.mcmc.sampler import Chains, Schedule, sample
from veilstat.numerics.arrays import Floats

Family = Literal["poisson", "negative_binomial", "hurdle_negative_binomial"]

_FOLDS = 5
# Below this gain in log-likelihood its standard error is unreliable, and the models predict alike.
_CLEAR_GAIN = 4.0
# A sparse level often has no zeros, or only ones, so that a hurdle's likelihood is flat on one side
# for ever. Under the paper's 1,000 its draws would be nothing but that flat side.
_WIDEST_HURDLE_PRIOR = 5.0


@dataclass(frozen=True)
class Priors:
    """Normal priors for standardised covariates. A hurdle's log-odds are centred on 0."""

    intercept_mean: float = 0.0
    intercept_sd: float = 5.0
    coefficient_sd: float = 1.0
    log_size_mean: float = 0.0
    log_size_sd: float = 2.0

    def on(self, likelihood: Likelihood) -> Posterior:
        slopes = likelihood.matrix.shape[1] - 1
        mean = [0.0 if isinstance(likelihood, Logistic) else self.intercept_mean] + [0.0] * slopes
        sd = [self.intercept_sd] + [self.coefficient_sd] * slopes
        if isinstance(likelihood, NegativeBinomial):
            mean, sd = [*mean, self.log_size_mean], [*sd, self.log_size_sd]
        if isinstance(likelihood, Logistic) or getattr(likelihood, "truncated", False):
            sd = [min(each, _WIDEST_HURDLE_PRIOR) for each in sd]
        return Posterior(likelihood, np.array(mean), np.array(sd))


DIFFUSE = Priors(intercept_sd=1000.0, coefficient_sd=1000.0, log_size_sd=10.0)


@dataclass(frozen=True)
class Specification:
    family: Literal["auto", Family] = "auto"
    priors: Priors = Priors()
    widen: bool = True
    calibrate: bool = True
    schedule: Schedule = Schedule()  # noqa: RUF009 (it is frozen)


@dataclass(frozen=True)
class CountModel:
    """Parameters are the p coefficients, then log size, then a hurdle's p log-odds."""

    family: Family
    parts: tuple[Chains, ...]
    """A hurdle's two parts are independent, so each has its own chains."""
    mode: Floats
    adjusted: Floats
    """(all draws, parameters): the draws, calibrated and widened as the specification says."""
    widening: float
    held_out: Margin
    """Each row's distribution under a fit that did not see the row."""
    hurdle_gain: tuple[float, float]
    """With its standard error. NaN if the family was given."""

    @property
    def chains(self) -> Floats:
        """(chains, draws, parameters) of the raw posterior."""
        return np.concatenate([part.draws for part in self.parts], axis=2)


def fit_count_model(
    data: Observations, specification: Specification, rng: np.random.Generator
) -> CountModel:
    gain = (np.nan, np.nan)
    if specification.family == "auto":
        plain = _Candidate(data, "negative_binomial", specification.priors)
        hurdle = _Candidate(data, "hurdle_negative_binomial", specification.priors)
        gain = _predictive_gain(hurdle, plain)
        # The simpler model keeps its place unless it is clearly beaten.
        chosen = hurdle if gain[0] > max(gain[1], _CLEAR_GAIN) else plain
    else:
        chosen = _Candidate(data, specification.family, specification.priors)

    parts = tuple(sample(posterior, specification.schedule, rng) for posterior in chosen.posteriors)
    draws = np.hstack([part.draws.reshape(-1, part.draws.shape[2]) for part in parts])
    widening = 1.0
    if specification.calibrate:
        draws = calibrated(draws, data)
    if specification.widen:
        draws, widening = widened(draws, sandwich(chosen.posteriors, data))
    mode = np.concatenate([posterior.mode.parameters for posterior in chosen.posteriors])
    return CountModel(chosen.family, parts, mode, draws, widening, chosen.held_out, gain)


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
        folds = np.arange(len(self.data.counts)) % _FOLDS
        parts = zip(
            *(self._likelihoods(self.data.sample.weights * (folds != x)) for x in range(_FOLDS)),
            strict=True,
        )
        modes = np.hstack(
            [
                [mode.parameters for mode in whole.modes_of(part)]
                for whole, part in zip(self.posteriors, parts, strict=True)
            ]
        )
        rate, size, positive = np.empty((3, len(folds)))
        for fold, mode in enumerate(modes):
            held = slice(fold, None, _FOLDS)
            margin = margin_of(mode[None], self.data.matrix[held])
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
