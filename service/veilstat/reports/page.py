"""A report as one HTML page that needs nothing else."""

import base64
import hashlib
import re
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

from veilstat.reports.document import Report, Table
from veilstat.reports.drawing import draw
from veilstat.reports.figures import Figure
from veilstat.reports.labels import Abbreviations
from veilstat.reports.wording import NULL, capitalised, plain, printable

if TYPE_CHECKING:
    from jinja2 import Template

_FIELD_NAME = re.compile(r"`([^`]+)`")


def to_html(report: Report) -> str:
    given = {"short": Abbreviations(report), "style": stylesheet(), "policy": policy()}
    return printable(_template().render(given, report=report))


@cache
def stylesheet() -> str:
    return files(__package__).joinpath("templates/report.css").read_text("utf-8")


@cache
def policy() -> str:
    """The Content-Security-Policy: the page's own stylesheet, and nothing else at all."""
    digest = base64.b64encode(hashlib.sha256(stylesheet().encode()).digest()).decode()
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
    environment.globals["NULL"] = NULL
    environment.filters |= {
        "draw": draw,
        "heading": lambda code: capitalised(plain(code)),
        "split_at_field_names": _FIELD_NAME.split,
    }
    environment.tests |= {
        "table": lambda block: isinstance(block, Table),
        "figure": lambda block: isinstance(block, Figure),
    }
    return environment.get_template("report.html")
