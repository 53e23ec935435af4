"""The array form of a list experiment's answers."""

from dataclasses import dataclass, replace

import numpy as np

from veilstat.numerics.arrays import Bools, Floats, Ints
from veilstat.numerics.grouping import distinct_rows


@dataclass(frozen=True)
class ListAnswers:
    """Each array is (rows,), with -1 where it is missing."""

    control_items: int
    arms: Ints
    """0 for the short list, and from 1 the long list of each sensitive item."""
    counts: Ints
    seconds: Ints | None = None
    """Of a double list: the count on the other list, which is the long one in arm 0."""
    admitted: Ints | None = None
    """The answer to a direct question on the same trait."""

    def __getitem__(self, rows: Bools | Ints | slice) -> "ListAnswers":
        return ListAnswers(
            self.control_items,
            self.arms[rows],
            self.counts[rows],
            None if self.seconds is None else self.seconds[rows],
            None if self.admitted is None else self.admitted[rows],
        )

    @property
    def is_long(self) -> Bools:
        return np.asarray(self.arms > 0)

    @property
    def scores(self) -> Floats:
        """What differs between the arms by the prevalence (Droitcour and others, 1991)."""
        if self.seconds is None:
            return self.counts.astype(float)
        return (self.counts - self.seconds) / 2

    def second_list(self, control_items: int) -> "ListAnswers":
        """A double list's other half, as a single list."""
        assert self.seconds is not None
        return ListAnswers(control_items, 1 - self.arms, self.seconds)

    def first_list(self) -> "ListAnswers":
        return replace(self, seconds=None, admitted=None)

    def distinct(self, *more: Ints) -> tuple[Ints, Ints]:
        """A number (rows,) that rows share if they are alike, in `more` too, and a row of each."""
        own = (self.arms, self.counts, self.seconds, self.admitted)
        return distinct_rows([*more, *(each for each in own if each is not None)], len(self.arms))
