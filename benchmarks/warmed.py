"""Importing this runs each kind's example, so that no timing holds an import or a first call."""

import veilstat
from tests.requests import example
from veilstat.analyses.registry import KINDS
from veilstat.reports import describe
from veilstat.reports.downloads import table_files
from veilstat.reports.page import to_html
from veilstat.tables import isolated  # noqa: F401
from veilstat.tables.files import delimited  # noqa: F401

_outcomes = {}
for _kind in KINDS.values():
    _request = _kind.request(**example(_kind.name))
    _outcome = veilstat.perform(_request, parent=_outcomes.get(_kind.parent))
    _outcomes[_kind.name], _report = _outcome, describe(_request, _outcome.result)
    to_html(_report)
    table_files(_report)["tables.xlsx"].content()
