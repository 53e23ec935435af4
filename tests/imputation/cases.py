"""Simulated surveys, and running an imputation on them."""

import io
import json

import numpy as np
import pandas as pd

import veilstat
from tests.oracles.count_surveys import REQUEST, survey
from tests.shared import shared
from veilstat_schemas.imputation import ImputationRequest
from veilstat_schemas.pooled_analysis import PooledAnalysisRequest

SOURCES = {"main": {"dataset_id": "main"}, "validation": {"dataset_id": "validation"}}
FEW = {"nests": 4, "copies_per_nest": 2}
PAPER = {"family": "poisson", "priors": "diffuse", "widen": False, "calibrate": False}


def surveys(rows=400, validation_rows=200, seed=1, **shape):
    rng = np.random.default_rng(seed)
    main = survey(rows, rng, misreported=True, **shape)
    return pd.DataFrame(main), pd.DataFrame(survey(validation_rows, rng, **shape))


def impute(table, validation_table=None, **fields):
    sources = SOURCES if validation_table is not None else {"main": SOURCES["main"]}
    request = ImputationRequest(**REQUEST | sources | fields)
    return veilstat.perform(request, {"main": table, "validation": validation_table})


def impute_y(table, validation_table=None, covariates=("age",), **fields):
    """Of a variable "y" of any type, with no groups unless they are asked for."""
    fields = {"count": None, "variable": "y", "by": None} | fields
    return impute(table, validation_table, covariates=list(covariates), **fields)


def case(name, **fields):
    """A request in ../shared/cases/imputation: its main survey as a table, and its outcome."""
    body = json.loads(shared(f"cases/imputation/{name}.json").read_text()) | fields
    files = {"labelled.dta": shared("cases/imputation/labelled.dta")}
    outcome = veilstat.perform(ImputationRequest(**body), files)
    return pd.DataFrame(body["main"].get("columns")), outcome


def analyse(imputed, /, **fields):
    return veilstat.perform(PooledAnalysisRequest(**fields), parent=imputed).result


def download(outcome, name):
    return b"".join((outcome.files() | outcome.in_house_files())[name].stream())


def read_csv(outcome, name):
    return pd.read_csv(io.BytesIO(download(outcome, name)))


def copies_of(outcome):
    """The CSV file without block 0, in the survey's order, with each row's place from 0 in it."""
    long = read_csv(outcome, outcome.result.files[0])
    key = read_csv(outcome, "in-house-key.csv").set_index(".id").row
    long["row"] = long[".id"].map(key) - 1
    return long[long[".imp"] > 0].sort_values([".imp", "row"])


def matrix_of(outcome, column):
    """(copies, rows), in the survey's order."""
    return copies_of(outcome)[column].to_numpy().reshape(outcome.result.released_copies, -1)


def codes(result):
    return {warning.code for warning in result.warnings}
