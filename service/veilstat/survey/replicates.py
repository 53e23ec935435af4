"""The design variance from replicate weights, as R's `svrepdesign` defines it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from veilstat.numerics.arrays import Bools, Floats, Ints
from veilstat.numerics.scaling import row_blocks

_WEIGHTS_AT_A_TIME = 1 << 19
_DEPENDENT = 1e-10
"""The part of a replicate's squared length that others leave unexplained: the square of R's."""


@dataclass(frozen=True)
class Replicates:
    """The variance is Σ scale (replicate's estimate - centre)²."""

    method: str
    source: Floats
    """(replicates, all rows): whole weights. Only a population total depends on their scale."""
    scales: Floats
    """(replicates,)"""
    mse: bool
    """Whether the centre is the full sample's estimate, and not the replicates' mean."""
    stated_df: int | None = None
    """The degrees of freedom that the survey's producer gives."""
    rows: Ints | None = None
    """Those of a domain, which shares the `source` and so costs no memory."""

    def __getitem__(self, rows: Bools | Ints) -> "Replicates":
        if rows.dtype == bool and rows.all():
            return self
        places = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp)
        return replace(self, rows=places if self.rows is None else self.rows[places])

    def each(self) -> Iterator[Floats]:
        """One replicate's weights (rows,) at a time."""
        return (own if self.rows is None else own.take(self.rows) for own in self.source)

    def matrix(self, span: slice = slice(None)) -> Floats:
        """(replicates, rows)"""
        return self.source[:, span] if self.rows is None else self.source.take(self.rows[span], 1)

    @cached_property
    def degrees_of_freedom(self) -> int:
        """The rank of the weights less 1, or else the stated number unless nothing varies."""
        from scipy.linalg.lapack import dpstrf

        count, rows = self.source.shape
        products = np.zeros((count, count))
        for span in row_blocks(
            rows if self.rows is None else len(self.rows), _WEIGHTS_AT_A_TIME // count
        ):
            block = self.matrix(span)
            products += block @ block.T
        lengths = np.sqrt(products.diagonal()) + 1e-300
        rank = int(dpstrf(products / lengths / lengths[:, None], tol=_DEPENDENT)[2])
        return 0 if rank < 2 else self.stated_df or rank - 1

    def centred(self, deviations: Floats) -> Floats:
        """Each replicate's estimates less the full sample's (replicates, ...), less their centre.

        A replicate with no estimate, marked by NaN, is left out as in R: it gets 0.
        """
        known = ~np.isnan(deviations)
        deviations = np.where(known, deviations, 0)
        if self.mse:
            return deviations
        counted = self.scales > 0
        centre = deviations[counted].sum(axis=0) / np.maximum(known[counted].sum(axis=0), 1)
        return np.asarray((deviations - centre) * known)


@dataclass(frozen=True)
class Replicated:
    """Replicate weights added up by cell, so that each further score costs next to nothing."""

    replicates: Replicates
    by_cell: Floats
    """(replicates, cells)"""
    full: Floats
    """(cells,): the same of the full sample's weights."""
    members: list[Ints] | list[slice]
    """Each domain's cells."""

    @classmethod
    def of(
        cls, replicates: Replicates, cells: Ints | None, full: Floats, owners: Ints
    ) -> "Replicated":
        """`cells` (rows,) and `owners` (cells,) are those of `Domains`."""
        if cells is None:
            by_cell = replicates.matrix()
        else:
            by_cell = np.empty((len(replicates.scales), len(full)))
            cells = cells.astype(np.intp, copy=False)
            for totals, weights in zip(by_cell, replicates.each(), strict=True):
                totals[:] = np.bincount(cells, weights, len(full))
        members: list[Ints] | list[slice]
        if (owners[1:] < owners[:-1]).any():
            members = members_of(owners)
        else:
            members = [slice(*ends) for ends in pairwise([0, *np.bincount(owners).cumsum()])]
        return cls(replicates, by_cell, full, members)

    def of_totals(self, scores: Floats) -> Floats:
        """(replicates, domains, K): the centred totals of scores (cells, K)."""
        return self.replicates.centred(self._totals(scores) - self._full_totals(scores))

    def of_means(self, scores: Floats) -> Floats:
        """The same of their means, each a ratio to the replicate's own weights in the domain."""
        sizes, full_sizes = self._sizes
        means = self._totals(scores) / sizes - self._full_totals(scores) / full_sizes
        return self.replicates.centred(means)

    @cached_property
    def _sizes(self) -> tuple[Floats, Floats]:
        ones = np.ones((len(self.full), 1))
        sizes = self._totals(ones)
        return np.where(sizes == 0, np.nan, sizes), self._full_totals(ones)

    def _totals(self, scores: Floats) -> Floats:
        return np.stack([self.by_cell[:, own] @ scores[own] for own in self.members], axis=1)

    def _full_totals(self, scores: Floats) -> Floats:
        return np.stack([self.full[own] @ scores[own] for own in self.members])


def members_of(codes: Ints) -> list[Ints]:
    """The places of each of the codes 0, 1, 2..."""
    return np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])
