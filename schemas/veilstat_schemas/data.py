"""How a request names respondent data, and how a result accounts for its rows."""

from typing import Self

from pydantic import model_validator

from veilstat_schemas.base import Name, Output, Strict, refuse

Cell = bool | int | float | str | None


class Data(Strict):
    """Respondent data: an uploaded dataset, or columns sent with the request."""

    dataset_id: Name | None = None
    """The id that `POST /v1/datasets` gave."""
    columns: dict[Name, list[Cell]] | None = None
    """One list for each column. A job echoes the names with empty lists, never the values."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.dataset_id is None) == (self.columns is None):
            refuse(
                "data_source",
                "Data needs exactly one of `dataset_id` and `columns`.",
                "Send one and leave out the other.",
            )
        return self


class DroppedRows(Output):
    reason: str
    rows: int


class RowCount(Output):
    """What became of the rows. A row is counted under the first reason that drops it."""

    given: int
    used: int
    dropped: list[DroppedRows]
