"""Weighted prevalence beside R's survey package.

python -m benchmarks.prevalence [ROWS]
"""

import sys

import numpy as np

import veilstat
from benchmarks.coverage_prevalence import FORCED
from benchmarks.harness import cpu_seconds, print_table, run_r
from benchmarks.workloads.prevalence import survey_columns
from veilstat.tables.packed import pack_columns
from veilstat_schemas.prevalence import PrevalenceRequest

SAMPLING = {
    "weights": {"weights": "weight"},
    "weights, strata and clusters": {
        "weights": "weight",
        "strata": "stratum",
        "clusters": "cluster",
    },
}


def main(rows):
    drawn = survey_columns(rows, 0.1, np.random.default_rng(1))
    columns = {name: drawn[name] for name in ("answer", "weight", "stratum", "cluster")}
    peers = run_r("svymean.R", {"columns": columns, "if_no": 1 / 6, "if_yes": 11 / 12})
    datasets, table = {"survey": pack_columns(columns)}, []
    for (name, sampling), peer in zip(SAMPLING.items(), peers, strict=True):
        request = PrevalenceRequest(
            design=FORCED, data={"dataset_id": "survey"}, response="answer", **sampling
        )
        seconds, result = cpu_seconds(lambda request=request: veilstat.run(request, datasets))
        found, alone = result.prevalence[0], peer["estimating"]
        gap = max(abs(found.estimate / peer["estimate"] - 1), abs(found.se / peer["se"] - 1))
        whole = alone + peer["building"]
        table.append([name, seconds, alone, alone / seconds, whole, whole / seconds, gap])
    header = ["sample", "veilstat, s", "svymean, s", "times faster", "with svydesign, s"]
    print_table(f"Prevalence on {rows:,} rows", [*header, "times faster", "relative gap"], table)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
