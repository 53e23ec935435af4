"""A marker among the answers is in no log, error, metric or queue table, and can be erased."""

import csv
import io
import json
from datetime import timedelta
from pathlib import Path

import pytest

from tests.requests import KUK, LOGLINEAR, PREVALENCE, example, impute, of_rows, problem, small
from tests.servers import Client, eventually, everything_stored, query
from veilstat.logs import describe_exception
from veilstat.store.database import Database
from veilstat.store.erasure import erase_expired

MARKER = "zq7marker4x"
FEED = {"platform": "kobo", "columns": {"answer": {"field": "q"}}}
ROW_LEVEL = ["dataset_columns", "job_columns", "job_parts", "feed_rows"]


def as_csv(columns):
    text = io.StringIO()
    csv.writer(text).writerows([columns, *zip(*columns.values(), strict=True)])
    return text.getvalue().encode()


def main_survey():
    """The example's main survey, with a column of markers."""
    columns = example("imputation")["main"]["columns"]
    return columns | {"answer": [MARKER] * len(next(iter(columns.values())))}


def failing_requests(data):
    yield PREVALENCE, of_rows(data)
    yield PREVALENCE, of_rows(data, weights="answer")
    yield LOGLINEAR, {"design": KUK, "data": data, "questions": ["answer"]}
    yield "/v1/rr/regression", of_rows(data, predictors=[])
    yield "/v1/imputations", example("imputation") | {"main": data, "count": "answer"}


def test_a_marker_reaches_nothing_and_is_gone_after_deletion(launch, database_url):
    api = launch("serve", log_level="debug").client()
    dataset = api.upload(as_csv(main_survey()))
    feed = api.post("/v1/feeds", json=FEED).json()
    platform = Client(api.url, feed["token"])
    platform.post(feed["push_path"], json={"_uuid": MARKER, "q": MARKER})
    released = impute(api, main={"dataset_id": dataset["id"]}, keep=["answer"])
    inline = impute(api, main={"columns": main_survey()}, keep=["answer"])
    assert MARKER in api.get(f"/v1/jobs/{released['id']}/files/release.csv").text

    shown = [released, inline]
    for data in [{"dataset_id": dataset["id"]}, {"dataset_id": feed["id"]}, inline_data()]:
        for path, body in failing_requests(data):
            answer = api.post(path, json=body, headers={"Prefer": "wait=60"})
            assert answer.json()["status"] in (422, "failed")
            shown.append(answer.json())
    refusals = [
        api.post(PREVALENCE, json=of_rows({"columns": {"answer": [[MARKER]]}})),
        api.post(PREVALENCE, json=of_rows({"columns": {"answer": MARKER}})),
        api.post(PREVALENCE, json=of_rows([{"answer": MARKER}])),
        api.post(PREVALENCE, content=f'{{"data": {{"columns": {{"answer": [{MARKER}'),
        api.post("/v1/datasets", content=f'[{{"a": "{MARKER}"}}, {MARKER}'),
        api.post("/v1/datasets", content=b"PK\x03\x04" + MARKER.encode()),
        platform.post(feed["push_path"], json={"_uuid": 1, "q": {MARKER: MARKER}}),
    ]
    assert all(400 <= refusal.status_code < 500 for refusal in refusals)
    shown += [refusal.text for refusal in refusals] + [api.get("/metrics").text, api.server.output]
    assert MARKER not in json.dumps(shown)
    stored = everything_stored(database_url)
    holders = {name.split(".")[-1] for name, rows in stored.items() if MARKER.encode() in rows}
    assert "feed_rows" in holders
    assert holders <= {"datasets", *ROW_LEVEL}

    # Stored columns are compressed, so their own bytes are looked for beside the marker.
    contents = query(
        database_url, "SELECT content FROM dataset_columns UNION ALL SELECT content FROM job_parts"
    )
    traces = [MARKER.encode()] + [bytes(content)[-250:] for (content,) in contents]
    files = sorted(Path(database_url.removeprefix("sqlite:///")).parent.glob("veilstat.db*"))
    on_disk = lambda: b"".join(file.read_bytes() for file in files)  # noqa: E731
    assert not files or sum(trace in on_disk() for trace in traces) > len(traces) / 2

    for path in (f"datasets/{dataset['id']}", f"datasets/{feed['id']}", f"jobs/{inline['id']}"):
        assert api.delete(f"/v1/{path}").status_code == 204
    left = b"".join(everything_stored(database_url).values()) + on_disk()
    assert not any(trace in left for trace in traces)
    assert_only_aggregates_stay(api, released)


def inline_data():
    return {"columns": main_survey()}


def assert_only_aggregates_stay(api, imputation):
    path = f"/v1/jobs/{imputation['id']}"
    assert api.read(imputation["id"]) == imputation
    assert api.get(f"{path}/files/codebook.txt").status_code == 200
    problem(api.get(f"{path}/files/release.csv"), 410, "draws_erased")
    analyses = f"/v1/imputations/{imputation['id']}/analyses"
    problem(api.post(analyses, json=example("pooled_analysis")), 410, "draws_erased")
    for table in ROW_LEVEL:
        assert query(api.server.database_url, f"SELECT count(*) FROM {table}") == [(0,)]


def test_the_retention_period_erases_old_respondent_data_and_nothing_else(launch, database_url):
    api = launch("serve").client()
    dataset, imputation = api.upload(as_csv(main_survey())), impute(api)
    feed = api.post("/v1/feeds", json=FEED).json()
    Client(api.url, feed["token"]).post(feed["push_path"], json={"_uuid": 1, "q": MARKER})
    erase_expired(Database(database_url), timedelta(hours=1))
    assert api.get(f"/v1/jobs/{imputation['id']}/files/release.csv").status_code == 200
    assert [item["rows"] for item in api.get("/v1/datasets").json()["items"]] == [
        1,
        dataset["rows"],
    ]

    launch("worker", retention_days=1e-6)
    eventually(lambda: api.get(f"/v1/datasets/{dataset['id']}").status_code == 404)
    assert api.get(f"/v1/feeds/{feed['id']}").json()["rows"] == 0
    assert_only_aggregates_stay(api, imputation)


def test_a_logged_exception_has_its_place_but_not_its_message():
    with pytest.raises(ValueError, match=MARKER) as raised:
        float(MARKER)
    described = json.dumps(describe_exception(raised.value))
    assert "test_privacy.py" in described
    assert MARKER not in described


def test_a_request_id_leads_from_the_answer_to_the_job_in_the_log(api):
    answer = api.post(PREVALENCE, json=small(), headers={"X-Request-Id": "from-the-caller"})
    assert answer.headers["x-request-id"] == "from-the-caller"
    assert api.get("/healthz", headers={"X-Request-Id": "a b"}).headers["x-request-id"] != "a b"

    def events():
        lines = [line for line in api.server.output.splitlines() if "from-the-caller" in line]
        return len(lines) == 2 and {event["event"]: event for event in map(json.loads, lines)}

    logged = eventually(events)
    assert logged["request"]["route"] == PREVALENCE
    assert logged["job_finished"]["job"] == answer.json()["id"]
    metrics = api.get("/metrics").text
    assert f'veilstat_request_seconds_count{{method="POST",route="{PREVALENCE}"' in metrics
    assert 'veilstat_jobs_finished_total{kind="prevalence",status="succeeded"}' in metrics
    assert "veilstat_workers 1.0" in metrics
