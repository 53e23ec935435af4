"""What a newcomer sends first, and what leads them on from there."""

import json
import re

import pytest

from tests.requests import KUK, LOGLINEAR, PREVALENCE, estimate, expected, of_rows, problem, small
from tests.shared import ROOT
from tests.tables.helpers import statistical
from veilstat.analyses.parsing import validate
from veilstat.analyses.registry import KINDS
from veilstat.errors import InputError

DATA = {"dataset_id": "any"}
ASKED = {"response": "answer", "design": KUK}


@pytest.mark.parametrize(
    ("kind", "body", "remedy"),
    [
        ("prevalence", ASKED | DATA, "Move it to /data/dataset_id."),
        ("regression", ASKED | DATA, "Move it to /data/dataset_id."),
        ("prevalence", of_rows(DATA, mapping={}), "Move it to /data/mapping."),
        ("prevalence", of_rows(DATA | {"weights": "w"}), "Move it to /weights."),
        ("imputation", DATA, "Move it to /main/dataset_id or /validation/dataset_id."),
        ("comparison", {"tables": [{"design": KUK, "where": {}}]}, "to /tables/0/data/where."),
        ("prevalence", of_rows(DATA, wieghts="w"), "Write `weights` if"),
        ("prevalence", of_rows(DATA | {"filter": {}}), "Write `where` if"),
        ("prevalence", of_rows(DATA, subset={}), "Write /data/where if"),
        ("prevalence", of_rows(DATA, design=KUK | {"p": 1}), "`p_yes_if_yes`, `p_yes_if_no`"),
        ("prevalence", of_rows("ds_1"), 'Send an object such as {"dataset_id": "..."}.'),
        ("prevalence", of_rows(DATA | {"mapping": ["yes"]}), "Send an object"),
        ("prevalence", of_rows(DATA | {"where": {"item": "tax"}}), "Send a list"),
    ],
)
def test_a_misplaced_or_misspelt_field_is_led_to_its_place(kind, body, remedy):
    with pytest.raises(InputError) as raised:
        validate(KINDS[kind].request, body)
    assert remedy in raised.value.remedy


@pytest.mark.parametrize("path", [PREVALENCE, LOGLINEAR])
def test_a_count_may_have_a_decimal_point_and_no_quotes(api, path):
    job = api.job(path, small(50.0))
    assert estimate(job) == pytest.approx(expected(), abs=1e-6)
    assert api.get(f"/v1/jobs/{job['id']}/report").status_code == 200
    for count in ("50", True, 50.5):
        problem(api.post(path, json=small() | {"counts": {"0": 100, "1": count}}), 422)


@pytest.mark.parametrize("labels", [None, {1: "Ja", 2: "Nee", 9: "Refused"}])
def test_a_coding_that_needs_a_mapping_is_refused_at_submission(api, labels):
    answers = {"answer": [1.0] * 50 + [2.0] * 100 + [9.0] * 5}
    content = statistical("sav", answers, variable_value_labels={"answer": labels or {}})
    data = {"dataset_id": api.upload(content)["id"]}
    mapping = {"mapping": {"1": "yes", "2": "no"}}
    for coding in ({}, mapping):
        refusal = problem(api.post(PREVALENCE, json=of_rows(data | coding)), 422, "unmapped_answer")
        assert refusal["errors"][0]["pointer"] == "/response"
    for coding in ({"missing_by_column": {"ANSWER": [9]}}, {"where": {"answer": [1, 2]}}):
        job = api.job(PREVALENCE, of_rows(data | mapping | coding))
        assert estimate(job) == pytest.approx(expected())


def test_each_analysis_that_reads_data_has_an_example_with_a_dataset_that_runs(api):
    def upload(found):
        return api.upload((ROOT / "examples" / found[1]).read_bytes())["id"]

    document = api.get("/openapi.json").json()
    for kind in KINDS.values():
        if "dataset_id" in json.dumps(kind.request.model_json_schema()):
            body = document["paths"][kind.path]["post"]["requestBody"]["content"]
            example = json.dumps(body["application/json"]["examples"]["with_dataset"]["value"])
            api.run(kind.path, json.loads(re.sub(r'ID OF ([^"]+)', upload, example)))
