"""Does an independent optimiser, or a far longer search, ever beat our maximum?

python -m benchmarks.loglinear_maximum [TABLES_A_SIZE] [STARTS] [SEED]
"""

import sys

import numpy as np
from threadpoolctl import threadpool_limits

import veilstat
from benchmarks.harness import cpu_seconds, print_table
from tests.oracles.loglinear import random_case
from veilstat.randomized.loglinear.fit import fit_table
from veilstat_schemas.loglinear import LoglinearRequest


def longer(model, counts, rng):
    """The best of three searches that each begin with 100 starts more, some of them far out."""
    hints = rng.normal(size=(3, 100, model.size)) * rng.choice([0.3, 1, 3], (3, 100, 1))
    return max(
        fit_table(model.evaluator(), counts, hints=each, effort=2).fit.value for each in hints
    )


def study(questions, tables, starts, rng):
    leads, seconds, unwarned = [], [], 0
    for _ in range(tables):
        model, counts = random_case(rng, questions)
        request = LoglinearRequest(**model.request(counts))
        took, result = cpu_seconds(lambda request=request: veilstat.run(request), repeats=1)
        others = [model.maxima(counts, starts, rng).max(), longer(model, counts, rng)]
        leads.append(result.log_likelihood - np.array(others))
        seconds.append(took)
        warned = any(each.code == "local_maxima" for each in result.warnings)
        unwarned += leads[-1].min() < -1e-3 and not warned
    behind, ahead = (np.array(leads) < -1e-3).sum(axis=0), (np.array(leads) > 1e-3).sum(axis=0)
    return [questions, tables, ahead[0], *behind, unwarned, np.median(seconds), max(seconds)]


def main(tables=20, starts=30, seed=1):
    rng = np.random.default_rng(seed)
    header = ["questions", "tables", "L-BFGS lower", "L-BFGS higher", "longer search higher"]
    header += ["of those, unwarned", "median s", "longest s"]
    with threadpool_limits(1):
        rows = (study(questions, tables, starts, rng) for questions in range(2, 9))
        print_table(f"Against {starts} L-BFGS starts", header, rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
