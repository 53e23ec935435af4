"""The columns that an analysis names, and whether the copies can speak of them."""

from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from veilstat.analyses.pooling import Found, raised
from veilstat.analyses.rare_levels import pool_rare_levels
from veilstat.errors import InputError
from veilstat.notices import imputation as entries
from veilstat.numerics.arrays import Bools, Categorical, Floats, Variable
from veilstat.numerics.model_matrix import term_name
from veilstat.releases.legend import Legend
from veilstat.releases.stored import Imputed, Manifest, Stored
from veilstat.tables.cells import from_numbers
from veilstat.tables.column import number_name
from veilstat.tables.filters import Filter
from veilstat.tables.names import quoted
from veilstat.tables.rows import RowTally
from veilstat.tables.values import Values, number_of
from veilstat_schemas.base import Notice, json_pointer
from veilstat_schemas.data import RowCount
from veilstat_schemas.pooled_analysis import PooledAnalysisRequest
from veilstat_schemas.terms import categorical_in, columns_in, references_of, terms_of


@dataclass(frozen=True)
class Columns:
    """Arrays are (rows,) over all imputed rows, of which `kept` have every value."""

    imputed: Imputed
    imputed_name: str
    outcome: Floats | None
    """None where the imputed variable is the outcome."""
    level_code: float | None
    """The imputed variable's value that counts as 1, where the request names a level of it."""
    limits: tuple[float, float]
    """Of the imputed variable's mean."""
    predictors: dict[str, Variable]
    """Without the imputed variable."""
    references: dict[str, str]
    groups: Categorical | None
    kept: Bools
    tally: RowCount
    warnings: list[Notice]


def read_columns(stored: Stored, request: PooledAnalysisRequest) -> Columns:
    manifest = stored.manifest
    predictors = columns_in(request.predictors, "predictors")
    named = {"/outcome": request.outcome} | predictors | ({"/by": request.by} if request.by else {})
    filtered = {json_pointer("where", each): each for each in request.where}
    _require_known(named | filtered, stored)
    _refuse_imputed(filtered, manifest)
    name = _the_imputed(named, manifest, request)
    imputed = manifest.imputed[manifest.imputed_names.index(name)]
    others = {pointer: each for pointer, each in named.items() if each != name}
    found = list(_outside_the_model(others | filtered, manifest, imputed))

    columns = {each: stored.column(each) for each in others.values()}
    tally = RowTally(stored.rows)
    where = Filter.of(request.where, "/where", lambda each: [_as_values(stored, each)])
    tally.keep(where)
    tally.drop_missing(columns)
    rows, categories = tally.count(), {*categorical_in(request.predictors), request.by}
    recast = [x for x in columns if x in categories and _has_many_values(columns[x])]
    found += _unmodelled_terms(request, manifest, name, recast)
    warnings = where.warnings + raised(found)
    references, named_levels = references_of(request.predictors), {}
    for pointer, each in others.items():
        if pointer != "/outcome" and (each in categories or isinstance(columns[each], Categorical)):
            levels = _as_categories(columns[each], stored.legend(each))
            used = Categorical(np.where(tally.kept, levels.codes, -1), levels.levels)
            pooled = pool_rare_levels(used, each, pointer)
            named_levels[each] = pooled.categories
            warnings += pooled.warnings
            if each in references:
                references[each] = pooled.renamed.get(references[each], references[each])
    outcome, level_code = None, None
    if request.outcome == name:
        level_code = _imputed_outcome(request, manifest, stored.legend(name))
    else:
        legend = stored.legend(request.outcome)
        outcome = _outcome(request, columns[request.outcome], legend, tally.kept)
    low, high = manifest.limits
    return Columns(
        imputed,
        name,
        outcome,
        level_code,
        (-np.inf if low is None else low, np.inf if high is None else high),
        {x: named_levels.get(x, columns[x]) for x in predictors.values() if x != name},
        references,
        named_levels[request.by] if request.by else None,
        tally.kept,
        rows,
        warnings,
    )


def _has_many_values(column: Variable) -> bool:
    """Whether its categories say more than a straight line does."""
    return not isinstance(column, Categorical) and len(np.unique(column[~np.isnan(column)])) > 2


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


def _refuse_imputed(filtered: dict[str, str], manifest: Manifest) -> None:
    for pointer, name in filtered.items():
        if name in manifest.imputed_names:
            raise InputError(
                "imputed_as_categories",
                "The imputed variable cannot choose the rows, as it differs from copy to copy.",
                "Filter on released columns. For a share, use the outcome with `at_least`.",
                pointer,
            )


def _as_values(stored: Stored, name: str) -> Values:
    """A released column, in which a code finds a number, a text or a label as in the upload."""
    column, legend = stored.column(name), stored.legend(name)
    if isinstance(column, Categorical):
        codes, numbers = dict(legend.codes), [*map(number_of, column.levels), np.nan]
        numbers = [codes.get(place, number) for place, number in enumerate(numbers)]
        return replace(Values.of_levels(column.codes, column.levels), numbers=np.array(numbers))
    labels = {number_name(code): text for code, text in legend.texts or legend.value_labels}
    values = Values.of(replace(from_numbers(column), labels=labels))
    coded = np.where(values.present, legend.coded(values.numbers), np.nan)
    return replace(values, numbers=coded)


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
            "The imputed variable cannot be used as categories, which differ from copy to copy.",
            "Use it as a number, or as an outcome with `at_least` or `outcome_level`.",
            "/by" if name == request.by else "/predictors",
        )
    return name


def _outside_the_model(named: dict[str, str], manifest: Manifest, imputed: Imputed) -> Found:
    partly = manifest.partly_informed_by.get(imputed, [])
    modelled = manifest.informing(imputed).union(partly)
    outside = {pointer: name for pointer, name in named.items() if name not in modelled}
    if outside and not (manifest.conditional and imputed == "corrected"):
        raise InputError(
            "outside_the_model",
            f"The {imputed} values were drawn without regard to {quoted(list(outside.values()))}, "
            "so an analysis against it could find a false zero.",
            "Impute again with that column among the `covariates`. For the corrected values, the "
            "validation survey needs it too.",
            next(iter(outside)),
        )
    yield entries.WEAKENED_BY_REPORT, list(dict.fromkeys(outside.values()))
    yield (
        entries.WEAKENED_IN_GROUPS,
        [name for name in dict.fromkeys(named.values()) if name in partly],
    )


def _unmodelled_terms(
    request: PooledAnalysisRequest, manifest: Manifest, imputed: str, recast: list[str]
) -> Found:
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
        factors += [x for x in request.where if x not in (*factors, manifest.by)]
        if len(factors) > 1 and sorted(factors) not in modelled:
            lacking.append(term_name(tuple(factors)))
    yield entries.TERM_NOT_IN_MODEL, lacking


def _as_categories(column: Variable, legend: Legend) -> Categorical:
    """With the levels that the CSV file has."""
    if isinstance(column, Categorical):
        return column
    distinct, codes = np.unique(column, return_inverse=True)
    texts = dict(legend.texts)
    levels = tuple(texts.get(x, repr(x).removesuffix(".0")) for x in distinct.tolist())
    return Categorical(np.where(np.isnan(column), -1, codes), levels)


def _imputed_outcome(
    request: PooledAnalysisRequest, manifest: Manifest, legend: Legend
) -> float | None:
    """The code of `outcome_level`. Refuses a model that does not suit the variable."""
    low, high = manifest.limits
    if request.outcome_level is not None:
        if manifest.variable_type not in ("binary", "ordered"):
            _refuse_level_of_number()
        return _code_of(str(request.outcome_level), dict(legend.texts) or {0.0: "0", 1.0: "1"})
    if request.at_least is None and request.model == "logistic" and (low, high) != (0, 1):
        _refuse_logistic()
    if request.at_least is None and request.model == "poisson" and (low is None or low < 0):
        raise InputError(
            "outcome_type",
            "A Poisson regression needs a count, and the imputed variable is none.",
            "Use a linear model.",
            "/outcome",
        )
    return None


def _code_of(level: str, labels: dict[float, str]) -> float:
    """Of a level that is named by its label, or else by its number."""
    codes = {repr(code).removesuffix(".0"): code for code in labels}
    codes |= {label: code for code, label in labels.items()}
    if level not in codes:
        _refuse_unknown_level()
    return codes[level]


def _refuse_unknown_level() -> NoReturn:
    raise InputError(
        "unknown_level",
        "The outcome has no such level.",
        "Name a level that occurs, spelled as in the release.",
        "/outcome_level",
    )


def _refuse_level_of_number() -> NoReturn:
    raise InputError(
        "outcome_type",
        "An outcome of categories needs `outcome_level`, and an imputed number takes none.",
        "Name the level that counts as 1. For a number, use `at_least`.",
        "/outcome_level",
    )


def _refuse_logistic() -> NoReturn:
    raise InputError(
        "outcome_type",
        "A logistic regression needs an outcome of 0 and 1.",
        "Say with `at_least` or `outcome_level` what counts as 1.",
        "/outcome",
    )


def _outcome(
    request: PooledAnalysisRequest, column: Variable, legend: Legend, kept: Bools
) -> Floats:
    """A released column as numbers, before `at_least` is applied."""
    if request.outcome_level is not None:
        level = str(request.outcome_level)
        if not isinstance(column, Categorical):
            distinct = np.unique(column[kept]).tolist()
            code = _code_of(level, dict.fromkeys(distinct, "") | dict(legend.texts))
            return np.equal(column, code).astype(float)
        if level not in column.levels:
            _refuse_unknown_level()
        return np.equal(column.codes, column.levels.index(level)).astype(float)
    if isinstance(column, Categorical):
        _refuse_level_of_number()
    if request.at_least is not None:
        return column
    if request.model == "logistic" and not np.isin(column[kept], (0, 1)).all():
        _refuse_logistic()
    lowest = 0 if request.model == "poisson" else -1e15
    if not ((column[kept] >= lowest) & (column[kept] <= 1e15)).all():
        raise InputError(
            "outcome_type",
            "The outcome has values beyond 1e15, or for a Poisson regression below 0.",
            "Use a linear model, or other units.",
            "/outcome",
        )
    return column
