"""What survey platforms push, one response at a time, and the table that the responses make."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from veilstat.errors import InputError
from veilstat.tables.packed import PackedTable, pack_columns
from veilstat_schemas.base import json_pointer
from veilstat_schemas.data import Cell
from veilstat_schemas.feeds import FeedMapping

_ABSENT = object()


def read_push(mapping: FeedMapping, push: Any) -> tuple[str, str, list[str]]:
    """The response's id, its mapped cells as JSON, and the columns that it lacks."""
    response_id = _find(push, mapping.id_field) if isinstance(push, dict) else _ABSENT
    if not isinstance(response_id, str | int) or not str(response_id).strip():
        raise InputError(
            "no_response_id",
            f'The push has no response id in "{mapping.id_field}".',
            "Send one response as an object or a form, with its id in that field.",
            json_pointer(mapping.id_field),
        )
    cells: list[str | None] = []
    absent = []
    for name, column in mapping.columns.items():
        value = _find(push, column.field)
        if isinstance(value, dict | list):
            raise InputError(
                "invalid_cell",
                f'The field "{column.field}" holds several values.',
                "Map only fields that hold one answer.",
                json_pointer(column.field),
            )
        if value is _ABSENT:
            absent.append(name)
        cells.append(None if value is _ABSENT else _as_text(value))
    return str(response_id).strip(), json.dumps(cells, separators=(",", ":")), absent


def pack_responses(
    mapping: FeedMapping, rows: Sequence[str], wanted: Collection[str]
) -> PackedTable:
    """The wanted columns of a feed, from each response's cells as `read_push` gave them."""
    responses = json.loads(f"[{','.join(rows)}]")
    return pack_columns(
        {
            name: _decoded([response[place] for response in responses], column.codes)
            for place, (name, column) in enumerate(mapping.columns.items())
            if name in wanted
        }
    )


def _find(push: dict[str, Any], field: str) -> Any:
    """LimeSurvey puts the answers under `response`, beside the participant's details."""
    answers = push.get("response")
    if isinstance(answers, dict) and field in answers:
        return answers[field]
    return push.get(f"response[{field}]", push.get(field, _ABSENT))


def _as_text(value: Cell) -> str | None:
    """A form has only text, and a JSON push of the same response must mean the same."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = "" if value is None else value if isinstance(value, str) else json.dumps(value)
    return text.strip().encode(errors="replace").decode() or None


def _decoded(cells: list[str | None], codes: Mapping[str, Cell] | None) -> list[str | None]:
    if codes is None:
        return cells
    meanings = {code.strip().casefold(): _as_text(meaning) for code, meaning in codes.items()}
    return [cell and meanings.get(cell.casefold(), f"uncoded: {cell}") for cell in cells]
