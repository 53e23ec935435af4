"""A job's report and files over HTTP."""

import html
import re
from datetime import datetime

import pytest

from tests.reports.cases import CASES, report
from tests.requests import example
from tests.shared import ROOT
from veilstat.reports.origin import Origin
from veilstat.reports.page import policy, to_html

MARKER = 4321


@pytest.fixture(scope="module")
def job(api):
    return f"/v1/jobs/{api.job('/v1/rr/loglinear', example('loglinear'))['id']}"


def test_the_report_is_made_from_the_stored_job(api, job):
    answer = api.get(f"{job}/report")
    assert answer.headers["content-type"] == "text/html; charset=utf-8"
    assert answer.headers["content-security-policy"] == policy()
    stored = api.get(job).json()
    made_at = datetime.fromisoformat(stored["finished_at"])
    origin = Origin(made_at, job_id=stored["id"], title=stored["title"])
    assert answer.text == to_html(report("loglinear"), origin)


def test_every_listed_file_downloads(api, job):
    files = api.get(f"{job}/files").json()["items"]
    assert {"tables.xlsx", "prevalence.csv", "figure-1.svg"} <= {file["name"] for file in files}
    # Programs take the files without a title to be a release's.
    assert all(file["table"] for file in files)
    for file in files:
        answer = api.get(f"{job}/files/{file['name']}")
        assert answer.headers["content-type"] == file["media_type"]
        assert answer.headers["content-disposition"] == f'attachment; filename="{file["name"]}"'
        assert answer.content.startswith(b"PK") == file["name"].endswith(".xlsx")


def test_an_unknown_file_is_answered_with_those_that_exist(api, job):
    problem = api.get(f"{job}/files/release.csv").json()
    assert (problem["status"], problem["code"]) == (404, "file_not_found")
    assert "prevalence.csv" in problem["remedy"]


@pytest.mark.parametrize("part", ["report", "files", "files/prevalence.csv"])
def test_they_need_a_key_and_a_job_that_succeeded(api, job, part):
    assert api.get(f"{job}/{part}", headers={"Authorization": ""}).status_code == 401
    assert api.get(f"/v1/jobs/job_0/{part}").json()["code"] == "job_not_found"
    body = example("correlation") | {"data": {"columns": {"cheated": [7, 8], "year": [1, 2]}}}
    failed = api.job("/v1/rr/correlation", body)
    assert api.get(f"/v1/jobs/{failed['id']}/{part}").json()["code"] == "no_result"


def test_erasure_takes_the_release_and_leaves_the_report(api):
    dataset = api.upload((ROOT / "examples/main-survey.csv").read_bytes())["id"]
    body = {"main": {"dataset_id": dataset}, "count": "partners", "covariates": ["age"], "nests": 2}
    job = f"/v1/jobs/{api.job('/v1/imputations', body)['id']}"

    def names():
        return {file["name"] for file in api.get(f"{job}/files").json()["items"]}

    before = names()
    assert api.get(f"{job}/files/release.csv").text.startswith(".imp,.nest,.id")
    api.delete(f"/v1/datasets/{dataset}")
    assert before - names() == {"release.csv", "release.dta"}
    assert api.get(f"{job}/files/release.csv").status_code == 410
    assert api.get(f"{job}/files/means.csv").status_code == 200
    assert "Perturbation of a count" in api.get(f"{job}/report").text


def test_no_report_or_table_shows_a_respondents_count(api):
    body = CASES["two sexes"][1]
    columns = body["main"]["columns"]
    planted = {"columns": columns | {"partners": [MARKER, *columns["partners"][1:]]}}
    job = f"/v1/jobs/{api.job('/v1/imputations', body | {'main': planted})['id']}"
    shown = api.get(f"{job}/report").text
    assert "Correction and perturbation" in shown
    assert f"{MARKER:,}" not in shown
    assert f">{MARKER}" not in shown
    assert f",{MARKER}," not in api.get(f"{job}/files/distributions.csv").text


def origin_of(api, job):
    page = api.get(f"/v1/jobs/{job['id']}/report").text
    return dict(re.findall(r"<dt>(Title|Made|Data)</dt><dd>(.*)</dd>", html.unescape(page)))


def test_a_report_says_when_it_was_made_and_from_which_data(api):
    content = (ROOT / "examples/main-survey.csv").read_bytes()
    dataset = api.post("/v1/datasets", content=content, params={"name": "Wave 1.csv"}).json()["id"]
    body = {"main": {"dataset_id": dataset}, "count": "partners", "covariates": ["age"], "nests": 2}
    job = api.job("/v1/imputations", body | {"title": "For the archive"})
    pooled = api.job(f"/v1/imputations/{job['id']}/analyses", {"outcome": "partners_perturbed"})
    origin, named = origin_of(api, job), f"“Wave 1.csv” (800 rows, {dataset})"
    assert (origin["Title"], origin["Data"]) == ("For the archive", f"main survey: {named}")
    assert (
        f"{job['finished_at'][:16].replace('T', ' ')} UTC</time>, as {job['id']}" in origin["Made"]
    )
    copies = f"the copies drawn by imputation {job['id']}"
    assert origin_of(api, pooled)["Data"] == f"{copies} from {named}"
    api.delete(f"/v1/datasets/{dataset}")
    erased = f"main survey: a dataset (800 rows, {dataset}, since erased)"
    assert (origin_of(api, job)["Data"], origin_of(api, pooled)["Data"]) == (erased, copies)
    assert "Wave 1" not in api.get(f"/v1/jobs/{job['id']}/report").text


@pytest.mark.parametrize(
    ("case", "data"),
    [
        ("nobody", "typed counts"),
        ("subgroups", "columns sent with the request (900 rows)"),
        ("power", "no respondents’ data, only the figures in the request"),
    ],
)
def test_a_report_of_no_dataset_says_what_it_had(api, case, data):
    kind, body = CASES[case]
    assert origin_of(api, api.job(f"/v1/rr/{kind}", body))["Data"] == data
