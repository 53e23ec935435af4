"""What a report holds. The page, the downloads and the terminal all read this one description."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel

from veilstat.reports.figures import Figure
from veilstat.reports.wording import NULL, Cell, Style, for_interval, number, short_percent, shown
from veilstat_schemas.analysis import AnalysisRequest, AnalysisResult

Row = Mapping[str, Cell]

MOST_ROWS = 40
"""Of a table on a page or in the terminal. Downloads are whole."""
_OF_ESTIMATE = re.compile("(.+_)?(?:estimate|se|lower|upper)")


@dataclass(frozen=True)
class Column:
    name: str
    """The key in a row, and the heading in a download."""
    title: str | None = None
    """The heading for a reader. Without one the column is in the downloads alone."""
    style: Style = number
    optional: bool = False
    """Whether a reader is spared the column when it is null throughout."""
    late: bool = False
    """Whether a reader meets it after the columns that decide. Downloads keep the order given."""

    def text(self, row: Row) -> str:
        """An estimate has the digits here that it has in a sentence."""
        style = self.style
        if part := _OF_ESTIMATE.fullmatch(self.name):
            of = part[1] or ""
            style = for_interval(style, row.get(f"{of}lower"), row.get(f"{of}upper"))
        return shown(row.get(self.name, ""), style)


@dataclass(frozen=True)
class Excerpt:
    """A table as a reader sees it."""

    headings: list[str]
    is_text: list[bool]
    rows: list[list[str]]
    notes: list[str]


@dataclass(frozen=True)
class Table:
    name: str
    """Of its files and its sheet. It never comes from a user."""
    title: str
    columns: Sequence[Column]
    rows: Sequence[Row]
    """A key that a row lacks does not apply to it: it shows as a blank, and None as a null."""
    note: str = ""
    nulls: str = "see the warnings"
    """Why a number in it may not exist."""
    headline: bool = False
    """Whether the terminal shows it."""
    chosen: Sequence[Row] | None = None
    """The rows for a reader, where they are picked or reworded. The note says how."""

    @property
    def for_reader(self) -> Sequence[Row]:
        return self.rows if self.chosen is None else self.chosen

    def excerpt(self) -> Excerpt:
        rows = self.for_reader[:MOST_ROWS]
        columns = [
            column
            for column in sorted(self.columns, key=lambda column: column.late)
            if column.title is not None
            and not (column.optional and all(row.get(column.name) is None for row in rows))
        ]
        notes = [self.note] if self.note else []
        if any(row.get(column.name, "") is None for row in rows for column in columns):
            notes.append(f"{NULL}: {self.nulls}.")
        if len(rows) < len(self.rows):
            notes.append(f"{len(rows)} of {len(self.rows):,} rows. {self.name}.csv has them all.")
        return Excerpt(
            [column.title or "" for column in columns],
            [any(isinstance(row.get(c.name), str | bool) for row in rows) for c in columns],
            [[column.text(row) for column in columns] for row in rows],
            notes,
        )

    def download_only(self) -> "Table":
        return replace(self, columns=[Column(column.name) for column in self.columns])

    @property
    def is_shown(self) -> bool:
        return bool(self.for_reader) and any(column.title for column in self.columns)


Block = str | Table | Figure


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block | None]
    """Paragraphs, tables and figures. Empty ones are left out, as is a section with no others."""

    @property
    def shown(self) -> list[Block]:
        return [b for b in self.blocks if b and (isinstance(b, str) or b.is_shown)]


@dataclass(frozen=True)
class Report:
    title: str
    subject: str
    """One line on what was analysed."""
    result: AnalysisResult
    finding: Sequence[str]
    sections: Sequence[Section]
    methods: str
    caution: str = ""
    """Why the finding cannot be taken at face value. It stands above the finding."""
    labels: Sequence[str] = ()
    """Names of groups that came from the data. `describe` adds the request's own names."""
    request: AnalysisRequest[Any] | None = None
    """`describe` sets it. The page says from it which data was read, and how to repeat the job."""

    @property
    def tables(self) -> list[Table]:
        blocks = (block for section in self.sections for block in section.blocks)
        return [block for block in blocks if isinstance(block, Table) and block.rows]


def record(model: BaseModel, /, **more: Cell) -> dict[str, Cell]:
    """A model's fields as a row. Those of a model within it go by both names: `fit_df`."""
    row: dict[str, Cell] = {}
    for name, value in vars(model).items():
        if isinstance(value, BaseModel):
            row |= {f"{name}_{inner}": cell for inner, cell in record(value).items()}
        elif not isinstance(value, list | dict):
            row[name] = value
    return row | more


def records(models: Iterable[BaseModel]) -> list[Row]:
    return [record(model) for model in models]


def estimate_columns(level: float, style: Style = number, title: str = "Estimate") -> list[Column]:
    return [
        Column("estimate", title, style),
        Column("se", "SE", style, late=True),
        Column("lower", f"Lower {short_percent(level)}", style),
        Column("upper", f"Upper {short_percent(level)}", style),
    ]
