"""Titles and names as they are stored, and searching them in any letter case."""

import re
import unicodedata

import sqlalchemy as sa

# PostgreSQL refuses NUL, and a title is one line.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def searchable(text: str) -> dict[str, str]:
    """The columns `text` and `folded` of a row."""
    return {"text": _CONTROLS.sub(" ", text), "folded": _folded(text)}


def matches(folded: sa.ColumnElement[str], search: str) -> sa.ColumnElement[bool]:
    return folded.contains(_folded(search), autoescape=True)


def _folded(text: str) -> str:
    """SQL's `lower` knows only A to Z in SQLite, and in PostgreSQL's C locale."""
    return unicodedata.normalize("NFKC", _CONTROLS.sub(" ", text)).casefold()
