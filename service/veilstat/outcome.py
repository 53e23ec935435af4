"""What an analysis gives a Python caller. What shows it is loaded when it is first shown."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from veilstat.analyses import execution
from veilstat_schemas.analysis import AnalysisRequest, ResultT
from veilstat_schemas.base import Notice

if TYPE_CHECKING:
    from veilstat.reports.document import Report
    from veilstat.reports.frames import Library
    from veilstat.reports.origin import Origin

# A frame keeps the report's styles and the notebook's apart.
_FRAME = (
    '<iframe title="{title}" sandbox="allow-downloads" srcdoc="{page}" style="width: 100%; '
    'height: 42rem; border: 1px solid #c3cad3; resize: vertical"></iframe>'
)


@dataclass(frozen=True, repr=False)
class Outcome(execution.Outcome[ResultT]):
    """A finished analysis. It prints as its finding, and a notebook shows its report.

    `result` has every number, `tables` the report's tables, and `files()` an imputation's release.
    """

    request: AnalysisRequest[ResultT]
    """Without its respondent data."""
    origin: "Origin"
    notes: Mapping[str, Sequence[Notice]]
    """What was skipped or renamed in each data file that the analysis read, by the file's name."""

    @property
    def tables(self) -> dict[str, Any]:
        """Each of the report's tables by its name, as a pandas data frame."""
        return self.tables_as("pandas")

    def tables_as(self, library: "Library") -> dict[str, Any]:
        """`tables` for "pandas", "polars" or "arrow"."""
        from veilstat.reports.frames import to_frame

        return {table.name: to_frame(table, library) for table in self._described().tables}

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the report, as one HTML page."""
        Path(path).write_text(self._page(), "utf-8")

    def __repr__(self) -> str:
        from veilstat.reports.text import to_text

        return "\n\n".join([to_text(self._described()), *self._notes()])

    def _repr_html_(self) -> str:
        frame = _FRAME.format(title=escape(self.kind.title), page=escape(self._page()))
        return "".join(f"<p>{escape(note)}</p>" for note in self._notes()) + frame

    def _notes(self) -> list[str]:
        from veilstat.reports.text import notes_on

        return [line for file, notes in self.notes.items() for line in notes_on(file, notes)]

    def _page(self) -> str:
        from veilstat.reports.page import to_html

        return to_html(self._described(), self.origin)

    def _described(self) -> "Report":
        from veilstat.reports import describe

        return describe(self.request, self.result)
