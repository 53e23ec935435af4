"""Moving arrays between numpy and Arrow.

pyarrow's own conversions import pandas wherever it is installed, which takes longer than a small
job does. These go through the buffers.
"""

from collections.abc import Sequence
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from veilstat.numerics.arrays import Bools, Floats, Ints

_SPACES = " \t\r\n\0\x1a\u00a0\u2009\u202f\u200b\u3000\ufeff"


def from_texts(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def from_buffer(text: pa.Buffer) -> pa.Array:
    """An array of one text, as bytes."""
    offsets = pa.py_buffer(np.array([0, text.size], np.int32))
    return pa.Array.from_buffers(pa.binary(), 1, [None, offsets, text])


def spread(texts: Sequence[str], codes: Ints) -> pa.Array:
    """The text of each code."""
    return take(from_texts(texts), codes)


def take(array: pa.Array, places: Ints) -> pa.Array:
    buffer = pa.py_buffer(places.astype(np.int32))
    return array.take(pa.Array.from_buffers(pa.int32(), len(places), [None, buffer]))


def whole(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(array, pa.ChunkedArray):
        return array
    return pa.concat_arrays(array.chunks) if array.num_chunks else pa.nulls(0, array.type)


def where(array: pa.Array, kept: Bools) -> pa.Array:
    if kept.all():
        return array
    bits = pa.py_buffer(np.packbits(kept, bitorder="little"))
    return array.filter(pa.Array.from_buffers(pa.bool_(), len(kept), [None, bits]))


def to_floats(array: pa.Array) -> Floats:
    return cast(Floats, np.from_dlpack(pc.cast(array, pa.float64())))


def to_ints(array: pa.Array) -> Ints:
    return cast(Ints, np.from_dlpack(array))


def to_bools(array: pa.Array) -> Bools:
    return np.from_dlpack(whole(pc.cast(array, pa.uint8()))).astype(bool)


def matches(texts: pa.Array, pattern: str) -> Bools:
    """Which texts are, as a whole, of that RE2 pattern."""
    return to_bools(pc.match_substring_regex(texts, f"^(?:{pattern})$"))


def matches_among(texts: pa.Array, among: Bools, pattern: str) -> Bools:
    found = among.copy()
    if among.any():
        found[among] = matches(where(texts, among), pattern)
    return found


def trimmed(texts: pa.Array) -> pa.Array:
    return pc.utf8_trim(texts, _SPACES)


def equal(texts: pa.Array, text: str) -> Bools:
    """Which texts are that one, but for spaces around them."""
    return to_bools(pc.equal(trimmed(texts), trimmed(from_texts([text]))[0]))


def filled(texts: pa.Array) -> Bools:
    return ~equal(texts, "")


def lengths(texts: pa.Array) -> Ints:
    return to_ints(pc.binary_length(texts))


def joined(texts: pa.Array) -> bytes:
    """The texts' UTF-8, end to end."""
    return octets(texts).tobytes()


def octets(texts: pa.Array) -> NDArray[np.uint8]:
    """The same without a copy."""
    offsets, text = _layout(texts)
    return text[offsets[0] : offsets[-1]]


def byte_at(texts: pa.Array, place: int) -> NDArray[np.uint8]:
    """That byte of each text, counted as Python does. Any byte where the text is too short."""
    offsets, text = _layout(texts)
    return text.take((offsets[1:] if place < 0 else offsets[:-1]) + place, mode="clip")


def _layout(texts: pa.Array) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """Where each text starts and the last one ends, and the bytes that they are in."""
    _, offsets, text = texts.buffers()
    starts = np.frombuffer(offsets or bytes(4), np.int32)[texts.offset :][: len(texts) + 1]
    return starts, np.frombuffer(text or b"\0", np.uint8)
