"""What keeps a donor from deciding their own copies, under any family.

Extreme values are microaggregated, covariates are winsorised, and a donor of high leverage informs
only the overall distribution.
"""

from dataclasses import replace

import numpy as np

from veilstat.imputation.family import Problem
from veilstat.imputation.observations import FEWEST_DONORS, Observations
from veilstat.numerics.arrays import Bools, Floats

# Four donors who share a combination of covariates have a leverage of 1/4 each, less the ridge.
_MOST_LEVERAGE = 0.24
_RIDGE = 0.1
_MOST_ROUNDS = 10
# Times the fifth largest weight. Ordinary weights stay under it.
_HEAVIEST_WEIGHT = 3.0


def guarded(problem: Problem) -> Problem:
    """With the donors' values blurred, a lone huge weight trimmed, and all columns clipped.

    A level that under five donors have, or lack, becomes constant among the donors.
    """
    donors = problem.donors
    low, high = _fifth_from_each_end(donors.matrix)
    largest = np.maximum(donors.matrix.max(axis=0), problem.recipients.max(axis=0))
    rare = problem.indicators & ((high < largest) | (low == high))
    matrix = np.clip(donors.matrix, low, np.where(rare, low, high))
    recipients = np.clip(
        problem.recipients,
        np.where(problem.indicators, -np.inf, low),
        np.where(problem.indicators, np.inf, high),
    )
    heavy = _fifth_from_each_end(donors.sample.weights)[1]
    weights = np.minimum(donors.sample.weights, _HEAVIEST_WEIGHT * heavy)
    sample = replace(donors.sample, weights=weights).normalised()
    if problem.ordered:
        codes, ranks = np.unique(donors.values, return_inverse=True)
        values = codes[blurred(ranks.astype(float), weights).astype(np.intp)]
    else:
        values = blurred(donors.values, weights)
    safe = Observations(matrix, values, sample, donors.values)
    return replace(problem, donors=safe, recipients=recipients)


def _fifth_from_each_end(values: Floats) -> tuple[Floats, Floats]:
    places = FEWEST_DONORS - 1, len(values) - FEWEST_DONORS
    partitioned = np.partition(values, places, axis=0)
    return partitioned[places[0]].copy(), partitioned[places[1]].copy()


def blurred(values: Floats, weights: Floats) -> Floats:
    """Microaggregation (Defays and Nanopoulos, 1993) of ten or more `values` (rows,).

    The five highest become their mean, and so do the five lowest. Whole numbers stay whole and
    keep their total. Other values that under five donors share are averaged in runs of five.
    """
    order = np.argsort(values, kind="stable")
    ranked, weights = values[order], weights[order]
    is_whole = bool((ranked == np.round(ranked)).all())
    for end in slice(FEWEST_DONORS), slice(-FEWEST_DONORS, None):
        if np.ptp(ranked[end]):
            mean = np.average(ranked[end], weights=weights[end])
            spread = (np.round(mean * FEWEST_DONORS) + np.arange(FEWEST_DONORS)) // FEWEST_DONORS
            ranked[end] = spread if is_whole else mean
    if not is_whole:
        _average_runs(ranked, weights)
    result = np.empty_like(ranked)
    result[order] = ranked
    return result


def _average_runs(ranked: Floats, weights: Floats) -> None:
    """In place. Too few rare values for a run take the shared value below them."""
    _, place, holders = np.unique(ranked, return_inverse=True, return_counts=True)
    rare = np.flatnonzero(holders[place] < FEWEST_DONORS)
    if len(rare) < FEWEST_DONORS:
        for row in rare:
            ranked[row] = ranked[row - 1]
        return
    run = np.minimum(np.arange(len(rare)) // FEWEST_DONORS, len(rare) // FEWEST_DONORS - 1)
    means = np.bincount(run, (weights * ranked)[rare]) / np.bincount(run, weights[rare])
    ranked[rare] = means[run]


def leverage(matrix: Floats, weights: Floats) -> Floats:
    """(rows,): the diagonal of the weighted hat matrix of standardised columns, with a ridge."""
    products = (matrix.T * weights) @ matrix + _RIDGE * np.eye(matrix.shape[1])
    return np.asarray(weights * np.vecdot(matrix @ np.linalg.inv(products), matrix))


def without_lone_rows(matrix: Floats, weights: Floats) -> Floats:
    """`matrix` (rows, p), with average covariates for donors who stand alone in some direction."""
    limit = max(_MOST_LEVERAGE, 3 * matrix.shape[1] / len(matrix))
    lone: Bools = np.zeros(len(matrix), bool)
    for _ in range(_MOST_ROUNDS):
        found = (leverage(matrix, weights) > limit) & ~lone
        if not found.any():
            break
        lone |= found
        matrix = np.where(lone[:, None], matrix[~lone].mean(axis=0), matrix)
    return matrix
