"""Databases as operators really set them up."""

import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
import sqlalchemy as sa

from tests.requests import PREVALENCE, small
from tests.servers import command, eventually, query, serve
from tests.shared import program
from veilstat.store.database import Database


def works(url, jobs=1):
    with closing(serve(url)) as server, ThreadPoolExecutor(32) as threads:
        api = server.client()
        dataset = api.upload("Größe,θ\n1,2\n".encode())
        assert api.get(f"/v1/datasets/{dataset['id']}").json() == dataset
        list(threads.map(lambda _: api.run(PREVALENCE, small()), range(jobs)))
        assert api.delete(f"/v1/datasets/{dataset['id']}").status_code == 204
        return "database_unavailable" not in server.output


def test_the_database_is_in_a_data_folder_of_any_name(tmp_path, monkeypatch):
    folder = tmp_path / "100%41 ?mode=ro#é"
    monkeypatch.setenv("XDG_DATA_HOME", str(folder))
    assert works("")
    assert [path for path in tmp_path.rglob("*") if folder not in path.parents] == [folder]
    assert (folder / "veilstat/veilstat.db").stat().st_size


@pytest.mark.postgresql_only
def test_the_operators_search_path_holds(database_url):
    query(database_url, "CREATE SCHEMA surveys")
    assert works(f"{database_url}?options=-csearch_path%3Dsurveys")
    found = query(database_url, "SELECT schemaname FROM pg_tables WHERE tablename = 'jobs'")
    assert found == [("surveys",)]


@pytest.mark.postgresql_only
def test_a_role_that_cannot_create_tables_is_told_so(database_url):
    role = sa.make_url(database_url).database
    query(database_url, f"CREATE ROLE {role} LOGIN")
    url = database_url.replace("postgres@", f"{role}@")
    for grant in ("SELECT 1", f"GRANT CREATE ON SCHEMA public TO {role}"):
        query(database_url, grant)
        refused = command(url, "migrate")
        assert "Traceback" not in refused.stderr
        assert refused.stderr.splitlines()[-1].startswith("Error (database_privileges)")
    query(database_url, f"GRANT CREATE ON DATABASE {role} TO {role}")
    assert works(url)


@pytest.mark.postgresql_only
def test_sql_ascii_works_and_an_encoding_that_loses_text_is_refused(cluster):
    options = "TEMPLATE template0 LOCALE 'C' ENCODING"
    assert works(cluster.new_database(f"{options} 'SQL_ASCII'"))
    refused = command(cluster.new_database(f"{options} 'LATIN1'"), "migrate")
    assert refused.stderr.startswith("Error (unsupported_database): The database's encoding")


@pytest.mark.postgresql_only
def test_a_process_holds_at_most_16_connections(launch, database_url):
    api = launch("serve").client()
    api.run(PREVALENCE, small())
    others = "pg_stat_activity WHERE datname = current_database() AND pid != pg_backend_pid()"
    with closing(Database(database_url)) as database:
        pools = database.writer.pool.size() + database.reader.pool.size()
    listeners = query(database_url, f"SELECT 1 FROM {others} AND query ILIKE 'LISTEN%'")
    assert listeners
    assert pools + len(listeners) <= 16


@pytest.mark.postgresql_only
@pytest.mark.parametrize("mode", ["session", "transaction"])
def test_behind_pgbouncer(database_url, mode, tmp_path):
    url = sa.make_url(database_url)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (tmp_path / "pgbouncer.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={url.port} user=postgres\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        f"auth_type = any\npool_mode = {mode}\n"
    )

    def is_listening():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    # It refuses to run as root.
    user = ["-u", "postgres"] if os.geteuid() == 0 else []
    with subprocess.Popen(
        [program("pgbouncer"), "-q", *user, tmp_path / "pgbouncer.ini"]
    ) as pooler:
        try:
            eventually(is_listening)
            assert works(str(url.set(port=port)), jobs=60)
        finally:
            pooler.kill()
