"""Every workload through Python, the command line and HTTP: `python -m benchmarks.interfaces`.

Name modules of benchmarks/workloads to run only those. The data is drawn afresh unless SEED is set.
"""

import json
import multiprocessing
import os
import pkgutil
import secrets
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager, suppress
from importlib import import_module
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv

import veilstat
from benchmarks import workloads
from benchmarks.harness import print_table
from tests.requests import example
from tests.servers import WAIT, serve
from veilstat.analyses.registry import KINDS

POOLED = example("pooled_analysis")


def ms(work):
    """The time of `work`, the least of up to three runs if it is quick, and its value."""
    times = []
    while len(times) < 3 and sum(times) < 1:
        start = time.perf_counter()
        value = work()
        times.append(time.perf_counter() - start)
    return round(1000 * min(times), 1), value


@contextmanager
def peak_mb(root):
    """A list that ends up holding the largest resident size of `root` or of a descendant."""
    peak, stop = [0], threading.Event()

    def sample():
        while not stop.is_set():
            with suppress(psutil.Error):
                sizes = [p.memory_info().rss for p in [root, *root.children(recursive=True)]]
                peak[0] = max(peak[0], max(sizes) // 10**6)
            stop.wait(0.05)

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield peak
    finally:
        stop.set()
        thread.join()


def naming(request, ids):
    return request | {field: request.get(field, {}) | {"dataset_id": ids[field]} for field in ids}


def in_python(workload):
    """Runs in a new process, so that its memory is its own."""
    kind = KINDS[workload.kind]
    veilstat.run(kind.request(**example(kind.name)))
    request = naming(workload.request, {field: field for field in workload.tables})
    with peak_mb(psutil.Process()) as peak:
        taken, outcome = ms(lambda: veilstat.perform(kind.request(**request), workload.tables))
    if kind.name != "imputation":
        return [taken, peak[0]], None
    pooled = KINDS["pooled_analysis"].request(**POOLED)
    with peak_mb(psutil.Process()) as later_peak:
        later, _ = ms(lambda: veilstat.perform(pooled, parent=outcome))
    return [taken, peak[0]], [later, later_peak[0]]


def by_command(kind, request, folder, *options):
    path = folder / f"{kind}.json"
    path.write_text(json.dumps(request))
    arguments = [sys.executable, "-m", "veilstat_api", "run", kind, path, *options]

    def run():
        process = psutil.Popen(arguments, stdout=subprocess.DEVNULL)
        with peak_mb(process) as peak:
            assert process.wait() == 0
        return peak[0]

    return list(ms(run))


def over_http(api, path, request):
    """The job, and its time and memory, its report's time and its largest download's."""
    body = json.dumps(request)

    def run():
        answer = api.post(path, content=body, headers=WAIT).raise_for_status()
        return answer if answer.status_code == 200 else api.ended(answer.json()["id"])

    def fetch(name):
        with api.stream("GET", f"/v1/jobs/{job['id']}/{name}") as answer:
            return sum(map(len, answer.raise_for_status().iter_raw()))

    with peak_mb(api.server.process) as peak:
        taken, job = ms(run)
    job = job if isinstance(job, dict) else job.json()
    assert job["status"] == "succeeded", job["error"]
    download = "files/release.csv" if job["kind"] == "imputation" else "files/tables.xlsx"
    return job, [taken, peak[0], ms(lambda: fetch("report"))[0], ms(lambda: fetch(download))[0]]


def measure(workload, api, folder):
    files = {field: folder / f"{field}.csv" for field in workload.tables}
    for field, path in files.items():
        pa.csv.write_csv(pa.table(dict(workload.tables[field])), path)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        python, python_pooled = fresh.submit(in_python, workload).result()
    request = naming(workload.request, {field: path.name for field, path in files.items()})
    command = by_command(workload.kind, request, folder)
    upload, ids = ms(lambda: {f: api.upload(path.read_bytes())["id"] for f, path in files.items()})
    job, http = over_http(api, KINDS[workload.kind].path, naming(workload.request, ids))
    yield [workload.kind, workload.size, workload.note, *python, *command, upload or "", *http]
    if python_pooled:
        # The command has to impute again first.
        command = by_command(
            "pooled_analysis", POOLED, folder, "--parent", folder / "imputation.json"
        )
        _, http = over_http(api, f"/v1/imputations/{job['id']}/analyses", POOLED)
        yield ["pooled_analysis", workload.size, "of that", *python_pooled, *command, "", *http]


def main(names):
    seed = int(os.environ.get("SEED", secrets.randbelow(10**6)))
    header = ["kind", "size", "input", "Python ms", "MB", "command ms", "MB", "upload ms"]
    header += ["HTTP ms", "MB", "report ms", "download ms"]
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(serve(f"sqlite:///{folder}/veilstat.db")) as server,
    ):
        rows = (
            row
            for name in names or [found.name for found in pkgutil.iter_modules(workloads.__path__)]
            for workload in import_module(f"{workloads.__name__}.{name}").workloads(
                np.random.default_rng(seed)
            )
            for row in measure(workload, server.client(), Path(folder))
        )
        print_table(f"Each interface, with SEED={seed}", header, rows)


if __name__ == "__main__":
    main(sys.argv[1:])
