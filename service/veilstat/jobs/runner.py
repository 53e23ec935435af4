"""Running the jobs of one ticket, each in a child process under a supervising thread."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from threading import Semaphore, get_ident
from typing import TypeVar

from prometheus_client import Counter, Histogram
from structlog.contextvars import bound_contextvars

from veilstat.errors import FitError, VeilstatError
from veilstat.jobs.fitting import fit
from veilstat.jobs.processes import CrashError, Processes
from veilstat.logs import log
from veilstat.settings import Settings
from veilstat.store import attempts as stored
from veilstat.store.attempts import Attempt, Ending
from veilstat.store.database import OUTAGES, Database
from veilstat.store.signals import POLL_SECONDS

T = TypeVar("T")

_TRIES = 3
_SHORT_SECONDS = 2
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
        self._slots = {lane: Semaphore(size) for lane, size in sizes.items()}
        # Short tickets are fetched ahead, because a fetch takes longer than many a fit.
        self.concurrency = sizes | {"short": max(16, 2 * settings.short_fits)}
        self.held: dict[int, str] = {}
        """The lane whose slot each thread occupies. After a freeze, two may have one ticket."""
        self._stop_at = math.inf

    def drain(self, seconds: float) -> None:
        """Start nothing more, and hand back whatever still runs after `seconds`."""
        self._stop_at = time.monotonic() + seconds

    def run(self, ticket: str, lane: str) -> None:
        """Never raises, as the queue would store the exception's text.

        Jobs that this leaves unfinished get a new ticket from the upkeep.
        """
        try:
            while self._stop_at == math.inf:
                if self._slots[lane].acquire(timeout=POLL_SECONDS):
                    self._run_in_slot(ticket, lane)
                    return
        except Exception:
            log.exception("ticket_failed", ticket=ticket)

    def _run_in_slot(self, ticket: str, lane: str) -> None:
        endings: list[Ending] = []
        self.held[get_ident()] = lane
        try:
            stored_at = time.monotonic()
            for attempt in self._patiently(stored.start_attempts, ticket):
                if endings and time.monotonic() > stored_at + POLL_SECONDS:
                    self._store(endings)
                    endings, stored_at = [], time.monotonic()
                with bound_contextvars(job=attempt.id, request_id=attempt.request_id):
                    endings.extend(self._attempt(lane, attempt))
        finally:
            self._slots[self.held.pop(get_ident())].release()
        if endings:
            self._store(endings)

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
            parent = self._patiently(stored.load_parent, attempt)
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

    def _watch(self, lane: str, attempt: Attempt, seconds: float, share: float) -> None:
        limit = min(attempt.timeout_seconds or math.inf, self._timeout)
        if seconds > limit:
            raise FitError(
                "timeout",
                f"The job was stopped at its limit of {limit:g} seconds.",
                "Make it smaller, or raise `timeout_seconds` or VEILSTAT_JOB_TIMEOUT_SECONDS.",
            )
        if time.monotonic() > self._stop_at:
            raise _Requeue(lane)
        if seconds > _SHORT_SECONDS and self.held[get_ident()] != "long":
            self._move_to_long_lane(lane)
        with suppress(*OUTAGES):
            if not stored.update_attempt(self._database, attempt, progress=min(max(share, 0), 1)):
                raise _Released

    def _move_to_long_lane(self, lane: str) -> None:
        """A job that only looked short runs on if a long slot is free, and else starts again."""
        if lane == "batch" or not self._slots["long"].acquire(blocking=False):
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
            except OUTAGES:
                if time.monotonic() > self._stop_at:
                    raise
                log.warning("database_unavailable")
                time.sleep(2 * POLL_SECONDS)
