"""The scale on which a model matrix is fitted, the way back, and its collinear columns."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilstat.errors import InputError
from veilstat.numerics.arrays import Bools, Floats
from veilstat.numerics.model_matrix import Coding, term_name

_BLOCK_ROWS = 4096
# A column is collinear when less than this share of its length is its own, as in R's lm.
_COLLINEAR = 1e-7
# The sum of the variance inflation factors.
_MOST_INFLATION = 1e6


def row_blocks(rows: int, size: int = _BLOCK_ROWS) -> Iterator[slice]:
    """Runs of rows that stay in the processor's cache, and need no second copy of a matrix."""
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))


@dataclass(frozen=True)
class Scaling:
    """A change of columns: working = (raw - centre) @ transform, with shapes (p,) and (p, p)."""

    centre: Floats
    transform: Floats

    def apply(self, matrix: Floats) -> Floats:
        """Bring raw rows (rows, p) to the working scale, in place, and return them."""
        for rows in row_blocks(len(matrix)):
            matrix[rows] = (self.transform.T @ (matrix[rows] - self.centre).T).T
        return matrix

    @cached_property
    def to_raw(self) -> Floats:
        """(p, p): raw coefficients = to_raw @ working coefficients."""
        to_raw = self.transform.copy()
        to_raw[0] -= self.centre @ self.transform
        return to_raw

    @cached_property
    def from_raw(self) -> Floats:
        """(p, p): the inverse of `to_raw`."""
        from_raw = np.linalg.inv(self.transform).astype(np.float64)
        from_raw[0] += self.centre
        return from_raw

    def coefficients(self, working: Floats) -> Floats:
        """(..., p) on the working scale to (..., p) on the raw one."""
        return working @ self.to_raw.T

    def covariance(self, working: Floats) -> Floats:
        """(..., p, p) on the working scale to (..., p, p) on the raw one."""
        return self.to_raw @ working @ self.to_raw.T


def standardise(matrix: Floats, leave: Bools | None = None) -> Scaling:
    """Give columns mean 0 and variance 1, in place. A constant column becomes 0.

    The intercept and the columns in `leave`, such as `Coding.indicators`, stay as they are.
    """
    centre, scale = _centre(matrix), np.ones(matrix.shape[1])
    for index, values in enumerate(matrix.T):
        if leave is not None and leave[index]:
            centre[index] = 0
        elif index:
            values -= centre[index]
            scale[index] = math.sqrt(values @ values / len(values)) or 1.0
            values /= scale[index]
    return Scaling(centre, np.diag(1 / scale))


@dataclass(frozen=True)
class Dependency:
    """A column that is a combination of the intercept and the earlier columns `on`."""

    column: int
    on: tuple[int, ...]
    """Empty if the column is constant."""


def find_dependencies(matrix: Floats) -> list[Dependency]:
    """The constant and collinear columns. Without them the matrix has full rank."""
    centre = _centre(matrix)
    return _dependencies(_triangle(matrix, centre)) if _whitener(matrix, centre) is None else []


def require_full_rank(coding: Coding, matrix: Floats) -> None:
    """Raise an InputError that names the predictors, if a column is constant or collinear."""
    _refuse_dependencies(coding, find_dependencies(matrix))


def orthonormalise(coding: Coding, matrix: Floats) -> Scaling:
    """Make the columns uncorrelated, with mean 0 and variance 1, in place; requires full rank.

    The working matrix is then the same however the predictors were shifted or rescaled.
    """
    centre = _centre(matrix)
    transform = _whitener(matrix, centre)
    if transform is None:
        triangle = _triangle(matrix, centre)
        _refuse_dependencies(coding, _dependencies(triangle))
        transform = np.linalg.inv(triangle) * np.sign(triangle.diagonal())
    scaling = Scaling(centre, transform * math.sqrt(len(matrix)))
    scaling.apply(matrix)
    return scaling


def _centre(matrix: Floats) -> Floats:
    centre: Floats = matrix.sum(axis=0) / len(matrix)
    # The rounding in a mean must not pass for variation, so a constant is its own centre.
    for index in (np.abs(centre - matrix[0]) <= 1e-9 * np.abs(centre)).nonzero()[0]:
        if index and np.ptp(matrix[:, index]) == 0:
            centre[index] = matrix[0, index]
    centre[0] = 0
    return centre


def _whitener(matrix: Floats, centre: Floats) -> Floats | None:
    """(p, p): the inverse of `_triangle`, from cross-products. None if columns are near collinear.

    Cross-products are quick and lose half the digits, which such columns cannot spare.
    """
    gram = np.zeros((len(centre), len(centre)))
    for rows in row_blocks(len(matrix)):
        block = matrix[rows] - centre
        gram += block.T @ block
    try:
        inverse = np.asarray(np.linalg.inv(np.linalg.cholesky(gram).T), float)
    except np.linalg.LinAlgError:
        return None
    scaled = inverse * np.sqrt(gram.diagonal())[:, None]
    return inverse if np.vdot(scaled, scaled) < _MOST_INFLATION else None


def _triangle(matrix: Floats, centre: Floats) -> Floats:
    """(p, p): R of the QR decomposition of the centred matrix."""
    width = len(centre)
    triangle = np.zeros((width, width))
    for rows in row_blocks(len(matrix)):
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, matrix[rows] - centre]), mode="r"))
    return triangle


def _dependencies(triangle: Floats) -> list[Dependency]:
    length = np.linalg.norm(triangle, axis=0)
    unit = triangle / np.where(length > 0, length, 1)
    kept, basis, found = [0], unit[:, :1], []
    for column in range(1, len(unit)):
        own = unit[:, column] - basis @ (basis.T @ unit[:, column])
        own -= basis @ (basis.T @ own)  # A second pass removes the rounding of the first.
        if (size := np.linalg.norm(own)) > _COLLINEAR:
            kept.append(column)
            basis = np.column_stack([basis, own / size])
            continue
        weights = np.linalg.solve(basis.T @ unit[:, kept], basis.T @ unit[:, column])
        on = [other for other, weight in zip(kept, weights, strict=True) if abs(weight) > 1e-5]
        found.append(Dependency(column, tuple(other for other in on if other)))
    return found


def _refuse_dependencies(coding: Coding, found: Sequence[Dependency]) -> None:
    if not found:
        return
    terms = [column.term for column in coding.columns]
    name = term_name(terms[found[0].column])
    if not found[0].on:
        raise InputError(
            "constant_predictor",
            f"The predictor `{name}`, or one of its categories or cells, does not vary in the rows "
            "that are used.",
            "Leave it out, or merge categories so that every cell has respondents.",
            coding.pointer,
        )
    others = dict.fromkeys(f"`{term_name(terms[column])}`" for column in found[0].on)
    raise InputError(
        "collinear_predictors",
        f"The predictor `{name}` is collinear with {', '.join(others)}: the data cannot tell "
        "their effects apart.",
        "Leave one of them out, or merge categories.",
        coding.pointer,
    )
