"""Connections to SQLite or PostgreSQL, and the few things in which the two differ."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from veilstat.store.disk import SMALL_BYTES, Disk
from veilstat.store.engines import BUSY_SECONDS, postgresql_engine, sqlite_engine, supported_url
from veilstat.store.outages import OUTAGES, DiskFullError, is_disk_full
from veilstat.store.signals import CHANNEL, Signals

Row = sa.Row[*tuple[Any, ...]]

_SCRUB_SECONDS = 10
_FULL_SECONDS = 5
_AMPLE_BYTES = 2**31
_UNUSED_BYTES = sa.text(
    "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
)
_CAN_SHRINK = sa.text(
    "SELECT 1 FROM pragma_freelist_count, pragma_auto_vacuum WHERE freelist_count AND auto_vacuum"
)


class Database:
    """`writer` and `reader` are engines. Write through `write()`, which delivers announcements."""

    def __init__(self, url: str) -> None:
        self.url = supported_url(url)
        self.name = str(self.url.set(query={}))
        """For messages: the URL without its password and parameters."""
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.signals = Signals()
        self.disk = Disk(Path(self.url.database or "")) if self.is_sqlite else None
        self._full_until = 0.0
        self._scrub_owed = False
        if self.is_sqlite:
            # Writers that queue in a pool of one wait far less than in SQLite's busy handler.
            self.writer = sqlite_engine(self.url, "IMMEDIATE", pool_size=1, max_overflow=0)
            self.reader = sqlite_engine(self.url, None, pool_size=8, max_overflow=-1)
        else:
            # With our own listener and the queue's, these make 16 connections.
            self.writer = postgresql_engine(self.url, pool_size=9)
            self.reader = postgresql_engine(self.url, pool_size=5, isolation_level="AUTOCOMMIT")

    @contextmanager
    def write(self, adding: Sequence[int] = ()) -> Iterator[sa.Connection]:
        """A transaction. `adding` gives the sizes of new data, for which there must be room."""
        if adding:
            self.check_room(adding)
        topics: set[str] = set()
        try:
            with self.writer.begin() as connection:
                connection.info["topics"] = topics
                if self.disk:
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                    # Another large write may have taken the room while this one waited.
                    if sum(adding) > SMALL_BYTES and not self._fits(self.disk, adding):
                        raise DiskFullError
                yield connection
                if topics and not self.is_sqlite:
                    connection.execute(_NOTIFY, {"channel": CHANNEL, "topics": list(topics)})
        except sa.exc.OperationalError as error:
            if is_disk_full(error):
                self._note_full()
            raise
        if self.is_sqlite:
            self.signals.deliver(topics)

    def check_room(self, sizes: Sequence[int] = ()) -> None:
        """Raises DiskFullError unless there is room for rows of these sizes."""
        if self.disk is None:
            if time.monotonic() < self._full_until:
                raise DiskFullError
        elif not self.disk.make_room(sizes):
            self.shrink_log()
            if not self._fits(self.disk, sizes):
                raise DiskFullError

    def shrink_log(self) -> None:
        with suppress(*OUTAGES):
            self._checkpoint()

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
            if self._checkpoint():
                self._scrub_owed = False
                self._give_back_pages()
            elif time.monotonic() > deadline:
                raise sa.exc.TimeoutError("another program is reading the database")
            else:
                time.sleep(0.2)

    def listen(self) -> None:
        """Hear what other processes announce. With SQLite they are noticed by polling."""
        if not self.is_sqlite:
            self.signals.listen(self.reader)

    def close(self) -> None:
        self.signals.close()
        self.reader.dispose()
        self.writer.dispose()

    def _fits(self, disk: Disk, sizes: Sequence[int]) -> bool:
        return disk.make_room(sizes, self.rows(_UNUSED_BYTES)[0][0])

    def _note_full(self) -> None:
        """SQLite's log keeps the size of a write that failed. PostgreSQL's disk cannot be seen."""
        if self.disk:
            self.shrink_log()
        else:
            self._full_until = time.monotonic() + _FULL_SECONDS

    def _checkpoint(self) -> bool:
        """Empty SQLite's log into its file. False if a reader is in the way."""
        with self.writer.connect() as connection:
            connection.exec_driver_sql("PRAGMA busy_timeout=100")
            try:
                return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout={1000 * BUSY_SECONDS}")

    def _give_back_pages(self) -> None:
        """Where room is scarce, shrink the file by its unused pages, in steps that need little."""
        with suppress(sqlite3.OperationalError, *OUTAGES):
            while self.disk and self.disk.free_bytes() < _AMPLE_BYTES and self.row(_CAN_SHRINK):
                with closing(self.writer.raw_connection()) as connection:
                    connection.executescript("PRAGMA incremental_vacuum(256)")
                if not self._checkpoint():
                    return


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
