"""Reading, listing, cancelling and deleting jobs."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from veilstat.analyses.registry import KINDS
from veilstat.store import jobs
from veilstat.store.erasure import erase_job
from veilstat_api.auth import Authenticated
from veilstat_api.bodies import PageSize, Search, answer
from veilstat_api.openapi import gives, job_model
from veilstat_api.waiting import Patience, Waiter, job_json, summary
from veilstat_schemas.jobs import JobPage, Status

router = APIRouter(prefix="/v1/jobs", tags=["Jobs"])

_ANY_JOB = gives([job_model(kind) for kind in KINDS.values()], "The job.")
_KindName = Annotated[str | None, Query(pattern=f"^({'|'.join(KINDS)})$")]


@router.get("", responses={200: gives(JobPage, "A page of jobs.")})
def list_jobs(
    caller: Authenticated,
    kind: _KindName = None,
    status: Status | None = None,
    search: Search = "",
    cursor: str | None = None,
    limit: PageSize = 50,
) -> Response:
    rows, next_cursor = jobs.list_jobs(
        caller.database, caller.workspace, kind, status, search, cursor, limit
    )
    return answer(JobPage(items=[summary(job) for job in rows], next_cursor=next_cursor))


@router.get("/{id}", responses={200: _ANY_JOB})
async def read_job(id: str, caller: Authenticated, patience: Patience) -> Response:
    with Waiter(caller, patience) as waiter:
        for job in await waiter.jobs([id]):
            return Response(job_json(job), media_type="application/json")
    raise jobs.job_not_found()


@router.post("/{id}/cancel", responses={200: _ANY_JOB})
async def cancel_job(id: str, caller: Authenticated) -> Response:
    """Stop the job. One that has ended already stays as it is."""
    await caller.run("write", jobs.cancel_job, caller.database, caller.workspace, id)
    return await read_job(id, caller, patience=0)


@router.delete("/{id}", status_code=204)
async def delete_job(id: str, caller: Authenticated) -> None:
    """Stop the job and erase it, with its files and its inline data."""
    await caller.run("erasure", erase_job, caller.database, caller.workspace, id)
