"""Health, metrics and a workspace's own figures."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, Gauge, generate_latest

from veilstat.jobs.queue import LANES
from veilstat.jobs.service import Service
from veilstat.store.jobs import count_unfinished
from veilstat.store.keys import read_workspace
from veilstat.store.workers import live_workers
from veilstat_api.auth import Authenticated
from veilstat_api.bodies import answer
from veilstat_api.openapi import gives
from veilstat_schemas.jobs import UNFINISHED, Workspace

router = APIRouter(tags=["Service"])

_UNFINISHED = Gauge("veilstat_jobs", "Unfinished jobs of all workspaces.", ["lane", "status"])
_WORKERS = Gauge("veilstat_workers", "Workers with a fresh heartbeat.")


@router.get("/healthz")
async def health() -> Response:
    """The process answers."""
    return JSONResponse({"status": "ok"})


@router.get("/readyz")
def readiness(request: Request) -> Response:
    """The database answers and has room, so jobs are accepted. They run while there is a worker."""
    service: Service = request.app.state.service
    service.database.check_room()
    return JSONResponse({"status": "ready", "workers": _count_workers(service)})


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(caller: Authenticated) -> Response:
    """For Prometheus. Counts and times only, with nothing that names a workspace."""
    counts = count_unfinished(caller.database)
    for lane in LANES:
        for status in UNFINISHED:
            _UNFINISHED.labels(lane, status).set(counts.get((lane, status), 0))
    _WORKERS.set(_count_workers(caller.service))
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)


@router.get("/v1/workspace", responses={200: gives(Workspace, "The key's workspace.")})
def read_own_workspace(caller: Authenticated) -> Response:
    """What the workspace holds, its limits, and the secret that signs its callbacks."""
    quotas, settings = caller.service.quotas, caller.service.settings
    workspace, usage = (
        read_workspace(caller.database, caller.workspace),
        quotas.measure(caller.workspace),
    )
    return answer(
        Workspace(
            name=workspace.name,
            stored_bytes=usage.stored_bytes,
            max_stored_bytes=quotas.max_bytes,
            unfinished_jobs=usage.unfinished_jobs,
            max_unfinished_jobs=quotas.max_jobs,
            requests_per_second=settings.requests_per_second,
            retention_days=settings.retention_days,
            callback_secret=workspace.callback_secret,
        )
    )


def _count_workers(service: Service) -> int:
    return len(live_workers(service.database, service.settings.worker_timeout_seconds))
