"""How a request names respondent data and states its coding, and how a result counts its rows."""

import math
from typing import Annotated, Self

from pydantic import (
    Field,
    PlainValidator,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from veilstat_schemas.base import Name, Output, Strict, refuse

MAX_ROWS = 5_000_000
MAX_COLUMNS = 5_000
MAX_CODES = 200

Cell = bool | int | float | str | None
_CELL_TYPES = {bool, int, float, str, type(None)}
_CELL_REMEDY = "Send a finite number, a text, true or false, or null for a missing value."


def _is_cell(cell: object) -> bool:
    return math.isfinite(cell) if isinstance(cell, float) else isinstance(cell, Cell)


def _check_cell(cell: object) -> object:
    if not _is_cell(cell):
        refuse("invalid_cell", "This is not a single value.", _CELL_REMEDY)
    return cell


def _check_cells(cells: object) -> object:
    """One error for a column, where pydantic would make four for each bad cell."""
    if not isinstance(cells, list):
        refuse("invalid_column", "A column is a list.", "Send one value for each row, in a list.")
    if len(cells) > MAX_ROWS:
        refuse("too_many_rows", f"A column holds at most {MAX_ROWS:,} rows.", "Send fewer rows.")
    types = set(map(type, cells))
    if types <= _CELL_TYPES and (
        float not in types or math.isfinite(sum([cell for cell in cells if type(cell) is float]))
    ):
        return cells
    for row, cell in enumerate(cells):
        if not _is_cell(cell):
            refuse("invalid_cell", f"Row {row + 1} is not a single value.", _CELL_REMEDY, row)
    return cells


class MissingRange(Strict):
    """Every number from `min` to `max`, both included. An end that is left out is open."""

    min: Annotated[float, Field(strict=True)] | None = None
    max: Annotated[float, Field(strict=True)] | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        low = -math.inf if self.min is None else self.min
        high = math.inf if self.max is None else self.max
        if low > high or (self.min is None and self.max is None):
            raise ValueError("a range needs an end, and min may not exceed max")
        return self


def _check_code(code: object, validate: ValidatorFunctionWrapHandler) -> object:
    """One error for a code, not one for each thing that it might have been."""
    try:
        return validate(code)
    except ValidationError:
        refuse(
            "invalid_missing_code",
            "A missing code is a number, a text, or a range whose `min` is at most its `max`.",
            'Send one such as -99, "refused" or {"min": 989, "max": 999}.',
        )


MissingCode = Annotated[
    Annotated[float, Field(strict=True)] | Name | MissingRange, WrapValidator(_check_code)
]
MissingCodes = Annotated[list[MissingCode], Field(max_length=MAX_CODES)]
Meaning = Annotated[Cell, PlainValidator(_check_cell, json_schema_input_type=Cell)]
Recoding = Annotated[dict[Name, Meaning], Field(max_length=MAX_CODES)]
Cells = Annotated[list[Cell], PlainValidator(_check_cells, json_schema_input_type=list[Cell])]


class Data(Strict):
    """Respondent data, uploaded or sent with the request, and how it is coded.

    0/1, yes/no, Y/N, true/false and SPSS or Stata values labelled so need no mapping. Codes and
    mappings match a cell's number, its text or its label, in any letter case.
    """

    dataset_id: Name | None = None
    """The id that `POST /v1/datasets` gave."""
    columns: dict[Name, Cells] | None = Field(default=None, max_length=MAX_COLUMNS)
    """One list for each column. A job echoes the names with empty lists, never the values."""
    missing: MissingCodes = Field(default=[])
    """What means "no answer" in every column: `[-99, "refused", {"min": 989, "max": 999}]`."""
    missing_by_column: dict[Name, MissingCodes] = Field(default={}, max_length=MAX_COLUMNS)
    """Further missing codes of single columns."""
    mapping: Recoding = Field(default={})
    """What the codes of randomized and yes/no answers mean: `{"1": "yes", "2": "no"}`."""
    mapping_by_column: dict[Name, Recoding] = Field(default={}, max_length=MAX_COLUMNS)
    """New values for any single column, in place of `mapping`. Null makes a value missing."""
    categorical: list[Name] = Field(default=[], max_length=MAX_COLUMNS)
    """Columns whose numbers stand for categories."""
    numeric: list[Name] = Field(default=[], max_length=MAX_COLUMNS)
    """Columns to use as numbers although each value has a label or there are leading zeros."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.dataset_id is None) == (self.columns is None):
            refuse(
                "data_source",
                "Data needs exactly one of `dataset_id` and `columns`.",
                "Send one and leave out the other.",
            )
        return self

    @model_validator(mode="after")
    def _equal_lengths(self) -> Self:
        lengths = {name: len(cells) for name, cells in (self.columns or {}).items()}
        rows = max(lengths.values(), default=0)
        for name, length in lengths.items():
            if length != rows:
                refuse(
                    "unequal_columns",
                    f"This column has {length:,} rows and the longest has {rows:,}.",
                    "Give every column one value for each row, with null where it is missing.",
                    "columns",
                    name,
                )
        return self

    @model_validator(mode="after")
    def _one_type(self) -> Self:
        categorical = set(self.categorical)
        for place, name in enumerate(self.numeric):
            if name in categorical:
                refuse(
                    "conflicting_types",
                    "This column is in both `numeric` and `categorical`.",
                    "Take it out of one.",
                    "numeric",
                    place,
                )
        return self


class DroppedRows(Output):
    reason: str
    rows: int


class RowCount(Output):
    """What became of the rows. A row is counted under the first reason that drops it."""

    given: int
    used: int
    dropped: list[DroppedRows]
