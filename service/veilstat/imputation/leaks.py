"""Whether a column is the sensitive variable in another form: a copy, transform or banding."""

import numpy as np
from scipy.special import gammaln

from veilstat.imputation.family import spread_rows
from veilstat.numerics.arrays import Categorical, Floats, Ints, Variable

# A copy with 4% of its rows changed reaches this. A normal predictor needs a correlation of 0.996.
_FUNCTION = 0.92
# With fewer rows than this ξ is noisy, so the threshold moves towards 1.
_AMPLE_ROWS = 150
# The log of the number of orders that the rows could have had, under which chance may explain one.
_LEAST_EVIDENCE = 14.0
_FEWEST_EQUAL, _MOST_ROWS = 6, 2000


class LeakTest:
    """Tries columns against the real `values` (rows,), overall and in each of the `groups`.

    The rows at the lowest value are left out, unless there are only two values. So a screener,
    which tells no more than who is above it, passes.
    """

    def __init__(self, values: Floats, groups: Ints) -> None:
        self._values = values
        known = np.flatnonzero(~np.isnan(values))
        distinct = np.unique(values[known])
        telling = known if len(distinct) <= 2 else known[values[known] > distinct[0]]
        # Ties must fall in an order that has nothing to do with the file's.
        telling = np.random.default_rng(0).permutation(telling)
        self._sets = [telling]
        if groups.max() > 0:
            self._sets += [telling[groups[telling] == each] for each in range(groups.max() + 1)]

    def gives_away(self, column: Variable) -> bool:
        numbers = column
        if isinstance(numbers, Categorical):
            numbers = np.where(numbers.codes < 0, np.nan, numbers.codes)
        for rows in self._sets:
            rows = rows[~np.isnan(numbers[rows])]
            rows = rows[spread_rows(len(rows), _MOST_ROWS)]
            if len(rows) and self._is_tied_to(numbers[rows], self._values[rows], column):
                return True
        return False

    def _is_tied_to(self, numbers: Floats, values: Floats, column: Variable) -> bool:
        distinct, codes, holders = np.unique(numbers, return_inverse=True, return_counts=True)
        if isinstance(column, Categorical):
            # Bands have no order of their own. Ordering a level for each row would prove nothing.
            if len(distinct) < 0.6 * len(codes):
                codes = np.argsort(np.argsort(np.bincount(codes, values) / holders))[codes]
        elif (
            len(distinct) > 2
            and len(codes) >= _FEWEST_EQUAL
            and _is_copy(numbers, values, distinct[holders.argmax()])
        ):
            return True
        if _either_is_function(codes, values):
            return True
        # A question that was put to part of the sample has one filler for everyone else.
        asked = numbers != distinct[holders.argmax()]
        return bool(holders.max() > 0.1 * len(codes)) and _either_is_function(
            codes[asked], values[asked]
        )


def _is_copy(numbers: Floats, values: Floats, commonest: float) -> bool:
    """In all but a few rows, and not just because both are mostly at one value."""
    equal = numbers == values
    return bool(min(equal.mean(), equal[numbers != commonest].mean()) >= _FUNCTION)


def _either_is_function(codes: Ints, values: Floats) -> bool:
    ranks = np.unique(values, return_inverse=True)[1]
    least = 1 - (1 - _FUNCTION) * min(1, len(codes) / _AMPLE_ROWS)
    return len(codes) > 0 and max(dependence(codes, ranks), dependence(ranks, codes)) >= least


def dependence(first: Ints, second: Ints) -> float:
    """Chatterjee's (2021) ξ, scaled so that it is 1 if `first` is a monotone function of `second`.

    It tends to 1 for any other function too, and is near 0 under independence. Both are codes from
    0 in rising order. With too few rows to tell a function from chance, it is 0.
    """
    rows, holders = len(first), np.bincount(first)
    if gammaln(rows + 1) - gammaln(holders + 1).sum() < _LEAST_EVIDENCE:
        return 0.0
    reached = holders.cumsum()
    ranks = reached[first[np.argsort(second, kind="stable")]]
    jumps, least = np.abs(np.diff(ranks)).sum(), np.ptp(ranks)
    at_least = rows - reached + holders
    by_chance = 2 * (holders * at_least * (rows - at_least)).sum() / rows
    return float(1 - (jumps - least) / (by_chance - least))
