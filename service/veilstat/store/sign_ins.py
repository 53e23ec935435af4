"""Tokens that stand in for a key in a browser, and the one-time codes that are traded for them.

Both are stored as hashes, and end when their key is revoked.
"""

from datetime import datetime, timedelta

import sqlalchemy as sa

from veilstat.store.database import Database
from veilstat.store.ids import digest, new_secret, now
from veilstat.store.keys import DEFAULT_WORKSPACE
from veilstat.store.schema import api_keys, sign_ins, workspaces
from veilstat_schemas.sign_ins import SignIn

_TOKEN_LIFE = timedelta(hours=12)
_CODE_LIFE = timedelta(minutes=10)

_KEY_IN_USE = api_keys.c.revoked_at.is_(None)
_HOLDER = (
    sa.select(*api_keys.c["id", "workspace_id"])
    .join_from(sign_ins, api_keys)
    .where(
        sign_ins.c.digest == sa.bindparam("digest"),
        sign_ins.c.is_code == sa.bindparam("is_code"),
        sign_ins.c.expires_at > sa.bindparam("now"),
        _KEY_IN_USE,
    )
)


def workspace_of_token(database: Database, token: str) -> str | None:
    key = database.row(_HOLDER, digest=digest(token), is_code=False, now=now())
    return key.workspace_id if key else None


def create_code(database: Database, configured: str | None) -> str | None:
    """For the configured key, or else the default workspace's oldest. None if none is in use."""
    keys = sa.select(api_keys.c.id).join(workspaces).where(_KEY_IN_USE).order_by(api_keys.c.id)
    which = workspaces.c.name == DEFAULT_WORKSPACE
    if configured:
        which = api_keys.c.digest == digest(configured)
    if not (key := database.row(keys.where(which).limit(1))):
        return None
    code = new_secret("vscode")
    with database.write() as connection:
        _insert(connection, code, key.id, is_code=True)
    return code


def sign_in_with_code(database: Database, code: str) -> SignIn | None:
    """Of two calls with one code, only that which deletes it gets a token."""
    if not (key := database.row(_HOLDER, digest=digest(code), is_code=True, now=now())):
        return None
    with database.write() as connection:
        is_first = connection.execute(sign_ins.delete().filter_by(digest=digest(code))).rowcount
        return _new_token(connection, key.id) if is_first else None


def sign_in_with_key(database: Database, key: str) -> SignIn | None:
    """None for all that is not a key in use, and so for a token."""
    query = sa.select(api_keys.c.id).where(api_keys.c.digest == digest(key), _KEY_IN_USE)
    if not (found := database.row(query)):
        return None
    with database.write() as connection:
        return _new_token(connection, found.id)


def sign_out(database: Database, token: str) -> bool:
    """Whether it was a token."""
    with database.write() as connection:
        return bool(connection.execute(sign_ins.delete().filter_by(digest=digest(token))).rowcount)


def _new_token(connection: sa.Connection, key_id: str) -> SignIn:
    token = new_secret("vstoken")
    return SignIn(token=token, expires_at=_insert(connection, token, key_id, is_code=False))


def _insert(connection: sa.Connection, secret: str, key_id: str, is_code: bool) -> datetime:
    """Gives the time at which it expires. Those that have expired go."""
    expires_at = now() + (_CODE_LIFE if is_code else _TOKEN_LIFE)
    connection.execute(sign_ins.delete().where(sign_ins.c.expires_at <= now()))
    connection.execute(
        sign_ins.insert().values(
            digest=digest(secret), api_key_id=key_id, is_code=is_code, expires_at=expires_at
        )
    )
    return expires_at
