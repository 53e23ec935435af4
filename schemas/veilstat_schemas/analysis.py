"""What the queue, the command line and the reports rely on in every request and result."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Generic, TypeVar

from pydantic import Field, HttpUrl

from veilstat_schemas.base import Notice, Output, Strict
from veilstat_schemas.data import Data
from veilstat_schemas.version import __version__


class AnalysisResult(Output):
    warnings: list[Notice]
    engine_version: str = __version__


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


class AnalysisRequest(Strict, Generic[ResultT]):
    timeout_seconds: Annotated[float, Field(gt=0, strict=True)] | None = None
    """Stop the job after this much running time. The operator's limit holds if it is lower."""
    callback_url: Annotated[HttpUrl, Field(max_length=2000)] | None = None
    """Gets a signed POST with the job's id and status when the job ends."""

    def inputs(self) -> list[Input]:
        """All respondent data in the request. Only the columns listed here are loaded."""
        return []

    def is_long(self, rows: int) -> bool:
        """Whether the job may take over a second, given the rows of its largest input."""
        return rows > 100_000
