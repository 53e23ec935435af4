"""A report's tables as data frames: whole and unrounded, like their downloads."""

from typing import Any, Literal

import pyarrow as pa

from veilstat.errors import InputError
from veilstat.reports.document import Table
from veilstat.reports.wording import Cell

Library = Literal["pandas", "polars", "arrow"]


def to_frame(table: Table, library: Library) -> Any:
    names = [column.name for column in table.columns]
    arrow = pa.table({name: _array([row.get(name) for row in table.rows]) for name in names})
    try:
        if library == "pandas":
            return arrow.to_pandas()
        if library == "polars":
            import polars

            return polars.from_arrow(arrow)
    except ImportError:
        remedy = f'Run `pip install {library}`, or take `tables_as("arrow")`.'
        raise InputError("no_such_library", f"{library} is not installed.", remedy) from None
    if library != "arrow":
        remedy = 'Ask for "pandas", "polars" or "arrow".'
        raise InputError("no_such_library", "Tables do not come in that form.", remedy)
    return arrow


def _array(cells: list[Cell]) -> Any:
    """A column has one type: text if any cell is text, and numbers if all are null."""
    given = [cell for cell in cells if cell is not None]
    if any(isinstance(cell, str) for cell in given):
        return pa.array([None if cell is None else str(cell) for cell in cells])
    return pa.array(cells, None if given else pa.float64())
