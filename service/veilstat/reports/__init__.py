"""Reports and tables, made from a request and its result alone.

`describe` gives a `Report`. `page.to_html`, `downloads.table_files` and the command line show it.
"""

from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from veilstat.analyses.registry import kind_of
from veilstat.reports.document import Report
from veilstat.reports.labels import labels_in
from veilstat.reports.scope import with_scope
from veilstat_schemas.analysis import AnalysisRequest, AnalysisResult


def describe(request: AnalysisRequest[Any], result: AnalysisResult) -> Report:
    """By the kind's own module in `kinds`, or else from the result's fields."""
    kind = kind_of(request)
    own = f"veilstat.reports.kinds.{kind.name}"
    module = import_module(own if find_spec(own) else "veilstat.reports.generic")
    report: Report = with_scope(module.describe(request, result), request)
    return replace(report, request=request, labels=[*labels_in(request), *report.labels])
