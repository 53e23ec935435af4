"""What may be said of a column without giving away anyone's answer."""

import numpy as np

from veilstat.tables.column import Column
from veilstat.tables.values import FEW_VALUES, Values
from veilstat_schemas.datasets import ColumnDescription, ColumnType, ValueLabel

LEAST_PEOPLE = 5
"""A level that fewer people share is named in no description and no result."""
MOST_LABELS = 200


def describe(name: str, column: Column) -> ColumnDescription:
    absent = np.isnan(column.numbers) & (column.lengths == 0)
    levels, rare_levels = None, 0
    column_type = _numeric_type(column) if not column.text else "text"
    if absent.all():
        column_type = "empty"
    # Spellings that differ by case or spaces are one level, so there may be more values.
    elif len(absent) <= 4 * FEW_VALUES:
        values = Values.of(column)
        categories = values.categories()
        if len(categories.levels) <= FEW_VALUES:
            sizes = np.bincount(categories.codes + 1, values.sizes)[1:]
            shown = sizes >= LEAST_PEOPLE
            levels = [level for level, show in zip(categories.levels, shown, strict=True) if show]
            rare_levels = int((~shown).sum())
            if values.kind == "yes_no":
                column_type = "yes_no"
            elif values.kind == "categories" and (column.labels or sizes.max() > 1):
                column_type = "category"
    if column.codes is not None and absent.any():
        absent = absent[column.codes]
    labels = list(column.labels.items())[:MOST_LABELS]
    return ColumnDescription(
        name=name,
        type=column_type,
        missing=np.count_nonzero(absent),
        label=column.label or None,
        levels=levels,
        rare_levels=rare_levels,
        labels=[ValueLabel(value=value, label=text) for value, text in labels],
    )


def _numeric_type(column: Column) -> ColumnType:
    return "number" if (column.numbers > np.floor(column.numbers)).any() else "integer"
