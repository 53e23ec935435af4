"""What an API process and a worker are both made of."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, field

import sqlalchemy as sa
from pydantic import ValidationError

from veilstat.errors import InputError, UnavailableError, VeilstatError
from veilstat.jobs.processes import Processes
from veilstat.jobs.queue import Queue
from veilstat.logs import configure_logs
from veilstat.settings import Settings
from veilstat.store.database import Database
from veilstat.store.disk import MARGIN_BYTES
from veilstat.store.erasure import largest_row
from veilstat.store.keys import ensure_default_workspace
from veilstat.store.migration import upgrade
from veilstat.store.outages import DiskFullError, is_disk_full
from veilstat.store.usage import Quotas

_NOT_PERMITTED = ("42501", "3F000")
"""PostgreSQL's codes for a missing privilege, and for no schema to create tables in."""


@dataclass(frozen=True)
class Service:
    settings: Settings
    database: Database
    queue: Queue
    quotas: Quotas
    processes: Processes
    stopping: threading.Event = field(default_factory=threading.Event)
    """Set at SIGTERM or Ctrl-C."""


@contextmanager
def open_service() -> Iterator[Service]:
    """Connect to the database and migrate it. No child process starts until one is needed."""
    settings = _read_settings()
    configure_logs(settings.log_level)
    with (
        closing(Database(settings.database_url)) as database,
        closing(Processes(settings.fit_memory_mb)) as processes,
        _failures_explained(database),
    ):
        queue = Queue(database)
        with _room_to_start(database):
            upgrade(database)
            queue.migrate()
            ensure_default_workspace(database)
        database.listen()
        yield Service(settings, database, queue, Quotas(database, settings), processes)


@contextmanager
def _room_to_start(database: Database) -> Iterator[None]:
    """A service must start on a full disk, or nothing could be erased from it."""
    disk = database.disk
    if disk is None:
        yield
        return
    with disk.reserve_released() if disk.free_bytes() < MARGIN_BYTES else nullcontext():
        yield
        database.shrink_log()
    disk.reserve_for(largest_row(database))


@contextmanager
def _failures_explained(database: Database) -> Iterator[None]:
    try:
        yield
    except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
        raise _cannot_open(database, getattr(error, "orig", error)) from None


def _cannot_open(database: Database, cause: BaseException) -> VeilstatError:
    if is_disk_full(cause):
        return DiskFullError()
    reason = str(cause).strip().partition("\n")[0]
    if getattr(cause, "sqlstate", None) in _NOT_PERMITTED:
        return UnavailableError(
            "database_privileges",
            f"The role may not create or use veilstat's tables in {database.name}: {reason}.",
            "Make it the database's owner, or grant it CREATE on the database and on the first "
            "schema of its search_path.",
        )
    return UnavailableError(
        "database_unavailable",
        f"The database {database.name} cannot be opened: {reason}.",
        "Check VEILSTAT_DATABASE_URL, and that its server runs or its folder exists.",
    )


def _read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        faults = [f"VEILSTAT_{str(f['loc'][0]).upper()}: {f['msg']}." for f in error.errors()]
        raise InputError("invalid_setting", " ".join(faults), "Correct it, or unset it.") from None
