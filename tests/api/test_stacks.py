"""Stacked datasets in the service: each stays its own for access and erasure."""

import pytest

from tests.requests import CSV, KUK, PREVALENCE, expected, of_rows, problem
from tests.servers import new_workspace
from tests.shared import ROOT

DIRECT_ARM = b"asked\n" + b"yes\n" * 10 + b"no\n" * 90


def stack(**ids):
    return {"stack": [{"name": name, "dataset_id": each} for name, each in ids.items()]}


def test_a_direct_arm_from_another_survey(api):
    data = stack(cards=api.upload(CSV)["id"], direct=api.upload(DIRECT_ARM)["id"])
    data |= {"stack_column": "arm", "derive": {"y": {"first_answered": ["answer", "asked"]}}}
    designs = {"cards": KUK, "direct": {"type": "direct"}}
    design = {"type": "by_group", "group": "arm", "designs": designs}
    job = api.job(PREVALENCE, {"data": data, "response": "y", "design": design, "by": "arm"})
    found = [each["estimate"] for each in job["result"]["prevalence"][1:]]
    assert found == pytest.approx([expected(), 0.1], abs=1e-6)
    assert "stacked from cards, direct" in api.get(f"/v1/jobs/{job['id']}/report").text


def test_a_stack_takes_each_dataset_once_and_none_of_another_workspace(api):
    own, other = api.upload(CSV)["id"], new_workspace(api, "stacking").upload(CSV)["id"]
    problem(api.post(PREVALENCE, json=of_rows(stack(a=own, b=own))), 422, "stacked_twice")
    refusal = problem(api.post(PREVALENCE, json=of_rows(stack(a=own, b=other))), 404)
    assert refusal["errors"][0]["pointer"] == "/data/stack/1/dataset_id"


def test_erasing_any_dataset_of_a_stack_erases_the_release(api):
    content = (ROOT / "examples/validation-survey.csv").read_bytes()
    first, second = (api.upload(content)["id"] for _ in range(2))
    body = {"main": stack(a=first, b=second), "count": "partners", "covariates": ["age"]}
    release = f"/v1/jobs/{api.job('/v1/imputations', body)['id']}/files/release.csv"
    assert api.get(release).status_code == 200
    assert api.delete(f"/v1/datasets/{second}").status_code == 204
    problem(api.get(release), 410)
