"""Power, sample size and privacy of a design, by the normal approximation."""

from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import Polynomial
from scipy.special import ndtr, ndtri

from veilstat.numerics.arrays import Bools, Floats
from veilstat.randomized.designs import Scrambling, Transitions
from veilstat.randomized.prevalence.mixture import Mixture, gram, mixture_of, solve

_GRID = 64
_REFINEMENTS = 5
_RAREST = 1e-10
"""An answer that cannot occur is given this chance, so that the information stays finite."""


@dataclass(frozen=True)
class Survey:
    """A design as it will be fielded, and analysed as if nobody evaded but as the design allows."""

    transitions: Transitions
    group_shares: Floats
    """(groups,)"""
    trait: int = 1
    """The true class of interest. The others are equally common."""
    nuisance_rate: float = 0.0
    evasion_rate: float = 0.0
    carriers_only: bool = False
    design_effect: float = 1.0

    @cached_property
    def _mixture(self) -> Mixture:
        return mixture_of(self.transitions)

    def classes(self, prevalence: Floats) -> Floats:
        """(P, classes): the true classes' shares at prevalences (P,)."""
        count = self.transitions.classes
        rest = (1 - prevalence[:, None]) / (count - 1)
        return np.where(np.arange(count) == self.trait, prevalence[:, None], rest)

    def instructed(self) -> Floats:
        """(groups, answers, classes) for those who follow the instructions."""
        name = self.transitions.nuisance.name if self.transitions.nuisance else ""
        rate = {"harmless_rate": self.nuisance_rate, "honesty": 1.0}.get(name, 0.0)
        return self.transitions.at(rate).matrices

    def disclosure(self, prevalence: float) -> tuple[Floats, Floats]:
        """(groups, answers): each answer's chance, and the chance of the trait given it."""
        joint = self.instructed() * self.classes(np.array([prevalence]))
        chance = joint.sum(axis=2)
        return chance, joint[..., self.trait] / np.where(chance > 0, chance, np.nan)

    def epsilon(self) -> float:
        """The largest log ratio of an answer's chances in two classes."""
        matrices = self.instructed()
        chances = matrices[matrices.max(axis=2) > 0]
        return float(np.ptp(np.log(chances), axis=1).max()) if chances.min() > 0 else np.inf

    def answers(self, prevalence: Floats, *, evasion: bool = True) -> Floats:
        """(P, groups, answers): each answer's chance, at true prevalences (P,)."""
        fielded = self.transitions.at(self.nuisance_rate)
        if evasion:
            fielded = fielded.evaded(self.evasion_rate, carriers_only=self.carriers_only)
        chances: Floats = np.einsum("gak,pk->pga", fielded.matrices, self.classes(prevalence))
        return chances

    def estimator(self, prevalence: Floats, *, evasion: bool = True) -> tuple[Floats, Floats]:
        """The mean of the estimate and n times its variance (P,), at true prevalences (P,)."""
        classes = self.classes(prevalence)
        mixture, weights = self._mixture, self.group_shares[:, None]
        shares = mixture.shares(classes, self.nuisance_rate)
        actual = self.answers(prevalence, evasion=evasion)

        # Weighted least squares on the answers' shares, which maximum likelihood approaches.
        precision = (weights / np.maximum(actual, _RAREST)).reshape(len(classes), -1)
        products = gram(mixture.cells, precision)
        totals = (precision * actual.reshape(precision.shape)) @ mixture.cells
        assumed = np.einsum("gaj,pj->pga", mixture.chances, shares)
        if np.abs(actual - assumed).max() > 1e-12:
            shares = solve(products, totals[:, None])[0][:, 0]
        values, gradients = mixture.quantities(shares)
        which = self.trait if mixture.prevalences > 1 else 0
        direction = solve(products, gradients)[0][:, which]
        influence = (direction @ mixture.cells.T).reshape(actual.shape) / np.maximum(
            actual, _RAREST
        )
        centred = influence - (actual * influence).sum(axis=2, keepdims=True)
        variance = (weights * actual * centred**2).sum(axis=(1, 2))
        return values[:, which], self.design_effect * variance


@dataclass(frozen=True)
class Study:
    """A test against a known prevalence, or with `two_groups` against another group's."""

    survey: Survey
    baseline: float
    two_groups: bool
    tail: float
    """The chance, under the null hypothesis, of rejecting it in the direction of the truth."""

    def margins(self, prevalence: Floats) -> tuple[Floats, float, Floats]:
        """The effect that is seen (P,), and for n = 1 the cut-off and the effect's error (P,)."""
        mean, variance = self.survey.estimator(prevalence)
        null_mean, null_variance = self._null
        effect = (mean - null_mean) * np.where(prevalence < self.baseline, -1, 1)
        cut_off = -float(ndtri(self.tail)) * (null_variance * (1 + self.two_groups)) ** 0.5
        return (
            effect,
            cut_off,
            np.sqrt(np.maximum(variance + self.two_groups * null_variance, 1e-30)),
        )

    @cached_property
    def _null(self) -> tuple[float, float]:
        # A comparison group evades too, but a known prevalence is tested as if nobody did.
        mean, variance = self.survey.estimator(np.array([self.baseline]), evasion=self.two_groups)
        return float(mean[0]) if self.two_groups else self.baseline, float(variance[0])

    @cached_property
    def _telling(self) -> Bools:
        """(groups, answers): those that the baseline rules out, such as a direct yes at 0."""
        null, other = self.survey.answers(np.array([self.baseline, 0.5]), evasion=False)
        telling: Bools = (null < _RAREST) & (other >= _RAREST) & (not self.two_groups)
        return telling

    @property
    def is_exact(self) -> bool:
        """Whether one answer refutes the baseline, which leaves no variance for a cut-off."""
        return bool(self._telling.any())

    @property
    def rarest(self) -> float:
        """The share of respondents with the rarest group and answer, at the baseline."""
        chances = self.survey.answers(np.array([self.baseline, 0.5]), evasion=False)
        shares = chances[0] * self.survey.group_shares[:, None]
        return float(shares[chances[1] >= _RAREST].min())

    def _hazard(self, prevalence: Floats) -> Floats:
        """(P,): minus the log of the chance that one more respondent gives no telling answer."""
        survey = self.survey
        chance = (survey.answers(prevalence) * self._telling).sum(axis=2) @ survey.group_shares
        hazard: Floats = -np.log1p(-np.minimum(chance, 1 - _RAREST)) / survey.design_effect
        return hazard

    def power(self, prevalence: Floats, size: Floats | float) -> Floats:
        """The chance of rejecting in the direction of the truth. The arguments broadcast."""
        if self.is_exact:
            return -np.expm1(-size * self._hazard(prevalence))
        effect, cut_off, error = self.margins(prevalence)
        power: Floats = ndtr((effect * np.sqrt(size) - cut_off) / error)
        return power

    def size(self, prevalence: float, power: float) -> float:
        """The least n with this power, or NaN if evasion hides the effect."""
        if self.is_exact:
            hazard = max(self._hazard(np.array([prevalence]))[0], 1e-100)
            return max(2.0, float(np.ceil(-np.log1p(-power) / hazard - 1e-9)))
        effect, cut_off, error = self.margins(np.array([prevalence]))
        if not effect[0] > 1e-12:
            return np.nan
        return max(2.0, float(np.ceil(((cut_off + ndtri(power) * error[0]) / effect[0]) ** 2)))

    def detectable(self, size: float, power: float) -> float:
        """The lowest prevalence above the baseline with this power, or NaN if there is none."""
        low, high = self.baseline, 1.0
        for _ in range(_REFINEMENTS):
            grid = np.linspace(low, high, _GRID + 1)
            enough = np.flatnonzero(self.power(grid[1:], size) >= power - 1e-9)
            if not len(enough):
                return np.nan
            low, high = grid[enough[0]], grid[enough[0] + 1]
        return float(high)


@dataclass(frozen=True)
class AmountStudy:
    """A test of a scrambled amount's mean, with the variance that the survey will estimate."""

    scrambling: Scrambling
    sd: float
    """Of the true amounts."""
    design_effect: float
    baseline: float
    two_groups: bool
    tail: float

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
        return self.two_groups * float(self.variance(self.baseline))

    def power(self, mean: Floats, size: Floats | float) -> Floats:
        effect = np.abs(mean - self.baseline) * np.sqrt(size) / self.errors(mean)
        power: Floats = ndtr(effect + ndtri(self.tail))
        return power

    def size(self, mean: float, power: float) -> float:
        """The least n with this power."""
        effect = max(abs(mean - self.baseline), 1e-100)
        ratio = min(self._reach(power) * self.errors(np.array([mean]))[0] / effect, 1e100)
        return max(2.0, float(np.ceil(ratio**2)))

    def detectable(self, size: float, power: float) -> float:
        """The lowest mean above the baseline with this power, or NaN if the noise outgrows it."""
        noise, rest = self._spread
        by_effect = noise(Polynomial([self.baseline, 1])) + rest + self._comparison_variance
        shortfall = by_effect * self._reach(power) ** 2 - Polynomial([0, 0, size])
        roots = shortfall.roots().astype(complex).tolist()
        effects = [root.real for root in roots if root.imag == 0 and root.real > 0]
        return self.baseline + float(min(effects, default=np.nan))

    def _reach(self, power: float) -> float:
        return float(ndtri(power) - ndtri(self.tail))


def most_precise(yes_ratio: float, no_ratio: float) -> tuple[float, float]:
    """The chances of a forced yes and a forced no in the best design within two limits.

    No answer may be over `yes_ratio` times as likely with the trait as without, or over `no_ratio`
    times as likely without it as with. Every design within those limits can be had by adding noise
    to the answers of the one that meets both exactly, so none is more precise.
    """
    by_yes, by_no = 1 / yes_ratio, 1 / no_ratio
    return by_yes * (1 - by_no) / (1 - by_yes * by_no), by_no * (1 - by_yes) / (1 - by_yes * by_no)
