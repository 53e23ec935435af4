"""Does an independent optimiser with many starts ever beat our maximum?

python -m benchmarks.loglinear_maximum [TABLES_A_SIZE] [STARTS] [SEED]
"""

import sys

import numpy as np
from threadpoolctl import threadpool_limits

import veilstat
from benchmarks.harness import cpu_seconds, print_table
from benchmarks.loglinear_peer import random_case
from veilstat_schemas.loglinear import LoglinearRequest


def study(questions, tables, starts, rng):
    leads, seconds = [], []
    for _ in range(tables):
        model, counts = random_case(rng, questions)
        request = LoglinearRequest(**model.request(counts))
        took, result = cpu_seconds(lambda request=request: veilstat.run(request), repeats=1)
        leads.append(result.log_likelihood - model.maxima(counts, starts, rng).max())
        seconds.append(took)
    behind, ahead = np.array(leads) < -1e-3, np.array(leads) > 1e-3
    return [questions, tables, behind.sum(), ahead.sum(), np.median(seconds), max(seconds)]


def main(tables=20, starts=50, seed=1):
    rng = np.random.default_rng(seed)
    with threadpool_limits(1):
        rows = [study(questions, tables, starts, rng) for questions in range(2, 9)]
    header = ["questions", "tables", "peer higher", "veilstat higher", "median s", "longest s"]
    print_table(f"Against the best of {starts} L-BFGS starts", header, rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
