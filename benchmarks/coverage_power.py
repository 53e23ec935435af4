"""How often a survey that was planned for 80% power has an interval that excludes the baseline.

python -m benchmarks.coverage_power [SURVEYS]
"""

import sys

import numpy as np

import veilstat
from benchmarks.coverage_prevalence import simulated_surveys
from benchmarks.harness import print_table
from tests.oracles.designs import DESIGNS
from veilstat_schemas.power import PowerRequest

QUESTIONS = {
    "0.1 against 0": {"prevalence": 0.1},
    "0.3 against 0.15": {"prevalence": 0.3, "null_prevalence": 0.15},
    "0.1 against 0.25": {"prevalence": 0.1, "null_prevalence": 0.25},
    "two groups, 0.3 and 0.15": {"prevalence": 0.3, "comparison_prevalence": 0.15},
    "two groups, 0.15 and 0.02": {"prevalence": 0.15, "comparison_prevalence": 0.02},
}


def attained(name, question, surveys, rng, method="intervals"):
    """The planned n, and the share of up to 500 surveys of that size that find the effect."""
    design, rate = DESIGNS[name]
    request = PowerRequest(
        design=design, nuisance_rate=rate or None, power=0.8, method=method, **question
    )
    plan = veilstat.run(request).plans[0]
    # The design's groups are of one size.
    n = plan.n + -plan.n % len(plan.design.matrices)

    def estimates(prevalence):
        found = simulated_surveys(name, prevalence, n, surveys, rng)[0]
        return np.array([(each.estimate, each.lower, each.upper) for each in found], float).T

    value, lower, upper = estimates(request.prevalence)
    if request.two_groups:
        other, _, other_upper = estimates(request.baseline)
        found = value - other > np.hypot(value - lower, other_upper - other)
    elif request.prevalence > request.baseline:
        found = lower > request.baseline
    else:
        found = upper < request.baseline
    return plan.n, found.mean()


def main(surveys):
    rng = np.random.default_rng(2024)

    def cell(name, question, method):
        runs = [attained(name, question, 500, rng, method) for _ in range(surveys // 500)]
        return f"{100 * np.mean([share for _, share in runs]):.1f} ({runs[0][0]:,})"

    for method in ("intervals", "normal"):
        rows = (
            [name, *(cell(name, question, method) for question in QUESTIONS.values())]
            for name in DESIGNS
        )
        print_table(f"Power attained in % (planned n), by `{method}`", ["design", *QUESTIONS], rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 4000)
