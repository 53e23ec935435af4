"""Lists, newest first, a page at a time."""

from typing import Any

import sqlalchemy as sa

from veilstat.errors import InputError
from veilstat.store.database import Database, Row
from veilstat.store.ids import as_id


def read_page(
    database: Database, query: sa.Select[*tuple[Any, ...]], cursor: str | None, limit: int
) -> tuple[list[Row], str | None]:
    """Rows of a query that selects `id`, and the cursor that follows them."""
    key = query.selected_columns.id
    if cursor is not None:
        if not as_id(cursor):
            raise InputError(
                "invalid_cursor",
                "That is not a cursor.",
                "Send the `next_cursor` of the page before, or none for the first page.",
                "cursor",
            )
        query = query.where(key < cursor)
    rows = database.rows(query.order_by(key.desc()).limit(limit + 1))
    return rows[:limit], rows[limit - 1].id if len(rows) > limit else None
