import json
import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.requests import (
    ANSWERS,
    ENDLESS,
    KUK,
    LOGLINEAR,
    PREVALENCE,
    estimate,
    expected,
    of_rows,
    pointers,
    problem,
    small,
)
from tests.servers import WAIT, eventually, query


def test_a_job_is_accepted_and_then_found_at_its_location(api):
    answer = api.post(PREVALENCE, json=small())
    assert answer.status_code == 202
    job = api.get(answer.headers["location"], headers=WAIT).json()
    assert job["id"] == answer.json()["id"]
    assert (job["kind"], job["progress"], job["error"]) == ("prevalence", 1, None)
    assert job["created_at"] <= job["started_at"] <= job["finished_at"]
    assert job["request"] == small()
    assert estimate(job) == pytest.approx(expected())


@pytest.mark.parametrize("prefer", ["wait=30", "respond-async, Wait = 30", 'wait="999999"'])
def test_prefer_wait_gives_the_finished_job(api, prefer):
    answer = api.post(PREVALENCE, json=small(), headers={"Prefer": prefer})
    assert answer.status_code == 200
    assert estimate(answer.json()) == pytest.approx(expected())


def test_a_long_job_outlasts_the_wait_shows_progress_and_is_killed_by_cancel(api):
    answer = api.post(LOGLINEAR, json=ENDLESS, headers={"Prefer": "wait=0.3"})
    assert answer.status_code == 202
    job_id = answer.json()["id"]
    eventually(lambda: 0 < api.read(job_id)["progress"] < 1)
    fits = api.server.fit_processes()
    job = api.post(f"/v1/jobs/{job_id}/cancel").json()
    assert (job["status"], job["result"]) == ("cancelled", None)
    eventually(lambda: not all(fit.is_running() for fit in fits))
    assert api.read(job_id)["status"] == "cancelled"
    problem(api.get(f"/v1/jobs/{job_id}/files/any.csv"), 409, "no_result")


def test_cancel_leaves_a_finished_job_as_it_is(api):
    job = api.job(PREVALENCE, small())
    assert api.post(f"/v1/jobs/{job['id']}/cancel").json() == job


def test_a_job_fails_at_its_timeout(api):
    job = api.job(LOGLINEAR, ENDLESS | {"timeout_seconds": 0.3})
    assert (job["status"], job["error"]["code"], job["result"]) == ("failed", "timeout", None)


def test_short_jobs_do_not_wait_behind_long_ones(api):
    long_ones = [api.submit(LOGLINEAR, ENDLESS) for _ in range(20)]
    api.running(long_ones[0])
    assert estimate(api.job(PREVALENCE, small())) == pytest.approx(expected())
    assert api.read(long_ones[-1])["status"] == "queued"
    for job_id in reversed(long_ones):
        assert api.delete(f"/v1/jobs/{job_id}").status_code == 204


def test_a_deleted_job_is_gone_also_for_one_who_waits(api):
    job_id = api.submit(LOGLINEAR, ENDLESS)
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(api.get, f"/v1/jobs/{job_id}", headers=WAIT)
        api.running(job_id)
        assert api.delete(f"/v1/jobs/{job_id}").status_code == 204
        problem(waiting.result(), 404, "job_not_found")
    problem(api.delete(f"/v1/jobs/{job_id}"), 404)


def test_retries_with_one_key_make_one_job(api):
    key = {"Idempotency-Key": secrets.token_hex()}
    with ThreadPoolExecutor(8) as threads:
        ids = set(threads.map(lambda _: api.submit(PREVALENCE, small(), headers=key), range(8)))
    respaced = json.dumps(dict(reversed(small().items())), indent=2)
    assert ids == {api.post(PREVALENCE, content=respaced, headers=key).json()["id"]}
    problem(api.post(PREVALENCE, json=small(51), headers=key), 422, "idempotency_key_reused")


def test_a_key_tells_apart_requests_that_differ_only_in_their_inline_data(api):
    key = {"Idempotency-Key": secrets.token_hex()}
    api.submit(PREVALENCE, of_rows({"columns": {"answer": ANSWERS}}), headers=key)
    other = of_rows({"columns": {"answer": ANSWERS[1:]}})
    problem(api.post(PREVALENCE, json=other, headers=key), 422, "idempotency_key_reused")


def test_a_fingerprint_is_the_one_that_the_first_release_stored(api):
    body = of_rows({"columns": {"answer": [1, 0, 1.0], "größe": [1e-7, None, "é"]}})
    job_id = api.submit(PREVALENCE, body, headers={"Idempotency-Key": secrets.token_hex()})
    stored = query(
        api.server.database_url, "SELECT fingerprint FROM jobs WHERE id = :id", id=job_id
    )
    assert stored == [("9ebb871b6cbc8ce3295ec66efdf120309bf6ba15efcba343a1568b220bf4eaef",)]


@pytest.mark.parametrize("repeats", [1, 1000], ids=["small body", "large body"])
def test_inline_data_is_used_and_never_echoed(api, repeats):
    job = api.job(PREVALENCE, of_rows({"columns": {"answer": ANSWERS * repeats}}))
    assert estimate(job) == pytest.approx(expected())
    assert job["request"]["data"] == {"columns": {"answer": []}}


def test_pages_hold_each_job_once_newest_first(launch):
    api = launch("serve", "--no-worker").client()
    ids = [api.submit(PREVALENCE, small()) for _ in range(5)] + [api.submit(LOGLINEAR, ENDLESS)]
    api.post(f"/v1/jobs/{ids[1]}/cancel")

    def listed(**filters):
        page = api.get("/v1/jobs", params=filters | {"limit": 2}).json()
        rest = page["next_cursor"] and listed(**filters | {"cursor": page["next_cursor"]})
        return [job["id"] for job in page["items"]] + (rest or [])

    assert listed() == ids[::-1]
    assert listed(kind="loglinear") == [ids[5]]
    assert listed(kind="prevalence", status="cancelled") == [ids[1]]
    for name, value in {"cursor": "x", "limit": 0, "kind": "x", "status": "done"}.items():
        assert pointers(api.get("/v1/jobs", params={name: value})) == [name]


def batch(*requests):
    return {"jobs": [{"kind": "prevalence", "request": request} for request in requests]}


def test_a_batch_gives_ordinary_jobs_in_order_and_a_failure_stays_alone(api):
    requests = [small(yes) for yes in range(30, 120)]
    requests.insert(7, of_rows({"columns": {"answer": ["red", "black"]}}))
    headers = WAIT | {"Idempotency-Key": secrets.token_hex()}
    answer = api.post("/v1/batches", json=batch(*requests), headers=headers)
    assert answer.status_code == 200
    assert api.post("/v1/batches", json=batch(*requests), headers=headers).json() == answer.json()
    jobs = answer.json()["items"]
    assert jobs.pop(7)["status"] == "failed"
    assert [estimate(job) for job in jobs] == pytest.approx(
        [expected(yes) for yes in range(30, 120)], abs=1e-6
    )
    assert api.read(jobs[3]["id"]) == jobs[3]


@pytest.mark.parametrize(
    ("body", "status", "pointer"),
    [
        (batch(small(), {"design": KUK, "counts": {"0": -1}}), 422, "/jobs/1/request/counts/0"),
        (batch(small(), of_rows({"columns": {"a": [1]}})), 422, "/jobs/1/request/response"),
        (batch(small(), of_rows({"dataset_id": "x"})), 404, "/jobs/1/request/data/dataset_id"),
        ({"jobs": [{"kind": "magic", "request": {}}]}, 422, "/jobs/0/kind"),
        (batch(*[small()] * 1001), 422, "/jobs"),
    ],
)
def test_a_batch_with_a_bad_request_is_refused_whole(api, body, status, pointer):
    before = api.get("/v1/jobs", params={"limit": 1}).json()["items"]
    assert pointers(api.post("/v1/batches", json=body), status) == [pointer]
    after = api.get("/v1/jobs", params={"limit": 1}).json()["items"]
    assert [job["id"] for job in after] == [job["id"] for job in before]


def test_a_wait_on_a_second_prefer_line_counts(api):
    lines = [("Prefer", "respond-async"), ("Prefer", "wait=60")]
    assert api.post(PREVALENCE, json=small(), headers=lines).status_code == 200
