"""The `veilstat` command. Each command imports what it needs, so that `--help` answers at once."""

import atexit
import gc
import os
import sys

import typer

import veilstat_schemas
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


# The libraries read these as they load, here and in every child process.
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    # Arrow's own allocator reserves gigabytes that would count against the memory cap.
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "PYDANTIC_DISABLE_PLUGINS": "1",
}


def main() -> None:
    """The command, as the whole of a process."""
    os.environ.update(_ENVIRONMENT)
    # Searching the libraries' objects for garbage, also at the exit, is a fifth of a small run.
    gc.set_threshold(2000, 100, 100)
    atexit.register(gc.freeze)
    if sys.argv[1:2] != ["serve"]:
        veilstat_schemas.describe_fields = False
    invoke()


def invoke() -> None:
    try:
        app()
    except Exception as error:
        from veilstat.errors import VeilstatError

        if not isinstance(error, VeilstatError):
            raise
        sys.exit(f"Error ({error.code}): {error}")
