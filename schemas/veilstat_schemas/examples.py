"""The examples that the service offers."""

from typing import Any

from veilstat_schemas.base import Output


class Example(Output):
    kind: str
    request: dict[str, Any]
    """Each `dataset_id` in it is one of `files`. Upload that file, and put its id there."""
    files: list[str]
    """Each is at `/v1/examples/{name}`."""


class ExampleList(Output):
    items: list[Example]
    """One for each kind of analysis."""
