"""The binomial model of a real list experiment, beside R's optim from as many starts.

Ours is the whole analysis: the search, intervals, marginal effects and every test of the list.
R's is the maximum by BFGS with numerical derivatives, and its Hessian.
"""

import pandas as pd

from benchmarks.harness import SHARED, cpu_seconds, print_table, run_r
from tests.design_cases import run

PREDICTORS = ["south", "age", "male", "college"]


def compare(file):
    columns = dict(pd.read_csv(SHARED / f"data/{file}.csv"))
    fields = {"response": "y", "predictors": PREDICTORS, "estimator": "maximum_likelihood"}
    design = {"type": "list", "control_items": 3, "group": "treat"}
    seconds, ours = cpu_seconds(lambda: run("regression", columns, design=design, **fields), 5)
    given = {"columns": columns, "predictors": PREDICTORS, "starts": ours.search.starts}
    peer = run_r("list_optim.R", given)
    gain = ours.log_likelihood - peer["value"]
    return [file, ours.search.starts, seconds, peer["seconds"], peer["seconds"] / seconds, gain]


if __name__ == "__main__":
    header = ["data", "starts", "ours, s", "optim, s", "ratio (target 20)", "ours is higher by"]
    print_table("A list's binomial model", header, map(compare, ["list_race", "list_affirm"]))
