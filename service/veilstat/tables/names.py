"""Finding the columns that a request names."""

import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import cached_property

from veilstat.errors import InputError

# Comparing names is quadratic in their length, and a name can be a whole question.
_COMPARED = 60


class Names:
    """A table's column names. Make it once for each table, as a wide one takes milliseconds."""

    def __init__(self, available: Iterable[str]) -> None:
        self.places = {name: place for place, name in enumerate(available)}

    def find(self, name: str) -> str | None:
        """The column of that name, or else the only one that differs just in case or spacing."""
        return name if name in self.places else self._alike.get(_folded(name))

    def resolve(self, named: Iterable[tuple[str, str]]) -> list[str]:
        """The column that each (pointer, name) means. Refuses a name that means none."""
        found = []
        for pointer, name in named:
            if (column := self.find(name)) is None:
                raise InputError(
                    "unknown_column",
                    f"The data has no column {quoted([name])}.",
                    _suggestion(name, list(self.places)),
                    pointer,
                )
            found.append(column)
        return found

    @staticmethod
    def alike(names: Iterable[str], others: Iterable[str]) -> list[str]:
        """Those of `names` that differ from one of `others` in case or spacing at most."""
        folded = set(map(_folded, others))
        return [name for name in names if _folded(name) in folded]

    @cached_property
    def _alike(self) -> dict[str, str | None]:
        alike: dict[str, str | None] = {}
        for name in self.places:
            folded = _folded(name)
            alike[folded] = None if folded in alike else name
        return alike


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


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split()).casefold()
