"""`veilstat run`, from a request file to what is printed and written."""

import os
import sys
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from veilstat.analyses.registry import KINDS, Kind
from veilstat.errors import InputError, VeilstatError
from veilstat.reports import describe
from veilstat.reports.downloads import table_files
from veilstat.reports.page import to_html
from veilstat_api.cli.local import Finished, run_here
from veilstat_api.cli.request_files import RequestFile, find_kind, read_options, read_request
from veilstat_api.cli.terminal import print_report, remark

_STANDARD_OUTPUT = Path("-")


@dataclass(frozen=True)
class Outputs:
    json: Path | None = None
    report: Path | None = None
    tables: Path | None = None
    files: Path | None = None
    quiet: bool = False


def run_analysis(
    kind_name: str,
    request: Path,
    outputs: Outputs,
    *,
    url: str | None = None,
    parent: str | None = None,
    read: Sequence[str] = (),
    erase: bool = False,
) -> None:
    with clear_errors(), ExitStack() as at_the_end:
        kind, options = find_kind(kind_name), read_options(read)
        job, earlier = read_request(kind, request), _parent(kind, parent)
        _prepare(outputs, job, [request, *job.data_paths().values()])
        if url is None:
            finished = run_here(job, earlier, options)
        else:
            from veilstat_api.cli.remote import Server

            server = Server(url, options)
            at_the_end.callback(server.tidy, erase)
            finished = server.run(job, earlier)
        _deliver(job, finished, outputs)


@contextmanager
def clear_errors() -> Iterator[None]:
    try:
        yield
    except (VeilstatError, BrokenPipeError):
        # Typer ends quietly when the output's reader, such as `head`, has gone.
        raise
    except OSError as error:
        detail = f"{error.filename or 'A file'}: {error.strerror or error}."
        raise VeilstatError("file_error", detail, "Check the path and its permissions.") from None
    except MemoryError:
        raise VeilstatError("out_of_memory", "Memory ran out.", "Make the job smaller.") from None
    except Exception as error:
        # The exception's own text may hold a respondent's value.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        detail = (
            f"veilstat failed with a {type(error).__name__} at {frame.filename}:{frame.lineno}."
        )
        raise VeilstatError("internal_error", detail, "Please report it, with this line.") from None


def _parent(kind: Kind, given: str | None) -> RequestFile | str | None:
    """The earlier job's request, or else its id."""
    if kind.parent and given:
        return read_request(KINDS[kind.parent], Path(given)) if Path(given).is_file() else given
    if kind.parent:
        remedy = f"Give --parent the {kind.parent}'s request file, or with --url its job's id."
        raise InputError("wrong_parent", f"{kind.name} works on an earlier {kind.parent}.", remedy)
    if given:
        raise InputError(
            "wrong_parent", f"{kind.name} needs no earlier job.", "Leave out --parent."
        )
    return None


def _prepare(outputs: Outputs, job: RequestFile, inputs: Sequence[Path]) -> None:
    """Before the work, so that a wrong path costs neither a long run nor an input."""
    if outputs.files and not hasattr(job.kind.module, "files"):
        detail = f"{job.kind.name} has no files of its own."
        raise InputError("no_files", detail, "Leave out --files. --tables writes its tables.")
    written = [path for path in (outputs.json, outputs.report) if path and path != _STANDARD_OUTPUT]
    for path in written:
        if path.is_dir() or any(map(_same_file, [path] * len(inputs), inputs)):
            detail = f"{path} is {'a folder' if path.is_dir() else 'an input of this analysis'}."
            raise InputError("invalid_output", detail, "Name another file.")
    for folder in [path.parent for path in written] + [outputs.tables, outputs.files]:
        if folder:
            folder.mkdir(parents=True, exist_ok=True)


def _same_file(one: Path, other: Path) -> bool:
    return one.exists() and other.exists() and one.samefile(other)


def _deliver(job: RequestFile, finished: Finished, outputs: Outputs) -> None:
    """Files come first, so that they do not depend on whoever reads the output."""
    report, written = describe(job.request, finished.result), []
    if outputs.json:
        text = finished.result.model_dump_json(indent=2) + "\n"
        written.append(_write(outputs.json, [text.encode()]))
    if outputs.report:
        written.append(_write(outputs.report, [to_html(report).encode()]))
    if outputs.tables:
        for name, file in table_files(report).items():
            if name.endswith(".csv") or name == "tables.xlsx":
                _write(outputs.tables / name, [file.content()])
        written.append(outputs.tables)
    if outputs.files:
        written += [_write(outputs.files / name, each) for name, each in finished.files().items()]
    if not outputs.quiet and _STANDARD_OUTPUT not in written:
        print_report(report)
    for path in written:
        if path != _STANDARD_OUTPUT:
            remark(f"Wrote {path}")


def _write(path: Path, chunks: Iterable[bytes]) -> Path:
    """A file appears only when it is whole: half a release would still read as a release."""
    if path == _STANDARD_OUTPUT:
        sys.stdout.buffer.writelines(chunks)
        return path
    if path.exists() and not path.is_file():
        path.write_bytes(b"".join(chunks))
        return path
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with partial.open("wb") as file:
            file.writelines(chunks)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return path
