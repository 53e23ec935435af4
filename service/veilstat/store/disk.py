"""The room around a SQLite file.

A write goes to the log and then to the file, so it needs twice its size. An erasure overwrites its
rows through the log too, and a file beside the database holds the room for that in reserve.
"""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

MARGIN_BYTES = 2_000_000
"""Twice what the log grows to between checkpoints."""
SMALL_BYTES = MARGIN_BYTES // 8
"""A write that the margin can take."""


class Disk:
    def __init__(self, database: Path) -> None:
        self._reserve = database.with_name(f"{database.name}-reserve")
        self._largest_row = 0

    def free_bytes(self) -> int:
        """0 if the folder does not exist, which SQLite then reports."""
        try:
            return shutil.disk_usage(self._reserve.parent).free
        except OSError:
            return 0

    def make_room(self, sizes: Sequence[int], unused_bytes: int = 0) -> bool:
        """Whether such rows fit, given the file's unused pages. If so, it reserves for them."""
        missing = self._missing_bytes(max(sizes, default=0))
        in_log = sum(sizes) + MARGIN_BYTES // 2
        in_file = max(in_log - unused_bytes, 0)
        if self.free_bytes() < missing + in_log + in_file:
            return False
        if missing:
            self.reserve_for(max(sizes, default=0))
        return True

    def reserve_for(self, row_bytes: int) -> None:
        """Hold what it takes to erase a row of that size, or as much of it as there is."""
        self._largest_row = max(self._largest_row, row_bytes)
        missing = min(self._missing_bytes(0), self.free_bytes() - SMALL_BYTES)
        with suppress(OSError), self._reserve.open("ab") as reserve:
            for written in range(0, missing, 2**20):
                # Zeros take no room on a file system that compresses.
                reserve.write(os.urandom(min(2**20, missing - written)))

    @contextmanager
    def reserve_released(self) -> Iterator[None]:
        self._largest_row = max(self._largest_row, self._reserved_bytes() - MARGIN_BYTES)
        self._reserve.unlink(missing_ok=True)
        try:
            yield
        finally:
            self.reserve_for(0)

    def _missing_bytes(self, row_bytes: int) -> int:
        return max(MARGIN_BYTES + max(self._largest_row, row_bytes) - self._reserved_bytes(), 0)

    def _reserved_bytes(self) -> int:
        try:
            return self._reserve.stat().st_size
        except FileNotFoundError:
            return 0
