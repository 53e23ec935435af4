"""Numbering the rows that are alike, and adding rows up by their numbers."""

from collections.abc import Sequence

import numpy as np

from veilstat.numerics.arrays import Floats, Ints

_FEW_VALUES = 4000
"""Under this, making a sparse matrix takes longer than the sums."""


def renumber(codes: Ints) -> tuple[Ints, Ints]:
    """Codes (rows,) of 0 or more as 0, 1, 2..., and the code that each new number stands for."""
    codes, highest = codes.astype(np.intp, copy=False), int(codes.max(initial=-1))
    if highest > 4 * codes.size:
        distinct, numbers = np.unique(codes, return_inverse=True)
        return numbers, distinct
    occurs = np.zeros(highest + 1, bool)
    occurs[codes] = True
    distinct = np.flatnonzero(occurs)
    return codes if len(distinct) == len(occurs) else (occurs.cumsum() - 1).take(codes), distinct


def one_of_each(numbers: Ints) -> Ints:
    """For each of the numbers 0, 1, 2... that `renumber` gave, a row that has it."""
    rows = np.empty(numbers.max(initial=-1) + 1, np.intp)
    rows[numbers] = np.arange(len(numbers))
    return rows


def distinct_rows(columns: Sequence[Ints] | Ints, rows: int) -> tuple[Ints, Ints]:
    """Number the distinct rows of some columns (rows,) of -1 or more, in sorted order.

    Gives each row's number, and for each number one row that has it.
    """
    numbers, bound = np.zeros(rows, dtype=np.int64), 1
    for column in columns:
        width = int(column.max(initial=0)) + 2
        if bound * width >= 2**62:
            numbers, bound = renumber(numbers)[0].astype(np.int64), rows
        numbers, bound = numbers * width + column + 1, bound * width
    renumbered = renumber(numbers)[0]
    return renumbered, one_of_each(renumbered)


def totals_by(values: Floats, codes: Ints, count: int, weights: Floats) -> Floats:
    """(count, p): the weighted sums of `values` (rows, p) by code, fastest if it is in C order."""
    if count == 1:
        return (weights @ values)[None]
    width = values.shape[1]
    if width == 1 or values.size < _FEW_VALUES:
        places = codes if width == 1 else (codes[:, None] * width + np.arange(width)).ravel()
        totals = np.bincount(places, (values * weights[:, None]).ravel(), count * width)
        return totals.astype(float, copy=False).reshape(count, width)
    from scipy.sparse import csc_array

    sums = csc_array((weights, codes, np.arange(len(codes) + 1)), shape=(count, len(codes)))
    return np.asarray(sums @ values)
