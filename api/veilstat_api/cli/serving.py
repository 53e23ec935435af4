"""The commands that run the service."""

import gc
import signal
import socket
import sys
import threading
import time
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from veilstat.store.database import Database

app = typer.Typer()

_WELCOME = """
veilstat is at {url}, where a browser runs analyses and shows their reports.
The API docs are at {url}/docs

{key}

Try a survey in which 280 of 1,000 said yes, and dice forced some answers:

curl -s {url}/v1/rr/prevalence -H "Authorization: Bearer {bearer}" \\
  -H "Prefer: wait=30" -H "Content-Type: application/json" -d '{{"counts": {{"1": 280, "0": 720}},
  "design": {{"type": "forced", "p_forced_yes": 0.1667, "p_forced_no": 0.0833}}}}'
"""


@app.command()
def serve(
    host: str = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    worker: Annotated[bool, typer.Option(help="Run jobs in this process too.")] = True,
    show_key: Annotated[bool, typer.Option(help="Print VEILSTAT_API_KEY at the start.")] = False,
) -> None:
    """Migrate the database, and run the API and a worker."""
    from veilstat.jobs.processes import warm_up

    listener = _listen(host, port)
    warm_up()

    from veilstat.jobs.service import open_service
    from veilstat.jobs.worker import working
    from veilstat.store.keys import ensure_first_key
    from veilstat_api.server import Server

    with open_service() as service, working(service) if worker else nullcontext():
        _stop_on_signals(service.stopping)
        server = Server(service)
        given = service.settings.api_key.get_secret_value() if service.settings.api_key else None
        _welcome(listener, ensure_first_key(service.database, given), given if show_key else None)
        # Whoever reads a log or a pipe is not the person who started the service.
        if sys.stdout.isatty():
            _offer_sign_in(listener, service.database, given)
        gc.freeze()
        server.run([listener])


@app.command()
def worker(
    metrics_port: Annotated[
        int | None, typer.Option(help="Serve Prometheus metrics here, without a key.")
    ] = None,
    metrics_host: str = "127.0.0.1",
) -> None:
    """Run a worker alone."""
    from veilstat.jobs.processes import warm_up

    warm_up()

    from prometheus_client import start_http_server

    from veilstat.jobs.service import open_service
    from veilstat.jobs.worker import working

    with open_service() as service:
        _stop_on_signals(service.stopping)
        if metrics_port is not None:
            start_http_server(metrics_port, metrics_host)
        with working(service):
            # On Windows, Ctrl-C does not interrupt a wait for an event.
            while not service.stopping.is_set():
                time.sleep(0.1)


@app.command()
def migrate() -> None:
    """Bring the database up to this release, and exit."""
    from veilstat.jobs.service import open_service

    with open_service() as service:
        typer.echo(f"{service.database.name} is up to date.")


def _listen(host: str, port: int) -> socket.socket:
    """Bound first: a busy port is told at once, and an early caller waits instead of failing."""
    from veilstat.errors import VeilstatError

    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        detail = f"Cannot listen on {host}, port {port}: {error.strerror}."
        raise VeilstatError("cannot_listen", detail, "Choose another --host or --port.") from None


def _stop_on_signals(stop: threading.Event) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, frame: stop.set())


def _welcome(listener: socket.socket, made: str | None, shown: str | None) -> None:
    url = _url(*listener.getsockname()[:2])
    if key := made or shown:
        advice = "Your key. Only its hash is stored, so keep it:" if made else "Your key:"
        lines = f"{advice}\n\nexport VEILSTAT_URL={url} VEILSTAT_API_KEY={key}"
    else:
        lines = "Keys are stored hashed and not shown again. `veilstat keys create` makes another."
    typer.echo(_WELCOME.format(url=url, key=lines, bearer=key or "$VEILSTAT_API_KEY"))


def _offer_sign_in(listener: socket.socket, database: "Database", key: str | None) -> None:
    from veilstat.store.outages import OUTAGES
    from veilstat.store.sign_ins import create_code

    host, port = listener.getsockname()[:2]
    # Browsers do not open the address that stands for all.
    url = _url({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port)
    # The service must start on a full disk too.
    with suppress(*OUTAGES):
        if code := create_code(database, key):
            advice = "Open this link to sign in. It works once, for ten minutes:"
            typer.echo(f"{advice}\n\n{url}/#code={code}\n")


def _url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
