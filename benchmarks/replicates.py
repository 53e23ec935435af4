"""Eighty replicate weights beside R's survey package.

python -m benchmarks.replicates [ROWS]
"""

import sys

import numpy as np
from scipy.linalg import hadamard
from scipy.special import expit

import veilstat
from benchmarks.harness import cpu_seconds, print_table
from benchmarks.peer_tables import run_r_on
from benchmarks.prevalence import DATA, DEVICE, figures
from tests.oracles.designs import DIRECT, FORCED, force
from veilstat.tables.packed import pack_columns
from veilstat_schemas.prevalence import PrevalenceRequest
from veilstat_schemas.regression import RegressionRequest

REPLICATES = 80
SAMPLE = {
    "data": DATA,
    "weights": "weight",
    "replicate_weights": {
        "type": "successive_differences",
        "columns": {"prefix": "repwt", "count": REPLICATES},
        "mse": True,
    },
}
FORCED_ANSWER = SAMPLE | {"response": "answer", "design": FORCED}
CASES = {
    "overall": ("prevalence", PrevalenceRequest(**FORCED_ANSWER), "prevalence"),
    "subgroups": ("20 subgroups", PrevalenceRequest(**FORCED_ANSWER, by="region"), "prevalence"),
    "totals": (
        "20 subgroups and totals",
        PrevalenceRequest(**FORCED_ANSWER, by="region", totals=True),
        "totals",
    ),
    "regression": (
        "logistic regression",
        RegressionRequest(**SAMPLE, response="direct", design=DIRECT, predictors=["x", "z"]),
        "coefficients",
    ),
}


def survey_columns(rows, rng):
    x, z = rng.normal(size=(2, rows))
    direct, weight = (rng.random(rows) < expit(x / 2 - 2)) * 1, rng.lognormal(4, 0.7, rows)
    columns = {"x": x, "z": z, "direct": direct, "answer": force(direct, rng), "weight": weight}
    columns["region"] = rng.integers(20, size=rows)
    for number, signs in enumerate(hadamard(128)[1 : REPLICATES + 1], start=1):
        own = np.resize(signs, rows + 1)
        columns[f"repwt{number}"] = (weight * (1 + (own[:-1] - own[1:]) / 2**1.5)).round(4)
    return columns


def timings(rows):
    columns = survey_columns(rows, np.random.default_rng(1))
    peer = run_r_on("replicates.R", {"table": columns}, **DEVICE)
    datasets = {"survey": pack_columns(columns)}
    for case, (name, request, part) in CASES.items():
        seconds, result = cpu_seconds(lambda request=request: veilstat.run(request, datasets))
        theirs = peer["cases"][case]
        assert np.allclose(figures(getattr(result, part))[:, :2], theirs["value"], rtol=1e-4)
        whole = peer["design"] + theirs["seconds"]
        yield [name, 1000 * seconds, 1000 * whole, whole / seconds, theirs["seconds"] / seconds]


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else 100_000
    header = ["analysis", "veilstat, ms", "survey, ms", "ratio", "ratio without `svrepdesign`"]
    print_table(f"{REPLICATES} replicate weights on {size:,} rows", header, timings(size))
