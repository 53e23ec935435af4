"""Work for a caller who waits, done in a child process so that other requests go on."""

from collections.abc import Callable
from typing import TypeVar

from veilstat.errors import TooLargeError
from veilstat.jobs.processes import CrashError
from veilstat.jobs.service import Service

T = TypeVar("T")

_SECONDS = 300


def run_errand(service: Service, function: Callable[..., T], *arguments: object) -> T:
    try:
        with service.errand_slots:
            return service.processes.call(_watch, function, *arguments)
    except CrashError:
        raise TooLargeError(
            "out_of_memory",
            "The process that handled this died: the input is too large for memory, or damaged.",
            "Send a smaller one, or save the file again.",
        ) from None


def _watch(seconds: float, share: float) -> None:
    if seconds > _SECONDS:
        raise TooLargeError(
            "timeout", f"This was stopped after {_SECONDS} seconds.", "Send a smaller input."
        )
