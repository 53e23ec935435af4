"""A report as one HTML page that needs nothing else."""

import base64
import hashlib
import re
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

from veilstat.reports.document import Report, Table
from veilstat.reports.downloads import SVG, figure_files
from veilstat.reports.drawing import draw
from veilstat.reports.figures import Figure
from veilstat.reports.labels import Abbreviations
from veilstat.reports.origin import Origin, data_in_words, time_in_words
from veilstat.reports.snippets import snippets
from veilstat.reports.widths import LENGTHY, is_wide, naming_columns
from veilstat.reports.wording import NULL, capitalised, plain, printable
from veilstat_schemas.version import __version__

if TYPE_CHECKING:
    from jinja2 import Template

_FIELD_NAME = re.compile(r"`([^`]+)`")


def to_html(report: Report, origin: Origin | None = None) -> str:
    """Without an `origin`, the analysis is taken to have been run just now."""
    origin, request = origin or Origin(), report.request
    given = {
        "short": Abbreviations(report),
        "style": stylesheet(),
        "policy": policy(),
        "title": origin.title or (request and request.title),
        "time": time_in_words(origin),
        "data": request and data_in_words(request, origin),
        "snippets": snippets(request, report.result, origin) if request else [],
        "figure_files": [
            {"name": name, "address": f"data:{SVG};base64,{_base64(file.content())}"}
            for name, file in figure_files(report).items()
        ],
    }
    return printable(_template().render(given, report=report, origin=origin))


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


@cache
def stylesheet() -> str:
    return files(__package__).joinpath("templates/report.css").read_text("utf-8")


@cache
def policy() -> str:
    """The Content-Security-Policy: the page's own stylesheet, and nothing else at all."""
    digest = _base64(hashlib.sha256(stylesheet().encode()).digest())
    return (
        f"default-src 'none'; style-src 'sha256-{digest}'; img-src data:; base-uri 'none'; "
        "form-action 'none'"
    )


@cache
def _template() -> "Template":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"NULL": NULL, "LENGTHY": LENGTHY, "VERSION": __version__}
    environment.filters |= {
        "draw": draw,
        "naming_columns": naming_columns,
        "heading": lambda code: capitalised(plain(code)),
        "split_at_field_names": _FIELD_NAME.split,
    }
    environment.tests |= {
        "table": lambda block: isinstance(block, Table),
        "wide": is_wide,
        "figure": lambda block: isinstance(block, Figure),
    }
    return environment.get_template("report.html")
