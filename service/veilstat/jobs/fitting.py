"""A job's work, as it runs in a child process."""

from collections.abc import Mapping

from pydantic_core import from_json

from veilstat.analyses.context import Parts
from veilstat.analyses.execution import execute
from veilstat.analyses.parsing import validate
from veilstat.analyses.registry import KINDS
from veilstat.jobs.child import report_progress


def fit(
    kind: str, request: str, columns: Mapping[str, Mapping[str, bytes]], parent: Parts
) -> tuple[str, Parts]:
    """The result as JSON, and the row-level output."""
    parsed = validate(KINDS[kind].request, from_json(request))
    outcome = execute(parsed, columns, parent, report_progress)
    return outcome.result.model_dump_json(), outcome.parts
