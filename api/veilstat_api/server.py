"""Uvicorn, stopping when the service does."""

from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from veilstat.jobs.service import Service
from veilstat_api.app import create_app
from veilstat_api.connections import bounded_protocol


class Server(uvicorn.Server):
    def __init__(self, service: Service) -> None:
        super().__init__(
            uvicorn.Config(
                create_app(service),
                http=bounded_protocol(service.settings.request_timeout_seconds),
                ws="none",
                log_config=None,
                access_log=False,
                lifespan="off",
                server_header=False,
                timeout_graceful_shutdown=8,
            )
        )
        self._stopping = service.stopping

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Uvicorn's own handler would end the process before the worker has drained."""
        yield

    async def on_tick(self, counter: int) -> bool:
        return self._stopping.is_set() or await super().on_tick(counter)
