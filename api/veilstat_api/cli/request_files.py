"""A request in a file, and the data files that it names."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from veilstat.analyses.parsing import read_json, validate
from veilstat.analyses.registry import Kind
from veilstat.errors import InputError
from veilstat_schemas.analysis import AnalysisRequest
from veilstat_schemas.datasets import ReadOptions


@dataclass(frozen=True)
class RequestFile:
    kind: Kind
    path: Path
    document: Any
    request: AnalysisRequest[Any]

    def paths(self) -> list[Path]:
        return [self.path, *self.data_paths().values()]

    def data_paths(self) -> dict[str, Path]:
        """Where each `dataset_id` leads if it is a path, by the pointer of its data."""
        named = self.request.datasets()
        return {at: self.path.parent / Path(name).expanduser() for at, name in named.items()}


def read_request(kind: Kind, path: Path) -> RequestFile:
    """Validated here, so that no data is read or sent for a request that would be refused."""
    document = read_json(path.read_bytes())
    return RequestFile(kind, path, document, validate(kind.request, document))


def read_options(settings: Sequence[str]) -> dict[str, Any]:
    """The parameters of `POST /v1/datasets`, from their NAME=VALUE forms."""
    pairs = [setting.partition("=")[::2] for setting in settings]
    options = dict(pairs) | {"keep": [value for name, value in pairs if name == "keep"]}
    try:
        validate(ReadOptions, options)
    except InputError as error:
        faults = (f"--read {field.pointer[1:]}: {field.detail}" for field in error.fields())
        remedy = f"Give NAME=VALUE, with a name from {', '.join(ReadOptions.model_fields)}."
        raise InputError("invalid_option", " ".join(faults), remedy) from None
    return options


def no_such_data(pointer: str, path: Path) -> InputError:
    return InputError(
        "dataset_not_found",
        f"There is no file {path}.",
        "Give the path from the request file's folder, or with --url the id of a dataset.",
        f"{pointer}/dataset_id",
    )
