"""Regression beside R's glm and lme4::glmer, and the memory that a million rows take.

Both sides start from a table in memory. Ours is the whole default analysis: reading the columns,
the search from several starts, intervals, odds ratios and marginal effects. R's is the maximum and
its covariance, from one start.
"""

import resource
import subprocess
import sys

import numpy as np
import pandas as pd

from benchmarks.harness import SHARED, cpu_seconds, print_table, run_r
from tests.oracles import regression as cases
from veilstat.tables.packed import pack_columns


def compare(name, case, formula, target, batch=1):
    mixed, design = "|" in formula, case.fields.get("design", cases.FORCED)
    given = {
        "formula": formula,
        "mixed": mixed,
        "p_yes_if_no": design["p_forced_yes"],
        "p_yes_if_yes": 1 - design["p_forced_no"],
        "batch": batch,
        "repeats": 1 if mixed else 6,
    }
    table = pack_columns(case.columns)
    columns = {name: np.asarray(column) for name, column in case.columns.items()}

    def fit():
        return cases.regress(table, **case.fields)

    before, ours = cpu_seconds(fit, 3 * given["repeats"])
    peer = run_r("regression.R", given | {"columns": columns})
    # Timed on both sides of R, so that a busy moment on the machine does not fall on one alone.
    seconds = min(before, cpu_seconds(fit, 3 * given["repeats"])[0])
    gain = ours.log_likelihood - peer["log_likelihood"]
    return [name, 1000 * seconds, 1000.0 * peer["seconds"], peer["seconds"] / seconds, target, gain]


def beside_glm(rng):
    for name, rows, width, indicators, target in [
        ("100,000 rows, 10 continuous predictors", 100_000, 10, 0, "5"),
        ("100,000 rows, 6 continuous and 4 yes/no", 100_000, 10, 4, "5"),
        ("10,000 rows, 20 predictors", 10_000, 20, 8, "2"),
    ]:
        yield compare(name, cases.wide_binary(rng, rows, width, indicators), "answer ~ .", target)
    if SHARED.exists():
        data = pd.read_csv(SHARED / "data/nigeria.csv").drop(columns="civic").dropna()
        predictors = [*data.columns[1:], {"column": "age", "power": 2}]
        design = cases.FORCED | {"p_forced_no": 1 / 6}
        case = cases.Case(
            data, {"response": "response", "design": design, "predictors": predictors}
        )
        yield compare("Nigeria, 2,423 rows", case, "response ~ . + I(age^2)", "", 20)


def beside_glmer(rng):
    for people, questions, sd in [(500, 4, 1), (3000, 4, 1)]:
        case = cases.long_form(cases.random_intercept(rng, people, questions, sd))
        name = f"{people:,} people, {questions} questions, SD {sd}"
        yield compare(name, case, "answer ~ x + question + (1 | id)", "10")
    if SHARED.exists():
        data = pd.read_csv(SHARED / "data/mturk.csv").query("design == 'Forced' and item != 'dice'")
        fields = {"response": "response", "predictors": ["item"], "random_intercept": "id"}
        case = cases.Case(data[["id", "item", "response"]].dropna(), fields)
        yield compare("MTurk, 1,529 people, 3 questions", case, "response ~ item + (1 | id)", "10")


def million_rows(variant):
    """Run in a process of its own, whose peak memory is then all that it needed."""
    rng = np.random.default_rng(1)
    case = cases.wide_binary(rng, 1_000_000, 20, 5)
    fields = case.fields
    if variant == "weights and clusters":
        case.columns.update(w=rng.uniform(1, 3, 1_000_000), psu=np.arange(1_000_000) // 50)
        fields |= {"weights": "w", "clusters": "psu"}
    table = pack_columns(case.columns)
    del case
    seconds, _ = cpu_seconds(lambda: cases.regress(table, **fields), repeats=1)
    print(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000)


def main():
    rng = np.random.default_rng(6)
    header = ["data", "ours (ms)", "R (ms)", "times faster", "target", "our gain in log-likelihood"]
    print_table("Regression beside glm", header, list(beside_glm(rng)))
    print_table("A random intercept beside glmer, nAGQ = 15", header, list(beside_glmer(rng)))
    rows = []
    for variant in ("plain", "weights and clusters"):
        said = subprocess.check_output([sys.executable, "-m", __spec__.name, variant], text=True)
        rows.append([variant, *map(float, said.split()), 1000])
    print_table("A million rows by 20 predictors", ["", "seconds", "peak MB", "target"], rows)


if __name__ == "__main__":
    million_rows(sys.argv[1]) if sys.argv[1:] else main()
