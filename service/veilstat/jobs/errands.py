"""Work for a caller who waits, done in a child process so that other requests go on."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from veilstat.errors import TooLargeError, UnavailableError, VeilstatError
from veilstat.jobs.processes import CrashError, Running
from veilstat.jobs.service import Service

T = TypeVar("T")

_SECONDS = 300


def _too_large(exit_code: int | None) -> VeilstatError:
    return TooLargeError(
        "out_of_memory",
        "The process that handled this died. The usual cause is an input too large for memory.",
        "Send a smaller one.",
    )


def run_errand(
    service: Service,
    function: Callable[..., T],
    *arguments: object,
    if_crashed: Callable[[int | None], VeilstatError] = _too_large,
) -> T:
    """The caller limits how many run at once."""
    try:
        return service.processes.call(partial(_watch, service), function, *arguments)
    except CrashError as crash:
        raise if_crashed(crash.exit_code) from None


def refuse_if_stopping(service: Service) -> None:
    if service.processes.is_closed:
        raise UnavailableError("stopping", "The server is stopping.", "Send it again.")


def _watch(service: Service, running: Running) -> None:
    refuse_if_stopping(service)
    if running.seconds > _SECONDS:
        raise TooLargeError(
            "timeout", f"This was stopped after {_SECONDS} seconds.", "Send a smaller input."
        )
