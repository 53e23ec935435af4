"""Keeping count of the rows that an analysis leaves out."""

from collections.abc import Mapping

import numpy as np

from veilstat.errors import InputError
from veilstat.numerics.arrays import Bools, Categorical, Ints, Variable
from veilstat.tables.description import LEAST_PEOPLE
from veilstat.tables.filters import Filter
from veilstat_schemas.data import EXCLUDED, DroppedRows, RowCount


def is_missing(column: Variable | Ints) -> Bools:
    """(rows,) for any column that a `Table` gives."""
    values = column.codes if isinstance(column, Categorical) else column
    return np.isnan(values) if values.dtype.kind == "f" else values < 0


class RowTally:
    """Drop rows by reason, then index the columns with `kept` (rows,)."""

    def __init__(self, rows: int, pointer: str | None = None) -> None:
        self.kept: Bools = np.ones(rows, bool)
        self._pointer = pointer
        self._dropped: dict[str, int] = {}
        self._filter: Filter | None = None
        self._frequencies: Ints | None = None

    def keep(self, filter: Filter, frequencies: Ints | None = None) -> None:
        """Drop what `where` excludes. A row stands for one person, or for `frequencies` (rows,)."""
        self._filter, self._frequencies = filter, frequencies
        for name, rows in filter.matching.items():
            self.drop(~rows, f"{EXCLUDED} {name}")

    def require_people(self, people: float) -> None:
        """Refuse a filter that leaves so few that the result would be their own answers."""
        if self._filter and self._filter.matching and people < LEAST_PEOPLE:
            raise InputError(
                "too_few_people",
                f"`where` leaves fewer than {LEAST_PEOPLE} people to analyse.",
                "Widen it, and check its codes against the data and its missing codes.",
                self._filter.pointer,
            )

    def drop(self, rows: Bools, reason: str) -> None:
        """Drop the rows marked in `rows` (rows,). Those already dropped keep their reason."""
        if count := np.count_nonzero(rows & self.kept):
            self._dropped[reason] = self._dropped.get(reason, 0) + int(count)
            self.kept = self.kept & ~rows

    def drop_missing(self, columns: Mapping[str, Variable | Ints]) -> Bools:
        """Drop the rows that lack a value in any of these named columns, and give `kept`."""
        for name, column in columns.items():
            self.drop(is_missing(column), f"missing {name}")
        return self.kept

    def count(self) -> RowCount:
        """The tally for a result. Raises InputError if too few are left."""
        used, counts = int(np.count_nonzero(self.kept)), self._frequencies
        self.require_people(used if counts is None else counts.sum(dtype=float, where=self.kept))
        if not used:
            reasons = "; ".join(f"{reason}: {rows:,}" for reason, rows in self._dropped.items())
            raise InputError(
                "no_rows",
                f"Every row was dropped ({reasons})." if reasons else "The data has no rows.",
                "Check the columns that the request names, and its missing codes.",
                self._pointer,
            )
        dropped = [DroppedRows(reason=reason, rows=rows) for reason, rows in self._dropped.items()]
        return RowCount(given=len(self.kept), used=used, dropped=dropped)
