"""One column out of several: one below the other, or each row from one of them."""

from collections.abc import Mapping, Sequence

import numpy as np

from veilstat.errors import InputError
from veilstat.numerics.arrays import Bools, Ints
from veilstat.tables.column import Column
from veilstat.tables.limits import check_shape
from veilstat.tables.names import Names, quoted
from veilstat.tables.values import Values, narrow
from veilstat_schemas.analysis import Input


class Stack:
    """The datasets of an input's `stack`, as one table."""

    def __init__(self, input: Input, tables: Sequence[Mapping[str, Column]]) -> None:
        self._input, self._parts, self._tables = input, input.data.stack or [], tables
        self._names = [Names(table) for table in tables]
        self._sizes = [next((column.rows for column in table.values()), 0) for table in tables]
        self.rows = sum(self._sizes)
        check_shape(self.rows, 1)

    def values(self, name: str) -> Values:
        if name == self._input.data.stack_column:
            codes = np.arange(len(self._parts), dtype=np.int8).repeat(self._sizes)
            return Values.of_levels(codes, [part.name for part in self._parts]).held()
        parts = [self._part(place, name) for place in range(len(self._parts))]
        _require_same_labels(parts, name, self._input.pointer + "/stack")
        return Values.joined(np.concatenate(_shifted_codes(parts)), parts)

    def shares(self, codes: Ints) -> bool:
        """Whether any of `codes` (rows,), from 0, occurs in two datasets."""
        parts = np.split(codes, np.cumsum(self._sizes)[:-1])
        distinct = np.concatenate([np.unique(part[part >= 0]) for part in parts])
        return len(np.unique(distinct)) < len(distinct)

    def _part(self, place: int, name: str) -> Values:
        find = self._names[place].find
        if (own := find(name)) is None:
            return Values.of_numbers(np.zeros(self._sizes[place], np.int8), np.array([np.nan]))
        mappings = {find(x): each for x, each in self._parts[place].mapping_by_column.items()}
        return Values.of(self._tables[place][own]).mapped(mappings.get(own, {}))


def picked(parts: Sequence[Values], rows: Sequence[Bools], name: str, pointer: str) -> Values:
    """Each part in its own `rows` (rows,), which do not overlap. Other rows are missing."""
    _require_same_labels(parts, name, pointer)
    missing = narrow(sum(len(part.numbers) for part in parts))
    codes = np.full(len(rows[0]), missing)
    for own, shifted in zip(rows, _shifted_codes(parts), strict=True):
        codes += own * (shifted - missing)
    return Values.joined(codes, parts).held()


def _shifted_codes(parts: Sequence[Values]) -> list[Ints]:
    """Each part's codes among the values of all."""
    starts = np.cumsum([0, *(len(part.numbers) for part in parts)])
    starts = starts.astype(narrow(int(starts[-1])).dtype)
    return [
        np.arange(start, end, dtype=starts.dtype)
        if part.codes is None
        else part.codes.astype(starts.dtype) + start
        for part, start, end in zip(parts, starts, starts[1:], strict=False)
    ]


def _require_same_labels(parts: Sequence[Values], name: str, pointer: str) -> None:
    """Otherwise a 1 that means a man in one part and a woman in another would be one level."""
    meanings: dict[float | str, str] = {}
    for part in parts:
        own = part.labelled
        for number, text, label in set(
            zip(np.nan_to_num(part.numbers[own]), part.texts[own], part.labels[own], strict=True)
        ):
            if meanings.setdefault(text or number, label.casefold()) != label.casefold():
                raise InputError(
                    "conflicting_labels",
                    f"The parts of column {quoted([name])} give one code different labels.",
                    "Recode each part to the same values, with its `mapping_by_column`.",
                    pointer,
                )
