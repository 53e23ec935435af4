"""`Prefer: wait`, and jobs as they go over the wire."""

import asyncio
import json
import re
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Annotated

from fastapi import Depends, Header, Request

from veilstat.store.database import Row
from veilstat.store.jobs import read_jobs
from veilstat.store.signals import POLL_SECONDS
from veilstat_api.auth import Caller
from veilstat_api.threads import reading
from veilstat_schemas.jobs import JobSummary

_LONGEST_WAIT = 60


async def _patience(
    request: Request,
    prefer: Annotated[
        str, Header(description="`wait=N` waits up to N seconds, 60 at most, for the job to end.")
    ] = "",
) -> float:
    """`prefer` is the header's first line, and puts it in the docs."""
    lines = ",".join(request.headers.getlist("prefer"))
    wait = re.search(r'(?:^|,)\s*wait\s*=\s*"?([0-9]+(?:\.[0-9]+)?)', lines, re.IGNORECASE)
    return min(float(wait[1]), _LONGEST_WAIT) if wait else 0


Patience = Annotated[float, Depends(_patience)]


class Waiter(ExitStack):
    """One request's wait for its jobs. It hears of their ends until its block is left."""

    def __init__(self, caller: Caller, seconds: float) -> None:
        super().__init__()
        self._caller = caller
        self._seconds = seconds
        self._loop = asyncio.get_running_loop()
        self._expected: Sequence[str] = ()
        self._pending: set[str] = set()
        self._announced = asyncio.Event()

    def expect(self, ids: Sequence[str]) -> None:
        """Listen for these jobs, from any thread. Before they exist, that saves a first read."""
        self._expected, self._pending = ids, set(ids)
        for job_id in ids if self._seconds else ():
            self.enter_context(self._caller.database.signals.subscribed(job_id, self._hear))

    async def jobs(self, ids: Sequence[str]) -> list[Row]:
        """The jobs, as soon as all have ended or the time is up. Deleted ones are left out."""
        caller, deadline = self._caller, self._loop.time() + self._seconds
        if ids != self._expected:
            self.expect(ids)
        elif self._seconds:
            await self._pause(deadline)
        found: dict[str, Row] = {}
        unfinished = ids
        while True:
            self._announced.clear()
            jobs = await reading(read_jobs, caller.database, caller.workspace, unfinished)
            found |= {job.id: job for job in jobs if job.finished_at}
            unfinished = [job.id for job in jobs if job.finished_at is None]
            self._pending.intersection_update(unfinished)
            if not unfinished or self._loop.time() >= deadline or caller.service.stopping.is_set():
                found |= {job.id: job for job in jobs}
                return [found[job_id] for job_id in ids if job_id in found]
            await self._pause(deadline)

    async def _pause(self, deadline: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(min(POLL_SECONDS, deadline - self._loop.time())):
                await self._announced.wait()

    def _hear(self, job_id: str) -> None:
        self._loop.call_soon_threadsafe(self._note_ended, job_id)

    def _note_ended(self, job_id: str) -> None:
        self._pending.discard(job_id)
        if not self._pending:
            self._announced.set()


def summary(job: Row) -> JobSummary:
    fields = {name: getattr(job, name) for name in JobSummary.model_fields}
    return JobSummary(**fields | {"error": job.error and json.loads(job.error)})


def job_json(job: Row) -> str:
    """The request and the result go out as they were stored, without being parsed."""
    head = summary(job).model_dump_json().removesuffix("}")
    return f'{head},"request":{job.request},"result":{job.result or "null"}}}'
