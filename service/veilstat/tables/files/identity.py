"""Which of a file's columns say who answered."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilstat.tables import arrow
from veilstat.tables.files.platforms import LIMESURVEY, Export, key
from veilstat.tables.files.raw import RawColumn

_SAMPLE = 1000
_OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_IP_V4 = rf"({_OCTET}\.){{3}}{_OCTET}"
_IP_V6 = r"([0-9a-f]{1,4}:){7}[0-9a-f]{1,4}|[0-9a-f:]*::[0-9a-f:.]+|[0-9a-f:]+::"
_EMAIL = r"([^<>@]*<)?[^\s@]+@[^\s@.]+(\.[^\s@.]+)*\.[^\s@.\d]{2,}"
_ADDRESS = f"{_IP_V4}|{_IP_V6}|{_EMAIL}"
_ACCESS_CODE_PLACES = (4, 5)
"""LimeSurvey's follows the start language, or the seed in the releases that have one."""


def is_identity(name: str, place: int, cells: RawColumn, export: Export | None) -> bool:
    """By its name in a platform's export, or in any file by what it holds."""
    if export and _is_named_so(name, export):
        return True
    if isinstance(cells, np.ndarray):
        return False
    sample = _sample(cells)
    # The pattern takes longer to compile than a short column takes to read.
    if re.search(rb"[.:]", arrow.joined(sample)) and _mostly(sample, _ADDRESS):
        return True
    if export and export.identity_values and _mostly(sample, export.identity_values):
        return True
    return export is LIMESURVEY and place in _ACCESS_CODE_PLACES and _is_access_codes(sample)


def _is_named_so(name: str, export: Export) -> bool:
    name = re.sub(r" \(\d+\)$", "", name)
    # ODK joins a group and its question with a hyphen.
    names = [name, name.rsplit("-", 1)[-1]] if export.platform == "odk" else [name]
    return any(re.fullmatch(export.identity, key(each)) for each in names)


def _sample(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Filled cells from all over the column."""
    chunks = cells.chunks if isinstance(cells, pa.ChunkedArray) else [cells]
    taken = []
    for chunk in chunks:
        filled = np.flatnonzero(arrow.lengths(chunk) > 0)
        taken.append(arrow.take(chunk, filled[:: len(filled) * len(chunks) // _SAMPLE + 1]))
    return arrow.trimmed(pa.concat_arrays(taken))


def _mostly(sample: pa.Array, pattern: str) -> bool:
    """Of the distinct texts, so that many a "no thanks" does not hide the addresses among them."""
    found = arrow.matches(pc.unique(sample), f"(?i){pattern}")
    return bool(2 * found.sum() > len(found))


def _is_access_codes(sample: pa.Array) -> bool:
    """Letters with digits, as it makes them, and nearly all different, as no answer codes are."""
    is_distinct = len(pc.unique(sample)) > max(0.9 * len(sample), 4)
    return is_distinct and _mostly(sample, r"[\w~-]*([a-z][\w~-]*\d|\d[\w~-]*[a-z])[\w~-]*")
