"""The examples, and designs in words: what the forms need beside the schemas."""

import json

import pytest

from tests.requests import KUK, pointers, problem
from tests.shared import ROOT
from veilstat.analyses.registry import KINDS


def test_each_kind_has_an_example_whose_files_are_served(api):
    examples = api.get("/v1/examples").json()["items"]
    assert [each["kind"] for each in examples] == list(KINDS)
    for each in examples:
        assert bool(each["files"]) == ("dataset_id" in json.dumps(each["request"]))
        for name in each["files"]:
            assert (
                api.get(f"/v1/examples/{name}").content == (ROOT / "examples" / name).read_bytes()
            )
    problem(api.get("/v1/examples/imputation.json"), 404, "file_not_found")


def described(api, design):
    return api.post("/v1/designs/description", json={"design": design})


def test_a_design_is_described_by_the_chance_of_each_answer(api):
    design = {"type": "unrelated", "p_sensitive": 0.7, "p_harmless_yes": 0.5}
    assert described(api, design).json() == {
        "answers": [{"name": "0", "label": "No (0)"}, {"name": "1", "label": "Yes (1)"}],
        "groups": None,
        "chances": [
            {"who": "With the trait", "of_answers": [0.15, 0.85]},
            {"who": "Without the trait", "of_answers": [0.85, 0.15]},
        ],
        "note": None,
    }
    assert pointers(described(api, design | {"p_sensitive": 0})) == ["/design/p_sensitive"]


def test_answers_that_mean_different_things_in_each_group_keep_their_numbers(api):
    arms = {"A": KUK, "B": {"type": "direct"}}
    description = described(api, {"type": "by_group", "designs": arms}).json()
    assert [each["label"] for each in description["answers"]] == ["0", "1"]
    assert [each["name"] for each in description["groups"]] == ["A", "B"]
    assert description["chances"][2] == {"who": "Group B, with the trait", "of_answers": [0, 1]}


@pytest.mark.parametrize(
    ("design", "words"),
    [
        ({"type": "scrambled", "multiplier": {"mean": 2, "sd": 1}}, "2 times the true amount"),
        ({"type": "per_row", "p_yes_if_yes": "a", "p_yes_if_no": "b"}, "read from the data"),
        ({"type": "cheater_detection", "p_forced_yes": {"A": 0.2, "B": 0.6}}, "nobody cheats"),
        ({"type": "list", "control_items": 3}, "0 to 3 on the short list, and to 4 on the long"),
        (
            {"type": "anchored_crosswise", "p_harmless_yes": 0.2, "anchor_p_harmless_yes": 0.2},
            "nobody answers at random",
        ),
    ],
)
def test_what_no_table_shows_is_said_in_a_note(api, design, words):
    assert words in described(api, design).json()["note"]
