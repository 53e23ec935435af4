"""Real veilstat processes and throwaway PostgreSQL clusters, on this machine's loopback."""

import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import httpx
import psutil
import psycopg
import sqlalchemy as sa

from veilstat.store import keys
from veilstat.store.database import Database

KEY = "key-of-the-tests"
WAIT = {"Prefer": "wait=60"}


def eventually(check, seconds=60):
    """The first true value that `check` gives."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def environment(database_url, **settings):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("VEILSTAT_")}
    settings = {"database_url": database_url, "api_key": KEY} | settings
    return inherited | {f"VEILSTAT_{k.upper()}": str(v) for k, v in settings.items()}


def query(database_url, sql, **parameters):
    """Run one statement behind the service's back."""
    with closing(Database(database_url)) as database, database.write() as connection:
        result = connection.execute(sa.text(sql), parameters)
        return result.all() if result.returns_rows else None


def everything_stored(database_url):
    """Each table's rows as bytes, by its name. The queue's tables are among them."""
    with closing(Database(database_url)) as database, database.reader.connect() as connection:
        schemas = [None] if database.is_sqlite else ["public", "dbos"]
        tables = [
            f"{schema}.{name}" if schema else name
            for schema in schemas
            for name in sa.inspect(connection).get_table_names(schema)
        ]
        return {
            table: b"\n".join(
                cell if isinstance(cell, bytes) else str(cell).encode()
                for row in connection.exec_driver_sql(f"SELECT * FROM {table}")
                for cell in row
            )
            for table in tables
        }


def command(database_url, *arguments):
    """Run `veilstat ARGUMENTS` to its end."""
    return subprocess.run(
        [sys.executable, "-m", "veilstat_api", *arguments],
        env=environment(database_url),
        capture_output=True,
        text=True,
    )


class Client(httpx.Client):
    def __init__(self, url, key=KEY):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        super().__init__(base_url=url, headers=headers, timeout=120, trust_env=False)
        self.url, self.key = url, key

    def submit(self, path, body, **options):
        """The id of an accepted job."""
        answer = self.post(path, json=body, **options)
        assert answer.status_code == 202, answer.text
        return answer.json()["id"]

    def job(self, path, body):
        """The job when it has ended, however it did."""
        answer = self.post(path, json=body, headers=WAIT)
        assert answer.status_code in (200, 202), answer.text
        return answer.json() if answer.status_code == 200 else self.ended(answer.json()["id"])

    def run(self, path, body):
        """The result of a job that must succeed."""
        job = self.job(path, body)
        assert job["status"] == "succeeded", job["error"]
        return job["result"]

    def read(self, job_id, **options):
        return self.get(f"/v1/jobs/{job_id}", **options).raise_for_status().json()

    def ended(self, job_id):
        return eventually(lambda: (j := self.read(job_id, headers=WAIT))["finished_at"] and j)

    def running(self, job_id):
        return eventually(lambda: (job := self.read(job_id))["status"] == "running" and job)

    def upload(self, content, **options):
        """The dataset made from a file that must be read."""
        answer = self.post("/v1/datasets", content=content, params=options)
        assert answer.status_code == 201, answer.text
        return answer.json()


def new_workspace(api, name):
    """A client with a key of a new workspace."""
    with closing(Database(api.server.database_url)) as database:
        keys.create_workspace(database, name)
        return Client(api.url, keys.create_key(database, name, ""))


class Process:
    """`veilstat serve` or `veilstat worker`. Settings go by their names in lower case."""

    def __init__(self, database_url, *arguments, under=(), **settings):
        """`under` is a command that runs it, such as `env NAME=VALUE`."""
        self.database_url = database_url
        self._frozen = []
        self._output = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self.process = psutil.Popen(
            [*under, sys.executable, "-m", "veilstat_api", *arguments],
            env=environment(database_url, **settings),
            stdout=self._output,
            stderr=subprocess.STDOUT,
        )

    @property
    def output(self):
        """All that it has printed and logged."""
        return Path(self._output.name).read_text()

    def says(self, pattern):
        def said():
            alive = self.process.poll() is None
            found = re.search(pattern, self.output)
            assert found or alive, self.output
            return found

        return eventually(said)

    def client(self, key=KEY):
        """A client, once the API is up. Its `server` is this process."""
        client = Client(self.says(r"veilstat is at (http\S+),")[1], key)
        client.server = self
        return client

    def fit_processes(self):
        """The children of its fork server."""
        return [fit for child in self.process.children() for fit in child.children()]

    def freeze_fits(self):
        """Stop its fit processes, so that the next job that gets one runs until they thaw."""
        self._frozen = self.fit_processes()
        assert self._frozen, "run a job first"
        for fit in self._frozen:
            fit.suspend()
        return self._frozen

    def thaw_fits(self):
        for fit in self._frozen:
            with suppress(psutil.NoSuchProcess):
                fit.resume()

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        with suppress(psutil.NoSuchProcess):
            self.process.kill()
        self.process.wait()

    def close(self):
        self.kill()
        self.thaw_fits()
        self._output.close()


def serve(database_url, *arguments, **settings):
    return Process(database_url, "serve", "--port", "0", *arguments, **settings)


class Cluster:
    """A PostgreSQL server in a folder of its own."""

    def __init__(self):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        initdb = shutil.which("initdb") or (debian and debian[-1])
        assert initdb, "PostgreSQL's server programs are not installed"
        self._programs = Path(initdb).parent
        self._folder = Path(tempfile.mkdtemp(prefix="veilstat-postgresql-"))
        # PostgreSQL refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self._folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self._call("initdb", "--auth=trust", "--username=postgres", "--no-sync", "--encoding=UTF8")
        self.start()

    def start(self):
        options = f"-p {self._port} -k {self._folder} -h 127.0.0.1"
        self._call("pg_ctl", "start", "-o", options, "-l", self._folder / "log")

    def stop(self):
        self._call("pg_ctl", "stop", "-m", "immediate")

    def close(self):
        self.stop()
        shutil.rmtree(self._folder)

    def new_database(self, options=""):
        url, name = f"postgresql://postgres@127.0.0.1:{self._port}/", f"t{secrets.token_hex(6)}"
        with psycopg.connect(url + "postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return url + name

    def _call(self, program, *arguments):
        subprocess.run(
            [self._programs / program, "-D", self._folder / "data", *arguments],
            user=self._user,
            cwd=self._folder,
            stdout=subprocess.DEVNULL,
            check=True,
        )
