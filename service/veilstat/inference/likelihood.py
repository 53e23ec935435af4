"""What a model supplies to be fitted, and the two ways in which a fit may change it."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.newton import Derivatives


class Likelihood(Protocol):
    """A weighted sum over independent units. It is an objective of the optimiser."""

    @property
    def counts(self) -> Floats:
        """(units,): the people in each, or their weights at a mean of 1."""

    def __call__(self, parameters: Floats, members: Ints) -> Derivatives: ...

    def values(self, parameters: Floats) -> Floats:
        """(B,) at parameters (B, p), without derivatives."""

    def scores(self, point: Floats) -> Floats:
        """(units, p): the gradient of one person in each unit, at a point (p,)."""

    def complete_information(self, point: Floats) -> Floats:
        """(p, p): had the people's true states been seen, and 0 for what those do not describe.

        A finite population reduces only the variance that would then be left.
        """


@dataclass(frozen=True)
class Penalised:
    """A likelihood times a normal prior with mean 0 and `precision` (p, p)."""

    likelihood: Likelihood
    precision: Floats

    @property
    def counts(self) -> Floats:
        return self.likelihood.counts

    def __call__(self, parameters: Floats, members: Ints) -> Derivatives:
        value, gradient, information = self.likelihood(parameters, members)
        pull = parameters @ self.precision
        return (
            value - np.vecdot(pull, parameters) / 2,
            gradient - pull,
            information + self.precision,
        )

    def values(self, parameters: Floats) -> Floats:
        penalty = np.vecdot(parameters @ self.precision, parameters) / 2
        return np.asarray(self.likelihood.values(parameters) - penalty)

    def scores(self, point: Floats) -> Floats:
        return self.likelihood.scores(point)

    def complete_information(self, point: Floats) -> Floats:
        return self.likelihood.complete_information(point)


@dataclass(frozen=True)
class Restricted:
    """A likelihood on the subspace that the orthonormal columns of `basis` (p, k) span."""

    likelihood: Likelihood
    basis: Floats

    @property
    def counts(self) -> Floats:
        return self.likelihood.counts

    def __call__(self, parameters: Floats, members: Ints) -> Derivatives:
        value, gradient, information = self.likelihood(parameters @ self.basis.T, members)
        return value, gradient @ self.basis, self.basis.T @ information @ self.basis

    def values(self, parameters: Floats) -> Floats:
        return self.likelihood.values(parameters @ self.basis.T)

    def scores(self, point: Floats) -> Floats:
        return self.likelihood.scores(self.basis @ point) @ self.basis

    def complete_information(self, point: Floats) -> Floats:
        return self.basis.T @ self.likelihood.complete_information(self.basis @ point) @ self.basis
