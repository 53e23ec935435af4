"""Giving jobs their places in the queue, so that workspaces take turns.

This is start-time fair queueing: a workspace's ticket follows its own last one, or else gets the
turn that is being served. DBOS's partitioned queues would draw a workspace by lot each time.
"""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from veilstat.jobs.queue import LANES, Queue
from veilstat.store.ids import new_id
from veilstat.store.schema import QUEUED, jobs

_JOBS_A_TICKET = 50
_IN_LANE = (QUEUED, jobs.c.lane == sa.bindparam("lane"), jobs.c.turn.is_not(None))
_OWN_LAST = sa.select(sa.func.max(jobs.c.turn)).where(
    *_IN_LANE, jobs.c.workspace_id == sa.bindparam("workspace")
)
_SERVED = sa.select(sa.func.min(jobs.c.turn)).where(*_IN_LANE)
_NEXT_TURN = sa.select(
    sa.func.coalesce(_OWN_LAST.scalar_subquery() + 1, _SERVED.scalar_subquery(), 1)
)


def issue_tickets(
    connection: sa.Connection, queue: Queue, workspace: str, rows: Sequence[dict[str, Any]]
) -> None:
    """Queue a workspace's jobs by their `lane`, and put `ticket` and `turn` in their rows."""
    for lane in LANES:
        members = [row for row in rows if row["lane"] == lane]
        if not members:
            continue
        # A batch's jobs share tickets, and so the queue's cost, but spread over a few processes.
        size = min(_JOBS_A_TICKET, len(members) // 4 + 1) if lane == "batch" else 1
        first_turn = connection.execute(_NEXT_TURN, {"lane": lane, "workspace": workspace})
        for turn, start in enumerate(range(0, len(members), size), first_turn.scalar_one()):
            ticket = new_id("ticket")
            queue.enqueue(connection, ticket, lane, turn)
            for row in members[start : start + size]:
                row.update(ticket=ticket, turn=turn)
