"""Ids, secrets and their hashes."""

import hashlib
import re
import secrets
import time
from datetime import UTC, datetime

_ID = re.compile(r"[a-z]+_[0-9a-f]{32}")


def new_id(prefix: str) -> str:
    """An id that cannot be guessed and sorts by its time, so that it serves as a cursor too."""
    return f"{prefix}_{time.time_ns():016x}{secrets.token_hex(8)}"


def as_id(text: str) -> str:
    """The text if it could be an id, else one that matches nothing. PostgreSQL refuses NUL."""
    return text if _ID.fullmatch(text) else ""


def new_secret(prefix: str) -> str:
    return f"{prefix}_{secrets.token_urlsafe(32)}"


def digest(text: str) -> str:
    """Keys hold 256 random bits, so a fast hash is as safe for them as a slow one."""
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def now() -> datetime:
    return datetime.now(UTC)
