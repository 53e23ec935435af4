"""A file's bytes on their way to being read."""

import signal
from typing import Any

from veilstat.errors import InputError, TooLargeError, VeilstatError


class Upload:
    """The bytes can be taken once, also by pickle, so that no caller keeps a large file alive."""

    def __init__(self, content: bytes) -> None:
        self.content = content

    def take(self) -> bytes:
        content, self.content = self.content, b""
        return content

    def __reduce__(self) -> tuple[Any, ...]:
        return Upload, (self.take(),)


def damaged(kind: str) -> InputError:
    return InputError(
        "damaged_file",
        f"The {kind} is cut short or damaged.",
        "Export or download it again, and send it unchanged (with curl, `--data-binary`).",
    )


def out_of_memory() -> TooLargeError:
    return TooLargeError(
        "out_of_memory",
        "The file takes more memory to read than there is, or than the service allows.",
        "Export only the rows and columns that the analysis needs, as CSV.",
    )


def cause_of_crash(exit_code: int | None) -> VeilstatError:
    """Why the process that read a file died. Without memory it is killed, or a library aborts."""
    starved = [-number for number in signal.Signals if number.name in ("SIGKILL", "SIGABRT")]
    return out_of_memory() if exit_code in starved else damaged("file")
