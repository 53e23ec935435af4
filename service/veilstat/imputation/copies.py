"""Drawing every copy of a group's corrected and perturbed counts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilstat.errors import FitError
from veilstat.imputation.dependence import Pair
from veilstat.imputation.margins import margin_of
from veilstat.numerics.arrays import Floats, Ints, Progress, no_progress
from veilstat.numerics.scaling import row_blocks

Counts = NDArray[np.unsignedinteger[Any]]

_BLOCK_CELLS = 1 << 16
# The largest whole number that Stata stores, near enough.
_LARGEST_DRAW = 2_000_000_000


@dataclass(frozen=True)
class Plan:
    nests: int = 20
    copies_per_nest: int = 5
    correlation: float = 0.0
    conditional: bool = False
    """Whether the corrected count is drawn given the row's own reported count."""

    @property
    def copies(self) -> int:
        return self.nests * self.copies_per_nest


@dataclass(frozen=True)
class Parameters:
    """(copies, k) of each model. Without a validation survey `accurate` is None."""

    accurate: Floats | None
    reported: Floats


@dataclass(frozen=True)
class Copies:
    """Counts are (copies, rows), nest after nest."""

    corrected: Counts | None
    perturbed: Counts
    achieved: float = 0.0
    """Pearson's correlation, given the covariates, of the corrected with the reported count."""
    capped_share: float = 0.0


def draw_parameters(
    accurate: Floats | None, reported: Floats, plan: Plan, rng: np.random.Generator
) -> Parameters:
    """Pick from each model's draws (D, k). A nest shares one draw of the accurate model.

    Every copy has its own draw of the reported model, because the rule for the perturbed count
    takes all copies to be independent.
    """
    own = rng.choice(reported, plan.copies, replace=False)
    if accurate is None:
        return Parameters(None, own)
    shared = rng.choice(accurate, plan.nests, replace=False)
    return Parameters(np.repeat(shared, plan.copies_per_nest, axis=0), own)


def draw_copies(
    parameters: Parameters,
    matrix: Floats,
    counts: Floats,
    plan: Plan,
    rng: np.random.Generator,
    progress: Progress = no_progress,
) -> Copies:
    """For the rows of `matrix` (rows, p). Only a conditional draw reads `counts` (rows,)."""
    shape = (plan.copies, len(matrix))
    perturbed: Counts = np.empty(shape, np.uint16)
    if parameters.accurate is None:
        for block in _blocks(shape, progress):
            reported = margin_of(parameters.reported[block[0]], matrix[block[1]])
            perturbed = _stored(perturbed, block, reported.draw(rng))
        return Copies(None, perturbed)

    corrected: Counts = np.empty(shape, np.uint16)
    products, capped = np.zeros((3, 3)), 0
    for block in _blocks(shape, progress):
        copies, rows = block
        accurate = margin_of(parameters.accurate[copies], matrix[rows])
        reported = margin_of(parameters.reported[copies], matrix[rows])
        pair = Pair(accurate, reported, plan.correlation)
        if plan.conditional:
            first, second = pair.draw_given(counts[rows], rng), reported.draw(rng)
        else:
            first, second = pair.draw(rng)
        corrected, perturbed = _stored(corrected, block, first), _stored(perturbed, block, second)
        if plan.correlation:
            partner = counts[rows] if plan.conditional else second
            products += _products(accurate.standardised(first), reported.standardised(partner))
            capped += int(np.count_nonzero(pair.capped))
    achieved = _correlation(products) if plan.correlation else 0.0
    return Copies(corrected, perturbed, achieved, capped / corrected.size)


def _blocks(shape: tuple[int, int], progress: Progress) -> Iterator[tuple[slice, slice]]:
    for copies in row_blocks(shape[0], max(1, _BLOCK_CELLS // shape[1])):
        progress(copies.start / shape[0])
        for rows in row_blocks(shape[1], _BLOCK_CELLS):
            yield copies, rows


def _stored(store: Counts, block: tuple[slice, slice], counts: Ints) -> Counts:
    """`store` with the block filled in, in a wider type only if a count needs one."""
    largest = counts.max()
    if largest > _LARGEST_DRAW:
        raise FitError(
            "imputation_exploded",
            "A model predicts counts in the billions for some respondents.",
            "Use the default priors, merge sparse categories, and look for a covariate with "
            "extreme values or undeclared missing codes.",
        )
    if largest > np.iinfo(store.dtype).max:
        store = store.astype(np.uint32)
    store[block] = counts
    return store


def _products(first: Floats, second: Floats) -> Floats:
    """(3, 3): the sums of products of 1 and the two, where the second is known."""
    known = ~np.isnan(second)
    columns = np.stack([np.ones(np.count_nonzero(known)), first[known], second[known]])
    return np.asarray(columns @ columns.T)


def _correlation(products: Floats) -> float:
    centred = products[1:, 1:] - np.outer(products[0, 1:], products[0, 1:]) / products[0, 0]
    return float(centred[0, 1] / max(np.sqrt(abs(centred[0, 0] * centred[1, 1])), 1e-100))
