"""What to do about a field that pydantic refuses, found from the request's own models."""

from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import cache
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel

from veilstat.tables.names import listed
from veilstat_schemas.base import json_pointer

Model = type[BaseModel]
Path = tuple[str | int, ...]

_ANY = "*"
"""In a path, any key of an object or any place in a list."""
_MOST_PLACES = 3
_REMEDIES = {
    "missing": "Add this field.",
    "extra_forbidden": "Check its spelling against the API docs, or leave it out.",
    "finite_number": "Send a finite number.",
    "union_tag_not_found": "Add the field `type`, which says which kind this is.",
    "union_tag_invalid": "Send one of those as `type`.",
    "literal_error": "Send one of those, spelled just so.",
    "too_long": "Send fewer items.",
    "too_short": "Send more items.",
    "string_type": "Send a text, in quotes.",
    "string_too_short": "Send a text that is not empty.",
    "string_too_long": "Send a shorter text.",
    "list_type": "Send a list, in square brackets, even for one item.",
    "bool_type": "Send true or false, with no quotes.",
    "float_type": "Send a number, with no quotes.",
    **dict.fromkeys(["int_type", "int_from_float"], "Send a whole number, with no quotes."),
    **dict.fromkeys(
        ["dict_type", "model_type", "model_attributes_type"], 'Send an object: {"key": value}.'
    ),
    **dict.fromkeys(["greater_than", "greater_than_equal"], "Send a larger number."),
    **dict.fromkeys(["less_than", "less_than_equal"], "Send a smaller number."),
}
# What other packages, or a first guess, call our fields.
_OTHER_NAMES = {
    "where": ["filter", "filters", "subset"],
    "derive": ["mutate", "compute", "transform"],
    "dataset_id": ["dataset", "data_id", "id", "file"],
    "mapping": ["coding", "codes"],
    "predictors": ["covariates", "formula"],
    "covariates": ["predictors"],
    "response": ["outcome", "answer", "question"],
    "clusters": ["psu"],
    "by": ["group", "groups", "subgroups"],
    "level": ["confidence", "conf_level"],
}


def explain(
    error: Mapping[str, Any], path: Path, model: Model | None, document: Any
) -> tuple[str, str]:
    """The cause and the remedy of an error at `path` in a `document` of that `model`."""
    kind, detail = error["type"], error["msg"].removesuffix(".") + "."
    remedy = _REMEDIES.get(kind, "Correct it as the detail says. The API docs describe the field.")
    if model and kind == "extra_forbidden":
        return "There is no such field here.", _where_it_belongs(model, path, document)
    if kind in ("model_type", "model_attributes_type"):
        detail = "This must be an object."
    fields = _fields_at(model, path, document) if model else []
    if fields and kind in ("model_type", "missing") and "type" not in fields:
        verb = "Add" if kind == "missing" else "Send"
        remedy = f"{verb} an object, with fields from {listed(fields, mark='`')}."
        if "dataset_id" in fields:
            remedy = f'{verb} an object such as {{"dataset_id": "..."}}.'
    return detail, remedy


def _where_it_belongs(model: Model, path: Path, document: Any) -> str:
    name, siblings = str(path[-1]), _fields_at(model, path[:-1], document)
    homes = [at for at, each in _models(model) if name in each.model_fields]
    elsewhere = [at for at in dict.fromkeys(homes) if not _is_at(path[:-1], at)]
    meant = [field for field in siblings if name in _OTHER_NAMES.get(field, ())]
    if elsewhere and not meant:
        return f"Move it to {_places(elsewhere, name, path)}."
    if not homes:
        meant += get_close_matches(name[:60].casefold(), siblings, 1, 0.7)
    if meant:
        return f"Write `{meant[0]}` if that was meant."
    inner = {field: at for at, each in reversed(_models(model)) for field in each.model_fields}
    near = [field for field in inner if name in _OTHER_NAMES.get(field, ())]
    near += [] if homes else get_close_matches(name[:60].casefold(), inner, 1, 0.8)
    if near:
        return f"Write {_places([inner[near[0]]], near[0], path)} if that was meant."
    return f"Leave it out. The fields here are {listed(siblings, 40, '`')}."


def _places(homes: Sequence[Path], name: str, path: Path) -> str:
    """The nearest of them to `path`, as pointers."""

    def shared(home: Path) -> int:
        return max(n for n in range(len(home) + 1) if _is_at(path[:n], home[:n]))

    def distance(home: Path) -> int:
        return len(home) - 2 * shared(home)

    least = min(map(distance, homes))
    nearest = [home for home in homes if distance(home) == least][:_MOST_PLACES]
    return " or ".join(json_pointer(*path[: shared(x)], *x[shared(x) :], name) for x in nearest)


def _fields_at(model: Model, path: Path, document: Any) -> list[str]:
    """Those of the object at `path`. Of a design, those of its `type`."""
    models = [each for at, each in _models(model) if _is_at(path, at)]
    try:
        for step in path:
            document = document[step]
        if isinstance(document, dict):
            models = [each for each in models if document["type"] in _types(each)] or models
    except (LookupError, TypeError):
        pass
    return list(dict.fromkeys(field for each in models for field in each.model_fields))


def _types(model: Model) -> tuple[str, ...]:
    return get_args(model.model_fields["type"].annotation) if "type" in model.model_fields else ()


def _is_at(path: Path, pattern: Path) -> bool:
    return len(path) == len(pattern) and all(
        y in (x, _ANY) for x, y in zip(path, pattern, strict=True)
    )


@cache
def _models(model: Model) -> list[tuple[Path, Model]]:
    """Every model within a request and where it stands, the outermost first."""
    return sorted(dict.fromkeys(_within(model, (), ())), key=lambda each: len(each[0]))


def _within(kind: Any, path: Path, outer: tuple[Model, ...]) -> Iterator[tuple[Path, Model]]:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is None and isinstance(kind, type) and issubclass(kind, BaseModel):
        yield path, kind
        for name, field in () if kind in outer else kind.model_fields.items():
            yield from _within(field.annotation, (*path, name), (*outer, kind))
    elif origin in (list, dict):
        yield from _within(arguments[-1], (*path, _ANY), outer)
    elif origin is not Literal:
        for each in arguments[:1] if origin is Annotated else arguments:
            yield from _within(each, path, outer)
