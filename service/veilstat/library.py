"""veilstat as a Python library: the service's requests and results, with no server."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from veilstat.analyses.execution import execute
from veilstat.analyses.parsing import validate
from veilstat.analyses.registry import find_kind, kind_of
from veilstat.errors import InputError
from veilstat.numerics.arrays import Progress, no_progress
from veilstat.outcome import Outcome
from veilstat_schemas.analysis import AnalysisRequest, ResultT
from veilstat_schemas.attached import FROM_PYTHON

if TYPE_CHECKING:
    from veilstat.tables.packed import PackedTable

_LONGEST_SETTING = 10_000
"""A longer list is a column of data."""


def analyse(
    kind: str,
    /,
    *,
    parent: Outcome[Any] | None = None,
    progress: Progress = no_progress,
    **request: Any,
) -> Outcome[Any]:
    """Run an analysis. The keyword arguments are the fields of that kind's request.

    `kind` is "prevalence", "regression", "loglinear", "comparison", "correlation", "power",
    "simulation", "imputation", "pooling", or "pooled_analysis" with an imputation's outcome as
    `parent`. Respondent data is a pandas, polars or Arrow table, a file's path or a mapping of
    columns. To filter or recode it, put it under "table", beside `where`, `derive` or `missing`:

        import veilstat

        survey = {"cheated": [1] * 60 + [0] * 140, "age": [17, 21, 25, 30] * 50}
        outcome = veilstat.analyse(
            "prevalence",
            data={"table": survey, "where": {"age": [{"min": 18}]}},
            response="cheated",
            design={"type": "forced", "p_forced_yes": 1 / 6, "p_forced_no": 1 / 6},
        )
        print(outcome)  # The finding and the main tables. A notebook shows the whole report.
        print(outcome.result.prevalence[0].estimate)

    `outcome.tables` has each table as a data frame, and `outcome.report(path)` writes the report.
    A fault in the request or the data raises a VeilstatError that names the cause and the remedy.
    """
    typed = validate(find_kind(kind).request, _like_json(request), FROM_PYTHON)
    return perform(typed, parent=parent, progress=progress)


def run(request: AnalysisRequest[ResultT], datasets: Mapping[str, Any] | None = None) -> ResultT:
    """The result of an analysis. Raises a VeilstatError that names the cause and the remedy.

    The request's data may be a data frame or a `Path`. Or else `datasets` gives each `dataset_id`
    in it a file's path, a data frame, a mapping of columns, or what `dataset()` returned.
    """
    outcome = perform(request, datasets)
    # With a copy, the result does not hold itself.
    display = replace(outcome, result=outcome.result.model_copy(), parts={})
    object.__setattr__(outcome.result, "_display", display)
    return outcome.result


def perform(
    request: AnalysisRequest[ResultT],
    datasets: Mapping[str, Any] | None = None,
    *,
    parent: Outcome[Any] | None = None,
    progress: Progress = no_progress,
) -> Outcome[ResultT]:
    """Like `run`, with the row-level output too: for its files, or as a later call's `parent`."""
    from veilstat.local_tables import Reader
    from veilstat.reports.origin import Origin

    needed = kind_of(request).parent
    is_needed = isinstance(parent, Outcome) and parent.kind.name == needed
    if not (is_needed if needed else parent is None):
        raise InputError(
            "wrong_parent",
            f"This analysis works on the outcome of {needed or 'no other analysis'}.",
            "Pass what `analyse` or `perform` returned for that as `parent`."
            if needed
            else "Leave out `parent`.",
        )
    reader = Reader(datasets or {})
    columns: dict[str, dict[str, bytes]] = {}
    for source in request.inputs():
        columns |= reader.columns(source)
    done = execute(request, columns, parent.parts if parent else {}, progress)
    origin = Origin(datasets=parent.origin.datasets if parent else reader.origins, rows=reader.rows)
    return Outcome(done.kind, done.result, done.parts, _without_data(request), origin, reader.notes)


def dataset(path: str | os.PathLike[str], **options: Any) -> "PackedTable":
    """Read a file as `POST /v1/datasets` does, with its parameters as `options`."""
    from veilstat.local_tables import read_file

    return read_file(path, **options)


def _like_json(value: Any) -> Any:
    """With keys as text and numpy's numbers as Python's, so that {1: "yes"} is a mapping."""
    if isinstance(value, dict):
        return {str(key): _like_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple) and len(value) <= _LONGEST_SETTING:
        return [_like_json(each) for each in value]
    return value.item() if isinstance(value, np.generic) else value


def _without_data(request: AnalysisRequest[ResultT]) -> AnalysisRequest[ResultT]:
    """An outcome may be pickled and passed on, so it must not hold the rows."""
    for source in request.inputs():
        for pointer, name in source.datasets().items():
            emptied: dict[str, list[Any]] = {column: [] for column in source.data.columns or {}}
            change = {"dataset_id": str(name)} if name else {"columns": emptied}
            request = _changed(request, pointer.split("/")[1:], change)
    return request


def _changed(part: Any, steps: list[str], change: Mapping[str, Any]) -> Any:
    """A copy of a part of a request, with new fields for the model that the steps lead to."""
    if not steps:
        return part.model_copy(update=change)
    step, *rest = steps
    if isinstance(part, list):
        place = int(step)
        return [*part[:place], _changed(part[place], rest, change), *part[place + 1 :]]
    return part.model_copy(update={step: _changed(getattr(part, step), rest, change)})
