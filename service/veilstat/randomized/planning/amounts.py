"""The power of a test of a scrambled amount's mean."""

from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import Polynomial
from scipy.special import ndtr, ndtri

from veilstat.numerics.arrays import Floats
from veilstat.randomized.designs import Scrambling
from veilstat.randomized.planning.traits import Hypothesis


@dataclass(frozen=True)
class AmountStudy:
    """A test of a scrambled amount's mean, with the variance that the survey will estimate."""

    scrambling: Scrambling
    sd: float
    """Of the true amounts."""
    design_effect: float
    null: Hypothesis

    @property
    def method(self) -> str:
        return "normal approximation" + " to Student's t" * self.null.by_intervals

    @property
    def _lost(self) -> float:
        """The respondents that estimating the variance costs."""
        null = self.null
        return null.by_intervals * float(ndtri(null.tail)) ** 2 / (2 + 2 * null.two_groups)

    @cached_property
    def _spread(self) -> tuple[Polynomial, float]:
        """The two parts of `variance`: the device's noise at the true mean, and the rest."""
        slope, offset, (quadratic, linear, constant) = astuple(self.scrambling)
        noise = np.array([constant - offset**2, linear - 2 * slope * offset, quadratic - slope**2])
        scale = self.design_effect / slope**2
        return Polynomial(noise * scale), quadratic * self.sd**2 * scale

    def variance(self, mean: Floats | float) -> Floats:
        """n times the variance of the estimate, at true means."""
        noise, rest = self._spread
        variance: Floats = np.maximum(noise(np.asarray(mean)), 0) + rest
        return variance

    def errors(self, mean: Floats) -> Floats:
        """(P,): the standard error of the effect for n = 1, at true means (P,)."""
        errors: Floats = np.sqrt(self.variance(mean) + self._comparison_variance)
        return errors

    @property
    def _comparison_variance(self) -> float:
        return self.null.two_groups * float(self.variance(self.null.baseline))

    def power(self, mean: Floats, size: Floats | float) -> Floats:
        effect = (
            np.abs(mean - self.null.baseline)
            * np.sqrt(np.maximum(size - self._lost, 0))
            / self.errors(mean)
        )
        power: Floats = ndtr(effect + ndtri(self.null.tail))
        return power

    def size(self, mean: float, power: float) -> float:
        """The least n with this power."""
        effect = max(abs(mean - self.null.baseline), 1e-100)
        ratio = min(self._reach(power) * self.errors(np.array([mean]))[0] / effect, 1e100)
        return max(2.0, float(np.ceil(ratio**2 + self._lost)))

    def detectable(self, size: float, power: float) -> float:
        """The lowest mean above the baseline with this power, or NaN if the noise outgrows it."""
        noise, rest = self._spread
        by_effect = noise(Polynomial([self.null.baseline, 1])) + rest + self._comparison_variance
        shortfall = by_effect * self._reach(power) ** 2 - Polynomial(
            [0, 0, max(size - self._lost, 0)]
        )
        roots = shortfall.roots().astype(complex).tolist()
        effects = [root.real for root in roots if root.imag == 0 and root.real > 0]
        return self.null.baseline + float(min(effects, default=np.nan))

    def _reach(self, power: float) -> float:
        return float(ndtri(power) - ndtri(self.null.tail))
