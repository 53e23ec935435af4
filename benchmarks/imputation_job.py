"""Fitting and drawing beside mice: `python -m benchmarks.imputation_job`."""

import numpy as np
import pandas as pd

from benchmarks.harness import SHARED, cpu_seconds, print_table
from benchmarks.peer_tables import run_r_on
from tests.oracles.real_populations import SOURCES
from veilstat.analyses.context import Context
from veilstat.analyses.imputation import draw
from veilstat.tables.packed import pack_columns
from veilstat.tables.table import Table
from veilstat_schemas.imputation import ImputationRequest

ROWS, VALIDATION_ROWS = 5000, 1000
TARGETS = {"perturbing": ("cart", 100), "correcting": ("pmm", 4)}


def fit_and_draw(tables, covariates):
    """From stored columns to 100 copies. Correcting draws 100 perturbed copies as well."""
    sources = {name: {"dataset_id": name} for name in tables}
    request = ImputationRequest(
        **sources, variable="y", covariates=covariates, nests=50, copies_per_nest=2, seed=1
    )
    packed = {f"/{name}": pack_columns(table).columns for name, table in tables.items()}

    def work():
        read = {each.pointer: Table(each, packed[each.pointer]) for each in request.inputs()}
        copies = draw(request, Context(read)).imputed[0].copies
        return (copies.perturbed if copies.corrected is None else copies.corrected).mean()

    return cpu_seconds(work, 5)


def beside_mice(name, rng):
    source = SOURCES[name]
    people = pd.read_csv(SHARED / f"data/{source.file}.csv").rename(columns={source.truth: "y"})
    people = people[["y", *source.covariates]].dropna()
    factors = [each for each in people if not pd.api.types.is_numeric_dtype(people[each])]
    tables = {
        "main": people.sample(ROWS, replace=True, random_state=rng),
        "validation": people.sample(VALIDATION_ROWS, replace=True, random_state=rng),
    }
    numbered = {
        survey: {
            x: pd.factorize(table[x], sort=True)[0] if x in factors else table[x] for x in table
        }
        for survey, table in tables.items()
    }
    peers = run_r_on("imputation_mice.R", numbered, factors=factors)
    for task, used in ("perturbing", ["main"]), ("correcting", list(tables)):
        columns = {each: {x: tables[each][x].to_numpy() for x in people} for each in used}
        seconds, mean = fit_and_draw(columns, source.covariates)
        theirs, (method, target) = float(peers[task]["seconds"]), TARGETS[task]
        assert abs(mean - peers[task]["value"]) < 2 * tables["validation"].y.sem()
        yield [name, task, seconds, method, theirs, theirs / seconds, target]


if __name__ == "__main__":
    rng = np.random.default_rng(1)
    if SHARED.exists():
        print_table(
            f"Fitting and drawing 100 copies of {ROWS:,} rows",
            ["data", "task", "veilstat, s", "mice's method", "mice, s", "times faster", "target"],
            beside_mice("cigarettes", rng),
        )
