"""Analysing and pooling 100 copies, beside R's lm, glm and mice: `python -m benchmarks.pooling`."""

import tempfile

import numpy as np

import veilstat
from benchmarks.harness import cpu_seconds, print_table, run_r
from tests.oracles.count_surveys import REQUEST, survey
from veilstat_schemas.imputation import ImputationRequest
from veilstat_schemas.pooled_analysis import PooledAnalysisRequest


def compare(rows, rng):
    request = ImputationRequest(main={"dataset_id": "main"}, **REQUEST)
    imputed = veilstat.perform(request, {"main": survey(rows, rng)})
    with tempfile.NamedTemporaryFile() as release:
        release.writelines(imputed.files()["release.csv"].stream())
        release.flush()
        peer = run_r("pooling_mice.R", {"release": release.name})

    def row(name, work, theirs):
        seconds, result = cpu_seconds(work)
        assert np.isclose(result.estimates[1].estimate, theirs["estimate"], rtol=1e-5)
        return [name, 1000 * seconds, 1000 * float(theirs["seconds"]), theirs["seconds"] / seconds]

    for model in ("linear", "poisson"):
        analysis = PooledAnalysisRequest(
            model=model,
            outcome="partners_perturbed",
            predictors=REQUEST["covariates"],
            standard_errors="model",
        )
        work = lambda analysis=analysis: veilstat.perform(analysis, parent=imputed).result  # noqa: E731
        yield row(f"{model} regression, {rows:,} rows", work, peer[model])


if __name__ == "__main__":
    rng = np.random.default_rng()
    rows = [*compare(2500, rng), *compare(25_000, rng)]
    print_table("Pooled analyses", ["work", "veilstat, ms", "R, ms", "times faster"], rows)
