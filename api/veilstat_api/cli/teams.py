"""The commands that manage workspaces and their keys, straight in the database."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from veilstat.store.database import Database

app = typer.Typer()
_keys = typer.Typer(help="Create, list and revoke keys.", no_args_is_help=True)
_workspaces = typer.Typer(help="Create, list and revoke workspaces.", no_args_is_help=True)
app.add_typer(_keys, name="keys")
app.add_typer(_workspaces, name="workspaces")


@_keys.command("create")
def create_key(
    workspace: str = "default",
    label: Annotated[str, typer.Option(help="Who or what it is for.")] = "",
) -> None:
    """Print a new key. It is stored hashed, and cannot be shown again."""
    from veilstat.store import keys

    with _database() as database:
        typer.echo(keys.create_key(database, workspace, label))


@_keys.command("list")
def list_keys() -> None:
    """List the keys' ids."""
    from veilstat.store import keys

    with _database() as database:
        _print(["id", "workspace", "label", "created", "revoked"], keys.list_keys(database))


@_keys.command("revoke")
def revoke_key(key_id: str) -> None:
    """End a key's access, at once."""
    from veilstat.store import keys

    with _database() as database:
        keys.revoke_key(database, key_id)


@_workspaces.command("create")
def create_workspace(name: str) -> None:
    """Make a workspace, which sees nothing of the others."""
    from veilstat.store import keys

    with _database() as database:
        keys.create_workspace(database, name)


@_workspaces.command("list")
def list_workspaces() -> None:
    """List the workspaces."""
    from veilstat.store import keys

    with _database() as database:
        _print(["name", "created", "revoked"], keys.list_workspaces(database))


@_workspaces.command("revoke")
def revoke_workspace(
    name: str,
    erase: Annotated[bool, typer.Option(help="Erase its datasets and jobs too, for good.")] = False,
) -> None:
    """End all access to a workspace, by its keys and by its feeds' tokens."""
    from veilstat.store import erasure, keys

    with _database() as database:
        workspace_id = keys.revoke_workspace(database, name)
        if erase:
            erasure.erase_workspace(database, workspace_id)


@contextmanager
def _database() -> Iterator["Database"]:
    from veilstat.jobs.service import open_service

    with open_service() as service:
        yield service.database


def _print(header: list[str], rows: Sequence[Sequence[Any]]) -> None:
    lines = [header] + [
        [f"{cell:%Y-%m-%dT%H:%MZ}" if isinstance(cell, datetime) else cell or "-" for cell in row]
        for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        typer.echo("  ".join(map(str.ljust, line, widths)).rstrip())
