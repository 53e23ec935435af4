"""In Python, a data frame or a file that stands in a request in the place of a `dataset_id`."""

import os
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import ValidationInfo, ValidatorFunctionWrapHandler, WrapValidator

from veilstat_schemas.base import Name, refuse

FROM_PYTHON = "from Python"
"""The validation context in which a text is a path, and a mapping may hold columns.

Without it nothing that JSON can spell is attached, so no request over HTTP can name a file.
"""

_JSON = (dict, list, str, int, float, type(None))
_SOURCES = ("table", "dataset_id", "columns", "stack")


class Attached(str):
    """A `dataset_id` that carries its table. Only the text is ever printed or serialised."""

    table: Any


def _kept_if_attached(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    return value if isinstance(value, Attached) else validate(value)


DatasetId = Annotated[Name, WrapValidator(_kept_if_attached)]


def attach(given: Any, info: ValidationInfo) -> Any:
    """The fields of a `Data`, from a table, or from fields that have one under "table"."""
    from_python = info.context == FROM_PYTHON
    if not isinstance(given, Mapping) or (from_python and _holds_columns(given)):
        fields, table = {}, given
    elif "table" in given:
        fields = dict(given)
        table = fields.pop("table")
    else:
        return given
    if isinstance(table, _JSON) and not from_python:
        return given
    if any(fields.get(source) is not None for source in _SOURCES):
        message = "`table` stands in the place of `dataset_id`, `columns` and `stack`."
        refuse("data_source", message, "Give one and leave out the others.")
    is_path = isinstance(table, str | os.PathLike)
    attached = Attached(os.fsdecode(table) if is_path else f"table {id(table):x}")
    attached.table = table
    return fields | {"dataset_id": attached}


def _holds_columns(mapping: Mapping[Any, Any]) -> bool:
    """Also where a column is called like a field, such as "table"."""
    sources = [mapping[name] for name in _SOURCES if name in mapping]
    return all(map(_is_column, sources or mapping.values()))


def _is_column(cells: Any) -> bool:
    if isinstance(cells, list | tuple | range):
        return not (cells and isinstance(cells[0], Mapping))
    return hasattr(cells, "__array__") and not hasattr(type(cells), "columns")
