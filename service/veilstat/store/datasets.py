"""Uploaded tables, one row of SQL for each column, and feeds as they appear among them."""

import sqlalchemy as sa

from veilstat.errors import NotFoundError
from veilstat.store.database import Database, Row
from veilstat.store.erasure import erase_datasets
from veilstat.store.ids import as_id, new_id, now
from veilstat.store.paging import read_page
from veilstat.store.schema import dataset_columns, dataset_names, datasets, feed_rows, feeds
from veilstat.store.searching import matches, searchable
from veilstat_schemas.datasets import Dataset, TableDescription

_PUSHED = sa.select(sa.func.count()).where(feed_rows.c.dataset_id == datasets.c.id)
_DATASETS = sa.select(
    *datasets.c["id", "created_at", "description"],
    *feeds.c["mapping", "token_digest"],
    _PUSHED.scalar_subquery().label("pushed_rows"),
    dataset_names.c.text.label("name"),
).select_from(datasets.outerjoin(feeds).outerjoin(dataset_names))


def dataset_not_found(pointer: str | None = None) -> NotFoundError:
    return NotFoundError(
        "dataset_not_found",
        "No dataset has that id.",
        "See GET /v1/datasets, or upload it again if it was deleted.",
        pointer,
    )


def create_dataset(
    database: Database,
    workspace: str,
    name: str,
    description: TableDescription,
    columns: dict[str, bytes],
) -> Dataset:
    """`name` may be empty."""
    named = searchable(name)
    dataset = Dataset(
        id=new_id("ds"), name=named["text"] or None, created_at=now(), **dict(description)
    )
    text = description.model_dump_json()
    contents = [
        {"dataset_id": dataset.id, "position": position, "content": columns[column.name]}
        for position, column in enumerate(description.columns)
    ]
    sizes = [len(text), *map(len, columns.values())]
    with database.write(adding=sizes) as connection:
        connection.execute(
            datasets.insert().values(
                id=dataset.id,
                workspace_id=workspace,
                created_at=dataset.created_at,
                bytes=sum(sizes),
                description=text,
            )
        )
        if name:
            connection.execute(dataset_names.insert().values(dataset_id=dataset.id, **named))
        if contents:
            connection.execute(dataset_columns.insert(), contents)
    return dataset


def read_dataset(database: Database, workspace: str, dataset_id: str) -> Row:
    """An upload has a `description`. A feed has a `mapping` and `pushed_rows`."""
    if dataset := database.row(_DATASETS.where(_one(workspace, dataset_id))):
        return dataset
    raise dataset_not_found()


def list_datasets(
    database: Database, workspace: str, search: str, cursor: str | None, limit: int
) -> tuple[list[Row], str | None]:
    query = _DATASETS.where(datasets.c.workspace_id == workspace)
    if search:
        query = query.where(matches(dataset_names.c.folded, search))
    return read_page(database, query, cursor, limit)


def delete_dataset(database: Database, workspace: str, dataset_id: str) -> None:
    if not erase_datasets(database, _one(workspace, dataset_id)):
        raise dataset_not_found()


def _one(workspace: str, dataset_id: str) -> sa.ColumnElement[bool]:
    return sa.and_(datasets.c.workspace_id == workspace, datasets.c.id == as_id(dataset_id))
