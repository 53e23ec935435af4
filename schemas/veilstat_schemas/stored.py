"""Reading a stored request, which only the release that took it has to have found valid."""

from functools import cache
from typing import Any, TypeVar, cast

from pydantic import BaseModel
from pydantic_core import SchemaValidator

ModelT = TypeVar("ModelT", bound=BaseModel)

_LIMITS = {"ge", "gt", "le", "lt", "min_length", "max_length", "pattern"}
_CHECKS = ("function-after", "function-before")


def read_stored(model: type[ModelT], document: str) -> ModelT:
    """By the fields' types alone: no validator runs, no limit holds, and unknown fields go."""
    return cast(ModelT, _reader(model).validate_json(document, extra="ignore"))


@cache
def _reader(model: type[BaseModel]) -> SchemaValidator:
    model.model_rebuild()
    return SchemaValidator(_unchecked(model.__pydantic_core_schema__), _use_prebuilt=False)


def _unchecked(schema: Any) -> Any:
    if isinstance(schema, list | tuple):
        return type(schema)(map(_unchecked, schema))
    if not isinstance(schema, dict):
        return schema
    if not isinstance(kind := schema.get("type"), str):
        return {name: _unchecked(each) for name, each in schema.items()}
    if kind in _CHECKS:
        return _unchecked(schema["schema"]) | {
            name: schema[name] for name in schema.keys() & {"ref"}
        }
    return {
        name: each if name in ("default", "metadata") else _unchecked(each)
        for name, each in schema.items()
        if name not in _LIMITS
    }
