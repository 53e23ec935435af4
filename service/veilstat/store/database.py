"""Connections to SQLite or PostgreSQL, and the few things in which the two differ."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from veilstat.errors import VeilstatError
from veilstat.store.signals import CHANNEL, Signals

OUTAGES = (
    sa.exc.OperationalError,
    sa.exc.InterfaceError,
    sa.exc.InternalError,
    sa.exc.TimeoutError,
)
"""What a database raises when it is down, locked or out of connections."""

Row = sa.Row[*tuple[Any, ...]]

_BUSY_SECONDS = 30
_SCRUB_SECONDS = 10
_TRUSTED_SECONDS = 0.2


class Database:
    """`writer` and `reader` are engines. Write through `write()`, which delivers announcements."""

    def __init__(self, url: str) -> None:
        self.url = _supported(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.signals = Signals()
        self._scrub_owed = False
        if self.is_sqlite:
            # Writers that queue in a pool of one wait far less than in SQLite's busy handler.
            self.writer = _sqlite_engine(self.url, "IMMEDIATE", pool_size=1, max_overflow=0)
            self.reader = _sqlite_engine(self.url, None, pool_size=8, max_overflow=-1)
        else:
            self.writer = _postgresql_engine(self.url, pool_size=10)
            self.reader = _postgresql_engine(self.url, pool_size=5, isolation_level="AUTOCOMMIT")

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction."""
        topics: set[str] = set()
        with self.writer.begin() as connection:
            connection.info["topics"] = topics
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            if topics and not self.is_sqlite:
                connection.execute(_NOTIFY, {"channel": CHANNEL, "topics": list(topics)})
        if self.is_sqlite:
            self.signals.deliver(topics)

    def rows(self, query: sa.Executable, **parameters: Any) -> list[Row]:
        with self.reader.connect() as connection:
            return list(connection.execute(query, parameters).all())

    def row(self, query: sa.Executable, **parameters: Any) -> Row | None:
        return next(iter(self.rows(query, **parameters)), None)

    def upsert(self, connection: sa.Connection, table: sa.Table, row: dict[str, Any]) -> None:
        """Insert the row, in place of one with the same primary key."""
        connection.execute(_upsert(table, self.is_sqlite), row)

    def clock(self) -> sa.ColumnElement[float]:
        """Seconds since 1970 on the database's clock."""
        if self.is_sqlite:
            return sa.literal_column("((julianday('now') - 2440587.5) * 86400)", sa.Float)
        return sa.literal_column("date_part('epoch', clock_timestamp())", sa.Float)

    def scrub(self, erased: bool) -> None:
        """Drop the copies of erased rows that SQLite's log holds, also after a try that failed.

        It has to wait for readers, such as a backup, and lets writers go first meanwhile.
        """
        if erased and self.is_sqlite:
            self._scrub_owed = True
        deadline = time.monotonic() + _SCRUB_SECONDS
        while self._scrub_owed:
            with self.writer.connect() as connection:
                connection.exec_driver_sql("PRAGMA busy_timeout=100")
                busy = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
                connection.exec_driver_sql(f"PRAGMA busy_timeout={1000 * _BUSY_SECONDS}")
                self._scrub_owed = bool(busy)
            if busy and time.monotonic() > deadline:
                raise sa.exc.TimeoutError("another program is reading the database")
            time.sleep(0.2 * bool(busy))

    def listen(self) -> None:
        """Hear what other processes announce. With SQLite they are noticed by polling."""
        if not self.is_sqlite:
            self.signals.listen(self.reader)

    def close(self) -> None:
        self.signals.close()
        self.reader.dispose()
        self.writer.dispose()


def announce(connection: sa.Connection, *topics: str) -> None:
    """Wake whoever waits for these topics, once the transaction has committed."""
    connection.info["topics"].update(topics)


_NOTIFY = sa.text("SELECT pg_notify(:channel, t) FROM unnest(CAST(:topics AS text[])) AS t")


@cache
def _upsert(table: sa.Table, for_sqlite: bool) -> sa.Executable:
    insert = (sqlite if for_sqlite else postgresql).insert(table)
    replaced = {c.name: insert.excluded[c.name] for c in table.columns if not c.primary_key}
    upsert: sa.Executable = insert.on_conflict_do_update(
        index_elements=list(table.primary_key), set_=replaced
    )
    return upsert


def _supported(text: str) -> sa.URL:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = sa.URL.create("unreadable")
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise VeilstatError(
        "unsupported_database",
        "VEILSTAT_DATABASE_URL names neither a SQLite file nor a PostgreSQL database.",
        "Use sqlite:///PATH or postgresql://USER:PASSWORD@HOST/DATABASE.",
    )


def _sqlite_engine(url: sa.URL, isolation: str | None, **pool: int) -> sa.Engine:
    engine = sa.create_engine(
        url, hide_parameters=True, connect_args={"timeout": _BUSY_SECONDS}, **pool
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, record: object) -> None:
        connection.isolation_level = isolation  # type: ignore[assignment]
        connection.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON;"
            "PRAGMA foreign_keys=ON; PRAGMA journal_size_limit=16000000;"
        )

    return engine


def _postgresql_engine(url: sa.URL, **options: Any) -> sa.Engine:
    engine = sa.create_engine(
        url,
        hide_parameters=True,
        pool_use_lifo=True,
        pool_timeout=10,
        max_overflow=0,
        connect_args={
            "application_name": "veilstat",
            "connect_timeout": 5,
            # A frozen process must not hold its row locks for good.
            "options": "-c idle_in_transaction_session_timeout=15s",
        },
        **options,
    )

    @sa.event.listens_for(engine, "checkout")
    def ping_if_rested(connection: Any, record: sa.pool.ConnectionPoolEntry, proxy: object) -> None:
        """`pool_pre_ping` would make a dozen round trips for each job."""
        last_used, record.info["used"] = record.info.get("used"), time.monotonic()
        if last_used and time.monotonic() > last_used + _TRUSTED_SECONDS:
            try:
                engine.dialect.do_ping(connection)
            except engine.dialect.loaded_dbapi.Error:
                raise sa.exc.InvalidatePoolError from None

    return engine
