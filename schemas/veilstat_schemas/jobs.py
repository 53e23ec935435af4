"""Jobs, batches of them, and what a workspace may ask about itself."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from veilstat_schemas.base import Output, Strict
from veilstat_schemas.problems import Problem

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED: tuple[Status, ...] = ("queued", "running")
MAX_BATCH = 1000


class JobSummary(Output):
    """A job without its request and result."""

    id: str
    kind: str
    title: str
    """The request's own, or else its kind, its variables and its dataset's name."""
    parent_id: str | None
    """Of a pooled analysis: the imputation that it works on."""
    status: Status
    progress: Annotated[float, Field(ge=0, le=1)]
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    error: Problem | None
    """Why the job failed."""
    callback: Literal["pending", "delivered", "failed"] | None
    """What became of the callback, if the request named one."""


class Job(JobSummary):
    request: dict[str, Any]
    """As it was sent, without respondent data."""
    result: dict[str, Any] | None


class Page(Output):
    next_cursor: str | None
    """Send it as `cursor` for the next page. Null on the last one."""


class JobPage(Page):
    items: list[JobSummary]
    """Newest first."""


class BatchItem(Strict):
    kind: str
    """Such as "prevalence"."""
    request: dict[str, Any]
    """The body that this kind's own route takes."""


class BatchRequest(Strict):
    """Many small analyses in one call. All are accepted, or none."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "jobs": [
                        {
                            "kind": "prevalence",
                            "request": {
                                "design": {"type": "kuk", "p_yes_if_yes": 0.8, "p_yes_if_no": 0.2},
                                "counts": {"0": 1015, "1": 293},
                            },
                        }
                    ]
                }
            ]
        }
    )

    jobs: Annotated[list[BatchItem], Field(min_length=1, max_length=MAX_BATCH)]


class Batch(Output):
    items: list[Job]
    """In the order sent. Each is an ordinary job."""


class Workspace(Output):
    name: str
    stored_bytes: int
    max_stored_bytes: int
    unfinished_jobs: int
    max_unfinished_jobs: int
    requests_per_second: float
    retention_days: float | None
    """Respondent data older than this is erased. Null if it is kept until deleted."""
    callback_secret: str
    """Verifies callbacks, by Standard Webhooks."""
