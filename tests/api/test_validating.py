"""`validate_only` tells what submitting and running would, and leaves nothing behind."""

import subprocess
import sys

import pytest

from tests.requests import (
    CSV,
    ENDLESS,
    LOGLINEAR,
    PREVALENCE,
    example,
    impute,
    of_rows,
    pointers,
    problem,
    small,
)
from tests.servers import everything_stored, new_workspace
from veilstat.analyses.registry import KINDS

SECRET = "a-respondents-words"
ROWS = [
    f"{row % 2},{row % 3},{SECRET if row == 7 else 20 + row},{row % 5 - 1}" for row in range(60)
]
SURVEY = "\n".join(["answer,coded,age,weight", *ROWS]).encode()


def validate(api, path, body, **options):
    return api.post(path, json=body, params={"validate_only": "true"}, **options)


@pytest.fixture(scope="module")
def data(api):
    return {"dataset_id": api.upload(SURVEY)["id"]}


@pytest.mark.parametrize("kind", KINDS.values(), ids=list(KINDS))
def test_each_kinds_example_is_valid(api, kind):
    path = kind.path.format(id=impute(api)["id"]) if kind.parent else kind.path
    answer = validate(api, path, example(kind.name))
    assert (answer.status_code, answer.content) == (204, b"")


def test_nothing_is_queued_or_stored_and_a_long_job_is_not_run_out(api):
    own, marker = new_workspace(api, "validating"), "only-validated"
    batch = {"jobs": [{"kind": "prevalence", "request": small() | {"title": marker}}] * 2}
    for path, body in [
        (PREVALENCE, of_rows({"dataset_id": own.upload(CSV)["id"]}, title=marker)),
        (LOGLINEAR, ENDLESS | {"title": marker}),
        ("/v1/batches", batch),
    ]:
        assert validate(own, path, body, headers={"Idempotency-Key": "a"}).status_code == 204
    assert own.get("/v1/jobs").json()["items"] == []
    assert marker.encode() not in b"".join(everything_stored(api.server.database_url).values())
    own.submit(PREVALENCE, small(), headers={"Idempotency-Key": "a"})


@pytest.mark.parametrize(
    "fields",
    [
        {"level": 2, "desing": {}},
        {"response": "anser"},
        {"response": "coded"},
        {"data": {"dataset_id": "ds_gone"}},
        {"title": "x" * 201},
    ],
)
def test_a_refusal_is_that_of_submitting(api, data, fields):
    body = of_rows(data) | fields
    submitted = api.post(PREVALENCE, json=body)
    assert submitted.status_code in (404, 422)
    assert problem(validate(api, PREVALENCE, body), submitted.status_code) == submitted.json()


@pytest.mark.parametrize(
    ("path", "coding", "fields", "pointer"),
    [
        (PREVALENCE, {}, {"weights": "weight"}, "/weights"),
        (PREVALENCE, {"where": {"answer": [0]}}, {"response": "coded"}, "/response"),
        ("/v1/rr/regression", {"numeric": ["age"]}, {"predictors": ["age"]}, "/predictors/0"),
    ],
)
def test_a_fault_in_the_rows_is_that_which_would_fail_the_job(
    api, data, path, coding, fields, pointer
):
    body = of_rows(data | coding, **fields)
    answer = validate(api, path, body)
    assert pointers(answer) == [pointer]
    assert answer.json() == api.job(path, body)["error"]
    assert SECRET not in answer.text


def test_inline_rows_a_batch_and_an_imputations_draws_are_read_too(api):
    bad = of_rows({"columns": {"answer": [0, 1, SECRET]}})
    batch = {"jobs": [{"kind": "prevalence", "request": each} for each in (small(), bad)]}
    assert pointers(validate(api, "/v1/batches", batch)) == ["/jobs/1/request/response"]
    analyses = f"/v1/imputations/{impute(api)['id']}/analyses"
    body = example("pooled_analysis") | {"outcome": "nothing"}
    assert pointers(validate(api, analyses, body)) == ["/outcome"]


def test_a_fit_process_starts_with_all_that_a_trial_needs_and_nothing_of_sql():
    code = "import sys, veilstat.jobs.preload; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "veilstat.jobs.trials" in loaded
    assert "sqlalchemy" not in loaded
