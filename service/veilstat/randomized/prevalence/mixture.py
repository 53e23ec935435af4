"""Any design as a mixture of latent classes, whose likelihood is concave in their shares.

A nuisance rate adds classes, such as one-sayers or dishonest carriers. Every quantity of interest
is then a ratio of two sums of shares.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from veilstat.numerics.arrays import Bools, Floats, Ints
from veilstat.randomized.designs import Rate, Transitions


@dataclass(frozen=True)
class Mixture:
    chances: Floats
    """(groups, answers, latent classes), or with an axis in front if each domain has its own."""
    numerators: Floats
    """(quantities, latent classes): the prevalences, then the nuisance quantities."""
    denominators: Floats
    """(quantities, latent classes)"""
    members: Floats
    """(2, true classes, latent classes): where people go at nuisance rate 0, and at 1."""
    estimands: tuple[str, ...]
    """Of each quantity. The rate, if there is one, comes right after the prevalences."""
    rate: Rate | None = None

    @property
    def among(self) -> list[str]:
        """The people whom each quantity describes."""
        if self.rate is None:
            return ["everybody"] * len(self.estimands)
        groups = {"prevalence": self.rate.among, self.rate.name: self.rate.share_of}
        return [groups.get(estimand, "everybody") for estimand in self.estimands]

    @property
    def prevalences(self) -> int:
        return self.estimands.index(self.rate.name) if self.rate else len(self.estimands)

    def __getitem__(self, domains: Ints | int) -> "Mixture":
        return self if self.chances.ndim == 3 else replace(self, chances=self.chances[domains])

    @cached_property
    def cells(self) -> Floats:
        """(..., groups × answers, latent classes), with each class's cells adjacent in memory."""
        shape = self.chances.shape
        return self.chances.reshape(*shape[:-3], -1, shape[-1]).mT.copy().mT

    @property
    def proofs(self) -> Bools:
        """(..., cells): the answers that only one class gives, as in a direct arm."""
        proofs: Bools = np.count_nonzero(self.cells, axis=-1) == 1
        return proofs

    def shares(self, classes: Floats, rate: float) -> Floats:
        """The latent shares (..., latent classes) behind true shares (..., true classes)."""
        shares: Floats = classes @ ((1 - rate) * self.members[0] + rate * self.members[1])
        return shares

    def quantities(self, shares: Floats) -> tuple[Floats, Floats]:
        """Values (B, quantities), NaN for 0/0, and gradients (B, quantities, latent classes)."""
        below = shares @ self.denominators.T
        known = np.abs(below) > 1e-12
        inverse = known / np.where(known, below, 1)
        values = shares @ self.numerators.T / np.where(known, below, 1)
        gradients = (self.numerators - values[..., None] * self.denominators) * inverse[..., None]
        return np.where(known, values, np.nan), gradients

    def of_roots(self, roots: Floats, which: Ints) -> tuple[Floats, Floats, Floats]:
        """Quantity `which` (B,) with its derivatives in the square roots (B, classes) of shares."""
        above, below = self.numerators[which] * roots, self.denominators[which] * roots
        inverse = 2 / np.maximum(np.vecdot(below, roots), 1e-100)[:, None]
        value = np.vecdot(above, roots)[:, None] * inverse / 2
        gradient = (above - value * below) * inverse
        cross = gradient[:, :, None] * (below * -inverse)[:, None, :]
        hessian = cross + cross.mT
        by_share = self.numerators[which] - value * self.denominators[which]
        diagonals(hessian)[:] += by_share * inverse
        return value[:, 0], gradient, hessian


def diagonals(matrices: Floats) -> Floats:
    """(B, J): a view that can be written to."""
    return np.einsum("bjj->bj", matrices)  # type: ignore[no-any-return]


def gram(cells: Floats, weights: Floats) -> Floats:
    """(B, J, J): the outer products of cells (..., cells, J), weighted (B, cells)."""
    return (weights[:, None, :] * cells.mT) @ cells


def mixture_of(transitions: Transitions) -> Mixture:
    """Of two true classes only the second's prevalence is a quantity. Of more, each one's is."""
    count, nuisance = transitions.classes, transitions.nuisance
    same = np.eye(count)
    shown = same[1:] if count == 2 else same
    estimands = ("prevalence",) * len(shown)
    if nuisance is None:
        members = np.array([same, same])
        return Mixture(transitions.matrices, shown, np.ones(shown.shape), members, estimands)

    # For each true class, the latent class of those of its people whom the rate applies to.
    rate = nuisance.rate
    moved = [count] * count if rate.evades else [0 if rate.of_carriers else 3, 2]
    latent = np.eye(max(moved) + 1)
    members = np.stack([latent[:count], latent[moved]])
    chances = np.empty((*transitions.matrices.shape[:-1], len(latent)))
    chances[..., moved] = transitions.matrices + nuisance.shift
    chances[..., :count] = transitions.matrices

    everybody, affected = np.ones(len(latent)), latent[count:].sum(axis=0)
    if rate.evades:
        ratios = [(row, everybody - affected) for row in shown @ members[0]]
        ratios.append((affected, everybody))
    else:
        carriers = members[:, 1].sum(axis=0)
        ratios = [(carriers, everybody), (affected, carriers if rate.of_carriers else everybody)]
    estimands += (rate.name,)
    if rate.bounds_trait:
        ratios = [(latent[1], everybody), ratios[1], (latent[1] + affected, everybody), ratios[0]]
        estimands = (
            "prevalence_without_cheaters",
            rate.name,
            "prevalence_with_cheaters",
            "prevalence",
        )
    numerators, denominators = (np.array(side) for side in zip(*ratios, strict=True))
    return Mixture(np.maximum(chances, 0), numerators, denominators, members, estimands, rate)


def solve(matrices: Floats, gradients: Floats) -> tuple[Floats, Bools]:
    """gradients (B, Q, J) times the pseudo-inverse of a `gram`, and which (B, Q) it spans."""
    scale = np.sqrt(matrices.diagonal(axis1=-2, axis2=-1))[..., None, :]
    scale += scale == 0
    sizes, axes = np.linalg.eigh(matrices / scale / scale.mT)
    along = gradients / scale @ axes
    spanned = sizes[..., None, :] > 1e-13
    solution = along * (spanned / np.maximum(sizes[..., None, :], 1e-13)) @ axes.mT / scale
    return solution, np.vecdot(along * ~spanned, along) <= 1e-12 * np.vecdot(along, along)
