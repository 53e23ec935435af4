"""The copies as a Stata file (format 118, Stata 14 and later), laid out for `mi import flong`.

The libraries that write this format want the whole table in memory, so it is streamed from here.
"""

import re
import struct
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilstat.imputation.family import Values
from veilstat.numerics.arrays import Categorical, Variable
from veilstat.numerics.scaling import row_blocks
from veilstat.releases.legend import Legend
from veilstat.releases.stored import Stored

LONGEST_TEXT = 2045
"""Bytes in one of Stata's fixed strings."""

_CHUNK_BYTES = 2_000_000
# More levels than this are ids or free text, which are of more use as strings than as labels.
_MOST_LABELS = 1000
_LONG, _FLOAT, _DOUBLE = 65528, 65527, 65526
_LARGEST_LONG = 2_147_483_620
_MISSING_LONG = _LARGEST_LONG + 1
_MISSING = {_LONG: _MISSING_LONG, _FLOAT: 2.0**127, _DOUBLE: 2.0**1023}
_RESERVED = re.compile(r"_.*|byte|double|float|if|in|int|long|str\d+|strL|using|with|\d.*")


@dataclass(frozen=True)
class _Field:
    """`values` is (rows,), or with `strings` the places in it. None if it differs by block."""

    type: int = _LONG
    values: NDArray[Any] | None = None
    strings: NDArray[np.bytes_] | None = None
    labels: Mapping[int, str] | None = None

    @property
    def dtype(self) -> str:
        return {_LONG: "<i4", _FLOAT: "<f4", _DOUBLE: "<f8"}.get(self.type, f"S{self.type}")

    @property
    def display(self) -> str:
        return {_LONG: "%12.0g", _FLOAT: "%9.0g", _DOUBLE: "%10.0g"}.get(
            self.type, f"%{self.type}s"
        )


def stata_names(names: Sequence[str]) -> list[str]:
    """A distinct legal name for each: up to 32 letters, digits and _. A legal one stays."""
    stems = [_legal(name) for name in names]
    taken = {name for name, stem in zip(names, stems, strict=True) if name == stem}
    chosen = []
    for name, stem in zip(names, stems, strict=True):
        candidate, repeat = stem, 1
        while candidate in taken and candidate != name:
            repeat += 1
            candidate = f"{stem[:27]}_{repeat}"
        taken.add(candidate)
        chosen.append(candidate)
    return chosen


def _legal(name: str) -> str:
    letters = unicodedata.normalize("NFC", name).lstrip(".")
    stem = "".join(each if each.isalpha() or each in "0123456789" else "_" for each in letters)
    if not stem or _RESERVED.fullmatch(stem):
        stem = "v" + stem
    # The end of a long name stays, because "_corrected" and "_perturbed" differ there.
    return stem if len(stem) <= 32 else stem[:22] + stem[-10:]


def stream_stata(stored: Stored, names: Sequence[str]) -> Iterator[bytes]:
    """`names` has a legal one for each column."""
    manifest, copies = stored.manifest, stored.copies()
    first = next(copies)
    legends = [stored.legend(name) for name in manifest.imputed_names]
    drawn = [_drawn_field(*each) for each in zip(first, legends, strict=True)]
    fields = [_Field(), _Field(), _Field(values=stored.ids())]
    fields += [_field(stored.column(name), stored.legend(name)) for name in stored.names]
    fields += drawn
    record = np.dtype([("", field.dtype) for field in fields])
    records = stored.rows * (manifest.released + 1)
    titles = [stored.legend(name).label or name for name in stored.header]
    before, after = _frame(names, titles, fields, records, record.itemsize)

    def block(varying: list[Any]) -> Iterator[bytes]:
        for rows in row_blocks(stored.rows, max(1, _CHUNK_BYTES // record.itemsize)):
            chunk, supplied = np.empty(rows.stop - rows.start, record), iter(varying)
            for name, each in zip(record.names or (), fields, strict=True):
                source = next(supplied) if each.values is None else each.values
                values = source[rows] if np.ndim(source) else source
                chunk[name] = values if each.strings is None else each.strings[values]
            yield chunk.tobytes()

    yield before
    yield from block([0, _MISSING_LONG, *(_MISSING[each.type] for each in drawn)])
    for copy, imputed in enumerate(chain([first], copies), start=1):
        coded = (legend.coded(values) for values, legend in zip(imputed, legends, strict=True))
        yield from block([copy, manifest.nest_of(copy), *coded])
    yield after


def _drawn_field(copy: Values, legend: Legend) -> _Field:
    """Any copy tells the type, since only whole numbers that fit a long are kept as integers."""
    if copy.dtype == np.float32:
        return _Field(_FLOAT)
    is_whole = copy.dtype.kind != "f" and all(_is_long(code) for _, code in legend.codes)
    return _Field(_LONG if is_whole else _DOUBLE, labels=_value_labels_of(legend))


def _field(column: Variable, legend: Legend) -> _Field:
    if isinstance(column, Categorical) and not legend.codes:
        return _text_field(column)
    if isinstance(column, Categorical):
        column = np.where(column.codes < 0, np.nan, column.codes)
    values = np.where(np.isnan(column), _MISSING[_DOUBLE], legend.coded(column))
    return _Field(_DOUBLE, values, labels=_value_labels_of(legend))


def _text_field(column: Categorical) -> _Field:
    if len(column.levels) <= _MOST_LABELS:
        codes = np.where(column.codes < 0, _MISSING_LONG, column.codes.astype(np.int32) + 1)
        return _Field(_LONG, codes, labels=dict(enumerate(column.levels, start=1)))
    strings = np.array([*(level.encode(errors="replace") for level in column.levels), b""])
    return _Field(strings.itemsize, column.codes, strings)


def _value_labels_of(legend: Legend) -> dict[int, str]:
    """Stata labels whole numbers only."""
    return {int(code): label for code, label in sorted(legend.value_labels) if _is_long(code)}


def _is_long(code: float) -> bool:
    return float(code).is_integer() and abs(code) <= _LARGEST_LONG


def _frame(
    legal: Sequence[str], titles: Sequence[str], fields: list[_Field], rows: int, width: int
) -> tuple[bytes, bytes]:
    """All that comes before the records, and all that comes after."""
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
        _tag("variable_labels", _padded([title[:80] for title in titles], 321)),
        _tag("characteristics", b""),
    ]
    tables = zip(label_names, fields, strict=True)
    labels = b"".join(_value_labels(name, each.labels) for name, each in tables if each.labels)
    ending = [_tag("strls", b""), _tag("value_labels", labels), b"</stata_dta>"]
    start = b"<stata_dta>" + header
    lengths = [len(start), len(_tag("map", bytes(14 * 8))), *map(len, descriptors)]
    lengths += [len(_tag("data", b"")) + rows * width, *map(len, ending)]
    offsets = _tag("map", struct.pack("<14Q", 0, *accumulate(lengths)))
    return b"".join([start, offsets, *descriptors, b"<data>"]), b"".join([b"</data>", *ending])


def _value_labels(name: str, labels: Mapping[int, str]) -> bytes:
    texts = [label.encode(errors="replace") + b"\0" for label in labels.values()]
    *offsets, length = accumulate(map(len, texts), initial=0)
    numbers = [len(texts), length, *offsets, *labels]
    table = np.array(numbers, "<i4").tobytes() + b"".join(texts)
    return _tag("lbl", struct.pack("<i", len(table)) + _padded([name], 129) + bytes(3) + table)


def _tag(name: str, content: bytes) -> bytes:
    return b"<%b>%b</%b>" % (name.encode(), content, name.encode())


def _padded(texts: Sequence[str], width: int) -> bytes:
    return np.array([text.encode(errors="replace") for text in texts], f"S{width}").tobytes()
