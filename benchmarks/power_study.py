"""The power to detect θ and β at the sample sizes of de Hoop's (2009) four surveys.

python -m benchmarks.power_study [SURVEYS]
"""

import json
import sys
from pathlib import Path

import numpy as np
from scipy.special import expit, logit

import veilstat
from benchmarks.harness import print_table
from veilstat_schemas.loglinear import LoglinearRequest
from veilstat_schemas.simulation import SimulationRequest

TABLES = Path(__file__).parents[1] / "examples/social-welfare-comparison.json"
THETAS = (0.0, 0.05, 0.1, 0.2)
BETAS = (0.0, 1.0, 2.0)


def fitted_population(table):
    """A simulation's design, truth and n, from the basic model with all pairs on a table."""
    fit = veilstat.run(LoglinearRequest(design=table["design"], counts=table["counts"]))
    profiles = {each.profile: each.true_probability for each in fit.profiles}
    truth = {"profiles": profiles, "theta": fit.self_protection[0].estimate}
    return {"design": table["design"], "truth": truth, "n": fit.n}


def simulate(study, truth, **fields):
    study = study | {"truth": study["truth"] | truth, "interval": "none"} | fields
    return veilstat.run(SimulationRequest(**study))


def theta_row(study):
    own = simulate(study, {}, interval="profile")
    powers = [simulate(study, {"theta": theta}).power[0].power for theta in THETAS]

    def figures(kind, field):
        return [getattr(each, field) for each in own.estimates if each.kind == kind]

    coverage = figures("prevalence", "coverage") + figures("self_protection", "coverage")
    biases = [
        max(figures(kind, "bias"), key=abs) for kind in ("prevalence", "uncorrected_prevalence")
    ]
    return [
        *(
            f"{x:.2f}"
            for x in [study["truth"]["theta"], own.power[0].power, *powers, min(coverage)]
        ),
        *(f"{bias:+.3f}" for bias in biases),
    ]


def beta_row(study):
    """θ is 0.1 for people with no trait. β is added to its logit once, or for each trait."""
    powers = []
    for model, traits in [("two_parameter", np.arange(2)), ("multiple_parameter", np.arange(5))]:
        for beta in BETAS:
            theta = expit(logit(0.1) + beta * traits).clip(max=0.99).tolist()
            powers.append(simulate(study, {"theta": theta}, self_protection=model).power[1].power)
    return [f"{power:.2f}" for power in powers]


def main(surveys):
    tables = json.loads(TABLES.read_text())["tables"]
    studies = {t["name"]: fitted_population(t) | {"surveys": surveys, "seed": 1} for t in tables}
    header = ["year", "n", "fitted θ", "power at it", *(f"θ = {theta:g}" for theta in THETAS)]
    print_table(
        "Power to detect θ",
        [*header, "least coverage", "largest bias", "uncorrected"],
        [[year, study["n"], *theta_row(study)] for year, study in studies.items()],
    )
    header = [f"{model}, β = {beta:g}" for model in ("two", "multiple") for beta in BETAS]
    print_table(
        "Power to detect β",
        ["year", "n", *header],
        [[year, study["n"], *beta_row(study)] for year, study in studies.items()],
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
