"""The columns of `derive`. Where it can be, the work is done on the values and not by row."""

from itertools import pairwise
from math import prod
from typing import Protocol, assert_never

import numpy as np

from veilstat.numerics.arrays import Bools, Floats
from veilstat.tables.cells import from_numbers
from veilstat.tables.column import number_name
from veilstat.tables.merging import picked
from veilstat.tables.values import Values, narrow
from veilstat_schemas import derive

_MOST_COMBINATIONS = 2**15 - 1
_LARGEST = 1e300


class Operands(Protocol):
    """The part of `Table` that an operation reads."""

    rows: int

    def pointer(self, name: str) -> str: ...

    def values(self, name: str) -> Values: ...

    def numeric_values(self, name: str) -> Values: ...

    def refuse_values(
        self, name: str, values: Values, wrong: Bools, code: str, fault: str, remedy: str
    ) -> None: ...


def derived(table: Operands, name: str, operation: derive.Derivation) -> Values:
    match operation:
        case derive.Recode():
            return table.values(operation.recode).mapped(operation.mapping)
        case derive.Cut():
            return _cut(table, operation)
        case derive.Sum():
            return _sum(table, operation)
        case derive.Inverse():
            return _inverse(table, operation.inverse)
        case derive.Choose():
            by = table.values(operation.by)
            places = by.find(operation.choose)
            parts = [table.values(each) for each in operation.choose.values()]
            rows = [by.rows_with(places == place) for place in range(len(parts))]
            return picked(parts, rows, name, table.pointer(name))
        case derive.FirstAnswered():
            parts = [table.values(each) for each in operation.first_answered]
            return picked(parts, _first_answered(parts), name, table.pointer(name))
        case derive.WhichAnswered():
            names = operation.which_answered
            codes = np.full(table.rows, narrow(len(names)))
            for place, own in enumerate(_first_answered([table.values(each) for each in names])):
                codes -= own * narrow(len(names) - place)
            return Values.of_levels(codes, names).held()
    assert_never(operation)


def _first_answered(parts: list[Values]) -> list[Bools]:
    """For each part, the rows in which it is the first with a value."""
    rows = []
    earlier: Bools = np.zeros(1, bool)
    for part in parts:
        answered = part.rows_with(part.present)
        rows.append(answered & ~earlier)
        earlier = earlier | answered
    return rows


def _cut(table: Operands, cut: derive.Cut) -> Values:
    column = table.numeric_values(cut.cut)
    breaks = list(map(number_name, cut.breaks))
    between = (f"{low} to under {high}" for low, high in pairwise(breaks))
    labels = cut.labels or [f"under {breaks[0]}", *between, f"{breaks[-1]} or more"]
    bands = ~column.present * narrow(len(labels))
    for start in cut.breaks:
        bands += column.numbers >= start
    return Values.of_levels(column.by_row(bands), labels).held()


def _inverse(table: Operands, name: str) -> Values:
    column = table.numeric_values(name)
    table.refuse_values(
        name,
        column,
        column.numbers < 1 / _LARGEST,
        "not_positive",
        "0 or less, where its inverse is asked for,",
        "Correct it, or list it in the data's `missing_by_column`.",
    )
    return Values.of_numbers(column.codes, 1 / column.numbers)


def _sum(table: Operands, operation: derive.Sum) -> Values:
    parts = [table.numeric_values(name) for name in operation.sum]
    for name, part in zip(operation.sum, parts, strict=True):
        too_large = np.abs(part.numbers) > _LARGEST
        fault, remedy = "a number beyond 1e300", "Rescale the column."
        table.refuse_values(name, part, too_large, "number_too_large", fault, remedy)

    def add(first: Floats, second: Floats) -> Floats:
        total = first + second
        return np.where(np.isnan(total), np.fmax(first, second), total) if skip else total

    skip, combinations = operation.skip_missing, prod(len(part.numbers) for part in parts)
    coded = [part.codes for part in parts if part.codes is not None]
    if len(coded) < len(parts) or combinations > _MOST_COMBINATIONS:
        totals = parts[0].by_row(parts[0].numbers)
        for part in parts[1:]:
            totals = add(totals, part.by_row(part.numbers))
        return Values.of(from_numbers(totals))
    codes, totals = coded[0].astype(narrow(combinations).dtype), parts[0].numbers
    for part, own in zip(parts[1:], coded[1:], strict=True):
        codes = codes * narrow(len(part.numbers)) + own
        totals = add(totals[:, None], part.numbers).ravel()
    return Values.of_numbers(codes, totals).held()
