"""A semaphore that serves its waiters by their turns."""

import heapq
import itertools
import threading


class Slots:
    def __init__(self, count: int) -> None:
        self._free = count
        self._lock = threading.Lock()
        self._waiting: list[tuple[int, int, threading.Event]] = []
        self._arrivals = itertools.count()

    def take(self, turn: int) -> None:
        granted = threading.Event()
        with self._lock:
            if self._free:
                self._free -= 1
                return
            heapq.heappush(self._waiting, (turn, next(self._arrivals), granted))
        granted.wait()

    def take_if_free(self) -> bool:
        with self._lock:
            if not self._free:
                return False
            self._free -= 1
            return True

    def release(self) -> None:
        with self._lock:
            if self._waiting:
                *_, granted = heapq.heappop(self._waiting)
                granted.set()
            else:
                self._free += 1
