"""A request as a report may show it: with files in place of all that is not for its readers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from veilstat.reports.document import MOST_ROWS
from veilstat.reports.origin import Origin
from veilstat_schemas.analysis import AnalysisRequest, AnalysisResult
from veilstat_schemas.base import json_pointer
from veilstat_schemas.data import Data, StackedDataset

Place = tuple[str | int, ...]

# A callback's address may hold a token, and none of these bears on the numbers.
_LEFT_OUT = ("callback_url", "timeout_seconds", "title")
_MOST_VALUES = 300
_FILE_NAME = re.compile(r"\w[^/\\]{0,99}")
_PLAIN_CODE = re.compile(
    r"-?(\d\d?|9+\d|8{3,}|7{3,})|\D{1,3}|refused|missing|unknown|no answer|don.?t know|"
    r"prefer not to (say|answer)",
    re.IGNORECASE,
)
_LONGEST_OPTION = 30


@dataclass(frozen=True)
class DataFile:
    name: str
    dataset_id: str | None
    """If a server holds it."""


@dataclass(frozen=True)
class JsonFile:
    name: str
    pointer: str
    """Of the field whose value it holds."""
    reason: str


class Shareable:
    """`fields` is the request as JSON, with a `DataFile` as each `dataset_id`, and `JsonFile`s."""

    def __init__(self, request: AnalysisRequest[Any], result: AnalysisResult, origin: Origin):
        self._origin = origin
        self._data: dict[str | Place, DataFile] = {}
        self.json_files: list[JsonFile] = []
        self.fields = self._model(request, ())
        if (seed := getattr(result, "seed", None)) is not None:
            reason = "the result’s seed, kept out so that this report can go with a release"
            is_release = bool(getattr(result, "files", None))
            self.fields["seed"] = self._file(("seed",), reason) if is_release else seed

    @property
    def data_files(self) -> list[DataFile]:
        return list(self._data.values())

    def _model(self, model: BaseModel, place: Place) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for name, value in model:
            if name not in model.model_fields_set or name in _LEFT_OUT:
                continue
            if isinstance(model, Data | StackedDataset) and name in ("dataset_id", "columns"):
                if value is not None:
                    fields["dataset_id"] = self._data_file(model.dataset_id, place)
            elif isinstance(value, BaseModel):
                fields[name] = self._model(value, (*place, name))
            elif name in ("tables", "stack") and value:
                fields[name] = [self._model(v, (*place, name, n)) for n, v in enumerate(value)]
            else:
                fields[name] = self._value(model, name, (*place, name))
        return fields

    def _value(self, model: BaseModel, name: str, place: Place) -> Any:
        value = model.model_dump(mode="json", include={name}, exclude_unset=True)[name]
        if _may_name_somebody(name, value):
            return self._file(place, "it may name a value that one person gave")
        # Of a large table the page shows no rare profile either.
        if sum(1 for _ in _leaves(value)) > (MOST_ROWS if name == "counts" else _MOST_VALUES):
            return self._file(place, "it is too long to show")
        return value

    def _file(self, place: Place, reason: str) -> JsonFile:
        self.json_files.append(JsonFile(f"{_stem(place)}.json", json_pointer(*place), reason))
        return self.json_files[-1]

    def _data_file(self, dataset_id: str | None, place: Place) -> DataFile:
        key = dataset_id or place
        if key not in self._data:
            dataset = self._origin.dataset(dataset_id) if dataset_id else None
            name = (dataset and dataset.name) or ""
            is_taken = any(each.name == name for each in self._data.values())
            if is_taken or not (_FILE_NAME.fullmatch(name) and name.isprintable()):
                name = f"{_stem(place)}.csv"
            self._data[key] = DataFile(name, dataset_id if dataset and dataset.is_stored else None)
        return self._data[key]


def _stem(place: Place) -> str:
    return "_".join(map(str, place))


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _leaves(each)
    else:
        yield value


def _may_name_somebody(field: str, value: Any) -> bool:
    """People name a rare town, or an outlying income, just so as to merge it or leave it out."""
    match field:
        case "where":
            # A lone code is shared by all who are left.
            return any(len(codes) > 1 for codes in value.values())
        case "missing":
            return not all(map(_is_plain, value))
        case "mapping":
            return not all(_is_plain(code) or _is_option(code, to) for code, to in value.items())
        case "missing_by_column" | "mapping_by_column":
            single = field.removesuffix("_by_column")
            return any(_may_name_somebody(single, each) for each in value.values())
        case "derive":
            codes = (code for each in value.values() for code in each.get("mapping", {}))
            return not all(map(_is_plain, codes))
    return False


def _is_plain(code: Any) -> bool:
    """Whether it is a range, or a code that any survey might use."""
    if isinstance(code, dict):
        return True
    return bool(_PLAIN_CODE.fullmatch(code if isinstance(code, str) else f"{code:.17g}"))


def _is_option(code: str, meaning: Any) -> bool:
    """Whether it reads as an answer that a yes-or-no question offered."""
    return meaning in ("yes", "no", 0, 1) and len(code) <= _LONGEST_OPTION
