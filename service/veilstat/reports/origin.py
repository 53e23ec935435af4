"""When a report's analysis was run, and on which data."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import PureWindowsPath
from typing import Any

from pydantic import BaseModel

from veilstat.analyses.registry import kind_of
from veilstat.reports.wording import counted, listed, named
from veilstat_schemas.analysis import AnalysisRequest, Input

_MOST_LISTED = 24


@dataclass(frozen=True)
class DatasetOrigin:
    name: str | None = None
    """Of the upload or the file. A data frame has none."""
    rows: int | None = None
    is_stored: bool = False
    """Whether its `dataset_id` is that of a dataset on the server."""
    is_erased: bool = False


@dataclass(frozen=True)
class Origin:
    """What a request and its result do not say."""

    made_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    datasets: Mapping[str, DatasetOrigin] = field(default_factory=dict)
    """By `dataset_id`. For an analysis of imputed copies, those of the imputation."""
    job_id: str | None = None
    parent_id: str | None = None
    title: str | None = None
    rows: int | None = None
    """Of the largest input, which a job remembers when its data is gone."""

    def dataset(self, dataset_id: str) -> DatasetOrigin:
        if dataset_id in self.datasets:
            return self.datasets[dataset_id]
        if self.job_id:
            return DatasetOrigin(is_erased=True)
        # It may be a path, whose folders are no business of the report's readers.
        return DatasetOrigin(PureWindowsPath(dataset_id).name)


def time_in_words(origin: Origin) -> str:
    return f"{origin.made_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def data_in_words(request: AnalysisRequest[Any], origin: Origin) -> str:
    if kind_of(request).parent:
        parent = f"imputation {origin.parent_id}" if origin.parent_id else "an imputation"
        sources = listed((_dataset(each, origin, None) for each in origin.datasets), _MOST_LISTED)
        return f"the copies drawn by {parent}" + (f" from {sources}" if sources else "")
    inputs = request.inputs()
    is_alone = sum(len(source.datasets()) for source in inputs) == 1
    parts = [
        _role(source) + _tables(source, origin, origin.rows if is_alone else None)
        for source in inputs
    ]
    if any(getattr(model, "counts", None) for model in _tables_in(request)):
        parts.append("typed counts")
    return "; ".join(parts) or "no respondents’ data, only the figures in the request"


def _tables_in(request: BaseModel) -> Iterator[BaseModel]:
    yield request
    yield from getattr(request, "tables", [])


def _role(source: Input) -> str:
    """What tells it from the request's other data."""
    field, *rest = source.pointer[1:].split("/")
    if field == "tables":
        return f"table {int(rest[0]) + 1}: "
    return "" if field == "data" else f"{field} survey: "


def _tables(source: Input, origin: Origin, rows: int | None) -> str:
    if (columns := source.data.columns) is not None:
        rows = max(map(len, columns.values()), default=0) or rows
        return "columns sent with the request" + (f" ({counted(rows, 'row')})" if rows else "")
    ids = source.datasets().values()
    return listed((_dataset(each, origin, rows) for each in ids if each), _MOST_LISTED)


def _dataset(dataset_id: str, origin: Origin, rows: int | None) -> str:
    dataset = origin.dataset(dataset_id)
    has_id = dataset.is_stored or dataset.is_erased
    rows = rows or dataset.rows
    facts = [
        counted(rows, "row") if rows else "",
        dataset_id if has_id else "",
        "since erased" if dataset.is_erased else "",
    ]
    name = named(dataset.name) if dataset.name else "a dataset" if has_id else "a data frame"
    return f"{name} ({', '.join(filter(None, facts))})" if any(facts) else name
