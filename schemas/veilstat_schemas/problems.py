"""Errors, as RFC 9457 problem details."""

from veilstat_schemas.base import Output


class FieldProblem(Output):
    pointer: str
    """A JSON pointer into the request body, or a parameter's name."""
    code: str
    detail: str
    remedy: str


class Problem(Output):
    """What went wrong and what to do about it. It never repeats a respondent's value."""

    type: str = "about:blank"
    title: str
    status: int
    code: str
    """Stable: programs may branch on it."""
    detail: str
    remedy: str
    errors: list[FieldProblem]
    """One entry for each field at fault."""
