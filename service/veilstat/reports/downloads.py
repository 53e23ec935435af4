"""A report's files: figures as SVG, and tables as CSV and xlsx, whole and unrounded."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic_core import to_json

from veilstat.reports.document import Column, Report, Table
from veilstat.reports.drawing import draw
from veilstat.reports.figures import Figure
from veilstat.reports.labels import Abbreviations
from veilstat.reports.svg import to_svg
from veilstat.reports.wording import Cell

CSV = "text/csv; charset=utf-8"
SVG = "image/svg+xml"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

_SHEET_NAME_LENGTH = 31
_WIDEST = 60


@dataclass(frozen=True)
class TableFile:
    title: str
    media_type: str
    content: Callable[[], bytes]


def table_files(report: Report) -> dict[str, TableFile]:
    """By file name: one workbook with all tables, and then each table in both formats."""
    tables = report.tables
    files = {"tables.xlsx": TableFile("All tables", XLSX, partial(to_xlsx, report, tables))}
    for table in tables:
        files[f"{table.name}.csv"] = TableFile(table.title, CSV, partial(to_csv, table))
        files[f"{table.name}.xlsx"] = TableFile(
            table.title, XLSX, partial(to_xlsx, report, [table])
        )
    return files


def figure_files(report: Report) -> dict[str, TableFile]:
    """By file name, numbered as on the page."""
    blocks = (block for section in report.sections for block in section.shown)
    figures = (block for block in blocks if isinstance(block, Figure))
    return {
        f"figure-{number}.svg": TableFile(
            f"Figure {number}. {figure.caption}", SVG, partial(_to_svg, report, figure)
        )
        for number, figure in enumerate(figures, 1)
    }


def _to_svg(report: Report, figure: Figure) -> bytes:
    return to_svg(draw(figure), Abbreviations(report))


def to_csv(table: Table) -> bytes:
    """A null is an empty cell."""
    columns = (_written([row.get(column.name) for row in table.rows]) for column in table.columns)
    header = _written([column.name for column in table.columns])
    return b"\n".join(map(b",".join, [header, *zip(*columns, strict=True)])) + b"\n"


def _written(cells: list[Cell]) -> list[bytes]:
    """JSON spells a number with the digits that `repr` gives it, and ten times as fast."""
    from veilstat.releases.long_csv import text_cell

    others = to_json([None if isinstance(cell, str) else cell for cell in cells])[1:-1]
    others = others.replace(b"null", b"").replace(b"true", b"TRUE").replace(b"false", b"FALSE")
    return [
        text_cell(cell) if isinstance(cell, str) else other
        for cell, other in zip(cells, others.split(b","), strict=False)
    ]


def to_xlsx(report: Report, tables: Sequence[Table]) -> bytes:
    """A sheet for each table, and a last one with the notes, warnings and methods."""
    from xlsxwriter import Workbook

    output = io.BytesIO()
    with Workbook(output, {"in_memory": True}) as workbook:
        bold = workbook.add_format({"bold": True})
        for table in [*tables, _notes(report, tables)]:
            sheet, lines = workbook.add_worksheet(table.name[:_SHEET_NAME_LENGTH]), _lines(table)
            sheet.freeze_panes(1, 0)
            sheet.set_row(0, None, bold)
            for place, cells in enumerate(zip(*lines[:100], strict=True)):
                longest = max(len(cell) for cell in cells if isinstance(cell, str))
                sheet.set_column(place, place, min(max(longest + 2, 12), _WIDEST))
            for row, line in enumerate(lines):
                for place, cell in enumerate(line):
                    _write(sheet, row, place, cell)
    return output.getvalue()


def _lines(table: Table) -> list[Sequence[Cell]]:
    names = [column.name for column in table.columns]
    return [names, *([row.get(name) for name in names] for row in table.rows)]


def _write(sheet: Any, row: int, column: int, cell: Cell) -> None:
    if isinstance(cell, bool):
        sheet.write_boolean(row, column, cell)
    elif isinstance(cell, int | float):
        sheet.write_number(row, column, cell)
    elif cell:
        # Never `write`, which takes text for a formula or a link.
        sheet.write_string(row, column, cell)


def _notes(report: Report, tables: Sequence[Table]) -> Table:
    notes = [
        (report.title, report.subject),
        *[("caution", report.caution)] * bool(report.caution),
        *((table.name, table.title) for table in tables),
        *((f"warning: {each.code}", each.message) for each in report.result.warnings),
        ("methods", report.methods),
    ]
    rows = [{"about": about, "note": note} for about, note in notes]
    return Table("notes", "Notes", [Column("about"), Column("note")], rows)
