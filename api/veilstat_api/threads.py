"""Threads for each sort of work, shared so that nothing slow holds what others need."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from typing import Literal, TypeVar

from veilstat.errors import UnavailableError
from veilstat.settings import Settings

T = TypeVar("T")

Sort = Literal["write", "erasure", "upload", "rehearsal", "errand"]
"""A short write, a deletion, or in a child process: a large body, a trial run or other work."""

_MOST_WAITING = 500
_readers = ThreadPoolExecutor(8)
# It starts a thread only when none is idle, and the shares set how many are busy.
_others = ThreadPoolExecutor(1024)


async def reading(function: Callable[..., T], *arguments: object) -> T:
    """A quick read of the database."""
    return await asyncio.wrap_future(_readers.submit(copy_context().run, function, *arguments))


class Share:
    """Runs `count` calls at once. A workspace that has none running need not wait for others'."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._running: Counter[str] = Counter()
        self._unanswered: Counter[str] = Counter()
        self._lines: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._freed = asyncio.Event()

    async def run(self, workspace: str, function: Callable[..., T], *arguments: object) -> T:
        if self._unanswered[workspace] >= _MOST_WAITING:
            raise overloaded()
        with _counted(self._unanswered, workspace):
            async with self._lines[workspace]:
                while self._running[workspace] and self._running.total() >= self._count:
                    self._freed.clear()
                    await self._freed.wait()
            try:
                with _counted(self._running, workspace):
                    work = _others.submit(copy_context().run, function, *arguments)
                    return await asyncio.wrap_future(work)
            finally:
                self._freed.set()


@contextmanager
def _counted(counts: Counter[str], workspace: str) -> Iterator[None]:
    counts[workspace] += 1
    try:
        yield
    finally:
        counts[workspace] -= 1


def make_shares(settings: Settings) -> dict[Sort, Share]:
    children = settings.short_fits
    return {
        "write": Share(8),
        "erasure": Share(4),
        "upload": Share(children),
        "rehearsal": Share(children),
        "errand": Share(children),
    }


def overloaded() -> UnavailableError:
    return UnavailableError("overloaded", "The server has too much to do.", "Send it again.")
