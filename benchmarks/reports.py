"""Reports over HTTP, and the command line's start: `python -m benchmarks.reports`."""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from benchmarks.harness import print_table
from benchmarks.watching import cpu_used
from tests.reports.cases import FORCED, counts, imputation, respondents, survey
from tests.requests import CSV, example, of_rows
from tests.servers import serve
from veilstat.analyses.registry import KINDS


def requests():
    yield "loglinear", "the thesis's table: the server's first report", example("loglinear")
    yield "imputation", "2 groups, a sensitivity curve", imputation(sensitivity=[0, 0.3, 0.6])
    levels = [f"group {n}" for n in range(40)]
    sides = {"main": survey(8000, 1.5, levels=levels), "validation": survey(4000, 1, levels=levels)}
    yield "imputation", "40 groups", imputation(**sides)
    data = respondents(levels=[f"town {n}" for n in range(300)], n=30_000)
    by_town = {"data": data, "response": "answer", "design": FORCED, "by": "region"}
    yield "prevalence", "300 subgroups", by_town
    for questions in (12, 16):
        table = {"design": FORCED, "counts": counts(questions, 500_000), "order": 1}
        yield "loglinear", f"{questions} questions, {2**questions:,} profiles", table


def measure(api, path):
    """Size, time by the clock, the service's CPU time, and the slowest health check meanwhile."""
    before, start = cpu_used(api.server.process), time.perf_counter()
    size = len(api.get(path).raise_for_status().content)
    figures = [size / 1000, time.perf_counter() - start, cpu_used(api.server.process) - before]
    waits = [0.0]
    with ThreadPoolExecutor(1) as pool:
        again = pool.submit(api.get, path)
        while not again.done():
            waits.append(api.get("/healthz").elapsed.total_seconds())
            time.sleep(0.01)
    return [round(figures[0]), *figures[1:], round(1000 * max(waits))]


def command_seconds(*arguments):
    times = []
    for _ in range(3):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [sys.executable, "-m", "veilstat_api", *arguments]
        subprocess.run(command, capture_output=True, check=True)
        times.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return statistics.median(times)


def main(folder):
    rows = []
    with closing(serve(f"sqlite:///{folder / 'veilstat.db'}")) as server:
        api = server.client()
        for kind, note, request in requests():
            job = f"/v1/jobs/{api.job(KINDS[kind].path, request)['id']}"
            rows.append([f"{kind}, {note}", *measure(api, f"{job}/report")])
        for name in ("profiles.csv", "profiles.xlsx"):
            rows.append([f"its {name}", *measure(api, f"{job}/files/{name}")])
    print_table("Reports", ["report", "kB", "s", "CPU s", "slowest /healthz, ms"], rows)

    rows = [["veilstat --help", command_seconds("--help")]]
    for kind in ("prevalence", "loglinear"):
        (folder / "request.json").write_text(json.dumps(example(kind)))
        rows.append([f"veilstat run {kind}", command_seconds("run", kind, folder / "request.json")])
    (folder / "answers.csv").write_bytes(CSV)
    (folder / "request.json").write_text(json.dumps(of_rows({"dataset_id": "answers.csv"})))
    from_file = command_seconds("run", "prevalence", folder / "request.json")
    rows.append(["veilstat run prevalence, on a CSV file", from_file])
    rows.append(["veilstat demo", command_seconds("demo", folder)])
    print_table("The command line", ["command", "CPU s"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
