"""SPSS and Stata files. Values that the file declares missing are read as missing."""

import io
from typing import Any, Literal

import numpy as np
import pyreadstat

from veilstat.tables import arrow
from veilstat.tables.cells import distinct_texts
from veilstat.tables.column import cell_name
from veilstat.tables.files.raw import Header, RawColumn, RawTable, damage_reported
from veilstat.tables.limits import MAX_OBJECT_CELLS, check_shape
from veilstat_schemas.data import MAX_ROWS
from veilstat_schemas.datasets import ReadOptions


def read_statistical(
    content: bytes, format: Literal["sav", "dta"], options: ReadOptions
) -> RawTable:
    reader = pyreadstat.read_sav if format == "sav" else pyreadstat.read_dta

    def read(**how: Any) -> Any:
        return reader(io.BytesIO(content), output_format="dict", encoding=options.encoding, **how)

    with damage_reported("SPSS file" if format == "sav" else "Stata file"):
        _, declared = read(metadataonly=True)
        width = declared.number_columns
        check_shape(declared.number_rows or 0, width, MAX_OBJECT_CELLS)
        # A file need not declare its rows.
        cells, found = read(row_limit=min(MAX_ROWS, MAX_OBJECT_CELLS // width) + 1)
        check_shape(found.number_rows, width, MAX_OBJECT_CELLS)
        names = found.column_names
        is_cut = found.number_rows < (declared.number_rows or 0) or not _is_whole(content)
        if is_cut or None in names:
            raise EOFError
        columns = [_column(cells.pop(name)) for name in names]
    value_labels = {
        place: {cell_name(value).strip(): label for value, label in labels.items()}
        for place, name in enumerate(names)
        if (labels := found.variable_value_labels.get(name))
    }
    header = Header(names, [label or "" for label in found.column_labels])
    return RawTable(format, header, columns, value_labels)


def _is_whole(content: bytes) -> bool:
    """Stata puts value labels last, and without them 1 = No would be read as yes."""
    return not content.startswith(b"<stata_dta>") or b"</stata_dta>" in content[-64:]


def _column(cells: list[Any]) -> RawColumn:
    if set(map(type, cells)) <= {int, float, type(None)}:
        return np.array(cells, float)
    return arrow.spread(*distinct_texts(cells))
