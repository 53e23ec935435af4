"""A result's report and files. `veilstat.reports` is loaded at first use, not at start-up."""

import json
from collections.abc import Callable
from itertools import chain
from typing import TYPE_CHECKING, TypeVar

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse, StreamingResponse

from veilstat.analyses.execution import Outcome
from veilstat.analyses.registry import KINDS
from veilstat.jobs.errands import run_errand
from veilstat.store.database import Row
from veilstat.store.jobs import StoredParts, draws_erased, read_job, succeeded
from veilstat.store.origins import datasets_of
from veilstat_api.auth import Authenticated, Caller
from veilstat_api.bodies import answer
from veilstat_api.openapi import BINARY, gives
from veilstat_schemas.files import FileList

if TYPE_CHECKING:
    from veilstat.reports.origin import Origin

router = APIRouter(prefix="/v1/jobs/{id}", tags=["Jobs"])
T = TypeVar("T")

# Generated clients read no answer of the type */*, and take the first that they know.
_ANY_FILE = {"application/octet-stream": BINARY, "*/*": BINARY}


@router.get("/report", response_class=HTMLResponse, response_description="The report.")
async def read_report(id: str, caller: Authenticated) -> Response:
    """One self-contained page: the finding, warnings, tables, plots, methods and the request."""
    from veilstat.reports import page, stored

    origin = await caller.run("errand", _origin, caller, id)
    _, html = await _from_result(caller, id, stored.report_page, origin)
    return HTMLResponse(html, headers={"Content-Security-Policy": page.policy()})


@router.get("/files", responses={200: gives(FileList, "The job's files.")})
async def list_files(id: str, caller: Authenticated) -> Response:
    """The analysis's own files, such as a release, then its tables, and its figures as SVG."""
    from veilstat.reports import stored

    job, files = await _from_result(caller, id, stored.list_files)
    return answer(FileList(items=[file for file in files if not (file.row_level and job.erased)]))


@router.get(
    "/files/{name}",
    response_class=StreamingResponse,
    responses={200: {"description": "The file.", "content": _ANY_FILE}},
)
async def download_file(id: str, name: str, caller: Authenticated) -> Response:
    from veilstat.reports import stored

    job, table = await _from_result(caller, id, stored.table_file, name)
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    if table is None:
        return await caller.run("errand", _stream, caller, job, name, headers)
    content, media_type = table
    return Response(content, headers=headers, media_type=media_type)


async def _from_result(
    caller: Caller, id: str, make: Callable[..., T], *arguments: object
) -> tuple[Row, T]:
    """The job, and what `make` makes of its kind, request and result in a child process."""

    def work() -> tuple[Row, T]:
        job = succeeded(read_job(caller.database, caller.workspace, id))
        given = KINDS[job.kind], job.request, job.result, *arguments
        return job, run_errand(caller.service, make, *given)

    return await caller.run("errand", work)


def _origin(caller: Caller, id: str) -> "Origin":
    from veilstat.reports.origin import DatasetOrigin, Origin

    job = succeeded(read_job(caller.database, caller.workspace, id, whole=False))
    datasets = {
        each.id: DatasetOrigin(
            name=each.name,
            rows=each.description and json.loads(each.description)["rows"],
            is_stored=True,
        )
        for each in datasets_of(caller.database, job.id)
    }
    return Origin(
        made_at=job.finished_at,
        datasets=datasets,
        job_id=job.id,
        title=job.title,
        parent_id=job.parent_id,
        rows=job.data_rows,
    )


def _stream(caller: Caller, job: Row, name: str, headers: dict[str, str]) -> Response:
    kind = KINDS[job.kind]
    result = kind.result.model_validate_json(job.result)
    outcome = Outcome(kind, result, StoredParts(caller.database, job.id))
    file = (outcome.files() | outcome.in_house_files())[name]
    if file.row_level and job.erased:
        raise draws_erased()
    chunks = file.stream()
    # The first chunk is made here, while an error can still become an answer.
    return StreamingResponse(chain([next(chunks, b"")], chunks), 200, headers, file.media_type)
