"""What is reported about a fit, as smooth functions of its parameters."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from veilstat.numerics.arrays import Floats, Ints

PROBABILITY, REAL = (0.0, 1.0), (-np.inf, np.inf)
"""Bounds. Within finite ones, a maximum at infinity gives a value like any other."""


class Quantities(Protocol):
    @property
    def bounds(self) -> Floats:
        """(Q, 2): the least and the most that each can be."""

    def at(self, point: Floats) -> tuple[Floats, Floats]:
        """All values (Q,) and gradients (Q, p), at one point (p,)."""

    def __call__(self, parameters: Floats, which: Ints) -> tuple[Floats, Floats, Floats | None]:
        """Quantity `which` (B,) of each row, with its gradient and Hessian, or None if linear."""


@dataclass(frozen=True)
class Contrasts:
    """The quantities `matrix @ parameters`, for a matrix (Q, p)."""

    matrix: Floats
    within: tuple[float, float] = REAL

    @property
    def bounds(self) -> Floats:
        return np.tile(self.within, (len(self.matrix), 1))

    def at(self, point: Floats) -> tuple[Floats, Floats]:
        return self.matrix @ point, self.matrix

    def __call__(self, parameters: Floats, which: Ints) -> tuple[Floats, Floats, None]:
        return np.vecdot(self.matrix[which], parameters), self.matrix[which], None
