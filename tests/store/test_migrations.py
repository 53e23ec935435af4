from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from alembic import command as alembic

from tests.servers import command, query
from veilstat.store.database import Database
from veilstat.store.migration import alembic_config
from veilstat.store.schema import metadata


def test_migrations_go_from_empty_to_the_models_also_when_started_together(database_url):
    with ThreadPoolExecutor() as threads:
        runs = list(threads.map(lambda _: command(database_url, "migrate"), range(3)))
    assert [(run.returncode, run.stderr) for run in runs] == [(0, "")] * 3
    with closing(Database(database_url)) as database, database.write() as connection:
        config = alembic_config(connection)
        config.attributes["metadata"] = metadata
        alembic.check(config)


def test_a_database_from_a_later_release_is_left_alone(database_url):
    query(database_url, "CREATE TABLE alembic_version (version_num TEXT PRIMARY KEY)")
    query(database_url, "INSERT INTO alembic_version VALUES ('9999')")
    assert "newer release" in command(database_url, "migrate").stderr


def test_a_database_that_cannot_be_opened_is_named(tmp_path):
    missing = command(f"sqlite:///{tmp_path}/no/such/folder.db", "migrate")
    assert "cannot be opened" in missing.stderr
    assert "postgresql://" in command("mysql://host/db", "migrate").stderr
