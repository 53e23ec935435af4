"""Imputations and poolings of several shapes, and the simulated survey that they use."""

from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Workload
from tests.oracles.count_surveys import DESIGN, REQUEST, survey


def workloads(rng) -> Iterator[Workload]:
    def imputation(size, note, rows, validation_rows, request=None, further=None, **shape):
        tables = {
            "main": survey(rows, rng, misreported=True, **shape),
            "validation": survey(validation_rows, rng, **shape),
        }
        for name, make in (further or {}).items():
            for columns in tables.values():
                columns[name] = make(len(columns["age"]))
        note = f"{rows:,} and {validation_rows:,} rows, {note}"
        return Workload("imputation", size, note, REQUEST | (request or {}), tables)

    def regions(count):
        return {"region": lambda rows: np.char.add("r", rng.integers(count, size=rows).astype(str))}

    design = DESIGN | {"validation_sampling": DESIGN}
    wide = {"covariates": [*REQUEST["covariates"], "region"]}
    income = {"covariates": [*REQUEST["covariates"], "income"]}
    continuous = {"income": lambda rows: rng.normal(size=rows)}
    grid = {"correlation": 0.5, "sensitivity": [0.0, 0.25, 0.5, 0.75]}
    yield imputation("small", "defaults", 200, 100)
    yield imputation("usual", "defaults", 2500, 100)
    yield imputation("usual", "heavy tails, designs", 2500, 8000, design, noise="lognormal")
    yield imputation("usual", "a rare event", 2500, 1000, level=0.1)
    yield imputation(
        "usual", "counts in the thousands", 2500, 1000, {"confirm_counts": True}, level=2e3
    )
    yield imputation("usual", "copula and sensitivity", 2500, 1000, grid)
    yield imputation("usual", "30 categories", 2500, 1000, wide, regions(30))
    yield imputation("large", "20 groups", 25_000, 5000, {"by": "region"}, regions(20))
    yield imputation("large", "continuous covariate", 25_000, 10_000, income, continuous)
    for size, sets, quantities in ("small", 5, 1), ("usual", 100, 20), ("large", 500, 200):
        request = {
            "rule": "reiter_2003",
            "estimates": rng.normal(size=(sets, quantities)).tolist(),
            "variances": rng.gamma(5, size=(sets, quantities)).tolist(),
        }
        yield Workload("pooling", size, f"{sets} sets of {quantities}", request)
