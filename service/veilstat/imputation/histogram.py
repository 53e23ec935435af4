"""Bins for comparing distributions, none of which holds under five real values."""

import numpy as np

from veilstat.imputation.family import Values
from veilstat.imputation.observations import FEWEST_DONORS
from veilstat.numerics.arrays import Floats

_COUNT_STARTS = np.array(
    [*range(7), 8, 10, 15, 20, 30, 50, 75]
    + [step * 10**power for power in range(2, 7) for step in (1, 2, 3, 5)],
    float,
)
_MOST_BINS = 20


def bin_starts(values: Floats, *, is_count: bool) -> Floats:
    """The smallest value of each bin. The first bin starts at 0 for counts, and else at -inf."""
    ranked = np.sort(values)
    candidates = _COUNT_STARTS if is_count else _round_starts(ranked)
    starts, filled = [0.0 if is_count else -np.inf], 0
    for start, reached in zip(candidates, np.searchsorted(ranked, candidates), strict=True):
        if min(reached - filled, len(values) - reached) >= FEWEST_DONORS:
            starts.append(float(start))
            filled = reached
    return np.array(starts)


def _round_starts(ranked: Floats) -> Floats:
    """The values that five share if they are few, and else multiples of 1, 2 or 5 units."""
    distinct, holders = np.unique(ranked, return_counts=True)
    if len(distinct) <= _MOST_BINS:
        return distinct[holders >= FEWEST_DONORS]
    low, high = ranked[FEWEST_DONORS - 1], ranked[-FEWEST_DONORS]
    least = (high - low) / _MOST_BINS or 1.0
    power = int(np.floor(np.log10(least)))
    step = next(each * 10.0**power for each in (1, 2, 5, 10) if each * 10.0**power >= least)
    return np.round(np.arange(np.floor(low / step), high / step + 1) * step, -power)


def bin_shares(values: Values, weights: Floats, starts: Floats) -> Floats:
    """(bins,): the weighted share of `values` (copies, rows) in each bin."""
    # Python's floats take on the values' own precision, in which a start may be a value exactly.
    reaching = [(values >= x).sum(axis=0, dtype=np.uint16) @ weights for x in starts[1:].tolist()]
    return np.asarray(-np.diff([1, *np.divide(reaching, len(values) * weights.sum()), 0]))
