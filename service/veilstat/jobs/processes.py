"""Child processes that can be killed. Fits, uploads and reports run in them."""

import multiprocessing
import pickle
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import forkserver
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar, cast

import psutil

from veilstat.errors import VeilstatError

T = TypeVar("T")


@dataclass(frozen=True)
class Running:
    seconds: float
    cpu_seconds: float
    """Since the first look at the work. Unlike `seconds`, it does not grow with other load."""
    progress: float


Watch = Callable[[Running], None]
"""Looks at the work four times a second. It raises to kill the work."""

_TICK_SECONDS = 0.25
_HAS_FORKSERVER = "forkserver" in multiprocessing.get_all_start_methods()
_context: Any = multiprocessing.get_context("forkserver" if _HAS_FORKSERVER else "spawn")


class CrashError(Exception):
    """The process died without an answer."""

    exit_code: int | None = None


def warm_up() -> None:
    """Start loading the engines, beside the caller's own imports. Call it first."""
    if _HAS_FORKSERVER:
        _context.set_forkserver_preload(["veilstat_schemas.undescribed", "veilstat.jobs.preload"])
        forkserver.ensure_running()


class _Child:
    """Pickles stream through a socket, because a multiprocessing pipe copies an upload twice."""

    def __init__(self, memory_mb: int) -> None:
        from veilstat.jobs.child import serve

        self._socket, theirs = socket.socketpair()
        self._stream = self._socket.makefile("rwb")
        self._share = _context.RawValue("d")
        self._process: BaseProcess = _context.Process(
            target=serve, args=(theirs, self._share, memory_mb), daemon=True
        )
        with theirs:
            self._process.start()

    def call(self, work: object, watch: Watch) -> tuple[Any, bool]:
        """The value or the error, and whether the child is fit for more work."""
        started, self._share.value = time.monotonic(), 0
        with _crash_if_broken():
            pickle.dump(work, self._stream, 5)
            self._stream.flush()
        first_cpu = None
        while not self.has_spoken(_TICK_SECONDS):
            cpu = self._cpu_seconds()
            first_cpu = cpu if first_cpu is None else first_cpu
            watch(Running(time.monotonic() - started, cpu - first_cpu, self._share.value))
        with _crash_if_broken():
            return cast(tuple[Any, bool], pickle.load(self._stream))

    def _cpu_seconds(self) -> float:
        try:
            times = psutil.Process(self._process.pid).cpu_times()
        except psutil.NoSuchProcess:
            raise CrashError from None
        return float(times.user + times.system)

    def has_spoken(self, seconds: float) -> bool:
        """Whether it has answered or died."""
        return bool(wait([self._socket], seconds))

    def kill(self) -> int | None:
        """Gives its exit code, which is its own if it was dying already."""
        self._process.kill()
        self._process.join()
        with suppress(OSError):
            self._stream.close()
        self._socket.close()
        return self._process.exitcode


@contextmanager
def _crash_if_broken() -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError, pickle.UnpicklingError):
        raise CrashError from None


class Processes:
    """Long-lived children, started as they are needed. Callers limit how many run at once."""

    def __init__(self, memory_mb: int) -> None:
        self._memory_mb = memory_mb
        self._lock = threading.Lock()
        self._idle: list[_Child] = []
        self.is_closed = False

    def call(self, watch: Watch, function: Callable[..., T], *arguments: object) -> T:
        """`function(*arguments)` in a child. Raises its VeilstatError, or CrashError."""
        child = self._take()
        try:
            value, reusable = child.call((function, arguments), watch)
        except BaseException as error:
            exit_code = child.kill()
            if isinstance(error, CrashError):
                error.exit_code = exit_code
            raise
        if reusable:
            with self._lock:
                self._idle.append(child)
        else:
            child.kill()
        if isinstance(value, VeilstatError):
            raise value
        return cast(T, value)

    def close(self) -> None:
        self.is_closed = True
        with self._lock:
            while self._idle:
                self._idle.pop().kill()

    def _take(self) -> _Child:
        with self._lock:
            while self._idle:
                child = self._idle.pop()
                if not child.has_spoken(0):
                    return child
                child.kill()
        return _Child(self._memory_mb)
