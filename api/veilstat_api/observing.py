"""A request id, a log line and metrics for each request."""

import asyncio
import re
import secrets
import time

from prometheus_client import Histogram
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from structlog.contextvars import bound_contextvars

from veilstat.errors import InternalError, UnavailableError, VeilstatError
from veilstat.logs import log
from veilstat.store.ids import as_id
from veilstat_api.problems import problem_response

_REQUEST_ID = re.compile(r"[\w.-]{1,100}", re.ASCII)
_METHODS = {"GET", "HEAD", "POST", "DELETE"}
_SECONDS = Histogram(
    "veilstat_request_seconds",
    "Time to answer.",
    ["method", "route", "status"],
    buckets=[0.005, 0.03, 0.1, 1, 10, 60],
)


class Observed:
    """Only a route's template is recorded, never the URL, which may hold a feed's token."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        given = Headers(scope=scope).get("x-request-id", "")
        request_id = given if _REQUEST_ID.fullmatch(given) else secrets.token_hex(8)
        scope["request_id"] = request_id
        started, status = time.perf_counter(), 0

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message["headers"],
                    (b"x-request-id", request_id.encode()),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)

        with bound_contextvars(request_id=request_id):
            try:
                await self._app(scope, receive, send_marked)
            except (Exception, asyncio.CancelledError) as error:
                if status:
                    # Breaking the connection is the only way left to say that a file is not whole.
                    raise
                await problem_response(_explained(error))(scope, receive, send_marked)
            finally:
                _record(scope, status, time.perf_counter() - started)


def _explained(error: BaseException) -> VeilstatError:
    if isinstance(error, asyncio.CancelledError):
        return UnavailableError("stopping", "The server is stopping.", "Send it again.")
    log.exception("fault")
    return InternalError(f"veilstat failed with a {type(error).__name__}.")


def _record(scope: Scope, status: int, seconds: float) -> None:
    route = getattr(scope.get("route"), "path", "other")
    method = scope["method"] if scope["method"] in _METHODS else "other"
    _SECONDS.labels(method, route, status).observe(seconds)
    write = log.debug if route in ("/healthz", "/readyz") and status == 200 else log.info
    write(
        "request",
        method=method,
        route=route,
        id=as_id(scope.get("path_params", {}).get("id", "")) or None,
        workspace=scope.get("workspace"),
        status=status,
        ms=round(1000 * seconds, 1),
    )
