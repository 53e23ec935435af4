"""How often the corrected mean's 95% interval covers the truth, beside the paper's Poisson."""

import argparse
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

import veilstat
from benchmarks.harness import SHARED, print_table
from benchmarks.workloads.imputation import survey, true_mean
from veilstat_schemas.imputation import ImputationRequest

REQUEST = {
    "main": {"dataset_id": "main"},
    "validation": {"dataset_id": "validation"},
    "count": "partners",
    "covariates": ["age", "educ", "marital"],
    "confirm_counts": True,
}
PAPER = {"family": "poisson", "priors": "diffuse", "widen": False, "calibrate": False}


@dataclass
class Trials:
    truth: float
    estimates: list = field(default_factory=list)
    refused: int = 0

    @property
    def coverage(self):
        return np.mean([each.lower <= self.truth <= each.upper for each in self.estimates])

    @property
    def bias(self):
        return np.mean([each.estimate for each in self.estimates]) / self.truth - 1


def run_trials(draw_pair, truth, runs):
    """`plain` is the validation survey's own design-based interval for its mean."""
    trials = {name: Trials(truth) for name in ("default", "paper", "plain")}
    for seed in range(runs):
        tables = dict(
            zip(("main", "validation"), draw_pair(np.random.default_rng(seed)), strict=True)
        )
        group = veilstat.run(ImputationRequest(**REQUEST, seed=seed), tables).groups[0]
        trials["default"].estimates.append(group.corrected_mean)
        trials["plain"].estimates.append(group.validation_mean)
        try:
            group = veilstat.run(ImputationRequest(**REQUEST, **PAPER, seed=seed), tables).groups[0]
            trials["paper"].estimates.append(group.corrected_mean)
        except veilstat.VeilstatError:
            # Diffuse priors cannot bridge a level that the validation sample lacks.
            trials["paper"].refused += 1
    return trials


def simulated_trials(validation_rows, noise, runs, main_rows=1000):
    def draw_pair(rng):
        main = survey(main_rows, rng, misreported=True, noise=noise)
        return main, survey(validation_rows, rng, noise=noise)

    return run_trials(draw_pair, true_mean(), runs)


def nhanes_trials(sex, runs):
    """One sex's rows of the file are the population, and both surveys are drawn from it."""
    everyone = pd.read_csv(SHARED / "data/validation_nhanes2009_12.csv")
    people = everyone[everyone.sex == sex]

    def draw_pair(rng):
        return [people.sample(1000, replace=True, random_state=rng) for _ in range(2)]

    return run_trials(draw_pair, people.partners.mean(), runs)


def row(name, trials):
    default, paper = trials["default"], trials["paper"]
    error = np.sqrt(default.coverage * (1 - default.coverage) / len(default.estimates))
    return [
        name,
        f"{default.coverage:.1%} ± {error:.1%}",
        f"{default.bias:+.1%}",
        f"{paper.coverage:.1%}" + (f" ({paper.refused} refused)" if paper.refused else ""),
        f"{trials['plain'].coverage:.1%}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    runs = parser.parse_args().runs
    rows = [
        row(f"{name}, {size:,} validation rows", simulated_trials(size, noise, runs))
        for noise, name in [("gamma", "negative binomial"), ("lognormal", "Poisson-lognormal")]
        for size in (60, 1000)
    ]
    if SHARED.exists():
        rows += [
            row(f"NHANES, 1,000 {sex} rows", nhanes_trials(sex, runs)) for sex in ("male", "female")
        ]
    header = ["counts", "default", "its bias", "the paper's Poisson", "plain interval"]
    print_table(f"Coverage of the corrected mean, {runs} runs each", header, rows)


if __name__ == "__main__":
    main()
