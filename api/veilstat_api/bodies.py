"""Bodies in, up to a limit, and bodies out."""

import io
from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import BaseModel
from starlette.types import Message

from veilstat.errors import TooLargeError

MAX_JSON_BYTES = 32 * 2**20

PageSize = Annotated[int, Query(ge=1, le=500)]


def limited(request: Request, limit: int, remedy: str) -> Request:
    """The request, with a body that is refused as soon as it is known to pass `limit`."""
    received = 0

    def check(size: int) -> None:
        if size > limit:
            detail = f"The body is larger than {limit // 2**20} MiB."
            raise TooLargeError("body_too_large", detail, remedy, "")

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        check(received)
        return message

    check(int(request.headers.get("content-length", 0)))
    return Request(request.scope, receive)


async def read_whole(request: Request) -> bytes:
    """Unlike Starlette's `body`, this holds a large file once and not twice."""
    with io.BytesIO() as whole:
        async for chunk in request.stream():
            whole.write(chunk)
        return whole.getvalue()


async def json_body(request: Request) -> bytes:
    remedy = "Upload respondent data with POST /v1/datasets, and name it by `dataset_id`."
    return await limited(request, MAX_JSON_BYTES, remedy).body()


def is_multipart(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


def answer(body: BaseModel, status: int = 200, location: str | None = None) -> Response:
    headers = {"Location": location} if location else None
    return Response(body.model_dump_json(), status, headers, "application/json")
