"""Running an analysis, the same way for the service, the command line and Python."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Generic

import numpy as np
from threadpoolctl import ThreadpoolController

from veilstat.analyses.context import Context, File, Parts
from veilstat.analyses.registry import Kind, kind_of
from veilstat.numerics.arrays import Progress
from veilstat_schemas.analysis import AnalysisRequest, ResultT


@dataclass(frozen=True)
class Outcome(Generic[ResultT]):
    kind: Kind
    result: ResultT
    parts: Parts
    """Row-level output, such as an imputation's draws."""

    def files(self) -> dict[str, File]:
        """The analysis's own downloads by name, such as "release.csv"."""
        files = getattr(self.kind.module, "files", None)
        return files(self.result, self.parts) if files else {}

    def in_house_files(self) -> dict[str, File]:
        """Those that no list names, such as "in-house-key.csv", lest they go out with the rest."""
        files = getattr(self.kind.module, "in_house_files", None)
        return files(self.result, self.parts) if files else {}


def execute(
    request: AnalysisRequest[ResultT],
    columns: Mapping[str, Mapping[str, bytes]],
    parent: Parts,
    progress: Progress,
) -> Outcome[ResultT]:
    """`columns` holds the packed columns of each table that the inputs read, by its pointer."""
    kind = kind_of(request)
    tables = {}
    for source in request.inputs():
        from veilstat.tables.table import Table

        tables[source.pointer] = Table(source, *(columns[at] for at in source.datasets()))
    context = Context(tables, progress, parent)
    run = kind.module.run
    _keep_freed_memory()
    # One BLAS thread is the fastest on these sizes, and gives the same digits on every run.
    pools = _thread_pools(kind.name)
    is_threaded = any(pool.num_threads != 1 for pool in pools.lib_controllers)
    with pools.limit(limits=1) if is_threaded else nullcontext():
        result = run(request, context)
    if of_data := [warning for table in tables.values() for warning in table.warnings()]:
        result = result.model_copy(update={"warnings": [*of_data, *result.warnings]})
    return Outcome(kind, result, context.kept)


@cache
def _keep_freed_memory() -> None:
    """glibc keeps freed blocks up to the size of the largest that it has freed, 32 MB at most.

    After this, numpy's temporaries are reused instead of being paged in afresh each time.
    """
    np.empty(4_000_000)


@cache
def _thread_pools(kind: str) -> ThreadpoolController:
    """Found once for each kind, because importing its engine may load another BLAS."""
    return ThreadpoolController()
