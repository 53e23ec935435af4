"""What the queue, the command line and the reports rely on in every request and result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Generic, TypeVar

from pydantic import Field, HttpUrl

from veilstat_schemas.base import Notice, Output, Strict, json_pointer
from veilstat_schemas.data import Data
from veilstat_schemas.design_base import Discrete
from veilstat_schemas.forms import Form
from veilstat_schemas.version import __version__

MAX_TITLE = 200


class AnalysisResult(Output):
    # `veilstat.run` puts here what shows the result as a report. Unlike a field or a private
    # attribute, a slot is not compared, copied or stored.
    __slots__ = ("_display",)

    warnings: list[Notice]
    engine_version: str = __version__

    def __str__(self) -> str:
        return str(getattr(self, "_display", None) or super().__str__())

    def _repr_html_(self) -> str | None:
        display = getattr(self, "_display", None)
        return display._repr_html_() if display else None


ResultT = TypeVar("ResultT", bound=AnalysisResult)


@dataclass(frozen=True)
class Input:
    """Respondent data that a request reads."""

    pointer: str
    """Where `data` stands in the request, such as "/data" or "/tables/0/data"."""
    data: Data
    columns: Mapping[str, str]
    """The columns used, each under the pointer of the field that names it."""
    optional: Mapping[str, str] = field(default_factory=dict)
    """Likewise, the columns that are used if the data has them."""
    questions: Sequence[tuple[str | list[str], Discrete]] = ()
    """The column or columns that hold the answers to each question, with its design."""
    imputed: Sequence[str] = ()
    """The columns of the variable that an imputation replaces."""

    def datasets(self) -> dict[str, str | None]:
        """The id of each table that it reads, by pointer. Inline columns have none."""
        if self.data.stack is None:
            return {self.pointer: self.data.dataset_id}
        return {
            self.pointer + json_pointer("stack", place): each.dataset_id
            for place, each in enumerate(self.data.stack)
        }

    @property
    def answers(self) -> list[tuple[str, Discrete]]:
        """`questions`, with each column by itself."""
        return [
            (name, design)
            for names, design in self.questions
            for name in ([names] if isinstance(names, str) else names)
        ]

    @property
    def outcomes(self) -> list[str]:
        return [*(name for name, _ in self.answers), *self.imputed]

    @property
    def crosswise_columns(self) -> list[str]:
        """Those in which somebody may have answered "same" or "different"."""
        return [name for name, design in self.answers if _has_crosswise(design)]

    @property
    def count_column(self) -> str | None:
        """Of a frequency table. The field stands beside the data."""
        return self.columns.get(self.pointer.rpartition("/")[0] + "/count_column")


def _has_crosswise(design: Discrete) -> bool:
    inner = getattr(design, "designs", {}).values()
    return getattr(design, "type", "").endswith("crosswise") or any(map(_has_crosswise, inner))


class AnalysisRequest(Strict, Generic[ResultT]):
    title: Annotated[
        Annotated[str, Field(max_length=MAX_TITLE)] | None,
        Form("Title", "What the list of jobs calls it. By default it says what was analysed."),
    ] = None
    """What the job is called in lists. By default it says what the job is about."""
    timeout_seconds: Annotated[
        Annotated[float, Field(gt=0, strict=True)] | None, Form("Time limit in seconds")
    ] = None
    """Stop the job after this much running time. The operator's limit holds if it is lower."""
    callback_url: Annotated[Annotated[HttpUrl, Field(max_length=2000)] | None, Form(rare=True)] = (
        None
    )
    """Gets a signed POST with the job's id and status when the job ends."""

    def inputs(self) -> list[Input]:
        """All respondent data in the request. Only the columns listed here are loaded."""
        return []

    def datasets(self) -> dict[str, str]:
        """Every `dataset_id` in the request, by the pointer of the object that holds it."""
        return {at: name for each in self.inputs() for at, name in each.datasets().items() if name}

    def is_long(self, rows: int) -> bool:
        """Whether the job may take over a second, given the rows of its largest input."""
        return rows > 100_000
