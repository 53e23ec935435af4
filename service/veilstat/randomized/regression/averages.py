"""Means of a model's predictions over the sample, with their gradients in the parameters.

A predictor is changed through the few columns that hold it. The matrix is never built again.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from veilstat.numerics.arrays import Categorical, Floats, Variable
from veilstat.numerics.model_matrix import Column, Factor
from veilstat.numerics.scaling import row_blocks
from veilstat.randomized.regression.likelihood import Mixture
from veilstat.randomized.regression.parts import (
    Block,
    Role,
    add_gradient,
    linear_predictors,
    placed,
)

SATURATED = 1e-6
"""A fitted chance this near to 0 or 1 is on the boundary."""


@dataclass(frozen=True)
class Averages:
    values: Floats
    """(k,)"""
    gradients: Floats
    """(k, p)"""
    saturated: Floats
    """(k,): the share of the sample whose prediction is on the boundary, if it is a chance."""

    @classmethod
    def zeros(cls, count: int, size: int) -> "Averages":
        return cls(np.zeros(count), np.zeros((count, size)), np.zeros(count))

    def from_first(self) -> "Averages":
        """Each of the others less the first."""
        return Averages(
            self.values[1:] - self.values[0],
            self.gradients[1:] - self.gradients[0],
            np.maximum(self.saturated[1:], self.saturated[0]),
        )


@dataclass(frozen=True)
class Averager:
    mixture: Mixture
    shares: Floats
    """(rows,): the weights, which sum to 1."""

    def by_row(self, parameters: Floats) -> tuple[Averages, Floats]:
        """The mean at the predictors as they were observed, and each row's prediction (rows,)."""
        total, each = Averages.zeros(1, len(parameters)), np.empty(self.mixture.rows)
        for rows, chunk in self._chunks():
            jet = chunk.jet(linear_predictors(chunk.blocks, parameters[None]), 1)
            each[rows] = jet.value[0]
            add_gradient(total.gradients, chunk.blocks, jet.first * self.shares[rows])
        total.values[0], total.saturated[0] = each @ self.shares, _saturated(each, self.shares)
        return total, each

    def at(
        self, parameters: Floats, settings: Mapping[str, Variable], roles: Collection[Role]
    ) -> Averages:
        """The k means with these variables (k,) set for everybody, in the parts of `roles`."""
        first = next(iter(settings.values()))
        count = len(first.codes if isinstance(first, Categorical) else first)
        total = Averages.zeros(count, len(parameters))
        changes = [
            (place, change)
            for block, place in placed(self.mixture.blocks)
            if block.part.role in roles and (change := _Change.of(block, settings, parameters))
        ]
        for rows, chunk in self._chunks():
            shares, base = self.shares[rows], linear_predictors(chunk.blocks, parameters[None])
            columns = [change.columns(rows) for _, change in changes]
            for (place, change), (observed, _) in zip(changes, columns, strict=True):
                base[place, 0] -= np.dot(change.raw, observed.T)
            for some in row_blocks(count, max(chunk.cells // chunk.rows, 1)):
                predictors = base.repeat(some.stop - some.start, axis=1)
                for (place, change), (_, rest) in zip(changes, columns, strict=True):
                    effects = change.raw[:, None] * change.given[some]
                    predictors[place] += np.dot(effects.reshape(-1, len(rest.T)), rest.T).reshape(
                        len(effects), -1, len(rest)
                    )
                jet = chunk.jet(predictors, 1)
                slopes = jet.first * shares
                total.values[some] += jet.value @ shares
                total.saturated[some] += _saturated(jet.value, shares)
                add_gradient(total.gradients[some], chunk.blocks, slopes)
                for (place, change), (observed, rest) in zip(changes, columns, strict=True):
                    moved = slopes[place] @ rest * change.given[some] - slopes[place] @ observed
                    change.add_gradient(total.gradients[some], moved)
        return total

    def flips(self, parameters: Floats, columns: list[int], role: Role) -> Averages:
        """The mean differences from 0 to 1 in these columns, each the only one of its variable.

        A fast form of `at`: every row is at one of the two values already, so only the other is
        computed, for all variables in one pass. It leaves `saturated` at 0.
        """
        total = Averages.zeros(len(columns), len(parameters))
        block, place = next(
            each for each in placed(self.mixture.blocks) if each[0].part.role == role
        )
        to_raw = block.part.scaling.transform[columns]
        raw = block.part.working(parameters) @ to_raw.T
        flipped, direct = [block.part.coding.columns[index] for index in columns], 0 * raw
        for rows, chunk in self._chunks(len(columns)):
            signs = 1 - 2 * _columns(block, flipped, rows).T
            predictors = linear_predictors(chunk.blocks, parameters[None]).repeat(len(signs) + 1, 1)
            predictors[place, 1:] += raw[:, :, None] * signs
            jet = chunk.jet(predictors, 1)
            direct += jet.first[place, 1:] @ self.shares[rows]
            signs *= self.shares[rows]
            total.values[:] += np.vecdot(jet.value[1:] - jet.value[0], signs)
            add_gradient(
                total.gradients, chunk.blocks, (jet.first[:, 1:] - jet.first[:, :1]) * signs
            )
        moved = direct.T[:, :, None] * to_raw[:, None]
        total.gradients[:, block.part.span] += moved.reshape(len(columns), -1)
        return total

    def slopes(self, parameters: Floats, names: Sequence[str], role: Role) -> Averages:
        """The mean derivative in each of these numeric variables, through the part with `role`."""
        total = Averages.zeros(len(names), len(parameters))
        own = [
            (block, place)
            for block, place in placed(self.mixture.blocks)
            if block.part.role == role
        ]
        part = own[0][0].part
        remainders, multiples = _derivatives(part.coding.columns, names)
        # (names, equations, remainders): each linear predictor's derivative, in the remainders.
        weights = part.scaling.coefficients(part.working(parameters)) @ multiples
        firsts = np.zeros(weights.shape[1:])
        seconds = np.zeros((firsts.size, len(parameters)))
        for rows, chunk in self._chunks():
            jet = chunk.jet(linear_predictors(chunk.blocks, parameters[None]), 2)
            total.saturated[:] += _saturated(jet.value, self.shares[rows])
            for block, place in own:
                weighted = _columns(block, remainders, rows).T * self.shares[rows]
                firsts += jet.first[place, 0] @ weighted.T
                bends = jet.columns(place) * weighted
                add_gradient(seconds, chunk.blocks, bends.reshape(len(bends), len(seconds), -1))
        weights = weights.reshape(len(names), -1)
        total.values[:], total.gradients[:] = weights @ firsts.ravel(), weights @ seconds
        direct = firsts @ multiples.swapaxes(1, 2) @ part.scaling.to_raw
        total.gradients[:, part.span] += direct.reshape(len(names), -1)
        return total

    def _chunks(self, batch: int = 1) -> Iterator[tuple[slice, Mixture]]:
        for rows in row_blocks(self.mixture.rows, max(2 * self.mixture.cells // (batch + 1), 256)):
            yield rows, self.mixture[rows]


@dataclass(frozen=True)
class _Change:
    """The c columns of a block that hold a set variable. Each becomes `given` times the rest."""

    block: Block
    changed: list[int]
    given: Floats
    """(k, c): the product of each column's factors that are set."""
    rest: list[Column]
    raw: Floats
    """(equations, c): the columns' raw coefficients."""

    @classmethod
    def of(
        cls, block: Block, settings: Mapping[str, Variable], parameters: Floats
    ) -> "_Change | None":
        part = block.part
        columns = part.coding.columns
        changed = [index for index, column in enumerate(columns) if settings.keys() & column.term]
        if not changed:
            return None

        def split(is_set: bool) -> list[Column]:
            return [
                Column(
                    each.term, tuple(f for f in each.factors if (f.variable in settings) == is_set)
                )
                for each in (columns[index] for index in changed)
            ]

        given = replace(part.coding, columns=tuple(split(True)), pointer="/at").matrix(settings)
        raw = part.working(parameters) @ part.scaling.transform[changed].T
        return cls(block, changed, given, split(False), raw)

    def columns(self, rows: slice) -> tuple[Floats, Floats]:
        """(rows, c) each: the raw columns as observed, and without the factors that are set."""
        observed = [self.block.part.coding.columns[index] for index in self.changed]
        return _columns(self.block, observed, rows), _columns(self.block, self.rest, rows)

    def add_gradient(self, gradients: Floats, moved: Floats) -> None:
        """Add to (k, p) a gradient (equations, k, c) in the raw coefficients of these columns."""
        part = self.block.part
        working = (moved @ part.scaling.transform[self.changed]).swapaxes(0, 1)
        gradients[:, part.span] += working.reshape(len(gradients), -1)


def _columns(block: Block, columns: Sequence[Column], rows: slice) -> Floats:
    """(rows, columns) on the raw scale."""
    variables: dict[str, Variable] = {}
    for name in {factor.variable for column in columns for factor in column.factors}:
        variable = block.variables[name]
        if isinstance(variable, Categorical):
            variables[name] = Categorical(variable.codes[rows], variable.levels)
        else:
            variables[name] = variable[rows]
    coding = replace(block.part.coding, columns=tuple(columns))
    return coding.matrix(variables, rows.stop - rows.start)


def _derivatives(columns: Sequence[Column], names: Sequence[str]) -> tuple[list[Column], Floats]:
    """The columns' derivatives in each variable, as multiples of a few remainders.

    Gives the remainders and (names, columns, remainders). All plain predictors share one: the 1s.
    """
    remainders: dict[tuple[Factor, ...], int] = {}
    entries = []
    for index, column in enumerate(columns):
        for factor in (factor for factor in column.factors if factor.variable in names):
            lowered = (replace(f, power=f.power - 1) if f is factor else f for f in column.factors)
            place = remainders.setdefault(tuple(f for f in lowered if f.power), len(remainders))
            entries.append((names.index(factor.variable), index, place, factor.power))
    multiples = np.zeros((len(names), len(columns), len(remainders)))
    for name, index, place, power in entries:
        multiples[name, index, place] = power
    return [Column((), factors) for factors in remainders], multiples


def _saturated(chances: Floats, shares: Floats) -> Floats | float:
    """The share of rows on the boundary, for chances (..., rows)."""
    if chances.min() > SATURATED and chances.max() < 1 - SATURATED:
        return 0.0
    return np.asarray((np.abs(chances - 0.5) > 0.5 - SATURATED) @ shares)
