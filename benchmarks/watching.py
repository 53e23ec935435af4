"""The time and memory of other processes."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def sampled(measure: Callable[[], float], pause: float) -> Iterator[list[float]]:
    """What `measure` gives, again and again, while the block runs."""
    samples: list[float] = []
    done = threading.Event()

    def loop() -> None:
        samples.append(measure())
        while not done.wait(pause):
            samples.append(measure())

    thread = threading.Thread(target=loop)
    thread.start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()


def each(root: psutil.Process, measure: Callable[[psutil.Process], float]) -> Iterator[float]:
    """Of a process and its descendants."""
    with suppress(psutil.NoSuchProcess):
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                yield measure(process)


def cpu_used(root: psutil.Process) -> float:
    """In seconds so far, with that of descendants, living or not."""
    return sum(each(root, lambda process: sum(process.cpu_times()[:4])))
