"""Excel workbooks."""

import io
import re
import zipfile
from dataclasses import replace
from itertools import chain, islice

import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from veilstat.errors import InputError
from veilstat.notices import files as noted
from veilstat.tables import arrow
from veilstat.tables.cells import distinct_texts
from veilstat.tables.column import cell_name
from veilstat.tables.files.archive import check_members
from veilstat.tables.files.header import HEAD_ROWS, find_header
from veilstat.tables.files.raw import RawColumn, RawTable, damage_reported, is_blank, no_table
from veilstat.tables.limits import MAX_OBJECT_CELLS, MAX_UNPACKED_BYTES, check_shape
from veilstat.tables.names import quoted
from veilstat_schemas.datasets import ReadOptions

_BATCH_CELLS = 500_000
# A cell that is only formatted closes its own tag, and takes no room.
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,7})(\d{1,10})"[^<>/]*>')


def read_workbook(content: bytes, archive: zipfile.ZipFile, options: ReadOptions) -> RawTable:
    check_members(archive.infolist(), MAX_UNPACKED_BYTES)
    with damage_reported("workbook"):
        for member in archive.infolist():
            _check_extent(archive, member)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheet = _choose_sheet(workbook, options.sheet)
        table = _read_sheet(sheet, options.header_row)
    if others := [name for name in workbook.sheet_names if name != sheet.name]:
        note = noted.OTHER_SHEETS(sheet=quoted([sheet.name]), others=quoted(others))
        return replace(table, notes=[note])
    return table


def _check_extent(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> None:
    """Refuse a sheet too large to lay out: one stray cell far away asks for billions.

    Reading each member to its end also checks its size and checksum.
    """
    rows = columns = 0
    with archive.open(member) as stream:
        tail = b""
        while piece := stream.read(2**22):
            if cells := _FILLED_CELL.findall(tail + piece):
                rows = max(rows, int(cells[-1][1]))
                columns = max(columns, *map(_column_number, {letters for letters, _ in cells}))
                check_shape(rows, columns, MAX_OBJECT_CELLS)
            tail = piece[-200:]


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))


def _choose_sheet(workbook: CalamineWorkbook, name: str | None) -> CalamineSheet:
    worksheets = [s for s in workbook.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in worksheets]
    if name in names:
        return workbook.get_sheet_by_name(name, load_merged_cells=False)
    if name is not None:
        raise InputError(
            "unknown_sheet",
            f"The workbook has no sheet {quoted([name])}.",
            f"Set `sheet` to one of {quoted(names)}.",
        )
    chosen = None
    for visible in (sheet for sheet in worksheets if sheet.visible == SheetVisibleEnum.Visible):
        sheet = workbook.get_sheet_by_name(visible.name, load_merged_cells=False)
        if chosen is not None and _is_table(chosen) and _is_table(sheet):
            raise InputError(
                "several_sheets",
                "More than one sheet of the workbook holds a table.",
                f"Upload with `sheet` set to one of {quoted(names)}.",
            )
        if chosen is None or (_is_table(sheet), sheet.height) > (_is_table(chosen), chosen.height):
            chosen = sheet
    if chosen is None:
        raise no_table()
    return chosen


def _is_table(sheet: CalamineSheet) -> bool:
    return sheet.height > 1 and sheet.width > 1


def _read_sheet(sheet: CalamineSheet, header_row: int | None) -> RawTable:
    if not sheet.height:
        raise no_table()
    check_shape(sheet.height, sheet.width, MAX_OBJECT_CELLS)
    rows = sheet.iter_rows()
    first_rows, head, filled = [], [], 0
    for row in rows:
        first_rows.append(row)
        head.append([cell_name(cell) for cell in row])
        filled += not is_blank(head[-1])
        if filled == HEAD_ROWS:
            break
    header = find_header(head, header_row)
    body = chain(first_rows[header.end :], rows)
    batches = []
    while batch := list(islice(body, _BATCH_CELLS // sheet.width)):
        batches.append([arrow.spread(*distinct_texts(cells)) for cells in zip(*batch, strict=True)])
    columns: list[RawColumn] = [pa.chunked_array(chunks) for chunks in zip(*batches, strict=True)]
    return RawTable("xlsx", header, columns, typed_by_hand=True)
