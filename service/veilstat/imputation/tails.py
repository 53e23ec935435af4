"""The share that reaches a threshold which lies beyond every copy.

Each end's five values were blurred to their mean, so real values may lie beyond it. The copies then
show a share of 0 or 1 with no variance, though they only bound it.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from veilstat.imputation.estimators import Estimates, means
from veilstat.imputation.family import Values
from veilstat.imputation.pooling import Pooled
from veilstat.numerics.arrays import Floats
from veilstat.survey.sample import Sample


def bounded_share(
    share: Pooled,
    batches: Callable[[], Iterable[Values]],
    sample: Sample,
    pool: Callable[[Estimates], Pooled],
    level: float,
) -> tuple[Pooled, tuple[Floats, Floats]]:
    """A `share` of 0 or 1, with no standard error, and its interval.

    No more respondents can lie beyond the threshold than have the copies' last value before it.
    """
    is_above = share.estimate[0] == 0
    ends = np.array([(copies.min(), copies.max()) for copies in batches()])
    # Whole numbers are blurred to two neighbouring values.
    step = 0 if ends.dtype.kind == "f" else 1
    edge = ends.max().item() - step if is_above else ends.min().item() + step
    at_end = (copies >= edge if is_above else copies <= edge for copies in batches())
    bound = pool(Estimates.stacked(means(each, sample) for each in at_end)).interval(level)[1]
    interval = (share.estimate, bound) if is_above else (1 - bound, share.estimate)
    return replace(share, variance=np.full(1, np.nan)), interval
