"""Reading the main and the validation survey, and refusing what cannot be imputed."""

from dataclasses import dataclass

import numpy as np

from veilstat.analyses.sampling import read_sample
from veilstat.errors import InputError
from veilstat.imputation.stata import LONGEST_TEXT
from veilstat.numerics.arrays import Bools, Categorical, Floats, Ints, Variable
from veilstat.survey.sample import Sample
from veilstat.tables.names import quoted
from veilstat.tables.table import Table
from veilstat_schemas.data import RowCount
from veilstat_schemas.imputation import ImputationRequest
from veilstat_schemas.sampling import Sampling
from veilstat_schemas.terms import categorical_in, columns_in

EVERYONE = "all"
SPECIAL_CODES = (989, 999)
PILE_OF_CODES = 5
LARGEST_COUNT = 1_000_000
MOST_GROUPS = 50
MOST_DRAWS = 250_000_000
MOST_SENSITIVITY_DRAWS = 1_000_000_000


@dataclass(frozen=True)
class Survey:
    """The rows that are used. Each array is (rows,)."""

    pointer: str
    ids: Ints
    """Row numbers in the file, from 1."""
    counts: Floats
    """NaN where the count is missing, which only the main survey keeps."""
    covariates: dict[str, Variable]
    groups: Categorical
    design: Sample | None
    tally: RowCount
    suspect_codes: int
    """Unconfirmed counts that may be special codes, too few to refuse."""

    @property
    def sample(self) -> Sample:
        """Without a design, each group is a simple random sample of its own."""
        return self.design or Sample.of(len(self.ids), strata=self.groups.codes)


def read_main(table: Table, request: ImputationRequest) -> Survey:
    main = _read(table, request, request.count, request, None)
    if len(main.groups.levels) > MOST_GROUPS:
        raise InputError(
            "too_many_groups",
            f"`by` has {len(main.groups.levels):,} groups, and the limit is {MOST_GROUPS}.",
            "Merge groups, or make the column a covariate.",
            "/by",
        )
    draws = len(main.ids) * request.nests * request.copies_per_nest
    if draws > MOST_DRAWS or draws * len(request.sensitivity) > MOST_SENSITIVITY_DRAWS:
        raise InputError(
            "too_many_draws",
            f"Rows times copies may not exceed {MOST_DRAWS:,}, or {MOST_SENSITIVITY_DRAWS:,} "
            "over the sensitivity table.",
            "Ask for fewer copies or correlations, or impute the survey in parts.",
            "/nests",
        )
    return main


def read_validation(table: Table, request: ImputationRequest, main: Survey) -> Survey:
    count = request.validation_count or request.count
    validation = _read(table, request, count, request.validation_sampling, main.groups.levels)
    for name, variable in validation.covariates.items():
        if isinstance(variable, Categorical) != isinstance(main.covariates[name], Categorical):
            raise InputError(
                "covariate_types_differ",
                f"Column {quoted([name])} holds numbers in one survey and categories in the other.",
                "Code it alike in both, with the data's `categorical`, `numeric`, `missing` or "
                "`mapping_by_column`.",
                table.pointer(name),
            )
    return validation


def released_columns(table: Table, request: ImputationRequest, main: Survey) -> dict[str, Variable]:
    """The covariates, `by` and the kept columns."""
    columns = dict(main.covariates)
    if request.by:
        columns[request.by] = main.groups
    for name in request.keep:
        if name not in columns:
            columns[name] = _as_it_stands(table, name)[main.ids - 1]
    known = ~np.isnan(main.counts)
    for name, column in columns.items():
        if isinstance(column, Categorical):
            _refuse_long_text(table, name, column)
        elif known.any() and np.array_equal(column[known], main.counts[known]):
            raise InputError(
                "count_released",
                f"Column {quoted([name])} is a copy of the count, and would be in the release.",
                "Leave it out.",
                table.pointer(name),
            )
    return columns


def _read(
    table: Table,
    request: ImputationRequest,
    count: str,
    sampling: Sampling,
    main_groups: tuple[str, ...] | None,
) -> Survey:
    """`main_groups` is None for the main survey itself."""
    pointer = "/main" if main_groups is None else "/validation"
    counts = table.counts(count)
    suspect = _check_counts(table, count, counts, pointer, request.confirm_counts)
    declared = categorical_in(request.covariates)
    covariates = {
        name: table.categories(name) if name in declared else table.variable(name)
        for name in columns_in(request.covariates).values()
    }
    groups = Categorical(np.zeros(table.rows, np.intp), (EVERYONE,))
    tally = table.tally()
    if request.by:
        groups = table.categories(request.by)
        tally.drop_missing({request.by: groups})
    tally.drop_missing(covariates)
    if main_groups is not None:
        tally.drop_missing({count: counts})
        foreign = np.array([*(level not in main_groups for level in groups.levels), False])
        tally.drop(foreign[groups.codes], "in a group that the main survey lacks")
    design = read_sample(table, sampling, tally)
    rows, kept = tally.count(), tally.kept
    return Survey(
        pointer,
        np.flatnonzero(kept) + 1,
        np.where(counts < 0, np.nan, counts)[kept],
        {name: variable[kept] for name, variable in covariates.items()},
        groups[kept],
        design,
        rows,
        suspect,
    )


def _check_counts(table: Table, name: str, counts: Ints, pointer: str, confirmed: bool) -> int:
    """Refuse huge counts and a pile of special codes, and count the suspects that remain."""
    survey = pointer.removeprefix("/")
    table.refuse_rows(
        name,
        counts > LARGEST_COUNT,
        "count_too_large",
        f"a count above {LARGEST_COUNT:,} in the {survey} survey,",
        "Correct it, or list what means no answer in the data's `missing`.",
    )
    low, high = SPECIAL_CODES
    suspect: Bools = (counts >= low) & (counts <= high) & (not confirmed)
    if np.count_nonzero(suspect) >= PILE_OF_CODES:
        table.refuse_rows(
            name,
            suspect,
            "special_codes",
            f"likely special codes, from {low} to {high}, in the {survey} survey,",
            f'Declare [{{"min": {low}, "max": {high}}}] for the column in the `missing_by_column` '
            f"of `{survey}`, or set `confirm_counts` if they are counts.",
        )
    return int(np.count_nonzero(suspect))


def _as_it_stands(table: Table, name: str) -> Variable:
    """A kept column is in no model, so a mix of numbers and words is simply text."""
    try:
        return table.variable(name)
    except InputError:
        return table.categories(name)


def _refuse_long_text(table: Table, name: str, column: Categorical) -> None:
    # No character takes more than four bytes, so most texts need no encoding.
    long = (level for level in column.levels if len(level) > LONGEST_TEXT // 4)
    if any(len(level.encode(errors="replace")) > LONGEST_TEXT for level in long):
        raise InputError(
            "text_too_long",
            f"Column {quoted([name])} has a text of over {LONGEST_TEXT:,} bytes.",
            "Leave the column out, and join it to the release by `.id` if it is safe to release.",
            table.pointer(name),
        )
