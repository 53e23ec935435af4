"""How to read an uploaded file, and what was found in it."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from veilstat_schemas.base import Name, Notice, Output, Strict
from veilstat_schemas.data import MAX_COLUMNS
from veilstat_schemas.forms import (
    Form,
)

MAX_NAME = 255

Format = Literal["csv", "tsv", "xlsx", "sav", "dta", "json", "columns"]
Platform = Literal[
    "qualtrics", "limesurvey", "redcap", "odk", "kobo", "surveymonkey", "google_forms"
]
ColumnType = Literal["integer", "number", "yes_no", "category", "text", "empty"]
DecimalMark = Literal["point", "comma"]


class ReadOptions(Strict):
    """Most files need none of these. An error or a note says when one does."""

    keep: Annotated[list[Name], Form("Store only these columns", "")] = Field(
        default=[], max_length=MAX_COLUMNS
    )
    """Store only these columns. Repeat the parameter for each."""
    keep_identity: Annotated[bool, Form("Store identities")] = False
    """Store IP and e-mail addresses, and the names, codes and places that a platform adds."""
    encoding: str | None = Field(default=None, min_length=1, max_length=40)
    """For text that is not UTF-8, UTF-16 or cp1252: a name such as `cp1251` or `shift_jis`."""
    delimiter: Literal["comma", "semicolon", "tab", "bar", "space"] | None = None
    """What separates the cells of a text file."""
    decimal: DecimalMark | None = None
    """The decimal mark of numbers such as 1.234 and 1,234, which can be read in two ways."""
    sheet: Name | None = None
    """The name of a workbook's sheet, where several hold data."""
    header_row: int | None = Field(default=None, ge=0, le=100)
    """The row that holds the column names, from 1 and not counting empty rows. 0 means none."""


class UploadOptions(ReadOptions):
    name: str | None = Field(default=None, max_length=MAX_NAME)
    """What the dataset is called in lists and in jobs' titles. By default a form's file name."""


class ValueLabel(Output):
    value: str
    label: str


class ColumnDescription(Output):
    name: str
    type: ColumnType
    missing: int
    """The rows with no value, before a request's own missing codes."""
    label: str | None = None
    """The question's text, where the file has it."""
    levels: list[str] | None = None
    """The values of a few-valued column, each held by at least five rows."""
    rare_levels: int = 0
    """How many more values it has. They are not shown, as they could be one person's answer."""
    labels: list[ValueLabel] = Field(default=[])
    """The value labels of an SPSS or Stata file."""


class TableDescription(Output):
    """What was read. It never holds rows."""

    rows: int
    format: Format
    platform: Platform | None = None
    columns: list[ColumnDescription]
    notes: list[Notice] = Field(default=[])
    """All that was skipped, renamed or left unread."""


class Dataset(TableDescription):
    """An uploaded table."""

    id: str
    name: str | None = None
    created_at: datetime
