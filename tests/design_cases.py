"""One of each design, and a way to run a request on columns."""

import importlib

from veilstat.analyses.context import Context
from veilstat.analyses.registry import KINDS
from veilstat.tables.packed import pack_columns
from veilstat.tables.table import Table


def run(kind, columns=None, coding=None, **fields):
    if columns is not None:
        fields["data"] = {"dataset_id": "given", **(coding or {})}
    request = KINDS[kind].request.model_validate(fields)
    tables = {
        given.pointer: Table(given, pack_columns(columns).columns) for given in request.inputs()
    }
    return importlib.import_module(f"veilstat.analyses.{kind}").run(request, Context(tables))
