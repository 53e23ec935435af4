"""The rows of a frequency table: which answers were given, and under which designs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilstat.numerics.arrays import Bools, Floats, Ints
from veilstat.numerics.grouping import distinct_rows
from veilstat.randomized.designs import Transitions

SKIPPED = -1


@dataclass(frozen=True, eq=False)
class Layout:
    """Each row is a profile of answers in one subsample. Counts are kept apart, as (tables, rows).

    A subsample is the people who answered the same questions under the same designs. Its size is
    taken as given. Rows are sorted by subsample, and rows with a count of 0 may be left out.
    """

    groups: Ints
    """(subsamples, questions): the group of each question's design, or `SKIPPED`."""
    subsample: Ints
    """(rows,)"""
    answers: Ints
    """(rows, questions), or `SKIPPED`."""

    @classmethod
    def complete(cls, designs: Sequence[Transitions], groups: Ints | None = None) -> "Layout":
        """Every profile of each subsample, with the first question changing slowest.

        By default subsample g is group g of every design that has groups.
        """
        if groups is None:
            each = np.arange(max(design.groups for design in designs))
            groups = np.column_stack([each % design.groups for design in designs])
        blocks = [
            np.indices(shape, dtype=np.int16).reshape(len(designs), -1).T - (row == SKIPPED)
            for row, shape in zip(groups, _shapes(designs, groups), strict=True)
        ]
        subsample = np.arange(len(groups)).repeat([len(block) for block in blocks])
        return cls(groups, subsample, np.concatenate(blocks))

    @classmethod
    def of(cls, groups: Sequence[Ints], answers: Sequence[Ints]) -> tuple["Layout", Ints]:
        """The profiles that occur, and each respondent's row, from arrays (people,) a question."""
        people = len(answers[0])
        asked = [
            np.where(answer == SKIPPED, SKIPPED, group)
            for group, answer in zip(groups, answers, strict=True)
        ]
        subsample, member = distinct_rows(asked, people)
        rows, giver = distinct_rows([subsample, *answers], people)
        layout = cls(
            np.column_stack([group[member] for group in asked]),
            subsample[giver],
            np.column_stack([answer[giver] for answer in answers]),
        )
        return layout, rows

    @property
    def rows(self) -> int:
        return len(self.subsample)

    def profiles(self, designs: Sequence[Transitions]) -> Ints:
        """(subsamples,): how many profiles of answers each has, given or not."""
        profiles: Ints = _shapes(designs, self.groups).prod(axis=1)
        return profiles

    def places(self, designs: Sequence[Transitions]) -> Ints:
        """(rows,): where each stands in the complete layout of the same subsamples."""
        shapes = _shapes(designs, self.groups)
        places = np.zeros(self.rows, dtype=np.int64)
        for question, answers in enumerate(self.answers.T):
            places = places * shapes[self.subsample, question] + np.maximum(answers, 0)
        profiles = shapes.prod(axis=1)
        places += (profiles.cumsum() - profiles)[self.subsample]
        return places

    def evasive(self, designs: Sequence[Transitions]) -> Bools:
        """(rows,): whether every answer that was given is the evasive one."""
        profile = np.array([design.evasive_answer for design in designs], dtype=int)
        evasive: Bools = ((self.answers == profile) | (self.answers == SKIPPED)).all(axis=1)
        return evasive

    def sizes(self, counts: Floats) -> Floats:
        """(tables, subsamples): the totals of counts (tables, rows)."""
        return np.add.reduceat(counts, self.first_rows, axis=1)

    @cached_property
    def first_rows(self) -> Ints:
        """(subsamples,)"""
        return np.searchsorted(self.subsample, np.arange(len(self.groups)))


def _shapes(designs: Sequence[Transitions], groups: Ints) -> Ints:
    """(subsamples, questions): the number of answers, which is 1 for a skipped question."""
    return np.where(groups == SKIPPED, 1, [design.answers for design in designs])
