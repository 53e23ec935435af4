"""What a job read, for its report."""

import sqlalchemy as sa

from veilstat.store.database import Database, Row
from veilstat.store.schema import datasets, job_datasets, jobs


def read_origin(database: Database, job_id: str) -> list[Row]:
    """The job's `parent_id` and `data_rows`, with each of its datasets that was not erased.

    With none, there is one row whose `dataset_id` is null. A feed has no `description`.
    """
    sources = jobs.outerjoin(job_datasets).outerjoin(datasets)
    columns = *jobs.c["parent_id", "data_rows"], job_datasets.c.dataset_id, datasets.c.description
    query = sa.select(*columns).select_from(sources).where(jobs.c.id == job_id)
    return database.rows(query.order_by(job_datasets.c.dataset_id))
