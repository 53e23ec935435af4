"""Jobs as a worker sees them. Each write names its attempt, so a stale worker changes nothing."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from veilstat.errors import VeilstatError
from veilstat.store.database import Database, announce
from veilstat.store.disk import SMALL_BYTES
from veilstat.store.erasure import dataset_deleted
from veilstat.store.ids import now
from veilstat.store.jobs import CALLBACKS, StoredParts, draws_erased
from veilstat.store.outages import DiskFullError
from veilstat.store.schema import UNFINISHED, dataset_columns, job_columns, job_parts, jobs

UNTICKETED = "unticketed"
"""Announced when a job was handed back and needs a new place in the queue."""


@dataclass(frozen=True)
class Attempt:
    id: str
    attempt: int
    crashes: int
    kind: str
    request: str
    sources: str
    """JSON: for each input's pointer, its dataset (null for the job's own) and column positions."""
    parent_id: str | None
    timeout_seconds: float | None
    callback: str | None
    request_id: str


@dataclass(frozen=True)
class Ending:
    attempt: Attempt
    result: str | None = None
    parts: Mapping[str, bytes] = field(default_factory=dict)
    error: VeilstatError | None = None

    @property
    def status(self) -> str:
        return "failed" if self.error else "succeeded"

    @property
    def sizes(self) -> list[int]:
        return [len(self.result or ""), *map(len, self.parts.values())]


_START = (
    jobs.update()
    .where(jobs.c.ticket == sa.bindparam("held"), UNFINISHED)
    .values(
        status="running",
        progress=0,
        attempt=jobs.c.attempt + 1,
        crashes=jobs.c.crashes + sa.case((jobs.c.status == "running", 1), else_=0),
    )
    .returning(*(jobs.c[name] for name in Attempt.__dataclass_fields__))
)
_UPDATE = jobs.update().where(
    jobs.c.id == sa.bindparam("job"),
    jobs.c.attempt == sa.bindparam("held"),
    jobs.c.status == "running",
)
_FINISH = _UPDATE.values(bytes=sa.func.length(jobs.c.request) + sa.bindparam("size"))


def start_attempts(database: Database, ticket: str) -> list[Attempt]:
    """Take the ticket's unfinished jobs, from whichever worker held them before."""
    with database.write() as connection:
        rows = connection.execute(_START, {"held": ticket, "started_at": now()}).all()
    return [Attempt(*row) for row in sorted(rows)]


def update_attempt(database: Database, attempt: Attempt, **values: Any) -> bool:
    """False if the job was cancelled, deleted or taken over in the meantime."""
    with database.write() as connection:
        return bool(connection.execute(_UPDATE, _held(attempt) | values).rowcount)


def hand_back(database: Database, attempts: Sequence[Attempt], lane: str) -> None:
    """Queue the jobs again, without counting a crash against them."""
    queued = {"status": "queued", "progress": 0, "started_at": None, "lane": lane}
    queued |= {"ticket": None, "turn": None}
    with database.write() as connection:
        connection.execute(_UPDATE, [_held(attempt) | queued for attempt in attempts])
        announce(connection, UNTICKETED)


def finish_attempts(database: Database, endings: Sequence[Ending]) -> list[Ending]:
    """Store the endings of the attempts that still hold their jobs, and return those."""
    sizes = [size for ending in endings for size in ending.sizes]
    try:
        # An accepted job may store a small result in the margin that new data must leave.
        with database.write(adding=sizes if sum(sizes) > SMALL_BYTES else ()) as connection:
            return [ending for ending in endings if _finish(connection, ending)]
    except DiskFullError as full:
        return finish_attempts(database, [Ending(each.attempt, error=full) for each in endings])


def _finish(connection: sa.Connection, ending: Ending) -> bool:
    attempt, moment = ending.attempt, now()
    values = {
        "status": ending.status,
        "finished_at": moment,
        "callback_due": moment if attempt.callback else None,
        "size": sum(ending.sizes),
    }
    if ending.error:
        values["error"] = ending.error.problem().model_dump_json()
    else:
        values |= {"result": ending.result, "progress": 1}
    if not connection.execute(_FINISH, _held(attempt) | values).rowcount:
        return False
    for name, content in ending.parts.items():
        connection.execute(job_parts.insert().values(job_id=attempt.id, name=name, content=content))
    if attempt.sources != "{}":
        connection.execute(job_columns.delete().where(job_columns.c.job_id == attempt.id))
    announce(connection, attempt.id, *([CALLBACKS] if attempt.callback else []))
    return True


def load_columns(database: Database, attempt: Attempt) -> dict[str, dict[str, bytes]]:
    """For each input of the job, the packed columns that it uses and no others."""
    return {
        pointer: dataset_contents(database, dataset_id, positions)
        if dataset_id
        else _contents(database, job_columns.c.job_id, attempt.id, positions)
        for pointer, (dataset_id, positions) in json.loads(attempt.sources).items()
    }


def dataset_contents(
    database: Database, dataset_id: str, positions: Mapping[str, int]
) -> dict[str, bytes]:
    return _contents(database, dataset_columns.c.dataset_id, dataset_id, positions)


def _contents(
    database: Database, owner: sa.ColumnElement[str], owner_id: str, positions: Mapping[str, int]
) -> dict[str, bytes]:
    position, content = owner.table.c["position", "content"]
    query = sa.select(position, content).where(owner == owner_id, position.in_(positions.values()))
    contents = {row.position: row.content for row in database.rows(query)}
    if len(contents) < len(positions):
        raise dataset_deleted()
    return {name: contents[place] for name, place in positions.items()}


def load_parent(database: Database, parent_id: str | None) -> dict[str, bytes]:
    if parent_id is None:
        return {}
    if parts := dict(StoredParts(database, parent_id)):
        return parts
    raise draws_erased()


def _held(attempt: Attempt) -> dict[str, Any]:
    return {"job": attempt.id, "held": attempt.attempt}
