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
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_LOCK)))
        try:
            command.upgrade(alembic_config(connection), "head")
        except CommandError:
            raise VeilstatError(
                "newer_database",
                "This database was written by a newer release of veilstat.",
                "Install that release, or restore the backup from before the upgrade.",
            ) from None
