"""Workspaces, and the keys that open them. A key is stored as its hash and shown once."""

import base64
import secrets
from contextlib import suppress

import sqlalchemy as sa

from veilstat.errors import ConflictError, NotFoundError
from veilstat.store.database import Database, Row
from veilstat.store.ids import digest, new_id, new_secret, now
from veilstat.store.schema import api_keys, workspaces

DEFAULT_WORKSPACE = "default"
_FROM_ENVIRONMENT = "VEILSTAT_API_KEY"

_OWNER = sa.select(api_keys.c.workspace_id).where(
    api_keys.c.digest == sa.bindparam("digest"), api_keys.c.revoked_at.is_(None)
)


def workspace_of(database: Database, key: str) -> str | None:
    """The id of the workspace that this key opens."""
    found = database.row(_OWNER, digest=digest(key))
    return found.workspace_id if found else None


def ensure_default_workspace(database: Database) -> None:
    if not database.row(workspaces.select().filter_by(name=DEFAULT_WORKSPACE)):
        with suppress(ConflictError):
            create_workspace(database, DEFAULT_WORKSPACE)


def ensure_first_key(database: Database, configured: str | None) -> str | None:
    """Install the configured key in place of the last one, or make the very first and return it."""
    made = None if configured else new_secret("vs")
    with database.write() as connection:
        workspace = _workspace(connection, DEFAULT_WORKSPACE)
        known = sa.select(api_keys.c.id)
        if configured:
            known = known.where(api_keys.c.digest == digest(configured))
        if workspace.revoked_at or connection.execute(known.limit(1)).first():
            return None
        connection.execute(
            api_keys.delete().where(
                api_keys.c.label == _FROM_ENVIRONMENT, api_keys.c.revoked_at.is_(None)
            )
        )
        label = _FROM_ENVIRONMENT if configured else "first key"
        _insert_key(connection, workspace.id, configured or made or "", label)
    return made


def create_key(database: Database, workspace_name: str, label: str) -> str:
    key = new_secret("vs")
    with database.write() as connection:
        workspace = _workspace(connection, workspace_name)
        if workspace.revoked_at:
            raise ConflictError(
                "workspace_revoked", "That workspace is revoked.", "Create another workspace."
            )
        _insert_key(connection, workspace.id, key, label)
    return key


def list_keys(database: Database) -> list[Row]:
    return database.rows(
        sa.select(
            api_keys.c.id,
            workspaces.c.name.label("workspace"),
            *api_keys.c["label", "created_at", "revoked_at"],
        )
        .join(workspaces)
        .order_by(api_keys.c.id)
    )


def revoke_key(database: Database, key_id: str) -> None:
    with database.write() as connection:
        if not _revoke_keys(connection, api_keys.c.id == key_id):
            raise NotFoundError(
                "key_not_found", "No key in use has that id.", "See `veilstat keys list`."
            )


def create_workspace(database: Database, name: str) -> None:
    secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    try:
        with database.write() as connection:
            connection.execute(
                workspaces.insert().values(
                    id=new_id("ws"), name=name, callback_secret=secret, created_at=now()
                )
            )
    except sa.exc.IntegrityError:
        raise ConflictError(
            "workspace_exists", "A workspace has that name already.", "Choose another name."
        ) from None


def list_workspaces(database: Database) -> list[Row]:
    columns = workspaces.c["name", "created_at", "revoked_at"]
    return database.rows(sa.select(*columns).order_by(workspaces.c.id))


def read_workspace(database: Database, workspace_id: str) -> Row:
    return database.rows(workspaces.select().where(workspaces.c.id == workspace_id))[0]


def revoke_workspace(database: Database, name: str) -> str:
    """End all access to a workspace, by its keys and its feeds' tokens, and return its id."""
    with database.write() as connection:
        workspace_id: str = _workspace(connection, name).id
        _revoke_keys(connection, api_keys.c.workspace_id == workspace_id)
        connection.execute(
            workspaces.update()
            .where(workspaces.c.id == workspace_id, workspaces.c.revoked_at.is_(None))
            .values(revoked_at=now())
        )
    return workspace_id


def _workspace(connection: sa.Connection, name: str) -> Row:
    query = workspaces.select().where(workspaces.c.name == name).with_for_update(key_share=True)
    found = connection.execute(query).first()
    if found is None:
        raise NotFoundError(
            "workspace_not_found", "No workspace has that name.", "See `veilstat workspaces list`."
        )
    return found


def _insert_key(connection: sa.Connection, workspace_id: str, key: str, label: str) -> None:
    connection.execute(
        api_keys.insert().values(
            id=new_id("key"),
            workspace_id=workspace_id,
            digest=digest(key),
            label=label,
            created_at=now(),
        )
    )


def _revoke_keys(connection: sa.Connection, which: sa.ColumnElement[bool]) -> int:
    in_use = api_keys.update().where(which, api_keys.c.revoked_at.is_(None))
    return connection.execute(in_use.values(revoked_at=now())).rowcount
