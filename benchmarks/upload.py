"""Storing a CSV of a million rows by 20 columns, beside `pandas.read_csv(dtype=str)`.

Each upload goes over HTTP to a fresh service on SQLite: once alone, and once while another client
reads a dataset's description in a loop. pandas only parses bytes that it already holds in memory.
Memory is the whole service's, with shared pages counted once, which only Linux reports.
"""

import io
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import numpy as np
import pandas
import psutil
import pyarrow as pa
import pyarrow.csv

from benchmarks.harness import cpu_seconds, print_table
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


@contextmanager
def sampled(measure: Callable[[], float], pause: float) -> Iterator[list[float]]:
    """What `measure` gives, again and again, while the block runs."""
    samples: list[float] = []
    done = threading.Event()

    def loop() -> None:
        while not done.wait(pause):
            samples.append(measure())

    thread = threading.Thread(target=loop)
    thread.start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()


def total(service: psutil.Process, measure: Callable[[psutil.Process], float]) -> float:
    """The sum over the service's processes."""
    amount = 0.0
    for process in [service, *service.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            amount += measure(process)
    return amount


@contextmanager
def service() -> Iterator[tuple[Any, str]]:
    """A fresh service that has read one small file, and that dataset's path."""
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(serve(f"sqlite:///{folder}/veilstat.db")) as server,
    ):
        small = server.client().upload(b"a,b\n1,2\n")
        yield server, f"/v1/datasets/{small['id']}"


def upload_alone(content: bytes) -> float:
    """The CPU seconds of all the service's processes, which other load hardly changes."""

    def cpu(process: psutil.Process) -> float:
        return float(sum(process.cpu_times()[:4]))

    with service() as (server, _):
        before = total(server.process, cpu)
        assert server.client().upload(content)["rows"] == ROWS
        return total(server.process, cpu) - before


def upload_beside_reads(content: bytes) -> tuple[float, int, int]:
    """Seconds by the clock, the peak in MB, and the reads' 95th percentile in ms."""
    with service() as (server, small):
        client, reader = server.client(), server.client()

        def read() -> float:
            return float(reader.get(small).raise_for_status().elapsed.total_seconds())

        def memory() -> float:
            return total(server.process, lambda process: process.memory_full_info().pss)

        with sampled(read, 0.02) as reads, sampled(memory, 0.1) as sizes:
            start = time.perf_counter()
            assert client.upload(content)["rows"] == ROWS
            seconds = time.perf_counter() - start
    return seconds, round(max(sizes) / 1e6), round(1000 * np.quantile(reads, 0.95))


def compare(make: Callable[[np.random.Generator], Columns]) -> list[object]:
    content = as_csv(make(np.random.default_rng(1)))
    peer, _ = cpu_seconds(lambda: len(pandas.read_csv(io.BytesIO(content), dtype=str)), repeats=2)
    cpu = upload_alone(content)
    seconds, peak, read = upload_beside_reads(content)
    size = round(len(content) / 1e6)
    return [make.__name__, size, peer, seconds, seconds / peer, cpu, cpu / peer, peak, read]


if __name__ == "__main__":
    print_table(
        "Uploading a million rows by 20 columns",
        [
            *("file", "MB", "pandas, s", "stored, s", "× pandas", "CPU, s", "× pandas"),
            *("peak MB", "reads p95, ms"),
        ],
        [compare(make) for make in (answers, survey, measures)],
    )
