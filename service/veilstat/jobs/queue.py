"""The queue: the only module that knows DBOS. It holds tickets, and nothing of a job but that."""

from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, _serialization

from veilstat.store.database import Database, announce
from veilstat.store.signals import POLL_SECONDS

LANES = ("short", "batch", "long")
"""Each has a queue and processes of its own. A new ticket is announced under its lane."""

_APPLICATION = "veilstat"
_WORKFLOW = "run_ticket"
# By default DBOS derives this from the code, and an upgrade would strand the queued jobs.
_VERSION = "1"
_ENDED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]


def _refuse_pickle(*arguments: object) -> NoReturn:
    raise TypeError("veilstat does not unpickle what it finds in a database")


# DBOS unpickles any row marked as a pickle, whichever serializer it was given.
_serialization.DefaultSerializer.deserialize = _refuse_pickle  # type: ignore[assignment]


class Queue:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._client = DBOSClient(
            system_database_engine=database.writer,
            serializer=DBOSPortableJSONSerializer(),
            application_name=_APPLICATION,
            retry_connection_errors=False,
            lazy=True,
        )

    def migrate(self) -> None:
        DBOS.migrate(self._database.url.render_as_string(hide_password=False))

    def enqueue(self, connection: sa.Connection, ticket: str, lane: str, turn: int) -> None:
        """Queue a ticket, in the transaction that gives it to its jobs. Low turns go first."""
        self._client.enqueue_in_transaction(
            connection,
            {
                "workflow_name": _WORKFLOW,
                "workflow_id": ticket,
                "queue_name": lane,
                "app_version": _VERSION,
                "priority": turn,
            },
            ticket,
            lane,
            turn,
        )
        announce(connection, lane)

    def consume(
        self, worker_id: str, run: Callable[[str, str, int], None], concurrency: Mapping[str, int]
    ) -> None:
        """From now on call `run(ticket, lane, turn)` in threads. A process has one consumer."""
        for lane, tickets in concurrency.items():
            self._client.register_queue(
                lane,
                worker_concurrency=tickets,
                polling_interval_sec=POLL_SECONDS,
                on_conflict="always_update",
            )

        # The tickets in a database of format 1 or 2 have no turn.
        @DBOS.workflow(name=_WORKFLOW)
        def run_ticket(ticket: str, lane: str, turn: int = 0) -> None:
            run(ticket, lane, turn)

        DBOS(
            config={
                "name": _APPLICATION,
                "application_version": _VERSION,
                "executor_id": worker_id,
                "system_database_url": self._database.url.render_as_string(),
                "system_database_engine": self._database.writer,
                "serializer": DBOSPortableJSONSerializer(),
                "run_migrations": False,
                "log_level": "WARNING",
            }
        )
        DBOS.launch()

    def wake(self, lane: str) -> None:
        DBOS.wake_queue(lane)

    def stop_consuming(self, wait_seconds: float) -> None:
        """Take no more tickets, and wait that long at most for those in hand."""
        DBOS.destroy(destroy_registry=True, workflow_completion_timeout_sec=round(wait_seconds))

    def holders(self) -> set[str]:
        """The workers that hold tickets."""
        return {held.executor_id for held in self._list(["PENDING"], None)}

    def take_from(self, worker_ids: list[str]) -> None:
        """Put these workers' tickets back in their queues."""
        DBOS.recover_workflows(worker_ids)

    def spent_tickets(self, limit: int) -> list[str]:
        return [spent.workflow_id for spent in self._list(_ENDED, limit)]

    def discard(self, tickets: list[str]) -> None:
        self._client.delete_workflows(tickets)

    def _list(self, status: list[str], limit: int | None) -> list[Any]:
        return self._client.list_workflows(
            status=status, limit=limit, load_input=False, load_output=False
        )
