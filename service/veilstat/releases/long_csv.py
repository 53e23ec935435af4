"""The copies as a CSV file in long form, as `mice::as.mids` reads it."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilstat.imputation.family import Values
from veilstat.numerics.arrays import Categorical, Variable
from veilstat.numerics.grouping import renumber
from veilstat.numerics.scaling import row_blocks
from veilstat.releases.legend import Legend
from veilstat.releases.stored import Stored

_CHUNK_ROWS, _CHUNK_CELLS = 32_768, 1 << 20
# Apostrophes that are already there count too, so that two texts never become one.
_FORMULA = re.compile(r"['\s]*[=+\-@]|'*[\t\r]")
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")


def stream_csv(stored: Stored) -> Iterator[bytes]:
    """Block 0, whose imputed columns are empty, and then each copy."""
    manifest = stored.manifest
    yield b",".join(map(text_cell, stored.header)) + b"\n"

    chunks = list(row_blocks(stored.rows, min(_CHUNK_ROWS, _CHUNK_CELLS // len(stored.header))))
    fixed = np.array([b"%d" % number for number in stored.ids().tolist()], dtype=object)
    for names in row_blocks(len(stored.names), max(8, _CHUNK_CELLS // stored.rows)):
        cells = [_cells(stored.column(name), stored.legend(name)) for name in stored.names[names]]
        fixed[:] = list(map(b"".join, zip(fixed, *cells, strict=True)))
    for rows in chunks:
        yield _lines(b"0,,", [fixed[rows]], b"," * len(manifest.imputed))
    legends = [stored.legend(name) for name in manifest.imputed_names]
    for copy, imputed in enumerate(stored.copies(), start=1):
        start = b"%d,%d," % (copy, manifest.nest_of(copy))
        cells = [_cells(*each) for each in zip(imputed, legends, strict=True)]
        for rows in chunks:
            yield _lines(start, [fixed[rows], *(each[rows] for each in cells)])


def stream_key(stored: Stored) -> Iterator[bytes]:
    """Each `.id` with its row in the main survey."""
    yield b".id,row\n"
    pairs = np.column_stack([stored.ids(), stored.survey_rows()])
    for rows in row_blocks(stored.rows, _CHUNK_ROWS):
        yield b"".join(b"%d,%d\n" % tuple(pair) for pair in pairs[rows].tolist())


def _lines(start: bytes, columns: Sequence[NDArray[Any]], end: bytes = b"") -> bytes:
    cells = [end + b"\n" + start] * (len(columns[0]) * (len(columns) + 1))
    for place, column in enumerate(columns):
        cells[place :: len(columns) + 1] = column.tolist()
    cells[-1] = end + b"\n"
    return start + b"".join(cells)


def _cells(column: Variable | Values, legend: Legend) -> NDArray[Any]:
    """(rows,) of bytes, each with the comma before it."""
    if isinstance(column, Categorical):
        codes, texts = column.codes, [*map(text_cell, column.levels), b""]
    else:
        if column.dtype.kind == "u":
            codes, distinct = renumber(column.astype(np.int64))
        else:
            distinct, codes = np.unique(column, return_inverse=True)
        words = dict(legend.texts)
        # numpy writes single precision with the digits that it has, and no more.
        numbers = distinct.astype(str).astype(float) if distinct.dtype == np.float32 else distinct
        texts = [text_cell(words[x]) if x in words else _number(x) for x in numbers.tolist()]
    return np.array([b"," + text for text in texts], dtype=object)[codes]


def _number(number: float) -> bytes:
    return b"" if math.isnan(number) else repr(number).removesuffix(".0").encode()


def text_cell(text: str) -> bytes:
    """Behind an apostrophe if a spreadsheet would run it, and in quotes if CSV needs them."""
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = "'" + text
    if re.search(r'[",;\t\r\n]|^\s|\s$', text):
        text = '"' + text.replace('"', '""') + '"'
    return text.encode(errors="replace")
