"""A column as it is stored: its values, and which of them each row holds."""

import json
import math
import struct
from dataclasses import dataclass, field, replace
from datetime import datetime, time

import numpy as np

from veilstat.errors import UnsupportedError
from veilstat.numerics.arrays import Floats, Ints

FORMAT_VERSION = 1
_PREFIX = struct.Struct("<4sHI")
_MAGIC = b"VCOL"


@dataclass(frozen=True)
class Column:
    """Each value is a number, a text, both ("007") or neither (missing). Values may repeat."""

    codes: Ints | None
    """(rows,) the place of each row's value, or None where each row has a value to itself."""
    numbers: Floats
    """(values,) NaN where the value is no number."""
    lengths: Ints
    """(values,) how many bytes of `text` are each value's."""
    text: bytes = b""
    """The values' texts in UTF-8, end to end."""
    labels: dict[str, str] = field(default_factory=dict)
    """SPSS or Stata value labels, by the value's text or its `number_name`."""
    ambiguous: bool = False
    """Whether some texts, such as 1,234, are numbers whose decimal mark is not known."""
    label: str = ""
    """The question's text, or an SPSS or Stata variable label."""

    @property
    def rows(self) -> int:
        return len(self.numbers if self.codes is None else self.codes)

    def texts(self) -> list[str]:
        ends = np.cumsum(self.lengths).tolist()
        return [self.text[start:end].decode() for start, end in zip([0, *ends], ends, strict=False)]

    def at(self, codes: Ints) -> "Column":
        """The column whose rows are those rows of this one."""
        return replace(self, codes=codes if self.codes is None else self.codes[codes])

    def to_bytes(self) -> bytes:
        """A prefix (magic, version, header size), a JSON header, little-endian arrays, the text.

        Stored datasets must open in every later release: a change needs a new version, and
        `from_bytes` goes on reading the old ones.
        """
        arrays: dict[str, Ints | Floats] = {}
        if self.codes is not None:
            arrays["codes"] = _narrowed(self.codes)
        if not np.isnan(self.numbers).all():
            arrays["numbers"] = self.numbers.astype("<f8", copy=False)
        if self.text:
            arrays["lengths"] = _narrowed(self.lengths)
        header = json.dumps(
            {
                "values": len(self.numbers),
                "arrays": [[name, array.dtype.str, len(array)] for name, array in arrays.items()],
                "labels": self.labels,
                "ambiguous": self.ambiguous,
                "label": self.label,
            }
        ).encode()
        header += b" " * (-(_PREFIX.size + len(header)) % 8)  # numpy is faster on aligned arrays.
        prefix = _PREFIX.pack(_MAGIC, FORMAT_VERSION, len(header))
        buffers = [np.ascontiguousarray(array).data for array in arrays.values()]
        return b"".join([prefix, header, *buffers, self.text])

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Column":
        magic, version, size = _PREFIX.unpack_from(stored)
        if (magic, version) != (_MAGIC, FORMAT_VERSION):
            raise UnsupportedError(
                "dataset_version",
                "The dataset was stored by a later release of veilstat.",
                "Upgrade veilstat, or upload the file again.",
            )
        offset = _PREFIX.size + size
        header = json.loads(bytes(stored[_PREFIX.size : offset]))
        arrays = {}
        for name, dtype, count in header["arrays"]:
            arrays[name] = np.frombuffer(stored, dtype, count, offset)
            offset += arrays[name].nbytes
        return cls(
            arrays.get("codes"),
            arrays["numbers"] if "numbers" in arrays else np.full(header["values"], np.nan),
            arrays.get("lengths", np.zeros(header["values"], np.int8)),
            bytes(stored[offset:]),
            header["labels"],
            header["ambiguous"],
            header.get("label", ""),
        )


def number_name(number: float) -> str:
    """How a number is written as a level: 2 for 2.0."""
    return str(int(number)) if number.is_integer() and abs(number) < 1e17 else repr(float(number))


def cell_name(cell: object) -> str:
    """A cell as a person would write it."""
    if isinstance(cell, float | np.floating):
        return number_name(float(cell)) if math.isfinite(cell) else ""
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    if isinstance(cell, tuple):
        raise TypeError("a cell holds several values")
    return "" if cell is None else str(cell)


def _narrowed(integers: Ints) -> Ints:
    largest = integers.max(initial=0)
    return integers.astype("<i1" if largest < 2**7 else "<i2" if largest < 2**15 else "<i4")
