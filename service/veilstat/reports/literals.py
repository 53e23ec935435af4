"""JSON values as source code, in which any text stays text."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

R_VERBATIM = 'verbatim <- function(lines) structure(paste(lines, collapse = ""), class = "json")'
R_TO_JSON = 'auto_unbox = TRUE, null = "null", digits = NA, json_verbatim = TRUE'
"""The function that `in_r` may call, and the options of `toJSON` that it needs."""

_WIDTH = 88
_R_NAME = re.compile(r"[a-z][a-z_]*")
_R_RESERVED = ("if", "else", "repeat", "while", "function", "for", "in", "next", "break")


@dataclass(frozen=True)
class Code:
    """An expression, which is written as it is."""

    text: str


@dataclass(frozen=True)
class Bracketed:
    """Values between brackets, each after its prefix, such as a key."""

    opening: str
    items: Sequence[tuple[str, Any]]
    closing: str


Language = Callable[[Any], str | Bracketed]
"""Writes the outermost level of a value."""


def written(value: Any, language: Language, indent: int = 0, prefix: str = "") -> str:
    """On one line if it fits. Else an item a line, or lines full of them if they are numbers."""
    form = _form(value, language)
    if isinstance(form, str):
        return prefix + form
    items = [written(each, language, indent + 2, key) for key, each in form.items]
    line = prefix + form.opening + ", ".join(items) + form.closing
    if not items or (indent + len(line) < _WIDTH and "\n" not in line):
        return line
    are_numbers = all(isinstance(each, int | float) for _, each in form.items)
    lines = items[:1]
    for item in items[1:]:
        if are_numbers and indent + len(lines[-1]) + len(item) + 5 <= _WIDTH:
            lines[-1] += f", {item}"
        else:
            lines.append(item)
    margin = "\n" + " " * indent
    return f"{prefix}{form.opening}{margin}  {f',{margin}  '.join(lines)}{margin}{form.closing}"


def _form(value: Any, language: Language) -> str | Bracketed:
    if isinstance(value, Code):
        return value.text
    if isinstance(value, Bracketed):
        return value
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e15
    return language(int(value) if is_whole else value)


def _quoted(text: str, escape: Callable[[str], str]) -> str:
    """A page would lose the characters that do not print, so they are escaped."""
    text = text.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + "".join(c if c.isprintable() else escape(c) for c in text) + '"'


def _containers(value: list[Any] | dict[str, Any], language: Language) -> Bracketed:
    if isinstance(value, list):
        return Bracketed("[", [("", each) for each in value], "]")
    return Bracketed("{", [(f"{language(key)}: ", each) for key, each in value.items()], "}")


def in_json(value: Any) -> str | Bracketed:
    if isinstance(value, list | dict):
        return _containers(value, in_json)
    if isinstance(value, str):
        return _quoted(value, lambda c: json.dumps(c)[1:-1] if c != "\x7f" else "\\u007f")
    return json.dumps(value)


def in_python(value: Any) -> str | Bracketed:
    if isinstance(value, list | dict):
        return _containers(value, in_python)
    if isinstance(value, str):
        return _quoted(value, lambda c: repr(c)[1:-1])
    return repr(value)


def in_r(value: Any) -> str | Bracketed:
    """For jsonlite with `auto_unbox`: an array is always a list, however short."""
    if isinstance(value, list):
        return Bracketed("list(", [("", each) for each in value], ")")
    if isinstance(value, dict):
        if value and all(key.isascii() for key in value):
            return Bracketed("list(", [(f"{_r_name(k)} = ", v) for k, v in value.items()], ")")
        # An argument's name holds only what the session's locale can.
        keys = Bracketed("as.character(c(", [("", key) for key in value], "))")
        return Bracketed("setNames(", [("", list(value.values())), ("", keys)], ")")
    if isinstance(value, str):
        return _quoted(value, lambda c: f"\\U{{{ord(c):x}}}")
    if value is None or isinstance(value, bool):
        return {None: "NULL", True: "TRUE", False: "FALSE"}[value]
    # jsonlite writes 15 digits at most, and a seed has 16.
    is_short = abs(value) < 1e15 and float(f"{value:.15g}") == value
    return repr(value) if is_short else f'verbatim("{value!r}")'


def _r_name(key: str) -> str:
    return key if _R_NAME.fullmatch(key) and key not in _R_RESERVED else str(in_r(key))
