"""What every worker does between jobs, so that none is stranded."""

import time
from collections import defaultdict

import sqlalchemy as sa

from veilstat.jobs.queue import Queue
from veilstat.jobs.tickets import issue_tickets
from veilstat.logs import log
from veilstat.store import workers
from veilstat.store.database import Database
from veilstat.store.schema import UNFINISHED, jobs

_AT_ONCE = 500


class Upkeep:
    def __init__(self, database: Database, queue: Queue, worker_id: str, timeout: float) -> None:
        self._database = database
        self._queue = queue
        self._worker_id = worker_id
        self._timeout = timeout
        self._beat_at = time.monotonic()
        self._judge_from = 0.0

    def beat(self) -> None:
        workers.beat(self._database, self._worker_id)
        if self._missed_beats():
            self._judge_from = time.monotonic() + self._timeout
        self._beat_at = time.monotonic()

    def sweep(self) -> None:
        self._relieve_dead_workers()
        while True:
            spent = self._queue.spent_tickets(_AT_ONCE)
            self._issue_tickets(spent)
            if spent:
                self._queue.discard(spent)
            if len(spent) < _AT_ONCE:
                return

    def _missed_beats(self) -> bool:
        return time.monotonic() > self._beat_at + self._timeout / 2

    def _relieve_dead_workers(self) -> None:
        # After an outage every heartbeat is old, so the peers get time to show that they live.
        if self._missed_beats() or time.monotonic() < self._judge_from:
            return
        holders = self._queue.holders() - {self._worker_id}
        if dead := sorted(holders - workers.live_workers(self._database, self._timeout)):
            log.warning("workers_relieved", workers=dead)
            self._queue.take_from(dead)

    def _issue_tickets(self, spent: list[str]) -> None:
        """Queue the unfinished jobs that were handed back, or whose ticket ended without them."""
        stranded = sa.select(*jobs.c["id", "workspace_id", "lane"]).where(
            UNFINISHED, jobs.c.ticket.is_(None) | jobs.c.ticket.in_(spent)
        )
        if not self._database.row(stranded.limit(1)):
            return
        with self._database.write() as connection:
            by_workspace = defaultdict(list)
            for job in sorted(connection.execute(stranded.with_for_update())):
                by_workspace[job.workspace_id].append({"job": job.id, "lane": job.lane})
            for workspace, rows in by_workspace.items():
                issue_tickets(connection, self._queue, workspace, rows)
                connection.execute(jobs.update().filter_by(id=sa.bindparam("job")), rows)
