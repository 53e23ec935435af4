"""Submitting analyses: one route for each line of the registry, and batches."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Annotated, TypeVar

from fastapi import APIRouter, Depends, Header, Path, Request, Response

from veilstat.analyses.registry import KINDS, Kind
from veilstat.jobs.errands import run_errand
from veilstat.jobs.preparation import Prepared, fingerprint, prepare, prepare_batch
from veilstat.jobs.submission import Submission, submit
from veilstat.store.jobs import job_not_found
from veilstat_api.auth import Authenticated, Caller
from veilstat_api.bodies import json_body
from veilstat_api.openapi import gives, job_model, takes
from veilstat_api.threads import working, writing
from veilstat_api.waiting import Patience, job_json, wait_for_jobs
from veilstat_schemas.jobs import Batch, BatchRequest

router = APIRouter(tags=["Analyses"])
T = TypeVar("T")

# Parsing holds the interpreter's lock, so a body larger than this is parsed in a child.
_SMALL_BYTES = 200_000

IdempotencyKey = Annotated[
    str | None,
    Header(max_length=255, description="A retry with the same key and body gives the same job."),
]


async def _submit(
    request: Request, caller: Caller, read: Callable[[bytes], list[Prepared]], key: str | None
) -> list[str]:
    body = await json_body(request)
    is_small = len(body) < _SMALL_BYTES

    def parsed(function: Callable[[bytes], T]) -> T:
        return function(body) if is_small else run_errand(caller.service, function, body)

    def accept() -> list[str]:
        submission = Submission(
            caller.workspace,
            request.scope["request_id"],
            parsed(read),
            request.path_params.get("id"),
            key or None,
            parsed(partial(fingerprint, request.url.path)) if key else None,
        )
        return submit(caller.service, submission)

    return await (writing if is_small else working)(accept)


def _add_route(kind: Kind) -> None:
    async def submit_job(
        request: Request,
        caller: Authenticated,
        patience: Patience,
        idempotency_key: IdempotencyKey = None,
    ) -> Response:
        ids = await _submit(request, caller, partial(prepare, kind), idempotency_key)
        for job in await wait_for_jobs(caller, ids, patience):
            status = 200 if patience and job.finished_at else 202
            location = {"Location": f"/v1/jobs/{job.id}"}
            return Response(job_json(job), status, location, "application/json")
        raise job_not_found()

    router.add_api_route(
        kind.path,
        submit_job,
        methods=["POST"],
        name=kind.name,
        summary=kind.title,
        description=inspect.cleandoc(kind.request.__doc__ or kind.title),
        status_code=202,
        responses={
            200: gives(job_model(kind), "The job ended within the wait."),
            202: gives(job_model(kind), "The job is accepted. `Location` leads to it."),
        },
        openapi_extra=takes(kind.request),
        dependencies=[Depends(_parent_id)] if kind.parent else [],
    )


async def _parent_id(id: Annotated[str, Path(description="The id of the earlier job.")]) -> None:
    """Puts the parameter in the docs."""


for _kind in KINDS.values():
    _add_route(_kind)


@router.post(
    "/v1/batches",
    status_code=202,
    openapi_extra=takes(BatchRequest),
    responses={
        200: gives(Batch, "All jobs ended within the wait."),
        202: gives(Batch, "All jobs are accepted."),
    },
)
async def submit_batch(
    request: Request,
    caller: Authenticated,
    patience: Patience,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    ids = await _submit(request, caller, prepare_batch, idempotency_key)
    jobs = await wait_for_jobs(caller, ids, patience)
    status = 200 if patience and all(job.finished_at for job in jobs) else 202
    return Response(
        f'{{"items":[{",".join(map(job_json, jobs))}]}}', status, None, "application/json"
    )
