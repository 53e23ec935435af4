"""Choosing the few kept columns that inform a model.

A model with a term for each of many columns would fit each donor, and give their values back. So
the columns are ranked by their association with what the covariates leave unexplained, as in sure
independence screening (Fan and Lv, 2008), and enter while there are 50 donors for each term.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from veilstat.imputation.observations import FEWEST_DONORS
from veilstat.numerics.arrays import Categorical, Floats, Ints, Variable

DONORS_PER_TERM = 50
MOST_TERMS = 30
# For a term that shows no association, and so adds only to the risk.
_DONORS_PER_IDLE_TERM = 200
# How many columns of pure noise are expected to pass, however many are tried.
_FALSE_PASSES = 0.2


@dataclass(frozen=True)
class Donors:
    """One group's."""

    rows: Ints
    """Their places in the survey."""
    residuals: Floats
    """Of their values' ranks, given the covariates, with mean 0 and variance 1."""

    @classmethod
    def of(cls, rows: Ints, values: Floats, matrix: Floats) -> "Donors":
        ranks = _midranks(values)
        residuals = ranks - matrix @ np.linalg.lstsq(matrix, ranks)[0]
        return cls(rows, residuals / max(residuals.std(), 1e-9))


@dataclass(frozen=True)
class Screened:
    chosen: list[list[str]]
    """For each group, with the strongest first."""
    ranked: list[str]
    """All columns but the identifiers, likewise."""


def screen(
    columns: Mapping[str, Variable], groups: Sequence[Donors], unasked: str | None = None
) -> Screened:
    """Those that beat chance enter first. The others enter only if they are very few.

    The `unasked` column enters only if it beats chance.
    """
    tests = {
        name: np.array([_association(column[each.rows], each.residuals) for each in groups])
        for name, column in columns.items()
        if not is_identifier(column)
    }
    totals = {name: each.sum(axis=0) for name, each in tests.items()}
    p_values = {name: chdtrc(df, total) if df else 1.0 for name, (total, df) in totals.items()}
    ranked = sorted(tests, key=lambda name: (p_values[name], -totals[name][0]))
    tried = [name for name in ranked if totals[name][1]]
    passing = {name for name in tried if p_values[name] * len(tried) < _FALSE_PASSES}
    tried = [name for name in tried if name in passing or name != unasked]
    chosen = []
    for place, group in enumerate(groups):
        room = float(min(len(group.rows) // DONORS_PER_TERM, MOST_TERMS))
        terms = {name: tests[name][place, 1] for name in tried}
        idle = sum(terms[name] for name in tried if name not in passing and terms[name] <= room)
        takes_all = idle <= max(1, len(group.rows) // _DONORS_PER_IDLE_TERM)
        own = []
        for name in tried:
            if (takes_all or name in passing) and terms[name] <= room:
                own.append(name)
                room -= terms[name]
        chosen.append(own)
    return Screened(chosen, ranked)


def is_identifier(column: Variable) -> bool:
    """Texts that few rows share, or distinct whole numbers that are dense or of one length."""
    if isinstance(column, Categorical):
        holders = np.bincount(column.codes[column.codes >= 0])
        return bool(2 * holders[holders < FEWEST_DONORS].sum() > holders.sum())
    numbers = column[~np.isnan(column)]
    if not len(numbers) or (numbers != np.round(numbers)).any():
        return False
    low, high = numbers.min(), numbers.max()
    is_like_codes = high - low < 10 * len(numbers) or 0 < high < 10 * low
    return bool(is_like_codes and len(np.unique(numbers)) == len(numbers))


def _association(column: Variable, residuals: Floats) -> tuple[float, int]:
    """The score test's χ² and its degrees of freedom, which are the terms that the column needs."""
    if isinstance(column, Categorical):
        return _between_levels(column.codes + 1, residuals)
    missing = np.isnan(column)
    statistic, terms = _between_levels(missing.astype(np.intp), residuals)
    numbers = column[~missing]
    if len(numbers) < 2 * FEWEST_DONORS:
        return statistic, terms
    ends = np.sort(numbers)[[FEWEST_DONORS - 1, -FEWEST_DONORS]]
    if ends[0] == ends[1]:
        return statistic, terms
    numbers = (np.clip(numbers, *ends) - ends[0]) / np.ptp(ends)
    numbers -= numbers.mean()
    return statistic + float(numbers @ residuals[~missing]) ** 2 / (numbers @ numbers), terms + 1


def _between_levels(codes: Ints, residuals: Floats) -> tuple[float, int]:
    holders, sums = np.bincount(codes), np.bincount(codes, residuals)
    common = holders >= FEWEST_DONORS
    if np.count_nonzero(common) < 2:
        return 0.0, 0
    return float(np.sum(sums[common] ** 2 / holders[common])), int(np.count_nonzero(common)) - 1


def _midranks(values: Floats) -> Floats:
    _, places, holders = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((holders.cumsum() - holders / 2)[places] / len(values))
