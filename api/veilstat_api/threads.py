"""Threads for each sort of work, so that reads never wait behind what may have to queue."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from veilstat.errors import UnavailableError

T = TypeVar("T")


class Threads:
    def __init__(self, count: int, most_waiting: float) -> None:
        self._pool = ThreadPoolExecutor(count)
        self._room = count + most_waiting

    async def __call__(self, function: Callable[..., T], *arguments: object) -> T:
        if self._room < 1:
            raise overloaded()
        self._room -= 1
        try:
            work = self._pool.submit(copy_context().run, function, *arguments)
            return await asyncio.wrap_future(work)
        finally:
            self._room += 1


def overloaded() -> UnavailableError:
    return UnavailableError("overloaded", "The server has too much to do.", "Send it again.")


reading = Threads(8, most_waiting=float("inf"))
"""For a read by a key."""

writing = Threads(8, most_waiting=500)
"""For a short write to the database."""

working = Threads(16, most_waiting=500)
"""For what takes longer: an erasure, or an errand in a child process."""
