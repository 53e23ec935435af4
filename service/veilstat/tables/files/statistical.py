"""SPSS and Stata files. Values that the file declares missing are read as missing."""

import codecs
import io
import re
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, Literal

import numpy as np
import pyreadstat

from veilstat.errors import UnsupportedError
from veilstat.tables import arrow
from veilstat.tables.cells import distinct_texts
from veilstat.tables.column import cell_name
from veilstat.tables.files.raw import Header, RawColumn, RawTable, damage_reported
from veilstat.tables.limits import MAX_OBJECT_CELLS, check_shape
from veilstat_schemas.data import MAX_ROWS
from veilstat_schemas.datasets import ReadOptions

_SPSS_ORIGIN, _STATA_ORIGIN = datetime(1582, 10, 14), datetime(1960, 1, 1)
_CLOCKS = {
    r"([AEJS]?DATE|DATETIME|YMDHMS|D?TIME)[\d.]*": (_SPSS_ORIGIN, timedelta(seconds=1)),
    r"%-?t[cC].*": (_STATA_ORIGIN, timedelta(milliseconds=1)),
    r"%-?t?d.*": (_STATA_ORIGIN, timedelta(days=1)),
}
"""By a column's display format: what its numbers count from, and in what unit."""
_TIME_OF_DAY = r"D?TIME.*|%-?t[cC]HH:MM(:SS)?"


def read_statistical(
    content: bytes, format: Literal["sav", "dta"], options: ReadOptions
) -> RawTable:
    with damage_reported("SPSS file" if format == "sav" else "Stata file"):
        _, declared = _read(content, format, options.encoding, metadataonly=True)
        width = declared.number_columns
        check_shape(declared.number_rows or 0, width, MAX_OBJECT_CELLS)
        # A file need not declare its rows.
        most_rows = min(MAX_ROWS, MAX_OBJECT_CELLS // width) + 1
        cells, found = _read(content, format, options.encoding, row_limit=most_rows)
        check_shape(found.number_rows, width, MAX_OBJECT_CELLS)
        names = found.column_names
        is_cut = found.number_rows < (declared.number_rows or 0) or not _is_whole(content)
        if is_cut or None in names:
            raise EOFError
        formats = found.original_variable_types
        columns = [_column(cells.pop(name), formats[name] or "") for name in names]
    value_labels = {
        place: {cell_name(value).strip(): label for value, label in labels.items()}
        for place, name in enumerate(names)
        if (labels := found.variable_value_labels.get(name))
    }
    header = Header(names, [label or "" for label in found.column_labels])
    return RawTable(format, header, columns, value_labels)


def _read(content: bytes, format: str, encoding: str | None, **how: Any) -> Any:
    """The library's own dates are not used: one that is out of range would fail the whole file."""
    reader = pyreadstat.read_sav if format == "sav" else pyreadstat.read_dta
    try:
        # The library knows iconv's names: iso8859-1, but not latin-1.
        how["encoding"] = encoding and codecs.lookup(encoding).name.replace("_", "-")
        return reader(
            io.BytesIO(content), output_format="dict", disable_datetime_conversion=True, **how
        )
    except (LookupError, UnicodeError, pyreadstat.ReadstatError) as error:
        if re.search("encoding|character set|codec", str(error)):
            raise UnsupportedError(
                "unknown_encoding",
                "Some text in the file is not in the encoding that the file or `encoding` names.",
                "Upload with `encoding` set to a name such as cp1252, or save it again in UTF-8.",
            ) from None
        if re.search("not supported|unsupported compression", str(error)):
            raise UnsupportedError(
                "unsupported_format",
                "The file is of a version, or has a compression, that veilstat does not read.",
                "Save it in an earlier version's format, or as CSV.",
            ) from None
        raise


def _is_whole(content: bytes) -> bool:
    """Stata puts value labels last, and without them 1 = No would be read as yes."""
    return not content.startswith(b"<stata_dta>") or b"</stata_dta>" in content[-64:]


def _column(cells: list[Any], display_format: str) -> RawColumn:
    if not set(map(type, cells)) <= {int, float, type(None)}:
        return arrow.spread(*distinct_texts(cells))
    numbers = np.array(cells, float)
    for pattern, (origin, unit) in _CLOCKS.items():
        if re.fullmatch(pattern, display_format):
            is_time = bool(re.fullmatch(_TIME_OF_DAY, display_format))
            distinct, codes = np.unique(numbers, return_inverse=True)
            moments = [_moment(number, origin, unit, is_time) for number in distinct.tolist()]
            return arrow.spread(moments, codes)
    return numbers


def _moment(number: float, origin: datetime, unit: timedelta, is_time: bool) -> str:
    """A number that is no date, such as the code 99999999, stays that number."""
    with suppress(OverflowError, ValueError):
        moment = origin + number * unit
        return cell_name(moment.time() if is_time else moment)
    return cell_name(number)
