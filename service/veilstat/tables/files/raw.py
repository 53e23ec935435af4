"""A file's table before it is tidied and typed, and what the readers share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeAlias

import pyarrow as pa

from veilstat.errors import InputError, VeilstatError
from veilstat.numerics.arrays import Floats
from veilstat.tables.upload import damaged
from veilstat_schemas.base import Notice
from veilstat_schemas.datasets import Format

Record = Sequence[str]
RawColumn: TypeAlias = pa.Array | pa.ChunkedArray | Floats
"""Arrow strings with no nulls, or numbers."""


@dataclass(frozen=True)
class Header:
    names: list[str]
    """They may be blank or repeat."""
    labels: Record = ()
    """The text of the questions."""
    records: Sequence[Record] = ()
    """The rows of the file that the header takes up. Formats that name their columns have none."""
    end: int = 0
    """How many of the file's rows come before its data."""
    notes: Sequence[Notice] = ()
    first_row: Record = ("",)
    """The first row of data below them, whose shape may tell the platform."""


@dataclass(frozen=True)
class RawTable:
    format: Format
    header: Header
    columns: list[RawColumn]
    value_labels: dict[int, dict[str, str]] = field(default_factory=dict)
    """By the column's place."""
    commas_likely: bool = False
    """Whether the file is saved in a way that countries with decimal commas use."""
    typed_by_hand: bool = False
    """Whether it is a grid, which may have empty rows, totals and remarks among its data."""
    notes: Sequence[Notice] = ()


def is_blank(record: Record) -> bool:
    return not any(map(str.strip, record))


def no_table() -> InputError:
    return InputError(
        "empty_file", "The file has no rows of data.", "Export it again, with its responses."
    )


@contextmanager
def damage_reported(kind: str) -> Iterator[None]:
    """Whatever a library raises on a broken file becomes one error, as theirs may quote cells."""
    try:
        yield
    except (VeilstatError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # A panic in Rust is no Exception.
        raise damaged(kind) from None
