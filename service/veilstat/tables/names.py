"""Finding the columns that a request names."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from veilstat.errors import InputError
from veilstat_schemas.analysis import Input
from veilstat_schemas.base import json_pointer

# Comparing names is quadratic in their length, and a name can be a whole question.
_COMPARED = 60


def check_columns(input: Input, available: Sequence[str]) -> None:
    """Refuse the first name, among those used and those given a coding, that is no column."""
    named = list(input.columns.items())
    for field in ("missing_by_column", "mapping_by_column", "categorical", "numeric"):
        names = getattr(input.data, field)
        for place, name in enumerate(names):
            at = json_pointer(field, name if isinstance(names, dict) else place)
            named.append((input.pointer + at, name))
    check_names(named, available)


def check_names(named: Iterable[tuple[str | None, str]], available: Sequence[str]) -> None:
    """Refuse the first (pointer, name) whose name is not available."""
    known = set(available)
    for pointer, name in named:
        if name not in known:
            raise InputError(
                "unknown_column",
                f"The data has no column {quoted([name])}.",
                _suggestion(name, available),
                pointer,
            )


def quoted(names: Sequence[str], most: int = 10) -> str:
    """Names for a message."""
    shown = ", ".join(f'"{name}"' for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def _suggestion(name: str, available: Sequence[str]) -> str:
    wanted = name.casefold()
    by_start = {other.casefold()[:_COMPARED]: other for other in available}
    nearest = [by_start[start] for start in get_close_matches(wanted[:_COMPARED], by_start)]
    # Platforms put a group before a name, or the question after it.
    nearest += [other for other in available if wanted in other.casefold()]
    if nearest:
        return f"The nearest names are {quoted(list(dict.fromkeys(nearest))[:3])}."
    return f"Use one of {quoted(available)}." if available else "Send a table with columns."
