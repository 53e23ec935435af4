"""One of each design, and a way to run a request on columns."""

import veilstat
from veilstat.analyses.parsing import validate
from veilstat.analyses.registry import KINDS


def run(kind, columns=None, coding=None, **fields):
    if columns is not None:
        fields["data"] = {"dataset_id": "given", **(coding or {})}
    return veilstat.run(validate(KINDS[kind].request, fields), {"given": columns})
