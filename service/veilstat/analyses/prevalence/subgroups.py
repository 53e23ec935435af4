"""The cells of the `by` columns, and which of them are compared with which."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from veilstat.analyses.rare_levels import Pooled
from veilstat.analyses.respondents import Respondents
from veilstat.errors import InputError
from veilstat.notices.randomized import MISSING_SUBGROUP
from veilstat.notices.subgroups import NO_REFERENCE, SMALL_CELLS
from veilstat.numerics.arrays import Categorical, Ints
from veilstat.numerics.grouping import renumber
from veilstat.randomized.prevalence.differences import references
from veilstat.tables.description import LEAST_PEOPLE
from veilstat.tables.names import quoted
from veilstat.tables.table import Table
from veilstat_schemas.base import Notice
from veilstat_schemas.prevalence import PrevalenceRequest

MAX_ESTIMATES = 1000
"""Items times subgroups times the estimates in each."""
MOST_TESTED = 60
"""Under a sampling design, a test of all levels needs a pass over the clusters for each."""


@dataclass(frozen=True)
class Subgroups:
    codes: Ints
    """(entries,): the cell, or -1."""
    levels: list[dict[str, str]]
    """Of each cell, by column."""
    compared: str
    reference: str | None
    """A level of the `compared` column."""

    @cached_property
    def names(self) -> list[str]:
        return [", ".join(each.values()) for each in self.levels]

    @property
    def keys(self) -> list[dict[str, Any]]:
        """The fields that tell each one's estimates from the others'."""
        pairs = zip(self.names, self.levels, strict=True)
        return [{"subgroup": name, "levels": levels} for name, levels in pairs]

    def within(self, cell: int) -> dict[str, str]:
        """Its levels of the columns that are not compared."""
        return {name: level for name, level in self.levels[cell].items() if name != self.compared}

    @cached_property
    def families(self) -> list[list[int]]:
        """The cells that differ in the compared column alone."""
        found: dict[tuple[str, ...], list[int]] = {}
        for cell in range(len(self.levels)):
            found.setdefault(tuple(self.within(cell).values()), []).append(cell)
        return list(found.values())

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        """Each cell with one that is subtracted from it."""
        return [
            (cell, base)
            for family in self.families
            for base in self.bases(family)
            for cell in family
            if cell > base or (cell < base and self.reference is not None)
        ]

    def bases(self, family: list[int]) -> list[int]:
        if self.reference is None:
            return family[: references(len(family))]
        return [cell for cell in family if self.levels[cell][self.compared] == self.reference]

    @property
    def correlated(self) -> int:
        """How many of the first cells need their correlations with all the others."""
        if min(map(len, self.families)) <= MOST_TESTED:
            return len(self.levels)
        return 1 + max((base for _, base in self.pairs), default=0)


def read_subgroups(
    request: PrevalenceRequest, table: Table, people: Respondents, estimates_each: int
) -> tuple[Subgroups | None, list[Notice]]:
    """A row without a subgroup counts in the overall estimate alone."""
    if request.compared is None:
        return None, []
    most = MAX_ESTIMATES // (estimates_each * len(request.items))
    pooled = {}
    for name in request.by_columns.values():
        column = table.categories(name)
        if not (column.codes[people.source] >= 0).any():
            raise _count_error(0, most)
        pooled[name] = people.levels(column, table, name)
    warnings = [warning for each in pooled.values() for warning in each.warnings]
    columns = {name: each.categories for name, each in pooled.items()}
    known = np.logical_and.reduce([each.codes >= 0 for each in columns.values()])
    if missing := np.count_nonzero(~known):
        warnings.append(MISSING_SUBGROUP(rows=missing))
    if not known.any():
        raise _count_error(0, most)
    codes, places = _crossed(list(columns.values()))
    if len(columns) > 1:
        codes, places = _without_small(codes, places, people, list(columns), warnings)
    if len(places) > most:
        raise _count_error(len(places), most)
    levels = [
        {name: each.levels[at] for (name, each), at in zip(columns.items(), row, strict=True)}
        for row in places.tolist()
    ]
    reference = _reference(request, table, pooled[request.compared])
    found = Subgroups(codes, levels, request.compared, reference)
    if reference is not None and (lacking := [x for x in found.families if not found.bases(x)]):
        warnings.append(NO_REFERENCE(names=quoted([found.names[c] for x in lacking for c in x])))
    return found, warnings


def _count_error(found: int, most: int) -> InputError:
    return InputError(
        "subgroup_count",
        f"`by` gives {found:,} subgroups, and 1 to {most:,} are allowed.",
        "Name columns of categories, or put their values in bands with `derive`.",
        "/by",
    )


def _crossed(columns: list[Categorical]) -> tuple[Ints, Ints]:
    """Each entry's cell or -1, and the levels (cells, columns). The first changes slowest."""
    codes, places = columns[0].codes, np.arange(len(columns[0].levels))[:, None]
    for column in columns[1:]:
        known, width = (codes >= 0) & (column.codes >= 0), len(column.levels)
        cells, pairs = renumber(codes[known] * width + column.codes[known])
        codes = np.full(len(known), -1)
        codes[known] = cells
        places = np.column_stack([places[pairs // width], pairs % width])
    return codes, places


def _without_small(
    codes: Ints, places: Ints, people: Respondents, columns: list[str], warnings: list[Notice]
) -> tuple[Ints, Ints]:
    """Drop the cells of few people. Pooling them would make a cell with no level to compare."""
    sizes = np.bincount(codes + 1, people.frequencies)[1:]
    small = sizes < LEAST_PEOPLE
    if not small.any():
        return codes, places
    is_mostly_small = sizes[small].sum() > sizes[~small].sum()
    if sizes[small].sum() < LEAST_PEOPLE:
        # The overall estimate less the other cells' would give their answers.
        small[np.where(small, np.inf, sizes).argmin()] = True
    if is_mostly_small or small.all():
        raise InputError(
            "identifying_column",
            f"Too many people have a combination of {quoted(columns)} that fewer than "
            f"{LEAST_PEOPLE} share, so a result by those would single them out.",
            "Leave a column out of `by`, or merge its levels with `derive`.",
            "/by",
        )
    warnings.append(
        SMALL_CELLS(columns=quoted(columns), least=LEAST_PEOPLE, people=int(sizes[small].sum()))
    )
    return np.append(np.where(small, -1, np.cumsum(~small) - 1), -1)[codes], places[~small]


def _reference(request: PrevalenceRequest, table: Table, pooled: Pooled) -> str | None:
    """The name in results of the level that the request gives by its number, text or label."""
    code = request.reference_code
    if code is None or request.compared is None:
        return None
    values = table.values(request.compared)
    column = values.categories()
    matching = column.codes[(values.find([code]) >= 0) & (column.codes >= 0)]
    name = column.levels[matching[0]] if len(matching) else str(code)
    return pooled.renamed.get(name, name)
