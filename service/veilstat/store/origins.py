"""What a job read, for its report."""

import sqlalchemy as sa

from veilstat.store.database import Database, Row
from veilstat.store.schema import dataset_names, datasets, job_datasets, jobs


def read_origin(database: Database, job_id: str) -> list[Row]:
    """The job's `parent_id` and `data_rows`, with each of its datasets that was not erased.

    With none, there is one row whose `dataset_id` is null. A feed has no `description`.
    """
    sources = jobs.outerjoin(job_datasets).outerjoin(datasets).outerjoin(dataset_names)
    columns = *jobs.c["parent_id", "data_rows"], job_datasets.c.dataset_id, datasets.c.description
    query = sa.select(*columns, dataset_names.c.text.label("name")).select_from(sources)
    return database.rows(query.where(jobs.c.id == job_id).order_by(job_datasets.c.dataset_id))
