"""The copies as a CSV file in long form, as `mice::as.mids` reads it."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilstat.imputation.copies import Counts
from veilstat.imputation.stored import Stored
from veilstat.numerics.arrays import Categorical, Variable
from veilstat.numerics.grouping import renumber
from veilstat.numerics.scaling import row_blocks

_CHUNK_ROWS = 32_768
# Apostrophes that are already there count too, so that two texts never become one.
_FORMULA = re.compile(r"['\s]*[=+\-@]|'*[\t\r]")
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")


def stream_csv(stored: Stored) -> Iterator[bytes]:
    """Block 0, whose imputed columns are empty, and then each copy."""
    manifest = stored.manifest
    yield b",".join(map(text_cell, stored.header)) + b"\n"

    chunks = list(row_blocks(stored.rows, _CHUNK_ROWS))
    fixed = np.array([b"%d" % number for number in stored.ids().tolist()], dtype=object)
    for name in stored.names:
        fixed += _cells(stored.column(name))
    for rows in chunks:
        yield _lines(b"0,,", [fixed[rows]], b"," * len(manifest.imputed))
    for copy, imputed in enumerate(stored.copies(), start=1):
        start = b"%d,%d," % (copy, manifest.nest_of(copy))
        for rows in chunks:
            yield _lines(start, [fixed[rows], *(_counts(counts[rows]) for counts in imputed)])


def _lines(start: bytes, columns: Sequence[NDArray[Any]], end: bytes = b"") -> bytes:
    cells = [end + b"\n" + start] * (len(columns[0]) * (len(columns) + 1))
    for place, column in enumerate(columns):
        cells[place :: len(columns) + 1] = column.tolist()
    cells[-1] = end + b"\n"
    return start + b"".join(cells)


def _counts(counts: Counts) -> NDArray[Any]:
    codes, distinct = renumber(counts.astype(np.int64))
    return np.array([b",%d" % count for count in distinct.tolist()], dtype=object)[codes]


def _cells(column: Variable) -> NDArray[Any]:
    """(rows,) of bytes, each with the comma before it."""
    if isinstance(column, Categorical):
        codes, texts = column.codes, [*map(text_cell, column.levels), b""]
    else:
        distinct, codes = np.unique(column, return_inverse=True)
        texts = [_number(number) for number in distinct.tolist()]
    return np.array([b"," + text for text in texts], dtype=object)[codes]


def _number(number: float) -> bytes:
    return b"" if np.isnan(number) else repr(number).removesuffix(".0").encode()


def text_cell(text: str) -> bytes:
    """Behind an apostrophe if a spreadsheet would run it, and in quotes if CSV needs them."""
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = "'" + text
    if re.search(r'[",;\t\r\n]|^\s|\s$', text):
        text = '"' + text.replace('"', '""') + '"'
    return text.encode(errors="replace")
