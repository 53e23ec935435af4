"""Prevalence in a complex sample, beside R's survey package.

python -m benchmarks.prevalence [ROWS ...]
"""

import sys

import numpy as np

import veilstat
from benchmarks.harness import cpu_seconds, print_table
from benchmarks.peer_tables import run_r_on
from benchmarks.workloads.prevalence import COMPLEX
from tests.oracles.designs import FORCED, force
from veilstat.tables.packed import pack_columns
from veilstat_schemas.prevalence import PrevalenceRequest

DEVICE = {"if_no": 1 / 6, "if_yes": 11 / 12}
SAMPLING = {"weights": {"weights": "weight"}, "clusters": COMPLEX}
CASES = {
    "weights": {"sampling": "weights", "by": False},
    "clusters": {"sampling": "clusters", "by": False},
    "clusters, 20 subgroups": {"sampling": "clusters", "by": True},
}
DATA = {"dataset_id": "survey"}


def figures(estimates):
    return np.array([(x.estimate, x.se, x.lower, x.upper) for x in estimates], float)


def timings(rows, rng):
    """Skewed weights, and up to 50 strata of 40 clusters, which hold at least ten rows each."""
    columns = {
        "weight": rng.lognormal(0, 0.7, rows).round(4),
        "stratum": rng.integers(min(rows // 400, 50), size=rows),
        "cluster": rng.integers(40, size=rows),
        "region": rng.integers(20, size=rows),
        "answer": force((rng.random(rows) < 0.1) * 1, rng),
    }
    peers = run_r_on("prevalence.R", {"table": columns}, cases=list(CASES.values()), **DEVICE)
    datasets = {"survey": pack_columns(columns)}
    for (name, case), peer in zip(CASES.items(), peers, strict=True):
        fields = SAMPLING[case["sampling"]] | {"by": "region" if case["by"] else None}
        request = PrevalenceRequest(design=FORCED, data=DATA, response="answer", **fields)
        seconds, result = cpu_seconds(lambda request=request: veilstat.run(request, datasets), 5)
        assert np.allclose(figures(result.moment)[:, :2], peer["value"])
        theirs = float(peer["seconds"])
        yield [name, f"{rows:,}", 1000 * seconds, 1000 * theirs, theirs / seconds]


if __name__ == "__main__":
    rng, sizes = np.random.default_rng(1), [*map(int, sys.argv[1:])] or [100_000, 1_000_000]
    header = ["sample", "rows", "veilstat, ms", "survey, ms", "times faster"]
    print_table("Prevalence", header, (row for rows in sizes for row in timings(rows, rng)))
