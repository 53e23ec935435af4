"""No analysis names a level that under five people share: not in a result, report or table."""

import numpy as np
import pytest

from tests.requests import KUK, PREVALENCE

REGRESSION, IMPUTATIONS = "/v1/rr/regression", "/v1/imputations"
RARE = "zqrarezq"
ROWS = 240


def survey():
    rng = np.random.default_rng(1)
    return {
        "answer": rng.integers(0, 2, ROWS).tolist(),
        "second": rng.integers(0, 2, ROWS).tolist(),
        "visits": rng.poisson(2, ROWS).tolist(),
        "age": rng.integers(18, 80, ROWS).tolist(),
        "town": [RARE] * 4 + ["north", "south"] * (ROWS // 2 - 2),
        "address": [f"{RARE}{row}@example.org" for row in range(ROWS)],
        # Four rows of one person each: that town has eight rows, and two people.
        "person": [row // 4 for row in range(ROWS)],
        "home": [RARE] * 8 + ["north"] * 112 + ["south"] * 120,
        # Six rows of four people.
        "people": [0, 0] + [1] * (ROWS - 2),
        "street": [RARE] * 6 + ["north", "south"] * (ROWS // 2 - 3),
    }


def randomized(**fields):
    return {"data": {"columns": survey()}, "design": KUK, "response": "answer"} | fields


def imputed(**fields):
    others = survey() | {"town": ["north", "south"] * (ROWS // 2)}
    surveys = {"main": {"columns": survey()}, "validation": {"columns": others}}
    return surveys | {"count": "visits", "covariates": ["age"], "seed": 1} | fields


def requests_on(column):
    outcome = {"column": "age", "family": "linear", "trait_predictors": [column]}
    both = {"response": ["answer", "second"], "predictors": ["age"]}
    return {
        "prevalence": (PREVALENCE, randomized(by=column)),
        "predictor": (REGRESSION, randomized(predictors=[column])),
        "trait predictor": (REGRESSION, randomized(predictors=[], outcome=outcome)),
        "noncompliance predictor": (
            REGRESSION,
            randomized(**both, self_protection="basic", noncompliance_predictors=[column]),
        ),
        "imputation by": (IMPUTATIONS, imputed(by=column)),
        "covariate": (IMPUTATIONS, imputed(covariates=[column])),
    }


POOLED = requests_on("town") | {
    "counted prevalence": (PREVALENCE, randomized(by="street", count_column="people")),
    "counted regression": (REGRESSION, randomized(predictors=["street"], count_column="people")),
    "long data": (REGRESSION, randomized(predictors=["home"], random_intercept="person")),
    "wide data": (
        REGRESSION,
        randomized(response=["answer", "second"], predictors=["town"], random_intercept=True),
    ),
    "people in both surveys": (
        IMPUTATIONS,
        imputed(
            covariates=["town"],
            validation={"columns": survey() | {"truth": survey()["visits"]}},
            validation_count="truth",
            linked=True,
            validation_in_main=True,
        ),
    ),
}
REFUSED = requests_on("address")


def assert_pooled(api, job):
    assert job["status"] == "succeeded", job["error"]
    assert "rare_levels" in [warning["code"] for warning in job["result"]["warnings"]]
    path = f"/v1/jobs/{job['id']}"
    files = api.get(f"{path}/files").json()["items"]
    tables = [f"{path}/files/{file['name']}" for file in files if not file["row_level"]]
    for page in (path, f"{path}/report", *tables):
        assert RARE.encode() not in api.get(page).raise_for_status().content, page


def assert_refused(job):
    assert job["error"]["code"] == "identifying_column"
    assert RARE not in str(job)


@pytest.mark.parametrize(("path", "body"), POOLED.values(), ids=POOLED)
def test_a_rare_level_is_pooled(api, path, body):
    assert_pooled(api, api.job(path, body))


@pytest.mark.parametrize(("path", "body"), REFUSED.values(), ids=REFUSED)
def test_a_column_of_addresses_is_refused(api, path, body):
    assert_refused(api.job(path, body | {"timeout_seconds": 30}))


@pytest.mark.parametrize("fields", [{"by": "town"}, {"model": "linear", "predictors": ["town"]}])
def test_an_analysis_of_the_copies_pools_a_column_that_was_only_kept(api, fields):
    parent = api.job(IMPUTATIONS, imputed(keep=["town"]))
    assert parent["status"] == "succeeded", parent["error"]
    analysis = {"outcome": "visits_corrected"} | fields
    assert_pooled(api, api.job(f"{IMPUTATIONS}/{parent['id']}/analyses", analysis))
