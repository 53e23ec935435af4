"""Limits on what a connection may do before its request reaches the application.

Uvicorn's fast parser has no setting for the size of a request's head, its keep-alive timeout ends
at the first byte, and its `limit_concurrency` would let silent connections lock callers out.
"""

import asyncio
import sys
from contextlib import suppress
from typing import ClassVar

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from veilstat.errors import HeadTooLargeError
from veilstat_api.problems import problem_response

_MOST_HEAD_BYTES = 64 * 2**10
_MOST_CONNECTIONS = 4096


def bounded_protocol(head_seconds: float) -> type[asyncio.Protocol]:
    limits = {"head_seconds": head_seconds, "most_connections": _connections_allowed(), "idle": {}}
    return type("Protocol", (_Bounded,), limits)


def _connections_allowed() -> int:
    """A third of the files that the process may open, as each may be sent a file of the docs."""
    if sys.platform == "win32":
        return _MOST_CONNECTIONS
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 3 * _MOST_CONNECTIONS
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return _MOST_CONNECTIONS
    with suppress(ValueError, OSError):
        allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 3


class _Bounded(HttpToolsProtocol):
    head_seconds: ClassVar[float]
    most_connections: ClassVar[int]
    idle: ClassVar[dict["_Bounded", asyncio.TimerHandle | None]]
    """Oldest first: those that owe a request, with their timers, and those that do not read."""
    _head_bytes = 0
    """Received since the parser last gave a head or a piece of body. Trailers count too."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_head()
        if len(self.connections) > self.most_connections:
            oldest = next(iter(self.idle))
            oldest._stop_awaiting()
            oldest.transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_awaiting()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        room = _MOST_HEAD_BYTES - self._head_bytes
        for piece in (data[:room], data[room:]):
            if piece and not self.transport.is_closing():
                self._head_bytes += len(piece)
                super().data_received(piece)
                if self._head_bytes >= _MOST_HEAD_BYTES:
                    self._refuse_head()

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        self._stop_awaiting()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_response_complete(self) -> None:
        if not self.pipeline:
            self._await_head()
        super().on_response_complete()

    def pause_writing(self) -> None:
        self.idle.setdefault(self, None)
        super().pause_writing()

    def resume_writing(self) -> None:
        if self.idle.get(self) is None:
            self._stop_awaiting()
        super().resume_writing()

    def _await_head(self) -> None:
        self._stop_awaiting()
        if self in self.connections:
            self.idle[self] = self.loop.call_later(self.head_seconds, self.transport.close)

    def _stop_awaiting(self) -> None:
        if timer := self.idle.pop(self, None):
            timer.cancel()

    def _refuse_head(self) -> None:
        error = HeadTooLargeError(
            "head_too_large",
            f"The address and the headers are larger than {_MOST_HEAD_BYTES // 2**10} KiB.",
            "Send fewer or shorter ones. An upload's parameters can go in its form.",
        )
        answer = problem_response(error, {"Connection": "close"})
        headers = [b"%s: %s\r\n" % header for header in answer.raw_headers]
        self.transport.write(b"".join([STATUS_LINE[error.status], *headers, b"\r\n", answer.body]))
        self.transport.close()
