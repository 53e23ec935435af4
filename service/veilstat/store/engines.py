"""How SQLite and PostgreSQL are connected to."""

import sqlite3
import time
from typing import Any

import sqlalchemy as sa

from veilstat.errors import VeilstatError

BUSY_SECONDS = 30
_TRUSTED_SECONDS = 0.2
_POSTGRESQL_DEFAULTS = {"application_name": "veilstat", "connect_timeout": "5"}


def supported_url(text: str) -> sa.URL:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = sa.URL.create("unreadable")
    if url.get_backend_name() in ("postgresql", "postgres"):
        # From a SQL_ASCII database, psycopg would otherwise give bytes for text.
        query = {**_POSTGRESQL_DEFAULTS, **url.query, "client_encoding": "utf8"}
        return url.set(drivername="postgresql+psycopg", query=query)
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise VeilstatError(
        "unsupported_database",
        "VEILSTAT_DATABASE_URL names neither a SQLite file nor a PostgreSQL database.",
        "Use sqlite:///PATH or postgresql://USER:PASSWORD@HOST/DATABASE.",
    )


def sqlite_engine(url: sa.URL, isolation: str | None, **pool: int) -> sa.Engine:
    engine = sa.create_engine(
        url, hide_parameters=True, connect_args={"timeout": BUSY_SECONDS}, **pool
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, record: object) -> None:
        connection.isolation_level = isolation  # type: ignore[assignment]
        if connection.execute("PRAGMA page_count").fetchone() == (0,):
            connection.execute("PRAGMA auto_vacuum=INCREMENTAL")
        connection.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON;"
            "PRAGMA foreign_keys=ON; PRAGMA wal_autocheckpoint=250;"
            "PRAGMA journal_size_limit=2000000;"
        )

    return engine


def postgresql_engine(url: sa.URL, **options: Any) -> sa.Engine:
    engine = sa.create_engine(
        url,
        hide_parameters=True,
        pool_use_lifo=True,
        pool_timeout=10,
        max_overflow=0,
        # A pooler in transaction mode loses prepared statements.
        connect_args={"prepare_threshold": None},
        **options,
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, record: object) -> None:
        """A frozen process must not keep row locks. PgBouncer takes no start-up `options`."""
        connection.execute("SET idle_in_transaction_session_timeout = '15s'")
        connection.commit()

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
