"""Feeds: their mappings, their tokens and the responses pushed to them."""

import sqlalchemy as sa

from veilstat.store.database import Database, Row
from veilstat.store.datasets import dataset_not_found
from veilstat.store.ids import as_id, digest, new_id, now
from veilstat.store.schema import datasets, feed_rows, feeds, workspaces

_BY_TOKEN = (
    sa.select(datasets.c.workspace_id, feeds.c.mapping)
    .join_from(feeds, datasets)
    .join(workspaces)
    .where(
        feeds.c.dataset_id == sa.bindparam("feed"),
        feeds.c.token_digest.in_(sa.bindparam("digests", expanding=True)),
        workspaces.c.revoked_at.is_(None),
    )
)


def create_feed(database: Database, workspace: str, mapping: str, token: str) -> str:
    feed_id = new_id("ds")
    with database.write(adding=[len(mapping)]) as connection:
        connection.execute(
            datasets.insert().values(
                id=feed_id, workspace_id=workspace, created_at=now(), bytes=len(mapping)
            )
        )
        connection.execute(
            feeds.insert().values(dataset_id=feed_id, token_digest=digest(token), mapping=mapping)
        )
    return feed_id


def set_token(database: Database, feed_id: str, token: str | None) -> None:
    with database.write() as connection:
        feed = feeds.update().filter_by(dataset_id=feed_id)
        connection.execute(feed.values(token_digest=token and digest(token)))


def feed_for_token(database: Database, feed_id: str, tokens: list[str]) -> Row | None:
    """The feed's workspace and mapping, if one of the tokens is its own."""
    return database.row(_BY_TOKEN, feed=as_id(feed_id), digests=[digest(t) for t in tokens])


def store_response(database: Database, feed_id: str, response_id: str, cells: str) -> None:
    """Add the response, in place of an earlier one with its id."""
    row = {
        "dataset_id": feed_id,
        "response_digest": digest(feed_id + response_id),
        "received_at": now(),
        "cells": cells,
    }
    try:
        with database.write(adding=[len(cells)]) as connection:
            database.upsert(connection, feed_rows, row)
    except sa.exc.IntegrityError:
        raise dataset_not_found() from None


def read_responses(database: Database, feed_id: str) -> list[Row]:
    """Oldest first."""
    query = sa.select(*feed_rows.c["received_at", "cells"]).filter_by(dataset_id=feed_id)
    return database.rows(query.order_by(feed_rows.c.received_at, feed_rows.c.response_digest))
