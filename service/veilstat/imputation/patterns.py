"""A model matrix with its repeated rows taken together."""

from dataclasses import dataclass

import numpy as np

from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.grouping import one_of_each, renumber


@dataclass(frozen=True)
class Patterns:
    """A model matrix as its distinct rows (patterns, p), and the pattern of each row (rows,)."""

    matrix: Floats
    index: Ints

    @classmethod
    def of(cls, matrix: Floats) -> "Patterns":
        rows = len(matrix)
        key, distinct = np.zeros(rows, dtype=np.int64), 1
        for column in matrix.T[1:]:
            values = np.unique(column)
            if len(values) == rows:
                return cls.each_row(matrix)
            codes = column > values[0] if len(values) <= 2 else values.searchsorted(column)
            key, distinct = key * len(values) + codes, distinct * len(values)
            if distinct * rows > 2**62:
                key, distinct = np.unique(key, return_inverse=True)[1], rows
        index = renumber(key)[0]
        return cls(np.asfortranarray(matrix[one_of_each(index)]), index)

    @classmethod
    def each_row(cls, matrix: Floats) -> "Patterns":
        """With no search for repeats, which a matrix that is used once does not repay."""
        return cls(matrix, np.arange(len(matrix)))

    @property
    def rows(self) -> Floats:
        """(rows, p): the model matrix itself."""
        return self.matrix[self.index]

    def totals(self, values: Floats) -> Floats:
        """(rows,) summed within patterns."""
        return np.asarray(np.bincount(self.index, values, len(self.matrix)), dtype=float)
