"""A worker: the queue's consumer, and the threads that keep it and its peers in order."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from functools import partial

from veilstat.jobs.callbacks import Callbacks
from veilstat.jobs.queue import LANES
from veilstat.jobs.runner import Runner
from veilstat.jobs.service import Service
from veilstat.jobs.upkeep import Upkeep
from veilstat.logs import log
from veilstat.store import workers
from veilstat.store.attempts import UNTICKETED
from veilstat.store.database import Database
from veilstat.store.erasure import erase_expired
from veilstat.store.ids import new_id
from veilstat.store.jobs import CALLBACKS
from veilstat.store.outages import OUTAGES, outage

_WAKE_GAP_SECONDS = 0.005


@contextmanager
def working(service: Service) -> Iterator[None]:
    """Run jobs for the length of the block, and then drain."""
    database, queue, settings = service.database, service.queue, service.settings
    worker_id = new_id("worker")
    runner = Runner(database, service.processes, settings)
    upkeep = Upkeep(database, queue, worker_id, settings.worker_timeout_seconds)
    callbacks = Callbacks(database, settings)
    period = settings.worker_timeout_seconds / 5
    repeating = partial(_repeating, database)
    wakes = {lane: threading.Event() for lane in LANES}
    in_hand: dict[str, list[str]] = {lane: [] for lane in LANES}

    def is_stocked(lane: str) -> bool:
        """One fetch of many tickets costs little more than a fetch of one, so they are saved up."""
        return lane == "short" and 2 * len(in_hand[lane]) > runner.concurrency[lane]

    def run(ticket: str, lane: str, turn: int) -> None:
        in_hand[lane].append(ticket)
        runner.run(ticket, lane, turn)
        more_may_wait = lane != "short" or is_stocked(lane)
        in_hand[lane].remove(ticket)
        if more_may_wait:
            wakes[lane].set()

    def fetch(lane: str) -> None:
        if not is_stocked(lane):
            queue.wake(lane)

    workers.forget_dead_neighbours(database)
    upkeep.beat()
    with repeating(upkeep.beat, period), repeating(callbacks.send_due, 1, CALLBACKS):
        queue.consume(worker_id, run, runner.concurrency)
        log.info("worker_started", worker=worker_id)
        try:
            with ExitStack() as threads:
                for lane, wake in wakes.items():
                    threads.enter_context(repeating(partial(fetch, lane), None, lane, wake))
                threads.enter_context(repeating(upkeep.sweep, period, UNTICKETED))
                if settings.retention_days:
                    retention = timedelta(days=settings.retention_days)
                    erase = partial(erase_expired, database, retention)
                    threads.enter_context(repeating(erase, min(retention.total_seconds(), 600)))
                yield
        finally:
            runner.drain(settings.drain_seconds)
            log.info("worker_draining", worker=worker_id, tickets=len(runner.held))
            queue.stop_consuming(settings.drain_seconds + 3 if runner.held else 0)
    workers.forget_workers(database, [worker_id])


@contextmanager
def _repeating(
    database: Database,
    task: Callable[[], None],
    seconds: float | None,
    topic: str = "",
    wake: threading.Event | None = None,
) -> Iterator[None]:
    """Run `task` in a thread: at once, then every `seconds`, and when `topic` is announced."""
    woken, stopped = wake or threading.Event(), threading.Event()

    def repeat() -> None:
        while not stopped.is_set():
            woken.clear()
            try:
                task()
            except OUTAGES as error:
                log.warning(outage(error).code)
            except Exception:
                log.exception("upkeep_failed")
            if not stopped.wait(_WAKE_GAP_SECONDS):
                woken.wait(seconds)

    thread = threading.Thread(target=repeat, daemon=True)
    with database.signals.subscribed(topic, lambda topic: woken.set()):
        thread.start()
        try:
            yield
        finally:
            stopped.set()
            woken.set()
            thread.join()
