"""Erasing respondent data, and with it all row-level output that was made from it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta

import sqlalchemy as sa

from veilstat.errors import GoneError
from veilstat.store.database import Database
from veilstat.store.ids import now
from veilstat.store.jobs import end_jobs, job_not_found, one_job
from veilstat.store.outages import is_disk_full
from veilstat.store.schema import (
    dataset_columns,
    datasets,
    feed_rows,
    job_columns,
    job_datasets,
    job_parts,
    jobs,
    workspaces,
)

Condition = sa.ColumnElement[bool]

_ROWID = sa.literal_column("rowid", sa.Integer)
_ROWS_AT_ONCE = 1000
_LARGEST_JOB_ROW = 32 * 2**20
"""A job's `bytes` count its parts too, which are rows of their own."""


@dataclass(frozen=True)
class _Step:
    """Rows to delete, or else to `change`. A step can be done a few rows at a time, or twice."""

    table: sa.Table
    which: Condition
    change: Callable[[sa.Connection, Condition], None] | None = None

    def select(self, column: sa.ColumnElement[int]) -> sa.Select[int]:
        return sa.select(column).select_from(self.table).where(self.which)


def dataset_deleted() -> GoneError:
    return GoneError(
        "dataset_deleted",
        "The data that this job needs was erased before the job could finish.",
        "Upload the data again and submit a new job.",
    )


def erase_datasets(database: Database, which: Condition) -> bool:
    """Erase the datasets, and say whether there were any. Aggregate results stay."""
    ids = sa.select(datasets.c.id).where(which)
    readers = sa.select(job_datasets.c.job_id).where(job_datasets.c.dataset_id.in_(ids))
    steps = [
        # The lock keeps a new job from linking itself to a dataset that is on its way out.
        _Step(datasets, which, _lock_datasets),
        *_rows_of_jobs(readers),
        *_whole_datasets(which),
    ]
    return _erase(database, steps)


def erase_job(database: Database, workspace: str, job_id: str) -> None:
    is_found = _erase(database, _whole_jobs(one_job(workspace, job_id)))
    if not is_found:
        raise job_not_found()


def erase_workspace(database: Database, workspace_id: str) -> None:
    steps = [
        *_whole_jobs(jobs.c.workspace_id == workspace_id),
        *_whole_datasets(datasets.c.workspace_id == workspace_id),
        _Step(workspaces, workspaces.c.id == workspace_id),
    ]
    _erase(database, steps)


def erase_expired(database: Database, retention: timedelta) -> None:
    """Erase the uploads, pushed responses and row-level output that are older than `retention`."""
    limit = now() - retention
    holders = sa.union(sa.select(job_parts.c.job_id), sa.select(job_columns.c.job_id))
    old = sa.select(jobs.c.id).where(jobs.c.id.in_(holders), jobs.c.data_since < limit)
    _erase(database, [_Step(feed_rows, feed_rows.c.received_at < limit), *_rows_of_jobs(old)])
    uploads = datasets.c.description.is_not(None)
    erase_datasets(database, sa.and_(uploads, datasets.c.created_at < limit))


def largest_row(database: Database) -> int:
    """The most bytes that an erasure may have to overwrite in one piece."""
    contents = [dataset_columns.c.content, job_parts.c.content]
    largest = [sa.func.max(sa.func.length(content)) for content in contents]
    sizes = [database.rows(sa.select(size))[0][0] or 0 for size in largest]
    of_jobs = database.rows(sa.select(sa.func.max(jobs.c.bytes)))[0][0] or 0
    return max(*sizes, min(of_jobs, _LARGEST_JOB_ROW))


def _rows_of_jobs(ids: sa.Select[str]) -> list[_Step]:
    ids = ids.correlate(None)
    return [_Step(jobs, jobs.c.id.in_(ids), _mark_erased), *_contents_of_jobs(ids)]


def _contents_of_jobs(ids: sa.Select[str]) -> list[_Step]:
    return [_Step(table, table.c.job_id.in_(ids)) for table in (job_parts, job_columns)]


def _whole_jobs(which: Condition) -> list[_Step]:
    return [*_contents_of_jobs(sa.select(jobs.c.id).where(which)), _Step(jobs, which)]


def _whole_datasets(which: Condition) -> list[_Step]:
    ids = sa.select(datasets.c.id).where(which)
    contents = [_Step(table, table.c.dataset_id.in_(ids)) for table in (dataset_columns, feed_rows)]
    return [*contents, _Step(datasets, which)]


def _lock_datasets(connection: sa.Connection, which: Condition) -> None:
    connection.execute(sa.select(datasets.c.id).where(which).with_for_update())


def _mark_erased(connection: sa.Connection, which: Condition) -> None:
    size = sa.func.length(jobs.c.request) + sa.func.coalesce(sa.func.length(jobs.c.result), 0)
    connection.execute(jobs.update().where(which).values(erased=True, bytes=size))
    end_jobs(connection, which, "failed", dataset_deleted())


def _erase(database: Database, steps: list[_Step]) -> bool:
    """Whether there was anything to erase. It is one transaction, unless the disk has no room."""
    is_found = any(database.row(step.select(sa.literal(1)).limit(1)) for step in steps)
    try:
        if is_found:
            _apply(database, steps)
        database.scrub(erased=is_found)
    except sa.exc.OperationalError as error:
        if not is_disk_full(error):
            raise
        if database.disk:
            with database.disk.reserve_released():
                _erase_piecemeal(database, steps)
        else:
            # PostgreSQL deletes in place, but an update needs room. Jobs find their data gone.
            _apply(database, [step for step in steps if step.change is not _mark_erased])
    return is_found


def _apply(database: Database, steps: list[_Step]) -> None:
    with database.write() as connection:
        for step in steps:
            if step.change:
                step.change(connection, step.which)
            else:
                connection.execute(step.table.delete().where(step.which))


def _erase_piecemeal(database: Database, steps: list[_Step]) -> None:
    database.scrub(erased=True)
    for step in steps:
        rows = [row[0] for row in database.rows(step.select(_ROWID))]
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            _erase_in_halves(database, step, rows[start : start + _ROWS_AT_ONCE])


def _erase_in_halves(database: Database, step: _Step, rows: list[int]) -> None:
    """Split the rows until SQLite's log has room for them."""
    try:
        _apply(database, [replace(step, which=sa.and_(_ROWID.in_(rows), step.which))])
        database.scrub(erased=True)
    except sa.exc.OperationalError as error:
        if len(rows) == 1 or not is_disk_full(error):
            raise
        _erase_in_halves(database, step, rows[: len(rows) // 2])
        _erase_in_halves(database, step, rows[len(rows) // 2 :])
