"""Submitting analyses: one route for each line of the registry, and batches."""

import inspect
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Path, Query, Request, Response

from veilstat.analyses.registry import KINDS, Kind
from veilstat.errors import NotFoundError
from veilstat.jobs.errands import run_errand
from veilstat.jobs.preparation import Prepared, prepare
from veilstat.jobs.rehearsal import rehearse
from veilstat.jobs.sources import Source, open_source
from veilstat.jobs.submission import Submission, submit
from veilstat.store.database import Row
from veilstat.store.datasets import read_dataset
from veilstat.store.ids import new_id
from veilstat.store.jobs import job_not_found
from veilstat_api.auth import Authenticated, Caller
from veilstat_api.bodies import MAX_JSON_BYTES, Body
from veilstat_api.openapi import gives, job_model, takes
from veilstat_api.threads import Sort, reading
from veilstat_api.waiting import Patience, Waiter, job_json
from veilstat_schemas.jobs import Batch, BatchRequest

router = APIRouter(tags=["Analyses"])

# Parsing holds the interpreter's lock, so a body larger than this is parsed in a child.
_SMALL_BYTES = 200_000

IdempotencyKey = Annotated[
    str | None,
    Header(max_length=255, description="A retry with the same key and body gives the same job."),
]
ValidateOnly = Annotated[
    bool, Query(description="Only check the request, also against its data. No job is made.")
]
_VALID = {"description": "With `validate_only`: the request would be accepted."}
_TOO_LARGE = "Upload respondent data with POST /v1/datasets, and name it by `dataset_id`."


async def _submit(
    request: Request, caller: Caller, kind: Kind | None, key: str | None, patience: float
) -> list[Row]:
    """The jobs of a body of that kind, or else of a batch."""
    with Waiter(caller, patience) as waiter:
        with Body(request, MAX_JSON_BYTES, _TOO_LARGE) as body:
            submission = await _submission(request, body, caller, kind, key)
            waiter.expect(submission.ids)
            ids = await caller.run("write", submit, caller.service, submission)
            del submission
        return await waiter.jobs(ids)


async def _validate(
    request: Request, caller: Caller, kind: Kind | None, key: str | None
) -> Response:
    with Body(request, MAX_JSON_BYTES, _TOO_LARGE) as body:
        submission = await _submission(request, body, caller, kind, key)
        await caller.run("rehearsal", rehearse, caller.service, submission)
    return Response(status_code=204)


async def _submission(
    request: Request, body: Body, caller: Caller, kind: Kind | None, key: str | None
) -> Submission:
    path = request.url.path if key else None
    requests, fingerprint = await _prepare(caller, kind, await body.whole(), path)
    return Submission(
        caller.workspace,
        request.scope["request_id"],
        requests,
        await _open_datasets(caller, requests),
        [new_id("job") for _ in requests],
        request.path_params.get("id"),
        key or None,
        fingerprint,
    )


async def _prepare(
    caller: Caller, kind: Kind | None, body: bytes, path: str | None
) -> tuple[list[Prepared], str | None]:
    if len(body) < _SMALL_BYTES:
        return await caller.run("write", prepare, kind, body, path)
    return await caller.run("upload", run_errand, caller.service, prepare, kind, body, path)


async def _open_datasets(caller: Caller, requests: list[Prepared]) -> dict[str, Source]:
    """Those that exist. A retry gets its job although the data is gone."""
    named = {name for each in requests for name in each.request.datasets().values()}
    sources = {}
    for dataset_id in named:
        with suppress(NotFoundError):
            row = await reading(read_dataset, caller.database, caller.workspace, dataset_id)
            sort: Sort = "errand" if row.mapping else "write"
            sources[dataset_id] = await caller.run(sort, open_source, caller.service, row)
    return sources


def _add_route(kind: Kind) -> None:
    async def submit_job(
        request: Request,
        caller: Authenticated,
        patience: Patience,
        idempotency_key: IdempotencyKey = None,
        validate_only: ValidateOnly = False,
    ) -> Response:
        if validate_only:
            return await _validate(request, caller, kind, idempotency_key)
        for job in await _submit(request, caller, kind, idempotency_key, patience):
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
            204: _VALID,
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
        204: _VALID,
    },
)
async def submit_batch(
    request: Request,
    caller: Authenticated,
    patience: Patience,
    idempotency_key: IdempotencyKey = None,
    validate_only: ValidateOnly = False,
) -> Response:
    if validate_only:
        return await _validate(request, caller, None, idempotency_key)
    jobs = await _submit(request, caller, None, idempotency_key, patience)
    status = 200 if patience and all(job.finished_at for job in jobs) else 202
    return Response(
        f'{{"items":[{",".join(map(job_json, jobs))}]}}', status, None, "application/json"
    )
