"""A whole imputation beside R: `python -m benchmarks.imputation_job`."""

import numpy as np

import veilstat
from benchmarks.harness import cpu_seconds, print_table
from benchmarks.peer_tables import run_r_on
from benchmarks.workloads.imputation import REQUEST, survey
from veilstat.tables.packed import pack_columns
from veilstat_schemas.imputation import ImputationRequest


def numbered(columns):
    names = [*REQUEST["covariates"], "sex", "partners"]
    codes = {name: np.unique(columns[name], return_inverse=True)[1] for name in ("sex", "marital")}
    return {name: columns[name] for name in names} | codes


def compare(rows, validation_rows, rng, *, jags):
    tables = {
        "main": survey(rows, rng, misreported=True),
        "validation": survey(validation_rows, rng),
    }
    peers = run_r_on("imputation_job.R", {k: numbered(v) for k, v in tables.items()}, jags=jags)
    request = ImputationRequest(**REQUEST, **{name: {"dataset_id": name} for name in tables})
    datasets = {name: pack_columns(columns) for name, columns in tables.items()}
    seconds, result = cpu_seconds(lambda: veilstat.run(request, datasets))
    cells = [f"{rows:,} and {validation_rows:,}", seconds]
    for peer in (peers[name] for name in ("evaluated", "copies", "jags")):
        cells += [float(peer["seconds"]), peer["seconds"] / seconds] if peer else ["", ""]
        for group, corrected in zip(result.groups, peer["value"][0], strict=True) if peer else ():
            assert abs(group.corrected_mean.estimate - corrected) < 1.5 * group.validation_mean.se
    return cells


if __name__ == "__main__":
    rng = np.random.default_rng(1)
    peers = ["glm.nb, copies and evaluation", "glm.nb and copies", "JAGS and copies"]
    print_table(
        "A whole imputation",
        [
            "rows",
            "veilstat, s",
            *(cell for peer in peers for cell in (f"{peer}, s", "times faster")),
        ],
        [compare(2500, 500, rng, jags=True), compare(25_000, 5000, rng, jags=False)],
    )
