"""A result's files."""

from itertools import chain

from fastapi import APIRouter
from fastapi.responses import StreamingResponse

from veilstat.analyses.execution import Outcome
from veilstat.analyses.registry import KINDS
from veilstat.errors import NotFoundError
from veilstat.store.jobs import StoredParts, draws_erased, read_succeeded
from veilstat_api.auth import Authenticated
from veilstat_api.openapi import BINARY

router = APIRouter(prefix="/v1/jobs/{id}", tags=["Jobs"])


@router.get(
    "/files/{name}",
    response_class=StreamingResponse,
    responses={200: {"description": "The file.", "content": {"*/*": BINARY}}},
)
def download_file(id: str, name: str, caller: Authenticated) -> StreamingResponse:
    job = read_succeeded(caller.database, caller.workspace, id)
    kind = KINDS[job.kind]
    result = kind.result.model_validate_json(job.result)
    files = Outcome(kind, result, StoredParts(caller.database, job.id)).files()
    if name not in files:
        remedy = f"Ask for one of {', '.join(files)}." if files else "This job has none."
        raise NotFoundError("file_not_found", "The job has no file of that name.", remedy)
    if files[name].row_level and job.erased:
        raise draws_erased()
    chunks = files[name].stream()
    # The first chunk is made here, while an error can still become an answer.
    return StreamingResponse(
        chain([next(chunks, b"")], chunks),
        media_type=files[name].media_type,
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )
