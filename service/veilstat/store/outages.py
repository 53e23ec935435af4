"""What it means when the database does not take a statement."""

import sqlite3

import sqlalchemy as sa

from veilstat.errors import UnavailableError

OUTAGES = (
    sa.exc.OperationalError,
    sa.exc.InterfaceError,
    sa.exc.InternalError,
    sa.exc.TimeoutError,
)
"""What a database raises when it is down, locked, full or out of connections."""

_SQLITE_FULL = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)
_POSTGRESQL_FULL = "53100"


class DiskFullError(UnavailableError):
    def __init__(self) -> None:
        super().__init__(
            "disk_full",
            "The database's disk is full, or has no room for this.",
            "Delete datasets or jobs, or ask the operator for more space. Then try again.",
        )


def is_disk_full(error: BaseException) -> bool:
    cause = getattr(error, "orig", error)
    if isinstance(cause, sqlite3.Error):
        return getattr(cause, "sqlite_errorcode", None) in _SQLITE_FULL
    return getattr(cause, "sqlstate", None) == _POSTGRESQL_FULL


def outage(error: BaseException) -> UnavailableError:
    """One of `OUTAGES`, as a caller is told of it."""
    if is_disk_full(error):
        return DiskFullError()
    return UnavailableError(
        "database_unavailable",
        "The database is down or busy.",
        "Try again. With an Idempotency-Key that is safe for jobs too.",
    )
