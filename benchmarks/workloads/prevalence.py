"""Prevalence and correlation: rare traits, many subgroups, many categories and heavy tails."""

from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Workload
from tests.oracles.designs import BY_ROW, DESIGNS, FORCED, SCRAMBLED, force, scramble

COMPLEX = {"weights": "weight", "strata": "stratum", "clusters": "cluster"}
ROWS = {"small": 1_000, "usual": 100_000, "large": 1_000_000}


def survey_columns(rows, prevalence, rng):
    """Forced answers in 50 strata of 40 clusters, with skewed weights."""
    return {
        "answer": force((rng.random(rows) < prevalence).astype(int), rng),
        "weight": rng.lognormal(0, 0.7, rows).round(4),
        "stratum": rng.integers(50, size=rows),
        "cluster": rng.integers(40, size=rows),
        "region": rng.integers(min(rows // 100, 500), size=rows),
        "group": rng.integers(2, size=rows),
    }


def workloads(rng: np.random.Generator) -> Iterator[Workload]:
    rare = {"design": FORCED, "counts": {"0": 840, "1": 160}}
    yield Workload("prevalence", "small", "counts, estimate at 0", rare)
    for size, rows in ROWS.items():
        columns = survey_columns(rows, 0.01, rng)
        columns["if_no"] = rng.uniform(0.1, 0.3, rows).round(4)
        columns["if_yes"] = rng.uniform(0.7, 0.9, rows).round(2)
        columns["category"] = rng.choice(12, rows, p=rng.dirichlet(np.full(12, 5)))
        columns["amount"] = scramble(rng.lognormal(0, 1.5, rows), rng)
        categories = {"type": "forced_categories", "p_forced": [0.04] * 12}
        requests = {
            "rare trait, clustered": {"design": FORCED, **COMPLEX},
            "rare trait, many subgroups": {"design": FORCED, "by": "region", **COMPLEX},
            "cheaters, subgroups": {"design": DESIGNS["cheater_detection"][0], "by": "stratum"},
            "probabilities by row": {"design": BY_ROW, "by": "group"},
            "12 categories": {"design": categories, "response": "category", "weights": "weight"},
            "heavy-tailed amounts": {"design": SCRAMBLED, "response": "amount", **COMPLEX},
        }
        for note, request in requests.items():
            request = {"response": "answer"} | request
            yield Workload("prevalence", size, f"{rows:,} rows, {note}", request, {"data": columns})

        common = rng.normal(size=rows)
        answers = {f"q{i}": force((common + rng.normal(size=rows) > 1) * 1, rng) for i in range(6)}
        variables = [{"column": name, "design": FORCED} for name in answers]
        request = {"variables": [*variables, {"column": "amount", "design": SCRAMBLED}], **COMPLEX}
        note = f"{rows:,} rows, 7 variables, clustered"
        yield Workload("correlation", size, note, request, {"data": columns | answers})
