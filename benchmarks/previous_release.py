"""CPU time beside release 0.2.0, and whether the maxima and the ends of intervals agree.

python -m benchmarks.previous_release [TABLES_A_ROW] [SEED] [WORDS_OF_A_ROW]

The figures in the docs are of the default seed. Tune on any other.
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table
from benchmarks.workloads.loglinear import DESIGN
from benchmarks.workloads.regression import many_levels
from tests.oracles import regression
from tests.oracles.loglinear import THESIS, as_counts, survey, tally

RELEASE, ROOT = "185c55a", Path(__file__).parents[1]
PACKAGES = ("service", "schemas")
# Of log-likelihoods, and of shares.
_SAME = 1e-3


@contextmanager
def timer(tree):
    """Gives the CPU seconds and the result of a job, in a process that runs the code of `tree`."""
    paths = os.pathsep.join(str(Path(tree, package)) for package in PACKAGES)
    with subprocess.Popen(
        [sys.executable, "-P", ROOT / "benchmarks/peers/release.py"],
        env=os.environ | {"PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def timed(job):
            print(json.dumps(job, default=np.ndarray.tolist), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield timed


def table(rng, questions, people):
    answers = survey(questions, rng.choice(people), rng, theta=rng.uniform(0.05, 0.25))
    return "loglinear", {"design": DESIGN, "counts": as_counts(tally(answers))}, {}


def simulation(rng):
    prevalence = rng.uniform(0.05, 0.3, 4)
    truth = {"prevalence": prevalence, "odds_ratios": {"A:B": 4}, "theta": 0.15}
    return "simulation", {"design": DESIGN, "truth": truth, "n": 1500, "seed": 1}, {}


def regress(case):
    request = {"data": {"dataset_id": "data"}, "response": "answer", "design": regression.FORCED}
    return "regression", request | case.fields, {"data": case.columns}


USUAL, SPARSE = (500, 1000, 2000, 5000), (200, 300, 500)
ROWS = {
    "log-linear, 3 questions": (2.5, 2, lambda rng: table(rng, 3, USUAL)),
    "log-linear, 4 questions": (2.5, 2, lambda rng: table(rng, 4, USUAL)),
    "log-linear, 5 questions": (2.5, 2, lambda rng: table(rng, 5, USUAL)),
    "sparse, 7 questions": (4, 0.4, lambda rng: table(rng, 7, SPARSE)),
    "sparse, 8 questions": (4, 0.4, lambda rng: table(rng, 8, SPARSE)),
    "the thesis's comparison": (
        2,
        0.2,
        lambda rng: ("comparison", THESIS | {"seed": int(rng.integers(1000))}, {}),
    ),
    "a default simulation": (2, 0.3, simulation),
    "regression, 500 people, a rare trait": (
        5,
        2,
        lambda rng: regress(regression.binary(rng, 500, intercept=-3.5)),
    ),
    "regression, 500 people, 8 levels": (5, 1, lambda rng: regress(many_levels(rng, 500, 8))),
    "regression, 500 people, 30 levels": (5, 0.5, lambda rng: regress(many_levels(rng, 500, 30))),
}
"""The target, the row's part of the tables, and what draws a job."""


def ends_of(fit):
    """(shares, 2), with an odds ratio as the share OR / (1 + OR)."""
    shares = fit["prevalence"] + fit["self_protection"]
    ratios = [[each["lower"], each["upper"]] for each in fit.get("odds_ratios", [])]
    return [[each["lower"], each["upper"]] for each in shares] + [
        [1 if end is None else end / (1 + end) for end in ends] for ends in ratios
    ]


def agreement(results):
    """Of the log-linear fits in pairs of results: maxima, and the ends of those that are equal."""
    gains, further = [], []
    for old, new in results:
        for before, now in zip(old.get("fits", [old]), new.get("fits", [new]), strict=True):
            gains.append(now["log_likelihood"] - before["log_likelihood"])
            if abs(gains[-1]) < _SAME:
                moved = np.array(ends_of(now), float) - np.array(ends_of(before), float)
                further += (moved * [-1, 1]).ravel().tolist()
    return [
        f"{np.sum(each > _SAME)}, {np.sum(~(each >= -_SAME))} of {len(each)}"
        for each in map(np.array, (gains, further))
    ]


def compare(name, timers, tables, seed):
    target, part, draw = ROWS[name]
    rng = np.random.default_rng([seed, [*ROWS].index(name)])
    jobs = [draw(rng) for _ in range(max(round(part * tables), 1))]
    seconds, results = np.moveaxis(
        np.array([[timed(job) for timed in timers] for job in jobs], object), 2, 0
    )
    old, new = seconds.astype(float).T
    ratios = [old.sum() / new.sum(), np.median(old / new), np.min(old / new)]
    agreed = agreement(results) if jobs[0][0] in ("loglinear", "comparison") else ["", ""]
    return [name, len(jobs), 1000 * old.mean(), 1000 * new.mean(), *ratios, target, *agreed]


def main(tables=10, seed=2028, words=""):
    header = ["job", "jobs", "0.2.0, mean ms", "now", "times faster", "median", "least", "target"]
    header += ["maxima higher, lower", "ends further, shorter"]
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE, *PACKAGES], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        with timer(folder) as old, timer(ROOT) as new:
            names = [name for name in ROWS if words in name]
            rows = (compare(name, (old, new), int(tables), int(seed)) for name in names)
            print_table("Beside release 0.2.0", header, rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
