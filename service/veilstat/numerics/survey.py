"""Linearised variance under weights, strata, clusters and a finite population.

Clusters are the first stage of sampling. The formulas are those of R's `survey` package with
`survey.lonely.psu = "adjust"`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from veilstat.numerics.arrays import Bools, Floats, Ints

_BLOCK = 1 << 15
"""Clusters multiplied at a time, so that no second copy of the scores is made."""
_FEW_VALUES = 4000
"""Under this, making a sparse matrix takes longer than the sums."""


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


def one_of_each(numbers: Ints) -> Ints:
    """For each of the numbers 0, 1, 2... that `renumber` gave, a row that has it."""
    rows = np.empty(numbers.max(initial=-1) + 1, np.intp)
    rows[numbers] = np.arange(len(numbers))
    return rows


def totals_by(values: Floats, codes: Ints, count: int, weights: Floats) -> Floats:
    """(count, p): the weighted sums of `values` (rows, p) by code, fastest if it is in C order."""
    if count == 1:
        return (weights @ values)[None]
    width = values.shape[1]
    if width == 1 or values.size < _FEW_VALUES:
        places = codes if width == 1 else (codes[:, None] * width + np.arange(width)).ravel()
        totals = np.bincount(places, (values * weights[:, None]).ravel(), count * width)
        return totals.astype(float, copy=False).reshape(count, width)
    from scipy.sparse import csc_array

    sums = csc_array((weights, codes, np.arange(len(codes) + 1)), shape=(count, len(codes)))
    return np.asarray(sums @ values)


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
        clusters = None if self.clusters is None else renumber(self.clusters[rows])[0]
        return Sample(self.weights[rows], self.strata[rows], clusters, self.drawn, self.fractions)

    def normalised(self) -> "Sample":
        """With weights of mean 1, as a weighted likelihood needs them."""
        return replace(self, weights=self.weights / self.weights.mean())

    def with_replacement(self) -> "Sample":
        """As if the population were infinite."""
        return replace(self, fractions=np.zeros_like(self.fractions))

    @cached_property
    def degrees_of_freedom(self) -> int:
        """The clusters less the strata, of those that hold a row with some weight."""
        domain = self if self.weights.all() else self[self.weights > 0]
        return int(domain._present.sum() - np.count_nonzero(domain._present))

    @property
    def lone_strata(self) -> int:
        """The strata with one cluster. Each is centred at the grand mean, to be safe."""
        return int(np.count_nonzero((self.drawn == 1) & (self.fractions < 1)))

    def covariance(self, scores: Floats, factors: Floats | None = None) -> Floats:
        """(p, p): the covariance of the weighted total of unweighted `scores` (rows, p).

        `factors` (rows,), such as residuals, multiply the scores without a copy of them.
        """
        weights = self.weights if factors is None else self.weights * factors
        return np.asarray(sum(block.T @ block for block in self._deviations(scores, weights)))

    def variances(self, scores: Floats) -> Floats:
        """(p,): the diagonal of `covariance`."""
        blocks = self._deviations(scores, self.weights)
        return np.asarray(sum(np.einsum("cp,cp->p", block, block) for block in blocks))

    def _deviations(self, scores: Floats, weights: Floats) -> Iterator[Floats]:
        """Blocks (..., p) whose products sum to the covariance."""
        strata, totals = self.cluster_strata, scores
        if self.clusters is not None:
            totals = totals_by(scores, self.clusters, len(strata), weights)
            weights = np.ones(len(strata))
        sums = totals_by(totals, strata, len(self.drawn), weights)
        centres, roots = sums / self.drawn[:, None], np.sqrt(self.scales)[:, None]
        centres[self.drawn == 1] = sums.sum(axis=0) / self.drawn.sum()
        yield centres * roots * np.sqrt(self.drawn - self._present)[:, None]
        for start in range(0, len(strata), _BLOCK):
            block = slice(start, start + _BLOCK)
            within = strata[block] if len(self.drawn) > 1 else strata[:1]
            deviations = totals[block] * weights[block, None]
            deviations -= centres.take(within, axis=0)
            deviations *= roots.take(within, axis=0)
            yield deviations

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
    def _present(self) -> Ints:
        """(strata,): the clusters that have a row in this domain."""
        if len(self.cluster_strata) == self.drawn.sum():
            return self.drawn
        return np.bincount(self.cluster_strata, minlength=len(self.drawn))
