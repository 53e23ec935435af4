"""`veilstat run`, from a request file to what is printed and written."""

import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from veilstat.analyses.registry import KINDS, Kind, find_kind
from veilstat.errors import InputError, VeilstatError
from veilstat_api.cli.local import run_here
from veilstat_api.cli.outputs import Outputs
from veilstat_api.cli.request_files import RequestFile, read_options, read_request


def run_analysis(
    kind_name: str,
    request: Path,
    outputs: Outputs,
    *,
    url: str | None = None,
    parent: str | None = None,
    read: Sequence[str] = (),
    erase: bool = False,
) -> None:
    with clear_errors(), ExitStack() as at_the_end:
        kind, options = find_kind(kind_name), read_options(read)
        job, earlier = read_request(kind, request), _parent(kind, parent)
        inputs = job.paths() + (earlier.paths() if isinstance(earlier, RequestFile) else [])
        outputs.prepare(job, inputs)
        if url is None:
            finished = run_here(job, earlier, options)
        else:
            from veilstat_api.cli.remote import Server

            server = Server(url, options)
            at_the_end.callback(server.tidy, erase)
            finished = server.run(job, earlier)
        outputs.deliver(job, finished, inputs)


@contextmanager
def clear_errors() -> Iterator[None]:
    try:
        yield
    except (VeilstatError, BrokenPipeError):
        # Typer ends quietly when the output's reader, such as `head`, has gone.
        raise
    except OSError as error:
        detail = f"{error.filename or 'A file'}: {error.strerror or error}."
        raise VeilstatError("file_error", detail, "Check the path and its permissions.") from None
    except MemoryError:
        raise VeilstatError("out_of_memory", "Memory ran out.", "Make the job smaller.") from None
    except Exception as error:
        # The exception's own text may hold a respondent's value.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        detail = (
            f"veilstat failed with a {type(error).__name__} at {frame.filename}:{frame.lineno}."
        )
        raise VeilstatError("internal_error", detail, "Please report it, with this line.") from None


def _parent(kind: Kind, given: str | None) -> RequestFile | str | None:
    """The earlier job's request, or else its id."""
    if kind.parent and given:
        return read_request(KINDS[kind.parent], Path(given)) if Path(given).is_file() else given
    if kind.parent:
        remedy = f"Give --parent the {kind.parent}'s request file, or with --url its job's id."
        raise InputError("wrong_parent", f"{kind.name} works on an earlier {kind.parent}.", remedy)
    if given:
        raise InputError(
            "wrong_parent", f"{kind.name} needs no earlier job.", "Leave out --parent."
        )
    return None
