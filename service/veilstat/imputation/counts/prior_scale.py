"""The scale of the covariates on which a prior of N(0, 1) means the same for every coefficient."""

import numpy as np

from veilstat.numerics.arrays import Floats
from veilstat.numerics.model_matrix import Coding
from veilstat.numerics.scaling import Scaling, standardise


def to_prior_scale(matrix: Floats, coding: Coding) -> Scaling:
    """Rescale `matrix` (rows, p), which has no constant column but the intercept, in place.

    Levels stay 0 and 1, and numbers get a standard deviation of 1. Dividing by the standard
    deviation of a column that is mostly 0 would give its few rows a huge prior, so a number with
    two values gets a range of 1, and a level's own slope is scaled on that level's rows alone.
    """
    has_level = np.array([any(f.level is not None for f in c.factors) for c in coding.columns])
    scaling = standardise(matrix, leave=has_level)
    for column in np.flatnonzero(~has_level)[1:]:
        values = matrix[:, column]
        low, high = values.min(), values.max()
        if ((values == low) | (values == high)).all():
            values /= high - low
            scaling.transform[column] /= high - low

    places = {frozenset(column.factors): place for place, column in enumerate(coding.columns)}
    for column in np.flatnonzero(has_level & ~coding.indicators):
        values, factors = matrix[:, column], frozenset(coding.columns[column].factors)
        levels = frozenset(factor for factor in factors if factor.level is not None)
        indicator, number = places.get(levels), places.get(factors - levels)
        if indicator is None or number is None:
            scale = 1 / np.sqrt(np.mean(values[values != 0] ** 2))
        else:
            scale = scaling.transform[number, number]
            values -= scaling.centre[number] * matrix[:, indicator]
            scaling.transform[indicator, column] = -scaling.centre[number] * scale
        values *= scale
        scaling.transform[column, column] = scale
    return scaling
