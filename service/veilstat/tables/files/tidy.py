"""Which of a file's rows and columns are data. All that is left out gets a note."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from veilstat.notices import Entry
from veilstat.notices import files as noted
from veilstat.numerics.arrays import Bools
from veilstat.tables import arrow
from veilstat.tables.cells import distinct_texts
from veilstat.tables.files.identity import is_identity
from veilstat.tables.files.platforms import Export, key
from veilstat.tables.files.raw import RawColumn, RawTable, Record
from veilstat.tables.names import Names, counted, quoted
from veilstat.tables.text_cells import Notation, from_text
from veilstat_schemas.base import Notice
from veilstat_schemas.datasets import ReadOptions

REMARK = re.compile(r"```|#.*|\D[^: ]*[: ].+", re.DOTALL)
"""The only cell of a line below the table, such as "Source: wave 2"."""
_TOTAL = r"(?i)(grand |all )?(totals?|sum|totaal|totale?|gesamt|summe|n\s*=.*)\s*(\(.*\))?:?"
_MOST_REMARKS = 20
_MOST_TOTALLED = 10_000
_LONGEST_NAME = 1990  # With its number, it must be a `Name` that a request can send.


def _column_names(raw: RawTable, notes: list[Notice]) -> dict[str, int]:
    """A distinct name for each column that has a name or a value, and that column's place."""
    given = {}
    for place, (name, cells) in enumerate(zip(raw.header.names, raw.columns, strict=False)):
        name = " ".join(name.encode(errors="replace").decode().replace("\0", "").split())
        if name or _filled(cells).any():
            given[place] = name[:_LONGEST_NAME] or f"column_{place + 1}"
    # The first of several is numbered too, so that the bare name cannot pick one by chance.
    repeats, seen = Counter(given.values()), Counter[str]()
    names: dict[str, int] = {}
    for place, name in given.items():
        distinct = name
        while repeats[distinct] > (distinct == name) or distinct in names:
            seen[name] += 1
            distinct = f"{name} ({seen[name]})"
        names[distinct] = place
    if seen:
        notes.append(noted.REPEATED_NAMES(names=quoted(list(seen))))
    return names


def kept_columns(
    raw: RawTable, export: Export | None, options: ReadOptions, notes: list[Notice]
) -> dict[str, int]:
    """The name and the place of each column to store."""
    names = _column_names(raw, notes)
    if options.keep:
        wanted = set(Names(names).resolve(("keep", name) for name in options.keep))
        if others := len(names) - len(wanted):
            notes.append(noted.COLUMNS_NOT_KEPT(columns=counted(others, "column")))
        return {name: place for name, place in names.items() if name in wanted}
    if options.keep_identity:
        return names
    identity = [
        name
        for name, place in names.items()
        if is_identity(name, place, raw.columns[place], export)
    ]
    if identity:
        notes.append(noted.IDENTITY_COLUMNS(names=quoted(identity, most=20)))
    return {name: place for name, place in names.items() if name not in identity}


def kept_rows(raw: RawTable, export: Export | None, notes: list[Notice]) -> Bools:
    kept = np.ones(len(raw.columns[0]), bool)
    for note, rows in _unwanted_rows(raw, export):
        if count := int((rows & kept).sum()):
            notes.append(note(rows=counted(count, "row")))
            kept &= ~rows
    if export and (count := int((_marked(raw, export.suspected) & kept).sum())):
        notes.append(noted.SUSPECTED_ROWS(rows=counted(count, "row")))
    return kept


def _unwanted_rows(raw: RawTable, export: Export | None) -> Iterator[tuple[Entry, Bools]]:
    if raw.typed_by_hand:
        empty = _rows_like(raw.columns, [""] * len(raw.columns))
        yield noted.EMPTY_ROWS, empty
        for record in raw.header.records[:1]:
            yield noted.REPEATED_HEADER, _repeated_headers(raw, record)
        yield noted.FOOTER_ROWS, _footer(raw.columns, empty)
    if export:
        yield noted.PREVIEW_ROWS, _marked(raw, export.previews)
        yield noted.REJECTED_ROWS, _marked(raw, export.rejected)


def _repeated_headers(raw: RawTable, names: Record) -> Bools:
    """Where exports were pasted one below another."""
    rows = _rows_like(raw.columns, names)
    if rows.any():
        for record in raw.header.records[1:]:
            rows |= _rows_like(raw.columns, record)
    return rows


def _rows_like(columns: Sequence[RawColumn], record: Record) -> Bools:
    """Each column is searched only in the rows that have matched so far, which are soon none."""
    rows = np.ones(len(columns[0]), bool)
    for cells, text in zip(columns, record, strict=False):
        rows[rows] = arrow.equal(arrow.where(cells, rows), text)
        if not rows.any():
            break
    return rows


def _footer(columns: Sequence[RawColumn], empty: Bools) -> Bools:
    footer = np.zeros_like(empty)
    for row in np.flatnonzero(~empty)[:0:-1][:_MOST_REMARKS].tolist():
        cells = [column[row].as_py().strip() for column in columns]
        first, *others = [place for place, cell in enumerate(cells) if cell] or [0]
        is_remark = len(columns) > 1 and not (first or others) and REMARK.fullmatch(cells[0])
        if not (is_remark or re.fullmatch(_TOTAL, cells[first])):
            break
        alike = arrow.equal(columns[first], cells[first])
        # What other rows hold too is an answer, unless together they total the table.
        if alike[:row].any() and not _add_up(columns, alike, ~alike & ~footer & ~empty):
            break
        footer[row] = True
    return footer


def _add_up(columns: Sequence[RawColumn], totals: Bools, parts: Bools) -> bool:
    """Whether in some column a few rows of `totals` exceed all `parts`, and have the same sum."""
    if totals.sum() > _MOST_REMARKS or not 1 < parts.sum() <= _MOST_TOTALLED:
        return False
    for cells in columns:
        column = from_text(cells, Notation())
        numbers = column.numbers if column.codes is None else column.numbers[column.codes]
        whole, each = numbers[totals], numbers[parts]
        if whole.sum() == each.sum() and whole.max() > each.max() > 0:
            return True
    return False


def _marked(raw: RawTable, patterns: dict[str, str]) -> Bools:
    rows = np.zeros(len(raw.columns[0]), bool)
    keys = [key(name) for name in raw.header.names[: len(raw.columns)]]
    # A question may be called "status" too, and the platform's own column comes first.
    for name in patterns.keys() & keys:
        cells = raw.columns[keys.index(name)]
        if isinstance(cells, np.ndarray):
            cells = arrow.spread(*distinct_texts(np.nan_to_num(cells).tolist()))
        rows |= arrow.matches(cells, rf"\s*(?i:{patterns[name]})(?:\.0)?\s*")
    return rows


def _filled(cells: RawColumn) -> Bools:
    return ~np.isnan(cells) if isinstance(cells, np.ndarray) else arrow.filled(cells)
