import os

# The suite runs in several processes, and the fits are measured on one thread each.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import compileall
from contextlib import ExitStack, closing

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

from tests.servers import Cluster, Process, serve

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")
# Hypothesis also draws the constants of whichever modules are loaded, and has no setting against
# that. The examples would then depend on which tests had run before in the same process.
providers._get_local_constants = lambda: providers._local_constants


def pytest_addoption(parser):
    parser.addoption(
        "--postgresql",
        action="store_true",
        help="run the tests that need a database, on a throwaway PostgreSQL cluster",
    )


def pytest_configure(config):
    # Where Python writes no bytecode, as in many containers, each of some hundred processes that
    # the tests start would spend a second on compiling.
    if not hasattr(config, "workerinput"):
        for top in "api", "schemas", "service", "migrations":
            compileall.compile_dir(config.rootpath / top, quiet=1)


def pytest_collection_modifyitems(config, items):
    if config.getoption("postgresql"):
        items[:] = [item for item in items if "cluster" in item.fixturenames]
    else:
        items[:] = [item for item in items if not item.get_closest_marker("postgresql_only")]


@pytest.fixture(scope="session")
def cluster(request):
    """The PostgreSQL cluster, or None on SQLite."""
    if not request.config.getoption("postgresql"):
        yield None
        return
    with closing(Cluster()) as started:
        yield started


@pytest.fixture(scope="session")
def new_database(cluster, tmp_path_factory):
    """Makes the URL of an empty database."""
    if cluster:
        return cluster.new_database
    return lambda: f"sqlite:///{tmp_path_factory.mktemp('database') / 'veilstat.db'}"


@pytest.fixture(scope="session")
def api(new_database):
    """A client of a service that all tests share. See `Client` in tests/servers.py."""
    with closing(serve(new_database())) as server:
        yield server.client()


@pytest.fixture
def database_url(new_database):
    return new_database()


@pytest.fixture
def launch(database_url):
    """Starts `launch("serve" or "worker", *flags, **settings)` on this test's own database."""
    with ExitStack() as stack:

        def start(name, *flags, **settings):
            port = ["--port", "0"] if name == "serve" else []
            process = Process(database_url, name, *port, *flags, **settings)
            return stack.enter_context(closing(process))

        yield start
