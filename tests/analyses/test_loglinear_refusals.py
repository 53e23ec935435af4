import pytest

from tests.social_welfare import SURVEYS, as_data, refusal

USUAL = SURVEYS[2002]
FORCED, DIRECT = USUAL["design"], {"type": "direct"}
CROSSWISE = {"type": "crosswise", "p_harmless_yes": 0.2}
GROUPED = {"type": "by_group", "designs": {"dice": FORCED, "direct": DIRECT}}
PER_ROW = {"type": "per_row", "p_yes_if_yes": "high", "p_yes_if_no": "low"}
ROWS = {"counts": None} | as_data(
    [[0, 1], [1, 1], [0, 0]], n=[0, 0, 0], low=[0.1] * 3, high=[0.9] * 3
)
SIXTEEN = {"counts": {"0" * 16: 5, "1" * 16: 5}}


def frequency_file(profiles):
    columns = {"said": profiles, "n": [5] * len(profiles)}
    source = {"profile_column": "said", "count_column": "n", "questions": ["A", "B"]}
    return {"counts": None, "data": {"columns": columns}, **source}


AT_SUBMISSION = [
    ({"counts": {"00": -1, "01": 5}}, "/counts/00"),
    ({"counts": {"00": 2.5}}, "/counts/00"),
    ({"counts": {"00": True}}, "/counts/00"),
    ({"counts": {"00": "3"}}, "/counts/00"),
    ({"counts": {"00": 3, "010": 5}}, "/counts/010"),
    ({"counts": {"00": 3, "02": 5}}, "/counts/02"),
    ({"counts": {"00": 3, "??": 5}}, "/counts/??"),
    ({"counts": {"": 3}}, "/counts/"),
    ({"counts": {"0" * 17: 3}}, "/counts/" + "0" * 17),
    ({"counts": {}}, "/counts"),
    ({"counts": {"00": 0}}, "/counts"),
    ({"counts": {"0": 10**9, "1": 1}}, "/counts"),
    ({"counts": None}, "/counts"),
    ({"counts": {"dice": {"0": 1}}}, "/counts"),
    ({"design": GROUPED}, "/counts"),
    ({"design": GROUPED, "counts": {"cards": {"0": 1}}}, "/counts"),
    ({"design": FORCED | {"p_forced_yes": 1.2}}, "/design/p_forced_yes"),
    ({"design": {"type": "kuk", "p_yes_if_yes": 0.5, "p_yes_if_no": 0.5}}, "/design/p_yes_if_no"),
    ({"design": [FORCED] * 3, "questions": [*"ABCD"]}, "/design"),
    ({"design": PER_ROW}, "/design"),
    ({"design": CROSSWISE}, "/evasive_profile"),
    ({"evasive_profile": "002"}, "/evasive_profile"),
    ({"structural_zeros": ["01**", "01"]}, "/structural_zeros/1"),
    ({"questions": [*"ABCA"]}, "/questions/3"),
    ({"terms": [["A", "E"]]}, "/terms/0"),
    ({"terms": ["AB"], "order": 2}, "/terms"),
    ({"order": 4}, "/order"),
    ({"counts": {"000": 5}, "self_protection": "two_parameter"}, "/self_protection"),
    (SIXTEEN | {"order": 3}, "/order"),
    (SIXTEEN | {"terms": ["ABCDEFGHIJKLMNOP"]}, "/terms"),
    ({"weights": "w"}, "/weights"),
    ({"count_column": "n"}, "/count_column"),
    ({"ordre": 2}, "/ordre"),
    (ROWS | {"questions": None}, "/questions"),
    (ROWS | {"weights": "n", "bootstrap": 10}, "/bootstrap"),
    (ROWS | {"design": GROUPED}, "/design/group"),
    (ROWS | {"questions": ["A", "X"]}, "/questions/1"),
]


@pytest.mark.parametrize(("change", "pointer"), AT_SUBMISSION)
def test_a_bad_request_is_refused_at_submission_and_the_field_is_named(api, change, pointer):
    answer = api.post("/v1/rr/loglinear", json=USUAL | change)
    assert answer.status_code == 422
    assert answer.json()["errors"][0]["pointer"] == pointer


@pytest.mark.parametrize(
    ("counts", "pointer"), [('{"0": 3, "0": 4}', "/counts/0"), ('{"0": NaN}', "/counts/0")]
)
def test_a_repeated_profile_and_nan_are_refused(api, counts, pointer):
    body = '{"design": {"type": "direct"}, "counts": ' + counts + "}"
    answer = api.post(
        "/v1/rr/loglinear", content=body, headers={"Content-Type": "application/json"}
    )
    assert answer.status_code == 422
    assert answer.json()["errors"][0]["pointer"] == pointer


@pytest.mark.parametrize(
    ("change", "code", "pointer"),
    [
        (ROWS | {"count_column": "n"}, "empty_table", "/count_column"),
        (
            ROWS | {"design": PER_ROW, "self_protection": "basic", "evasive_profile": "00"},
            "too_many_parameters",
            "/self_protection",
        ),
        (
            ROWS | {"design": DIRECT, "structural_zeros": ["01"]},
            "impossible_answer",
            "/structural_zeros",
        ),
        ({"structural_zeros": ["0***", "1***"]}, "all_profiles_impossible", "/structural_zeros"),
        (frequency_file(["00", "01", "00"]), "repeated_profile", "/profile_column"),
        (
            ROWS | {"design": PER_ROW | {"p_yes_if_yes": "n"}, "self_protection": "basic"},
            "evasive_profile_needed",
            "/evasive_profile",
        ),
        (frequency_file(["00", "07"]), "invalid_profile", "/profile_column"),
        (SIXTEEN | {"bootstrap": 1000}, "bootstrap_too_large", "/bootstrap"),
    ],
)
def test_what_only_the_data_shows_is_refused_too(change, code, pointer):
    assert refusal(USUAL | change)[:2] == (code, pointer)


def test_a_model_that_is_too_rich_is_refused_with_the_richest_that_fits():
    words = refusal(USUAL | {"order": 3, "self_protection": "two_parameter"})[2]
    assert "16 parameters, and the table can carry only 15" in words
    assert "`order` 2 with `self_protection` two_parameter or `order` 3 with" in words
    assert "`order` 4 with `self_protection` none" in words
