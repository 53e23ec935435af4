import json

import pytest
from pydantic import ValidationError

from tests.reports.cases import CASES, performed, report
from veilstat.analyses.registry import KINDS
from veilstat.reports.downloads import table_files
from veilstat.reports.stored import report_page


@pytest.mark.parametrize(
    ("kind", "once_valid"),
    [
        ("prevalence", {"dropped_field": 1}),
        ("regression", {"level": 1.5}),
        ("loglinear", {"bootstrap": 10**9}),
        ("regression", {"random_intercept": True, "outcome": None, "predictors": ["age"] * 2}),
    ],
)
def test_a_report_needs_no_request_that_is_valid_today(kind, once_valid):
    request, outcome = performed(kind)
    stored = json.loads(request.model_dump_json())
    with pytest.raises(ValidationError):
        KINDS[kind].request.model_validate(CASES[kind][1] | once_valid)
    page = report_page(
        KINDS[kind], json.dumps(stored | once_valid), outcome.result.model_dump_json()
    )
    assert f"{100 * outcome.result.prevalence[0].estimate:.1f}%".encode() in page


@pytest.mark.parametrize("name", ["two sexes", "perturbation", "linked"])
def test_no_table_has_the_name_of_a_releases_file(name):
    outcome = performed(name)[1]
    assert not table_files(report(name)).keys() & (outcome.files() | outcome.in_house_files())


def test_the_code_of_an_earlier_releases_result_promises_no_equal_numbers():
    request, outcome = performed("pooling")
    earlier = outcome.result.model_copy(update={"engine_version": "0.1.0"})
    now, then = (
        report_page(KINDS["pooling"], request.model_dump_json(), result.model_dump_json())
        for result in (outcome.result, earlier)
    )
    assert b"This result is from veilstat 0.1.0" in then
    assert b"This result is from" not in now
