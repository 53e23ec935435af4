"""The linear predictors of a model, and the chain rule from them to its parameters."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from veilstat.numerics.arrays import Categorical, Floats, Variable
from veilstat.numerics.model_matrix import Coding
from veilstat.numerics.scaling import Scaling
from veilstat.randomized.regression.matrices import Matrix, Rows
from veilstat.randomized.regression.traits import Factored

Role = Literal["trait", "association", "sd", "rate", "rate_slope", "outcome", "log_sd", "controls"]
REGRESSIONS = ("trait", "rate", "outcome", "controls")
"""The roles of parts that may have predictors."""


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

    def contrasts(self, size: int) -> Floats:
        """(equations, columns, size): the raw coefficients are contrasts @ parameters."""
        to_raw = self.unit * self.scaling.to_raw
        contrasts = np.zeros((len(self.equations), len(to_raw), size))
        for equation, start in enumerate(range(self.span.start, self.span.stop, len(to_raw))):
            contrasts[equation, :, start : start + len(to_raw)] = to_raw
        return contrasts


@dataclass(frozen=True)
class Block:
    """A part at some rows. An outcome's part has a block for each true state."""

    part: Part
    matrix: Matrix
    variables: Mapping[str, Variable]
    """What the matrix was made from, always at all of the model's rows."""

    def __getitem__(self, rows: Rows) -> "Block":
        return Block(self.part, self.matrix[rows], self.variables)

    @property
    def columns(self) -> Floats:
        """(columns, rows), on the working scale."""
        return self.matrix.values.T

    def is_continuous(self, name: str) -> bool:
        """Whether the variable has numbers other than 0 and 1. A few rows nearly always tell."""
        variable = self.variables[name]
        if isinstance(variable, Categorical):
            return False
        if not {*variable[:20].tolist()} <= {0, 1}:
            return True
        return bool(np.count_nonzero(variable) > np.count_nonzero(variable == 1))

    def categories(self) -> Floats:
        """(k, columns): for each category, the working coefficients that raise it alone.

        Everybody together is one too, and so are both values of a predictor that is 0 or 1.
        """
        coding, by_column = self.part.coding, self.part.scaling.from_raw.T
        directions = [by_column[:1]]
        for term in coding.terms:
            if not any(map(self.is_continuous, term)):
                own = by_column[coding.columns_of(term)]
                directions += [own, by_column[:1] - own.sum(axis=0)]
        return np.vstack(directions)

    def predictors(self, parameters: Floats, out: Floats | None = None) -> Floats:
        """(equations, batch, rows) from parameters (batch, p)."""
        working, (columns, rows) = self.part.working(parameters).swapaxes(0, 1), self.columns.shape
        out = np.empty((*working.shape[:2], rows)) if out is None else out
        self.matrix.predict(working.reshape(-1, columns), out.reshape(-1, rows))
        return out


def placed(blocks: Sequence[Block]) -> Iterator[tuple[Block, slice]]:
    """Each block with the place of its equations among the linear predictors."""
    start = 0
    for block in blocks:
        yield block, slice(start, start := start + len(block.part.equations))


def linear_predictors(blocks: Sequence[Block], parameters: Floats) -> Floats:
    """(M, batch, rows) from parameters (batch, p)."""
    if len(blocks) == 1:
        return blocks[0].predictors(parameters)
    places = list(placed(blocks))
    predictors = np.empty((places[-1][1].stop, len(parameters), blocks[0].columns.shape[1]))
    for block, place in places:
        block.predictors(parameters, predictors[place])
    return predictors


def row_gradients(blocks: Sequence[Block], first: Floats) -> Floats:
    """(batch, p, rows) from derivatives (M, batch, rows). The blocks' parts come first among p."""
    batch, rows = first.shape[1:]
    gradients, filled = np.empty((batch, blocks[-1].part.span.stop, rows)), 0
    for block, place in placed(blocks):
        slopes, span = first[place].swapaxes(0, 1)[:, :, None], block.part.span
        own = gradients[:, span].reshape(batch, -1, *block.columns.shape)
        if span.start < filled:
            own += slopes * block.columns
        else:
            np.multiply(slopes, block.columns, out=own)
        filled = span.stop
    return gradients


def add_gradient(gradient: Floats, blocks: Sequence[Block], first: Floats) -> None:
    """Add to `gradient` (batch, p) the sum over rows, given derivatives (M, batch, rows)."""
    for block, place in placed(blocks):
        total = block.matrix.sums(first[place]).swapaxes(0, 1)
        gradient[:, block.part.span] += total.reshape(len(gradient), -1)


def add_hessian(hessian: Floats, blocks: Sequence[Block], second: Floats) -> None:
    """Add to `hessian` (batch, p, p) the sum over rows, given a `Jet`'s second derivatives."""
    places, skipped = list(placed(blocks)), len(second) - second.shape[1]
    for index, (right, across) in enumerate(places):
        for left, down in places[: index + 1] if across.start >= skipped else ():
            weights = second[down, across.start - skipped : across.stop - skipped]
            total = left.matrix.products(weights, right.matrix).transpose(2, 0, 3, 1, 4)
            total = total.reshape(len(hessian), total.shape[1] * total.shape[2], -1)
            hessian[:, left.part.span, right.part.span] += total
            if left is not right:
                hessian[:, right.part.span, left.part.span] += total.swapaxes(1, 2)


def add_factored(hessian: Floats, blocks: Sequence[Block], second: Factored, first: Floats) -> None:
    """The same for a softmax, whose blocks are the trait's and then perhaps constants."""
    own = [block for block, place in placed(blocks) if place.start < len(second.features)]
    shift = row_gradients(own, second.centre) @ row_gradients(own, first).swapaxes(1, 2)
    # A constant stands in the trait's column of ones.
    widths = [len(block.columns) for block in own for _ in block.part.equations]
    columns = np.array([column for width in widths for column in range(width)])
    features = second.features.repeat(widths, axis=0)
    by_state = own[0].matrix.products(second.deviations, own[0].matrix).transpose(1, 2, 3, 0)
    total = np.vecdot(by_state[:, columns[:, None], columns], features[:, None] * features)
    hessian[:, : len(columns), : len(columns)] += total - shift - shift.swapaxes(1, 2)
