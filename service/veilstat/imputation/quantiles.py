"""Quantiles of an imputed variable, by inverting its pooled distribution function.

The interval is Woodruff's (1952): that of the share at or below the quantile, mapped back. A copy's
own quantile of heaped values jumps from heap to heap, which no combining rule allows for.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from veilstat.imputation.estimators import Estimates, means
from veilstat.imputation.family import Values
from veilstat.imputation.pooling import Pooled
from veilstat.numerics.arrays import Floats
from veilstat.numerics.student import quantile
from veilstat.survey.sample import Sample

# Past this many distinct values, further ones are rounded up to the next.
_MOST_POINTS = 200_000


@dataclass(frozen=True)
class Quantiles:
    pooled: Pooled
    """On the variable's scale, with the interval's width over 2t as the standard error."""
    lower: Floats
    upper: Floats


def pooled_quantiles(
    batches: Callable[[], Iterable[Values]],
    sample: Sample,
    probabilities: Floats,
    pool: Callable[[Estimates], Pooled],
    level: float,
) -> Quantiles:
    """`batches` gives the copies (copies, rows), a few at a time, each time that it is called."""
    points, shares = _distribution(batches, sample.weights)

    def inverse(at: Floats) -> Values:
        places = np.searchsorted(shares, np.nan_to_num(at) - 1e-12)
        return points[np.minimum(places, len(points) - 1)]

    found = inverse(probabilities)
    below = pool(
        Estimates.stacked(
            Estimates.side_by_side([means(copies <= each, sample) for each in found])
            for copies in batches()
        )
    )
    reach = quantile(level, below.df) * below.se
    lower, upper = (
        np.where(np.isnan(reach), np.nan, _as_written(inverse(probabilities + side * reach)))
        for side in (-1, 1)
    )
    slope = (upper - lower) / np.where(reach > 0, 2 * reach, np.inf)
    pooled = replace(
        below,
        estimate=_as_written(found),
        variance=below.variance * slope**2,
        within=below.within * slope**2,
        between=below.between * slope**2,
        within_nests=None if below.within_nests is None else below.within_nests * slope**2,
        mcse=below.mcse * slope,
        se_mcse=below.se_mcse * slope,
    )
    return Quantiles(pooled, lower, upper)


def _distribution(
    batches: Callable[[], Iterable[Values]], weights: Floats
) -> tuple[Values, Floats]:
    """The distinct values of all copies, and the weighted share at or below each."""
    points = None
    for copies in batches():
        if points is None:
            points = np.unique(copies)
        else:
            points = np.union1d(points, copies if len(points) < _MOST_POINTS else copies.max())
    assert points is not None
    totals = np.zeros(len(points))
    for copies in batches():
        places = np.searchsorted(points, copies).ravel()
        totals += np.bincount(places, np.tile(weights, len(copies)), len(points))
    return points, totals.cumsum() / totals.sum()


def _as_written(values: Values) -> Floats:
    """Single precision's 0.7 is 0.7 in the files, and not 0.699999988."""
    return values.astype(str).astype(float)
