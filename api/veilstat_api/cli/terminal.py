"""What a command shows beside its result: remarks and a progress bar."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console

from veilstat.reports.text import notes_on
from veilstat.reports.wording import printable
from veilstat_schemas.datasets import TableDescription


def remark(line: str) -> None:
    """On standard error, which leaves standard output to the result."""
    print(printable(line), file=sys.stderr)


def remark_on(path: Path, table: TableDescription) -> None:
    for line in notes_on(str(path), table.notes):
        remark(line)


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
