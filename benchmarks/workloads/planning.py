"""Power and simulation: many designs, rare traits, sparse tables and more questions."""

from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Workload
from tests.oracles.designs import DESIGNS, FORCED


def workloads(rng: np.random.Generator) -> Iterator[Workload]:
    others = [
        {"design": design, "nuisance_rate": rate or None} for design, rate in DESIGNS.values()
    ]
    for size, count in {"small": 0, "usual": 2, "large": len(others)}.items():
        request = {"design": FORCED, "n": int(rng.integers(300, 3000)), "power": 0.8}
        request |= {"alternatives": others[:count], "privacy_limit": {"epsilon": 1.5}}
        yield Workload("power", size, f"detectable prevalence, {count + 1} designs", request)

    def study(questions, n, surveys, most=0.3, **fields):
        prevalence = rng.uniform(most / 4, most, questions).tolist()
        truth = {"prevalence": prevalence, "odds_ratios": {"A:B": 4}, "theta": 0.15}
        return {"design": FORCED, "truth": truth, "n": n, "surveys": surveys, "seed": 1, **fields}

    studies = {
        ("small", "100 surveys, 3 questions"): study(3, 800, 100, terms=["A:B"]),
        ("usual", "1,000 surveys, 4 questions"): study(4, 1500, 1000),
        ("usual", "1,000 sparse surveys, rare traits"): study(4, 150, 1000, most=0.04),
        ("usual", "500 surveys, β"): study(4, 1500, 500, self_protection="two_parameter"),
        ("large", "10,000 surveys, 4 questions"): study(4, 1500, 10_000),
        ("large", "300 surveys, 7 questions"): study(7, 3000, 300),
    }
    for (size, note), request in studies.items():
        yield Workload("simulation", size, note, request)
