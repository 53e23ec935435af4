"""A simulation study beside the same loop over R's nlm, with the fit to the 2002 table as truth.

python -m benchmarks.simulation [SURVEYS]
"""

import sys

import numpy as np

import veilstat
from benchmarks.harness import cpu_seconds, print_table, run_r
from benchmarks.power_study import fitted_population
from veilstat_schemas.loglinear import SOCIAL_WELFARE_2002
from veilstat_schemas.simulation import SimulationRequest


def main(surveys):
    study = fitted_population(SOCIAL_WELFARE_2002) | {"surveys": surveys, "seed": 1}
    timed = {
        interval: cpu_seconds(
            lambda i=interval: veilstat.run(SimulationRequest(**study, interval=i)), repeats=2
        )
        for interval in ("none", "profile")
    }
    result = timed["profile"][1]
    given = {
        "matrix": result.designs[0].matrices[0].matrix,
        "profiles": [p for _, p in sorted(study["truth"]["profiles"].items())],
        "theta": study["truth"]["theta"],
        "n": study["n"],
        "surveys": surveys,
    }
    peer = run_r("simulation_nlm.R", given)
    coverage = np.mean([each.coverage for each in result.estimates if each.coverage is not None])
    cases = [
        ("bias and power", timed["none"][0], peer["testing"]),
        ("bias, power and coverage", timed["profile"][0], peer["testing"] + peer["covering"]),
    ]
    rows = [[name, ours, theirs, theirs / ours] for name, ours, theirs in cases]
    print_table(f"{surveys:,} surveys", ["study", "veilstat, s", "nlm, s", "times faster"], rows)
    agreement = [
        ["power", result.power[0].power, peer["power"]],
        ["coverage", coverage, peer["coverage"]],
    ]
    print_table("What each found", ["figure", "veilstat", "nlm"], agreement)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
