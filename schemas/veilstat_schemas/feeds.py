"""Feeds: datasets that grow as a survey platform pushes responses."""

from datetime import datetime
from typing import Literal, Self

from pydantic import ConfigDict, Field, model_validator

from veilstat_schemas.base import Name, Output, Strict, refuse
from veilstat_schemas.codes import Recoding
from veilstat_schemas.jobs import Page

_RESPONSE_IDS = {"qualtrics": "ResponseId", "kobo": "_uuid", "limesurvey": "respondId"}


class FeedColumn(Strict):
    field: Name
    """Its name in a push, such as "group/question"."""
    codes: Recoding | None = None
    """What each code means: `{"1": "yes", "2": "no", "-99": null}`. Any other becomes the text
    "uncoded: CODE", so that it is neither lost nor taken for an answer."""


class FeedMapping(Strict):
    """What to keep of each pushed response. Nothing else is stored."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "platform": "qualtrics",
                    "columns": {
                        "fraud": {"field": "Q1", "codes": {"1": "yes", "2": "no"}},
                        "age": {"field": "Q2"},
                    },
                }
            ]
        }
    )

    platform: Literal["qualtrics", "kobo", "limesurvey"] | None = None
    response_id: Name | None = None
    """The field that tells responses apart, if it is not the platform's usual one."""
    columns: dict[Name, FeedColumn] = Field(min_length=1, max_length=500)
    """The dataset's columns, by name."""

    @property
    def id_field(self) -> str:
        return self.response_id or _RESPONSE_IDS.get(self.platform or "", "")

    @model_validator(mode="after")
    def _has_id(self) -> Self:
        if not self.id_field:
            refuse(
                "missing",
                "A feed must know which field holds a response's id.",
                "Send `platform` or `response_id`.",
                "response_id",
            )
        return self


class Feed(Output):
    id: str
    """Also its `dataset_id`."""
    created_at: datetime
    mapping: FeedMapping
    rows: int
    push_path: str
    """Where the platform posts each response."""
    has_token: bool
    token: str | None
    """It can only append, and is shown only when it is made."""


class Receipt(Output):
    """The response is stored."""

    absent: list[str]
    """The columns whose field was not in the push. They count as missing."""


class DatasetSummary(Output):
    id: str
    name: str | None
    created_at: datetime
    is_feed: bool
    rows: int
    column_names: list[str]


class DatasetPage(Page):
    items: list[DatasetSummary]
    """Newest first."""
