"""Starting analyses and soon stopping them, in a child process, which loads nothing of SQL."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from veilstat.analyses.context import Parts
from veilstat.analyses.execution import execute
from veilstat.errors import FitError, InputError
from veilstat.jobs.preparation import located
from veilstat_schemas.analysis import AnalysisRequest

_CPU_SECONDS = 0.1
"""After this, an analysis is stopped when it next reports progress."""


class Enough(Exception):
    """The time is up, and no fault was found."""


@dataclass(frozen=True)
class Trial:
    request: AnalysisRequest[Any]
    at: str
    """Where the request stands in the body."""
    columns: Mapping[str, Mapping[str, bytes]]
    parent: Parts


def try_briefly(trials: Sequence[Trial]) -> None:
    deadline = time.process_time() + _CPU_SECONDS

    def stop_in_time(share: float) -> None:
        if time.process_time() > deadline:
            raise Enough

    with suppress(Enough):
        for trial in trials:
            try:
                # A fit that fails is no fault of a field, and is for the job to tell of.
                with suppress(FitError):
                    execute(trial.request, trial.columns, trial.parent, stop_in_time)
            except InputError as error:
                raise located(error, trial.at) from None
            stop_in_time(1)
