"""Rows counted into tables of domains by groups by answers, and fitted."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from veilstat.numerics.arrays import Bools, Floats, Ints
from veilstat.numerics.newton import Maximum
from veilstat.numerics.survey import Sample, renumber
from veilstat.randomized.designs import Responses, Transitions
from veilstat.randomized.prevalence.likelihood import Likelihood
from veilstat.randomized.prevalence.mixture import Mixture, mixture_of
from veilstat.randomized.prevalence.moments import Linearised, moment_estimates, unbiased_scores

_LARGEST_BLOCK = 250_000
"""Domains × cells × classes. Past this, each domain gets a table of only the groups that it has."""


@dataclass(frozen=True)
class Block:
    """Domains that are fitted in one batch."""

    transitions: Transitions
    counts: Floats
    """(D, groups, answers). Weights are scaled to sum to each domain's number of respondents."""

    @cached_property
    def mixture(self) -> Mixture:
        return mixture_of(self.transitions)

    @cached_property
    def scores(self) -> Floats | None:
        return unbiased_scores(self.transitions)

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
        scores = self.scores[present.argmax(axis=1)] @ self.mixture.numerators.T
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
        chances = (self.best.shares @ self.mixture.cells.T).reshape(self.counts.shape)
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


@dataclass(frozen=True)
class Tabulation:
    """The blocks, and the way back from their cells to the rows."""

    blocks: list[Block]
    places: Ints
    """(rows,): each row's place among all blocks' (domain, cell) pairs."""
    domains: Ints
    """(rows,)"""
    sizes: Floats
    """(domains,): respondents."""
    kish: Floats
    """(domains,): the design effect of the weights alone."""
    sample: Sample | None
    """With weights that sum to `sizes`. A row of it may stand for several alike in one cluster."""

    @cached_property
    def degrees_of_freedom(self) -> Floats:
        """(domains,), infinite for a simple random sample."""
        if self.sample is None:
            return np.full(len(self.sizes), np.inf)
        return self.sample.domain_degrees_of_freedom(self.domains, len(self.sizes)).astype(float)

    def plain_variances(self, influences: list[Floats]) -> Floats:
        """(domains, Q): the variances if the counts came from a simple random sample."""
        pairs = zip(self.blocks, influences, strict=True)
        return np.concatenate(
            [(block.likelihood.counts[:, None] @ part**2)[:, 0] for block, part in pairs]
        )

    def covariances(self, sample: Sample, influences: list[Floats]) -> Floats:
        """(Q, domains, domains): the covariances under the sampling design."""
        count = len(self.sizes)
        influences = [np.nan_to_num(part) for part in influences]
        covariances = np.array(
            [
                sample.domain_covariance(column.take(self.places), self.domains, count)
                for column in _columns(influences)
            ]
        )
        if sample.fractions.any():
            pairs = zip(self.blocks, influences, strict=True)
            weights = sample.noise_weights()
            noises = _columns([block.noise(part) for block, part in pairs])
            for covariance, noise in zip(covariances, noises, strict=True):
                restored = np.bincount(self.domains, weights * noise.take(self.places), count)
                covariance += np.diag(np.maximum(restored, 0))
        return covariances

    def evaded(self, rate: float, *, carriers_only: bool) -> "Tabulation":
        """The same answers, if a known share evades."""
        blocks = [
            Block(block.transitions.evaded(rate, carriers_only=carriers_only), block.counts)
            for block in self.blocks
        ]
        return replace(self, blocks=blocks)


def _columns(parts: list[Floats]) -> Floats:
    """(Q, places), from each block's (D, cells, Q)."""
    return np.concatenate([part.reshape(-1, part.shape[2]).T for part in parts], axis=1)


def tabulate(
    responses: Responses,
    domains: Ints | None = None,
    *,
    frequencies: Floats | None = None,
    sample: Sample | None = None,
) -> Tabulation:
    """Count complete rows. `domains` (rows,) numbers subgroups from 0, and none of them is empty.

    A row stands for `frequencies` (rows,) respondents, or else is one respondent of `sample`.
    """
    design, cells = responses.transitions, responses.cells
    if domains is None:
        sizes = np.array([len(cells) if frequencies is None else frequencies.sum()], float)
    else:
        sizes = np.bincount(domains, frequencies).astype(float)
    if domains is None or len(sizes) * design.matrices.size <= _LARGEST_BLOCK:
        width = design.groups * design.answers
        places = cells if domains is None else domains.astype(np.intp) * width + cells
        designs, owners = [design], np.arange(len(sizes)).repeat(width)
    else:
        designs, places = _a_table_each(responses, domains)
        owners = np.arange(len(sizes)).repeat([each.groups * each.answers for each in designs])

    weights, kish = frequencies, np.ones(len(sizes))
    if sample is not None:
        given = sample.weights
        squares = given @ given if domains is None else np.bincount(domains, given**2)
        sample, places = sample.merged(places, len(owners))
        weights = sample.weights
    counts = np.bincount(places, weights, len(owners)).astype(float)
    totals, domains = np.bincount(owners, counts), owners.take(places)
    if sample is not None:
        sample = replace(sample, weights=sample.weights * (sizes / totals).take(domains))
        kish = sizes * squares / totals**2
    counts *= (sizes / totals).take(owners)
    parts = np.split(
        counts, np.cumsum([each.groups * each.answers for each in designs[:-1]], dtype=int)
    )
    blocks = [
        Block(each, part.reshape(-1, each.groups, each.answers))
        for each, part in zip(designs, parts, strict=True)
    ]
    return Tabulation(blocks, places, domains, sizes, kish, sample)


def _a_table_each(responses: Responses, domains: Ints) -> tuple[list[Transitions], Ints]:
    """For each domain the design with only its groups, and each row's place in all their cells."""
    design = responses.transitions
    places, pairs = renumber(domains.astype(np.intp) * design.groups + responses.groups)
    owners, groups = np.divmod(pairs, design.groups)
    designs = [design[part] for part in np.split(groups, np.bincount(owners).cumsum()[:-1])]
    return designs, places * design.answers + responses.answers
