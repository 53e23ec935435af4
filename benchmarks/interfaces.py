"""Every workload through Python, HTTP and the command line: `python -m benchmarks.interfaces`.

Name modules of benchmarks/workloads to run only those. The data is drawn afresh unless SEED is set.
"Files" are all of a job's downloads: each table as CSV, tables.xlsx, and an imputation's release.
"""

import json
import multiprocessing
import os
import pkgutil
import secrets
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from importlib import import_module
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv

import veilstat
from benchmarks import workloads
from benchmarks.harness import print_table
from benchmarks.watching import each, sampled
from tests.requests import example
from tests.servers import WAIT, serve
from veilstat.analyses.registry import KINDS
from veilstat.reports import describe
from veilstat.reports.downloads import table_files
from veilstat.reports.page import to_html

POOLED = example("pooled_analysis")
HEADER = [
    *("kind", "size", "input"),
    *("Python: read", "run", "report", "files", "MB"),
    *("HTTP: upload", "job", "report", "files", "MB"),
    *("command: all", "MB"),
]


def ms(work):
    """The time of `work`, the least of up to three runs if it is quick, and its value."""
    times = []
    while len(times) < 3 and sum(times) < 0.1:
        start = time.perf_counter()
        value = work()
        times.append(time.perf_counter() - start)
    return 1000 * min(times), value


def sizes_mb(root):
    """Samples of the largest resident size of `root` or of a descendant."""
    return sampled(lambda: max(each(root, lambda p: p.memory_info().rss), default=0) // 10**6, 0.05)


def naming(request, ids):
    return request | {field: request.get(field, {}) | {"dataset_id": ids[field]} for field in ids}


def is_wanted(name):
    """A workbook of one table is a part of the one with all."""
    return name == "tables.xlsx" or not name.endswith(".xlsx")


def performed(kind, fields, tables, parent=None):
    def run():
        request = KINDS[kind].request(**fields)
        return request, veilstat.perform(request, tables, parent=parent)

    def files():
        tables = table_files(describe(request, outcome.result))
        sizes = [len(file.content()) for name, file in tables.items() if is_wanted(name)]
        return sizes + [sum(map(len, file.stream())) for file in outcome.files().values()]

    with sizes_mb(psutil.Process()) as sizes:
        taken, (request, outcome) = ms(run)
        outputs = ms(lambda: to_html(describe(request, outcome.result)))[0], ms(files)[0]
    return outcome, [taken, *outputs, max(sizes)]


def in_python(workload, new_files):
    """Runs in a new process, so that its memory is its own. Gives a row for each analysis."""
    request = naming(workload.request, {field: field for field in workload.tables})
    outcome, figures = performed(workload.kind, request, workload.tables)
    later = []
    if workload.kind == "imputation":
        later = [["", *performed("pooled_analysis", POOLED, {}, outcome)[1]]]
    read = ms(lambda: [veilstat.dataset(path) for path in new_files])[0] if new_files else ""
    return [[read, *figures], *later]


def over_http(api, path, request):
    body = json.dumps(request)

    def run():
        answer = api.post(path, content=body, headers=WAIT).raise_for_status()
        return answer if answer.status_code == 200 else api.ended(answer.json()["id"])

    def fetch(name):
        with api.stream("GET", f"/v1/jobs/{job['id']}/{name}") as answer:
            return sum(map(len, answer.raise_for_status().iter_raw()))

    with sizes_mb(api.server.process) as sizes:
        taken, job = ms(run)
        job = job if isinstance(job, dict) else job.json()
        assert job["status"] == "succeeded", job["error"]
        names = [file["name"] for file in api.get(f"/v1/jobs/{job['id']}/files").json()["items"]]
        report, _ = ms(lambda: fetch("report"))
        files, _ = ms(lambda: [fetch(f"files/{name}") for name in filter(is_wanted, names)])
    return job["id"], [taken, report, files, max(sizes)]


def by_command(kind, request, folder, *options):
    (folder / f"{kind}.json").write_text(json.dumps(request))
    outputs = ["--json", "result.json", "--report", "report.html", "--tables", "tables"]
    outputs += ["--files", "release"] * (kind == "imputation")
    arguments = [sys.executable, "-m", "veilstat_api", "run", kind, f"{kind}.json", *outputs]
    start = time.perf_counter()
    process = psutil.Popen(
        [*arguments, *options], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    with sizes_mb(process) as sizes:
        _, said = process.communicate()
        taken = 1000 * (time.perf_counter() - start)
    assert process.returncode == 0, said
    return [taken, max(sizes)]


def measure(all_workloads, api, folder):
    """The table's rows. Data that a workload shares with the one before is not read again."""
    warm = multiprocessing.get_context("forkserver")
    warm.set_forkserver_preload(["benchmarks.warmed", "tests.servers"])
    tables, ids = {}, {}
    for workload in all_workloads:
        new = {f: folder / f"{f}.csv" for f, t in workload.tables.items() if t is not tables.get(f)}
        tables = workload.tables
        for field, path in new.items():
            pa.csv.write_csv(pa.table(dict(tables[field])), path)
        with ProcessPoolExecutor(1, warm) as fresh:
            python, *pooled = fresh.submit(in_python, workload, list(new.values())).result()
        upload, made = ms(lambda new=new: {f: uploaded(api, path) for f, path in new.items()})
        ids = {field: (ids | made)[field] for field in tables}
        job_id, http = over_http(api, KINDS[workload.kind].path, naming(workload.request, ids))
        request = naming(workload.request, {field: f"{field}.csv" for field in tables})
        command = by_command(workload.kind, request, folder)
        about = workload.kind, workload.size, workload.note
        yield [*about, *python, upload if new else "", *http, *command]
        for python in pooled:
            _, http = over_http(api, f"/v1/imputations/{job_id}/analyses", POOLED)
            command = by_command("pooled_analysis", POOLED, folder, "--parent", "imputation.json")
            yield ["pooled_analysis", workload.size, "of that", *python, "", *http, *command]


def uploaded(api, path):
    with path.open("rb") as file:
        return api.upload(file)["id"]


def main(names):
    seed = int(os.environ.get("SEED", secrets.randbelow(10**6)))
    drawn = (
        workload
        for name in names or [found.name for found in pkgutil.iter_modules(workloads.__path__)]
        for workload in import_module(f"{workloads.__name__}.{name}").workloads(
            np.random.default_rng(seed)
        )
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(serve(f"sqlite:///{folder}/veilstat.db")) as server,
    ):
        rows = measure(drawn, server.client(), Path(folder))
        print_table(f"Each interface, in ms, with SEED={seed}", HEADER, rows)


if __name__ == "__main__":
    main(sys.argv[1:])
