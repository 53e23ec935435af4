"""Names for the array types that the engines pass around."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.signedinteger[Any]]
Bools = NDArray[np.bool_]

Progress = Callable[[float], None]
"""Takes the share of the work that is done, from 0 to 1. Cheap enough to call in a loop."""


def no_progress(share: float) -> None:
    """The `Progress` of a caller that does not watch."""


@dataclass(frozen=True)
class Categorical:
    """A column of categories: `codes` (rows,) index `levels`, and -1 is missing."""

    codes: Ints
    levels: tuple[str, ...]

    def __getitem__(self, rows: Bools | Ints | slice) -> "Categorical":
        """Those rows, with only the levels that occur in them."""
        codes = self.codes[rows]
        occurs = np.zeros(len(self.levels) + 1, bool)
        occurs[codes] = True
        occurs = occurs[:-1]
        if occurs.all():
            return Categorical(codes.astype(np.intp, copy=False), self.levels)
        renumbered = np.append(np.cumsum(occurs) - 1, -1)
        levels = tuple(level for level, kept in zip(self.levels, occurs, strict=True) if kept)
        return Categorical(renumbered[codes], levels)


Variable = Floats | Categorical
"""A numeric column, where NaN is missing, or a categorical one."""
