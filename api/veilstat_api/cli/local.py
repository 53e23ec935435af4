"""Running an analysis in this process."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import veilstat
from veilstat.errors import FitError, InputError
from veilstat.reports.origin import Origin
from veilstat_api.cli.request_files import RequestFile, no_such_data
from veilstat_api.cli.terminal import progress_bar, remark_on
from veilstat_schemas.analysis import AnalysisResult


@dataclass(frozen=True)
class Finished:
    result: AnalysisResult
    origin: Origin
    files: Callable[[], Mapping[str, Iterator[bytes]]]
    """The analysis's own, by name."""
    in_house_file: Callable[[str], Iterator[bytes]]
    """One that is not among those."""


def run_here(
    job: RequestFile, parent: RequestFile | str | None, options: Mapping[str, Any]
) -> Finished:
    if isinstance(parent, str):
        remedy = "Give the imputation's request file. A job's id needs --url."
        raise InputError("parent_not_found", f"There is no file {parent}.", remedy)
    outcome = _perform(job, _perform(parent, None, options) if parent else None, options)
    return Finished(
        outcome.result,
        outcome.origin,
        lambda: {n: f.stream() for n, f in outcome.files().items()},
        lambda name: outcome.in_house_files()[name].stream(),
    )


def _perform(
    job: RequestFile, parent: veilstat.Outcome[Any] | None, options: Mapping[str, Any]
) -> veilstat.Outcome[Any]:
    paths, limit = job.data_paths(), job.request.timeout_seconds
    with progress_bar(job.kind.title) as show:
        tables: dict[Path, object] = {}
        for pointer, path in paths.items():
            if not path.is_file():
                raise no_such_data(pointer, path)
            if path not in tables:
                tables[path] = table = veilstat.dataset(path, **options)
                remark_on(path, table.description)
        datasets = {name: tables[paths[at]] for at, name in job.request.datasets().items()}
        started = time.monotonic()

        def progress(share: float) -> None:
            if limit is not None and time.monotonic() - started > limit:
                detail = f"The analysis was stopped after {limit:g} seconds."
                raise FitError("timeout", detail, "Raise `timeout_seconds`, or leave it out.")
            show(share)

        return veilstat.perform(job.request, datasets, parent=parent, progress=progress)
