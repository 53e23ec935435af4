"""De Hoop's (2009) four tables, and short ways to fit and to be refused."""

import json

import numpy as np
import pytest

import veilstat
from tests.shared import ROOT
from veilstat.analyses.parsing import validate
from veilstat.errors import InputError
from veilstat_schemas.loglinear import LoglinearRequest

COMPARISON = json.loads((ROOT / "examples/social-welfare-comparison.json").read_text())
SURVEYS = {
    int(table["name"]): {"design": table["design"], "counts": table["counts"]}
    for table in COMPARISON["tables"]
}


def fit(request=None, **fields):
    return veilstat.run(validate(LoglinearRequest, (request or {}) | fields))


def refusal(request, model=LoglinearRequest):
    """The code, the pointer and the words of the error that a request gets."""
    with pytest.raises(InputError) as caught:
        veilstat.run(validate(model, request))
    error = caught.value
    return error.code, error.pointer, f"{error.detail} {error.remedy}"


def codes(result):
    return {warning.code for warning in result.warnings}


def values(estimates, *fields):
    """(estimates, fields) as floats, by default of the estimates alone."""
    rows = [[getattr(each, field) for field in fields or ["estimate"]] for each in estimates]
    return np.array(rows, dtype=float).squeeze(axis=1 if len(fields) < 2 else ())


def people(counts):
    """Answers (people, questions) from counts by profile, with -1 for a skipped question."""
    profiles = [[-1 if digit == "?" else int(digit) for digit in profile] for profile in counts]
    return np.repeat(profiles, list(counts.values()), axis=0)


def as_data(answers, **others):
    """The `data` and `questions` of a request, from answers (people, questions)."""
    columns = {
        "ABCDEFGH"[index]: [None if answer < 0 else answer for answer in column]
        for index, column in enumerate(np.asarray(answers, dtype=int).T.tolist())
    }
    more = {name: np.asarray(column).tolist() for name, column in others.items()}
    return {"data": {"columns": columns | more}, "questions": list(columns)}
