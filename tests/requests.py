"""Requests for the tests of the service, where the analysis itself does not matter."""

from veilstat.analyses.registry import KINDS

KUK = {"type": "kuk", "p_yes_if_yes": 0.8, "p_yes_if_no": 0.2}

PREVALENCE = "/v1/rr/prevalence"
LOGLINEAR = "/v1/rr/loglinear"


def small(yes=50):
    return {"design": KUK, "counts": {"0": 150 - yes, "1": yes}}


def expected(yes=50):
    """Kuk's estimate for `small`, in closed form."""
    return (yes / 150 - 0.2) / 0.6


def estimate(job):
    assert job["status"] == "succeeded", job["error"]
    return job["result"]["prevalence"][0]["estimate"]


def of_rows(data, **fields):
    return {"design": KUK, "data": data, "response": "answer"} | fields


ANSWERS = [1] * 50 + [0] * 100
CSV = ("answer\n" + "".join(f"{answer}\n" for answer in ANSWERS)).encode()

# Minutes of work, for jobs that are stopped long before.
ENDLESS = {
    "design": KUK,
    "counts": {f"{cell:07b}": 5 + cell % 7 for cell in range(128)},
    "bootstrap": 30_000,
}


def example(kind):
    """The request that the docs page offers for a kind."""
    return KINDS[kind].request.model_json_schema()["examples"][0]


def impute(api, **fields):
    """A finished imputation."""
    job = api.job("/v1/imputations", example("imputation") | fields)
    assert job["status"] == "succeeded", job["error"]
    return job


def problem(answer, status, code=None):
    """The problem in an answer, checked to be one."""
    assert answer.status_code == status, answer.text
    assert answer.headers["content-type"] == "application/problem+json"
    body = answer.json()
    assert body["status"] == status
    assert body["detail"]
    assert body["remedy"]
    assert code in (None, body["code"]), body
    return body


def pointers(answer, status=422):
    return [fault["pointer"] for fault in problem(answer, status)["errors"]]
