"""Imputations through a running service: the paper's sizes for time, a million rows for memory."""

import io
import re
import statistics
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from benchmarks.harness import SHARED, print_table
from tests.oracles.count_surveys import DESIGN, REQUEST, survey
from tests.servers import serve


def as_csv(columns):
    pd.DataFrame(columns).to_csv(content := io.BytesIO(), index=False)
    return content.getvalue()


class Usage:
    """The CPU time and peak memory (Linux only) of a server and of fit processes that may exit."""

    def __init__(self, server):
        self.server, self.seconds, self.megabytes = server, {}, {}

    def look(self):
        """The CPU seconds so far."""
        for process in [self.server.process, *self.server.fit_processes()]:
            with suppress(psutil.NoSuchProcess, OSError):
                self.seconds[process.pid] = sum(process.cpu_times()[:2])
                status = Path(f"/proc/{process.pid}/status").read_text()
                for peak in re.findall(r"VmHWM:\s+(\d+)", status):
                    self.megabytes[process.pid] = int(peak) / 1024
        return sum(self.seconds.values())


def timed_job(api, request, usage):
    before, start = usage.look(), time.perf_counter()
    job = api.post("/v1/imputations", json=request, headers={"Prefer": "wait=5"}).json()
    while not job["finished_at"]:
        usage.look()
        time.sleep(0.1)
        job = api.read(job["id"])
    assert job["status"] == "succeeded", job["error"]
    return time.perf_counter() - start, usage.look() - before, job["id"]


def measure(name, main, validation, fields, repeats):
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(serve(f"sqlite:///{folder}/db")) as server,
    ):
        api, usage, request = server.client(), Usage(server), REQUEST | fields
        for field, content in ("main", main), ("validation", validation):
            request[field] = {"dataset_id": api.upload(content)["id"]}
        *times, jobs = zip(*(timed_job(api, request, usage) for _ in range(repeats)), strict=True)
        start = time.perf_counter()
        with api.stream("GET", f"/v1/jobs/{jobs[0]}/files/release.csv") as answer:
            size = sum(map(len, answer.iter_raw()))
        download = f"{size / 1e6:,.0f} MB in {time.perf_counter() - start:.1f} s"
        usage.look()
    own = usage.megabytes.pop(server.process.pid)
    peaks = (f"{peak:,.0f}" for peak in (max(usage.megabytes.values()), own))
    return [name, *map(statistics.median, times), *peaks, download]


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
