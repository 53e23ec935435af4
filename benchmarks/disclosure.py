"""How much better all copies guess real values than the covariates do, on samples of real files."""

import numpy as np

import veilstat
from benchmarks.harness import SHARED, print_table
from tests.oracles.real_populations import Population
from veilstat_schemas.imputation import ImputationRequest

SAMPLES = {0: 20, 5: 20, 2000: 5}
"""By the number of kept columns, which are pure noise."""


def gain(population, size, kept, seed):
    """In percentage points of real values that the copies' mode finds."""
    rng = np.random.default_rng(seed)
    rows = rng.choice(len(population.values), size, replace=False)
    noise = {f"noise {number}": rng.normal(size=size) for number in range(kept)}
    request = ImputationRequest(
        main={"dataset_id": "main"},
        variable="y",
        covariates=population.source.covariates,
        keep=list(noise),
        confirm_counts=True,
        seed=seed,
    )
    table = {name: values[rows] for name, values in population.columns.items()} | noise
    risks = veilstat.run(request, {"main": table}).disclosure_risk
    found = {each.guess_from: each.exact_share for each in risks if each.rows_considered == "all"}
    return 100 * (found["perturbed"] - found["covariates"])


def row(name):
    population, cells = Population(name, SHARED / "data"), []
    for size, kept in (1000, 0), (1000, 5), (1000, 2000), (100, 0):
        gains = [gain(population, size, kept, seed) for seed in range(SAMPLES[kept])]
        cells.append(f"{np.mean(gains):z.1f} ± {np.std(gains, ddof=1) / len(gains) ** 0.5:.1f}")
    return [name, *cells]


if __name__ == "__main__":
    print_table(
        "The copies' gain over the covariates, in points",
        ["population", "1,000 rows", "5 kept columns", "2,000 kept columns", "100 rows"],
        map(row, ["cigarettes", "visits", "bad days", "partners, women"]),
    )
