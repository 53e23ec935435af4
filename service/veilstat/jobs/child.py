"""The life of a child process: no database, a memory cap, and no life after its parent's."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from multiprocessing.connection import Connection
from typing import Any

import psutil

from veilstat.errors import FitError, InternalError, VeilstatError
from veilstat.logs import configure_logs, log

_REPORT_SECONDS = 0.1
_RETIRE_BYTES = 500_000_000

_pipe: "Connection[Any, Any]"
_reported_at = 0.0


def report_progress(share: float) -> None:
    """The `Progress` of work in a child."""
    global _reported_at
    if time.monotonic() > _reported_at + _REPORT_SECONDS:
        _reported_at = time.monotonic()
        _pipe.send(("progress", float(share)))


def serve(pipe: "Connection[Any, Any]", memory_mb: int) -> None:
    global _pipe, _reported_at
    _pipe = pipe
    configure_logs("warning")
    threading.Thread(target=_follow_parent, daemon=True).start()
    # Ctrl-C reaches the whole process group, and it is for the parent to drain.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _restrain(memory_mb)
    me = psutil.Process()
    while True:
        try:
            pipe.poll(None)
            _reported_at = started = time.monotonic()
            label, value = _work(pipe, memory_mb)
            quick = label == "result" and time.monotonic() < started + _REPORT_SECONDS
            pipe.send((label, (value, quick or me.memory_info().rss < _RETIRE_BYTES)))
            del value
        except (EOFError, ConnectionError):
            return


def _work(pipe: "Connection[Any, Any]", memory_mb: int) -> tuple[str, object]:
    function, arguments = pipe.recv()
    try:
        return "result", function(*arguments)
    except VeilstatError as error:
        return "error", error.with_traceback(None)
    except MemoryError:
        return "error", FitError(
            "out_of_memory",
            f"The work needs more than the {memory_mb:,} MB that a process may use.",
            "Make it smaller, or ask the operator to raise VEILSTAT_FIT_MEMORY_MB.",
        )
    except Exception as error:
        log.exception("fault")
        return "error", InternalError(f"veilstat failed with a {type(error).__name__}.")


def _restrain(memory_mb: int) -> None:
    if sys.platform != "win32":
        # Requests go first, however many fits are running.
        os.nice(5)
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (memory_mb * 2**20, memory_mb * 2**20))


def _follow_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(0)
