"""Regressions of every kind: rare traits, many categories, heavy tails and complex samples."""

import numpy as np

from benchmarks.harness import Workload
from tests.oracles import regression as cases


def many_levels(rng, rows, regions):
    """A heavy-tailed income, a square, and regions so uneven that the smallest are separated."""
    case = cases.binary(rng, rows, intercept=-1.5)
    sizes = 1 / np.arange(1, regions + 1)
    region = rng.choice(regions, rows, p=sizes / sizes.sum())
    columns = case.columns | {"income": rng.lognormal(10, 1.5, rows), "region": region}
    predictors = ["x", {"column": "x", "power": 2}, "male", "income"]
    predictors.append({"column": "region", "categorical": True})
    return cases.Case(columns, {"predictors": predictors})


def _tested(case):
    return cases.Case(case.columns, case.fields | {"tests": True})


def workloads(rng):
    for size, rows in [("small", 500), ("usual", 3000), ("large", 30_000)]:
        regions = {"small": 8, "usual": 30, "large": 50}[size]
        for note, case in [
            ("10 predictors", cases.wide_binary(rng, rows, 10, 4)),
            ("10 predictors, each tested", _tested(cases.wide_binary(rng, rows, 10, 4))),
            ("a rare trait", cases.binary(rng, rows, intercept=-3.5)),
            (f"{regions} uneven regions, heavy tails", many_levels(rng, rows, regions)),
            ("weights, strata, clusters", cases.survey(rng, rows)),
            ("one-sayers", cases.one_sayers(rng, rows)),
            ("three classes", cases.multinomial(rng, rows)),
            ("self-protection, 4 questions", cases.self_protection(rng, rows)),
            ("random intercept, 4 questions", cases.random_intercept(rng, rows)),
            ("a linear outcome", cases.outcome(rng, rows)),
        ]:
            request = {"response": "answer", "design": cases.FORCED} | case.fields
            yield Workload(
                "regression", size, f"{rows:,} people, {note}", request, {"data": case.columns}
            )
