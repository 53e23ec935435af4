"""Running the jobs of one ticket, each in a child process under a supervising thread."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from threading import get_ident
from typing import TypeVar

from prometheus_client import Counter, Histogram
from structlog.contextvars import bound_contextvars

from veilstat.errors import FitError, VeilstatError
from veilstat.jobs.fitting import fit
from veilstat.jobs.processes import CrashError, Processes, Running
from veilstat.jobs.slots import Slots
from veilstat.logs import log
from veilstat.settings import Settings
from veilstat.store import attempts as stored
from veilstat.store.attempts import Attempt, Ending
from veilstat.store.database import Database
from veilstat.store.outages import OUTAGES, outage
from veilstat.store.signals import POLL_SECONDS

T = TypeVar("T")

_TRIES = 3
_SHORT_CPU_SECONDS = 2
_TURN_SECONDS = 0.5
_FINISHED = Counter("veilstat_jobs_finished", "Jobs that this worker ended.", ["kind", "status"])
_FIT_SECONDS = Histogram(
    "veilstat_fit_seconds",
    "Time in a fit process.",
    ["kind"],
    buckets=[0.01, 0.1, 1, 10, 100, 1000],
)


class _Released(Exception):
    """The job was cancelled, deleted or taken over, so its fit is of no more use."""


class _Requeue(Exception):
    """The job is to start afresh, in the lane given."""


class Runner:
    def __init__(self, database: Database, processes: Processes, settings: Settings) -> None:
        self._database = database
        self._processes = processes
        self._timeout = settings.job_timeout_seconds
        sizes = {"short": settings.short_fits, "batch": settings.short_fits}
        sizes["long"] = settings.long_fits
        self._slots = {lane: Slots(size) for lane, size in sizes.items()}
        # Short tickets are fetched ahead, because a fetch takes longer than many a fit.
        self.concurrency = sizes | {"short": max(16, 2 * settings.short_fits)}
        self.held: dict[int, str] = {}
        """The lane whose slot each thread occupies. After a freeze, two may have one ticket."""
        self._stop_at = math.inf

    def drain(self, seconds: float) -> None:
        """Start nothing more, and hand back whatever still runs after `seconds`."""
        self._stop_at = time.monotonic() + seconds

    def run(self, ticket: str, lane: str, turn: int) -> None:
        """Never raises, as the queue would store the exception's text.

        Jobs that this leaves unfinished get a new ticket from the upkeep.
        """
        try:
            self._slots[lane].take(turn)
            self.held[get_ident()] = lane
            try:
                endings = self._run_jobs(ticket, lane) if self._stop_at == math.inf else []
            finally:
                self._slots[self.held.pop(get_ident())].release()
            if endings:
                self._store(endings)
        except Exception:
            log.exception("ticket_failed", ticket=ticket)

    def _run_jobs(self, ticket: str, lane: str) -> list[Ending]:
        """A batch's ticket hands back the jobs that do not fit in its turn."""
        endings: list[Ending] = []
        attempts = self._patiently(stored.start_attempts, ticket)
        turn_ends = time.monotonic() + _TURN_SECONDS
        for place, attempt in enumerate(attempts):
            if place and time.monotonic() > turn_ends:
                self._patiently(stored.hand_back, attempts[place:], lane)
                break
            with bound_contextvars(job=attempt.id, request_id=attempt.request_id):
                endings.extend(self._attempt(lane, attempt))
        return endings

    def _attempt(self, lane: str, attempt: Attempt) -> list[Ending]:
        try:
            return [Ending(attempt, *self._fit(lane, attempt))]
        except VeilstatError as error:
            return [Ending(attempt, error=error)]
        except _Requeue as requeue:
            log.info("job_requeued", lane=requeue.args[0])
            self._patiently(stored.hand_back, [attempt], requeue.args[0])
        except _Released:
            log.info("job_released")
        return []

    def _fit(self, lane: str, attempt: Attempt) -> tuple[str, dict[str, bytes]]:
        for crashes in range(attempt.crashes, _TRIES):
            if time.monotonic() > self._stop_at:
                raise _Requeue(lane)
            columns = self._patiently(stored.load_columns, attempt)
            parent = self._patiently(stored.load_parent, attempt.parent_id)
            watch = partial(self._watch, lane, attempt)
            started = time.monotonic()
            try:
                result, parts = self._processes.call(
                    watch, fit, attempt.kind, attempt.request, columns, parent
                )
            except CrashError:
                log.warning("fit_crashed", crashes=crashes + 1)
                if not self._patiently(
                    partial(stored.update_attempt, crashes=crashes + 1), attempt
                ):
                    raise _Released from None
            else:
                _FIT_SECONDS.labels(attempt.kind).observe(time.monotonic() - started)
                return result, dict(parts)
        raise FitError(
            "process_died",
            f"The process that ran this job died, {_TRIES} times.",
            "The usual cause is lack of memory: make the job smaller, or tell the operator.",
        )

    def _watch(self, lane: str, attempt: Attempt, running: Running) -> None:
        limit = min(attempt.timeout_seconds or math.inf, self._timeout)
        if running.seconds > limit:
            raise FitError(
                "timeout",
                f"The job was stopped at its limit of {limit:g} seconds.",
                "Make it smaller, or raise `timeout_seconds` or VEILSTAT_JOB_TIMEOUT_SECONDS.",
            )
        if time.monotonic() > self._stop_at:
            raise _Requeue(lane)
        if running.cpu_seconds > _SHORT_CPU_SECONDS and self.held[get_ident()] != "long":
            self._move_to_long_lane(lane)
        progress = min(max(running.progress, 0), 1)
        with suppress(*OUTAGES):
            if not stored.update_attempt(self._database, attempt, progress=progress):
                raise _Released

    def _move_to_long_lane(self, lane: str) -> None:
        """A job that only looked short runs on if a long slot is free, and else starts again."""
        if lane == "batch" or not self._slots["long"].take_if_free():
            raise _Requeue("long")
        self.held[get_ident()] = "long"
        self._slots[lane].release()

    def _store(self, endings: list[Ending]) -> None:
        for ending in self._patiently(stored.finish_attempts, endings):
            attempt = ending.attempt
            _FINISHED.labels(attempt.kind, ending.status).inc()
            log.info(
                "job_finished",
                job=attempt.id,
                request_id=attempt.request_id,
                kind=attempt.kind,
                status=ending.status,
                code=ending.error and ending.error.code,
            )

    def _patiently(self, call: Callable[..., T], *arguments: object) -> T:
        """Sit out an outage of the database, unless the worker has to stop."""
        while True:
            try:
                return call(self._database, *arguments)
            except OUTAGES as error:
                if time.monotonic() > self._stop_at:
                    raise
                log.warning(outage(error).code)
                time.sleep(2 * POLL_SECONDS)
