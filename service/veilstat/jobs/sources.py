"""Where a job will find its respondent data."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from veilstat.jobs.service import Service
from veilstat.jobs.uploads import snapshot_feed
from veilstat.store.database import Row
from veilstat.tables.coding import refuse_unmapped_levels
from veilstat.tables.limits import check_shape
from veilstat.tables.names import Names
from veilstat.tables.needs import needed_by
from veilstat_schemas.analysis import Input
from veilstat_schemas.feeds import FeedMapping


@dataclass(frozen=True)
class Source:
    """A dataset as it stands."""

    id: str
    names: Names
    rows: int
    since: datetime
    """When its oldest row arrived."""
    snapshot: dict[str, bytes] | None = None
    """A feed's columns. An upload never changes, so its own are read when the job runs."""
    described: list[dict[str, Any]] = field(default_factory=list)
    """An upload's columns, as its description has them."""


def open_source(service: Service, dataset: Row) -> Source:
    """For a feed this is an errand."""
    if dataset.mapping:
        mapping = FeedMapping.model_validate_json(dataset.mapping)
        feed, since = snapshot_feed(service, dataset.id, mapping)
        return Source(dataset.id, Names(feed.columns), feed.description.rows, since, feed.columns)
    description = json.loads(dataset.description)
    names = Names(column["name"] for column in description["columns"])
    return Source(
        dataset.id, names, description["rows"], dataset.created_at, None, description["columns"]
    )


@dataclass
class Sources:
    """All that one job reads."""

    since: datetime
    rows: int = 0
    located: dict[str, tuple[str | None, dict[str, int]]] = field(default_factory=dict)
    """For each table's pointer: its dataset, or None for `own_columns`, and columns' positions."""
    own_columns: list[bytes] = field(default_factory=list)
    datasets: set[str] = field(default_factory=set)
    """Erasing any of these stops the job, and erases its row-level output."""
    parent_bytes: int = 0

    @property
    def loaded_bytes(self) -> int:
        """Roughly what the job has to load, at eight bytes a cell."""
        columns = sum(len(positions) for _, positions in self.located.values())
        return 8 * self.rows * columns + self.parent_bytes

    def add(self, wanted: Input, sources: Sequence[Source]) -> None:
        """`sources` are those of `wanted.datasets()`: several for a stack."""
        needed = needed_by(wanted, [source.names for source in sources])
        if wanted.questions and len(sources) == 1 and sources[0].described:
            refuse_unmapped_levels(wanted, sources[0].names, sources[0].described)
        rows = sum(source.rows for source in sources)
        check_shape(rows, 1)
        self.rows = max(self.rows, rows)
        for pointer, source, used in zip(wanted.datasets(), sources, needed, strict=True):
            self.datasets.add(source.id)
            self.since = min(self.since, source.since)
            if source.snapshot is None:
                self.located[pointer] = source.id, {n: source.names.places[n] for n in used}
            else:
                self.add_own(pointer, source.rows, {n: source.snapshot[n] for n in used})

    def add_own(self, pointer: str, rows: int, columns: dict[str, bytes]) -> None:
        positions = {name: i for i, name in enumerate(columns, start=len(self.own_columns))}
        self.located[pointer] = (None, positions)
        self.own_columns.extend(columns.values())
        self.rows = max(self.rows, rows)
