"""JSON: a list of records, one record a line, a list for each column, or counts by profile."""

import json
import re
from collections.abc import Iterator
from typing import Any

from veilstat.errors import InputError
from veilstat.tables import arrow
from veilstat.tables.cells import distinct_texts
from veilstat.tables.column import cell_name
from veilstat.tables.files.raw import Header, RawColumn, RawTable, no_table
from veilstat.tables.limits import MAX_OBJECT_CELLS, check_shape

_SPACE = re.compile(r"\s*")
_WRAPPERS = ("responses", "results", "value", "data", "records", "rows", "columns", "counts")

Columns = dict[str, list[Any]]


def is_json(text: bytes) -> bool:
    """A CSV's first name may be in brackets too: "[id],age".

    A comment or a code fence above JSON makes it invalid, and the error should say that it is JSON.
    """
    return bool(re.match(rb'\s*+((//|```).*\s*+)?(\{\s*["}]|\[\s*([\[{\]"]|-?\d+\s*,))', text))


def read_json(text: bytes) -> RawTable:
    try:
        documents = list(_documents(text.decode()))
        named = _columns(documents[0] if len(documents) == 1 else documents)
        columns = [_column(cells) for _, cells in named]
    except json.JSONDecodeError as error:
        raise InputError(
            "damaged_file",
            f"The JSON is cut short or invalid at line {error.lineno:,}, column {error.colno:,}.",
            "Export it again, with no comments, code fence or comma before a closing bracket.",
        ) from None
    except (RecursionError, ValueError):
        raise _no_shape() from None
    return RawTable("json", Header([name for name, _ in named]), columns)


def _documents(text: str) -> Iterator[Any]:
    decoder = json.JSONDecoder(object_pairs_hook=_unique, strict=False)
    end = 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        document, end = decoder.raw_decode(text, space.end())
        yield document


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise InputError(
            "repeated_key",
            "An object in the JSON has the same key twice, so one of its values would be lost.",
            "Give each column, or each profile, one key.",
        )
    return fields


def _columns(document: Any) -> list[tuple[str, list[Any]]]:
    """Raises ValueError if the document is no table."""
    if not document:
        raise no_table()
    if isinstance(document, dict):
        return _from_object(document)
    if all(isinstance(row, dict) for row in document):
        return list(_from_records(document).items())
    if all(isinstance(row, list) for row in document) and _is_names(document[0]):
        check_shape(len(document) - 1, len(document[0]), MAX_OBJECT_CELLS)
        return [(name, cells) for name, *cells in zip(*document, strict=True)]
    raise ValueError


def _from_object(fields: dict[str, Any]) -> list[tuple[str, list[Any]]]:
    values = list(fields.values())
    if _is_names(fields.get("columns")) and _is_nested(fields.get("data")):
        return _columns([fields["columns"], *fields["data"]])
    if all(isinstance(cells, list) and not _is_nested(cells) for cells in values):
        if len(set(map(len, values))) > 1:
            raise InputError(
                "unequal_columns",
                "The lists in the JSON differ in length.",
                "Give every column one value for each row, with null where it is missing.",
            )
        check_shape(len(values[0]), len(values), MAX_OBJECT_CELLS)
        return list(fields.items())
    if all(profile.isdigit() and isinstance(n, int | float) for profile, n in fields.items()):
        return [("profile", list(fields)), ("count", values)]
    # pandas keys each column's cells by row number.
    by_row = all(isinstance(cells, dict) and all(map(str.isdigit, cells)) for cells in values)
    if by_row and "counts" not in fields:
        rows = dict.fromkeys(row for cells in values for row in cells)
        check_shape(len(rows), len(values), MAX_OBJECT_CELLS)
        return [(name, [cells.get(row) for row in rows]) for name, cells in fields.items()]
    lists = [
        name for name, value in fields.items() if isinstance(value, list) and _is_nested(value)
    ]
    wrappers = [name for name in _WRAPPERS if isinstance(fields.get(name), list | dict)]
    if len(lists) == 1 or len(wrappers) == 1:
        return _columns(fields[(wrappers if len(wrappers) == 1 else lists)[0]])
    raise ValueError


def _from_records(records: list[dict[str, Any]]) -> Columns:
    """A nested field is named by its path, as in "group/question"."""
    names = dict.fromkeys(name for record in records for name in record)
    check_shape(len(records), len(names), MAX_OBJECT_CELLS)
    columns: Columns = {}
    for name in names:
        cells = [record.get(name) for record in records]
        types = set(map(type, cells))
        if dict in types and types <= {dict, type(None)}:
            inner = _from_records([cell or {} for cell in cells])
            columns |= {f"{name}/{field}": nested for field, nested in inner.items()}
        else:
            columns[name] = cells
        check_shape(len(records), len(columns), MAX_OBJECT_CELLS)
    return columns


def _column(cells: list[Any]) -> RawColumn:
    if {list, dict} & set(map(type, cells)):
        cells = [_flattened(cell) for cell in cells]
    return arrow.spread(*distinct_texts(cells))


def _flattened(cell: Any) -> Any:
    """Several choices become one text, as they are in a platform's CSV."""
    if isinstance(cell, list):
        return " | ".join(map(cell_name, map(_flattened, cell)))
    return json.dumps(cell) if isinstance(cell, dict) else cell


def _is_names(cells: object) -> bool:
    return isinstance(cells, list) and all(isinstance(cell, str) for cell in cells)


def _is_nested(cells: object) -> bool:
    return isinstance(cells, list) and bool(cells) and isinstance(cells[0], list | dict)


def _no_shape() -> InputError:
    return InputError(
        "not_a_table",
        "The JSON does not hold a table.",
        'Send a list of records, [{"age": 31}, ...], or lists by column, {"age": [31, ...]}.',
    )
