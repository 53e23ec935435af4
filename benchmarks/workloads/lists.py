"""List experiments and the crosswise anchor."""

from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Workload
from tests.oracles.list_surveys import ANCHORED, anchored_survey, list_design, list_survey

ROWS = {"small": 1_000, "usual": 20_000, "large": 200_000}


def workloads(rng: np.random.Generator) -> Iterator[Workload]:
    for size, rows in ROWS.items():
        columns = list_survey(rng, rows, 0.15, "neg4", 0.8, clusters=rows // 25)[0]
        columns |= anchored_survey(rng, rows, 0.15, 0.8)[0] | {"age": rng.integers(18, 80, rows)}
        listed = {"response": "count", "design": list_design("neg4")}
        anchored = {"response": "answer", "design": ANCHORED}
        sample, on = {"weights": "weight", "clusters": "cluster"}, {"predictors": ["real", "age"]}
        requests = [
            ("prevalence", "list, subgroups, clustered", listed | sample | {"by": "real"}),
            ("prevalence", "anchor, subgroups, clustered", anchored | sample | {"by": "real"}),
            ("regression", "list, clustered", listed | sample | on),
            ("regression", "list, binomial", listed | on | {"estimator": "maximum_likelihood"}),
            ("regression", "anchor", anchored | on),
        ]
        for kind, note, request in requests:
            yield Workload(kind, size, f"{rows:,} rows, {note}", request, {"data": columns})
