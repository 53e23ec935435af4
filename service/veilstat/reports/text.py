"""A report's finding, main tables and warnings as text, for a terminal or for `print`."""

import io
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from veilstat.reports import document
from veilstat.reports.labels import Abbreviations
from veilstat.reports.wording import printable
from veilstat_schemas.base import Notice

_PROSE_WIDTH = 100
_LABEL_WIDTH = 12
_UNLIMITED = 10_000


def notes_on(file: str, notes: Sequence[Notice]) -> list[str]:
    """All that was skipped or renamed when a data file was read."""
    return [printable(f"Note on {file} ({note.code}): {note.message}") for note in notes]


def to_text(report: document.Report) -> str:
    text = io.StringIO()
    plain = Console(file=text, width=_PROSE_WIDTH, force_terminal=False, force_jupyter=False)
    print_report(report, plain)
    return "\n".join(line.rstrip() for line in text.getvalue().rstrip().splitlines())


def print_report(report: document.Report, console: Console) -> None:
    short = Abbreviations(report)

    def say(words: str, style: str = "") -> None:
        console.print(_text(console, short(words), style), width=min(console.width, _PROSE_WIDTH))

    say(report.title, "bold")
    say(report.subject, "dim")
    for paragraph, style in [
        (report.caution, "bold red"),
        *((each, "") for each in report.finding),
    ]:
        if paragraph:
            say(f"\n{paragraph}", style)
    for table in report.tables:
        if table.headline:
            excerpt = table.excerpt()
            say(f"\n{table.title}", "bold")
            _print_table(console, excerpt, short)
            if excerpt.notes:
                say(" ".join(excerpt.notes), "dim")
    for warning in report.result.warnings:
        say(f"\nWarning ({warning.code}): {warning.message}", "yellow")
    for form, label in short.key.items():
        console.print(_text(console, f"{form} is short for “{label}”", "dim"))
    console.print()


def _print_table(console: Console, excerpt: document.Excerpt, short: Abbreviations) -> None:
    """Labels and headings wrap to fit, but a number is never cut, however narrow the terminal."""
    rows = [[_text(console, " ".join(short(cell).split())) for cell in row] for row in excerpt.rows]
    columns, least = [], -2
    for place, (heading, is_text) in enumerate(zip(excerpt.headings, excerpt.is_text, strict=True)):
        longest = max(row[place].cell_len for row in rows) if rows else 0
        width = max(min(longest, _LABEL_WIDTH) if is_text else longest, *map(len, heading.split()))
        least += width + 2
        columns.append(
            Column(
                _text(console, heading),
                justify="left" if is_text else "right",
                overflow="fold",
                width=None if is_text and longest > width else width,
            )
        )
    table = Table(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )
    for row in rows:
        table.add_row(*row)
    width = max(console.width, least) if console.is_terminal else _UNLIMITED
    Console(
        file=console.file, width=width, force_terminal=console.is_terminal, force_jupyter=False
    ).print(table)


def _text(console: Console, words: str, style: str = "") -> Text:
    """Never markup or an escape sequence, and only what the output's encoding can hold."""
    encoding = console.encoding
    words = printable(words) if encoding.startswith("utf") else printable(words).replace("−", "-")
    return Text(words.encode(encoding, "replace").decode(encoding), style)
