"""`Prefer: wait`, and jobs as they go over the wire."""

import asyncio
import json
import re
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Annotated

from anyio import to_thread
from fastapi import Depends, Header

from veilstat.store.database import Row
from veilstat.store.jobs import read_jobs
from veilstat.store.signals import POLL_SECONDS
from veilstat_api.auth import Caller
from veilstat_schemas.jobs import JobSummary

_LONGEST_WAIT = 60


async def _patience(
    prefer: Annotated[
        str, Header(description="`wait=N` waits up to N seconds, 60 at most, for the job to end.")
    ] = "",
) -> float:
    wait = re.search(r'(?:^|,)\s*wait\s*=\s*"?([0-9]+(?:\.[0-9]+)?)', prefer, re.IGNORECASE)
    return min(float(wait[1]), _LONGEST_WAIT) if wait else 0


Patience = Annotated[float, Depends(_patience)]


async def wait_for_jobs(caller: Caller, ids: Sequence[str], seconds: float) -> list[Row]:
    """The jobs, as soon as all have ended or the time is up. Deleted ones are left out."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + seconds
    pending, announced = set(ids), asyncio.Event()

    def note_ended(job_id: str) -> None:
        pending.discard(job_id)
        if not pending:
            announced.set()

    ended: dict[str, Row] = {}
    with ExitStack() as subscriptions:
        for job_id in ids if seconds else ():
            subscriptions.enter_context(
                caller.database.signals.subscribed(
                    job_id, lambda topic: loop.call_soon_threadsafe(note_ended, topic)
                )
            )
        unfinished = list(ids)
        while True:
            announced.clear()
            jobs = await to_thread.run_sync(
                read_jobs, caller.database, caller.workspace, unfinished
            )
            ended |= {job.id: job for job in jobs if job.finished_at}
            unfinished = [job.id for job in jobs if job.finished_at is None]
            pending.intersection_update(unfinished)
            if not unfinished or loop.time() >= deadline or caller.service.stopping.is_set():
                found = ended | {job.id: job for job in jobs}
                return [found[job_id] for job_id in ids if job_id in found]
            with suppress(TimeoutError):
                async with asyncio.timeout(min(POLL_SECONDS, deadline - loop.time())):
                    await announced.wait()


def summary(job: Row) -> JobSummary:
    fields = {name: getattr(job, name) for name in JobSummary.model_fields}
    return JobSummary(**fields | {"error": job.error and json.loads(job.error)})


def job_json(job: Row) -> str:
    """The request and the result go out as they were stored, without being parsed."""
    head = summary(job).model_dump_json().removesuffix("}")
    return f'{head},"request":{job.request},"result":{job.result or "null"}}}'
