"""The queue and the HTTP layer: `python -m benchmarks.service [sqlite] [postgresql]`.

A small job is a prevalence from counts, from 0 to 0.5, and one in eight is on the boundary.
The load comes from this process, on the same cores as the service.
"""

import http.client
import json
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import veilstat
from benchmarks.harness import cpu_seconds, print_table
from tests.requests import ENDLESS, LOGLINEAR, PREVALENCE, example, small
from tests.servers import KEY, WAIT, Cluster, Process, eventually, query, serve
from veilstat_schemas.prevalence import PrevalenceRequest

UNLIMITED = {"requests_per_second": 1e6}


class Load:
    """A plain client with a connection a thread, which takes little of the CPU for itself."""

    def __init__(self, url, key=KEY):
        self._address, self._key, self._local = urlsplit(url).netloc, key, threading.local()

    def __call__(self, path, body=None, headers=()):
        if not hasattr(self._local, "connection"):
            self._local.connection = http.client.HTTPConnection(self._address)
        headers = {"Authorization": f"Bearer {self._key}", **dict(headers)}
        content = body and json.dumps(body).encode()
        self._local.connection.request("POST" if body else "GET", path, content, headers)
        answer = self._local.connection.getresponse()
        content = answer.read()
        assert answer.status < 300, content
        return content


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def rate(count, call, threads):
    with ThreadPoolExecutor(threads) as pool:
        return count / seconds(lambda: list(pool.map(call, range(count))))


def first_result(database_url):
    start = time.perf_counter()
    with closing(serve(database_url)) as server:
        server.client().run(LOGLINEAR, example("loglinear"))
        return time.perf_counter() - start


def added_ms(api):
    load = Load(api.url)
    engine, _ = cpu_seconds(lambda: veilstat.run(PrevalenceRequest(**small())), 20)
    times = [seconds(lambda: load(PREVALENCE, small(), WAIT)) for _ in range(200)]
    return 1000 * (statistics.median(times) - engine)


def jobs_a_second(api):
    load = Load(api.url)
    return rate(1000, lambda n: load(PREVALENCE, small(25 + n % 50), WAIT), 32)


def batched_a_second(api):
    load = Load(api.url)
    batch = {"jobs": [{"kind": "prevalence", "request": small(25 + n % 50)} for n in range(500)]}
    return 500 * rate(6, lambda n: load("/v1/batches", batch, WAIT), 2)


def pushes_a_second(api):
    columns = {f"q{n}": {"field": f"Q{n}"} for n in range(10)}
    feed = api.post("/v1/feeds", json={"platform": "qualtrics", "columns": columns}).json()
    load, answers = Load(api.url, feed["token"]), {f"Q{n}": n % 2 for n in range(30)}
    return rate(2000, lambda n: load(feed["push_path"], answers | {"ResponseId": n}), 8)


def slow_read_ms(api):
    """The 95th percentile of the slower kind of read, while long and short fits take all slots."""
    load, job_id = Load(api.url), api.job(LOGLINEAR, example("loglinear"))["id"]
    busy = [api.submit(LOGLINEAR, ENDLESS)]
    busy += [api.submit(LOGLINEAR, example("loglinear") | {"bootstrap": 2000}) for _ in range(200)]
    api.running(busy[0])
    paths = [f"/v1/jobs/{job_id}", "/v1/jobs", "/v1/jobs?status=failed&kind=prevalence"]
    times = [[seconds(lambda path=path: load(path)) for _ in range(200)] for path in paths]
    assert api.read(busy[-1])["finished_at"] is None, "the fits ran out"
    for job_id in reversed(busy):
        api.post(f"/v1/jobs/{job_id}/cancel")
    return 1000 * max(statistics.quantiles(of_path, n=20)[-1] for of_path in times)


def store_copies(api, count):
    """Copy one finished job's row until there are `count` more."""
    url, job_id = api.server.database_url, api.job(PREVALENCE, small())["id"]
    (row,) = query(url, "SELECT * FROM jobs WHERE id = :id", id=job_id)
    others = ", ".join(row._fields[1:])
    query(
        url,
        f"INSERT INTO jobs (id, {others}) WITH RECURSIVE n(i) AS"
        f" (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})"
        f" SELECT 'job_{0:025}' || (1000000 + i), {others} FROM n, jobs WHERE id = :id",
        id=job_id,
    )
    query(url, "ANALYZE") if url.startswith("postgresql") else None


def second_worker_gain(database_url):
    request = ENDLESS | {"bootstrap": 100}
    with ExitStack() as stack:
        api = stack.enter_context(closing(serve(database_url, "--no-worker"))).client()
        times = []
        for workers in (1, 2):
            stack.enter_context(closing(Process(database_url, "worker", long_fits=1)))
            eventually(lambda n=workers: api.get("/readyz").json()["workers"] == n)
            for count in (2, 8):
                start = time.perf_counter()
                for job_id in [api.submit(LOGLINEAR, request) for _ in range(count)]:
                    assert api.ended(job_id)["status"] == "succeeded"
            times.append(time.perf_counter() - start)
    return times[0] / times[1]


def measure(new_database):
    figures = [min(first_result(new_database()) for _ in range(2))]
    with closing(serve(new_database(), **UNLIMITED)) as server:
        api = server.client()
        for figure in (added_ms, jobs_a_second, batched_a_second, pushes_a_second, slow_read_ms):
            figures.append(figure(api))
        store_copies(api, 100_000)
        figures += [slow_read_ms(api), jobs_a_second(api)]
    return [*figures, second_worker_gain(new_database())]


TARGETS = {
    "From starting on an empty database to the first result, s": "3",
    "What HTTP, storage and the queue add to a job, median ms": "25",
    "Small jobs a second, each waited for": "120",
    "Small jobs a second, in batches of 500": "500",
    "Pushes a second": "300",
    "Reads while all fit processes are busy, 95th percentile ms": "30",
    "The same with 100,000 stored jobs": "30",
    "Small jobs a second with 100,000 stored jobs": "120",
    "Rate of long fits with a second worker, against one": "nearly 2",
}


def main(databases=("sqlite", "postgresql")):
    columns = {}
    if "sqlite" in databases:
        with tempfile.TemporaryDirectory() as folder:
            columns["SQLite"] = measure(lambda: f"sqlite:///{folder}/{time.time_ns()}.db")
    if "postgresql" in databases:
        with closing(Cluster()) as cluster:
            columns["PostgreSQL"] = measure(cluster.new_database)
    rows = list(zip(TARGETS, TARGETS.values(), *columns.values(), strict=True))
    print_table("The service", ["", "target", *columns], rows)


if __name__ == "__main__":
    main(*[sys.argv[1:]] if sys.argv[1:] else [])
