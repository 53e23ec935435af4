"""The report of a kind that has no module in `kinds`: its result's fields, as tables."""

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import BaseModel

from veilstat.analyses.registry import kind_of
from veilstat.reports.document import Column, Report, Row, Section, Table, record, records
from veilstat.reports.figures import Axis, Figure, forest_of
from veilstat.reports.methods import software
from veilstat.reports.wording import (
    by_name,
    capitalised,
    estimates_in_words,
    number,
    plain,
    sentences,
)
from veilstat_schemas.analysis import AnalysisRequest, AnalysisResult
from veilstat_schemas.base import Estimate


def describe(request: AnalysisRequest[Any], result: AnalysisResult) -> Report:
    title, fields = kind_of(request).title, vars(result)
    lists = {name: models for name, models in _lists(result) if name != "warnings"}
    single = [{"field": name, "value": value} for name, value in record(result).items()]
    sections = [_section(name, models, not n) for n, (name, models) in enumerate(lists.items())]
    estimates = [each for each in next(iter(lists.values()), []) if isinstance(each, Estimate)]
    said = estimates_in_words(by_name(estimates), number, fields.get("level"))
    settings = ("n", "level", "interval_method")
    return Report(
        title=title,
        subject=f"veilstat {result.engine_version}",
        result=result,
        finding=[f"The estimates are {said}." if said else "The tables below hold the result."],
        sections=[*sections, Section("Summary", [_table("summary", single, not lists)])],
        methods=sentences(
            f"{title}.",
            *(
                f"{capitalised(plain(name))}: {fields[name]}."
                for name in settings
                if name in fields
            ),
            software(result, fields.get("seed")),
        ),
    )


def _lists(model: BaseModel, prefix: str = "") -> Iterator[tuple[str, Sequence[BaseModel]]]:
    for name, value in vars(model).items():
        if isinstance(value, BaseModel):
            yield from _lists(value, f"{prefix}{name}_")
        elif isinstance(value, list) and value and isinstance(value[0], BaseModel):
            yield prefix + name, value


def _section(name: str, models: Sequence[BaseModel], headline: bool) -> Section:
    estimates = [each for each in models if isinstance(each, Estimate)]
    figure = Figure("Estimates with their intervals.", [forest_of(estimates, Axis("Estimate"))])
    return Section(capitalised(plain(name)), [figure, _table(name, records(models), headline)])


def _table(name: str, rows: Sequence[Row], headline: bool) -> Table:
    names = dict.fromkeys(key for row in rows for key in row)
    columns = [Column(key, capitalised(plain(key))) for key in names]
    return Table(name, capitalised(plain(name)), columns, rows, headline=headline)
