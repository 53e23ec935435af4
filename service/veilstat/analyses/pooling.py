"""Pooling estimates that were computed elsewhere."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from veilstat.analyses.context import Context
from veilstat.analyses.results import estimates
from veilstat.imputation import pooling
from veilstat.imputation.pooling import Inference, Pooled
from veilstat.numerics.arrays import Floats
from veilstat.tables.names import listed
from veilstat_schemas.base import Estimate, Notice
from veilstat_schemas.pooling import PooledEstimate, PoolingRequest, PoolingResult

_FEW_DEGREES_OF_FREEDOM = 2


def run(request: PoolingRequest, context: Context) -> PoolingResult:
    values, variances = _by_set(request.estimates), _by_set(request.variances)
    complete_df = request.complete_df or np.inf
    nests = None if request.nests is None else len(set(request.nests))
    if request.nests is not None and nests is not None:
        order = np.argsort(request.nests, kind="stable")
        pooled = pooling.reiter_2008(values[order], variances[order], nests).capped(complete_df)
    elif request.rule == "reiter_2003":
        pooled = pooling.reiter_2003(values, variances).capped(complete_df)
    else:
        pooled = pooling.rubin(values, variances, complete_df)
    names = request.names or [f"quantity {number + 1}" for number in range(values.shape[1])]
    return PoolingResult(
        rule=request.rule,
        level=request.level,
        sets=len(values),
        nests=nests,
        estimates=pooled_estimates(names, pooled, request.level),
        warnings=pooling_warnings(names, pooled),
    )


def _by_set(sets: Sequence[float | list[float]]) -> Floats:
    """(sets, quantities)"""
    numbers = chain.from_iterable(each if isinstance(each, list) else [each] for each in sets)
    return np.fromiter(numbers, float).reshape(len(sets), -1)


def estimates_of(names: Sequence[str], inference: Inference, level: float) -> list[Estimate]:
    return estimates(names, inference.estimate, inference.se, *inference.interval(level))


def pooled_estimates(
    names: Sequence[str], pooled: Pooled, level: float, group: str | None = None
) -> list[PooledEstimate]:
    lower, upper = pooled.interval(level)
    figures = {
        "estimate": pooled.estimate,
        "se": pooled.se,
        "lower": lower,
        "upper": upper,
        "df": pooled.df,
        "p_value": pooled.p_value,
        "within": pooled.within,
        "between": pooled.between,
        "within_nests": lower * np.nan if pooled.within_nests is None else pooled.within_nests,
    }
    rows = np.array(list(figures.values())).T.tolist()
    return [
        PooledEstimate(
            name=name, group=group, skewness=pooled.skewness, **dict(zip(figures, row, strict=True))
        )
        for name, row in zip(names, rows, strict=True)
    ]


def pooling_warnings(names: Sequence[str], pooled: Pooled) -> list[Notice]:
    checks = [
        (
            "variance_not_positive",
            np.zeros(len(names), bool) if pooled.fallback is None else pooled.fallback,
            "The two-stage variance was not positive for {}, so the variance between nests took "
            "its place. The interval errs on the wide side. More nests and copies make this rare.",
        ),
        (
            "few_degrees_of_freedom",
            pooled.df < _FEW_DEGREES_OF_FREEDOM,
            "There are under 2 degrees of freedom for {}, so the interval is very wide, or null. "
            "Use more completed sets, and check that the rule fits the way they were made.",
        ),
        (
            "no_variance",
            pooled.variance == 0,
            "Every set gives the same value with no variance for {}, so the interval has no width "
            "and a test has no meaning.",
        ),
    ]
    return [
        Notice(code=code, message=message.format(listed(np.array(names)[found].tolist())))
        for code, found, message in checks
        if found.any()
    ]
