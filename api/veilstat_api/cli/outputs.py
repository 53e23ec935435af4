"""What `veilstat run` writes and prints."""

import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console

from veilstat.errors import InputError
from veilstat.reports import describe
from veilstat.reports.downloads import figure_files, table_files
from veilstat.reports.page import to_html
from veilstat.reports.text import print_report
from veilstat_api.cli.local import Finished
from veilstat_api.cli.request_files import RequestFile
from veilstat_api.cli.terminal import remark

_STANDARD_OUTPUT = Path("-")


@dataclass(frozen=True)
class Outputs:
    json: Path | None = None
    report: Path | None = None
    tables: Path | None = None
    figures: Path | None = None
    files: Path | None = None
    row_key: Path | None = None
    quiet: bool = False

    def prepare(self, job: RequestFile, inputs: Sequence[Path]) -> None:
        """Before the work, so that a wrong path does not cost a long run."""
        if (self.files or self.row_key) and not hasattr(job.kind.module, "files"):
            detail = f"{job.kind.name} has no files of its own."
            remedy = "Leave out --files and --row-key. --tables writes its tables."
            raise InputError("no_files", detail, remedy)
        named = [path for path in (self.json, self.report, self.row_key) if path]
        _require_writable(named, inputs)
        for folder in [*(path.parent for path in named), self.tables, self.figures, self.files]:
            if folder:
                folder.mkdir(parents=True, exist_ok=True)

    def deliver(self, job: RequestFile, finished: Finished, inputs: Sequence[Path]) -> None:
        """Files come first, so that they do not depend on whoever reads the output."""
        report = describe(job.request, finished.result)
        contents: dict[Path, Iterable[bytes]] = {}
        if self.report:
            contents[self.report] = [to_html(report, finished.origin).encode()]
        if self.files:
            contents |= {self.files / name: chunks for name, chunks in finished.files().items()}
        if self.row_key:
            contents[self.row_key] = finished.in_house_file("in-house-key.csv")
        if self.tables:
            contents |= {
                self.tables / name: [file.content()]
                for name, file in table_files(report).items()
                if name.endswith(".csv") or name == "tables.xlsx"
            }
        if self.figures:
            contents |= {
                self.figures / name: [file.content()] for name, file in figure_files(report).items()
            }
        if self.json:
            contents[self.json] = [finished.result.model_dump_json(indent=2).encode(), b"\n"]
        # A table's name is known only now, and a data file may well be called answers.csv too.
        _require_writable(contents, inputs)
        for path, chunks in contents.items():
            _write(path, chunks)
        if not self.quiet and _STANDARD_OUTPUT not in contents:
            print_report(report, Console())
        for place in (self.json, self.report, self.tables, self.figures, self.files, self.row_key):
            if place and place != _STANDARD_OUTPUT:
                remark(f"Wrote {place}")


def _require_writable(paths: Iterable[Path], inputs: Sequence[Path]) -> None:
    for path in filter(Path.exists, paths):
        if path.is_dir() or any(each.exists() and path.samefile(each) for each in inputs):
            detail = f"{path} is {'a folder' if path.is_dir() else 'an input of this analysis'}."
            raise InputError("invalid_output", detail, "Write to another place.")


def _write(path: Path, chunks: Iterable[bytes]) -> None:
    if path == _STANDARD_OUTPUT:
        sys.stdout.buffer.writelines(chunks)
    elif path.exists() and not path.is_file():
        path.write_bytes(b"".join(chunks))
    else:
        _replace(path.resolve(), chunks)


def _replace(path: Path, chunks: Iterable[bytes]) -> None:
    """The file appears only when it is whole: half a release would still read as a release."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with partial.open("wb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            file.writelines(chunks)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
