"""How a request names respondent data and states its coding, and how a result counts its rows."""

import math
from typing import Annotated, Any, Self

from pydantic import Field, PlainValidator, ValidationInfo, model_validator

from veilstat_schemas.attached import DatasetId, attach
from veilstat_schemas.base import ColumnName, Name, Output, Strict, refuse
from veilstat_schemas.codes import CELL_REMEDY, Cell, MissingCodes, Recoding, Where, is_cell
from veilstat_schemas.derive import Derivations
from veilstat_schemas.forms import (
    Form,
)

MAX_ROWS = 5_000_000
MAX_COLUMNS = 5_000
MAX_STACKED = 20
EXCLUDED = "excluded by `where` on"
"""With a column's name, the reason why a filter dropped rows."""

_CELL_TYPES = {bool, int, float, str, type(None)}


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
        if not is_cell(cell):
            refuse("invalid_cell", f"Row {row + 1} is not a single value.", CELL_REMEDY, row)
    return cells


Cells = Annotated[list[Cell], PlainValidator(_check_cells, json_schema_input_type=list[Cell])]


class _Source(Strict):
    @model_validator(mode="before")
    @classmethod
    def _of_a_table(cls, given: Any, info: ValidationInfo) -> Any:
        return given if isinstance(given, cls) else attach(given, info)


class StackedDataset(_Source):
    form = Form("Dataset")
    dataset_id: Annotated[DatasetId, Form("Dataset", holds="dataset")]
    name: Name
    """What its rows hold in the `stack_column`."""
    mapping_by_column: Annotated[dict[ColumnName, Recoding], Form("Recode columns")] = Field(
        default={}, max_length=MAX_COLUMNS
    )
    """New values for this dataset's columns, where it is coded unlike the others."""


class Data(_Source):
    """Respondent data, uploaded or sent with the request, and how it is coded.

    0/1, yes/no, Y/N, true/false and SPSS or Stata values labelled so need no mapping. Codes and
    mappings match a cell's number, its text or its label, in any letter case.
    """

    form = Form("Dataset", holds="data")
    dataset_id: Annotated[DatasetId | None, Form("Dataset", step=1, holds="dataset")] = None
    """The id that `POST /v1/datasets` gave."""
    columns: Annotated[dict[Name, Cells] | None, Form(holds="rows")] = Field(
        default=None, max_length=MAX_COLUMNS
    )
    """One list for each column. A job echoes the names with empty lists, never the values."""
    stack: Annotated[
        list[StackedDataset] | None,
        Form("Several datasets", "One below the other, in place of a single dataset."),
    ] = Field(default=None, min_length=2, max_length=MAX_STACKED)
    """Datasets, one below the other. A column that one of them lacks is missing in its rows."""
    stack_column: Annotated[
        Name,
        Form(
            "Column that tells several datasets apart",
            "It is added, and holds each dataset's name.",
        ),
    ] = "source"
    """The new column that says which dataset of `stack` a row is from."""
    where: Where = Field(default={})
    """Keeps the rows that match on every column: `{"item": ["tax"], "age": [{"min": 18}]}`."""
    derive: Annotated[
        Derivations,
        Form(
            "New columns",
            "Bands, sums and recoded copies, which can then be picked like any column.",
            keys="New column",
        ),
    ] = Field(default={})
    """New columns by name, which any field may then use."""
    missing: Annotated[
        MissingCodes, Form("Codes that mean no answer", "In every column, such as -99 or refused.")
    ] = Field(default=[])
    """What means "no answer" in every column: `[-99, "refused", {"min": 989, "max": 999}]`."""
    missing_by_column: Annotated[
        dict[ColumnName, MissingCodes], Form("Such codes in single columns")
    ] = Field(default={}, max_length=MAX_COLUMNS)
    """Further missing codes of single columns."""
    mapping: Annotated[
        Recoding,
        Form(
            "What the answer codes mean",
            "0/1, yes/no and true/false are understood as they are.",
            codes_of="answers",
        ),
    ] = Field(default={})
    """What the codes of randomized and yes/no answers mean: `{"1": "yes", "2": "no"}`."""
    mapping_by_column: Annotated[
        dict[ColumnName, Recoding],
        Form(
            "Recode single columns",
            "New values for one column, in place of the meanings given for all answers.",
        ),
    ] = Field(default={}, max_length=MAX_COLUMNS)
    """New values for any single column, in place of `mapping`. Null makes a value missing."""
    categorical: Annotated[list[ColumnName], Form("Read as categories")] = Field(
        default=[], max_length=MAX_COLUMNS
    )
    """Columns whose numbers stand for categories."""
    numeric: Annotated[list[ColumnName], Form("Read as numbers")] = Field(
        default=[], max_length=MAX_COLUMNS
    )
    """Columns to use as numbers although each value has a label or there are leading zeros."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if [self.dataset_id, self.columns, self.stack].count(None) != 2:
            refuse(
                "data_source",
                "Data needs exactly one of `dataset_id`, `columns` and `stack`.",
                "Send one and leave out the others.",
            )
        return self

    @model_validator(mode="after")
    def _stacked_once(self) -> Self:
        for field in ("dataset_id", "name"):
            given = [getattr(each, field).casefold() for each in self.stack or []]
            for place, each in enumerate(given):
                if each in given[:place]:
                    refuse(
                        "stacked_twice",
                        f"An earlier dataset of the stack has this `{field}`.",
                        "List each dataset once, under a name of its own.",
                        "stack",
                        place,
                        field,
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
