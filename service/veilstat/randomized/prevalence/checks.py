"""Whether the answers agree with the design: tests of fit and compliance, and stray rates."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import rel_entr

from veilstat.inference.tests import (
    Test,
    at_boundary,
    chi_squared,
    g_squared,
    likelihood_ratio,
    pearson,
    wald_test,
)
from veilstat.numerics.arrays import Floats
from veilstat.randomized.prevalence.block import Block
from veilstat.randomized.prevalence.intervals import variances_of
from veilstat.randomized.prevalence.tabulation import Tabulation
from veilstat.survey.variance import Domains

_MOST_CELLS = 128
_LEAST_MEAN_COUNT = 5
_UNBALANCED = 0.01
_FAR = 3.0
"""Standard errors by which a rate must leave the design's range to be named."""


class Verdict(NamedTuple):
    name: Literal["fit", "compliance"]
    method: str
    test: Test


@dataclass(frozen=True)
class StrayRate:
    """The share of an answer, far outside the range that the design allows."""

    group: int | None
    """None where groups were taken together."""
    answer: int
    observed: float
    least: float
    most: float


def is_balanced(subgroups: Tabulation) -> bool:
    """Whether the design's groups are spread over the subgroups as chance would spread them.

    If not, a difference between subgroups passes for misfit in the table of all of them together.
    """
    if len(subgroups.blocks) > 1:
        return False
    sizes = subgroups.blocks[0].counts.sum(axis=2)
    sizes = sizes[:, sizes.any(axis=0)]
    expected = np.outer(sizes.sum(axis=1), sizes.sum(axis=0)) / sizes.sum()
    statistic = float(pearson(sizes.ravel(), expected.ravel()))
    df = (sizes.shape[0] - 1) * (sizes.shape[1] - 1)
    return not chi_squared(statistic, df, subgroups.kish.mean()).p_value < _UNBALANCED


def fit_test(table: Tabulation) -> Verdict | None:
    """Summed over the domains. None where none has a degree of freedom and enough people."""
    if len(table.blocks) > 1 and table.repeats == 1:
        return None
    block, domains = table.blocks[0], len(table.sizes) // table.repeats
    contrasts = [_residual_contrasts(block, domain) for domain in range(domains)]
    df, tested = sum(map(len, contrasts)), np.flatnonzero([len(each) for each in contrasts])
    if not df:
        return None
    if table.sampled is None:
        g2 = g_squared(block.counts[tested].ravel(), block.expected()[tested].ravel())
        return Verdict("fit", "likelihood ratio (G²)", chi_squared(float(g2), df))

    from scipy.linalg import block_diag

    # The contrasts are mostly the device's noise, which a finite population does not reduce.
    sample, by_cell = table.sampled.sample.with_replacement(), block_diag(*contrasts).T
    whole = Domains.whole(sample, table.sampled.cells, len(by_cell))
    size, design_df = whole.sizes[0], whole.degrees_of_freedom[0]
    means = whole.counts @ by_cell / size
    covariance = whole.covariance(by_cell - means) / size**2
    plain = whole.counts @ np.square(by_cell - means).sum(axis=1) / size**2
    if design_df < df or np.linalg.matrix_rank(covariance, tol=1e-12 * plain + 1e-30) < df:
        return None
    return Verdict(
        "fit", "design-based Wald, referred to F", wald_test(means, covariance, design_df)
    )


def _residual_contrasts(block: Block, domain: int) -> Floats:
    """(df, cells): those whose mean is 0 in every group, whatever the classes that are not empty.

    An empty class takes no degree of freedom, so a rate that ends at 0 hides no misfit.
    """
    sizes = block.counts[domain].sum(axis=1)
    live = (block.transitions.possible() & (sizes > 0)[:, None]).ravel()
    # One group's yes or no has a single share, and `stray_rates` says if that is out of range.
    if not 2 < live.sum() <= min(_MOST_CELLS, sizes.sum() / _LEAST_MEAN_COUNT):
        return np.empty((0, len(live)))
    chances = block.mixture[domain].cells[:, block.best.shares[domain] > 0]
    expected = block.expected()[domain].ravel()
    cells = np.flatnonzero(live & (expected > 0))
    groups = cells // block.transitions.answers
    within = (groups == np.unique(groups)[:, None]) * expected[cells]
    constraints = np.vstack([within, chances[cells].T * sizes[groups]])
    lengths = np.linalg.norm(constraints, axis=1, keepdims=True)
    _, singular, axes = np.linalg.svd(constraints / np.maximum(lengths, 1e-300))
    return np.asarray(axes[np.count_nonzero(singular > 1e-7) :] @ np.eye(len(live))[cells])


def compliance_test(table: Tabulation) -> Verdict | None:
    """The likelihood-ratio test that nobody evades, in the domains that show how many do."""
    nuisance, rate = table.blocks[0].transitions.nuisance, table.blocks[0].mixture.prevalences
    if nuisance is None or nuisance.rate.compliant is None:
        return None
    tested = np.concatenate([block.identified[:, rate] for block in table.blocks])
    if not tested.any():
        return None
    method, ratios = "likelihood ratio, referred to a mixture of 0 and χ²", []
    for block in table.blocks:
        complying = block.transitions.at(nuisance.rate.compliant)
        if block.counts[:, ~complying.possible()].any():
            return Verdict("compliance", method, Test(np.inf, 1, 0.0))
        null = Block(complying, block.counts).maximum
        ratios.append(likelihood_ratio(null.value, block.maximum.value))
    statistic = float((np.concatenate(ratios) / variances_of(table)[2][:, rate])[tested].sum())
    if statistic < 1e-7 + 1e-14 * table.sizes.sum():
        statistic = 0.0
    method = method if table.sampled is None else "Rao-Scott " + method
    return Verdict("compliance", method, at_boundary(statistic, int(tested.sum())))


def stray_rates(table: Tabulation, *, evading: bool = False) -> list[StrayRate]:
    """The first domain's answers whose share is far out of range, the furthest first.

    Of yes and no, only yes. With `evading`, any number may give the evasive answer.
    """
    block = table.blocks[0]
    if evading and block.transitions.nuisance is None:
        block = Block(block.transitions.with_one_sayers(), block.counts)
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
    far = deviance / max(1.0, variances_of(table)[2][0, 0]) > limit
    return [
        StrayRate(
            None if pooled else int(group),
            int(answer),
            *(float(part[group, answer] / sizes[group, 0]) for part in (counts, least, most)),
        )
        for group, answer in np.argwhere(far)[np.argsort(-deviance[far])]
    ]
