"""Cells of any kind to a column: lists, and numpy, pandas and Arrow arrays."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, time
from numbers import Integral, Real
from typing import Any

import numpy as np

from veilstat.numerics.arrays import Floats
from veilstat.tables.column import Column
from veilstat_schemas.datasets import DecimalMark

_SAMPLE = 4096
_EXACT = 2**53
_NUMBER_TYPES = {int, float, type(None)}


def to_column(cells: Any, decimal: DecimalMark | None = None) -> Column:
    """Raises TypeError if a cell is not a single value."""
    if hasattr(cells, "to_pylist"):
        cells = cells.to_pylist() if "string" in str(cells.type) else np.asarray(cells)
    elif hasattr(cells, "isna"):  # pandas has several kinds of missing value
        cells = cells.to_numpy() if _is_numpy(cells) else cells.to_numpy(object, na_value=None)
    if isinstance(cells, np.ndarray):
        if cells.ndim == 1 and cells.dtype.kind in "iuf" and not np.ma.is_masked(cells):
            numbers = np.asarray(cells, float)
            if cells.dtype.kind == "f" or _is_exact(numbers):
                return from_numbers(numbers)
        cells = cells.tolist()
    types = set(map(type, cells))
    if types <= _NUMBER_TYPES:
        try:
            numbers = np.array(cells, float)
        except OverflowError:
            return _from_objects(cells, types, decimal)
        if int not in types or _is_exact(numbers):
            return from_numbers(numbers)
    return _from_objects(cells, types, decimal)


def from_numbers(numbers: Floats) -> Column:
    """The column of `numbers` (rows,), where all that is not finite is missing."""
    numbers = np.where(np.isfinite(numbers), numbers + 0.0, np.nan)  # Adding 0 clears -0.
    codes = None
    if len(np.unique(numbers[:: len(numbers) // _SAMPLE + 1])) < _SAMPLE // 16:
        values = np.unique(numbers)
        numbers, codes = values, np.searchsorted(values, numbers)
    return Column(codes, numbers, np.zeros(len(numbers), np.int8))


def cell_text(cell: object) -> str:
    """A cell that is no number, or too long a one, as a file would hold it."""
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    if isinstance(cell, list | tuple | dict | set | np.ndarray):
        raise TypeError("a cell holds several values")
    return "" if cell is None else str(cell)


def _is_numpy(series: Any) -> bool:
    return isinstance(series.dtype, np.dtype) and series.dtype.kind in "iuf"


def _is_exact(numbers: Floats) -> bool:
    return not (np.abs(numbers) >= _EXACT).any()


def _is_number(cell: object) -> bool:
    if isinstance(cell, Integral):
        return not isinstance(cell, bool) and abs(int(cell)) < _EXACT
    return isinstance(cell, Real)


def _from_objects(cells: Sequence[Any], types: set[type], decimal: DecimalMark | None) -> Column:
    if types & {bool, np.bool_} and not types <= {bool, str, type(None)}:
        # True and 1 are one key of a dict.
        cells = [cell_text(cell) if isinstance(cell, bool | np.bool_) else cell for cell in cells]
    distinct = list(dict.fromkeys(cells))
    numbers = [] if types <= {str, type(None)} else [c for c in distinct if _is_number(c)]
    known = set(numbers)
    words = [cell for cell in distinct if cell not in known]
    column = _from_words(
        [word if type(word) is str else cell_text(word) for word in words], decimal
    )
    places = {cell: place for place, cell in enumerate(words + numbers)}
    codes = np.fromiter(map(places.__getitem__, cells), np.int32, len(cells))
    return _with_numbers(column, np.array(numbers, float)).at(codes)


def _from_words(words: list[str], decimal: DecimalMark | None) -> Column:
    from veilstat.tables import arrow, text_cells

    return text_cells.from_text(arrow.from_texts(words), text_cells.Notation(decimal))


def _with_numbers(column: Column, numbers: Floats) -> Column:
    """The column with a further row for each number."""
    codes = column.codes
    if codes is not None:
        codes = np.append(codes, len(column.numbers) + np.arange(len(numbers)))
    return replace(
        column,
        codes=codes,
        numbers=np.append(column.numbers, np.where(np.isfinite(numbers), numbers, np.nan)),
        lengths=np.append(column.lengths, np.zeros(len(numbers), np.int8)),
    )
