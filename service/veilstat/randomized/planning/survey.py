"""A design's precision and privacy."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilstat.numerics.arrays import Bools, Floats
from veilstat.randomized.designs import Transitions
from veilstat.randomized.prevalence.mixture import Mixture, gram, mixture_of, solve
from veilstat.randomized.prevalence.moments import unbiased_scores

RAREST = 1e-10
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
        nuisance = self.transitions.nuisance
        compliant = nuisance.rate.compliant if nuisance else None
        return self.transitions.at(self.nuisance_rate if compliant is None else compliant).matrices

    def disclosure(self, prevalence: float) -> tuple[Floats, Floats]:
        """(groups, answers): each answer's chance, and the chance of the trait given it."""
        joint = self.instructed() * self.classes(np.array([prevalence]))
        chance = joint.sum(axis=2)
        return chance, joint[..., self.trait] / np.where(chance > 0, chance, np.nan)

    def proven(self) -> tuple[float, float]:
        """The shares of carriers, and of the others, whose answer proves which they are."""
        matrices, is_trait = self.instructed(), np.arange(self.transitions.classes) == self.trait
        having, without = matrices[..., self.trait], matrices[..., ~is_trait].mean(axis=2)
        exposed, cleared = having * (without == 0), without * (having == 0)
        shares = self.group_shares
        return float(shares @ exposed.sum(axis=1)), float(shares @ cleared.sum(axis=1))

    def epsilon(self) -> float:
        """The largest log ratio of an answer's chances in two classes."""
        matrices = self.instructed()
        chances = matrices[matrices.max(axis=2) > 0]
        return float(np.ptp(np.log(chances), axis=1).max()) if chances.min() > 0 else np.inf

    def answers(self, prevalence: Floats, *, evasion: bool = True) -> Floats:
        """(P, groups, answers): each answer's chance, at true prevalences (P,)."""
        matrices = self._evaded.matrices if evasion else self._fielded.matrices
        chances: Floats = np.einsum("gak,pk->pga", matrices, self.classes(prevalence))
        return chances

    @cached_property
    def _fielded(self) -> Transitions:
        return self.transitions.at(self.nuisance_rate)

    @cached_property
    def _evaded(self) -> Transitions:
        if not self.evasion_rate:
            return self._fielded
        return self._fielded.evaded(self.evasion_rate, carriers_only=self.carriers_only)

    def share_of(self, answers: Bools, *, evasion: bool = True) -> tuple[float, float]:
        """The chance of these (groups, answers) at a prevalence of 0, and its slope."""
        chances = self.answers(np.arange(2.0), evasion=evasion) * answers
        without, having = (chances.sum(axis=2) @ self.group_shares).tolist()
        return without, having - without

    def rarest(self, prevalence: float) -> float:
        """The share of respondents with the rarest group and answer."""
        chances, possible = self.answers(np.array([prevalence, 0.5]), evasion=False)
        return float((chances * self.group_shares[:, None])[possible >= RAREST].min())

    @cached_property
    def counted(self) -> Bools | None:
        """(1, answers), where the estimate rests on the count of these answers alone."""
        scores = unbiased_scores(self.transitions) if self.transitions.groups == 1 else None
        if scores is None:
            return None
        own = scores[..., self.trait]
        high: Bools = own > own.max() - 1e-9
        return high if (high | (own < own.min() + 1e-9)).all() else None

    @cached_property
    def has_proof(self) -> bool:
        """Whether only one class gives some answer, as in a direct arm."""
        return bool(self._mixture.proofs.any())

    def estimator(self, prevalence: Floats, *, evasion: bool = True) -> tuple[Floats, Floats]:
        """The mean of the estimate and n times its variance (P,), at true prevalences (P,)."""
        classes = self.classes(prevalence)
        mixture, weights = self._mixture, self.group_shares[:, None]
        shares = mixture.shares(classes, self.nuisance_rate)
        actual = self.answers(prevalence, evasion=evasion)

        # Weighted least squares on the answers' shares, which maximum likelihood approaches.
        precision = (weights / np.maximum(actual, RAREST)).reshape(len(classes), -1)
        products = gram(mixture.cells, precision)
        totals = (precision * actual.reshape(precision.shape)) @ mixture.cells
        assumed = np.einsum("gaj,pj->pga", mixture.chances, shares)
        if np.abs(actual - assumed).max() > 1e-12:
            shares = solve(products, totals[:, None])[0][:, 0]
        values, gradients = mixture.quantities(shares)
        which = self.trait if mixture.prevalences > 1 else 0
        direction = solve(products, gradients)[0][:, which]
        influence = (direction @ mixture.cells.T).reshape(actual.shape) / np.maximum(actual, RAREST)
        centred = influence - (actual * influence).sum(axis=2, keepdims=True)
        variance = (weights * actual * centred**2).sum(axis=(1, 2))
        return values[:, which], self.design_effect * variance


def most_precise(yes_ratio: float, no_ratio: float) -> tuple[float, float]:
    """The chances of a forced yes and a forced no in the best design within two limits.

    No answer may be over `yes_ratio` times as likely with the trait as without, or over `no_ratio`
    times as likely without it as with. Every design within those limits can be had by adding noise
    to the answers of the one that meets both exactly, so none is more precise.
    """
    by_yes, by_no = 1 / yes_ratio, 1 / no_ratio
    return by_yes * (1 - by_no) / (1 - by_yes * by_no), by_no * (1 - by_yes) / (1 - by_yes * by_no)


def least_variances(epsilons: Floats, prevalence: float) -> Floats:
    """n times the variance of the `most_precise` design at each ε."""
    forced = 1 / (1 + np.exp(epsilons))
    yes = forced + prevalence * (1 - 2 * forced)
    return np.asarray(yes * (1 - yes) / (1 - 2 * forced) ** 2)
