"""From a list design and its table to arrays."""

from dataclasses import dataclass

import numpy as np

from veilstat.analyses.respondents import Respondents
from veilstat.errors import InputError
from veilstat.numerics.arrays import Bools, Floats, Ints
from veilstat.randomized.lists.answers import ListAnswers
from veilstat.randomized.lists.means import Cells
from veilstat.tables.names import quoted
from veilstat.tables.rows import RowTally
from veilstat.tables.table import Table
from veilstat_schemas.designs_list import SWAPPED, ListExperiment, too_high

_NAME_ARMS = (
    "Name the arms in the design's `short_list` and `long_list`. To leave an arm out, list the "
    "others in the data's `where`."
)


@dataclass(frozen=True)
class ListReading:
    answers: ListAnswers
    missing: Floats
    """(2, arms): the people who gave no count on the first list, and on the second."""

    def used(self, design: ListExperiment, people: Respondents, pointer: str) -> Cells:
        """The cells of everybody together. Refuses an arm that has no spread to measure."""
        cells = Cells.of(self.answers[people.source], None, people.frequencies, people.sample)
        sizes = np.bincount(cells.answers.arms, cells.people, len(design.group_names))
        for arm in np.flatnonzero(sizes < 2):
            raise InputError(
                "empty_arm",
                f"The arm {quoted([design.group_names[arm]])}, which had the "
                f"{'long' if arm else 'short'} list, has "
                f"{'one person' if sizes[arm] else 'nobody'} whose answers can be used.",
                "A list needs both arms. Check their codes, and any filter or missing codes. If "
                "each arm's counts have a column of their own, join them with `first_answered` "
                "and `which_answered` in the data's `derive`.",
                pointer,
            )
        return cells


def read_list(
    table: Table, design: ListExperiment, response: str, tally: RowTally, count_column: str | None
) -> ListReading:
    """Every row's arm and answers. Rows that lack any are dropped from `tally`."""
    assert design.group is not None
    arms = _arms(table, design, design.group)
    columns = {response: _counts(table, response, design.control_items, arms > 0, arms == 0)}
    if design.second_list:
        items = design.second_control_items or design.control_items
        columns[design.second_list] = _counts(table, design.second_list, items, arms == 0, arms > 0)
    people = table.frequencies(count_column) if count_column else np.ones(table.rows)
    missing = np.zeros((2, len(design.group_names)))
    for own, counts in zip(missing, columns.values(), strict=False):
        own[:] = np.bincount(arms + 1, people * (counts < 0), len(own) + 1)[1:]
    if design.direct:
        columns[design.direct] = table.yes_no(design.direct).astype(np.intp)
    tally.drop_missing(columns | {design.group: arms})
    others = columns.get(design.second_list or ""), columns.get(design.direct or "")
    return ListReading(ListAnswers(design.control_items, arms, columns[response], *others), missing)


def read_list_counts(
    design: ListExperiment, given: dict[str, dict[str, int]], population_size: int | str | None
) -> tuple[ListReading, Respondents]:
    counts = np.array(
        [
            [given.get(arm, {}).get(answer, 0) for answer in design.answer_names]
            for arm in design.group_names
        ]
    )
    answers = ListAnswers(design.control_items, *np.indices(counts.shape).reshape(2, -1))
    people = Respondents.of_counts(counts.ravel(), population_size)
    return ListReading(answers, np.zeros((2, len(counts)))), people


def _arms(table: Table, design: ListExperiment, column: str) -> Ints:
    if design.long_list is not None:
        return table.places(column, design.group_names, "unknown_group", _NAME_ARMS).astype(np.intp)
    try:
        return table.yes_no(column).astype(np.intp)
    except InputError as error:
        detail = f"The arms must be 0 and 1, or no and yes, unless they are named. {error.detail}"
        raise InputError("unknown_group", detail, _NAME_ARMS, error.pointer) from None


def _counts(table: Table, column: str, items: int, is_long: Bools, is_short: Bools) -> Ints:
    counts = table.counts(column)
    too_many = is_short & (counts > items)
    if (counts[too_many] == items + 1).all() and not (is_long & (counts > items)).any():
        table.refuse_rows(column, too_many, "arms_swapped", *SWAPPED)
    for rows, long in (too_many, False), (is_long & (counts > items + 1), True):
        fault, remedy = too_high(items, is_long=long)
        table.refuse_rows(column, rows, "count_too_high", fault + ",", remedy)
    return counts
