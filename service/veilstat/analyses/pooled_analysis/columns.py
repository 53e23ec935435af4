"""The columns that an analysis names, and whether the copies can speak of them."""

from dataclasses import dataclass

import numpy as np

from veilstat.errors import InputError
from veilstat.imputation.stored import Imputed, Manifest, Stored
from veilstat.numerics.arrays import Bools, Categorical, Floats, Variable
from veilstat.numerics.model_matrix import term_name
from veilstat.tables.names import listed, quoted
from veilstat.tables.rows import RowTally
from veilstat_schemas.base import Notice
from veilstat_schemas.data import RowCount
from veilstat_schemas.pooled_analysis import PooledAnalysisRequest
from veilstat_schemas.terms import categorical_in, columns_in, terms_of

_ADD_COVARIATE = "Impute again with that column among the `covariates`."


@dataclass(frozen=True)
class Columns:
    """Arrays are (rows,) over all imputed rows, of which `kept` have every value."""

    imputed: Imputed
    imputed_name: str
    outcome: Floats | None
    """None where the imputed count is the outcome."""
    predictors: dict[str, Variable]
    """Without the imputed count."""
    groups: Categorical | None
    kept: Bools
    tally: RowCount
    warnings: list[Notice]


def read_columns(stored: Stored, request: PooledAnalysisRequest) -> Columns:
    manifest = stored.manifest
    predictors = columns_in(request.predictors, "predictors")
    named = {"/outcome": request.outcome} | predictors | ({"/by": request.by} if request.by else {})
    _require_known(named, stored)
    name = _the_imputed(named, manifest, request)
    imputed = manifest.imputed[manifest.imputed_names.index(name)]
    others = {pointer: each for pointer, each in named.items() if each != name}
    warnings = _outside_the_model(others, manifest, imputed)

    columns = {each: stored.column(each) for each in others.values()}
    tally = RowTally(stored.rows)
    tally.drop_missing(columns)
    categories = {*categorical_in(request.predictors), request.by}
    recast = [x for x in columns if x in categories and not isinstance(columns[x], Categorical)]
    warnings += _unmodelled_terms(request, manifest, name, recast)
    declared = categorical_in(request.predictors)
    return Columns(
        imputed,
        name,
        _outcome(request, columns.get(request.outcome), tally.kept),
        {
            each: _as_categories(columns[each]) if each in declared else columns[each]
            for each in predictors.values()
            if each != name
        },
        _as_categories(columns[request.by]) if request.by else None,
        tally.kept,
        tally.count(),
        warnings,
    )


def _require_known(named: dict[str, str], stored: Stored) -> None:
    available = [*stored.manifest.imputed_names, *stored.names]
    for pointer, name in named.items():
        if name not in available:
            raise InputError(
                "unknown_column",
                f"The imputation has no column {quoted([name])}. It has {quoted(available)}.",
                "Name one of those. To study another column, impute again with it among the "
                "`covariates`.",
                pointer,
            )


def _the_imputed(named: dict[str, str], manifest: Manifest, request: PooledAnalysisRequest) -> str:
    used = set(named.values()) & set(manifest.imputed_names)
    if len(used) != 1:
        raise InputError(
            "one_imputed_column",
            f"An analysis uses exactly one imputed column, and this uses {len(used)}.",
            f"Name one of {quoted(manifest.imputed_names)}, as the outcome or as a predictor.",
            "/outcome",
        )
    name = used.pop()
    if name == request.by or name in categorical_in(request.predictors):
        raise InputError(
            "imputed_as_categories",
            "The imputed count cannot be used as categories, which would differ from copy to copy.",
            "Use it as a number, or as an outcome with `at_least`.",
            "/by" if name == request.by else "/predictors",
        )
    return name


def _outside_the_model(named: dict[str, str], manifest: Manifest, imputed: Imputed) -> list[Notice]:
    modelled = {manifest.by, *(name for term in manifest.terms for name in term)}
    outside = {pointer: name for pointer, name in named.items() if name not in modelled}
    if not outside:
        return []
    names = quoted(list(outside.values()))
    if not (manifest.conditional and imputed == "corrected"):
        raise InputError(
            "outside_the_model",
            f"The {imputed} count was drawn without regard to {names}, so an analysis against it "
            "would find a false zero.",
            _ADD_COVARIATE,
            next(iter(outside)),
        )
    message = (
        f"The corrected count is related to {names} only through the reported count and the "
        "assumed correlation, so that association is weakened."
    )
    return [Notice(code="weakened_association", message=f"{message} {_ADD_COVARIATE}")]


def _unmodelled_terms(
    request: PooledAnalysisRequest, manifest: Manifest, imputed: str, recast: list[str]
) -> list[Notice]:
    """A power or interaction that the imputation's models lacked is missing from the copies too."""
    asked = [()] * (request.outcome == imputed) + [
        term if request.outcome == imputed else (request.outcome, *term)
        for term in terms_of(request.predictors)
        if request.outcome == imputed or imputed in term
    ]
    modelled = [[], *map(sorted, manifest.terms)]
    lacking = [f"the categories of {name}" for name in recast]
    for term in asked:
        factors = [x for x in (*term, request.by) if x and x not in (imputed, manifest.by)]
        if len(factors) > 1 and sorted(factors) not in modelled:
            lacking.append(term_name(tuple(factors)))
    if not lacking:
        return []
    message = (
        f"The imputation's models had no term for {listed(lacking)}, so the copies show only what "
        "the other terms imply. To study it, impute again with that term among the `covariates`."
    )
    return [Notice(code="term_not_in_model", message=message)]


def _as_categories(column: Variable) -> Categorical:
    if isinstance(column, Categorical):
        return column
    distinct, codes = np.unique(column, return_inverse=True)
    levels = tuple(repr(number).removesuffix(".0") for number in distinct.tolist())
    return Categorical(codes, levels)


def _outcome(request: PooledAnalysisRequest, column: Variable | None, kept: Bools) -> Floats | None:
    """As numbers, before `at_least` is applied."""
    if column is not None and request.outcome_level is not None:
        categories, level = _as_categories(column), str(request.outcome_level)
        if level not in categories.levels:
            raise InputError(
                "unknown_level",
                "The outcome has no such level.",
                "Name a level that occurs, spelled as in the release.",
                "/outcome_level",
            )
        return np.equal(categories.codes, categories.levels.index(level)).astype(float)
    if isinstance(column, Categorical) or request.outcome_level is not None:
        raise InputError(
            "outcome_type",
            "An outcome of categories needs `outcome_level`, and the imputed count takes none.",
            "Name the level that counts as 1. For a number, use `at_least`.",
            "/outcome_level",
        )
    if request.at_least is not None:
        return column
    if request.model == "logistic" and (column is None or not np.isin(column[kept], (0, 1)).all()):
        raise InputError(
            "outcome_type",
            "A logistic regression needs an outcome of 0 and 1.",
            "Say with `at_least` or `outcome_level` what counts as 1.",
            "/outcome",
        )
    if column is not None:
        lowest = 0 if request.model == "poisson" else -1e15
        if not ((column[kept] >= lowest) & (column[kept] <= 1e15)).all():
            raise InputError(
                "outcome_type",
                "The outcome has values beyond 1e15, or for a Poisson regression below 0.",
                "Use a linear model, or other units.",
                "/outcome",
            )
    return column
