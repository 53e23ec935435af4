"""How often an imputation's 95% intervals cover the truth, with real files as populations."""

import argparse

import numpy as np

from benchmarks.harness import SHARED, print_table
from tests.oracles.real_populations import ESTIMANDS, SOURCES, Population

SETTINGS = [
    ("corrected", "plain"),
    ("corrected", "shifted"),
    ("corrected", "clustered"),
    ("perturbed", "plain"),
    ("perturbed", "clustered"),
]
COUNTS = ["cigarettes", "visits", "bad days", "partners, men", "partners, women"]
FAMILIES = {"tilted donors": {}, "negative binomial or hurdle": {"priors": "weakly_informative"}}
COPIES = {"nests": 50, "copies_per_nest": 2}


def cells(shares):
    return " ".join(f"{100 * share:.0f}" for share in shares)


def by_setting(name, donors, runs):
    population = Population(name, SHARED / "data")
    found = [population.study(*each, donors, runs, **COPIES)[0] for each in SETTINGS]
    real = [population.study("real", each, donors, runs)[0] for each in ("plain", "clustered")]
    return [name, donors, *map(cells, found), cells(each.min() for each in real)]


def by_family(name, donors, runs):
    population = Population(name, SHARED / "data")
    found = [
        population.study("corrected", "plain", donors, runs, **COPIES, **x)
        for x in FAMILIES.values()
    ]
    ratio = np.median(found[1][1] / found[0][1])
    return [name, donors, *(cells(coverage) for coverage, _ in found), f"{ratio:.2f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["settings", "few-donors", "partners"])
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--donors", type=int, nargs="+")
    options = parser.parse_args()
    runs, title = options.runs, f"Coverage (%) of: {', '.join(ESTIMANDS)}. {options.runs} runs"
    if options.study == "settings":
        header = [*(", ".join(each) for each in SETTINGS), "real sample's lowest: plain, clustered"]
        rows = (by_setting(x, n, runs) for n in options.donors or [1000, 100] for x in SOURCES)
    elif options.study == "few-donors":
        header = [*FAMILIES, "ratio of widths"]
        rows = (by_family(x, n, runs) for n in options.donors or [25, 60] for x in COUNTS[:4])
    else:
        header = ["corrected, with 100 nests"]
        copies = COPIES | {"nests": 100}
        populations = {name: Population(name, SHARED / "data") for name in COUNTS[-2:]}
        rows = (
            [name, 1000, cells(each.study("corrected", "plain", 1000, runs, **copies)[0])]
            for name, each in populations.items()
        )
    print_table(title, ["population", "donors", *header], rows)


if __name__ == "__main__":
    main()
