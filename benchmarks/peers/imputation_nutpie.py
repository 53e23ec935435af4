"""Sample a count regression with nutpie. Run by benchmarks/imputation.py in nutpie's own Python."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import nutpie
import pymc as pm

given = json.loads(Path(sys.argv[1]).read_text())
matrix, counts = np.array(given["matrix"]), np.array(given["counts"])
with pm.Model() as model:
    coefficients = pm.Normal("coefficients", 0, np.array(given["prior_sd"]))
    rate = pm.math.exp(pm.math.dot(matrix, coefficients))
    if given["family"] == "poisson":
        pm.Poisson("counts", rate, observed=counts)
    else:
        size = pm.math.exp(pm.Normal("log_size", 0, given["log_size_sd"]))
        pm.NegativeBinomial("counts", mu=rate, alpha=size, observed=counts)
compiled = nutpie.compile_pymc_model(model)


def sample(**settings):
    start = time.process_time()
    trace = nutpie.sample(compiled, cores=1, seed=1, progress_bar=False, **settings)
    return time.process_time() - start, trace


# A run of a few steps takes what is compiled on first use, and a second one shows the fixed cost
# of building the output. Neither counts against nutpie.
sample(chains=1, tune=10, draws=2)
fixed, _ = sample(chains=1, tune=10, draws=2)
seconds, trace = sample(chains=given["chains"], draws=given["draws"])
draws = np.concatenate([np.atleast_3d(trace.posterior[each.name]) for each in model.free_RVs], 2)
Path(sys.argv[2]).write_text(json.dumps({"seconds": seconds - fixed, "draws": draws.tolist()}))
