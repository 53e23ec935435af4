"""A request's body made ready to store: validated, and parted from its respondent data."""

import json
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json

from veilstat.analyses.parsing import follow, read_json, validate
from veilstat.analyses.registry import KINDS, Kind
from veilstat.analyses.titles import title_of
from veilstat.errors import InputError, InvalidFieldsError
from veilstat.store.ids import digest
from veilstat.tables.names import Names
from veilstat.tables.needs import needed_by
from veilstat_schemas.analysis import AnalysisRequest, Input
from veilstat_schemas.jobs import BatchRequest


@dataclass(frozen=True)
class Prepared:
    kind: Kind
    request: AnalysisRequest[Any]
    text: str
    """The request as JSON. Like `request`, it has an empty list for each inline column."""
    inline: dict[str, tuple[int, dict[str, bytes]]]
    """By an input's pointer: its rows, and the packed columns that the analysis uses."""
    title: str
    at: str = ""
    """Where the request stands in the body."""


def prepare(kind: Kind | None, body: bytes, path: str | None) -> tuple[list[Prepared], str | None]:
    """The request of that kind, or else those of a batch. With the route's `path`, a fingerprint.

    That is what a retry must repeat: the same JSON, however it is spaced. Jobs store it, so the
    way that it is made cannot change.
    """
    document = read_json(body)
    fingerprint = path and digest(path + json.dumps(document, sort_keys=True))
    return [_prepare(kind, document, "")] if kind else _prepare_batch(document), fingerprint


def located(error: InputError, at: str) -> InputError:
    """The error of a request that stands at `at` in the body."""
    faults = [f.model_copy(update={"pointer": at + f.pointer}) for f in error.fields()]
    return InvalidFieldsError(faults) if faults else error


def _prepare_batch(document: Any) -> list[Prepared]:
    kinds = {name: kind for name, kind in KINDS.items() if kind.parent is None}
    prepared = []
    for place, item in enumerate(validate(BatchRequest, document).jobs):
        if item.kind not in kinds:
            remedy = f"Use one of {', '.join(kinds)}."
            raise InputError("unknown_kind", "No such kind.", remedy, f"/jobs/{place}/kind")
        at = f"/jobs/{place}/request"
        try:
            prepared.append(_prepare(kinds[item.kind], item.request, at))
        except InputError as error:
            raise located(error, at) from None
    return prepared


def _prepare(kind: Kind, document: Any, at: str) -> Prepared:
    request = validate(kind.request, document)
    inline = {}
    for source in request.inputs():
        if source.data.columns is not None:
            inline[source.pointer] = _pack(source, source.data.columns)
            emptied: dict[str, list[Any]] = {name: [] for name in source.data.columns}
            follow(document, source.pointer)["columns"] = emptied
    if inline:
        request = validate(kind.request, document)
    return Prepared(kind, request, to_json(document).decode(), inline, title_of(kind, document), at)


def _pack(source: Input, columns: dict[str, Any]) -> tuple[int, dict[str, bytes]]:
    from veilstat.tables.packed import pack_cells

    return pack_cells({name: columns[name] for name in needed_by(source, [Names(columns)])[0]})
