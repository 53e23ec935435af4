"""The life of a child process: no database, a memory cap, and no life after its parent's."""

import ctypes
import io
import multiprocessing
import os
import pickle
import signal
import socket
import sys
import threading
from contextlib import suppress

import psutil

from veilstat.errors import FitError, InternalError, VeilstatError
from veilstat.logs import configure_logs, log

_RETIRE_BYTES = 500_000_000

_share = ctypes.c_double()


def report_progress(share: float) -> None:
    """The `Progress` of work in a child."""
    _share.value = share


def serve(channel: socket.socket, share: ctypes.c_double, memory_mb: int) -> None:
    global _share
    _share = share
    configure_logs("warning")
    threading.Thread(target=_follow_parent, daemon=True).start()
    # Ctrl-C reaches the whole process group, and it is for the parent to drain.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _restrain(memory_mb)
    me, stream = psutil.Process(), channel.makefile("rwb")
    with suppress(ConnectionError):
        while stream.peek(1):
            value = _work(stream, memory_mb)
            reusable = me.memory_info().rss < _RETIRE_BYTES
            pickle.dump((value, reusable), stream, 5)
            stream.flush()
            del value


def _work(stream: io.BufferedRWPair, memory_mb: int) -> object:
    function, arguments = pickle.load(stream)
    try:
        return function(*arguments)
    except VeilstatError as error:
        return error
    except MemoryError:
        return FitError(
            "out_of_memory",
            f"The work needs more than the {memory_mb:,} MB that a process may use.",
            "Make it smaller, or ask the operator to raise VEILSTAT_FIT_MEMORY_MB.",
        )
    except Exception as error:
        log.exception("fault")
        return InternalError(f"veilstat failed with a {type(error).__name__}.")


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
