"""Linearised variance under weights, strata, clusters and a finite population.

Clusters are the first stage of sampling. The formulas are those of R's `survey` package with
`survey.lonely.psu = "adjust"`.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from veilstat.numerics.arrays import Bools, Floats, Ints

_BLOCK = 1 << 15
"""Clusters multiplied at a time, so that no second copy of the scores is made."""


def renumber(codes: Ints) -> tuple[Ints, Ints]:
    """Codes (rows,) of 0 or more as 0, 1, 2..., and the code that each new number stands for."""
    codes, highest = codes.astype(np.intp, copy=False), int(codes.max(initial=-1))
    if highest > 4 * codes.size:
        distinct, numbers = np.unique(codes, return_inverse=True)
        return numbers, distinct
    occurs = np.zeros(highest + 1, bool)
    occurs[codes] = True
    distinct = np.flatnonzero(occurs)
    return codes if len(distinct) == len(occurs) else (occurs.cumsum() - 1).take(codes), distinct


def _totals(values: Floats, codes: Ints, count: int, weights: Floats | None = None) -> Floats:
    """(count, p): the sums of `values` (rows, p) by code."""
    if count == 1:
        return (values.sum(axis=0) if weights is None else weights @ values)[None]
    totals = np.empty((count, values.shape[1]))
    for index, column in enumerate(values.T):
        totals[:, index] = np.bincount(
            codes, column if weights is None else column * weights, count
        )
    return totals


@dataclass(frozen=True)
class Sample:
    """How the rows were drawn. Make one with `Sample.of`, and index it for a domain."""

    weights: Floats
    """(rows,)"""
    strata: Ints
    """(rows,), numbered from 0."""
    clusters: Ints | None
    """(rows,), numbered from 0 across all strata. None where each row was drawn by itself."""
    drawn: Ints
    """(strata,): the clusters in the whole sample, also those with no row in this domain."""
    fractions: Floats
    """(strata,): the share of the population's clusters that was drawn."""

    @classmethod
    def of(
        cls,
        rows: int,
        weights: Floats | None = None,
        strata: Ints | None = None,
        clusters: Ints | None = None,
        population: Floats | None = None,
    ) -> "Sample":
        """Each array is (rows,) with nothing missing. Cluster codes may repeat across strata.

        `population` is the number of clusters that the row's stratum has in the population.
        Without `weights` it also gives the weights.
        """
        strata = np.zeros(rows, np.intp) if strata is None else renumber(strata)[0]
        if clusters is None:
            drawn = np.bincount(strata)
        else:
            width = int(clusters.max(initial=0)) + 1
            clusters, pairs = renumber(strata * width + clusters)
            drawn = np.bincount(pairs // width)
        fractions = np.zeros(len(drawn))
        if population is not None:
            fractions[strata] = population
            fractions = drawn / fractions
        if weights is None:
            weights = np.ones(rows) if population is None else 1 / fractions[strata]
        return cls(weights, strata, clusters, drawn, fractions)

    def __getitem__(self, rows: Bools | Ints) -> "Sample":
        """A domain. The other rows count as scores of 0, so its size is random too."""
        clusters = None if self.clusters is None else renumber(self.clusters[rows])[0]
        return Sample(self.weights[rows], self.strata[rows], clusters, self.drawn, self.fractions)

    def normalised(self) -> "Sample":
        """With weights of mean 1, as a weighted likelihood needs them."""
        return replace(self, weights=self.weights / self.weights.mean())

    def merged(self, cells: Ints, count: int) -> tuple["Sample", Ints]:
        """One row for those that share a cluster and one of `count` cells, and each one's cell.

        Scores that depend on the cell (rows,) alone keep their covariance, and cost less.
        """
        if self.clusters is None or self.fractions.any():
            return self, cells
        strata = self._cluster_strata
        if len(strata) * count > 4 * len(cells):
            return self, cells
        weights = np.bincount(self.clusters * count + cells, self.weights).astype(float)
        clusters, cells = np.divmod(np.flatnonzero(weights), count)
        merged = Sample(
            weights[weights > 0], strata[clusters], clusters, self.drawn, self.fractions
        )
        return merged, cells

    def with_replacement(self) -> "Sample":
        """As if the population were infinite."""
        return replace(self, fractions=np.zeros_like(self.fractions))

    @cached_property
    def degrees_of_freedom(self) -> int:
        """The clusters less the strata, of those that hold a row with some weight."""
        domain = self if self.weights.all() else self[self.weights > 0]
        strata = domain._cluster_strata
        return len(strata) - int(np.count_nonzero(np.bincount(strata)))

    @property
    def lone_strata(self) -> int:
        """The strata with one cluster. Each is centred at the grand mean, to be safe."""
        return int(np.count_nonzero((self.drawn == 1) & (self.fractions < 1)))

    def covariance(self, scores: Floats) -> Floats:
        """(p, p): the covariance of the weighted total of unweighted `scores` (rows, p)."""
        strata = self._cluster_strata
        if self.clusters is None:
            totals, weights = scores, self.weights
        else:
            totals = _totals(scores, self.clusters, len(strata), self.weights)
            weights = np.ones(len(strata))
        sums = _totals(totals, strata, len(self.drawn), weights)
        centres = sums / self.drawn[:, None]
        centres[self.drawn == 1] = sums.sum(axis=0) / self.drawn.sum()
        absent = self.drawn - np.bincount(strata, minlength=len(self.drawn))
        covariance: Floats = (centres.T * (absent * self._scales)) @ centres
        roots = np.sqrt(self._scales)
        for start in range(0, len(strata), _BLOCK):
            block = slice(start, start + _BLOCK)
            within = strata[block] if len(self.drawn) > 1 else strata[:1]
            deviations = totals[block] * weights[block, None] - centres.take(within, axis=0)
            deviations *= roots[within, None]
            covariance += deviations.T @ deviations
        return covariance

    def means(self, values: Floats) -> tuple[Floats, Floats]:
        """The weighted means (p,) of `values` (rows, p), and their covariance (p, p)."""
        total = self.weights.sum()
        means = self.weights @ values / total
        return means, self.covariance(values - means) / total**2

    def domain_covariance(self, scores: Floats, domains: Ints, count: int) -> Floats:
        """(count, count): the covariance of the domains' weighted totals of `scores` (rows,).

        `domains` (rows,) numbers them from 0. The weighted scores must sum to 0 in each.
        """
        if count == 1:
            return self.covariance(scores[:, None])
        from scipy.sparse import csr_array

        weighted = scores * self.weights
        strata = self._cluster_strata
        if self.clusters is None:
            products = np.diag(np.bincount(domains, weighted**2 * self._scales[strata], count))
        else:
            scaled = weighted * np.sqrt(self._scales)[self.strata]
            totals = csr_array((scaled, (self.clusters, domains)), shape=(len(strata), count))
            products = (totals.T @ totals).toarray()
        centring = np.sqrt(np.where(self.drawn > 1, self._scales / self.drawn, 0))
        sums = csr_array(
            (weighted * centring[self.strata], (self.strata, domains)),
            shape=(len(self.drawn), count),
        )
        covariance: Floats = products - (sums.T @ sums).toarray()
        return covariance

    def domain_degrees_of_freedom(self, domains: Ints, count: int) -> Ints:
        """(count,): `degrees_of_freedom` in each domain."""
        if count == 1:
            return np.array([self.degrees_of_freedom])

        def distinct(codes: Ints) -> Ints:
            return np.bincount(
                renumber((codes * count + domains)[held])[1] % count, minlength=count
            )

        held = self.weights > 0
        if self.clusters is None:
            return np.bincount(domains[held], minlength=count) - distinct(self.strata)
        return distinct(self.clusters) - distinct(self.strata)

    def noise_weights(self) -> Floats:
        """(rows,): times each score's own noise variance, what a finite population wrongly removes.

        Asking everybody removes the variance of sampling, but not that of a randomizing device.
        """
        return self.fractions[self.strata] * self.weights**2

    @cached_property
    def _cluster_strata(self) -> Ints:
        if self.clusters is None:
            return self.strata
        strata = np.empty(self.clusters.max(initial=-1) + 1, np.intp)
        strata[self.clusters] = self.strata
        return strata

    @cached_property
    def _scales(self) -> Floats:
        return (1 - self.fractions) * self.drawn / np.maximum(self.drawn - 1, 1)
