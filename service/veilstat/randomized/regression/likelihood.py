"""What the search needs of a likelihood, and that of independent rows."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.newton import Derivatives
from veilstat.numerics.scaling import row_blocks
from veilstat.randomized.regression.matrices import Coded, Rows
from veilstat.randomized.regression.mixture import Mixture
from veilstat.randomized.regression.parts import (
    add_factored,
    add_gradient,
    add_hessian,
    linear_predictors,
    row_gradients,
)
from veilstat.randomized.regression.traits import Jet

_FEWEST_ROWS = 300

Summand = Callable[[Mixture, Floats, int], Jet]


class Likelihood(Protocol):
    """A sum over independent units, which are rows or people. It is an `Objective`."""

    @property
    def units(self) -> int: ...

    @property
    def people(self) -> float:
        """How many the units stand for."""

    @property
    def work(self) -> int:
        """The rough cost of an evaluation, in rows of the simplest model."""

    def __call__(self, parameters: Floats, members: Ints) -> Derivatives: ...

    def rough(self, parameters: Floats, members: Ints) -> Derivatives:
        """With the scores' outer product as the information: cheaper, and never indefinite."""

    def values(self, parameters: Floats) -> Floats:
        """(batch,) at parameters (batch, p), without derivatives."""

    def scores(self, parameters: Floats) -> Floats:
        """(units, p): each unit's unweighted gradient at parameters (p,)."""

    def thinned(self, step: int) -> "Likelihood":
        """Of every `step`th unit."""


def zero_derivatives(parameters: Floats) -> Derivatives:
    batch, size = parameters.shape
    return np.zeros(batch), np.zeros((batch, size)), np.zeros((batch, size, size))


def add_outer_product(
    total: Derivatives, some: slice, values: Floats, scores: Floats, weights: Floats | None
) -> None:
    """Add units with these values (batch, units) and scores (batch, p, units) to some members."""
    weighted = scores if weights is None else scores * weights
    total[0][some] += values.sum(axis=1) if weights is None else values @ weights
    total[1][some] += weighted.sum(axis=2)
    total[2][some] += weighted @ scores.swapaxes(1, 2)


@dataclass(frozen=True)
class Independent:
    """The likelihood of rows that are independent of each other."""

    mixture: Mixture
    weights: Floats | None
    """(rows,), which sum to the number of respondents."""
    _by_size: dict[int, list["Independent"]] = field(default_factory=dict, init=False, repr=False)

    @property
    def units(self) -> int:
        return self.mixture.rows

    @property
    def people(self) -> float:
        return self.units if self.weights is None else float(self.weights.sum())

    @property
    def work(self) -> int:
        # Further states are summed by products of matrices, and cost less than the first few.
        return self.units * min(self.mixture.width, 4 + self.mixture.width // 8)

    def thinned(self, step: int) -> "Independent":
        return self._at(slice(0, None, step))

    def __call__(self, parameters: Floats, members: Ints) -> Derivatives:
        value, gradient, hessian = self.totals(parameters, Mixture.log_jet)
        return value, gradient, -hessian

    def totals(self, parameters: Floats, of: Summand) -> tuple[Floats, Floats, Floats]:
        """The weighted sum over rows (batch,), with its gradient and Hessian."""
        total = zero_derivatives(parameters)
        for chunk, some, jet in self._jets(parameters, 2, of):
            chunk._add(total, some, jet)
        return total

    def rough(self, parameters: Floats, members: Ints) -> Derivatives:
        total = zero_derivatives(parameters)
        for chunk, some, jet in self._jets(parameters, 1):
            if len(jet.first) == 1:
                chunk._add(total, some, Jet(jet.value, jet.first, np.square(jet.first)[None]))
            else:
                scores = row_gradients(chunk.mixture.blocks, jet.first)
                add_outer_product(total, some, jet.value, scores, chunk.weights)
        return total

    def _add(self, total: Derivatives, some: slice, jet: Jet) -> None:
        blocks, (value, gradient, hessian) = self.mixture.blocks, total
        if self.weights is not None:
            for array in (*jet[:3], jet.factored.deviations) if jet.factored else jet[:3]:
                array *= self.weights
        value[some] += jet.value.sum(axis=1)
        add_gradient(gradient[some], blocks, jet.first)
        add_hessian(hessian[some], blocks, jet.second)
        if jet.factored:
            add_factored(hessian[some], blocks, jet.factored, jet.first)

    def values(self, parameters: Floats) -> Floats:
        value = np.zeros(len(parameters))
        with np.errstate(all="ignore"):
            for chunk, some, jet in self._jets(parameters, 0):
                weights = chunk.weights
                value[some] += jet.value.sum(axis=1) if weights is None else jet.value @ weights
        return value

    def scores(self, parameters: Floats) -> Floats:
        scores, start = np.empty((self.units, len(parameters))), 0
        for chunk, _, jet in self._jets(parameters[None], 1):
            rows = slice(start, start := start + chunk.units)
            scores[rows] = row_gradients(chunk.mixture.blocks, jet.first)[0].T
        return scores

    def _at(self, rows: Rows) -> "Independent":
        return Independent(self.mixture[rows], None if self.weights is None else self.weights[rows])

    def _chunks(self, batch: int) -> list["Independent"]:
        """A large batch takes few rows at a time, since products of square matrices are fastest."""
        cells = self.mixture.cells
        if batch * self.units <= cells:
            return [self]
        longest = max(cells >> (batch - 1).bit_length(), _FEWEST_ROWS)
        if any(isinstance(block.matrix, Coded) for block in self.mixture.blocks):
            # Each piece of rows then costs a change of basis for every member.
            longest = cells
        size = math.ceil(self.units / math.ceil(self.units / longest))
        if size not in self._by_size:
            self._by_size[size] = [self._at(rows) for rows in row_blocks(self.units, size)]
        return self._by_size[size]

    def _jets(
        self, parameters: Floats, order: int, of: Summand = Mixture.log_jet
    ) -> Iterator[tuple["Independent", slice, Jet]]:
        """Of each chunk of rows, for some of the batch at a time."""
        cells = self.mixture.cells
        for chunk in self._chunks(len(parameters)):
            for some in row_blocks(len(parameters), max(cells // chunk.units, 1)):
                predictors = linear_predictors(chunk.mixture.blocks, parameters[some])
                yield chunk, some, of(chunk.mixture, predictors, order)
