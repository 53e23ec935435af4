"""Information loss: what an analyst gives up by using the perturbed count."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import expit, ndtri

from veilstat.imputation.family import Values, spread_rows
from veilstat.imputation.likelihoods import Logistic
from veilstat.imputation.patterns import Patterns
from veilstat.imputation.posterior import Posterior
from veilstat.numerics.arrays import Floats
from veilstat.numerics.scaling import find_dependencies, standardise

PMSE_COPIES = 5
_MOST_PMSE_ROWS = 10_000
# With more covariate columns than this, their products with each other are left out.
_MOST_CROSSED_COLUMNS = 10


@dataclass(frozen=True)
class Distinguishability:
    """Each is (copies,)."""

    pmse: Floats
    ratio: Floats
    specks: Floats


def interval_overlap(
    first: Floats, first_se: Floats, second: Floats, second_se: Floats, level: float
) -> Floats:
    """Karr's measure: the share of each normal interval that the two have in common, averaged."""
    one, two = (ndtri(0.5 + level / 2) * se for se in (first_se, second_se))
    common = np.minimum(first + one, second + two) - np.maximum(first - one, second - two)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray((common / one + common / two) / 4)


def distinguishability(matrix: Floats, real: Floats, copies: Values) -> Distinguishability:
    """Stack the real rows on each copy's, and predict which is which (Snoke and others, 2018).

    The logistic model has the count, the columns of `matrix` (rows, p), and products of pairs.
    """
    rows = spread_rows(len(real), _MOST_PMSE_ROWS)
    matrix, real = matrix[rows], real[rows]
    shared = list(matrix.T)
    if matrix.shape[1] - 1 <= _MOST_CROSSED_COLUMNS:
        shared += [first * second for first, second in combinations(matrix.T[1:], 2)]
    fixed = _independent(np.column_stack(shared))
    synthetic = np.repeat([0.0, 1.0], len(rows))
    measures = []
    for copy in copies:
        counts = np.concatenate([real, copy[rows]])
        varying = np.tile(matrix, (2, 1)) * (counts - counts.mean())[:, None]
        stacked = _independent(np.hstack([np.tile(fixed, (2, 1)), varying]))
        likelihood = Logistic(Patterns.each_row(stacked), synthetic, np.ones(len(stacked)))
        scores = expit(stacked @ Posterior.flat(likelihood).mode.parameters).round(12)
        pmse = np.mean((scores - 0.5) ** 2)
        expected = max(stacked.shape[1] - fixed.shape[1], 1) / (4 * len(stacked))
        measures.append((pmse, pmse / expected, _largest_gap(*np.split(scores, 2))))
    return Distinguishability(*np.array(measures).T)


def _independent(matrix: Floats) -> Floats:
    matrix = np.asfortranarray(matrix)
    standardise(matrix)
    return np.delete(matrix, [found.column for found in find_dependencies(matrix)], axis=1)


def _largest_gap(first: Floats, second: Floats) -> float:
    """The Kolmogorov-Smirnov distance between two samples of one size."""
    points = np.sort(np.concatenate([first, second]))
    one, two = (np.searchsorted(np.sort(each), points, side="right") for each in (first, second))
    return float(np.abs(one - two).max() / len(first))
