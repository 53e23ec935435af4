"""A Python caller's files and data frames, as the packed columns that an analysis reads."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

from veilstat.analyses.parsing import validate
from veilstat.errors import InputError
from veilstat.reports.origin import DatasetOrigin
from veilstat.tables.names import Names, quoted
from veilstat.tables.needs import needed_by
from veilstat.tables.packed import PackedTable, pack_cells
from veilstat.tables.upload import Upload
from veilstat_schemas.analysis import Input
from veilstat_schemas.attached import Attached
from veilstat_schemas.base import Notice
from veilstat_schemas.datasets import ReadOptions


def read_file(path: str | os.PathLike[str], **options: Any) -> PackedTable:
    from veilstat.tables.isolated import read_safely

    return read_safely(Upload(Path(path).read_bytes()), validate(ReadOptions, options))


class Reader:
    """Reads a request's tables, each file once, and notes what a report says of them."""

    def __init__(self, datasets: Mapping[str, Any]) -> None:
        self._datasets = datasets
        self._files: dict[str, PackedTable] = {}
        self.origins: dict[str, DatasetOrigin] = {}
        self.notes: dict[str, Sequence[Notice]] = {}
        self.rows: int | None = None

    def columns(self, source: Input) -> dict[str, dict[str, bytes]]:
        """The packed columns of each table that the input reads, by its pointer."""
        ids = source.datasets()
        tables = {
            pointer: source.data.columns if name is None else self._table(name, pointer)
            for pointer, name in ids.items()
        }
        keys = {pointer: list(_column_keys(table, pointer)) for pointer, table in tables.items()}
        needed = needed_by(source, [Names(map(str, each)) for each in keys.values()])
        packed = {}
        for (pointer, table), names in zip(tables.items(), needed, strict=True):
            rows, packed[pointer] = _packed(table, keys[pointer], names, pointer)
            self.rows = max(self.rows or 0, rows)
            if name := ids[pointer]:
                self.origins[str(name)] = replace(self.origins[name], rows=rows)
        return packed

    def _table(self, name: str, pointer: str) -> Any:
        if not isinstance(name, Attached) and name not in self._datasets:
            raise InputError(
                "dataset_not_found",
                f'No dataset is called "{name}".',
                'Give a path, a data frame or a mapping of columns as "table" in its place, or '
                "in the `datasets` of `run`.",
                f"{pointer}/dataset_id",
            )
        table = name.table if isinstance(name, Attached) else self._datasets[name]
        file = None
        if isinstance(table, str | os.PathLike):
            file = Path(table).name
            if name not in self._files:
                self._files[name] = read_file(table)
            table = self._files[name]
            self.notes[file] = table.description.notes
        elif isinstance(table, PackedTable) and not isinstance(name, Attached):
            file = PureWindowsPath(name).name
        self.origins[str(name)] = DatasetOrigin(file)
        return table


def _column_keys(table: Any, pointer: str) -> Iterable[Any]:
    """Never by iterating over the table, which in Arrow or polars gives respondents' values."""
    if isinstance(table, PackedTable):
        return table.columns.keys()
    if isinstance(table, Mapping):
        return table.keys()
    if hasattr(type(table), "collect"):
        detail = f"The dataset is a {type(table).__name__}, whose rows are not computed yet."
        raise InputError("not_a_table", detail, "Give what its `collect()` returns.", pointer)
    # Arrow's `columns` are arrays, and in pandas `column_names` could be a column.
    for attribute in ("column_names", "columns"):
        if hasattr(type(table), attribute):
            return list(getattr(table, attribute))
    raise InputError(
        "not_a_table",
        f"The dataset is a {type(table).__name__}, which has no named columns.",
        "Give a path, a pandas, polars or Arrow table, or a mapping of columns.",
        pointer,
    )


def _packed(
    table: Any, keys: list[Any], names: list[str], pointer: str
) -> tuple[int, dict[str, bytes]]:
    """The rows of a table, and those of its columns that are named."""
    if isinstance(table, PackedTable):
        return table.description.rows, {name: table.columns[name] for name in names}
    texts, cells = list(map(str, keys)), {}
    for name in names:
        if texts.count(name) > 1:
            detail = f"The table has several columns called {quoted([name])}."
            raise InputError("repeated_column", detail, "Rename or drop all but one.", pointer)
        cells[name] = column = table[keys[texts.index(name)]]
        if isinstance(column, str | Mapping) or not hasattr(column, "__len__"):
            detail = f"Column {quoted([name])} is not a list."
            raise InputError("invalid_column", detail, "Give one value for each row.", pointer)
    return pack_cells(cells)
