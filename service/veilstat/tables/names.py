"""Finding the columns that a request names."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from functools import lru_cache

from veilstat.errors import InputError
from veilstat_schemas.analysis import Input
from veilstat_schemas.base import json_pointer

# Comparing names is quadratic in their length, and a name can be a whole question.
_COMPARED = 60


def check_columns(input: Input, available: Sequence[str]) -> list[str]:
    """The stored columns that the input's `Table` needs. Refuses a name that is none of them."""
    used = resolve_names(input.columns.items(), available)
    used += filter(None, map(finder(available), input.optional.values()))
    named = []
    for field in ("missing_by_column", "mapping_by_column", "categorical", "numeric"):
        names = getattr(input.data, field)
        for place, name in enumerate(names):
            at = json_pointer(field, name if isinstance(names, dict) else place)
            named.append((input.pointer + at, name))
    # Where a table has both "a" and "A", the coding of one must not be taken for the other's.
    alike = set(map(_folded, used))
    coded = [name for name in resolve_names(named, available) if _folded(name) in alike]
    return list(dict.fromkeys(used + coded))


def resolve_names(named: Iterable[tuple[str, str]], available: Sequence[str]) -> list[str]:
    """The column that each (pointer, name) means."""
    find = finder(available)
    found = []
    for pointer, name in named:
        if (column := find(name)) is None:
            raise InputError(
                "unknown_column",
                f"The data has no column {quoted([name])}.",
                _suggestion(name, available),
                pointer,
            )
        found.append(column)
    return found


def finder(available: Sequence[str]) -> Callable[[str], str | None]:
    """Finds the column of a name, or else the only one that differs just in case or spacing."""
    exact = set(available)
    alike: dict[str, str | None] = {}
    for name in available:
        alike[_folded(name)] = None if _folded(name) in alike else name
    return lambda name: name if name in exact else alike.get(_folded(name))


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(names: Sequence[str], most: int = 12, mark: str = "") -> str:
    """Names for a message, each between two of `mark`."""
    shown = ", ".join(f"{mark}{name}{mark}" for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def quoted(names: Sequence[str], most: int = 10) -> str:
    return listed(names, most, '"')


def _suggestion(name: str, available: Sequence[str]) -> str:
    wanted = name.casefold()
    by_start = {other.casefold()[:_COMPARED]: other for other in available}
    nearest = [by_start[start] for start in get_close_matches(wanted[:_COMPARED], by_start)]
    # Platforms put a group before a name, or the question after it.
    nearest += [other for other in available if wanted in other.casefold()]
    if nearest:
        return f"The nearest names are {quoted(list(dict.fromkeys(nearest))[:3])}."
    return f"Use one of {quoted(available)}." if available else "Send a table with columns."


@lru_cache(maxsize=1024)
def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split()).casefold()
