"""Requests of the kinds loglinear and comparison."""

from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Workload
from tests.oracles.loglinear import as_counts, survey, tally

DESIGN = {"type": "forced", "p_forced_yes": 0.1868, "p_forced_no": 0.0671}


def workloads(rng: np.random.Generator) -> Iterator[Workload]:
    def table(questions, people, **truth):
        return {
            "design": DESIGN,
            "counts": as_counts(tally(survey(questions, people, rng, **truth))),
        }

    def rows(questions, people, skipping):
        answers = survey(questions, people, rng).astype(float)
        answers[rng.random(answers.shape) < skipping] = np.nan
        columns = {f"q{number}": column for number, column in enumerate(answers.T)}
        sampling = {"weight": rng.lognormal(0, 1, people), "area": np.arange(people) // 25}
        request = {
            "design": DESIGN,
            "questions": [*columns],
            "weights": "weight",
            "clusters": "area",
        }
        return request, {"data": columns | sampling}

    yield Workload("loglinear", "small", "3 questions, 200 people", table(3, 200))
    yield Workload("loglinear", "usual", "4 questions, rare traits", table(4, 1500, cuts=(2, 2.5)))
    yield Workload(
        "loglinear",
        "usual",
        "5 questions, bootstrap",
        table(5, 2000) | {"bootstrap": 1000, "seed": 1},
    )
    yield Workload("loglinear", "usual", "7 questions, sparse", table(7, 300))
    yield Workload("loglinear", "usual", "weights, clusters and skips", *rows(5, 3000, 0.05))
    yield Workload("loglinear", "large", "the same, 300,000 people", *rows(5, 300_000, 0.05))
    yield Workload("loglinear", "large", "10 questions", table(10, 10_000))
    yield Workload("loglinear", "large", "16 questions", table(16, 20_000))
    for size, tables, questions in [("small", 1, 3), ("usual", 2, 4), ("large", 8, 5)]:
        request = {"tables": [table(questions, 1500) for _ in range(tables)], "seed": 1}
        yield Workload("comparison", size, f"{tables} × {questions} questions", request)
