"""The `veilstat` command. Each command imports what it needs, so that `--help` answers at once."""

import sys

import typer

from veilstat_api.cli import analysing, serving, teams

app = typer.Typer(
    help="Honest numbers from sensitive survey questions.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for commands in (analysing, serving, teams):
    app.add_typer(commands.app)


def main() -> None:
    try:
        app()
    except Exception as error:
        from veilstat.errors import VeilstatError

        if not isinstance(error, VeilstatError):
            raise
        sys.exit(f"Error ({error.code}): {error}")
