"""The service keeps to its OpenAPI document, on its examples and on generated requests."""

import json
import os
from contextlib import closing, suppress
from unittest import SkipTest

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, assume, given, settings
from hypothesis.errors import Unsatisfiable
from schemathesis.specs.openapi import checks

from tests.requests import CSV, example, impute
from tests.servers import KEY, WAIT, serve
from veilstat.analyses.registry import KINDS

CHECKS = [
    schemathesis.checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
EXAMPLES = int(os.environ.get("VEILSTAT_TEST_EXAMPLES", "10"))


@pytest.fixture(scope="module")
def fuzzed(new_database):
    """A service of its own, which soon stops the jobs that turn out large."""
    with closing(serve(new_database(), job_timeout_seconds=1)) as server:
        yield server.client()


@pytest.fixture(scope="module")
def document(api):
    """The document without `callback_url`, so that no generated address is ever called."""
    document = api.get("/openapi.json").json()
    for schema in document["components"]["schemas"].values():
        schema.get("properties", {}).pop("callback_url", None)
    return schemathesis.openapi.from_dict(document)


def call(case, api, **options):
    assert "callback_url" not in repr(case.body)
    headers = {"Authorization": f"Bearer {KEY}"} | WAIT
    return case.call_and_validate(base_url=api.url, headers=headers, checks=CHECKS, **options)


@pytest.mark.parametrize("kind", KINDS.values(), ids=list(KINDS))
def test_the_example_of_each_kind_runs_as_it_stands_and_gives_its_typed_result(api, document, kind):
    parent = {"id": impute(api)["id"]} if kind.parent else None
    case = document[kind.path]["POST"].Case(body=example(kind.name), path_parameters=parent)
    job = call(case, api).json()
    assert job["status"] == "succeeded", job["error"]
    for path, method in [("", "GET"), ("/cancel", "POST"), ("/report", "GET"), ("/files", "GET")]:
        case = document["/v1/jobs/{id}" + path][method].Case(path_parameters={"id": job["id"]})
        assert call(case, api).status_code == 200


def test_the_answers_about_a_dataset_and_a_feed_are_as_documented(api, document):
    mapping = document.raw_schema["components"]["schemas"]["FeedMapping"]["examples"][0]
    feed = call(document["/v1/feeds"]["POST"].Case(body=mapping), api).json()
    for dataset in (feed, api.upload(CSV)):
        case = document["/v1/datasets/{id}"]["GET"].Case(path_parameters={"id": dataset["id"]})
        assert call(case, api).status_code == 200


@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode))
@pytest.mark.parametrize("half", [0, 1])
def test_no_generated_request_gets_a_500_or_an_undocumented_answer(fuzzed, document, mode, half):
    operations = [found.ok() for found in document.get_all_operations()][half::2]
    tried = 0
    for operation in operations:

        @given(operation.as_strategy(generation_mode=mode))
        @settings(
            max_examples=EXAMPLES, suppress_health_check=list(HealthCheck), phases=[Phase.generate]
        )
        def answers_as_documented(case):
            # Hypothesis also tries the texts that it finds in our source.
            assume("callback_url" not in repr(case.body))
            answer = call(case, fuzzed)
            assert b'"internal_error"' not in answer.content, json.dumps(case.body, default=repr)

        # A call without parameters has no invalid form.
        with suppress(SkipTest, Unsatisfiable):
            answers_as_documented()
            tried += 1
    assert tried >= 8
