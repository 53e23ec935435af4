"""Bringing a database up to this release."""

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from veilstat.errors import VeilstatError
from veilstat.store.database import Database

_LOCK = 0x7665696C


def alembic_config(connection: sa.Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "veilstat_migrations:.")
    return config


def upgrade(database: Database) -> None:
    """Run the migrations in one transaction. Processes that start together take turns."""
    with database.write() as connection:
        if not database.is_sqlite:
            _check_encoding(connection)
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_LOCK)))
        try:
            command.upgrade(alembic_config(connection), "head")
        except CommandError:
            raise VeilstatError(
                "newer_database",
                "This database was written by a newer release of veilstat.",
                "Install that release, or restore the backup from before the upgrade.",
            ) from None


def _check_encoding(connection: sa.Connection) -> None:
    """SQL_ASCII stores the UTF-8 that it is given. The others cannot hold every name or result."""
    encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
    if encoding not in ("UTF8", "SQL_ASCII"):
        raise VeilstatError(
            "unsupported_database",
            f"The database's encoding is {encoding}, which cannot hold all text.",
            "Make one with `createdb --encoding UTF8 --template template0`, and restore a dump "
            "of this one into it.",
        )
