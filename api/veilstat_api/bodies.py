"""Bodies in, within limits on their size, time and memory, and bodies out."""

import asyncio
import io
import math
import time
from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Annotated, Self

from fastapi import Query, Request, Response
from pydantic import BaseModel
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, create_form_parser

from veilstat.errors import RequestTimeoutError, TooLargeError, UnavailableError, VeilstatError

PageSize = Annotated[int, Query(ge=1, le=500)]
Search = Annotated[
    str, Query(max_length=500, description="Text that the title or name holds, in any letter case.")
]

MAX_JSON_BYTES = 32 * 2**20
_SLOWEST_BYTES_A_SECOND = 10_000
_UNCOUNTED_BYTES = 256 * 2**10
"""A body up to this size never waits for memory, so jobs and pushes go on beside uploads."""
_MOST_PARTS = 10_000


class BodyMemory:
    """The bytes of the large bodies in flight. A workspace may hold half, or any one body."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.held: Counter[str] = Counter()

    def has_room(self, workspace: str, more: int, own: int) -> bool:
        """Whether a body that holds `own` bytes may take `more`."""
        of_workspace, of_all = self.held[workspace], self.held.total()
        within_share = of_workspace == own or of_workspace + more <= self._limit / 2
        return within_share and (of_all == own or of_all + more <= self._limit)


@dataclass(frozen=True)
class Part:
    name: str
    content: bytes
    file_name: str | None
    """None for a plain field."""


class Body:
    """A known caller's body. Its memory is counted until the block is left."""

    def __init__(self, request: Request, limit: int, remedy: str) -> None:
        self._request, self._limit, self._remedy = request, limit, remedy
        self._workspace: str = request.scope["workspace"]
        self._memory: BodyMemory = request.app.state.body_memory
        self._patience: float = request.app.state.service.settings.request_timeout_seconds
        self._held = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self._memory.held[self._workspace] -= self._held

    async def whole(self) -> bytes:
        """Unlike Starlette's `body`, this holds a large file once and not twice."""
        with io.BytesIO() as whole:
            async for chunk in self._chunks():
                whole.write(chunk)
            return whole.getvalue()

    async def parts(self) -> list[Part]:
        """Of a multipart form. Starlette would put a large file on the temporary folder's disk."""
        parts: list[Part] = []
        is_whole = False

        def add(part: Field | File) -> None:
            if len(parts) == _MOST_PARTS:
                raise FormParserError
            name = (part.field_name or b"").decode(errors="replace")
            if isinstance(part, Field):
                parts.append(Part(name, part.value or b"", None))
                return
            with part.file_object as file:
                assert isinstance(file, io.BytesIO)
                file_name = (part.file_name or b"").decode(errors="replace")
                parts.append(Part(name, file.getvalue(), file_name))

        def end() -> None:
            nonlocal is_whole
            is_whole = True

        content_type = {"Content-Type": self._request.headers["content-type"].encode("latin-1")}
        try:
            parser = create_form_parser(content_type, add, add, {"MAX_MEMORY_FILE_SIZE": math.inf})
            parser.on_end = end
            async for chunk in self._chunks():
                parser.write(chunk)
            if not is_whole:
                raise FormParserError
        except FormParserError:
            raise VeilstatError(
                "bad_request",
                f"The body is not a whole multipart form of up to {_MOST_PARTS:,} parts.",
                "Let your HTTP client write the form and its Content-Type.",
            ) from None
        return parts

    async def _chunks(self) -> AsyncIterator[bytes]:
        await self._allow(int(self._request.headers.get("content-length", 0)))
        stream, received, time_left = self._request.stream(), 0, self._patience
        while True:
            started = time.monotonic()
            try:
                async with asyncio.timeout(time_left):
                    chunk = await anext(stream)
            except TimeoutError:
                raise self._too_slow() from None
            if not chunk:
                return
            # Each byte earns a little time, but no more than `patience` can be saved up.
            earned = len(chunk) / _SLOWEST_BYTES_A_SECOND
            time_left = min(time_left - (time.monotonic() - started) + earned, self._patience)
            received += len(chunk)
            await self._allow(received)
            yield chunk

    async def _allow(self, size: int) -> None:
        """Refuse a body that is known to pass the limit, and else wait for its memory."""
        if size > self._limit:
            mebibytes = self._limit // 2**20
            limit = f"{mebibytes} MiB" if mebibytes else f"{self._limit:,} bytes"
            detail = f"The body is larger than {limit}."
            raise TooLargeError("body_too_large", detail, self._remedy, "")
        if size <= max(self._held, _UNCOUNTED_BYTES):
            return
        more, deadline = size - self._held, time.monotonic() + self._patience
        while not self._memory.has_room(self._workspace, more, self._held):
            if time.monotonic() > deadline:
                raise UnavailableError(
                    "overloaded",
                    "Other large bodies hold all the memory that there is for them.",
                    "Send it again, and send large files one after another.",
                )
            await asyncio.sleep(0.05)
        self._memory.held[self._workspace] += more
        self._held = size

    def _too_slow(self) -> RequestTimeoutError:
        return RequestTimeoutError(
            "request_timeout",
            f"The body stalled for {self._patience:g} seconds, or came at under "
            f"{_SLOWEST_BYTES_A_SECOND:,} bytes a second.",
            "Send it again, over a better connection.",
        )


def is_multipart(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


def answer(body: BaseModel, status: int = 200, location: str | None = None) -> Response:
    headers = {"Location": location} if location else None
    return Response(body.model_dump_json(), status, headers, "application/json")
