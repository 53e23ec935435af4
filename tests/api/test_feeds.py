import json

import pytest

from tests.requests import ANSWERS, PREVALENCE, estimate, expected, of_rows, pointers, problem
from tests.servers import Client, everything_stored

CODES = {"1": "yes", "2": "no", "-99": None}


def make_feed(api, platform="qualtrics", field="Q1", codes=CODES):
    mapping = {"platform": platform, "columns": {"answer": {"field": field, "codes": codes}}}
    answer = api.post("/v1/feeds", json=mapping)
    assert answer.status_code == 201, answer.text
    return answer.json()


def push(api, feed, response_id, code):
    body = {"ResponseId": response_id, "Q1": code}
    return api.post(feed["push_path"], json=body, headers={"X-API-Key": feed["token"]})


def analyse(api, feed, **coding):
    return api.job(PREVALENCE, of_rows({"dataset_id": feed["id"], **coding}))


def qualtrics_json(token, n, yes):
    body = {"ResponseId": f"R_{n}", "Q1": 2 - yes, "RecipientEmail": "identity-marker"}
    return {"json": body, "headers": {"X-API-Key": token}}


def qualtrics_form(token, n, yes):
    return {"data": qualtrics_json(token, n, yes)["json"], "auth": (token, "")}


def qualtrics_query(token, n, yes):
    return {"params": qualtrics_json(token, n, yes)["json"], "auth": (token, "")}


def qualtrics_multipart(token, n, yes):
    fields = {k: (None, str(v)) for k, v in qualtrics_json(token, n, yes)["json"].items()}
    return {"files": fields, "headers": {"Authorization": f"Bearer {token}"}}


def kobo(token, n, yes):
    body = {"_uuid": f"u{n}", "rr/q1": "yes" if yes else "no", "_geolocation": ["identity-marker"]}
    return {"json": body, "auth": ("kobo", token)}


def limesurvey(token, n, yes):
    body = {"respondId": n, "response": {"Q1": "AO01" if yes else "AO02"}, "Q1": "identity-marker"}
    label = {"content-type": "application/x-www-form-urlencoded"}
    return {"content": json.dumps(body), "params": {"token": token}, "headers": label}


@pytest.mark.parametrize(
    ("shape", "mapping"),
    [
        (qualtrics_json, ()),
        (qualtrics_form, ()),
        (qualtrics_query, ()),
        (qualtrics_multipart, ()),
        (kobo, ("kobo", "rr/q1", None)),
        (limesurvey, ("limesurvey", "Q1", {"AO01": "yes", "AO02": "no"})),
    ],
)
def test_each_platform_fills_a_feed_with_its_mapped_fields_only(api, shape, mapping):
    feed, platform = make_feed(api, *mapping), Client(api.url, None)
    for n, yes in enumerate(ANSWERS[::10]):
        answer = platform.post(feed["push_path"], **shape(feed["token"], n, yes))
        assert (answer.status_code, answer.json()) == (200, {"absent": []})
    assert estimate(analyse(api, feed)) == pytest.approx(expected())
    assert api.get(f"/v1/datasets/{feed['id']}").json()["rows"] == 15
    assert b"identity-marker" not in b"".join(everything_stored(api.server.database_url).values())
    assert feed["token"] not in api.server.output


def test_a_repeated_id_replaces_its_row(api):
    feed = make_feed(api)
    for response_id, code in [("a", 1), ("b", 1), ("c", 2), ("d", -99), ("b", 2.0)]:
        assert push(api, feed, response_id, code).status_code == 200
    job = analyse(api, feed)
    assert estimate(job) == pytest.approx(expected())
    assert (job["result"]["rows"]["given"], job["result"]["rows"]["used"]) == (4, 3)


def test_an_unknown_code_is_kept_and_never_taken_for_an_answer(api):
    feed = make_feed(api)
    for response_id, code in enumerate([1, 2, 2, 0]):
        push(api, feed, response_id, code)
    assert analyse(api, feed)["status"] == "failed"
    assert estimate(analyse(api, feed, missing=["uncoded: 0"])) == pytest.approx(expected())


def test_a_job_sees_the_feed_as_it_was_at_submission(launch):
    api = launch("serve", "--no-worker").client()
    feed = make_feed(api)
    for response_id, code in enumerate([1, 2, 2]):
        push(api, feed, response_id, code)
    job_id = api.submit(PREVALENCE, of_rows({"dataset_id": feed["id"]}))
    push(api, feed, 1, 1)
    push(api, feed, 3, 1)
    launch("worker")
    assert estimate(api.ended(job_id)) == pytest.approx(expected())


def test_a_token_can_only_append_to_its_own_feed_until_it_is_revoked(api):
    feed, other = make_feed(api), make_feed(api)
    path = f"/v1/feeds/{feed['id']}"
    problem(Client(api.url, feed["token"]).get(path), 401)
    problem(push(api, other | {"token": feed["token"]}, "a", 1), 401)
    assert api.get(path).json()["token"] is None

    renewed = api.post(f"{path}/token").json()
    problem(push(api, feed, "a", 1), 401)
    assert push(api, renewed, "a", 1).status_code == 200
    assert api.delete(f"{path}/token").status_code == 204
    problem(push(api, renewed, "b", 1), 401)
    assert api.get(path).json()["rows"] == 1


def test_bad_mappings_pushes_and_an_empty_feed(api):
    assert pointers(api.post("/v1/feeds", json={"columns": {"a": {"field": "a"}}})) == [
        "/response_id"
    ]
    feed = make_feed(api)
    assert analyse(api, feed)["error"]["status"] == 422
    assert api.get(f"/v1/datasets/{feed['id']}").json()["rows"] == 0
    problem(push(api, feed, "", 1), 422, "no_response_id")
    problem(push(api, feed, "a", {"name": "x"}), 422, "invalid_cell")
    problem(push(api, feed, "a", "x" * 2**20), 413)
    skipped = Client(api.url, feed["token"]).post(feed["push_path"], json={"ResponseId": "a"})
    assert skipped.json() == {"absent": ["answer"]}


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"ResponseId=a&Q1=1&Q1=2", 422),
        (b'{"ResponseId": "a", "Q1": 1, "Q1": 2}', 422),
        (b"ResponseId=a&Q1=Z%FCrich", 422),
        (b'{"ResponseId": "a", "Q1": ', 422),
        (b"ResponseId=a&Q1=1&Q1=1&x=1&x=2&town=Z%FCrich", 200),
        (b'{"ResponseId": "a", "Q1": 1, "x": 1, "x": "\\ud800", "town": "Z\xfcrich"}', 200),
    ],
)
def test_a_doubtful_field_refuses_a_push_only_if_it_is_mapped(api, body, status):
    feed = make_feed(api)
    answer = Client(api.url, feed["token"]).post(feed["push_path"], content=body)
    assert answer.status_code == status


def test_two_limesurvey_surveys_keep_their_own_responses(api):
    feed = make_feed(api, "limesurvey", "Q1", None)
    for survey, answer in [(111, "Y"), (222, "N"), (333, "Y"), (333, "N")]:
        body = {"survey": survey, "respondId": 1, "response": {"Q1": answer}}
        Client(api.url, feed["token"]).post(feed["push_path"], json=body).raise_for_status()
    assert estimate(analyse(api, feed)) == pytest.approx(expected())


def test_the_token_in_the_address_is_no_field(api):
    feed = make_feed(api, field="token", codes=None)
    address = {"token": feed["token"], "ResponseId": "a"}
    answer = Client(api.url, None).post(feed["push_path"], params=address)
    assert answer.json() == {"absent": ["answer"]}


def test_a_kobo_push_of_chosen_fields_is_told_to_list_its_id(api):
    feed = make_feed(api, "kobo")
    answer = Client(api.url, feed["token"]).post(feed["push_path"], json={"Q1": 1, "_id": 7})
    assert "list this one too" in problem(answer, 422, "no_response_id")["remedy"]
