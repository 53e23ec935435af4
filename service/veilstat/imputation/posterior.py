"""A likelihood under independent normal priors, and its mode."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilstat.errors import FitError
from veilstat.imputation.likelihoods import Likelihood
from veilstat.inference.mcmc.target import Mode
from veilstat.numerics.arrays import Bools, Floats, Ints
from veilstat.numerics.newton import Derivatives, maximise
from veilstat.numerics.scaling import row_blocks

_FLAT_SD = 1e4
# On a standardised scale, only a coefficient that the data do not bound has a larger variance.
_UNBOUNDED_VARIANCE = 1e4


def unbounded(mode: Mode) -> Bools:
    """(k,): the parameters whose maximum likelihood is at infinity."""
    return np.diag(mode.covariance) > _UNBOUNDED_VARIANCE


@dataclass(frozen=True)
class Posterior:
    """`prior_mean` and `prior_sd` are (k,)."""

    likelihood: Likelihood
    prior_mean: Floats
    prior_sd: Floats

    @classmethod
    def flat(cls, likelihood: Likelihood) -> "Posterior":
        """For maximum likelihood. The prior only keeps a separated level's coefficient finite."""
        zeros = np.zeros_like(likelihood.start())
        return cls(likelihood, zeros, zeros + _FLAT_SD)

    @property
    def prior_information(self) -> Floats:
        return np.diag(self.prior_sd**-2.0)

    def log_density(self, parameters: Floats) -> Floats:
        """(B, k) to (B,), up to a constant, and -inf where a rate overflows."""
        with np.errstate(all="ignore"):
            prior = (parameters - self.prior_mean) ** 2 @ self.prior_sd**-2.0
            values = self.likelihood.values(parameters) - 0.5 * prior
        return np.where(np.isfinite(values), values, -np.inf)

    def gradients(self, parameters: Floats) -> Floats:
        prior = (parameters - self.prior_mean) / self.prior_sd**2
        batches = row_blocks(len(parameters), self.likelihood.batch)
        return np.vstack([self.likelihood.gradients(parameters[each]) for each in batches]) - prior

    @cached_property
    def mode(self) -> Mode:
        return self._modes([self.likelihood], self.likelihood.start())[0]

    def modes_of(self, likelihoods: Sequence[Likelihood]) -> list[Mode]:
        """Under this prior, of likelihoods of its family and patterns, from near its own mode."""
        start = self.likelihood.start() if unbounded(self.mode).any() else self.mode.parameters
        batches = row_blocks(len(likelihoods), self.likelihood.batch)
        return [mode for batch in batches for mode in self._modes(likelihoods[batch], start)]

    def _modes(self, likelihoods: Sequence[Likelihood], start: Floats) -> list[Mode]:
        stacked, prior = type(self.likelihood).stacked(likelihoods), self.prior_information

        def objective(parameters: Floats, members: Ints) -> Derivatives:
            value, gradient, information = stacked(parameters, members)
            distance = parameters - self.prior_mean
            pull = distance @ prior
            return value - np.vecdot(distance, pull) / 2, gradient - pull, information + prior

        # Under a flat prior, separated data put the mode thousands of units away.
        longest_step = max(4.0, float(self.prior_sd.max()) / 100)
        starts = start[None].repeat(len(likelihoods), axis=0)
        found = maximise(objective, starts, max_step=longest_step, max_iterations=2000)
        if found.converged.all():
            curvatures, axes = np.linalg.eigh(found.information)
            if curvatures.min() > 0:
                covariances = axes / curvatures[:, None] @ axes.mT
                return list(map(Mode, found.parameters, covariances))
        raise FitError(
            "no_mode",
            "A regression's maximum was not found.",
            "Use the default priors and fewer covariates, or merge sparse categories.",
        )
