"""The main survey's columns as they go into the files, and refusing those that may not."""

from collections.abc import Mapping

import numpy as np

from veilstat.errors import InputError
from veilstat.imputation.leaks import LeakTest
from veilstat.numerics.arrays import Categorical, Floats, Ints, Variable
from veilstat.releases.legend import Legend
from veilstat.releases.stata import LONGEST_TEXT
from veilstat.tables.names import quoted
from veilstat.tables.table import Table


def as_it_stands(table: Table, name: str) -> Variable:
    """A kept column need not be in a model, so a mix of numbers and words is simply text."""
    try:
        return table.variable(name)
    except InputError:
        return table.categories(name)


def legend_of(table: Table, name: str, column: Variable) -> Legend:
    """Of `column`, as the table gave it or as a part of its rows."""
    labelling = table.labelling(name)
    value_labels = list(labelling.values.items())
    if isinstance(column, Categorical) and labelling.codes is not None:
        by_level = dict(zip(table.categories(name).levels, labelling.codes, strict=True))
        codes = [(float(place), by_level[level]) for place, level in enumerate(column.levels)]
        return Legend(labelling.label, (), codes, value_labels)
    has_words = labelling.values or labelling.codes is None
    if has_words and isinstance(column, np.ndarray) and _is_yes_no(table.numbers(name)):
        return _yes_no_legend(table, name)
    return Legend(labelling.label, (), (), value_labels)


def _is_yes_no(numbers: Floats) -> bool:
    return bool(np.isin(numbers[~np.isnan(numbers)], (0, 1)).all())


def _yes_no_legend(table: Table, name: str) -> Legend:
    """Yes and no are read as 1 and 0, whatever the file's words and codes are."""
    labelling, words, numbers = table.labelling(name), table.categories(name), table.numbers(name)
    level_of = {
        number: int(words.codes[np.argmax(numbers == number)])
        for number in (0.0, 1.0)
        if (numbers == number).any()
    }
    texts = [(number, words.levels[level]) for number, level in level_of.items()]
    if labelling.codes is None:
        return Legend(labelling.label, texts, (), texts)
    codes = [(number, labelling.codes[level]) for number, level in level_of.items()]
    return Legend(labelling.label, texts, codes, list(labelling.values.items()))


def refuse_leaks(
    table: Table, columns: Mapping[str, Variable], values: Floats, groups: Ints
) -> None:
    test = LeakTest(values, groups)
    if leaking := [name for name, column in columns.items() if test.gives_away(column)]:
        raise InputError(
            "count_released",
            f"The real values could be read from {quoted(leaking)}: a copy, transform or banding "
            "of the variable, overall or in a group, would be in the release.",
            "Leave out each column that is named. A yes/no for being above the lowest value may "
            "stay.",
            table.pointer(leaking[0]),
        )


def refuse_long_texts(table: Table, columns: Mapping[str, Variable]) -> None:
    for name, column in columns.items():
        levels = column.levels if isinstance(column, Categorical) else ()
        # No character takes more than four bytes, so most texts need no encoding.
        long = (level for level in levels if len(level) > LONGEST_TEXT // 4)
        if any(len(level.encode(errors="replace")) > LONGEST_TEXT for level in long):
            raise InputError(
                "text_too_long",
                f"Column {quoted([name])} has a text of over {LONGEST_TEXT:,} bytes.",
                "Leave the column out. If it is safe to release, join it on by the in-house key.",
                table.pointer(name),
            )
