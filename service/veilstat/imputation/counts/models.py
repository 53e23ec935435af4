"""One survey's Bayesian count regression: choosing its family, and sampling it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from veilstat.imputation.counts.adjustments import calibrated, each_calibrated, sandwich, widened
from veilstat.imputation.counts.margins import CountMargin, margin_of
from veilstat.imputation.counts.negative_binomial import NegativeBinomial
from veilstat.imputation.family import CountFamily, Rows, spread_rows, stratified_choice
from veilstat.imputation.likelihoods import Likelihood, Logistic, Poisson
from veilstat.imputation.observations import Observations
from veilstat.imputation.posterior import Posterior
from veilstat.inference.mcmc.sampler import Chains, Schedule, sample
from veilstat.numerics.arrays import Floats

_FOLDS = 5
_STRATIFYING_ROWS = 100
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
    family: Literal["auto", CountFamily] = "auto"
    priors: Priors = Priors()
    widen: bool = True
    calibrate: bool = True
    schedule: Schedule = Schedule()  # noqa: RUF009 (it is frozen)


@dataclass(frozen=True)
class CountModel:
    """Parameters are the p coefficients, then log size, then a hurdle's p log-odds."""

    family: CountFamily
    parts: tuple[Chains, ...]
    """A hurdle's two parts are independent, so each has its own chains."""
    mode: Floats
    adjusted: Floats
    """(all draws, parameters): the draws, calibrated and widened as the specification says."""
    widening: float
    hurdle_gain: tuple[float, float]
    """With its standard error. NaN if the family was given."""

    @property
    def chains(self) -> Floats:
        """(chains, draws, parameters) of the raw posterior."""
        return np.concatenate([part.draws for part in self.parts], axis=2)


@dataclass(frozen=True)
class CountDraws:
    """A count model's parameter draws, bound to the rows that it imputes."""

    fitted: CountModel
    recipients: Floats
    """(rows, p)"""
    parameters: Floats
    """(draws, k). Copies beyond these start again from the first."""
    copies_per_draw: int

    @classmethod
    def to_correct(
        cls, fitted: CountModel, recipients: Floats, nests: int, each: int, rng: np.random.Generator
    ) -> "CountDraws":
        some = recipients[spread_rows(len(recipients), _STRATIFYING_ROWS)]
        means = margin_of(fitted.family, fitted.adjusted, some).mean.mean(axis=1)
        return cls(fitted, recipients, fitted.adjusted[stratified_choice(means, nests, rng)], each)

    @classmethod
    def to_perturb(
        cls,
        fitted: CountModel,
        recipients: Floats,
        copies: int,
        calibrate_to: Observations | None,
        rng: np.random.Generator,
    ) -> "CountDraws":
        """Each copy has its own draw: the rule for perturbed values takes them to be independent.

        A draw only has to give back the real mean, since that rule adds the uncertainty.
        """
        parameters = rng.choice(fitted.adjusted, copies, replace=copies > len(fitted.adjusted))
        if calibrate_to is not None:
            parameters = each_calibrated(fitted.family, parameters, calibrate_to)
        return cls(fitted, recipients, parameters, 1)

    @property
    def family(self) -> CountFamily:
        return self.fitted.family

    def margin(self, copies: slice, rows: Rows) -> CountMargin:
        draws = np.arange(copies.start, copies.stop) // self.copies_per_draw
        parameters = self.parameters.take(draws, axis=0, mode="wrap")
        return margin_of(self.family, parameters, self.recipients[rows])

    def at_mode(self, copies: int, rows: Rows) -> CountMargin:
        parameters = np.tile(self.fitted.mode, (copies, 1))
        return margin_of(self.family, parameters, self.recipients[rows])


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
        draws = calibrated(chosen.family, draws, data)
    if specification.widen:
        draws, widening = widened(draws, sandwich(chosen.posteriors, data))
    mode = np.concatenate([posterior.mode.parameters for posterior in chosen.posteriors])
    return CountModel(chosen.family, parts, mode, draws, widening, gain)


class _Candidate:
    """A family on some data, before any sampling."""

    def __init__(self, data: Observations, family: CountFamily, priors: Priors) -> None:
        self.data, self.family, self.priors = data, family, priors
        self.posteriors = [priors.on(each) for each in self._likelihoods(data.sample.weights)]

    def _likelihoods(self, weights: Floats) -> list[Likelihood]:
        patterns, counts = self.data.patterns, self.data.values
        if self.family == "poisson":
            return [Poisson(patterns, counts, weights)]
        if self.family == "negative_binomial":
            return [NegativeBinomial(patterns, counts, weights)]
        positive = (counts > 0).astype(float)
        return [
            NegativeBinomial(patterns, counts, weights * positive, truncated=True),
            Logistic(patterns, positive, weights),
        ]

    def held_out(self) -> Floats:
        """(rows,): row i's log probability under the mode without the rows of fold i mod 5."""
        folds = np.arange(len(self.data.values)) % _FOLDS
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
        logs = np.empty(len(folds))
        for fold, mode in enumerate(modes):
            held = slice(fold, None, _FOLDS)
            margin = margin_of(self.family, mode[None], self.data.matrix[held])
            logs[held] = margin.log_probability(self.data.values[held])[0]
        return logs


def _predictive_gain(challenger: _Candidate, holder: _Candidate) -> tuple[float, float]:
    """The challenger's gain in cross-validated log-likelihood, and its standard error."""
    gains = challenger.held_out() - holder.held_out()
    mean, variance = holder.data.sample.means(gains[:, None])
    return float(len(gains) * mean[0]), float(len(gains) * np.sqrt(variance[0, 0]))
