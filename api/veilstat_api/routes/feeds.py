"""Feeds: made and managed with a key, and pushed to with a token that can do nothing else."""

import base64
from contextlib import suppress
from functools import lru_cache

from fastapi import APIRouter, Request, Response

from veilstat.analyses.parsing import read_json, validate
from veilstat.errors import NotFoundError, TooLargeError, UnauthorizedError, UnavailableError
from veilstat.jobs.service import Service
from veilstat.store import feeds
from veilstat.store.datasets import read_dataset
from veilstat.store.ids import new_secret
from veilstat_api.auth import Authenticated, Caller
from veilstat_api.bodies import Body, Part, answer, is_multipart
from veilstat_api.openapi import gives, takes
from veilstat_api.threads import overloaded, reading
from veilstat_schemas.feeds import Feed, FeedMapping, Receipt

router = APIRouter(prefix="/v1/feeds", tags=["Feeds"])

_MAX_BYTES = 2**20
_WITH_TOKEN = gives(Feed, "The feed, with its token.")
_OBJECT = {"schema": {"type": "object"}}
_PUSH = {
    "parameters": [{"name": "token", "in": "query", "schema": {"type": "string"}}],
    "requestBody": {
        "content": {"application/json": _OBJECT, "application/x-www-form-urlencoded": _OBJECT},
    },
}

_mapping = lru_cache(maxsize=256)(FeedMapping.model_validate_json)


@router.post("", status_code=201, openapi_extra=takes(FeedMapping), responses={201: _WITH_TOKEN})
async def create_feed(request: Request, caller: Authenticated) -> Response:
    """Make a dataset that a survey platform fills. `DELETE /v1/datasets/{id}` erases it."""

    def create(body: bytes) -> Feed:
        mapping = validate(FeedMapping, read_json(body)).model_dump_json()
        caller.service.quotas.admit(caller.workspace, len(mapping))
        token = new_secret("vsfeed")
        return _feed(
            caller, feeds.create_feed(caller.database, caller.workspace, mapping, token), token
        )

    with Body(request, _MAX_BYTES, "Map fewer columns or codes.") as body:
        feed = await caller.run("write", create, await body.whole())
    return answer(feed, 201, f"/v1/feeds/{feed.id}")


@router.get("/{id}", responses={200: gives(Feed, "The feed.")})
def read_feed(id: str, caller: Authenticated) -> Response:
    return answer(_feed(caller, id))


@router.post("/{id}/token", responses={200: _WITH_TOKEN})
async def replace_token(id: str, caller: Authenticated) -> Response:
    """Make a new token. The old one stops working."""
    return answer(await caller.run("write", _set_token, caller, id, new_secret("vsfeed")))


@router.delete("/{id}/token", status_code=204)
async def revoke_token(id: str, caller: Authenticated) -> None:
    """Close the feed to pushes. Its responses stay."""
    await caller.run("write", _set_token, caller, id, None)


@router.post("/{id}/responses", openapi_extra=_PUSH, responses={200: gives(Receipt, "Stored.")})
async def push_response(id: str, request: Request) -> Response:
    """Add one response, in place of an earlier one with its id.

    Send the feed's token as Bearer, as `X-API-Key`, as Basic's password or name, or as `token`.
    The response's fields may be in the query string too.
    """
    from veilstat.tables.pushes import read_push

    service: Service = request.app.state.service
    feed = await reading(feeds.feed_for_token, service.database, id, _tokens(request))
    if feed is None:
        raise UnauthorizedError(
            "unauthorized",
            "No feed has that id and token.",
            "Send the feed's token, not a key. POST /v1/feeds/{id}/token makes a new one.",
        )
    caller = Caller.of(request, feed.workspace_id)
    # Platforms retry a 503, and Kobo no 4xx.
    if not request.app.state.rate_limit.allows(f"pushes {feed.workspace_id}"):
        raise overloaded()

    def store(push: bytes | list[tuple[str, str]]) -> Receipt:
        query = request.scope["query_string"]
        response_id, cells, absent = read_push(_mapping(feed.mapping), push, query)
        try:
            service.quotas.admit(feed.workspace_id, len(cells))
        except TooLargeError as full:
            raise UnavailableError(full.code, full.detail, full.remedy) from None
        feeds.store_response(service.database, id, response_id, cells)
        return Receipt(absent=absent)

    with Body(request, _MAX_BYTES, "Send one response at a time, without attachments.") as body:
        push = _fields(await body.parts()) if is_multipart(request) else await body.whole()
        return answer(await caller.run("write", store, push))


def _set_token(caller: Caller, feed_id: str, token: str | None) -> Feed:
    feeds.set_token(caller.database, _feed(caller, feed_id).id, token)
    return _feed(caller, feed_id, token)


def _feed(caller: Caller, feed_id: str, token: str | None = None) -> Feed:
    row = read_dataset(caller.database, caller.workspace, feed_id)
    if not row.mapping:
        raise NotFoundError(
            "not_a_feed", "That dataset is an upload.", "See GET /v1/datasets/{id}."
        )
    return Feed(
        id=row.id,
        created_at=row.created_at,
        mapping=_mapping(row.mapping),
        rows=row.pushed_rows,
        push_path=f"/v1/feeds/{row.id}/responses",
        has_token=row.token_digest is not None,
        token=token,
    )


def _tokens(request: Request) -> list[str]:
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    tokens = [value, request.headers.get("x-api-key"), request.query_params.get("token")]
    if scheme.lower() == "basic":
        with suppress(ValueError):
            tokens += base64.b64decode(value).decode().split(":", 1)
    return [token.strip() for token in tokens if token]


def _fields(parts: list[Part]) -> list[tuple[str, str]]:
    fields = (part for part in parts if part.file_name is None)
    return [(field.name, field.content.decode(errors="surrogateescape")) for field in fields]
