"""What the benchmarks share. Run each as `python -m benchmarks.NAME` from the project's root."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, Literal, TypeVar

from threadpoolctl import threadpool_limits

SHARED = Path(__file__).parents[2] / "shared"
T = TypeVar("T")


@dataclass(frozen=True)
class Workload:
    """One request for `make bench`. `tables` maps a field such as "data" to its columns."""

    kind: str
    size: Literal["small", "usual", "large"]
    note: str
    request: dict[str, Any]
    tables: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)


def cpu_seconds(work: Callable[[], T], repeats: int = 3) -> tuple[float, T]:
    """The least CPU time of `work` on one thread, and what it returned."""
    times = []
    with threadpool_limits(1):
        for _ in range(repeats):
            start = time.process_time()
            value = work()
            times.append(time.process_time() - start)
    return min(times), value


def run_r(script: str, given: Mapping[str, Any]) -> Any:
    """Run benchmarks/peers/SCRIPT on one thread. Its arguments are a JSON file in and one out."""
    with tempfile.TemporaryDirectory() as folder:
        source, answer = Path(folder, "in.json"), Path(folder, "out.json")
        source.write_text(json.dumps(given, default=lambda array: array.tolist()))
        subprocess.run(
            ["Rscript", Path(__file__).parent / "peers" / script, source, answer],
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
            check=True,
        )
        return json.loads(answer.read_text())


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table in Markdown, as the docs hold it."""
    print(f"\n### {title}\n")
    for row in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(_cell, row)) + " |", flush=True)


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
