"""From an engine's arrays to a result's parts."""

from collections.abc import Iterable

import numpy as np

from veilstat.numerics.arrays import Floats
from veilstat_schemas.base import Estimate


def estimates(
    names: Iterable[str], values: Floats, errors: Floats, lower: Floats, upper: Floats
) -> list[Estimate]:
    """One for each name, from arrays (names,)."""
    rows = np.column_stack([values, errors, lower, upper]).tolist()
    return [
        Estimate(name=name, estimate=value, se=se, lower=low, upper=high)
        for name, (value, se, low, high) in zip(names, rows, strict=True)
    ]
