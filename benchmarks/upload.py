"""Storing a CSV of a million rows by 20 columns, beside `pandas.read_csv(dtype=str)`.

Each upload goes over HTTP to a fresh service on SQLite, while another client reads a dataset's
description in a loop. pandas only parses bytes that it already holds in memory.
Memory is the whole service's, with shared pages counted once, which only Linux reports.
"""

import io
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np
import pandas
import pyarrow as pa
import pyarrow.csv

from benchmarks.harness import cpu_seconds, print_table
from benchmarks.watching import cpu_used, each, sampled
from tests.servers import serve

ROWS = 1_000_000

Columns = dict[str, Any]


def answers(rng: np.random.Generator) -> Columns:
    return {f"q{n}": rng.integers(0, 2, ROWS) for n in range(20)}


def survey(rng: np.random.Generator) -> Columns:
    return {
        "id": np.arange(ROWS),
        "response": np.char.add("R_", rng.integers(10**14, 10**15, ROWS).astype(str)),
        "weight": rng.lognormal(0, 0.5, ROWS).round(6),
        "income": rng.integers(0, 200_000, ROWS),
        "age": rng.integers(18, 90, ROWS),
        "region": rng.choice(["North", "South", "Fryslân", "East, far"], ROWS),
        **{f"q{n}": rng.choice(["Yes", "No", ""], ROWS) for n in range(7)},
        **{f"scale{n}": rng.integers(1, 6, ROWS) for n in range(7)},
    }


def measures(rng: np.random.Generator) -> Columns:
    return {f"x{n}": rng.normal(size=ROWS).round(6) for n in range(20)}


def as_csv(columns: Columns) -> bytes:
    content = io.BytesIO()
    pyarrow.csv.write_csv(pa.table(columns), content)
    return content.getvalue()


def compare(make: Callable[[np.random.Generator], Columns], folder: str) -> list[object]:
    content = as_csv(make(np.random.default_rng(1)))
    peer, _ = cpu_seconds(lambda: len(pandas.read_csv(io.BytesIO(content), dtype=str)), repeats=2)
    with closing(serve(f"sqlite:///{folder}/{make.__name__}.db")) as server:
        client, reader = server.client(), server.client()
        small = "/v1/datasets/" + client.upload(b"a,b\n1,2\n")["id"]

        def read() -> float:
            return float(reader.get(small).raise_for_status().elapsed.total_seconds())

        def memory() -> float:
            return sum(each(server.process, lambda process: process.memory_full_info().pss))

        before = cpu_used(server.process)
        with sampled(read, 0.02) as reads, sampled(memory, 0.1) as sizes:
            start = time.perf_counter()
            # In pieces, as curl sends a file: httpx would copy the rest after each write.
            pieces = (content[at : at + 2**20] for at in range(0, len(content), 2**20))
            assert client.upload(pieces)["rows"] == ROWS
            seconds = time.perf_counter() - start
        cpu = cpu_used(server.process) - before
    times = [peer, seconds, seconds / peer, cpu, cpu / peer]
    peak, slow_read = round(max(sizes) / 1e6), round(1000 * np.quantile(reads, 0.95))
    return [make.__name__, round(len(content) / 1e6), *times, peak, slow_read]


if __name__ == "__main__":
    header = ["file", "MB", "pandas, s", "stored, s", "× pandas", "CPU, s", "× pandas"]
    with tempfile.TemporaryDirectory() as scratch:
        print_table(
            "Uploading a million rows by 20 columns",
            [*header, "peak MB", "reads p95, ms"],
            (compare(make, scratch) for make in (answers, survey, measures)),
        )
