"""Cells of any kind to a column: lists, and numpy, pandas, polars and Arrow arrays."""

from collections.abc import Sequence
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.grouping import renumber
from veilstat.tables.column import Column, cell_name

_SAMPLE = 4096


def to_column(cells: Any) -> Column:
    """Raises TypeError if a cell is not a single value."""
    cells = _unwrapped(cells)
    if (numbers := _as_numbers(cells)) is not None:
        return from_numbers(numbers)
    # Arrow takes longer to import than a small job of numbers takes to run.
    from veilstat.tables import arrow, text_cells

    texts, codes = distinct_texts(cells)
    return text_cells.from_text(arrow.from_texts(texts), text_cells.Notation()).at(codes)


def from_numbers(numbers: Floats | Ints) -> Column:
    """The column of `numbers` (rows,), where all that is not finite is missing."""
    codes = None
    is_few = len(np.unique(numbers[:: len(numbers) // _SAMPLE + 1])) < _SAMPLE // 16
    if is_few and numbers.dtype.kind != "f" and numbers.min(initial=0) == 0:
        codes, whole = renumber(numbers.astype(np.intp, copy=False))
        values = whole.astype(float)
    else:
        values = np.add(numbers, 0.0, dtype=float)  # Adding 0 clears -0.
        values[~np.isfinite(values)] = np.nan
        if is_few:
            by_row, values = values, np.unique(values)
            codes = np.searchsorted(values, by_row)
    return Column(codes, values, np.zeros(len(values), np.int8))


def distinct_texts(cells: Sequence[Any] | NDArray[Any]) -> tuple[list[str], Ints]:
    """The distinct cells as a file would hold them, and the place of each row's among them."""
    if type(cells) is np.ndarray and cells.dtype == bool and cells.ndim == 1:
        codes, truths = renumber(cells.astype(np.intp))
        return [cell_name(bool(truth)) for truth in truths], codes
    cells = cells.tolist() if isinstance(cells, np.ndarray) else cells
    types = set(map(type, cells))
    if types & {bool, np.bool_} and not types <= {bool, str, type(None)}:
        # True and 1 would be one key of a dict.
        cells = [cell_name(cell) if isinstance(cell, bool | np.bool_) else cell for cell in cells]
    places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
    codes = np.fromiter(map(places.__getitem__, cells), np.int32, len(cells))
    return [cell if type(cell) is str else _cell_text(cell) for cell in places], codes


def _cell_text(cell: object) -> str:
    text = cell_name(cell)
    # A fourth decimal keeps the number 1.234 from being taken for a thousand and more.
    return text + "0" if text[-4:-3] == "." and isinstance(cell, Number) else text


def _unwrapped(cells: Any) -> Any:
    """An Arrow, polars or pandas column as a list or a numpy array."""
    if hasattr(type(cells), "to_arrow"):
        cells = cells.to_arrow()
    if hasattr(cells, "to_pylist"):
        is_numeric = str(cells.type).startswith(("int", "uint", "float", "double"))
        return np.asarray(cells) if is_numeric and not cells.null_count else cells.to_pylist()
    if not hasattr(cells, "isna"):
        return cells
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iufb":
        return cells.to_numpy()
    return np.where(cells.isna(), None, cells.to_numpy(object))


def _as_numbers(cells: Any) -> Floats | Ints | None:
    """None unless every cell is missing or a number that a float holds exactly."""
    if isinstance(cells, np.ndarray) and cells.dtype != object:
        if cells.ndim > 1 or cells.dtype.kind not in "iuf" or np.ma.is_masked(cells):
            return None
        numbers, whole = np.asarray(cells), cells.dtype.kind != "f"
    elif (types := set(map(type, cells))) <= {int, float, type(None)}:
        try:
            numbers, whole = np.asarray(cells, np.int64 if types == {int} else float), int in types
        except OverflowError:
            return None
    else:
        return None
    return None if whole and ((numbers >= 2**53) | (numbers <= -(2**53))).any() else numbers
