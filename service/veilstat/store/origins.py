"""What a job read, for its report."""

import sqlalchemy as sa

from veilstat.store.database import Database, Row
from veilstat.store.schema import dataset_names, datasets, job_datasets


def datasets_of(database: Database, job_id: str) -> list[Row]:
    """The `id`, `name` and `description` of those not erased. A feed has no description."""
    query = (
        sa.select(*datasets.c["id", "description"], dataset_names.c.text.label("name"))
        .select_from(job_datasets.join(datasets).outerjoin(dataset_names))
        .where(job_datasets.c.job_id == job_id)
    )
    return database.rows(query.order_by(datasets.c.id))
