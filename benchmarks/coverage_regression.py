"""How often a regression's 95% intervals hold the truth. Name studies to run only those."""

import sys
from collections import defaultdict
from functools import partial

import numpy as np

from benchmarks import regression_cases as cases
from benchmarks.harness import print_table
from veilstat.errors import FitError

STUDIES = {
    "self-protection": (partial(cases.self_protection, rows=3000), 500),
    "self-protection, small": (partial(cases.self_protection, rows=1000, questions=3), 1000),
    "self-protection with a random intercept": (
        partial(cases.random_intercept, people=2000, protection=True),
        500,
    ),
    "binary": (partial(cases.binary, rows=1000), 1000),
    "binary, small": (partial(cases.binary, rows=250), 1000),
    "binary, rare": (partial(cases.binary, rows=2000, intercept=-3.0), 1000),
    "weights, strata and clusters": (partial(cases.survey, rows=2000), 1000),
    "one-sayers": (partial(cases.one_sayers, rows=3000), 500),
    "multinomial": (partial(cases.multinomial, rows=2000), 500),
    "random intercept": (partial(cases.random_intercept, people=1000), 500),
    "linear outcome": (partial(cases.outcome, rows=1000), 1000),
    "logistic outcome": (partial(cases.outcome, rows=2000, family="logistic"), 1000),
}


def study(simulate, replicates, seed=0):
    """By quantity: whether each interval held the truth, and each estimate's error in its SEs.

    A null end is unbounded. An interval with two null ends, or a failed fit, counts as a miss.
    """
    held, errors = defaultdict(list), defaultdict(list)
    for rng in np.random.default_rng(seed).spawn(replicates):
        case = simulate(rng)
        try:
            result = case.fit()
        except FitError:
            result = None
        for group, truths in case.truth.items():
            found = {each.name: each for each in getattr(result, group, [])}
            for name, truth in truths.items():
                each = found.get(name)
                held[group, name].append(each is not None and _holds(each, truth))
                if each is not None and each.se:
                    errors[group, name].append((each.estimate - truth) / each.se)
    return held, errors


def _holds(estimate, truth):
    lower, upper = estimate.lower, estimate.upper
    if lower is None and upper is None:
        return False
    return (lower is None or lower <= truth) and (upper is None or truth <= upper)


def main():
    rows = []
    for name in sys.argv[1:] or STUDIES:
        simulate, replicates = STUDIES[name]
        held, errors = study(simulate, replicates)
        shares = {key: np.mean(each) for key, each in held.items()}
        worst = min(shares, key=shares.get)
        size = simulate.keywords.get("rows") or simulate.keywords["people"]
        rows.append(
            [
                f"{name} ({size:,} people)",
                replicates,
                len(shares),
                f"{np.mean(list(shares.values())):.1%}",
                f"{shares[worst]:.1%} ({worst[0]}: {worst[1]})",
                f"{max(abs(np.median(each)) for each in errors.values()):.2f}",
            ]
        )
    header = ["study", "runs", "quantities", "coverage", "lowest", "largest median bias, in SEs"]
    print_table("Coverage of a regression's 95% intervals", header, rows)


if __name__ == "__main__":
    main()
