"""What the service makes from a job's stored JSON. Each function runs in a child process."""

from veilstat.analyses.execution import Outcome
from veilstat.analyses.registry import Kind
from veilstat.errors import NotFoundError
from veilstat.reports import describe
from veilstat.reports.document import Report
from veilstat.reports.downloads import TableFile, figure_files, table_files
from veilstat.reports.origin import Origin
from veilstat.reports.page import to_html
from veilstat_schemas.files import FileEntry
from veilstat_schemas.stored import read_stored


def report_page(kind: Kind, request: str, result: str, origin: Origin | None = None) -> bytes:
    return to_html(_report(kind, request, result), origin).encode()


def list_files(kind: Kind, request: str, result: str) -> list[FileEntry]:
    return _entries(kind, _report(kind, request, result))


def table_file(kind: Kind, request: str, result: str, name: str) -> tuple[bytes, str] | None:
    """Its content and media type. None for one of the analysis's own files, which is streamed."""
    report = _report(kind, request, result)
    outcome = Outcome(kind, report.result, {})
    if name in outcome.files() | outcome.in_house_files():
        return None
    if file := _files(report).get(name):
        return file.content(), file.media_type
    remedy = f"Ask for one of {', '.join(entry.name for entry in _entries(kind, report))}."
    raise NotFoundError("file_not_found", "The job has no file of that name.", remedy)


def _report(kind: Kind, request: str, result: str) -> Report:
    return describe(read_stored(kind.request, request), kind.result.model_validate_json(result))


def _files(report: Report) -> dict[str, TableFile]:
    return table_files(report) | figure_files(report)


def _entries(kind: Kind, report: Report) -> list[FileEntry]:
    own = [
        FileEntry(name=name, media_type=file.media_type, table=None, row_level=file.row_level)
        for name, file in Outcome(kind, report.result, {}).files().items()
    ]
    return own + [
        FileEntry(name=name, media_type=file.media_type, table=file.title, row_level=False)
        for name, file in _files(report).items()
    ]
