"""Answers whose meaning is not stated, found from a dataset's description and not its rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from veilstat.errors import InputError
from veilstat.tables.column import Column, cell_name
from veilstat.tables.description import MOST_LABELS
from veilstat.tables.names import Names, quoted
from veilstat.tables.table import Table
from veilstat.tables.values import number_of
from veilstat_schemas.analysis import Input
from veilstat_schemas.designs import ListExperiment


def refuse_unmapped_levels(input: Input, names: Names, columns: list[dict[str, Any]]) -> None:
    """Read the levels in a dataset's description as the job would read its answers.

    `columns` are the stored descriptions. Under `where`, a level may be in no row that is used.
    """
    for name, design in [] if input.data.where else input.answers:
        if isinstance(design, ListExperiment):
            continue
        stored, pointers = names.find(name), [at for at, x in input.columns.items() if x == name]
        if not (stored and pointers and (levels := _levels(columns[names.places[stored]]))):
            continue
        data = input.data.model_copy(update={"derive": {}} | _coding_of(input, names, stored))
        alone = replace(input, data=data, columns={pointers[0]: name}, optional={})
        table = Table(alone, {stored: levels.to_bytes()})
        is_joint = any(name in asked for asked, _ in input.questions if isinstance(asked, list))
        try:
            table.answers(name, ["0", "1"] if is_joint else design.answer_names)
        except InputError as error:
            detail = (
                f"Column {quoted([name])} has an answer whose meaning the request does not state. "
                "The dataset's description lists its levels."
            )
            raise InputError(error.code, detail, error.remedy, error.pointer) from None


def _coding_of(input: Input, names: Names, column: str) -> dict[str, Any]:
    """Only that column's, under its exact name."""
    coding = {}
    for field in ("missing_by_column", "mapping_by_column"):
        own = {names.find(name): each for name, each in getattr(input.data, field).items()}
        coding[field] = {column: own[column]} if column in own else {}
    return coding


def _levels(description: Mapping[str, Any]) -> Column | None:
    """A row for each level that is shown. None if the values behind them are not certain."""
    labels = {each["value"]: each["label"] for each in description.get("labels", [])}
    values = {label: value for value, label in labels.items()}
    is_plain = len(values) == len(labels) < MOST_LABELS and not values.keys() & labels.keys()
    if not (description.get("levels") and is_plain):
        return None
    cells = [values.get(level, level) for level in description["levels"]]
    numbers = [number_of(cell) for cell in cells]
    texts = [
        b"" if cell == cell_name(number) else cell.encode()
        for cell, number in zip(cells, numbers, strict=True)
    ]
    return Column(None, np.array(numbers), np.array(list(map(len, texts))), b"".join(texts), labels)
