"""A list experiment's precision, as a difference in means, and what its counts reveal."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from veilstat.numerics.arrays import Floats
from veilstat.randomized.designs import Transitions
from veilstat.randomized.planning.survey import Survey
from veilstat.randomized.planning.traits import Hypothesis, lowest_detectable

_POINTS = 2**15
_SMALL = 100
"""Under this n, Student's t has clearly less power than the normal approximation says."""
_LEAST_N = 8


def count_distribution(prevalences: Floats, correlations: Floats) -> Floats:
    """(items + 1,): the chance of each count, where items are normal variables past thresholds.

    The smallest eigenvalue of `correlations`, which must be positive, is taken as each item's own
    variance. Given the common part the items are independent, and the count is Poisson-binomial.
    The common part is averaged over by quasi-Monte Carlo, with fixed points.
    """
    values, vectors = np.linalg.eigh(correlations)
    common = (vectors * np.sqrt(values - values[0]))[:, values > values[0] + 1e-9][:, ::-1]
    chances = prevalences[None]
    if common.size:
        from scipy.stats import qmc

        points = ndtri(qmc.Sobol(common.shape[1], rng=0).random(_POINTS).clip(1e-12))
        chances = ndtr((ndtri(prevalences) + points @ common.T) / np.sqrt(values[0]))
    counts = np.eye(len(prevalences) + 1, 1).repeat(len(chances), axis=1)
    for chance in chances.T:
        counts = counts * (1 - chance) + np.roll(counts, 1, axis=0) * chance
    distribution: Floats = counts.mean(axis=1)
    return distribution


def count_variance(distribution: Floats) -> float:
    counts = np.arange(len(distribution))
    return float(distribution @ (counts - distribution @ counts) ** 2)


def long_list(distribution: Floats) -> Survey:
    """The counts of a list with the sensitive item, if that is unrelated to the controls."""
    matrix = np.stack([np.append(distribution, 0), np.append(0, distribution)], axis=1)
    return Survey(Transitions(matrix[None]), np.ones(1))


def epsilon_between_the_ends(distribution: Floats) -> float:
    """The largest log ratio of a count's chances with and without the trait, where both occur."""
    logs = np.log(np.where(distribution > 0, distribution, np.nan))
    return float(np.fmax.reduce(np.abs(np.diff(logs))))


@dataclass(frozen=True)
class ListStudy:
    """Welch's test between two equal arms, where the trait is unrelated to the control count."""

    control_variance: float
    list_correlation: float | None
    """Of a double list's two control counts (Droitcour and others, 1991). None for one list."""
    evasion_rate: float
    """The share who leave the sensitive item out of their count."""
    design_effect: float
    null: Hypothesis

    @property
    def method(self) -> str:
        return "normal approximation to the difference in means"

    def estimator(self, prevalence: Floats) -> tuple[Floats, Floats]:
        """The mean of the estimate and n times its variance (P,), at true prevalences (P,)."""
        counted = prevalence * (1 - self.evasion_rate)
        of_trait = counted * (1 - counted)
        if self.list_correlation is None:
            variance = 4 * self.control_variance + 2 * of_trait
        else:
            variance = 2 * self.control_variance * (1 - self.list_correlation) + of_trait
        return counted, self.design_effect * variance

    def _effect(self, prevalence: Floats) -> Floats:
        """In the direction of the truth, and in standard errors at n = 1."""
        null, (mean, variance) = self.null, self.estimator(prevalence)
        change = mean - null.baseline
        if null.two_groups:
            other_mean, other_variance = self.estimator(np.array([null.baseline]))
            change, variance = mean - other_mean, variance + other_variance
        effect: Floats = np.where(prevalence < null.baseline, -change, change) / np.sqrt(variance)
        return effect

    @property
    def _lost(self) -> float:
        """The respondents that estimating the variance costs a small survey (Guenther, 1981)."""
        return float(ndtri(self.null.tail)) ** 2 / 2 if self.null.by_intervals else 0

    def power(self, prevalence: Floats, size: Floats | float) -> Floats:
        effective = np.maximum(size - np.where(np.less(size, _SMALL), self._lost, 0), 0)
        power: Floats = ndtr(self._effect(prevalence) * np.sqrt(effective) + ndtri(self.null.tail))
        return power

    def size(self, prevalence: float, power: float) -> float:
        """The least even n with this power, or NaN if evasion hides the effect."""
        (effect,) = self._effect(np.array([prevalence]))
        if not effect > 1e-12:
            return np.nan
        size = ((ndtri(power) - ndtri(self.null.tail)) / effect) ** 2
        if size < _SMALL:
            size = min(max(size + self._lost, _LEAST_N), _SMALL)
        return float(2 * np.ceil(size / 2))

    def detectable(self, size: float, power: float) -> float:
        return lowest_detectable(lambda at: self.power(at, size), self.null.baseline, power)
