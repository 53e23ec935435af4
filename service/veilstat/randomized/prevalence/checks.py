"""Whether the answers agree with the design: tests of fit and compliance, and rates out of range.

Each function takes the tabulation of the whole sample, and looks at its first domain.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import chdtrc, fdtrc, rel_entr

from veilstat.numerics.arrays import Floats
from veilstat.randomized.prevalence.block import Block
from veilstat.randomized.prevalence.estimates import Estimates
from veilstat.randomized.prevalence.inference import design_effects
from veilstat.randomized.prevalence.tabulation import Tabulation
from veilstat.survey.variance import Domains

_MOST_CELLS = 128
_LEAST_MEAN_COUNT = 5
_FAR = 3.0
"""Standard errors by which a rate must leave the design's range to be named."""


@dataclass(frozen=True)
class Verdict:
    name: Literal["fit", "compliance"]
    method: str
    statistic: float
    df: int
    p_value: float


@dataclass(frozen=True)
class StrayRate:
    """The share of an answer, far outside the range that the design allows."""

    group: int | None
    """None where groups were taken together."""
    answer: int
    observed: float
    least: float
    most: float


def fit_test(table: Tabulation) -> Verdict | None:
    """None where the design leaves no degree of freedom, or the table is too sparse."""
    block = table.blocks[0]
    counts, sizes = block.counts[0], block.counts[0].sum(axis=1)
    live = (block.transitions.possible() & (sizes > 0)[:, None]).ravel()
    # One group's yes or no has a single share, which the prevalence takes up.
    if len(live) == 2 or live.sum() > min(_MOST_CELLS, table.sizes[0] / _LEAST_MEAN_COUNT):
        return None
    # Contrasts of the cells whose mean is 0 in every group and whatever the shares are.
    expected, groups = block.expected()[0].ravel(), np.flatnonzero(live) // counts.shape[1]
    chances = block.mixture[0].cells[live]
    within = (groups == np.unique(groups)[:, None]) * np.maximum(expected[live], 1e-9)
    constraints = np.vstack([within, chances.T * sizes[groups]])
    lengths = np.linalg.norm(constraints, axis=1, keepdims=True)
    _, singular, axes = np.linalg.svd(constraints / np.maximum(lengths, 1e-300))
    contrasts = axes[np.count_nonzero(singular > 1e-7) :]
    if not len(contrasts):
        return None
    if table.sampled is not None:
        by_cell = np.zeros((len(live), len(contrasts)))
        by_cell[live] = contrasts.T
        return _design_based_fit(table.sampled, by_cell)
    values = block.best.values[0, : block.mixture.prevalences + bool(block.transitions.nuisance)]
    at_edge = (values == 0) | ((values == 1) & (block.transitions.classes == 2))
    df = len(contrasts) + int(at_edge.sum())
    g2 = max(2 * float(rel_entr(counts.ravel(), expected).sum()), 0.0)
    return Verdict("fit", "likelihood ratio (G²)", g2, df, float(chdtrc(df, g2)))


def _design_based_fit(sampled: Domains, contrasts: Floats) -> Verdict | None:
    """Wald's test that the contrasts (cells, df) have mean 0."""
    df, size, design_df = contrasts.shape[1], sampled.sizes[0], sampled.degrees_of_freedom[0]
    left, means = design_df - df + 1, sampled.counts @ contrasts / size
    # The contrasts are mostly the device's noise, which a finite population does not reduce.
    stages = sampled.with_replacement().totals(contrasts - means)
    covariance = np.sum([(totals.T * weights) @ totals for totals, weights in stages], 0) / size**2
    plain = sampled.counts @ np.square(contrasts - means).sum(axis=1) / size**2
    if left < 1 or np.linalg.matrix_rank(covariance, tol=1e-12 * plain + 1e-30) < df:
        return None
    statistic = float(means @ np.linalg.solve(covariance, means))
    p_value = fdtrc(df, left, statistic * left / (df * design_df))
    return Verdict("fit", "design-based Wald, referred to F", statistic, df, float(p_value))


def compliance_test(table: Tabulation) -> Verdict | None:
    """The likelihood-ratio test that nobody evades, where the design estimates how many do."""
    block = table.blocks[0]
    nuisance, rate = block.transitions.nuisance, block.mixture.prevalences
    if nuisance is None or nuisance.name == "harmless_rate" or not block.identified[0, rate]:
        return None
    complying = block.transitions.at(1.0 if nuisance.name == "honesty" else 0.0)
    method = "likelihood ratio, referred to an equal mixture of 0 and χ²"
    if (block.counts[0][~complying.possible()] > 0).any():
        return Verdict("compliance", method, np.inf, 1, 0.0)
    restricted = Block(complying, block.counts).maximum
    statistic = max(2 * float(block.maximum.value[0] - restricted.value[0]), 0.0)
    if table.sampled is not None:
        influences = [block.best.influence]
        variances = table.variances(table.sampled, influences)[0]
        statistic /= design_effects(table, variances, table.plain_variances(influences))[0, rate]
        method = "Rao-Scott " + method
    rounding = 1e-7 + 1e-14 * table.sizes[0]
    p_value = float(chdtrc(1, statistic)) / 2 if statistic > rounding else 1.0
    return Verdict("compliance", method, statistic, 1, p_value)


def stray_rates(table: Tabulation, moment: Estimates) -> list[StrayRate]:
    """The answers whose share is far out of range, the furthest first. Of yes and no, only yes."""
    block = table.blocks[0]
    counts, chances = block.counts[0], block.mixture[0].chances
    sizes = counts.sum(axis=1, keepdims=True)
    cells = block.mixture[0].cells
    least, most = (sizes * x.reshape(counts.shape) for x in (cells.min(axis=1), cells.max(axis=1)))
    pooled = counts.size > _MOST_CELLS and block.transitions.answers == 2
    if pooled:
        # Groups where the trait makes a yes likelier stray one way, and the rest the other.
        rising = chances[:, 1, 1] > chances[:, 1, 0]
        sides = np.array([rising, ~rising], float)
        counts, sizes, least, most = (sides @ part for part in (counts, sizes, least, most))
    nearest = np.clip(counts, least, most)
    rest = np.maximum(sizes - nearest, 1e-9)
    deviance = 2 * (rel_entr(counts, nearest + 1e-9) + rel_entr(np.abs(sizes - counts), rest))
    deviance[:, 0] *= block.transitions.answers > 2
    # With many cells, one of them strays by chance more often.
    limit = _FAR**2 + 2 * np.log(deviance.size / 2)
    if deviance.max() <= limit:
        return []
    plain = table.plain_variances([each.moment.influence for each in table.blocks])
    effect = design_effects(table, np.nan_to_num(moment.errors) ** 2, plain)[0, 0]
    far = deviance / max(1.0, effect) > limit
    return [
        StrayRate(
            None if pooled else int(group),
            int(answer),
            *(float(part[group, answer] / sizes[group, 0]) for part in (counts, least, most)),
        )
        for group, answer in np.argwhere(far)[np.argsort(-deviance[far])]
    ]
