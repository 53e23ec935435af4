"""What a finished job offers for download."""

from veilstat_schemas.base import Output


class FileEntry(Output):
    name: str
    """It is at `/v1/jobs/{id}/files/{name}`."""
    media_type: str
    table: str | None
    """The title of the table or figure that it holds. Null for a file of the analysis itself."""
    row_level: bool
    """Whether it has a row for each respondent, and so is erased with their data."""


class FileList(Output):
    items: list[FileEntry]
    """Without those that were erased."""
