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
    columns = {source.pointer: _columns(source, datasets or {}) for source in request.inputs()}
    return execute(request, columns, parent.parts if parent else {}, progress)


def dataset(path: str | os.PathLike[str], **options: Any) -> "PackedTable":
    """Read a file as `POST /v1/datasets` does, with its parameters as `options`."""
    from veilstat.tables.isolated import read_safely

    return read_safely(Upload(Path(path).read_bytes()), validate(ReadOptions, options))


def _columns(source: Input, datasets: Mapping[str, Any]) -> dict[str, bytes]:
    from veilstat.tables.packed import PackedTable, pack_cells

    name = source.data.dataset_id
    if name is not None and name not in datasets:
        raise InputError(
            "dataset_not_found",
            f'No dataset is called "{name}".',
            "Give it in `datasets`, as a path, a data frame or a mapping of columns.",
            f"{source.pointer}/dataset_id",
        )
    table: Any = source.data.columns if name is None else datasets[name]
    if isinstance(table, str | os.PathLike):
        table = dataset(table)
    if isinstance(table, PackedTable):
        return {name: table.columns[name] for name in Names(table.columns).needed_by(source)}
    keys = {str(key): key for key in _column_keys(table, source.pointer)}
    _, packed = pack_cells({n: table[keys[n]] for n in Names(keys).needed_by(source)})
    return packed


def _column_keys(table: Any, pointer: str) -> Iterable[Any]:
    """Never by iterating over the table, which in Arrow or polars gives respondents' values."""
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
