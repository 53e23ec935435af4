"""What a sampler needs to know of a posterior."""

from dataclasses import dataclass
from typing import Protocol

from veilstat.numerics.arrays import Floats


@dataclass(frozen=True)
class Mode:
    """The Laplace approximation."""

    parameters: Floats
    """(k,)"""
    covariance: Floats
    """(k, k): the inverse of the information, the prior's included."""


class Target(Protocol):
    @property
    def mode(self) -> Mode: ...

    def log_density(self, parameters: Floats) -> Floats:
        """(B, k) to (B,), up to a constant, and -inf outside the support."""

    def gradients(self, parameters: Floats) -> Floats:
        """(B, k) to (B, k)."""
