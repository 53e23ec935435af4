"""Erasing respondent data, and with it all row-level output that was made from it."""

from datetime import timedelta

import sqlalchemy as sa

from veilstat.errors import GoneError
from veilstat.store.database import Database
from veilstat.store.ids import now
from veilstat.store.jobs import end_jobs
from veilstat.store.schema import (
    datasets,
    feed_rows,
    job_columns,
    job_datasets,
    job_parts,
    jobs,
    workspaces,
)


def dataset_deleted() -> GoneError:
    return GoneError(
        "dataset_deleted",
        "The data that this job needs was erased before the job could finish.",
        "Upload the data again and submit a new job.",
    )


def erase_datasets(database: Database, which: sa.ColumnElement[bool]) -> int:
    """Erase the datasets and return how many there were. Aggregate results stay."""
    with database.write() as connection:
        # The lock keeps a new job from linking itself to a dataset that is on its way out.
        locked = connection.execute(sa.select(datasets.c.id).where(which).with_for_update())
        ids = locked.scalars().all()
        for dataset_id in ids:
            readers = sa.select(job_datasets.c.job_id).filter_by(dataset_id=dataset_id)
            _erase_rows_of_jobs(connection, jobs.c.id.in_(readers))
            connection.execute(datasets.delete().filter_by(id=dataset_id))
    database.scrub(erased=bool(ids))
    return len(ids)


def erase_workspace(database: Database, workspace_id: str) -> None:
    with database.write() as connection:
        connection.execute(workspaces.delete().filter_by(id=workspace_id))
    database.scrub(erased=True)


def erase_expired(database: Database, retention: timedelta) -> None:
    """Erase the uploads, pushed responses and row-level output that are older than `retention`."""
    limit = now() - retention
    with database.write() as connection:
        pushed = connection.execute(feed_rows.delete().where(feed_rows.c.received_at < limit))
        holders = sa.union(sa.select(job_parts.c.job_id), sa.select(job_columns.c.job_id))
        old = sa.select(jobs.c.id).where(jobs.c.id.in_(holders), jobs.c.data_since < limit)
        ids = connection.execute(old).scalars().all()
        for job_id in ids:
            _erase_rows_of_jobs(connection, jobs.c.id == job_id)
    uploads = datasets.c.description.is_not(None)
    erase_datasets(database, sa.and_(uploads, datasets.c.created_at < limit))
    database.scrub(erased=bool(pushed.rowcount or ids))


def _erase_rows_of_jobs(connection: sa.Connection, which: sa.ColumnElement[bool]) -> None:
    end_jobs(connection, which, "failed", dataset_deleted())
    size = sa.func.length(jobs.c.request) + sa.func.coalesce(sa.func.length(jobs.c.result), 0)
    connection.execute(jobs.update().where(which).values(erased=True, bytes=size))
    selected = sa.select(jobs.c.id).where(which)
    connection.execute(job_parts.delete().where(job_parts.c.job_id.in_(selected)))
