"""The three products with a model matrix that a likelihood needs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.model_matrix import Coding
from veilstat.numerics.scaling import Scaling

Rows = slice | Ints

# For a matrix thinner than this, BLAS spends longer on packing it than on multiplying.
_THIN = 8
# A term's indicators are kept as codes from this many on, and pay from this many in all.
_MANY_LEVELS, _MANY_INDICATORS = 4, 20


@dataclass(frozen=True)
class Matrix:
    """A model matrix on the working scale, whose first column is all ones."""

    values: Floats
    """(rows, columns), column by column in memory."""

    def __getitem__(self, rows: Rows) -> "Matrix":
        values = self.values[rows]
        in_order = values.strides[0] == values.itemsize
        return Matrix(values if in_order else np.asfortranarray(values))

    def predict(self, coefficients: Floats, out: Floats) -> None:
        """Write the linear predictors (k, rows) of coefficients (k, columns)."""
        if coefficients.shape[1] == 1:
            out[:] = coefficients
        else:
            np.matmul(coefficients, self.values.T, out=out)

    def sums(self, weights: Floats) -> Floats:
        """(..., columns): the columns' sums, with weights (..., rows)."""
        return row_sums(weights, self.values.T)

    def products(self, weights: Floats, other: "Matrix") -> Floats:
        """(..., columns, other's columns): the sums of products, with weights (..., rows)."""
        columns = self.values.shape[1]
        if columns > other.values.shape[1]:
            return other.products(weights, self).swapaxes(-1, -2)
        return other.sums(
            weights[..., None, :] if columns == 1 else weights[..., None, :] * self.values.T
        )


@dataclass(frozen=True, kw_only=True)
class Coded(Matrix):
    """A matrix with large categories, whose cost does not grow with their levels.

    Making columns orthonormal fills in their zeros. So `values` is also kept as the product of a
    simpler matrix and `to_working`. That has the `dense` columns, and then the raw indicators.
    """

    dense: Matrix
    codes: Ints
    """(rows, terms): the indicator that is 1, counted from 1, or 0 if none is."""
    to_working: Floats
    """(columns, columns)"""

    def __getitem__(self, rows: Rows) -> "Coded":
        dense, codes = self.dense[rows], self.codes[rows]
        values = super().__getitem__(rows).values
        return Coded(values, dense=dense, codes=codes, to_working=self.to_working)

    def predict(self, coefficients: Floats, out: Floats) -> None:
        simple, split = coefficients @ self.to_working.T, self.dense.values.shape[1]
        self.dense.predict(simple[:, :split], out)
        simple[:, split - 1] = 0
        for codes in self.codes.T:
            out += simple[:, split - 1 :].take(codes, axis=1)

    def sums(self, weights: Floats) -> Floats:
        simple = [self.dense.sums(weights), _times(self._indicators, weights)[..., 1:]]
        return np.concatenate(simple, axis=-1) @ self.to_working

    def products(self, weights: Floats, other: Matrix) -> Floats:
        if other is not self:
            return super().products(weights, other)
        size, split = len(self.to_working), self.dense.values.shape[1]
        lower = _times(self._products, weights).reshape(*weights.shape[:-1], -1, size + 1)
        simple = np.empty((*weights.shape[:-1], size, size))
        simple[..., split:, :] = np.delete(lower[..., 1:, :], split, axis=-1)
        simple[..., :split, split:] = simple[..., split:, :split].swapaxes(-1, -2)
        simple[..., :split, :split] = self.dense.products(weights, self.dense)
        return np.asarray(self.to_working.T @ simple @ self.to_working)

    @cached_property
    def _indicators(self) -> Any:
        count = len(self.to_working) - self.dense.values.shape[1] + 1
        return _by_row(np.ones(self.codes.shape), self.codes, count)

    @cached_property
    def _products(self) -> Any:
        """Of each indicator and each column, with a spare one of both for the code 0."""
        dense, width = self.dense.values, len(self.to_working) + 1
        split, count = dense.shape[1], width - dense.shape[1]
        columns = np.hstack([np.broadcast_to(np.arange(split), dense.shape), split + self.codes])
        values = np.tile(np.hstack([dense, np.ones(self.codes.shape)]), self.codes.shape[1])
        return _by_row(values, width * self.codes[:, :, None] + columns[:, None], count * width)


class Raw:
    """A raw model matrix, and what must be noted of it before it is scaled in place."""

    def __init__(self, coding: Coding, values: Floats) -> None:
        self.values = values
        terms: dict[tuple[str, ...], list[int]] = {}
        for index in np.flatnonzero(coding.indicators).tolist() if coding.levels else ():
            terms.setdefault(coding.columns[index].term, []).append(index)
        large = [each for each in terms.values() if len(each) >= _MANY_LEVELS]
        self._indicators = [index for each in large for index in each]
        others = values.shape[1] - len(self._indicators) + len(large)
        self._codes = None
        # The products that are kept for a row should take about the room of the row itself.
        if len(self._indicators) >= max(_MANY_INDICATORS, len(large) * others / 2):
            numbers = np.zeros((values.shape[1], len(large)))
            for term, each in enumerate(large):
                numbers[each, term] = np.searchsorted(self._indicators, each) + 1
            self._codes = (values @ numbers).astype(np.int32)

    def scaled(self, scaling: Scaling) -> Matrix:
        """Once `scaling` has been applied to `values`."""
        if self._codes is None:
            return Matrix(self.values)
        identity = np.eye(self.values.shape[1])
        others = np.delete(np.arange(len(identity)), self._indicators)
        simple = np.hstack([identity[:, others], scaling.from_raw[:, self._indicators]])
        dense = Matrix(np.asfortranarray(self.values[:, others]))
        to_working = np.linalg.inv(simple).astype(np.float64)
        return Coded(self.values, dense=dense, codes=self._codes, to_working=to_working)


def row_sums(left: Floats, right: Floats) -> Floats:
    """(..., n): the sums of products of left (..., rows) and right (n, rows)."""
    count, rows = right.shape
    if 1 < min(left.size // rows, count) < _THIN:
        return np.asarray(np.vecdot(left[..., None, :], right))
    return (left.reshape(-1, rows) @ right.T).reshape(*left.shape[:-1], count)


def _by_row(values: Floats, places: Ints, count: int) -> Any:
    """A sparse (count, rows), from equally many values (rows, ...) for each row."""
    from scipy.sparse import csc_array

    starts = np.arange(0, values.size + 1, values[0].size, dtype=np.int32)
    return csc_array(
        (values.ravel(), places.astype(np.int32).ravel(), starts), (count, len(values))
    )


def _times(sparse: Any, weights: Floats) -> Floats:
    """(..., count): the sums of a sparse (count, rows), with weights (..., rows)."""
    sums = sparse @ weights.reshape(-1, weights.shape[-1]).T
    return np.asarray(sums.T.reshape(*weights.shape[:-1], -1))
