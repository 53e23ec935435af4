"""The commands that run an analysis."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()

# Named here because the registry would load numpy before `--help` could answer.
_KINDS = (
    "loglinear, comparison, prevalence, regression, correlation, power, simulation, imputation, "
    "pooled_analysis or pooling."
)


@app.command()
def run(
    kind: Annotated[str, typer.Argument(help=_KINDS)],
    request: Annotated[
        Path, typer.Argument(help="The API's request. A dataset_id may be a path from this file.")
    ],
    url: Annotated[
        str | None, typer.Option(help="Run on this server, with the key in VEILSTAT_API_KEY.")
    ] = None,
    parent: Annotated[
        str | None,
        typer.Option(help="For pooled_analysis: the imputation's request, or with --url its job."),
    ] = None,
    json: Annotated[Path | None, typer.Option(help="Write the result here. - prints it.")] = None,
    report: Annotated[Path | None, typer.Option(help="Write the HTML report here.")] = None,
    tables: Annotated[
        Path | None, typer.Option(help="Write the tables into this folder, as CSV and xlsx.")
    ] = None,
    figures: Annotated[
        Path | None, typer.Option(help="Write the figures into this folder, as SVG.")
    ] = None,
    files: Annotated[
        Path | None, typer.Option(help="Write an imputation's release files into this folder.")
    ] = None,
    row_key: Annotated[
        Path | None, typer.Option(help="Write the in-house key to a release's rows here.")
    ] = None,
    read: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="How to read the data files: decimal=comma."),
    ] = None,
    erase: Annotated[
        bool, typer.Option("--erase", help="With --url: erase the uploaded files at the end.")
    ] = False,
    quiet: Annotated[
        bool, typer.Option("--quiet", "-q", help="Print no finding or table.")
    ] = False,
) -> None:
    """Run an analysis, here or on a server."""
    from veilstat_api.cli.outputs import Outputs
    from veilstat_api.cli.running import run_analysis

    outputs = Outputs(
        json=json,
        report=report,
        tables=tables,
        figures=figures,
        files=files,
        row_key=row_key,
        quiet=quiet,
    )
    run_analysis(kind, request, outputs, url=url, parent=parent, read=read or [], erase=erase)


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(help="Where to write.")] = Path("veilstat-demo"),
) -> None:
    """Write the reports of a real fit and a simulated imputation."""
    from veilstat_api.cli.demonstration import write_demo
    from veilstat_api.cli.outputs import Outputs
    from veilstat_api.cli.running import clear_errors, run_analysis

    with clear_errors():
        requests = write_demo(folder)
    for kind, request in requests.items():
        run_analysis(kind, request, Outputs(report=request.with_suffix(".html")))


@app.command()
def examples(
    folder: Annotated[Path, typer.Argument(help="Where to write.")] = Path("examples"),
) -> None:
    """Write the requests and data that the manual's examples read."""
    from veilstat_api.cli.demonstration import write_examples
    from veilstat_api.cli.running import clear_errors

    with clear_errors():
        write_examples(folder)
    typer.echo(f"The examples are in {folder}")
