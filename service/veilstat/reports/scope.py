"""Saying in any report which rows it is of, and which columns the request made."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from pydantic import BaseModel

from veilstat.reports.document import Report
from veilstat.reports.wording import capitalised, named, sentences_in
from veilstat.tables.column import cell_name
from veilstat.tables.names import listed
from veilstat.tables.values import Code
from veilstat_schemas.codes import MissingRange
from veilstat_schemas.data import Data

_SURVEYS = {"main": "the main survey", "validation": "the validation survey"}


def with_scope(report: Report, request: BaseModel) -> Report:
    data = list(_data_in(request))
    filters = [
        ("", getattr(request, "where", {})),
        *((source, each.where) for source, each in data),
    ]
    restricted: dict[str, list[str]] = {}
    if earlier := getattr(report.result, "imputation_filtered_on", []):
        restricted[f"the rows that the imputation chose by {listed(earlier)}"] = []
    for source, where in filters:
        if where:
            restricted.setdefault(f"the rows where {_conditions(where)}", []).extend(
                filter(None, [source])
            )
    made = [sentence for source, each in data for sentence in _made(source, each)]
    if not restricted and not made:
        return report
    # Of several sources, a sentence may be about one that no filter touched.
    parts = [
        f"with {listed(sources)} restricted to {rows}" if sources else f"in {rows}"
        for rows, sources in restricted.items()
    ]
    opening = ", and ".join(parts)
    scope = [f"The analysis was run {opening}."] if parts else []
    finding = [_within(opening, each) if parts else each for each in report.finding if each]
    names = [name for _, where in filters for name in where]
    return replace(
        report,
        subject=report.subject + (" · part of the rows" if parts else ""),
        finding=finding or scope,
        methods=" ".join([*made, *scope, report.methods]),
        labels=[*report.labels, *names],
    )


def _within(opening: str, paragraph: str) -> str:
    """In each sentence that has a figure, so that none can be quoted as everybody's."""
    return " ".join(
        f"{capitalised(opening)}, "
        + re.sub(r"^[A-Z][a-z]*\b", lambda word: word[0].lower(), sentence)
        if re.search(r"\d", sentence)
        else sentence
        for sentence in sentences_in(paragraph)
    )


def _data_in(model: BaseModel, source: str = "") -> Iterator[tuple[str, Data]]:
    """Each with the words that tell it from the others."""
    for field, value in model:
        if isinstance(value, Data):
            yield _SURVEYS.get(field, source), value
        elif field == "tables":
            for number, table in enumerate(value, 1):
                yield from _data_in(table, f"table {named(str(table.name or number))}")


def _made(source: str, data: Data) -> Iterator[str]:
    of = source and f" of {source}"
    if data.stack:
        yield f"The rows{of} were stacked from {listed([each.name for each in data.stack])}."
    for name, operation in data.derive.items():
        sources = list(dict.fromkeys(operation.columns().values()))
        yield f"The column {name}{of} was derived from {listed(sources)}."


def _conditions(where: Mapping[str, Sequence[Code]]) -> str:
    return " and ".join(f"{_label(name)} is {_condition(codes)}" for name, codes in where.items())


def _label(text: str) -> str:
    """One of several words needs quotes to be told from the sentence."""
    return named(text) if " " in text else text


def _condition(codes: Sequence[Code]) -> str:
    """A lone code is shared by all who are left. One of several may be a single person's."""
    code = codes[0]
    if len(codes) > 1:
        return f"one of {len(codes)} chosen values or ranges"
    if not isinstance(code, MissingRange):
        return _label(cell_name(code))
    low, high = cell_name(code.min), cell_name(code.max)
    if low and high:
        return f"from {low} to {high}"
    return f"at least {low}" if low else f"at most {high}"
