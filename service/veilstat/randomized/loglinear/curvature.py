"""What the information at a maximum says: standard errors, and where there are none."""

from dataclasses import dataclass

import numpy as np

from veilstat.numerics.arrays import Bools, Floats
from veilstat.numerics.newton import Maximum
from veilstat.randomized.loglinear.likelihood import Likelihood

# Less information than this is a standard error above 100 on the logit scale: no estimate at all.
_FLAT = 1e-4


@dataclass(frozen=True)
class Curvature:
    """The information at a maximum, split into its flat axes and the rest.

    A flat axis either leads to the boundary or runs along a ridge of equal maxima.
    """

    covariance: Floats
    """(p, p): the inverse of the information on the other axes."""
    flat: Floats
    """(p, flat axes)"""

    @classmethod
    def at(cls, maximum: Maximum) -> "Curvature":
        """For a batch of one."""
        curvature, axes = np.linalg.eigh(maximum.information[0])
        firm = curvature > max(_FLAT, 1e-13 * abs(maximum.value[0]))
        return cls((axes[:, firm] / curvature[firm]) @ axes[:, firm].T, axes[:, ~firm])

    def variances(self, gradients: Floats) -> Floats:
        """(Q,): by the delta method, for quantities with these gradients (Q, p)."""
        variances: Floats = np.maximum(((gradients @ self.covariance) * gradients).sum(axis=1), 0)
        return variances

    def drift(self, gradients: Floats) -> Floats:
        """(Q,): how far each quantity moves in a unit step that leaves the likelihood as it is."""
        drift: Floats = np.linalg.norm(gradients @ self.flat, axis=1)
        return drift

    def empty_cells(self, likelihood: Likelihood, point: Floats, people: float) -> Bools:
        """(cells,): the true profiles whose probability is on its way to 0, and not just small."""
        true = likelihood.true_probabilities(point[None])[0]
        if not self.flat.size:
            return np.zeros(len(true), dtype=bool)
        slopes = likelihood.matrix.times(self.flat[: likelihood.coefficients].T)
        slopes -= (slopes @ true)[:, None]
        falling = np.einsum("fc,fc->c", slopes, slopes) > 1e-3
        empty: Bools = falling & (true * people < 1e-2) & likelihood.model.possible
        return empty
