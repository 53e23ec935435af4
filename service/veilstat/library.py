"""veilstat as a Python library: the service's requests and results, with no server."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from veilstat.analyses.execution import Outcome, execute
from veilstat.analyses.parsing import validate
from veilstat.analyses.registry import kind_of
from veilstat.errors import InputError
from veilstat.numerics.arrays import Progress, no_progress
from veilstat.tables.names import Names
from veilstat.tables.needs import needed_by
from veilstat.tables.upload import Upload
from veilstat_schemas.analysis import AnalysisRequest, Input, ResultT
from veilstat_schemas.datasets import ReadOptions

if TYPE_CHECKING:
    from veilstat.tables.packed import PackedTable


def run(request: AnalysisRequest[ResultT], datasets: Mapping[str, Any] | None = None) -> ResultT:
    """The result of an analysis. Raises a VeilstatError that names the cause and the remedy.

    `datasets` gives each `dataset_id` in the request a file's path, a data frame, a mapping of
    columns, or what `dataset()` returned.
    """
    return perform(request, datasets).result


def perform(
    request: AnalysisRequest[ResultT],
    datasets: Mapping[str, Any] | None = None,
    *,
    parent: Outcome[Any] | None = None,
    progress: Progress = no_progress,
) -> Outcome[ResultT]:
    """Like `run`, with the row-level output too: for its files, or as a later call's `parent`."""
    needed = kind_of(request).parent
    if needed != (parent and parent.kind.name):
        raise InputError(
            "wrong_parent",
            f"This analysis works on the outcome of {needed or 'no other analysis'}.",
            "Pass what `perform` returned for that as `parent`."
            if needed
            else "Leave out `parent`.",
        )
    columns: dict[str, dict[str, bytes]] = {}
    for source in request.inputs():
        columns |= _columns(source, datasets or {})
    return execute(request, columns, parent.parts if parent else {}, progress)


def dataset(path: str | os.PathLike[str], **options: Any) -> "PackedTable":
    """Read a file as `POST /v1/datasets` does, with its parameters as `options`."""
    from veilstat.tables.isolated import read_safely

    return read_safely(Upload(Path(path).read_bytes()), validate(ReadOptions, options))


def _columns(source: Input, datasets: Mapping[str, Any]) -> dict[str, dict[str, bytes]]:
    """The packed columns of each table that the input reads, by its pointer."""
    from veilstat.tables.packed import PackedTable, pack_cells

    tables: dict[str, Any] = {
        pointer: source.data.columns if name is None else _table(name, datasets, pointer)
        for pointer, name in source.datasets().items()
    }
    keys = [
        {str(key): key for key in _column_keys(table, pointer)} for pointer, table in tables.items()
    ]
    needed = needed_by(source, list(map(Names, keys)))
    return {
        pointer: {name: table.columns[name] for name in names}
        if isinstance(table, PackedTable)
        else pack_cells({name: table[own[name]] for name in names})[1]
        for (pointer, table), own, names in zip(tables.items(), keys, needed, strict=True)
    }


def _table(name: str, datasets: Mapping[str, Any], pointer: str) -> Any:
    if name not in datasets:
        raise InputError(
            "dataset_not_found",
            f'No dataset is called "{name}".',
            "Give it in `datasets`, as a path, a data frame or a mapping of columns.",
            f"{pointer}/dataset_id",
        )
    table = datasets[name]
    return dataset(table) if isinstance(table, str | os.PathLike) else table


def _column_keys(table: Any, pointer: str) -> Iterable[Any]:
    """Never by iterating over the table, which in Arrow or polars gives respondents' values."""
    from veilstat.tables.packed import PackedTable

    if isinstance(table, PackedTable):
        return table.columns.keys()
    if isinstance(table, Mapping):
        return table.keys()
    # Arrow's `columns` are arrays, and in pandas `column_names` could be a column.
    for attribute in ("column_names", "columns"):
        if hasattr(type(table), attribute):
            return list(getattr(table, attribute))
    raise InputError(
        "not_a_table",
        f"The dataset is a {type(table).__name__}, which has no named columns.",
        "Give a path, a pandas, polars or Arrow table, or a mapping of columns.",
        f"{pointer}/dataset_id",
    )
