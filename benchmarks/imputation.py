"""Effective draws a CPU second, beside nutpie and JAGS, on the same data, model and priors.

nutpie is no dependency of ours. Install it with PyMC in an environment of its own, and pass that
environment's Python as --nutpie. JAGS needs R with rjags.
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import cpu_seconds, print_table, run_r
from veilstat.imputation.counts.models import Priors
from veilstat.imputation.counts.negative_binomial import NegativeBinomial
from veilstat.imputation.likelihoods import Poisson
from veilstat.imputation.patterns import Patterns
from veilstat.inference.mcmc.diagnostics import diagnose
from veilstat.inference.mcmc.sampler import Schedule, sample

FAMILIES = {"poisson": Poisson, "negative_binomial": NegativeBinomial}
TARGETS = {100: 10, 2500: 20, 100_000: 20}


def simulate(rows, family, rng):
    """The paper's six coefficients. The numbers are continuous, so no two rows share a pattern."""
    marital = rng.choice(4, rows, p=[0.5, 0.05, 0.2, 0.25])
    levels = [marital == level for level in (1, 2, 3)]
    matrix = np.column_stack([np.ones(rows), rng.normal(size=(rows, 2)), *levels])
    rate = np.exp(matrix @ [2.0, 0.25, 0.1, -0.3, 0.5, 0.3])
    if family == "negative_binomial":
        rate = rng.gamma(0.8, rate / 0.8)
    return matrix, rng.poisson(rate)


def ours(matrix, counts, family):
    """From the raw arrays to checked chains: the mode, the adaptation and the diagnostics count."""

    def work():
        likelihood = FAMILIES[family](Patterns.of(matrix), counts * 1.0, np.ones(len(counts)))
        return sample(Priors().on(likelihood), Schedule(), np.random.default_rng(1)).draws

    seconds, draws = cpu_seconds(work)
    return {"seconds": seconds, "draws": draws}


def run_nutpie(python, given):
    with tempfile.TemporaryDirectory() as folder:
        source, answer = Path(folder, "in.json"), Path(folder, "out.json")
        source.write_text(json.dumps(given, default=lambda array: array.tolist()))
        threads = dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"], "1")
        script = Path(__file__).parent / "peers" / "imputation_nutpie.py"
        subprocess.run([python, script, source, answer], env=os.environ | threads, check=True)
        return json.loads(answer.read_text())


def rate(run):
    """By the parameter with the smallest bulk effective size."""
    return float(diagnose(np.array(run["draws"])).bulk_size.min() / run["seconds"])


def compare(rows, family, options):
    matrix, counts = simulate(rows, family, np.random.default_rng(rows))
    priors, large = Priors(), rows > 10_000
    given = {
        "matrix": matrix,
        "counts": counts,
        "family": family,
        "prior_sd": [priors.intercept_sd] + [priors.coefficient_sd] * 5,
        "log_size_sd": priors.log_size_sd,
        # A peer's rate does not depend on its number of chains, and large runs take minutes.
        "chains": 1 if large else 4,
        "draws": 1000,
    }
    peers = [options.nutpie and run_nutpie(options.nutpie, given), None]
    # On a large table JAGS takes minutes for a hundred draws.
    if options.jags and not large:
        peers[1] = run_r("imputation_jags.R", given | ({"chains": 1} if rows > 1000 else {}))
    own = rate(ours(matrix, counts, family))
    cells = [family, f"{rows:,}", f"{own:,.0f}"]
    for peer in peers:
        cells += [f"{rate(peer):,.5g}", f"{own / rate(peer):,.0f}×"] if peer else ["", ""]
    return [*cells, f"{TARGETS.get(rows, '')}×"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nutpie", help="a Python that has nutpie and PyMC")
    parser.add_argument("--jags", action="store_true")
    parser.add_argument("--rows", type=int, nargs="+", default=list(TARGETS))
    options = parser.parse_args()
    print_table(
        "Effective draws a CPU second",
        ["family", "rows", "veilstat", "nutpie", "ratio", "JAGS", "ratio", "target over nutpie"],
        [compare(rows, family, options) for family in FAMILIES for rows in options.rows],
    )


if __name__ == "__main__":
    main()
