"""Prevalence, correlation and power beside R's survey package and scripts in plain R.

python -m benchmarks.prevalence [ROWS ...]
"""

import sys

import numpy as np

import veilstat
from benchmarks.harness import cpu_seconds, print_table, run_r
from benchmarks.peer_tables import run_r_on
from benchmarks.workloads.prevalence import COMPLEX
from tests.oracles.designs import FORCED, force
from veilstat.tables.packed import pack_columns
from veilstat_schemas.correlation import CorrelationRequest
from veilstat_schemas.power import PowerRequest
from veilstat_schemas.prevalence import PrevalenceRequest

DEVICE = {"if_no": 1 / 6, "if_yes": 11 / 12}
SAMPLING = {"simple": {}, "weights": {"weights": "weight"}, "clusters": COMPLEX}
CASES = {
    "simple": {"sampling": "simple", "by": False},
    "simple, 20 subgroups": {"sampling": "simple", "by": True},
    "weights": {"sampling": "weights", "by": False},
    "clusters": {"sampling": "clusters", "by": False},
    "clusters, 20 subgroups": {"sampling": "clusters", "by": True},
}
DATA = {"dataset_id": "survey"}
QUESTIONS = list("ABCDEF")


def design_columns(rows, rng):
    """Skewed weights, and up to 50 strata of 40 clusters, which hold at least ten rows each."""
    return {
        "weight": rng.lognormal(0, 0.7, rows).round(4),
        "stratum": rng.integers(min(rows // 400, 50), size=rows),
        "cluster": rng.integers(40, size=rows),
    }


def timed(request, columns=None):
    datasets = columns and {"survey": pack_columns(columns)}
    repeats = 5 if columns and len(columns["weight"]) > 100_000 else 30
    return cpu_seconds(lambda: veilstat.run(request, datasets), repeats)


def figures(estimates):
    return np.array([(x.estimate, x.se, x.lower, x.upper) for x in estimates], float)


def beside(seconds, peer):
    return [1000 * float(peer["seconds"]), peer["seconds"] / seconds] if peer else ["", ""]


def prevalence_rows(rows, rng):
    columns = design_columns(rows, rng) | {"region": rng.integers(20, size=rows)}
    columns["answer"] = force((rng.random(rows) < 0.1) * 1, rng)
    peers = run_r_on("prevalence.R", {"table": columns}, cases=list(CASES.values()), **DEVICE)
    for (name, case), peer in zip(CASES.items(), peers, strict=True):
        fields = SAMPLING[case["sampling"]] | {"by": "region" if case["by"] else None}
        request = PrevalenceRequest(design=FORCED, data=DATA, response="answer", **fields)
        seconds, result = timed(request, columns)
        ours, theirs = figures(result.prevalence), np.array(peer["script"]["value"])
        assert np.allclose(ours[:, [0, 2, 3]], theirs[:, 2:], rtol=0, atol=1e-3)
        if peer["package"]:
            assert np.allclose(figures(result.moment)[:, :2], peer["package"]["value"])
            assert np.allclose(figures(result.moment)[:, :2], theirs[:, :2])
        peer_cells = [*beside(seconds, peer["package"]), *beside(seconds, peer["script"])]
        yield [name, f"{rows:,}", 1000 * seconds, *peer_cells]


def correlation_rows(rows, rng):
    columns, common = design_columns(rows, rng), rng.normal(size=rows)
    columns |= {name: force((common + rng.normal(size=rows) > 1) * 1, rng) for name in QUESTIONS}
    peers = run_r_on("correlation.R", {"table": columns}, questions=QUESTIONS, **DEVICE)
    variables = [{"column": name, "design": FORCED} for name in QUESTIONS]
    for name, peer in zip(["simple", "clusters"], peers, strict=True):
        request = CorrelationRequest(data=DATA, variables=variables, **SAMPLING[name])
        seconds, result = timed(request, columns)
        assert np.allclose(figures(result.correlations), peer["value"])
        yield [name, f"{rows:,}", 1000 * seconds, *beside(seconds, peer)]


def power_rows():
    prevalences = [0.1, 0.03, 0.01]
    peers = run_r("power.R", {"prevalences": prevalences, **DEVICE})
    for prevalence, peer in zip(prevalences, peers, strict=True):
        seconds, result = timed(PowerRequest(design=FORCED, prevalence=prevalence, power=0.8))
        (plan,), theirs = result.plans, peer["value"]
        assert plan.n == theirs["n"]
        assert np.allclose([x.power for x in plan.power_by_prevalence], theirs["by_prevalence"])
        yield [prevalence, f"{plan.n:,}", 1000 * seconds, *beside(seconds, peer)]


def main(sizes):
    rng, script = np.random.default_rng(1), ["plain R, ms", "times faster"]
    print_table(
        "Prevalence",
        ["sample", "rows", "veilstat, ms", "survey, ms", "times faster", *script],
        [row for rows in sizes for row in prevalence_rows(rows, rng)],
    )
    print_table(
        "Correlations of six traits",
        ["sample", "rows", "veilstat, ms", *script],
        [row for rows in sizes for row in correlation_rows(rows, rng)],
    )
    print_table(
        "Sample size for 80% power", ["prevalence", "n", "veilstat, ms", *script], power_rows()
    )


if __name__ == "__main__":
    main([int(rows) for rows in sys.argv[1:]] or [1000, 10_000, 100_000, 1_000_000])
