"""What the tests of designs, prevalence and planning share."""

import pytest

import veilstat
from veilstat.analyses.parsing import validate
from veilstat.analyses.registry import KINDS


def run(kind, columns=None, coding=None, given=None, **fields):
    """`columns` are the request's `data`. A dataset that is `given` is one that it names itself."""
    if columns is not None:
        fields["data"] = {"dataset_id": "given", **(coding or {})}
    return veilstat.run(validate(KINDS[kind].request, fields), {"given": given or columns})


def refusal(kind, columns=None, coding=None, **fields):
    """The code and pointer of the error that a request meets."""
    with pytest.raises(veilstat.VeilstatError) as raised:
        run(kind, columns, coding, **fields)
    assert raised.value.status == 422
    return raised.value.code, raised.value.pointer


def near(expected, tolerance=1e-4):
    return pytest.approx(expected, abs=tolerance)


def codes(result):
    return [warning.code for warning in result.warnings]
