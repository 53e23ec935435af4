"""One try at a POST to an address that a user chose."""

import socket
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import Any

from requests_hardened import Config, Manager
from requests_hardened.ip_filter import InvalidIPAddress


def post(
    url: str, body: str, headers: Mapping[str, str], seconds: float, may_be_internal: bool
) -> str:
    """ "delivered", or what went wrong. The whole try ends within `seconds`."""
    config = Config(
        ip_filter_enable=not may_be_internal,
        ip_filter_allow_loopback_ips=False,
        never_redirect=True,
        # Connecting and the TLS handshake may each take the first of these.
        default_timeout=(seconds / 3, seconds),
        user_agent_override="veilstat",
    )
    deadline = time.monotonic() + seconds
    with Manager(config).get_session() as session, ExitStack() as timers:
        # Else the operator's .netrc passwords would go to an address that a user chose.
        session.trust_env = False
        # Even a redirect that it does not follow, requests would read to its end.
        session.get_redirect_target = lambda resp: None
        pools = session.get_adapter(url).poolmanager
        pools.pool_classes_by_scheme = {
            scheme: _hanging_up(pool, deadline, timers)
            for scheme, pool in pools.pool_classes_by_scheme.items()
        }
        try:
            with session.post(url, body, headers=headers, stream=True) as answer:
                status = answer.status_code
        except InvalidIPAddress:
            return "internal_address"
        except (OSError, ValueError) as error:
            return type(error).__name__
    return "delivered" if 200 <= status < 300 else f"http_{status}"


def _hanging_up(pool: Any, deadline: float, timers: ExitStack) -> type:
    """A urllib3 pool whose connections end at the deadline.

    The timeout of requests is for each read, so an answer that trickles in never meets it.
    """

    class Connection(pool.ConnectionCls):  # type: ignore[misc]
        def connect(self) -> None:
            super().connect()
            timer = threading.Timer(deadline - time.monotonic(), _hang_up, [self.sock])
            timers.callback(timer.cancel)
            timer.start()

    return type(pool.__name__, (pool,), {"ConnectionCls": Connection})


def _hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
