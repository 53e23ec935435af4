"""Checking requests without queueing them.

Beyond the checks of a submission, each analysis is started and soon stopped. So its own reading of
the rows finds the faults, and no rule stands twice. Whatever it had computed is dropped.
"""

from contextlib import suppress

from veilstat.errors import FitError, InternalError
from veilstat.jobs.errands import refuse_if_stopping
from veilstat.jobs.processes import CrashError, Running
from veilstat.jobs.service import Service
from veilstat.jobs.submission import Submission, check
from veilstat.jobs.trials import Enough, Trial, try_briefly
from veilstat.store.attempts import dataset_contents, load_parent

_MOST_BYTES = 64 * 2**20
"""Of data to load. More would take too long to read."""
_MOST_CPU_SECONDS = 1
_MOST_SECONDS = 10
"""An analysis that reports no progress is killed after either. The first is not changed by load."""


def rehearse(service: Service, submission: Submission) -> None:
    """Raises what submitting would, or else the fault in its input that a job would soon meet."""
    database, trials, size = service.database, [], 0
    for prepared, sources in zip(submission.requests, check(service, submission), strict=False):
        size += sources.loaded_bytes
        if size > _MOST_BYTES:
            break
        columns = {
            pointer: dataset_contents(database, dataset, positions)
            if dataset
            else {name: sources.own_columns[position] for name, position in positions.items()}
            for pointer, (dataset, positions) in sources.located.items()
        }
        parent = load_parent(database, submission.parent_id)
        trials.append(Trial(prepared.request, prepared.at, columns, parent))

    def watch(running: Running) -> None:
        refuse_if_stopping(service)
        if running.cpu_seconds > _MOST_CPU_SECONDS or running.seconds > _MOST_SECONDS:
            raise Enough

    # None of these is a fault in the request.
    with suppress(Enough, CrashError, FitError, InternalError):
        service.processes.call(watch, try_briefly, trials)
