"""Reading the main and the validation survey, and refusing what cannot be imputed."""

from dataclasses import dataclass, replace

import numpy as np

from veilstat.analyses.context import Context
from veilstat.analyses.imputation.columns import as_it_stands, refuse_leaks, refuse_long_texts
from veilstat.analyses.imputation.variable import (
    Scale,
    read_like,
    read_variable,
    refuse_special_codes,
)
from veilstat.analyses.rare_levels import pool_rare_levels
from veilstat.analyses.sampling import read_sample
from veilstat.errors import InputError
from veilstat.numerics.arrays import Bools, Categorical, Floats, Ints, Variable
from veilstat.survey.sample import Sample
from veilstat.tables.names import quoted
from veilstat.tables.rows import is_missing
from veilstat.tables.table import Table
from veilstat_schemas.base import Notice
from veilstat_schemas.data import RowCount
from veilstat_schemas.imputation import ImputationRequest
from veilstat_schemas.terms import categorical_in, columns_in, references_of

EVERYONE = "all"
MOST_GROUPS = 50
_COVERED_SHARE, _SPREAD_RATIO = 0.8, 3


@dataclass(frozen=True)
class Survey:
    """The rows that are used. Each array is (rows,)."""

    name: str
    ids: Ints
    """Row numbers in the file, from 1."""
    values: Floats
    """NaN where the value is missing, which only the main survey keeps."""
    covariates: dict[str, Variable]
    """Those that it has. They may have missing values."""
    kept: list[str]
    candidates: dict[str, Variable]
    """The columns that may inform its models if they pass the screening."""
    groups: Categorical
    ungrouped: Bools
    """Rows with no `by`. They are drawn with one of the `groups`, and are in no group's figures."""
    design: Sample | None
    tally: RowCount
    linked: Floats | None = None
    """The validation survey's reports, or the truths that the main survey has."""

    @property
    def sample(self) -> Sample:
        """Without a design, each group is a simple random sample of its own."""
        return self.design or Sample.of(len(self.ids), strata=self.groups.codes)


@dataclass(frozen=True)
class Surveys:
    main: Survey
    validation: Survey | None
    scale: Scale
    released: dict[str, Variable]
    """The main survey's columns that go out unchanged."""
    references: dict[str, str]
    warnings: list[Notice]

    @property
    def both(self) -> list[Survey]:
        return [self.main] if self.validation is None else [self.main, self.validation]


def read_surveys(context: Context, request: ImputationRequest) -> Surveys:
    table = context.tables["/main"]
    values, scale = read_variable(table, request)
    main, warnings = _read_main(table, request, values, scale)
    released = _released_columns(table, request, main)
    refuse_long_texts(table, released)
    if not request.linked:
        refuse_leaks(table, released, main.values, main.groups.codes)
    validation = None
    if request.validation is not None:
        by = released[request.by] if request.by else None
        validation = _read_validation(context.tables["/validation"], request, scale, main, by)
        for numbers in validation.values, validation.linked, main.linked:
            scale = scale if numbers is None else scale.admitting(numbers)
    if request.is_parametric and (scale.legend.texts or scale.type == "continuous"):
        raise InputError(
            "count_model_only",
            "The parametric families are for counts, and this variable has categories.",
            "Leave out `family`, `priors`, `sampler`, `widen` and `calibrate`.",
            "/family",
        )
    references = references_of(request.covariates)
    surveys = Surveys(main, validation, scale, released, references, warnings)
    return _with_rare_levels_pooled(table, surveys)


def _read_main(
    table: Table, request: ImputationRequest, values: Floats, scale: Scale
) -> tuple[Survey, list[Notice]]:
    tally = table.tally()
    design = read_sample(table, request, tally)
    rows, used = tally.count(), tally.kept
    groups, warnings = Categorical(np.zeros(rows.used, np.intp), (EVERYONE,)), []
    if request.by:
        pooled = pool_rare_levels(table.categories(request.by)[used], request.by, "/by")
        groups, warnings = pooled.categories, pooled.warnings
        if not 0 < len(groups.levels) <= MOST_GROUPS:
            raise InputError(
                "too_many_groups",
                f"`by` has {len(groups.levels):,} groups, and must have from 1 to {MOST_GROUPS}.",
                "Merge groups, or make the column a covariate.",
                "/by",
            )
    ungrouped, codes = groups.codes < 0, groups.codes.copy()
    codes[ungrouped] = np.random.default_rng(0).choice(codes[~ungrouped], ungrouped.sum())
    truths = None
    if request.validation_in_main and table.has(request.accurate_name):
        truths = read_like(table, request.accurate_name, scale, request)[used]
    covariates = _covariates(table, request, used)
    kept = [x for x in dict.fromkeys(request.keep) if x not in covariates and x != request.by]
    of_design = request.sampling_columns().values()
    candidates = {name: as_it_stands(table, name)[used] for name in kept if name not in of_design}
    if design and request.weights and request.weights not in covariates:
        # Copies that ignore a relation to the weights have the wrong variance under those weights.
        candidates[request.weights] = np.log(design.weights)
    main = Survey(
        "main",
        np.flatnonzero(used) + 1,
        values[used],
        covariates,
        kept,
        candidates,
        Categorical(codes, groups.levels),
        ungrouped,
        design,
        rows,
        truths,
    )
    if scale.is_count and not request.confirm_counts:
        refuse_special_codes(table, request.reported_name, values, "main")
    return main, warnings


def _read_validation(
    table: Table, request: ImputationRequest, scale: Scale, main: Survey, by: Variable | None
) -> Survey:
    """`by` is the main survey's, before its rare levels were pooled."""
    name, tally = request.accurate_name, table.tally()
    values, codes = read_like(table, name, scale, request), np.zeros(table.rows, np.intp)
    tally.drop_missing({name: values})
    reports = None
    if request.linked:
        reports = read_like(table, request.reported_name, scale, request)
        tally.drop_missing({request.reported_name: reports})
    if request.by and isinstance(by, Categorical):
        own = table.categories(request.by)
        tally.drop_missing({request.by: own})
        group_of = np.full(len(by.levels) + 1, -1)
        group_of[by.codes] = main.groups.codes
        places = [by.levels.index(level) if level in by.levels else None for level in own.levels]
        codes = np.array([*(-1 if x is None else group_of[x] for x in places), -1])[own.codes]
        tally.drop(codes < 0, "in a group that the main survey lacks")
    design = read_sample(table, request.validation_sampling, tally)
    rows, used = tally.count(), tally.kept
    covariates = {
        each: column
        for each, column in _covariates(table, request, used).items()
        # An empty column has no type, and nothing to tell.
        if not (is_missing(column).all() or is_missing(main.covariates[each]).all())
    }
    for each, column in covariates.items():
        if not _same_type(column, main.covariates[each]):
            raise InputError(
                "covariate_types_differ",
                f"Column {quoted([each])} holds numbers in one survey and categories in the other.",
                "Code it alike in both, with the data's `categorical`, `numeric`, `missing` or "
                "`mapping_by_column`.",
                table.pointer(each),
            )
    of_designs = {request.weights, *request.validation_sampling.sampling_columns().values()}
    shared = [each for each in main.candidates if each not in of_designs and table.has(each)]
    columns = {each: as_it_stands(table, each)[used] for each in shared}
    if scale.is_count and not request.confirm_counts:
        refuse_special_codes(table, name, values, "validation")
    return Survey(
        "validation",
        np.flatnonzero(used) + 1,
        values[used],
        covariates,
        [],
        {x: column for x, column in columns.items() if _is_alike(main.candidates[x], column)},
        Categorical(codes[used], main.groups.levels),
        np.zeros(rows.used, bool),
        design,
        rows,
        None if reports is None else reports[used],
    )


def _covariates(table: Table, request: ImputationRequest, used: Bools) -> dict[str, Variable]:
    declared = categorical_in(request.covariates)
    return {
        name: (table.categories(name) if name in declared else table.variable(name))[used]
        for name in columns_in(request.covariates).values()
        if table.has(name)
    }


def _same_type(first: Variable, second: Variable) -> bool:
    return isinstance(first, Categorical) == isinstance(second, Categorical)


def _is_alike(main: Variable, validation: Variable) -> bool:
    """Whether a kept column is coded alike in both surveys. Sharing a name does not make it so."""
    own, other = main[~is_missing(main)], validation[~is_missing(validation)]
    if isinstance(own, Categorical) and isinstance(other, Categorical):
        covered = np.isin(own.levels, other.levels)[own.codes]
    elif isinstance(own, np.ndarray) and isinstance(other, np.ndarray) and len(own) * len(other):
        low, high = np.quantile(other, [0.05, 0.95])
        spreads = sorted([high - low, np.ptp(np.quantile(own, [0.05, 0.95]))])
        if not low <= np.median(own) <= high or 0 < _SPREAD_RATIO * spreads[0] < spreads[1]:
            return False
        covered = (other.min() <= own) & (own <= other.max())
    else:
        return False
    return bool(covered.sum() > _COVERED_SHARE * len(covered))


def _released_columns(
    table: Table, request: ImputationRequest, main: Survey
) -> dict[str, Variable]:
    columns, rows = dict(main.covariates), main.ids - 1
    if request.by:
        columns[request.by] = table.categories(request.by)[rows]
    if request.weights:
        columns[request.weights] = table.of_sampling().numbers(request.weights)[rows]
    for name in main.kept:
        if name in (request.strata, request.clusters, *request.replicate_names):
            columns.setdefault(name, as_it_stands(table.of_sampling(), name)[rows])
        elif name not in columns:
            columns[name] = main.candidates[name]
    return columns


def _with_rare_levels_pooled(table: Table, surveys: Surveys) -> Surveys:
    """In the models and the result. The files keep each level as it came."""
    covariates = [dict(survey.covariates) for survey in surveys.both]
    references, warnings = dict(surveys.references), list(surveys.warnings)
    for name, column in surveys.main.covariates.items():
        if not isinstance(column, Categorical):
            continue
        having = [each for each in covariates if name in each]
        stacked = concatenated([each[name] for each in having])
        assert isinstance(stacked, Categorical)
        pooled = pool_rare_levels(
            stacked, name, table.pointer(name), _counted(stacked, len(column.codes))
        )
        warnings += pooled.warnings
        spans = slice(len(column.codes)), slice(len(column.codes), None)
        for each, rows in zip(having, spans, strict=False):
            each[name] = pooled.categories[rows]
        if name in references:
            references[name] = pooled.renamed.get(references[name], references[name])
            if references[name] not in pooled.categories.levels:
                raise InputError(
                    "unknown_level",
                    f"Under five of the rows that are used have the reference level of `{name}`.",
                    "Name a common level, spelled as in the data.",
                    "/covariates",
                )
    main, *others = (
        replace(x, covariates=y) for x, y in zip(surveys.both, covariates, strict=True)
    )
    validation = others[0] if others else None
    return replace(
        surveys, main=main, validation=validation, references=references, warnings=warnings
    )


def _counted(stacked: Categorical, main_rows: int) -> Ints:
    """(rows,): 1 in the survey that has more of the row's level. The two may share respondents."""
    codes, in_main = stacked.codes + 1, np.arange(len(stacked.codes)) < main_rows
    main_has_more = np.bincount(codes, np.where(in_main, 1, -1)) >= 0
    return np.asarray(main_has_more[codes] == in_main, np.intp)


def concatenated(columns: list[Variable]) -> Variable:
    """Columns of one type, one after the other. Levels are matched by their text."""
    categories = [each for each in columns if isinstance(each, Categorical)]
    if not categories:
        return np.concatenate([each for each in columns if isinstance(each, np.ndarray)])
    places: dict[str, int] = {}
    codes = []
    for each in categories:
        own = [places.setdefault(level, len(places)) for level in each.levels]
        codes.append(np.array([*own, -1])[each.codes])
    return Categorical(np.concatenate(codes), tuple(places))
