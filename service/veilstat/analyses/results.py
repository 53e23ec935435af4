"""From an engine's arrays to a result's parts."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import numpy as np

from veilstat.inference.estimates import Estimates
from veilstat.numerics.arrays import Floats
from veilstat_schemas.base import Estimate

EstimateT = TypeVar("EstimateT", bound=Estimate)


def estimates(
    names: Iterable[str], values: Floats, errors: Floats, lower: Floats, upper: Floats
) -> list[Estimate]:
    """One for each name, from arrays (names,)."""
    keys = ({"name": name} for name in names)
    return keyed(Estimate, keys, Estimates(values, errors, lower, upper))


def keyed(
    kind: type[EstimateT], keys: Iterable[Mapping[str, Any]], found: Estimates
) -> list[EstimateT]:
    """One for each key, which holds the other fields, from arrays in that order."""
    rows = np.array([found.values, found.errors, found.lower, found.upper]).reshape(4, -1).T
    return [
        kind(**key, estimate=value, se=se, lower=lower, upper=upper)
        for key, (value, se, lower, upper) in zip(keys, rows.tolist(), strict=True)
    ]
