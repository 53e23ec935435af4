"""What an API process and a worker are both made of."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

from pydantic import ValidationError

from veilstat.errors import InputError, UnavailableError
from veilstat.jobs.processes import Processes
from veilstat.jobs.queue import Queue
from veilstat.logs import configure_logs
from veilstat.settings import Settings
from veilstat.store.database import OUTAGES, Database
from veilstat.store.keys import ensure_default_workspace
from veilstat.store.migration import upgrade
from veilstat.store.usage import Quotas


@dataclass(frozen=True)
class Service:
    settings: Settings
    database: Database
    queue: Queue
    quotas: Quotas
    processes: Processes
    errand_slots: threading.Semaphore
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
    ):
        queue = Queue(database)
        try:
            upgrade(database)
        except OUTAGES as error:
            raise UnavailableError(
                "database_unavailable",
                f"The database {database.url} cannot be opened: {getattr(error, 'orig', error)}.",
                "Check VEILSTAT_DATABASE_URL, and that its server runs or its folder exists.",
            ) from None
        queue.migrate()
        ensure_default_workspace(database)
        database.listen()
        errand_slots = threading.Semaphore(settings.short_fits)
        yield Service(
            settings, database, queue, Quotas(database, settings), processes, errand_slots
        )


def _read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        faults = [f"VEILSTAT_{str(f['loc'][0]).upper()}: {f['msg']}." for f in error.errors()]
        raise InputError("invalid_setting", " ".join(faults), "Correct it, or unset it.") from None
