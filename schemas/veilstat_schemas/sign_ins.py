"""Signing in, so that a browser never has to keep a key."""

from datetime import datetime

from pydantic import ConfigDict, Field

from veilstat_schemas.base import Output, Strict


class SignInRequest(Strict):
    model_config = ConfigDict(json_schema_extra={"examples": [{}]})

    code: str | None = Field(default=None, max_length=200)
    """From the link that `veilstat serve` prints. Without it, send a key as Bearer."""


class SignIn(Output):
    token: str
    """Send it as Bearer, in place of a key. It is shown only here."""
    expires_at: datetime
