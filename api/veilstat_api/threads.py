"""Threads for work that may have to queue, so that reads never wait behind it."""

from collections.abc import Callable
from typing import TypeVar

from anyio import CapacityLimiter, to_thread

from veilstat.errors import UnavailableError

T = TypeVar("T")

_MOST_WAITING = 500


class Threads:
    def __init__(self, count: int) -> None:
        self._limiter = CapacityLimiter(count)

    async def __call__(self, function: Callable[..., T], *arguments: object) -> T:
        if self._limiter.statistics().tasks_waiting >= _MOST_WAITING:
            raise overloaded()
        return await to_thread.run_sync(function, *arguments, limiter=self._limiter)


def overloaded() -> UnavailableError:
    return UnavailableError("overloaded", "The server has too much to do.", "Send it again.")


writing = Threads(8)
"""For a short write to the database."""

working = Threads(16)
"""For what takes longer: an erasure, or an errand in a child process."""
