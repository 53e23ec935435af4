"""The thesis's 2002 survey gives the same fit from every file as from its counts."""

import pytest

from tests.tables import exports
from tests.tables.exports import COUNTS, DESIGN, EXPORTS

PATH = "/v1/rr/loglinear"
# A fit sees only the table, whose every count is compared, so the cheapest model shows as much.
MODEL = {"order": 1, "self_protection": "none", "interval": "wilson"}


def figures(result):
    estimates = result["prevalence"]
    ends = [row[field] for row in estimates for field in ("estimate", "se", "lower", "upper")]
    counts = [profile["observed"] for profile in result["profiles"]]
    return [result["n"], result["log_likelihood"], *ends, *counts]


@pytest.fixture(scope="module")
def from_counts(api):
    return figures(api.run(PATH, {"design": DESIGN, "counts": COUNTS} | MODEL))


@pytest.mark.parametrize("export", EXPORTS)
def test_the_same_fit_as_from_counts(api, from_counts, export):
    saved = export()
    dataset = api.upload(saved.content)
    result = api.run(PATH, saved.request(dataset["id"]) | MODEL)
    assert figures(result) == pytest.approx(from_counts, abs=1e-8)
    assert result["rows"] == {"given": dataset["rows"], "used": dataset["rows"], "dropped": []}


def test_a_request_without_its_mapping_says_what_to_send(api):
    saved = exports.qualtrics()
    saved.coding = {}
    error = api.post(PATH, json=saved.request(api.upload(saved.content)["id"])).json()
    assert error["code"] == "unmapped_answer"
    assert "/questions/0" in str(error)
    assert "`mapping`" in str(error)


def test_column_names_in_another_case(api, from_counts):
    saved = exports.plain_csv()
    saved.questions = list("abcd")
    result = api.run(PATH, saved.request(api.upload(saved.content)["id"]) | MODEL)
    assert figures(result) == pytest.approx(from_counts, abs=1e-8)
