"""Wake-ups between threads and processes. One may be lost, so every waiter also polls."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

import sqlalchemy as sa

CHANNEL = "veilstat"
POLL_SECONDS = 0.25


class Signals:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._listeners: dict[str, list[Callable[[str], object]]] = {}
        self._closed = threading.Event()

    @contextmanager
    def subscribed(self, topic: str, wake: Callable[[str], object]) -> Iterator[None]:
        """Call `wake(topic)`, from any thread, whenever `topic` is announced."""
        with self._lock:
            self._listeners[topic] = [*self._listeners.get(topic, []), wake]
        try:
            yield
        finally:
            with self._lock:
                others = [other for other in self._listeners.pop(topic) if other is not wake]
                if others:
                    self._listeners[topic] = others

    def deliver(self, topics: Iterable[str]) -> None:
        for topic in topics:
            for wake in self._listeners.get(topic, []):
                wake(topic)

    def listen(self, engine: sa.Engine) -> None:
        """Deliver PostgreSQL's notifications from now on."""
        threading.Thread(target=self._relay, args=[engine], name="signals", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _relay(self, engine: sa.Engine) -> None:
        import psycopg

        while not self._closed.is_set():
            with suppress(sa.exc.SQLAlchemyError, psycopg.Error), engine.connect() as pooled:
                pooled.exec_driver_sql(f"LISTEN {CHANNEL}")
                connection = pooled.connection.driver_connection
                assert connection is not None
                pooled.detach()
                while not self._closed.is_set():
                    self.deliver(notice.payload for notice in connection.notifies(timeout=1))
            self._closed.wait(POLL_SECONDS)
