"""JSON text to a validated request, with a pointer and a remedy for each field at fault."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from veilstat.analyses.remedies import explain
from veilstat.errors import InputError, InvalidFieldsError, VeilstatError
from veilstat_schemas.base import json_pointer
from veilstat_schemas.problems import FieldProblem

ModelT = TypeVar("ModelT", bound=BaseModel)

_MOST_FAULTS = 20


def read_json(body: bytes) -> Any:
    """Parse JSON. A repeated key is refused, as keeping only its last value would lose data."""
    repeats: dict[int, str] = {}
    # Held, so that the id of one that a later repeat replaces is not used again.
    held = []

    def build(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        built = dict(pairs)
        if len(built) < len(pairs):
            repeats[id(built)] = Counter(key for key, _ in pairs).most_common(1)[0][0]
            held.append(built)
        return built

    try:
        text = body.decode(json.detect_encoding(body))
        document = json.loads(text, object_pairs_hook=build)
        if "\\ud" in text or "\\uD" in text:
            # JSON can spell half of a surrogate pair, which could never be written out again.
            json.dumps(document, ensure_ascii=False).encode()
        pointer = next(_repeated_keys(document, repeats, "")) if repeats else None
    except json.JSONDecodeError as error:
        raise _not_json(f"{error.msg}: line {error.lineno}, column {error.colno}.") from None
    except RecursionError:
        raise _not_json("It is nested too deeply.") from None
    except ValueError:
        raise _not_json("It is not UTF-8, or holds a number of thousands of digits.") from None
    if pointer:
        raise InputError(
            "repeated_key",
            "This key stands twice in its object.",
            "Send it once. For a profile, add its counts together.",
            pointer,
        )
    return document


def validate(model: type[ModelT], document: Any, context: str | None = None) -> ModelT:
    try:
        return model.model_validate(document, context=context)
    except ValidationError as error:
        raise invalid_fields(error.errors(include_input=False), document, model) from None


def follow(document: Any, pointer: str) -> Any:
    """The part of a request that the pointer of one of its inputs leads to."""
    for step in pointer.split("/")[1:]:
        document = document[int(step) if isinstance(document, list) else step]
    return document


def invalid_fields(
    errors: Iterable[Mapping[str, Any]], document: Any, model: type[BaseModel] | None = None
) -> InvalidFieldsError:
    """Pydantic's errors as ours: one for each field, and none that repeats what was sent."""
    faults: dict[str, FieldProblem] = {}
    for error in errors:
        ours = error.get("ctx", {})
        missing = error["type"] == "missing" and not ours
        path = [*_path(error["loc"], document, missing), *ours.get("at", ())]
        pointer = json_pointer(*path)
        if pointer not in faults:
            own = "remedy" in ours and (ours["message"], ours["remedy"])
            detail, remedy = own or explain(error, tuple(path), model, document)
            faults[pointer] = FieldProblem(
                pointer=pointer, code=error["type"], detail=detail, remedy=remedy
            )
        if len(faults) == _MOST_FAULTS:
            break
    # Each branch of a union complains, and those that got furthest know best.
    deepest = [f for p, f in faults.items() if not any(q.startswith(p + "/") for q in faults)]
    # A field in the wrong place is the cause of its absence from the right one.
    return InvalidFieldsError(sorted(deepest, key=lambda fault: fault.code != "extra_forbidden"))


def _path(location: Sequence[str | int], document: Any, missing: bool) -> Iterator[str | int]:
    """The steps of a location that lead through the document, without the names of unions."""
    for step in location[:-1] if missing else location:
        in_list = isinstance(document, list) and isinstance(step, int)
        if in_list or (isinstance(document, dict) and step in document):
            document = document[step]
            yield step
    if missing:
        yield location[-1]


def _repeated_keys(document: Any, repeats: Mapping[int, str], pointer: str) -> Iterator[str]:
    if id(document) in repeats:
        yield pointer + json_pointer(repeats[id(document)])
    for key, value in document.items() if isinstance(document, dict) else enumerate(document):
        if isinstance(value, dict | list):
            yield from _repeated_keys(value, repeats, pointer + json_pointer(key))


def _not_json(cause: str) -> VeilstatError:
    return VeilstatError(
        "invalid_json", f"The body is not JSON. {cause}", "Send one JSON object, in UTF-8."
    )
