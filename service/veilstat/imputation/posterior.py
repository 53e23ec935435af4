"""A likelihood under independent normal priors, and its mode."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilstat.errors import FitError
from veilstat.imputation.likelihoods import Likelihood
from veilstat.numerics.arrays import Bools, Floats, Ints
from veilstat.numerics.newton import Derivatives, maximise

_FLAT_SD = 1e4
# On a standardised scale, only a coefficient that the data do not bound has a larger variance.
_UNBOUNDED_VARIANCE = 1e4


@dataclass(frozen=True)
class Mode:
    parameters: Floats
    """(k,)"""
    covariance: Floats
    """(k, k): the inverse of the information, the prior's included."""

    @property
    def unbounded(self) -> Bools:
        """(k,): the parameters whose maximum likelihood is at infinity."""
        return np.diag(self.covariance) > _UNBOUNDED_VARIANCE


@dataclass(frozen=True)
class Posterior:
    """`prior_mean` and `prior_sd` are (k,)."""

    likelihood: Likelihood
    prior_mean: Floats
    prior_sd: Floats
    start: Floats | None = None
    """The mode of a similar posterior, to save the search some steps."""

    @classmethod
    def flat(cls, likelihood: Likelihood, start: Floats | None = None) -> "Posterior":
        """For maximum likelihood. The prior only keeps a separated level's coefficient finite."""
        zeros = np.zeros_like(likelihood.start())
        return cls(likelihood, zeros, zeros + _FLAT_SD, start)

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
        start = self.likelihood.start() if self.start is None else self.start
        # Under a flat prior, separated data put the mode thousands of units away.
        longest_step = max(4.0, float(self.prior_sd.max()) / 100)
        found = maximise(self._derivatives, start[None], max_step=longest_step, max_iterations=2000)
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
