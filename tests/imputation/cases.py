"""Simulated surveys, and running an imputation on them."""

import io

import numpy as np
import pandas as pd

import veilstat
from benchmarks.workloads.imputation import REQUEST, survey
from veilstat_schemas.imputation import ImputationRequest

SOURCES = {"main": {"dataset_id": "main"}, "validation": {"dataset_id": "validation"}}


def surveys(rows=400, validation_rows=200, seed=1, **shape):
    rng = np.random.default_rng(seed)
    main = survey(rows, rng, misreported=True, **shape)
    return pd.DataFrame(main), pd.DataFrame(survey(validation_rows, rng, **shape))


def impute(table, validation_table=None, **fields):
    sources = SOURCES if validation_table is not None else {"main": SOURCES["main"]}
    request = ImputationRequest(**REQUEST | sources | fields)
    return veilstat.perform(request, {"main": table, "validation": validation_table})


def download(outcome, name):
    return b"".join(outcome.files()[name].stream())


def copies_of(outcome):
    """The CSV file without block 0."""
    long = pd.read_csv(io.BytesIO(download(outcome, outcome.result.files[0])))
    return long[long[".imp"] > 0]


def codes(result):
    return {warning.code for warning in result.warnings}
