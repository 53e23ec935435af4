"""The linear predictors of a model, and the chain rule from them to its parameters."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from veilstat.numerics.arrays import Categorical, Floats, Ints, Variable
from veilstat.numerics.model_matrix import Coding
from veilstat.numerics.scaling import Scaling
from veilstat.randomized.regression.emissions import Rows

Role = Literal["trait", "association", "sd", "rate", "rate_slope", "outcome", "log_sd"]


@dataclass(frozen=True, eq=False)
class Part:
    """Equations that share their predictors. Parameters are on the orthonormal working scale."""

    role: Role
    equations: tuple[str, ...]
    """A name for each, such as a class or a question. One alone may have the empty name."""
    coding: Coding
    scaling: Scaling
    span: slice
    """Its place among the model's parameters, equation by equation."""
    origin: float = 0.0
    unit: float = 1.0
    """A linear outcome is fitted as (outcome - origin) / unit."""

    def working(self, parameters: Floats) -> Floats:
        """(..., equations, columns) from (..., parameters)."""
        return parameters[..., self.span].reshape(*parameters.shape[:-1], len(self.equations), -1)

    def places(self, size: int) -> Ints:
        """(equations, columns): where its parameters stand among all `size`."""
        return np.arange(size)[self.span].reshape(len(self.equations), -1)

    def contrasts(self, size: int) -> Floats:
        """(equations, columns, size): the raw coefficients are contrasts @ parameters."""
        to_raw, count = self.scaling.to_raw, len(self.equations)
        contrasts = np.zeros((count, len(to_raw), size))
        for equation, own in enumerate(self.places(size)):
            contrasts[equation][:, own] = self.unit * to_raw
        return contrasts


@dataclass(frozen=True)
class Block:
    """A part at some rows. An outcome's part has a block for each true state."""

    part: Part
    matrix: Floats
    """(rows, columns), on the working scale."""
    variables: Mapping[str, Variable]
    """What the matrix was made from, always at all of the model's rows."""

    def __getitem__(self, rows: Rows) -> "Block":
        matrix = self.matrix[rows]
        if matrix.strides[0] != matrix.itemsize:
            matrix = np.asfortranarray(matrix)
        return Block(self.part, matrix, self.variables)

    def is_continuous(self, name: str) -> bool:
        """Whether the variable has numbers other than 0 and 1. A few rows nearly always tell."""
        variable = self.variables[name]
        if isinstance(variable, Categorical):
            return False
        return any(((rows != 0) & (rows != 1)).any() for rows in (variable[:50], variable))

    def predictors(self, parameters: Floats) -> Floats:
        """(equations, batch, rows) from parameters (batch, p)."""
        return self.part.working(parameters).swapaxes(0, 1) @ self.matrix.T


def placed(blocks: Sequence[Block]) -> Iterator[tuple[Block, slice]]:
    """Each block with the place of its equations among the linear predictors."""
    start = 0
    for block in blocks:
        yield block, slice(start, start := start + len(block.part.equations))


def linear_predictors(blocks: Sequence[Block], parameters: Floats) -> Floats:
    """(M, batch, rows) from parameters (batch, p)."""
    each = [block.predictors(parameters) for block in blocks]
    return each[0] if len(each) == 1 else np.concatenate(each)


def add_gradient(gradient: Floats, blocks: Sequence[Block], first: Floats) -> None:
    """Add to `gradient` (batch, p) the sum over rows, given derivatives (M, batch, rows)."""
    for block, place in placed(blocks):
        total = (first[place] @ block.matrix).swapaxes(0, 1)
        gradient[:, block.part.span] += total.reshape(len(gradient), -1)


def add_hessian(hessian: Floats, blocks: Sequence[Block], second: Floats) -> None:
    """Add to `hessian` (batch, p, p) the sum over rows, given derivatives (M, M, batch, rows)."""
    places = list(placed(blocks))
    for index, (right, across) in enumerate(places):
        for left, down in places[index:]:
            weighted = second[down, across, :, None] * left.matrix.T
            total = weighted.reshape(-1, len(right.matrix)) @ right.matrix
            total = total.reshape(*weighted.shape[:-1], -1).transpose(2, 0, 3, 1, 4)
            total = total.reshape(len(hessian), total.shape[1] * total.shape[2], -1)
            hessian[:, left.part.span, right.part.span] += total
            if left is not right:
                hessian[:, right.part.span, left.part.span] += total.swapaxes(1, 2)
