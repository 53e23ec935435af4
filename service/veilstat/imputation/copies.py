"""Drawing every copy of a group's corrected and perturbed values."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

import numpy as np
from scipy.special import ndtr

from veilstat.errors import FitError
from veilstat.imputation.dependence import Clustering, Pair
from veilstat.imputation.donors.margin import LARGEST_WHOLE
from veilstat.imputation.family import CountFamily, Margin, Model, Values, standardised
from veilstat.numerics.arrays import Floats, Progress, no_progress
from veilstat.numerics.scaling import row_blocks

_BLOCK_CELLS, _BLOCK_ROWS, _BLOCK_MARGINS = 1 << 16, 1 << 12, 1 << 14


@dataclass(frozen=True)
class Plan:
    nests: int
    copies_per_nest: int
    released: int
    """The copies in the files, which are the first whole nests. Only these are perturbed."""
    correlation: float = 0.0
    conditional: bool = False
    """Whether the corrected value is drawn given the row's own reported one."""

    @property
    def copies(self) -> int:
        return self.nests * self.copies_per_nest


@dataclass(frozen=True)
class Copies:
    """Values are (copies, rows), nest after nest."""

    corrected: Values | None
    perturbed: Values
    achieved: float = 0.0
    """Pearson's correlation, given the covariates, of the corrected with the reported value."""
    capped_share: float = 0.0


@dataclass(frozen=True)
class Models:
    """One group's."""

    reported: Model
    accurate: Model | None = None
    conditioning: Model | None = None
    """For a conditional draw: a model of the report on no more columns than `accurate` has.

    Whatever else the report is related to is then in its residual, and so is carried over.
    """
    clustering: Clustering | None = None


def draw_copies(
    models: Models,
    own: Floats,
    plan: Plan,
    rng: np.random.Generator,
    progress: Progress = no_progress,
) -> Copies:
    """Only a conditional draw reads the values of `own` (rows,), the rows' reports."""
    accurate, reported, clustering = models.accurate, models.reported, models.clustering
    corrected: Values = np.zeros((plan.copies, len(own)), np.uint8)
    perturbed: Values = np.zeros((plan.released, len(own)), np.uint8)
    products, capped = np.zeros((3, 3)), 0
    for block in _blocks(plan, len(own), accurate is not None, progress):
        copies, rows = block
        is_released = copies.start < plan.released
        latent = clustering.latent(copies, rows, rng) if clustering and is_released else None
        second = None
        if accurate is not None and plan.correlation and (is_released or plan.conditional):
            partner_model = models.conditioning or reported
            pair = Pair(accurate.margin(*block), partner_model.margin(*block), plan.correlation)
            if plan.conditional:
                first, partner = pair.draw_given(own[rows], rng), own[rows]
            else:
                first, second = pair.draw(rng, latent)
                partner = second
            corrected = _stored(corrected, block, first, accurate)
            residuals = standardised(first, pair.accurate), standardised(partner, pair.reported)
            products += _products(*residuals)
            capped += int(np.count_nonzero(pair.capped)) if is_released else 0
        elif accurate is not None:
            corrected = _stored(corrected, block, accurate.margin(*block).draw(rng), accurate)
        if is_released:
            second = _alone(reported.margin(*block), latent, rng) if second is None else second
            perturbed = _stored(perturbed, block, second, reported)
    if accurate is None:
        return Copies(None, perturbed)
    achieved = _correlation(products) if plan.correlation else 0.0
    return Copies(corrected, perturbed, achieved, capped / perturbed.size)


def _alone(margin: Margin, latent: Floats | None, rng: np.random.Generator) -> Values:
    return margin.draw(rng) if latent is None else margin.quantile(ndtr(-latent))


def _blocks(
    plan: Plan, rows: int, has_nests: bool, progress: Progress
) -> Iterator[tuple[slice, slice]]:
    """Whole nests, all released or all not, by as many rows as stay in the processor's cache."""
    width, each = min(rows, _BLOCK_ROWS), plan.copies_per_nest
    nests = _BLOCK_CELLS // (width * each)
    step = each * max(1, min(nests, _BLOCK_MARGINS // width) if has_nests else nests)
    for first, last in (0, plan.released), (plan.released, plan.copies):
        for start in range(first, last, step):
            progress(start / plan.copies)
            for span in row_blocks(rows, width):
                yield slice(start, min(start + step, last)), span


def _stored(store: Values, block: tuple[slice, slice], values: Values, model: Model) -> Values:
    """`store` with the block filled in, in a wider type only if a value needs one."""
    needed = values.dtype
    if model.family in get_args(CountFamily):
        if values.max() > LARGEST_WHOLE:
            raise FitError(
                "imputation_exploded",
                "A model predicts counts in the billions for some respondents.",
                "Use the default priors, merge sparse categories, and look for a covariate with "
                "extreme values or undeclared missing codes.",
            )
        needed = np.min_scalar_type(values.max())
    store = store.astype(np.result_type(store, needed), copy=False)
    store[block] = values
    return store


def _products(first: Floats, second: Floats) -> Floats:
    """(3, 3): the sums of products of 1 and the two, where the second is known."""
    known = ~np.isnan(second)
    columns = np.stack([np.ones(np.count_nonzero(known)), first[known], second[known]])
    return np.asarray(columns @ columns.T)


def _correlation(products: Floats) -> float:
    centred = products[1:, 1:] - np.outer(products[0, 1:], products[0, 1:]) / products[0, 0]
    return float(centred[0, 1] / max(np.sqrt(abs(centred[0, 0] * centred[1, 1])), 1e-100))
