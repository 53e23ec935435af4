"""Tables of groups by answers that are fitted in one batch."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from veilstat.numerics.arrays import Bools, Floats
from veilstat.numerics.newton import Maximum
from veilstat.randomized.designs import Transitions
from veilstat.randomized.prevalence.likelihood import Likelihood
from veilstat.randomized.prevalence.mixture import Mixture, mixture_of
from veilstat.randomized.prevalence.moments import Linearised, moment_estimates, unbiased_scores


@dataclass(frozen=True)
class Block:
    transitions: Transitions
    counts: Floats
    """(D, groups, answers). Weights are scaled to sum to each domain's number of respondents."""
    evaded: Transitions | None = None
    """Where each of the D tables is fitted at its own rate of evasion, their designs."""

    @cached_property
    def mixture(self) -> Mixture:
        return mixture_of(self.evaded or self.transitions)

    @cached_property
    def scores(self) -> Floats | None:
        return unbiased_scores(self.evaded or self.transitions)

    @cached_property
    def likelihood(self) -> Likelihood:
        return Likelihood(self.mixture, self.counts.reshape(len(self.counts), -1))

    @cached_property
    def _moments(self) -> tuple[Linearised, Bools]:
        return moment_estimates(self.mixture, self.scores, self.counts)

    @property
    def moment(self) -> Linearised:
        return self._moments[0]

    @property
    def identified(self) -> Bools:
        """(D, quantities)"""
        return self._moments[1]

    @cached_property
    def maximum(self) -> Maximum:
        return self.likelihood.maximum(self.moment.shares)

    @cached_property
    def best(self) -> Linearised:
        """The maximum-likelihood estimates."""
        found = self.likelihood.linearised(self.maximum)
        return replace(found, values=np.where(self.identified, found.values, np.nan))

    @cached_property
    def outcomes(self) -> Floats:
        """(D, answers, Q): each prevalence's scores. NaN unless the domain has a single group."""
        if self.scores is None:
            shape = (len(self.counts), self.transitions.answers, len(self.mixture.numerators))
            return np.full(shape, np.nan)
        present = self.counts.any(axis=2)
        groups = present.argmax(axis=1)
        scores = self.scores[np.arange(len(groups)), groups] if self.evaded else self.scores[groups]
        scores = scores @ self.mixture.numerators.T
        return np.where((present.sum(axis=1) == 1)[:, None, None], scores, np.nan)

    @cached_property
    def is_binomial(self) -> Bools:
        """(D, Q): whether the score takes two values, and its clipped mean is the estimate."""
        scores = self.outcomes
        above = scores - scores.min(axis=1, keepdims=True)
        below = scores.max(axis=1, keepdims=True) - scores
        agrees = np.abs(self.moment.values.clip(0, 1) - self.best.values) < 1e-5
        binomial: Bools = (np.minimum(above, below) < 1e-9).all(axis=1) & agrees
        return binomial

    def expected(self) -> Floats:
        """(D, groups, answers): the fitted counts."""
        chances = np.matvec(self.mixture.cells, self.best.shares).reshape(self.counts.shape)
        expected: Floats = chances * self.counts.sum(axis=2, keepdims=True)
        return expected

    def noise(self, influence: Floats) -> Floats:
        """(D, cells, Q): the part of each squared influence that is not between true classes."""
        groups = self.counts.sum(axis=2) / self.likelihood.totals[:, None]
        reach = np.repeat(groups, self.transitions.answers, axis=1)[..., None] * self.mixture.cells
        by_class = reach.mT @ influence
        if self.scores is not None:
            membership = self.scores.reshape(self.mixture.cells.shape)
        else:
            joint = self.best.shares[:, None] * self.mixture.cells
            membership = joint / np.maximum(joint.sum(axis=2, keepdims=True), 1e-300)
        noise: Floats = influence**2 - membership @ by_class**2
        return noise
