import json

import pytest

from tests.requests import KUK, LOGLINEAR, PREVALENCE, of_rows, pointers, problem, small
from veilstat_api.bodies import MAX_JSON_BYTES

TABLE = {f"{cell:03b}": 10 + cell for cell in range(8)}


def loglinear(**fields):
    return json.dumps({"design": KUK, "counts": TABLE} | fields)


@pytest.mark.parametrize(
    ("body", "pointer"),
    [
        (loglinear(counts=TABLE | {"010": -1}), "/counts/010"),
        (loglinear(counts=TABLE | {"010": 1.5}), "/counts/010"),
        (loglinear(counts=TABLE | {"010": True}), "/counts/010"),
        (loglinear(counts=TABLE | {"010": float("nan")}), "/counts/010"),
        (loglinear(counts=TABLE | {"01": 3}), "/counts/01"),
        (loglinear().replace('"001"', '"000"'), "/counts/000"),
        (loglinear(counts={}), "/counts"),
        (loglinear(counts=dict.fromkeys(TABLE, 0)), "/counts"),
        (loglinear(design=KUK | {"p_yes_if_no": 1.2}), "/design/p_yes_if_no"),
        (loglinear(design=KUK | {"p_yes_if_no": float("nan")}), "/design/p_yes_if_no"),
        (loglinear(design=[KUK, KUK | {"p_yes_if_no": -1}, KUK]), "/design/1/p_yes_if_no"),
        (loglinear(design=KUK | {"p_yes_if_no": 0.8}), "/design"),
        (loglinear(design={"type": "dice"}), "/design"),
        (loglinear(design={"type": "kuk", "p_yes_if_no": 0.2}), "/design/p_yes_if_yes"),
        (loglinear(oder=2), "/oder"),
        (loglinear(**{"a/b": 1}), "/a~1b"),
        (loglinear(order=3), "/order"),
    ],
)
def test_a_bad_field_is_pointed_at(api, body, pointer):
    (found,) = pointers(api.post(LOGLINEAR, content=body))
    assert f"{found}/".startswith(f"{pointer}/")


def test_each_bad_field_has_a_remedy(api):
    faults = problem(api.post(PREVALENCE, json={"design": {"type": "kuk"}, "x": 1}), 422)["errors"]
    assert len(faults) == 3
    assert all(fault["remedy"] and fault["detail"] for fault in faults)


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"\xff\xfe\x00",
        b"[" * 100_000,
        b'{"seed": ' + b"9" * 5000 + b"}",
        b"a=1&b=2",
        b'{"a": "\\ud800"}',
    ],
    ids=["empty", "cut off", "not text", "deep", "huge number", "form", "half a character"],
)
def test_a_body_that_is_not_json(api, body):
    problem(api.post(PREVALENCE, content=body), 400, "invalid_json")


@pytest.mark.parametrize(
    "body",
    ["[]", "null"],
)
def test_json_that_is_no_request(api, body):
    problem(api.post(PREVALENCE, content=body), 422)


def test_json_with_a_byte_order_mark_is_read(api):
    body = json.dumps(small()).encode("utf-8-sig")
    assert api.post(PREVALENCE, content=body).status_code == 202


@pytest.mark.parametrize("chunked", [False, True])
def test_an_oversized_body(api, chunked):
    chunks = [b" " * 2**20] * (MAX_JSON_BYTES // 2**20 + 1)
    answer = api.post(LOGLINEAR, content=iter(chunks) if chunked else b"".join(chunks))
    assert "32 MiB" in problem(answer, 413, "body_too_large")["detail"]


def test_unknown_routes_methods_and_ids(api):
    problem(api.get("/v1/nothing"), 404, "not_found")
    answer = api.get(LOGLINEAR)
    problem(answer, 405, "method_not_allowed")
    assert answer.headers["allow"] == "POST"
    problem(api.get("/v1/jobs/%00"), 404, "job_not_found")


def test_a_misspelt_column_is_refused_at_submission_with_the_nearest_name(api):
    refusal = problem(api.post(PREVALENCE, json=of_rows({"columns": {"anwser": [1]}})), 422)
    assert refusal["errors"][0]["pointer"] == "/response"
    assert '"anwser"' in refusal["remedy"]
