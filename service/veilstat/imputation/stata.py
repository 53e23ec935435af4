"""The copies as a Stata file (format 118, Stata 14 and later), laid out for `mi import flong`.

The libraries that write this format want the whole table in memory, so it is streamed from here.
"""

import re
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilstat.imputation.stored import Stored
from veilstat.numerics.arrays import Categorical, Variable
from veilstat.numerics.scaling import row_blocks

LONGEST_TEXT = 2045
"""Bytes in one of Stata's fixed strings."""

_CHUNK_BYTES = 2_000_000
# More levels than this are ids or free text, which are of more use as strings than as labels.
_MOST_LABELS = 1000
_LONG, _DOUBLE = 65528, 65526
_MISSING_LONG, _MISSING_DOUBLE = 2_147_483_621, 2.0**1023
_RESERVED = re.compile(r"_.*|byte|double|float|if|in|int|long|str\d+|strL|using|with|\d.*")


@dataclass(frozen=True)
class _Field:
    """`values` is (rows,), or with `strings` the places in it. None if it differs by block."""

    type: int = _LONG
    values: NDArray[Any] | None = None
    strings: NDArray[np.bytes_] | None = None
    labels: tuple[str, ...] = ()

    @property
    def dtype(self) -> str:
        return {_LONG: "<i4", _DOUBLE: "<f8"}.get(self.type, f"S{self.type}")

    @property
    def display(self) -> str:
        return {_LONG: "%12.0g", _DOUBLE: "%10.0g"}.get(self.type, f"%{self.type}s")


def stata_names(names: Sequence[str]) -> list[str]:
    """A distinct legal name for each: no leading dot, and up to 32 letters, digits and _."""
    chosen: list[str] = []
    for name in names:
        stem = re.sub(r"[^A-Za-z0-9_]", "_", name.lstrip("."))
        if not stem or _RESERVED.fullmatch(stem):
            stem = "v" + stem
        # The end of a long name stays, because "_corrected" and "_perturbed" differ there.
        stem = stem if len(stem) <= 32 else stem[:22] + stem[-10:]
        candidate, repeat = stem, 1
        while candidate in chosen:
            repeat += 1
            candidate = f"{stem[:28]}_{repeat}"
        chosen.append(candidate)
    return chosen


def stream_stata(stored: Stored) -> Iterator[bytes]:
    manifest = stored.manifest
    fields = [_Field(), _Field(), _Field(values=stored.ids())]
    fields += [_field(stored.column(name)) for name in stored.names]
    fields += [_Field() for _ in manifest.imputed]
    record = np.dtype([("", field.dtype) for field in fields])
    records = stored.rows * (manifest.copies + 1)
    before, after = _frame(stored.header, fields, records, record.itemsize)

    def block(varying: list[Any]) -> Iterator[bytes]:
        for rows in row_blocks(stored.rows, max(1, _CHUNK_BYTES // record.itemsize)):
            chunk, supplied = np.empty(rows.stop - rows.start, record), iter(varying)
            for name, field in zip(record.names or (), fields, strict=True):
                source = next(supplied) if field.values is None else field.values
                values = source[rows] if np.ndim(source) else source
                chunk[name] = values if field.strings is None else field.strings[values]
            yield chunk.tobytes()

    yield before
    yield from block([0] + [_MISSING_LONG] * (1 + len(manifest.imputed)))
    for copy, imputed in enumerate(stored.copies(), start=1):
        yield from block([copy, manifest.nest_of(copy), *imputed])
    yield after


def _field(column: Variable) -> _Field:
    if not isinstance(column, Categorical):
        return _Field(_DOUBLE, np.where(np.isnan(column), _MISSING_DOUBLE, column))
    if len(column.levels) <= _MOST_LABELS:
        codes = np.where(column.codes < 0, _MISSING_LONG, column.codes.astype(np.int32) + 1)
        return _Field(_LONG, codes, labels=column.levels)
    strings = np.array([*(level.encode(errors="replace") for level in column.levels), b""])
    return _Field(strings.itemsize, column.codes, strings)


def _frame(names: list[str], fields: list[_Field], rows: int, width: int) -> tuple[bytes, bytes]:
    """All that comes before the records, and all that comes after."""
    legal = stata_names(names)
    label_names = [name if field.labels else "" for name, field in zip(legal, fields, strict=True)]
    header = _tag(
        "header",
        _tag("release", b"118")
        + _tag("byteorder", b"LSF")
        + _tag("K", struct.pack("<H", len(fields)))
        + _tag("N", struct.pack("<Q", rows))
        + _tag("label", bytes(2))
        # No time of writing, so that the same seed gives the same bytes.
        + _tag("timestamp", bytes(1)),
    )
    descriptors = [
        _tag("variable_types", np.array([field.type for field in fields], "<u2").tobytes()),
        _tag("varnames", _padded(legal, 129)),
        _tag("sortlist", bytes(2 * (len(fields) + 1))),
        _tag("formats", _padded([field.display for field in fields], 57)),
        _tag("value_label_names", _padded(label_names, 129)),
        _tag("variable_labels", _padded([name[:80] for name in names], 321)),
        _tag("characteristics", b""),
    ]
    tables = zip(label_names, fields, strict=True)
    labels = b"".join(_value_labels(name, field.labels) for name, field in tables if name)
    ending = [_tag("strls", b""), _tag("value_labels", labels), b"</stata_dta>"]
    start = b"<stata_dta>" + header
    lengths = [len(start), len(_tag("map", bytes(14 * 8))), *map(len, descriptors)]
    lengths += [len(_tag("data", b"")) + rows * width, *map(len, ending)]
    offsets = _tag("map", struct.pack("<14Q", 0, *accumulate(lengths)))
    return b"".join([start, offsets, *descriptors, b"<data>"]), b"".join([b"</data>", *ending])


def _value_labels(name: str, labels: tuple[str, ...]) -> bytes:
    texts = [label.encode(errors="replace") + b"\0" for label in labels]
    *offsets, length = accumulate(map(len, texts), initial=0)
    numbers = [len(texts), length, *offsets, *range(1, len(texts) + 1)]
    table = np.array(numbers, "<i4").tobytes() + b"".join(texts)
    return _tag("lbl", struct.pack("<i", len(table)) + _padded([name], 129) + bytes(3) + table)


def _tag(name: str, content: bytes) -> bytes:
    return b"<%b>%b</%b>" % (name.encode(), content, name.encode())


def _padded(texts: Sequence[str], width: int) -> bytes:
    return np.array([text.encode(errors="replace") for text in texts], f"S{width}").tobytes()
