"""A table ready to store: its description, and each column as bytes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from veilstat.errors import InputError
from veilstat.tables.cells import to_column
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
    rows = max((len(columns[name]) for name in columns), default=0)
    check_shape(rows, len(list(columns)))
    packed, described = {}, []
    for name, cells in columns.items():
        if len(cells) != rows:
            raise InputError(
                "unequal_columns",
                f"Column {quoted([name])} has {len(cells):,} rows and the longest has {rows:,}.",
                "Give every column one value for each row, with null where it is missing.",
            )
        try:
            column = to_column(cells)
        except TypeError:
            raise InputError(
                "invalid_cell",
                f"Column {quoted([name])} has a cell that is not a single value.",
                "Give each row one number or text, or null where it is missing.",
            ) from None
        packed[name] = column.to_bytes()
        described.append(describe(name, column))
    return PackedTable(TableDescription(rows=rows, format="columns", columns=described), packed)
