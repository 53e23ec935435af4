"""A few words on what a request is about.

They come from the request as JSON, by the fields' names, so that a new kind and a request of an
earlier release get them too. Only the names of columns and designs and the sample's size are
used: a code in `where` or a mapping could be a respondent's value.
"""

from collections.abc import Mapping
from typing import Any

from veilstat.analyses.registry import Kind

_SUBJECTS = (
    "response",
    "variable",
    "count",
    "outcome",
    "questions",
    "variables",
    "tables",
    "names",
)
_QUALIFIERS = {"predictors": "on", "by": "by"}
_MOST_NAMES = 4
_LONGEST_NAME = 60
_LONGEST = 150


def title_of(kind: Kind, request: Mapping[str, Any]) -> str:
    """The request's own, or else one such as "Regression: cheated on age, sex"."""
    if own := (request.get("title") or "").strip():
        return own
    about = _variables(request) or _survey(request)
    return _shortened(f"{kind.title}: {about}" if about else kind.title, _LONGEST)


def _variables(request: Mapping[str, Any]) -> str:
    subject = next(filter(None, (_listed(request.get(field)) for field in _SUBJECTS)), "")
    for field, word in _QUALIFIERS.items():
        if subject and (names := _listed(request.get(field))):
            subject += f" {word} {names}"
    return subject


def _survey(request: Mapping[str, Any]) -> str:
    """For a request that names no variable: its design and size."""
    design, parts = request.get("design"), []
    if isinstance(design, dict) and "type" in design:
        parts.append(f"{design['type'].replace('_', ' ')} design")
    size = _total(request["counts"]) if request.get("counts") else request.get("n")
    if isinstance(size, int | float):
        parts.append(f"n = {size:,.0f}")
    return ", ".join(parts)


def _total(counts: Any) -> float:
    if isinstance(counts, int | float):
        return counts
    return sum(map(_total, counts.values())) if isinstance(counts, dict) else 0


def _listed(field: Any) -> str:
    names = list(dict.fromkeys(_names(field)))
    shown = ", ".join(_shortened(name, _LONGEST_NAME) for name in names[:_MOST_NAMES])
    return shown if len(names) <= _MOST_NAMES else f"{shown} and {len(names) - _MOST_NAMES} more"


def _names(field: Any) -> list[str]:
    if isinstance(field, list):
        return [name for each in field for name in _names(each)]
    if isinstance(field, dict):
        return _names(field.get("column") or field.get("name") or field.get("questions"))
    return [field] if isinstance(field, str) else []


def _shortened(text: str, length: int) -> str:
    """The middle goes, because a long question often ends with its subject."""
    if len(text) <= length:
        return text
    start = length // 3
    return f"{text[:start].rstrip()}…{text[start + 1 - length :].lstrip()}"
