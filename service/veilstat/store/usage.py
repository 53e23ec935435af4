"""What a workspace holds, against its limits."""

import threading
import time
from collections import defaultdict
from dataclasses import dataclass

import sqlalchemy as sa

from veilstat.errors import RateLimitError, TooLargeError
from veilstat.settings import Settings
from veilstat.store.database import Database
from veilstat.store.schema import datasets, feed_rows, jobs
from veilstat_schemas.jobs import UNFINISHED

_FRESH_SECONDS = 2


def _total(size: sa.ColumnElement[int], table: sa.Table) -> sa.Select[int]:
    total = sa.select(sa.func.coalesce(sa.func.sum(size), 0))
    return total.where(table.c.workspace_id == sa.bindparam("workspace"))


_USAGE = sa.select(
    _total(datasets.c.bytes, datasets).scalar_subquery()
    + _total(jobs.c.bytes, jobs).scalar_subquery()
    + _total(sa.func.length(feed_rows.c.cells), datasets)
    .join_from(feed_rows, datasets)
    .scalar_subquery(),
    _total(sa.literal(1), jobs).where(jobs.c.status.in_(UNFINISHED)).scalar_subquery(),
)


@dataclass
class Usage:
    stored_bytes: int
    unfinished_jobs: int
    measured_at: float


class Quotas:
    """Adding up a large workspace takes milliseconds, so a sum is carried forward for a moment.

    Nothing is refused on a carried sum. Several API processes may overshoot a limit by what they
    admit between two sums.
    """

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self.max_bytes = settings.max_stored_mb * 1_000_000
        self.max_jobs = settings.max_unfinished_jobs
        self._carried: dict[str, Usage] = {}
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def measure(self, workspace: str) -> Usage:
        stored, unfinished = self._database.rows(_USAGE, workspace=workspace)[0]
        usage = self._carried[workspace] = Usage(int(stored), int(unfinished), time.monotonic())
        return usage

    def admit(self, workspace: str, size: int, new_jobs: int = 0) -> None:
        """One at a time, or all the requests that find the sum stale would each make a new one."""
        with self._locks[workspace]:
            usage = self._carried.get(workspace)
            if (
                usage is None
                or time.monotonic() > usage.measured_at + _FRESH_SECONDS
                or self._refusal(usage, size, new_jobs)
            ):
                usage = self.measure(workspace)
            if refusal := self._refusal(usage, size, new_jobs):
                raise refusal
            usage.stored_bytes += size
            usage.unfinished_jobs += new_jobs

    def _refusal(self, usage: Usage, size: int, new_jobs: int) -> Exception | None:
        if usage.stored_bytes + size > self.max_bytes:
            return TooLargeError(
                "storage_full",
                f"The workspace would hold more than its {self.max_bytes // 1_000_000:,} MB.",
                "Delete datasets or jobs, or ask the operator to raise VEILSTAT_MAX_STORED_MB.",
            )
        if new_jobs and usage.unfinished_jobs + new_jobs > self.max_jobs:
            return RateLimitError(
                "too_many_jobs",
                f"The workspace would have more than {self.max_jobs:,} unfinished jobs.",
                "Wait for some to finish, or cancel them.",
            )
        return None
