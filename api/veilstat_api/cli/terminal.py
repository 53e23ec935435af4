"""What the terminal shows: a progress bar, and a report's finding, warnings and main tables."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from veilstat.reports import document
from veilstat.reports.labels import Abbreviations
from veilstat.reports.wording import printable
from veilstat_schemas.datasets import TableDescription

_PROSE_WIDTH = 100
_LABEL_WIDTH = 12
_UNLIMITED = 10_000


def remark(line: str) -> None:
    """On standard error, which leaves standard output to the result."""
    print(printable(line), file=sys.stderr)


def remark_on(path: Path, table: TableDescription) -> None:
    """All that was skipped or renamed when a data file was read."""
    for note in table.notes:
        remark(f"Note on {path} ({note.code}): {note.message}")


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Gives the function that takes the share done. Off a terminal it shows nothing."""
    if not sys.stderr.isatty():
        yield lambda share: None
        return
    from rich.progress import Progress, TimeElapsedColumn

    columns = [*Progress.get_default_columns()[:-1], TimeElapsedColumn()]
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=1)
        yield lambda share: bar.update(task, completed=share)


def print_report(report: document.Report) -> None:
    console, short = Console(), Abbreviations(report)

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
    Console(width=max(console.width, least) if console.is_terminal else _UNLIMITED).print(table)


def _text(console: Console, words: str, style: str = "") -> Text:
    """Never markup or an escape sequence, and only what the output's encoding can hold."""
    encoding = console.encoding
    words = printable(words) if encoding.startswith("utf") else printable(words).replace("−", "-")
    return Text(words.encode(encoding, "replace").decode(encoding), style)
