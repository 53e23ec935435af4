"""How a sample was drawn: weights, strata, clusters and a finite population, or replicates."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from veilstat.numerics.arrays import Bools, Floats, Ints
from veilstat.numerics.grouping import renumber
from veilstat.survey.replicates import Replicates
from veilstat.survey.variance import Domains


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
    replicates: Replicates | None = None
    """With these, the variance is theirs, and there is one stratum and no clusters."""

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
        stratified = strata is not None
        strata = np.zeros(rows, np.intp) if strata is None else renumber(strata)[0]
        if clusters is None:
            drawn = np.bincount(strata) if stratified else np.array([rows])
        else:
            width = int(clusters.max(initial=0)) + 1
            clusters, pairs = renumber(strata * width + clusters if stratified else clusters)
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
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows  # A mask is slower each time.
        clusters = None if self.clusters is None else renumber(self.clusters[rows])[0]
        replicates = self.replicates and self.replicates[rows]
        return Sample(
            self.weights[rows], self.strata[rows], clusters, self.drawn, self.fractions, replicates
        )

    def normalised(self) -> "Sample":
        """With weights of mean 1, as a weighted likelihood needs them."""
        return replace(self, weights=self.weights / self.weights.mean())

    def inflated(self, factor: float | None) -> "Sample":
        """With the variance from its replicate weights multiplied by a design factor, if any."""
        if factor is None or self.replicates is None:
            return self
        scales = self.replicates.scales * factor
        return replace(self, replicates=replace(self.replicates, scales=scales))

    def with_replacement(self) -> "Sample":
        """As if the population were infinite."""
        return replace(self, fractions=np.zeros_like(self.fractions))

    @cached_property
    def degrees_of_freedom(self) -> int:
        """The clusters less the strata, of those that hold a row with some weight."""
        if self.replicates:
            return self.replicates.degrees_of_freedom
        domain = self if self.weights.all() else self[self.weights > 0]
        return len(domain.cluster_strata) - int(np.count_nonzero(np.bincount(domain.strata)))

    @property
    def lone_strata(self) -> int:
        """The strata with one cluster. Each is centred at the grand mean, to be safe."""
        return int(np.count_nonzero((self.drawn == 1) & (self.fractions < 1)))

    def covariance(self, scores: Floats, factors: Floats | None = None) -> Floats:
        """(p, p): the covariance of the weighted total of unweighted `scores` (rows, p).

        `factors` (rows,), such as residuals, multiply the scores.
        """
        scores = scores if factors is None else scores * factors[:, None]
        return self._by_row.covariance(scores) * float(self.weights.mean()) ** 2

    def variances(self, scores: Floats) -> Floats:
        """(p,): the diagonal of `covariance`."""
        return np.asarray(self._by_row.covariances(scores)[0][0] * self.weights.mean() ** 2)

    def means(self, values: Floats) -> tuple[Floats, Floats]:
        """The weighted means (p,) of `values` (rows, p), and their covariance (p, p)."""
        total = self.weights.sum()
        means = self.weights @ values / total
        return means, self.covariance(values - means) / total**2

    @cached_property
    def cluster_strata(self) -> Ints:
        """(clusters,)"""
        if self.clusters is None:
            return self.strata
        strata = np.empty(self.clusters.max(initial=-1) + 1, np.intp)
        strata[self.clusters] = self.strata
        return strata

    @cached_property
    def scales(self) -> Floats:
        """(strata,): what multiplies the sum of squares between clusters."""
        return (1 - self.fractions) * self.drawn / np.maximum(self.drawn - 1, 1)

    @cached_property
    def _by_row(self) -> Domains:
        # Of a copy: a cycle of references would hold large arrays until the collector runs.
        return Domains.whole(replace(self), None, len(self.weights))
