"""A table ready to store: its description, and each column as bytes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from veilstat.errors import InputError
from veilstat.tables.cells import to_column
from veilstat.tables.column import Column
from veilstat.tables.description import describe
from veilstat.tables.limits import check_shape
from veilstat.tables.names import quoted
from veilstat_schemas.datasets import TableDescription


@dataclass(frozen=True)
class PackedTable:
    description: TableDescription
    columns: dict[str, bytes] = field(repr=False)
    """Each is whole by itself, so a job loads only those that it uses."""


def pack_columns(columns: Mapping[str, Any]) -> PackedTable:
    """Pack lists of cells, or numpy, pandas or Arrow columns. Text is typed as in a file."""
    rows, packed = pack_cells(columns)
    described = [describe(name, Column.from_bytes(stored)) for name, stored in packed.items()]
    return PackedTable(TableDescription(rows=rows, format="columns", columns=described), packed)


def pack_cells(columns: Mapping[str, Any]) -> tuple[int, dict[str, bytes]]:
    """The rows and the packed columns alone, for an analysis, which needs no description."""
    rows = max((len(columns[name]) for name in columns), default=0)
    check_shape(rows, len(list(columns)))
    packed = {}
    for name, cells in columns.items():
        if len(cells) != rows:
            raise InputError(
                "unequal_columns",
                f"Column {quoted([name])} has {len(cells):,} rows and the longest has {rows:,}.",
                "Give every column one value for each row, with null where it is missing.",
            )
        try:
            packed[name] = to_column(cells).to_bytes()
        except TypeError:
            raise InputError(
                "invalid_cell",
                f"Column {quoted([name])} has a cell that is not a single value.",
                "Give each row one number or text, or null where it is missing.",
            ) from None
    return rows, packed
