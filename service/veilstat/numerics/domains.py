"""A sample's variances in many domains at once, for scores that depend on a row's cell alone.

The variance of `survey` is written as the clusters' squared totals less the strata's. Rows that
share a cell and a cluster are added up first, so that each further score costs next to nothing.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.survey import Sample, renumber, totals_by


@dataclass(frozen=True)
class _Stage:
    """Clusters or strata, cut into pieces that lie in one domain each."""

    cells: Ints | None
    """(entries,), or None where each entry is a cell."""
    weights: Floats
    """(entries,)"""
    pieces: Ints
    """(entries,)"""
    units: Ints
    """(pieces,): the cluster or stratum."""
    domains: Ints
    """(pieces,)"""

    def totals(self, scores: Floats) -> Floats:
        """(pieces, K), from scores (cells, K)."""
        entries = scores if self.cells is None else scores.take(self.cells, axis=0)
        return totals_by(entries, self.pieces, len(self.units), self.weights)


@dataclass(frozen=True)
class Domains:
    """The weights count as scaled to a mean of 1 in each domain, and none is 0.

    Scores are (cells, K), and their weighted sum must be 0 in each domain.
    """

    sample: Sample
    cells: Ints | None
    """(rows,), or None where each row is a cell."""
    owners: Ints
    """(cells,): the domain, numbered from 0."""
    sizes: Floats
    """(domains,): rows."""

    @cached_property
    def counts(self) -> Floats:
        """(cells,): the scaled weights' totals."""
        return self._weights * self._factors.take(self.owners)

    @cached_property
    def kish(self) -> Floats:
        """(domains,): the design effect of the weights alone."""
        return np.bincount(self.owners, self._squares) * self._factors**2 / self.sizes

    @cached_property
    def degrees_of_freedom(self) -> Floats:
        """(domains,): the clusters less the strata, of those that hold a row of the domain."""
        clusters = self.sizes if self._clusters is None else np.bincount(self._clusters.domains)
        return (clusters - np.bincount(self._strata.domains)).astype(float)

    def with_replacement(self) -> "Domains":
        return replace(self, sample=self.sample.with_replacement())

    def covariances(self, scores: Floats, first: int = 0) -> tuple[Floats, Floats]:
        """Each domain's total's variance (domains, K), and its covariance with the `first` others'.

        Those are (first, domains, K), and mean nothing for a domain with itself.
        """
        count, width = len(self.sizes), scores.shape[1]
        variances, covariances = np.zeros((count, width)), np.zeros((first, count, width))
        if self._clusters is None:
            variances += totals_by(scores**2, self.owners, count, self._row_squares)
        for stage, scales in self._stages():
            totals, weights = stage.totals(scores), scales.take(stage.units)
            variances += totals_by(totals**2, stage.domains, count, weights)
            for domain in range(first):
                (own,) = (stage.domains == domain).nonzero()
                by_unit = np.zeros((len(scales), width))
                by_unit[stage.units[own]] = totals[own]
                products = totals * by_unit.take(stage.units, axis=0)
                covariances[domain] += totals_by(products, stage.domains, count, weights)
        factors = self._factors[:, None]
        return np.maximum(variances, 0) * factors**2, covariances * factors * factors[:first, None]

    def covariance(self, scores: Floats) -> Floats:
        """(K, K), where there is one domain."""
        covariance = np.zeros((scores.shape[1],) * 2)
        if self._clusters is None:
            covariance += (scores.T * self._row_squares) @ scores
        for stage, scales in self._stages():
            totals = stage.totals(scores)
            covariance += (totals.T * scales.take(stage.units)) @ totals
        return covariance * self._factors**2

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
        strata = self._strata
        if strata.cells is None:
            return self.sample.weights
        return np.bincount(strata.cells, strata.weights, len(self.owners)).astype(float, copy=False)

    @cached_property
    def _squares(self) -> Floats:
        return self._by_cell(self.sample.weights**2)

    @cached_property
    def _factors(self) -> Floats:
        return self.sizes / np.bincount(self.owners, self._weights)

    @cached_property
    def _row_squares(self) -> Floats:
        """(cells,): what multiplies a squared score, where each row is a cluster."""
        sample = self.sample
        if len(sample.drawn) == 1:
            return sample.scales * self._squares
        return self._by_cell(sample.scales.take(sample.strata) * sample.weights**2)

    def _stages(self) -> list[tuple[_Stage, Floats]]:
        """With what multiplies each unit's squared total. A lone cluster's centre is 0."""
        sample = self.sample
        stages = [(self._strata, -sample.scales / sample.drawn * (sample.drawn > 1))]
        if self._clusters is not None:
            stages.append((self._clusters, sample.scales.take(sample.cluster_strata)))
        return stages

    @cached_property
    def _clusters(self) -> _Stage | None:
        clusters = self.sample.clusters
        return None if clusters is None else self._stage(clusters, self.cells, self.sample.weights)

    @cached_property
    def _strata(self) -> _Stage:
        sample, clusters = self.sample, self._clusters
        if clusters is None:
            return self._stage(sample.strata, self.cells, sample.weights)
        strata = sample.cluster_strata.take(clusters.units).take(clusters.pieces)
        return self._stage(strata, clusters.cells, clusters.weights)

    def _stage(self, units: Ints, cells: Ints | None, weights: Floats) -> _Stage:
        width, count, last = len(self.owners), len(self.sizes), int(units.max())
        if cells is not None and (last + 1) * width <= len(cells):
            weights = np.bincount(units * width + cells if last else cells, weights).astype(float)
            (held,) = weights.nonzero()
            (units, cells), weights = np.divmod(held, width), weights[held]
        if count > 1:
            units = units * count + (self.owners if cells is None else self.owners.take(cells))
        pieces, pairs = renumber(units)
        return _Stage(cells, weights, pieces, *np.divmod(pairs, count))
