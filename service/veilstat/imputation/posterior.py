"""A likelihood under independent normal priors, and its mode."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilstat.errors import FitError
from veilstat.imputation.likelihoods import Likelihood
from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.newton import Derivatives, maximise


@dataclass(frozen=True)
class Mode:
    parameters: Floats
    """(k,)"""
    covariance: Floats
    """(k, k): the inverse of the information, the prior's included."""


@dataclass(frozen=True)
class Posterior:
    """`prior_mean` and `prior_sd` are (k,). An infinite `prior_sd` is a flat prior."""

    likelihood: Likelihood
    prior_mean: Floats
    prior_sd: Floats

    @classmethod
    def centred(cls, likelihood: Likelihood, prior_sd: float) -> "Posterior":
        """With the same prior, around 0, on every parameter."""
        zeros = np.zeros_like(likelihood.start())
        return cls(likelihood, zeros, zeros + prior_sd)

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
        return self.likelihood.gradients(parameters) - prior

    @cached_property
    def mode(self) -> Mode:
        found = maximise(self._derivatives, self.likelihood.start()[None], max_step=4.0)
        curvature, axes = np.linalg.eigh(np.nan_to_num(found.information[0]))
        if not found.converged[0] or curvature[0] <= 0:
            raise FitError(
                "no_mode",
                "A regression's maximum was not found.",
                "Use the default priors and fewer covariates, or merge sparse categories.",
            )
        return Mode(found.parameters[0], (axes / curvature) @ axes.T)

    def _derivatives(self, parameters: Floats, members: Ints) -> Derivatives:
        information = self.likelihood.information(parameters[0]) + self.prior_information
        return self.log_density(parameters), self.gradients(parameters), information[None]
