"""Pooling estimates that were computed elsewhere, and what all pooled results are made of."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from veilstat.analyses.context import Context
from veilstat.analyses.results import estimates
from veilstat.imputation.pooling import Inference, Pooled, pool
from veilstat.imputation.wald import WaldTest, wald_test
from veilstat.notices import Entry
from veilstat.notices import imputation as entries
from veilstat.numerics.arrays import Bools, Floats
from veilstat.tables.names import listed
from veilstat_schemas.base import Estimate, Notice
from veilstat_schemas.pooling import JointTest, PooledEstimate, PoolingRequest, PoolingResult

Found = Iterator[tuple[Entry, Sequence[str]]]
"""Warnings, each with the places where it applies, if any."""

_FEW_DEGREES_OF_FREEDOM = 2
_NOISY_ERROR = 0.1


def run(request: PoolingRequest, context: Context) -> PoolingResult:
    values, covariances = _by_set(request.estimates), np.array(request.covariances or [])
    if request.covariances is not None:
        variances = np.diagonal(covariances, axis1=1, axis2=2)
    elif request.standard_errors is not None:
        variances = _by_set(request.standard_errors) ** 2
    else:
        variances = _by_set(request.variances or [])
    complete_df, nests = request.complete_df or np.inf, len(set(request.nests or []))
    order = np.argsort(request.nests or range(len(values)), kind="stable")
    values = values[order]
    pooled = pool(values, variances[order], request.rule, nests, complete_df)
    names = request.names or [f"quantity {number + 1}" for number in range(values.shape[1])]
    tests = []
    for tested in request.tests:
        chosen = np.isin(names, tested)
        within = covariances.mean(axis=0)[np.ix_(chosen, chosen)]
        found = wald_test(
            values[:, chosen], (within + within.T) / 2, request.rule, nests, complete_df
        )
        tests.append(joint_test(", ".join(tested), found))
    return PoolingResult(
        rule=request.rule,
        level=request.level,
        sets=len(values),
        nests=nests or None,
        estimates=pooled_estimates(names, pooled, request.level),
        tests=tests,
        warnings=raised([*pooling_warnings(names, pooled), *warnings_of_tests(tests)]),
    )


def _by_set(sets: Sequence[float | list[float]]) -> Floats:
    """(sets, quantities)"""
    numbers = chain.from_iterable(each if isinstance(each, list) else [each] for each in sets)
    return np.fromiter(numbers, float).reshape(len(sets), -1)


def estimates_of(names: Sequence[str], inference: Inference, level: float) -> list[Estimate]:
    return estimates(names, inference.estimate, inference.se, *inference.interval(level))


def pooled_estimates(
    names: Sequence[str],
    pooled: Pooled,
    level: float,
    group: str | None = None,
    interval: tuple[Floats, Floats] | None = None,
) -> list[PooledEstimate]:
    lower, upper = interval or pooled.interval(level)
    figures = {
        "estimate": pooled.estimate,
        "se": pooled.se,
        "lower": lower,
        "upper": upper,
        "df": pooled.df,
        "p_value": np.where(pooled.variance > 0, pooled.p_value, np.nan),
        "within": pooled.within,
        "between": pooled.between,
        "within_nests": lower * np.nan if pooled.within_nests is None else pooled.within_nests,
        "mcse": pooled.mcse,
        "se_mcse": pooled.se_mcse,
    }
    rows = np.array(list(figures.values())).T.tolist()
    return [
        PooledEstimate(
            name=name, group=group, skewness=pooled.skewness, **dict(zip(figures, row, strict=True))
        )
        for name, row in zip(names, rows, strict=True)
    ]


def joint_test(name: str, test: WaldTest, group: str | None = None) -> JointTest:
    return JointTest(
        name=name,
        group=group,
        statistic=test.statistic,
        df=test.df,
        denominator_df=test.denominator_df,
        p_value=test.p_value,
    )


def raised(found: Iterable[tuple[Entry, Sequence[str]]]) -> list[Notice]:
    """One warning for each entry that has places."""
    gathered: dict[Entry, list[str]] = {}
    for entry, places in found:
        gathered.setdefault(entry, []).extend(places)
    return [entry(places=listed(places)) for entry, places in gathered.items() if places]


def pooling_warnings(names: Sequence[str], pooled: Pooled) -> Found:
    if pooled.fallback is not None:
        yield entries.VARIANCE_NOT_POSITIVE, _where(names, pooled.fallback)
    yield entries.FEW_DEGREES_OF_FREEDOM, _where(names, pooled.df < _FEW_DEGREES_OF_FREEDOM)
    yield entries.NO_VARIANCE, _where(names, pooled.variance == 0)


def warnings_of_own_copies(names: Sequence[str], pooled: Pooled) -> Found:
    """Where veilstat drew the copies, and so can draw more."""
    yield from pooling_warnings(names, pooled)
    yield entries.MONTE_CARLO_ERROR, _where(names, pooled.se_mcse > _NOISY_ERROR * pooled.se)


def warnings_of_tests(tests: Sequence[JointTest]) -> Found:
    yield entries.TEST_UNDEFINED, [each.name for each in tests if each.p_value is None]


def _where(names: Sequence[str], chosen: Bools) -> list[str]:
    return [name for name, is_chosen in zip(names, chosen, strict=True) if is_chosen]
