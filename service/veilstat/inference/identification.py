"""The directions in which a likelihood is flat at its maximum.

Such a direction either leads to the boundary or runs along a ridge of equal maxima.
"""

from dataclasses import dataclass

import numpy as np

from veilstat.inference.likelihood import Likelihood
from veilstat.numerics.arrays import Bools, Floats
from veilstat.numerics.newton import Maximum

FLAT = 1e-4
"""Less information than this is a standard error above 100 on the logit scale."""
_MOST_PROBED = 8
_PROBED_DROP = 0.005


@dataclass(frozen=True)
class Curvature:
    flat: Floats
    """(p, flat axes), orthonormal."""
    inverse: Floats
    """(p, p): the inverse of the information on the other axes."""

    @classmethod
    def at(cls, likelihood: Likelihood, maximum: Maximum) -> "Curvature":
        """For a batch of one."""
        curvature, axes = np.linalg.eigh(maximum.information[0])
        flat = curvature < max(FLAT, 1e-13 * abs(maximum.value[0]))
        if 0 < np.count_nonzero(flat) <= _MOST_PROBED:
            flat[flat] = ~_is_quadratic(likelihood, maximum, curvature[flat], axes[:, flat])
        return cls(axes[:, flat], axes / np.where(flat, np.inf, curvature) @ axes.T)

    def drift(self, gradients: Floats) -> Floats:
        """(Q,): how far each quantity moves in a unit step that leaves the likelihood as it is."""
        return np.asarray(np.linalg.norm(gradients @ self.flat, axis=1))


def _is_quadratic(
    likelihood: Likelihood, maximum: Maximum, curvature: Floats, axes: Floats
) -> Bools:
    """Whether the likelihood falls on both sides of each axis as its curvature promises.

    Little information may only mean an awkward scale, as when one outlier dwarfs a predictor.
    """
    steps = axes.T * np.sqrt(2 * _PROBED_DROP / np.maximum(curvature, 1e-20))[:, None]
    lengths = np.array([-1, -0.25, 0.25, 1])[:, None]
    points = maximum.parameters + np.vstack([length * steps for length in lengths])
    drops = maximum.value - likelihood.values(points).reshape(len(lengths), -1)
    kept = drops / (_PROBED_DROP * lengths**2)
    return np.asarray(((kept > 0.5) & (kept < 2)).all(axis=0) & (curvature > 0))
