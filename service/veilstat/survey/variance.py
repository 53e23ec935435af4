"""The design variance, linearised or by replicates, in one domain or in many at once.

The linearised formulas are those of R's `survey` package with `survey.lonely.psu = "adjust"`,
written as the clusters' squared totals less the strata's. Rows that share a cell and a cluster are
added up first, so that each further score costs next to nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.grouping import renumber, totals_by
from veilstat.numerics.scaling import row_blocks
from veilstat.survey.replicates import Replicated, members_of

if TYPE_CHECKING:
    from veilstat.survey.sample import Sample


@dataclass(frozen=True)
class _Stage:
    """Clusters or strata, cut into pieces that lie in one domain each."""

    cells: Ints | None
    """(entries,), or None where each entry has scores of its own."""
    weights: Floats
    """(entries,)"""
    pieces: Ints
    """(entries,)"""
    units: Ints
    """(pieces,): the cluster or stratum, in rising order."""
    domains: Ints
    """(pieces,)"""
    scales: Floats
    """(pieces,): what multiplies a squared total."""

    def totals(self, scores: Floats) -> Floats:
        """(pieces, K), from scores (cells, K)."""
        entries = scores if self.cells is None else scores.take(self.cells, axis=0)
        return totals_by(entries, self.pieces, len(self.units), self.weights)


@dataclass(frozen=True)
class Domains:
    """The weights count as scaled to a mean of 1 in each domain, and none is 0.

    Scores are (cells, K), and their weighted sum must be 0 in each domain.
    """

    sample: "Sample"
    cells: Ints | None
    """(rows,), or None where each row is a cell."""
    owners: Ints
    """(cells,): the domain, numbered from 0."""
    sizes: Floats
    """(domains,): rows."""

    @classmethod
    def whole(cls, sample: "Sample", cells: Ints | None, count: int) -> "Domains":
        """One domain, of `count` cells."""
        return cls(sample, cells, np.zeros(count, np.intp), np.array([float(len(sample.weights))]))

    @cached_property
    def counts(self) -> Floats:
        """(cells,): the scaled weights' totals."""
        return self._weights * self._factors.take(self.owners)

    @cached_property
    def populations(self) -> Floats:
        """(domains,): the totals of the weights as they were given."""
        return np.bincount(self.owners, self._weights).astype(float, copy=False)

    @cached_property
    def kish(self) -> Floats:
        """(domains,): the design effect of the weights alone."""
        weights = self.sample.weights
        if len(self.sizes) == 1:
            return weights @ weights * self._factors**2 / self.sizes
        return np.bincount(self.owners, self._squares) * self._factors**2 / self.sizes

    @cached_property
    def degrees_of_freedom(self) -> Floats:
        """(domains,): the clusters less the strata, of those that hold a row of the domain."""
        if replicates := self.sample.replicates:
            if len(self.sizes) == 1:
                return np.array([float(replicates.degrees_of_freedom)])
            members = members_of(self.owners if self.cells is None else self.owners[self.cells])
            return np.array([replicates[rows].degrees_of_freedom for rows in members], float)
        clusters = self.sizes if self._clusters is None else np.bincount(self._clusters.domains)
        return (clusters - np.bincount(self._strata.domains)).astype(float)

    @cached_property
    def replicated(self) -> Replicated | None:
        if self.sample.replicates is None:
            return None
        return Replicated.of(self.sample.replicates, self.cells, self._weights, self.owners)

    def with_replacement(self) -> "Domains":
        if self.sample.replicates:
            return self
        return replace(self, sample=self.sample.with_replacement())

    def covariances(self, scores: Floats, first: int = 0) -> tuple[Floats, Floats]:
        """Each domain's total's variance (domains, K), and its covariance with the `first` others'.

        Those are (first, domains, K), and mean nothing for a domain with itself.
        """
        if self.replicated:
            totals = self.replicated.of_means(scores) * self.sizes[:, None]
            scaled = totals * self.replicated.replicates.scales[:, None, None]
            return (scaled * totals).sum(axis=0), np.einsum(
                "rfk,rdk->fdk", scaled[:, :first], totals
            )
        count, width = len(self.sizes), scores.shape[1]
        variances, covariances = np.zeros((count, width)), np.zeros((first, count, width))
        if self._clusters is None:
            variances += totals_by(scores**2, self.owners, count, self._row_squares)
        for stage, totals in self._staged(scores):
            variances += totals_by(totals**2, stage.domains, count, stage.scales)
            for domain in range(first):
                (own,) = (stage.domains == domain).nonzero()
                by_unit = np.zeros((stage.units[-1] + 1, width))
                by_unit[stage.units[own]] = totals[own]
                products = totals * by_unit.take(stage.units, axis=0)
                covariances[domain] += totals_by(products, stage.domains, count, stage.scales)
        factors = self._factors[:, None]
        return np.maximum(variances, 0) * factors**2, covariances * factors * factors[:first, None]

    def total_variances(self, scores: Floats) -> Floats:
        """(domains, K): of population totals, with the weights as given and scores of any sum."""
        if self.replicated:
            squares = self.replicated.of_totals(scores) ** 2
            return np.tensordot(self.replicated.replicates.scales, squares, 1)
        return self.covariances(scores)[0] / self._factors[:, None] ** 2

    def totals(self, scores: Floats) -> list[tuple[Floats, Floats]]:
        """Of one domain: pairs of totals (units, K), which are linear in the scores, and weights.

        The totals' weighted products, summed over the pairs, are the scores' covariance.
        """
        if self.replicated:
            totals = self.replicated.of_means(scores)[:, 0] * self.sizes[0]
            return [(totals, self.replicated.replicates.scales)]
        found = [(totals, stage.scales) for stage, totals in self._staged(scores)]
        if self._clusters is None:
            found.append((scores, self._row_squares))
        return [(totals, weights * self._factors**2) for totals, weights in found]

    def covariance(self, scores: Floats) -> Floats:
        """(K, K): of the scores' weighted total in one domain."""
        covariance = np.zeros((scores.shape[1], scores.shape[1]))
        for totals, weights in self.totals(scores):
            for block in row_blocks(len(totals)):
                covariance += (totals[block].T * weights[block]) @ totals[block]
        return covariance

    def restored(self, noise: Floats) -> Floats:
        """(domains, K): what a finite population wrongly removes of scores' own noise variance.

        Asking everybody removes the variance of sampling, but not that of a randomizing device.
        """
        weights = self._by_cell(self.sample.fractions[self.sample.strata] * self.sample.weights**2)
        totals = totals_by(noise, self.owners, len(self.sizes), weights)
        return np.maximum(totals, 0) * self._factors[:, None] ** 2

    def _by_cell(self, values: Floats) -> Floats:
        if self.cells is None:
            return values
        return np.bincount(self.cells, values, len(self.owners)).astype(float, copy=False)

    @cached_property
    def _weights(self) -> Floats:
        stage = self._clusters or self._strata
        if stage.cells is None:
            return self.sample.weights
        return np.bincount(stage.cells, stage.weights, len(self.owners)).astype(float, copy=False)

    @cached_property
    def _squares(self) -> Floats:
        return self._by_cell(self.sample.weights**2)

    @cached_property
    def _factors(self) -> Floats:
        return self.sizes / self.populations

    @cached_property
    def _row_squares(self) -> Floats:
        """(cells,): what multiplies a squared score, where each row is a cluster."""
        sample = self.sample
        if len(sample.drawn) == 1:
            return sample.scales * self._squares
        return self._by_cell(sample.scales.take(sample.strata) * sample.weights**2)

    def _staged(self, scores: Floats) -> Iterator[tuple[_Stage, Floats]]:
        """Each stage with its totals, which the next one adds up."""
        for stage in filter(None, [self._clusters, self._strata]):
            scores = stage.totals(scores)
            yield stage, scores

    @cached_property
    def _clusters(self) -> _Stage | None:
        sample = self.sample
        if sample.clusters is None:
            return None
        scales = sample.scales.take(sample.cluster_strata)
        return self._of_rows(sample.clusters, scales)

    @cached_property
    def _strata(self) -> _Stage:
        sample, clusters = self.sample, self._clusters
        # A lone cluster is centred at the grand mean, which is 0.
        scales = -sample.scales / sample.drawn * (sample.drawn > 1)
        if clusters is None:
            return self._of_rows(sample.strata, scales)
        pairs = sample.cluster_strata.take(clusters.units) * len(self.sizes) + clusters.domains
        return self._stage(pairs, scales, None, np.ones(len(pairs)))

    def _of_rows(self, units: Ints, scales: Floats) -> _Stage:
        width, count = len(self.owners), len(self.sizes)
        cells, weights = self.cells, self.sample.weights
        if cells is not None and len(scales) * width <= 2 * len(cells):
            places = units * width + cells if len(scales) > 1 else cells
            weights = np.bincount(places, weights).astype(float, copy=False)
            (held,) = weights.nonzero()
            (units, cells), weights = np.divmod(held, width), weights[held]
        if count > 1:
            units = units * count + (self.owners if cells is None else self.owners.take(cells))
        return self._stage(units, scales, cells, weights)

    def _stage(self, pairs: Ints, scales: Floats, cells: Ints | None, weights: Floats) -> _Stage:
        """`pairs` (entries,) is each one's unit times the number of domains, plus its domain."""
        pieces, distinct = renumber(pairs)
        units, domains = np.divmod(distinct, len(self.sizes))
        return _Stage(cells, weights, pieces, units, domains, scales.take(units))
