"""Who is calling, and whether they call too often."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from veilstat.errors import RateLimitError, UnauthorizedError
from veilstat.jobs.service import Service
from veilstat.store.database import Database
from veilstat.store.keys import workspace_of
from veilstat.store.sign_ins import workspace_of_token
from veilstat_api.threads import Share, Sort, reading

T = TypeVar("T")


class RateLimit:
    """A token bucket for each workspace, which holds two seconds' worth of requests."""

    def __init__(self, per_second: float) -> None:
        self.per_second = per_second
        self._full_at: dict[str, float] = {}

    def allows(self, workspace: str) -> bool:
        now = time.monotonic()
        full_at = max(self._full_at.get(workspace, now), now)
        if full_at - now >= 2:
            return False
        self._full_at[workspace] = full_at + 1 / self.per_second
        return True


@dataclass(frozen=True)
class Caller:
    service: Service
    workspace: str
    shares: Mapping[Sort, Share]

    @classmethod
    def of(cls, request: Request, workspace: str) -> "Caller":
        request.scope["workspace"] = workspace
        return cls(request.app.state.service, workspace, request.app.state.shares)

    async def run(self, sort: Sort, function: Callable[..., T], *arguments: object) -> T:
        """In a thread, within the workspace's share of that sort of work."""
        return await self.shares[sort].run(self.workspace, function, *arguments)

    @property
    def database(self) -> Database:
        return self.service.database


_bearer = HTTPBearer(
    auto_error=False, scheme_name="key", description="A workspace's key, or a sign-in's token."
)
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]


async def _authenticate(request: Request, key: Bearer) -> Caller:
    service: Service = request.app.state.service
    workspace = None
    if key:
        workspace = await reading(_opened_by, service.database, key.credentials)
    if workspace is None:
        raise UnauthorizedError(
            "unauthorized",
            "The key is unknown or revoked, or the sign-in has ended."
            if key
            else "This call needs a key.",
            "Send `Authorization: Bearer KEY`. An operator makes one with `veilstat keys create`.",
        )
    caller = Caller.of(request, workspace)
    limit: RateLimit = request.app.state.rate_limit
    if not limit.allows(workspace):
        raise RateLimitError(
            "rate_limited",
            f"The workspace sends more than {limit.per_second:g} requests a second.",
            "Slow down, wait with `Prefer: wait` instead of polling, or send a batch.",
        )
    return caller


def _opened_by(database: Database, credential: str) -> str | None:
    return workspace_of(database, credential) or workspace_of_token(database, credential)


Authenticated = Annotated[Caller, Depends(_authenticate)]
