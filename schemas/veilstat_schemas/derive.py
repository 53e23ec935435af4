"""The columns that a request may add to its data. Each is described, and none is evaluated."""

from itertools import pairwise
from typing import Annotated, Self

from pydantic import Discriminator, Field, StrictBool, Tag, model_validator

from veilstat_schemas.base import ColumnName, Name, Strict, json_pointer, refuse
from veilstat_schemas.codes import MAX_CODES, Recoding
from veilstat_schemas.forms import (
    Form,
)

MAX_DERIVED = 50
MAX_OPERANDS = 100

_Several = Field(min_length=2, max_length=MAX_OPERANDS)


class Operation(Strict):
    def columns(self) -> dict[str, str]:
        """Those that it reads, each under the pointer from here to the field that names it."""
        raise NotImplementedError


def _listed(field: str, names: list[str]) -> dict[str, str]:
    return {json_pointer(field, place): name for place, name in enumerate(names)}


class Recode(Operation):
    """A copy of a column with new values."""

    form = Form("Recode a column")
    recode: Annotated[ColumnName, Form("Column")]
    mapping: Annotated[
        Recoding,
        Form("New values", "Values that are left blank stay as they are.", codes_of="recode"),
    ]
    """Values that it does not list stay as they are. Null makes a value missing."""

    def columns(self) -> dict[str, str]:
        return {"/recode": self.recode}


class Cut(Operation):
    """A number in bands."""

    form = Form("Cut a number into bands")
    cut: Annotated[ColumnName, Form("Column")]
    breaks: list[Annotated[float, Field(strict=True)]] = Field(min_length=1, max_length=MAX_CODES)
    """Where each band after the first starts. A break belongs to the band above it."""
    labels: list[Name] | None = Field(default=None, max_length=MAX_CODES + 1)
    """One more than there are breaks. By default "under 30", "30 to under 50", "50 or more"."""

    def columns(self) -> dict[str, str]:
        return {"/cut": self.cut}

    @model_validator(mode="after")
    def _bands(self) -> Self:
        if any(low >= high for low, high in pairwise(self.breaks)):
            refuse(
                "invalid_bands",
                "The breaks do not rise.",
                "List each once, lowest first.",
                "breaks",
            )
        bands = len(self.breaks) + 1
        distinct = {label.strip().casefold() for label in self.labels or []} - {""}
        if self.labels is not None and not len(self.labels) == len(distinct) == bands:
            refuse(
                "invalid_bands",
                f"These breaks make {bands} bands, and each needs a label of its own.",
                "Label the bands below the first break and from the last one too.",
                "labels",
            )
        return self


class Sum(Operation):
    """The sum of columns."""

    form = Form("Add up columns")
    sum: Annotated[list[ColumnName], _Several, Form("Columns")]
    skip_missing: StrictBool = False
    """Add up the values that a row has. Otherwise one missing value makes the sum missing."""

    def columns(self) -> dict[str, str]:
        return _listed("sum", self.sum)


class Inverse(Operation):
    """One divided by a column, as for weights from inclusion probabilities."""

    form = Form("One divided by a column")
    inverse: Annotated[ColumnName, Form("Column")]

    def columns(self) -> dict[str, str]:
        return {"/inverse": self.inverse}


class Choose(Operation):
    """One of several columns, as another column decides."""

    form = Form("Take one of several columns")
    choose: Annotated[
        dict[Name, ColumnName],
        Form(
            "Column to take",
            "For each value of the deciding column. Any other value gives a missing one.",
            codes_of="by",
            keys="Value",
        ),
    ] = Field(min_length=1, max_length=MAX_OPERANDS)
    """For each value of `by`, the column to take. With any other value the result is missing."""
    by: Annotated[ColumnName, Form("Deciding column", step=1)]

    def columns(self) -> dict[str, str]:
        chosen = {json_pointer("choose", code): name for code, name in self.choose.items()}
        return chosen | {"/by": self.by}


class FirstAnswered(Operation):
    """The value of the first of these columns that is not missing."""

    form = Form("The first answer among columns")
    first_answered: Annotated[list[ColumnName], _Several, Form("Columns")]

    def columns(self) -> dict[str, str]:
        return _listed("first_answered", self.first_answered)


class WhichAnswered(Operation):
    """The name of the first of these columns that is not missing."""

    form = Form("Which column was answered")
    which_answered: Annotated[list[ColumnName], _Several, Form("Columns")]

    def columns(self) -> dict[str, str]:
        return _listed("which_answered", self.which_answered)


_OPERATIONS = {
    "recode": Recode,
    "cut": Cut,
    "sum": Sum,
    "inverse": Inverse,
    "choose": Choose,
    "first_answered": FirstAnswered,
    "which_answered": WhichAnswered,
}


def _operation(given: object) -> str | None:
    if not isinstance(given, dict):
        return type(given).__name__
    return next((each.__name__ for field, each in _OPERATIONS.items() if field in given), None)


Derivation = Annotated[
    Annotated[Recode, Tag("Recode")]
    | Annotated[Cut, Tag("Cut")]
    | Annotated[Sum, Tag("Sum")]
    | Annotated[Inverse, Tag("Inverse")]
    | Annotated[Choose, Tag("Choose")]
    | Annotated[FirstAnswered, Tag("FirstAnswered")]
    | Annotated[WhichAnswered, Tag("WhichAnswered")],
    Discriminator(
        _operation,
        custom_error_type="unknown_operation",
        custom_error_message="{message} {remedy}",
        custom_error_context={
            "message": f"A derived column is an object with one of {', '.join(_OPERATIONS)}.",
            "remedy": 'Send one such as {"sum": ["a", "b"]}. Formulas are not read.',
        },
    ),
    Form("Made by"),
]


Derivations = Annotated[dict[Name, Derivation], Field(max_length=MAX_DERIVED)]
