"""What an analysis is given beside its request, and what it may leave beside its result."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from veilstat.numerics.arrays import Progress, no_progress

if TYPE_CHECKING:
    from veilstat.tables.table import Table

Parts = Mapping[str, bytes]
"""A job's row-level output in named parts of at most 32 MB. Reading one may query the database."""


@dataclass(frozen=True)
class Context:
    tables: Mapping[str, "Table"] = field(default_factory=dict)
    """The table of each of the request's inputs, by the input's pointer."""
    progress: Progress = no_progress
    parent: Parts = field(default_factory=dict)
    """For an analysis of an earlier job: the parts that it kept."""
    kept: dict[str, bytes] = field(default_factory=dict)
    """The analysis puts its own `Parts` here. They are erased with the data that they came from."""


@dataclass(frozen=True)
class File:
    """A download. An analysis that has some defines `files(result, parts)`, a dict of these."""

    media_type: str
    stream: Callable[[], Iterator[bytes]]
    row_level: bool = True
    """Whether it is made from the parts, and so is gone once they are erased."""
