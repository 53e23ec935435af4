"""For a random intercept: which respondent stands behind each row, and whose intercept it has."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from veilstat.errors import InputError
from veilstat.numerics.arrays import Categorical, Ints, Variable
from veilstat.numerics.grouping import distinct_rows
from veilstat.randomized.designs import Responses

MOST_ROWS = 5_000_000
# Few people answer more questions than this, where nothing tells the questions apart.
_MOST_ANSWERS = 20


@dataclass(frozen=True)
class Layout:
    entries: Ints
    """(rows,): of the respondents. They repeat for stacked questions."""
    group: Ints
    """(rows,), numbered from 0."""

    @classmethod
    def of(cls, group: Ints, stacked: Sequence[Responses] = ()) -> "Layout":
        """From each entry's `group`. The answers to `stacked` questions go one under another."""
        if len(group) * len(stacked) > MOST_ROWS:
            raise InputError(
                "model_too_large",
                f"A regression takes up to {MOST_ROWS:,} answers.",
                "Analyse a random share of the respondents.",
                "/data",
            )
        entries = (
            np.nonzero([each.given for each in stacked])[1] if stacked else np.arange(len(group))
        )
        if np.bincount(group[entries]).max() < 2:
            raise InputError(
                "no_repeated_answers",
                "Nobody has more than one answer, so a random intercept cannot be estimated.",
                "Check the column that identifies people, or leave out `random_intercept`.",
                "/random_intercept",
            )
        return cls(entries, group[entries])

    @property
    def first_entries(self) -> Ints:
        """(groups,)"""
        return self.entries[np.unique(self.group, return_index=True)[1]]

    def require_constant(
        self, variable: Variable | Ints, name: str, pointer: str, source: Ints
    ) -> None:
        """`variable` and the table's rows `source` are by entry."""
        values = variable.codes if isinstance(variable, Categorical) else variable
        differing = source[self.entries][
            values[self.entries] != values[self.first_entries][self.group]
        ]
        if differing.size:
            raise InputError(
                "varies_within_person",
                f"`{name}` must be the same in all of a person's answers, and is not in "
                f"{len(differing):,} of them, first in row {differing.min() + 1:,}.",
                "Use a column that describes the person.",
                pointer,
            )


def are_people(group: Ints, predictors: Iterable[Variable]) -> bool:
    """Whether groups (rows,) are taken for people with several answers, and not for schools.

    They are if they are small, or if a predictor tells the answers within each apart.
    """
    if np.median(np.bincount(group)) <= _MOST_ANSWERS:
        return True
    labels = (each.codes for each in predictors if isinstance(each, Categorical))
    return any(len(distinct_rows([group, codes], len(group))[1]) == len(group) for codes in labels)
