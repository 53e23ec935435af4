"""Child processes that can be killed. Fits, uploads and reports run in them."""

import multiprocessing
import os
import threading
import time
from collections.abc import Callable
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar, cast

T = TypeVar("T")

Watch = Callable[[float, float], None]
"""Gets the seconds so far and the share done, four times a second. It raises to kill the work."""

_TICK_SECONDS = 0.25
_HAS_FORKSERVER = "forkserver" in multiprocessing.get_all_start_methods()
_context: Any = multiprocessing.get_context("forkserver" if _HAS_FORKSERVER else "spawn")


class CrashError(Exception):
    """The process died without an answer."""


def warm_up() -> None:
    """Start loading the engines, beside the caller's own imports. Call it first."""
    threads = ["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"]
    os.environ.update(dict.fromkeys([*threads, "VECLIB_MAXIMUM_THREADS"], "1"))
    # Arrow's own allocator reserves gigabytes that would count against the memory cap.
    os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"
    if _HAS_FORKSERVER:
        _context.set_forkserver_preload(["veilstat.jobs.preload"])
        forkserver.ensure_running()


class _Child:
    def __init__(self, memory_mb: int) -> None:
        from veilstat.jobs.child import serve

        self.pipe: Connection[Any, Any]
        self.pipe, theirs = _context.Pipe()
        self.process: BaseProcess = _context.Process(target=serve, args=(theirs, memory_mb))
        self.process.daemon = True
        self.process.start()
        theirs.close()

    def call(self, work: object, watch: Watch) -> tuple[str, Any]:
        started = watched = time.monotonic()
        share = 0.0
        try:
            self.pipe.send(work)
        except OSError:
            raise CrashError from None
        while True:
            if self.pipe.poll(max(watched + _TICK_SECONDS - time.monotonic(), 0)):
                label, value = self._receive()
                if label != "progress":
                    return label, value
                share = value
            if time.monotonic() >= watched + _TICK_SECONDS:
                watch(time.monotonic() - started, share)
                watched = time.monotonic()

    def kill(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()

    def _receive(self) -> tuple[str, Any]:
        try:
            return cast(tuple[str, Any], self.pipe.recv())
        except (EOFError, OSError):
            raise CrashError from None


class Processes:
    """Long-lived children, started as they are needed. Callers limit how many run at once."""

    def __init__(self, memory_mb: int) -> None:
        self._memory_mb = memory_mb
        self._lock = threading.Lock()
        self._idle: list[_Child] = []

    def call(self, watch: Watch, function: Callable[..., T], *arguments: object) -> T:
        """`function(*arguments)` in a child. Raises its VeilstatError, or CrashError."""
        child = self._take()
        try:
            label, (value, reusable) = child.call((function, arguments), watch)
        except BaseException:
            child.kill()
            raise
        if reusable:
            with self._lock:
                self._idle.append(child)
        else:
            child.kill()
        if label == "error":
            raise value
        return cast(T, value)

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().kill()

    def _take(self) -> _Child:
        with self._lock:
            while self._idle:
                child = self._idle.pop()
                # An idle child says nothing, so anything to read is the end of its pipe.
                if not child.pipe.poll():
                    return child
                child.kill()
        return _Child(self._memory_mb)
