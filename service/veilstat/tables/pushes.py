"""What survey platforms push, one response at a time, and the table that the responses make."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from urllib.parse import parse_qsl

from veilstat.errors import InputError
from veilstat.tables.packed import PackedTable, pack_columns
from veilstat_schemas.base import json_pointer
from veilstat_schemas.codes import Cell
from veilstat_schemas.feeds import FeedMapping

_ABSENT = object()
_UNDECODED = re.compile("[\ud800-\udfff]")


def read_push(
    mapping: FeedMapping, body: bytes | list[tuple[str, str]], query: bytes
) -> tuple[str, str, list[str]]:
    """The response's id, its mapped cells as JSON, and the columns that it lacks.

    A fault in a field that is not mapped is no reason to lose the response.
    """
    # Qualtrics puts a form's parameters in the address.
    in_address = {name: value for name, value in _parse(query).items() if name != "token"}
    push = in_address | (_parse(body) if isinstance(body, bytes) else _gathered(body))
    found = {name: _find(push, column.field) for name, column in mapping.columns.items()}
    response_id = _cell(_find(push, mapping.id_field), mapping.id_field)
    if response_id is None:
        raise InputError(
            "no_response_id",
            f'The push has no response id in "{mapping.id_field}".',
            "Send one response as an object or a form, with its id in that field. If the "
            "platform sends only the fields that you list, as Kobo can, list this one too.",
            json_pointer(mapping.id_field),
        )
    # LimeSurvey numbers the responses of each survey from 1.
    is_limesurvey = mapping.platform == "limesurvey" or mapping.id_field == "respondId"
    if is_limesurvey and (survey := _cell(push.get("survey"), "survey")):
        response_id = f"{survey} {response_id}"
    cells = [_cell(value, mapping.columns[name].field) for name, value in found.items()]
    absent = [name for name, value in found.items() if value is _ABSENT]
    return response_id, json.dumps(cells, separators=(",", ":")), absent


def pack_responses(mapping: FeedMapping, rows: Sequence[str]) -> PackedTable:
    """A feed's table, from each response's cells as `read_push` gave them."""
    responses = json.loads(f"[{','.join(rows)}]")
    return pack_columns(
        {
            name: _decoded([response[place] for response in responses], column.codes)
            for place, (name, column) in enumerate(mapping.columns.items())
        }
    )


def _parse(body: bytes) -> dict[str, Any]:
    """JSON or a form, told by the content: some senders label their JSON as a form."""
    text = body.decode("utf-8-sig", "surrogateescape").strip()
    try:
        if text.startswith("{"):
            return dict(json.loads(text, object_pairs_hook=_gathered))
        return _gathered(parse_qsl(text, True, errors="surrogateescape", max_num_fields=10_000))
    except (ValueError, RecursionError):
        raise InputError(
            "invalid_push",
            "The push is neither a JSON object nor a form of up to 10,000 fields.",
            "Send one response, whole.",
        ) from None


def _gathered(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A field that is repeated with another value becomes a list, as which it can be refused."""
    fields: dict[str, Any] = {}
    for name, value in pairs:
        fields[name] = value if fields.get(name, value) == value else [value]
    return fields


def _cell(value: Any, field: str) -> str | None:
    if value is _ABSENT:
        return None
    if isinstance(value, dict | list) or _UNDECODED.search(str(value)):
        raise InputError(
            "invalid_cell",
            f'The field "{field}" holds several values, or text that is not UTF-8.',
            "Map only fields that hold one answer, and send them in UTF-8.",
            json_pointer(field),
        )
    return _as_text(value)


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
    return text.strip() or None


def _decoded(cells: list[str | None], codes: Mapping[str, Cell] | None) -> list[str | None]:
    if codes is None:
        return cells
    meanings = {code.strip().casefold(): _as_text(meaning) for code, meaning in codes.items()}
    return [cell and meanings.get(cell.casefold(), f"uncoded: {cell}") for cell in cells]
