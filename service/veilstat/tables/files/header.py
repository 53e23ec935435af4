"""Finding the column names among the first rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from veilstat.errors import InputError
from veilstat.notices import files as noted
from veilstat.tables.files.platforms import recognise
from veilstat.tables.files.raw import Header, Record, is_blank, no_table
from veilstat.tables.names import counted
from veilstat.tables.values import NO_ANSWER, YES_NO

HEAD_ROWS = 120
"""How many rows, empty ones apart, `find_header` wants to see."""
_MOST_TITLES = 30
_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,\s]*([eE][-+]?\d+)?")
_UNIT = re.compile(
    r"[-–—%€$£]|\(.*\)|\[.*\]|(year|month|week|day|hour|minute|second)s|[kcm]?[gm]|eur|usd",
    re.IGNORECASE,
)
_NO_ANSWER = re.compile(
    rf"{NO_ANSWER.pattern}|unknown|none|skipped|declined|(not |un)sure|n/a|keine angabe"
    "|weiss nicht|weet (ik )?niet|onbekend|ne sait pas|no sabe"
)


def find_header(head: Sequence[Record], header_row: int | None) -> Header:
    """The header among `head`, a file's first rows with its empty ones."""
    places = [place for place, record in enumerate(head) if not is_blank(record)]
    if len(places) <= (header_row or 0):
        raise no_table()
    rows = _Rows([[cell.strip() for cell in head[place]] for place in places], places)
    if header_row == 0:
        return Header([""] * len(rows.records[0]))
    first = rows.first_of_table() if header_row is None else header_row - 1
    header = rows.header_at(first, stated=header_row is not None)
    notes = []
    if first:
        notes.append(noted.TITLE_ROWS(rows=counted(first, "row")))
    if more := len(header.records) - 1:
        notes.append(noted.HEADER_ROWS(rows=counted(more, "row")))
    first_row = next(iter(rows.records[first + more + 1 :]), [""])
    return replace(header, end=places[first + more] + 1, notes=notes, first_row=first_row)


def _sort(cell: str) -> str:
    if _NUMBER.fullmatch(cell):
        return "number"
    return "answer" if cell.casefold() in YES_NO else "words"


class _Rows:
    """A file's first rows that are not empty, and their `places` among all its rows."""

    def __init__(self, records: list[list[str]], places: list[int]) -> None:
        self.records = records
        self.places = places
        self.filled = [sum(map(bool, record)) for record in records]

    @cached_property
    def sorts(self) -> list[str]:
        """What each column mostly holds, well below any title."""
        lower = self.records[len(self.records) // 2 :]
        sorts = []
        for column in range(max(map(len, lower))):
            cells = (record[column] for record in lower if column < len(record))
            found = Counter(_sort(cell) for cell in cells if cell not in ("", "NA"))
            sorts.append(next((s for s, n in found.items() if 2 * n > found.total()), "words"))
        return sorts

    def first_of_table(self) -> int:
        """The row after any titles. Only narrow rows are titles, so no answers are lost."""
        for row in range(min(len(self.records), _MOST_TITLES)):
            if self.filled[row] > 1 and self._platform_header(row):
                return row
            if not (self._is_title(row) or self._is_detail(row) or self._is_over_names(row)):
                return row
        return 0

    def header_at(self, row: int, stated: bool) -> Header:
        if header := self._platform_header(row):
            return header
        if not stated and self._has_data(row):
            raise InputError(
                "no_header",
                f"Row {row + 1}, where the column names should be, looks like data.",
                "Upload with `header_row=0` to have the columns named column_1, column_2 and so "
                "on, or give the number of the row that holds the names.",
            )
        # The caller who names the header's row must be able to keep the respondent below it.
        second = self._is_units(row + 1) or (not stated and self._is_questions(row + 1))
        rows = 2 if second else 1
        return Header(self.records[row], records=self.records[row : row + rows])

    def _platform_header(self, row: int) -> Header | None:
        export = recognise(self.records[row], self.records[row + 1 : row + 3])
        return export.header(self.records[row : row + 3]) if export else None

    def _is_title(self, row: int) -> bool:
        if self.filled[row] > 1 or max(self.filled) == 1:
            return False
        # pandas and R leave the first name out, so ",count" is a header.
        return bool(self.records[row][0]) or not self._has_data(row + 1)

    def _is_detail(self, row: int) -> bool:
        """Whether it is one of a few like "Exported:, 3 May" that stand apart from the table."""
        for later in range(row + 1, min(len(self.records), _MOST_TITLES)):
            label = next(filter(None, self.records[later - 1]))
            if self.filled[later - 1] > 2 or _sort(label) != "words":
                break
            apart = self.places[later] > self.places[later - 1] + 1
            wider = self.filled[later] > 3 and not self._has_data(later)
            if wider or ((apart or self.filled[later] > 2) and self._is_names(later)):
                return True
        return False

    def _is_over_names(self, row: int) -> bool:
        """Whether it has headings for groups of columns, above the row with their names."""
        if not self._is_names(row + 1) or self._has_no_answer(row + 1):
            return False
        groups, names = (set(record) - {""} for record in self.records[row : row + 2])
        if 3 * len(groups) <= 2 * len(names):
            return True
        return (
            self._is_names(row + 1, least=2)
            and len(names) == len(self.records[row + 1])
            and all(group.isalpha() and group.istitle() for group in groups)
            and all(name.isidentifier() and name.islower() for name in names)
            and not any(map(_UNIT.fullmatch, names))
        )

    def _is_units(self, row: int) -> bool:
        return self._is_names(row) and all(map(_UNIT.fullmatch, filter(None, self.records[row])))

    def _is_questions(self, row: int) -> bool:
        """Whether it describes the columns. One odd cell, or a refusal, may be a respondent's."""
        if not self._is_names(row, least=2) or self._has_no_answer(row):
            return False
        return all(_sort(cell) == "words" for cell in self.records[row])

    def _has_no_answer(self, row: int) -> bool:
        return any(_NO_ANSWER.fullmatch(cell.casefold()) for cell in self.records[row])

    def _compared(self, row: int) -> tuple[int, int, int]:
        """How many of its cells are of their column's sort, are not, and recur further down."""
        fit = differ = recur = 0
        # A header comes again whole where one export was pasted below another.
        below = [record for record in self.records[row + 1 :] if record != self.records[row]]
        for column, cell in enumerate(self.records[row][: len(self.sorts)]):
            if cell in ("", "NA"):
                continue
            if self.sorts[column] != "words":
                fit += _sort(cell) == self.sorts[column]
                differ += _sort(cell) != self.sorts[column]
            recur += any(record[column : column + 1] == [cell] for record in below)
        return fit, differ, recur

    def _has_data(self, row: int) -> bool:
        if row + 1 >= len(self.records):
            return False
        fit, differ, recur = self._compared(row)
        return not differ and (fit > 0 or recur > self.filled[row] / 2)

    def _is_names(self, row: int, least: int = 1) -> bool:
        """Whether it has words over at least `least` columns of numbers or answers, and no data."""
        if row + 1 >= len(self.records):
            return False
        fit, differ, recur = self._compared(row)
        return differ >= least and not fit and not recur
