"""Any design as a mixture of latent classes, whose likelihood is concave in their shares.

A nuisance rate adds classes, such as one-sayers or dishonest carriers. Every quantity of interest
is then a ratio of two sums of shares.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilstat.numerics.arrays import Bools, Floats, Ints
from veilstat.randomized.designs import Transitions


@dataclass(frozen=True)
class Mixture:
    chances: Floats
    """(groups, answers, latent classes)"""
    numerators: Floats
    """(quantities, latent classes): the prevalences, then the nuisance quantities."""
    denominators: Floats
    """(quantities, latent classes)"""
    members: Floats
    """(2, true classes, latent classes): where people go at nuisance rate 0, and at 1."""
    nuisance_names: tuple[str, ...] = ()

    @property
    def prevalences(self) -> int:
        return len(self.numerators) - len(self.nuisance_names)

    @cached_property
    def cells(self) -> Floats:
        """(groups × answers, latent classes)"""
        return self.chances.reshape(-1, self.chances.shape[2])

    def shares(self, classes: Floats, rate: float) -> Floats:
        """The latent shares (..., latent classes) behind true shares (..., true classes)."""
        shares: Floats = classes @ ((1 - rate) * self.members[0] + rate * self.members[1])
        return shares

    def quantities(self, shares: Floats) -> tuple[Floats, Floats]:
        """Values (B, quantities), NaN for 0/0, and gradients (B, quantities, latent classes)."""
        below = shares @ self.denominators.T
        below = np.where(np.abs(below) > 1e-12, below, np.nan)
        values = shares @ self.numerators.T / below
        gradients = (self.numerators - values[..., None] * self.denominators) / below[..., None]
        return values, np.nan_to_num(gradients)

    def gram(self, weights: Floats) -> Floats:
        """(B, latent classes, latent classes): the cells' outer products, weighted (B, cells)."""
        products: Floats = (weights[:, None, :] * self.cells.T) @ self.cells
        return products

    def of_roots(self, roots: Floats, which: Ints) -> tuple[Floats, Floats, Floats]:
        """Quantity `which` (B,) with its derivatives in the square roots (B, classes) of shares."""
        above, below = self.numerators[which], self.denominators[which]
        total = np.maximum((below * roots**2).sum(axis=1, keepdims=True), 1e-100)
        value = (above * roots**2).sum(axis=1, keepdims=True) / total
        by_share = (above - value * below) / total
        gradient = 2 * roots * by_share
        cross = gradient[:, :, None] * (2 * roots * below / total)[:, None, :]
        hessian = 2 * by_share[:, :, None] * np.eye(roots.shape[1]) - cross - cross.mT
        return value[:, 0], gradient, hessian


def mixture_of(transitions: Transitions) -> Mixture:
    """Of two true classes only the second's prevalence is a quantity. Of more, each one's is."""
    count, nuisance = transitions.classes, transitions.nuisance
    same = np.eye(count)
    shown = same[1:] if count == 2 else same
    if nuisance is None:
        return Mixture(transitions.matrices, shown, np.ones_like(shown), np.stack([same, same]))

    # For each true class, the latent class of those of its people whom the rate applies to.
    moved = {"harmless_rate": [2, 3], "honesty": [0, 2]}.get(nuisance.name, [count] * count)
    latent = np.eye(max(moved) + 1)
    members = np.stack([latent[:count], latent[moved]])
    chances = np.empty((transitions.groups, transitions.answers, len(latent)))
    chances[..., moved] = transitions.matrices + nuisance.shift
    chances[..., :count] = transitions.matrices

    everybody, affected = np.ones(len(latent)), latent[count:].sum(axis=0)
    if nuisance.name in ("one_sayers", "cheaters"):
        among = everybody - affected if nuisance.name == "one_sayers" else everybody
        ratios = [(row, among) for row in shown @ members[0]] + [(affected, everybody)]
    else:
        carriers = members[:, 1].sum(axis=0)
        among = carriers if nuisance.name == "honesty" else everybody
        ratios = [(carriers, everybody), (affected, among)]
    names: tuple[str, ...] = (nuisance.name,)
    if nuisance.name == "cheaters":
        ratios.append((latent[1] + affected, everybody))
        names += ("prevalence_with_cheaters",)
    numerators, denominators = (np.array(side) for side in zip(*ratios, strict=True))
    return Mixture(np.maximum(chances, 0), numerators, denominators, members, names)


def solve(gram: Floats, gradients: Floats) -> tuple[Floats, Bools]:
    """gradients (B, Q, J) times the pseudo-inverse of gram (B, J, J), and which (B, Q) it spans."""
    scale = np.sqrt(np.diagonal(gram, axis1=1, axis2=2))[:, None, :]
    scale = np.where(scale > 0, scale, 1)
    sizes, axes = np.linalg.eigh(gram / scale / scale.mT)
    along = gradients / scale @ axes
    spanned = sizes[:, None, :] > 1e-13
    outside = np.linalg.norm(along * ~spanned, axis=2)
    solution = along * spanned / np.where(spanned, sizes[:, None, :], 1) @ axes.mT / scale
    return solution, outside <= 1e-6 * np.linalg.norm(along, axis=2)
