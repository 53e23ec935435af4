"""Heartbeats, by which workers tell that a peer has died."""

import os
import socket

import psutil
import sqlalchemy as sa

from veilstat.store.database import Database
from veilstat.store.schema import workers


def beat(database: Database, worker_id: str) -> None:
    here = {"host": socket.gethostname(), "pid": os.getpid()}
    with database.write() as connection:
        seen_at = connection.scalar(sa.select(database.clock()))
        database.upsert(connection, workers, {"id": worker_id, "seen_at": seen_at, **here})


def live_workers(database: Database, timeout: float) -> set[str]:
    query = sa.select(workers.c.id).where(workers.c.seen_at > database.clock() - timeout)
    return {worker.id for worker in database.rows(query)}


def forget_workers(database: Database, ids: list[str]) -> None:
    a_day_ago = database.clock() - 86_400
    with database.write() as connection:
        connection.execute(
            workers.delete().where(workers.c.id.in_(ids) | (workers.c.seen_at < a_day_ago))
        )


def forget_dead_neighbours(database: Database) -> None:
    """At a start: this machine's dead workers need no timeout. A container reuses its pid."""
    here = database.rows(sa.select(workers).filter_by(host=socket.gethostname()))
    dead = [w.id for w in here if w.pid == os.getpid() or not psutil.pid_exists(w.pid)]
    forget_workers(database, dead)
