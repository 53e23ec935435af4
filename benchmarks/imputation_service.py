"""Imputations through a running service: the paper's sizes for time, a million rows for memory."""

import io
import re
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import SHARED, print_table
from benchmarks.workloads.imputation import DESIGN, REQUEST, survey
from tests.servers import serve


def as_csv(columns):
    pd.DataFrame(columns).to_csv(content := io.BytesIO(), index=False)
    return content.getvalue()


def cpu(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def peak_megabytes(process):
    """Linux only."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024


def measure(name, main, validation, fields, repeats):
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(serve(f"sqlite:///{folder}/db")) as server,
    ):
        api = server.client()
        request = REQUEST | fields
        for field, content in ("main", main), ("validation", validation):
            request[field] = {"dataset_id": api.upload(content)["id"]}
        walls, used = [], []
        for _ in range(repeats):
            before, start = cpu([server.process, *server.fit_processes()]), time.perf_counter()
            job = api.job("/v1/imputations", request)
            walls.append(time.perf_counter() - start)
            used.append(cpu([server.process, *server.fit_processes()]) - before)
            assert job["status"] == "succeeded", job["error"]
        start = time.perf_counter()
        with api.stream("GET", f"/v1/jobs/{job['id']}/files/release.csv") as answer:
            size = sum(map(len, answer.iter_raw()))
        download = f"{size / 1e6:,.0f} MB in {time.perf_counter() - start:.1f} s"
        peaks = max(map(peak_megabytes, server.fit_processes())), peak_megabytes(server.process)
    times = statistics.median(walls), statistics.median(used)
    return [name, *times, *(f"{peak:,.0f}" for peak in peaks), download]


def main():
    rows = []
    if SHARED.exists():
        names = "main_gss1996.csv", "validation_nhanes_n102.csv"
        pair = [(SHARED / "data" / name).read_bytes() for name in names]
        rows.append(measure("GSS 1996 and 102 NHANES rows", *pair, {}, 7))
    rng = np.random.default_rng(1)
    large = as_csv(survey(1_000_000, rng, misreported=True)), as_csv(survey(5000, rng))
    rows.append(measure("1,000,000 and 5,000 rows, weighted", *large, DESIGN, 1))
    header = [
        "surveys",
        "POST to result, s",
        "CPU s",
        "fit's peak MB",
        "API's peak MB",
        "release.csv",
    ]
    print_table("Imputation through the service", header, rows)


if __name__ == "__main__":
    main()
