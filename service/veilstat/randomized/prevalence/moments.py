"""Unbiased scores, and the moment estimates that they give."""

from dataclasses import dataclass

import numpy as np

from veilstat.numerics.arrays import Bools, Floats
from veilstat.randomized.designs import Transitions
from veilstat.randomized.prevalence.mixture import Mixture, solve


@dataclass(frozen=True)
class Linearised:
    """Estimates in D domains, with how far one more answer in each cell would move them."""

    shares: Floats
    """(D, latent classes)"""
    values: Floats
    """(D, quantities), NaN where the data says nothing of one."""
    influence: Floats
    """(D, cells, quantities), summing to 0 over a domain's respondents. NaN where it is unknown."""


def unbiased_scores(transitions: Transitions) -> Floats | None:
    """(..., groups, answers, classes): each has mean 1 in its own class, and 0 in the others.

    None if the design has a nuisance rate, or a group that cannot tell the classes apart.
    """
    if transitions.nuisance is not None:
        return None
    matrices = transitions.matrices
    if transitions.classes == 2 and (transitions.answers == 2 or transitions.counted):
        answers = np.arange(transitions.answers, dtype=float)
        means = answers @ matrices
        contrast = means[..., 1:] - means[..., :1]
        if (np.abs(contrast) < 1e-9).any():
            return None
        scores = np.empty(matrices.shape)
        scores[..., 1] = (answers - means[..., :1]) / contrast
        scores[..., 0] = 1 - scores[..., 1]
        return scores
    weighted = _equalised(matrices)
    scores, spanned = solve(matrices.mT @ weighted, weighted)
    ranks = np.linalg.matrix_rank(matrices, tol=1e-6)
    return scores if spanned.all() and (ranks == transitions.classes).all() else None


def _equalised(chances: Floats) -> Floats:
    """Each answer's chances (..., classes) over their sum, so that fitted shares sum to 1."""
    sums = (chances @ np.ones(chances.shape[-1]))[..., None]
    equalised: Floats = chances / np.where(sums > 0, sums, 1)
    return equalised


def moment_estimates(
    mixture: Mixture, scores: Floats | None, counts: Floats
) -> tuple[Linearised, Bools]:
    """From counts (D, groups, answers), with which quantities (D, Q) the groups present identify.

    Without `scores` the groups' answers are fitted together, by least squares.
    """
    flat = counts.reshape(len(counts), -1)
    if scores is not None:
        scores = scores.reshape(mixture.cells.shape)
        totals = flat.sum(axis=1, keepdims=True)
        shares = np.vecmat(flat, scores) / totals
        values, gradients = mixture.quantities(shares)
        influence = scores @ (gradients / totals[..., None]).mT
        return Linearised(shares, values, influence), np.ones(values.shape, bool)

    weighted = _equalised(mixture.chances)
    by_group = weighted.mT @ mixture.chances
    products = np.einsum("...g,...gjk->...jk", counts.sum(axis=2), by_group)
    totals = np.vecmat(flat, weighted.reshape(mixture.cells.shape))
    shares = solve(products, totals[:, None])[0][:, 0]
    values, gradients = mixture.quantities(shares)
    directions, identified = solve(products, gradients)
    residuals = weighted - np.einsum("...gjk,...k->...gj", by_group, shares)[:, :, None]
    influence = residuals.reshape(*flat.shape, -1) @ directions.mT
    known = identified & ~np.isnan(values)
    values, influence = np.where(known, values, np.nan), np.where(known[:, None], influence, np.nan)
    return Linearised(shares, values, influence), identified
