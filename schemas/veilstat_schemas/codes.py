"""How a request writes a cell's value: as a code to look for, or as a new meaning."""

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

from veilstat_schemas.base import ColumnName, Name, Strict, refuse
from veilstat_schemas.forms import (
    Form,
)

MAX_CODES = 200
MAX_CONDITIONS = 50

Cell = bool | int | float | str | None
CELL_REMEDY = "Send a finite number, a text, true or false, or null for a missing value."


def is_cell(cell: object) -> bool:
    return math.isfinite(cell) if isinstance(cell, float) else isinstance(cell, Cell)


def _check_cell(cell: object) -> object:
    if not is_cell(cell):
        refuse("invalid_cell", "This is not a single value.", CELL_REMEDY)
    return cell


class MissingRange(Strict):
    """Every number from `min` to `max`, both included. An end that is left out is open."""

    form = Form("A range of numbers")
    min: Annotated[Annotated[float, Field(strict=True)] | None, Form("From", step=1)] = None
    max: Annotated[Annotated[float, Field(strict=True)] | None, Form("To", step=2)] = None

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
            "A code is a number, a text, or a range whose `min` is at most its `max`.",
            'Send one such as -99, "refused" or {"min": 989, "max": 999}.',
        )


MissingCode = Annotated[
    Annotated[float, Field(strict=True)] | Name | MissingRange, WrapValidator(_check_code)
]
MissingCodes = Annotated[list[MissingCode], Field(max_length=MAX_CODES)]
Meaning = Annotated[Cell, PlainValidator(_check_cell, json_schema_input_type=Cell)]
Recoding = Annotated[dict[Name, Meaning], Field(max_length=MAX_CODES), Form(holds="meanings")]
Where = Annotated[
    dict[
        ColumnName,
        Annotated[
            list[MissingCode], Field(min_length=1, max_length=MAX_CODES), Form("Values to keep")
        ],
    ],
    Field(max_length=MAX_CONDITIONS),
    Form(
        "Use only some rows",
        "A row is kept if it has one of the chosen values in every column listed.",
    ),
]
