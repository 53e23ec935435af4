"""The likelihood of independent rows, and the sums of their predictions."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from veilstat.inference.likelihood import Likelihood
from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.newton import Derivatives
from veilstat.numerics.scaling import row_blocks
from veilstat.randomized.regression.emissions import Known, Product
from veilstat.randomized.regression.matrices import Coded, Rows
from veilstat.randomized.regression.mixture import LeastSquares, Mixture
from veilstat.randomized.regression.parts import (
    add_factored,
    add_gradient,
    add_hessian,
    linear_predictors,
    row_gradients,
)
from veilstat.randomized.regression.traits import Jet, Softmax

_FEWEST_ROWS = 300
_OF_TRAIT = ("trait", "association")


class RowLikelihood(Likelihood, Protocol):
    """Its units are rows or people."""

    @property
    def extent(self) -> int:
        """What the length of a search goes by: rows times the numbers that each holds."""

    def thinned(self, step: int) -> "RowLikelihood":
        """Of every `step`th unit."""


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

    @cached_property
    def counts(self) -> Floats:
        return np.ones(self.units) if self.weights is None else self.weights

    @property
    def extent(self) -> int:
        return self.units * self.mixture.width

    def thinned(self, step: int) -> "Independent":
        return self._at(slice(0, None, step))

    def reweighted(self, counts: Floats) -> "Independent":
        return Independent(self.mixture, counts)

    def __call__(self, parameters: Floats, members: Ints) -> Derivatives:
        value, gradient, hessian = self.totals(parameters, 2, logs=True)
        return value, gradient, -hessian

    def totals(self, parameters: Floats, order: int, *, logs: bool = False) -> Derivatives:
        """The rows' weighted sum (batch,), its gradient, and at order 2 its Hessian."""
        batch, size = parameters.shape
        value, gradient = np.zeros(batch), np.zeros((batch, size))
        hessian = np.zeros((batch, size, size if order > 1 else 0))
        for chunk, some, jet in self._jets(parameters, order, logs=logs):
            blocks = chunk.mixture.blocks
            if chunk.weights is not None:
                for array in (jet.value, jet.first, jet.second)[: order + 1]:
                    array *= chunk.weights
                if jet.factored:
                    jet.factored.deviations[:] *= chunk.weights
            value[some] += jet.value.sum(axis=1)
            add_gradient(gradient[some], blocks, jet.first)
            if order > 1:
                add_hessian(hessian[some], blocks, jet.second)
            if jet.factored:
                add_factored(hessian[some], blocks, jet.factored, jet.first)
        return value, gradient, hessian

    def each(self, point: Floats) -> Floats:
        """(rows,): the mixture's value at a point (p,)."""
        return np.concatenate([jet.value[0] for *_, jet in self._jets(point[None], 0, logs=False)])

    def complete_information(self, point: Floats) -> Floats:
        """That of each true state, had it been seen, times its posterior chance (Louis, 1982)."""
        mixture, information = self.mixture, np.zeros((len(point), len(point)))
        if isinstance(mixture, LeastSquares):
            # Had it been seen, the score would have the variance of a yes or no.
            shares = (
                linear_predictors(mixture.blocks, point[None]).mean(axis=(1, 2)).clip(1e-3, 0.999)
            )
            complete = replace(mixture, precisions=1 / (shares * (1 - shares))[:, None, None])
            return np.asarray(replace(self, mixture=complete)(point[None], np.arange(1))[2][0])
        states = len(mixture.trait.features.T) if isinstance(mixture.trait, Softmax) else 2
        blocks, evidence = (
            tuple(b for b in mixture.blocks if b.part.role in _OF_TRAIT),
            self.each(point),
        )
        for state in np.eye(states)[:, :, None]:
            joint = replace(mixture, emission=Product(Known(state), mixture.emission))
            posterior = Independent(joint, None).each(point) / evidence
            seen = Independent(
                Mixture(mixture.trait, Known(state), blocks), self.counts * posterior
            )
            information += seen(point[None], np.arange(1))[2][0]
        return information

    def values(self, parameters: Floats) -> Floats:
        value = np.zeros(len(parameters))
        with np.errstate(all="ignore"):
            for chunk, some, jet in self._jets(parameters, 0):
                weights = chunk.weights
                value[some] += jet.value.sum(axis=1) if weights is None else jet.value @ weights
        return value

    def scores(self, point: Floats) -> Floats:
        scores, start = np.empty((self.units, len(point))), 0
        for chunk, _, jet in self._jets(point[None], 1):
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
        self, parameters: Floats, order: int, *, logs: bool = True
    ) -> Iterator[tuple["Independent", slice, Jet]]:
        """Of each chunk of rows, for some of the batch at a time."""
        cells = self.mixture.cells
        for chunk in self._chunks(len(parameters)):
            for some in row_blocks(len(parameters), max(cells // chunk.units, 1)):
                predictors = linear_predictors(chunk.mixture.blocks, parameters[some])
                yield (
                    chunk,
                    some,
                    (chunk.mixture.log_jet if logs else chunk.mixture.jet)(predictors, order),
                )
