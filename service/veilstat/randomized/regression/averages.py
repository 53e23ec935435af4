"""Means of a model's predictions over the sample, with their gradients in the parameters.

A predictor is changed through the few columns that hold it. The matrix is never built again.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from veilstat.numerics.arrays import Categorical, Floats, Variable
from veilstat.numerics.grouping import one_of_each
from veilstat.numerics.model_matrix import Column, Factor, fill_columns
from veilstat.numerics.scaling import row_blocks
from veilstat.randomized.regression.matrices import row_sums
from veilstat.randomized.regression.mixture import Mixture
from veilstat.randomized.regression.parts import (
    Block,
    Part,
    Role,
    add_gradient,
    linear_predictors,
    placed,
)
from veilstat.randomized.regression.problem import patterns
from veilstat.randomized.regression.traits import Jet, combine

SATURATED = 1e-6
"""A fitted chance this near to 0 or 1 is on the boundary."""
# A row costs this many of the simplest before it pays to look for rows that are alike.
_COSTLY = 16


class Averages(NamedTuple):
    values: Floats
    """(k,)"""
    gradients: Floats
    """(k, p)"""
    saturated: Floats
    """(k,): the share of the sample whose prediction is on the boundary, if it is a chance."""

    @classmethod
    def zeros(cls, count: int, size: int) -> "Averages":
        return cls(np.zeros(count), np.zeros((count, size)), np.zeros(count))

    @classmethod
    def join(cls, parts: Sequence["Averages"]) -> "Averages":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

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

    def observed(
        self, parameters: Floats, names: Sequence[str] = (), role: Role = "trait"
    ) -> tuple[Averages, Floats]:
        """At the predictors as they were observed: the mean, and each row's prediction (rows,).

        After the mean come its slopes in these numeric variables, through the part with `role`.
        """
        total, each = Averages.zeros(1, len(parameters)), np.empty(self.mixture.rows)
        slopes = _Slopes(self.mixture, names, role, len(parameters)) if names else None
        for rows, chunk in self._chunks():
            jet = chunk.jet(linear_predictors(chunk.blocks, parameters[None]), 2 if slopes else 1)
            each[rows] = jet.value[0]
            add_gradient(total.gradients, chunk.blocks, jet.first * self.shares[rows])
            if slopes:
                slopes.add(chunk, rows, jet, self.shares[rows])
        total.values[0], total.saturated[0] = each @ self.shares, _saturated(each, self.shares)
        if slopes:
            own = Averages(*slopes.totals(parameters), total.saturated.repeat(len(names)))
            total = Averages.join([total, own])
        return total, each

    def at(
        self, parameters: Floats, settings: Mapping[str, Variable], roles: Collection[Role]
    ) -> Averages:
        """The k means with these variables (k,) set for everybody, in the parts of `roles`."""
        first = next(iter(settings.values()))
        count = len(first.codes if isinstance(first, Categorical) else first)
        total = Averages.zeros(count, len(parameters))
        parts = dict.fromkeys(block.part for block in self.mixture.blocks)
        changes = {
            part: _Change(part, settings, parameters)
            for part in parts
            if part.role in roles and any(settings.keys() & c.term for c in part.coding.columns)
        }
        blanked = parameters.copy()
        for change in changes.values():
            change.blank(blanked)
        merged = self._merged(settings, roles) if count * self.mixture.width >= _COSTLY else self
        for rows, chunk in merged._chunks():
            shares, base = merged.shares[rows], linear_predictors(chunk.blocks, blanked[None])
            moved = [
                (place, own, _columns(block, own.rests, rows))
                for block, place in placed(chunk.blocks)
                if (own := changes.get(block.part))
            ]
            for some in row_blocks(count, max(2 * chunk.cells // chunk.rows, 1)):
                predictors = base.repeat(some.stop - some.start, axis=1)
                for place, change, rests in moved:
                    predictors[place] += combine(change.effects[:, some], rests[:, None])[:, :, 0]
                jet = chunk.jet(predictors, 1)
                slopes = jet.first * shares
                total.values[some] += jet.value @ shares
                total.saturated[some] += _saturated(jet.value, shares)
                add_gradient(total.gradients[some], chunk.blocks, slopes)
                for place, change, rests in moved:
                    change.slopes[:, some] += row_sums(slopes[place], rests)
        for change in changes.values():
            change.correct(total.gradients)
        return total

    def _merged(self, settings: Collection[str], roles: Collection[Role]) -> "Averager":
        """With one row for those that differ only in what is set, as a person's answers may."""
        blocks = self.mixture.blocks
        others = {
            name: block.variables[name]
            for block in blocks
            for column in block.part.coding.columns
            for name in column.term
            if name not in settings or block.part.role not in roles
        }
        pattern = patterns(others.values(), self.mixture.rows)
        if pattern is None:
            return self
        rows = one_of_each(pattern)
        blocks = tuple(
            Block(each.part, each.matrix[rows], {n: v[rows] for n, v in each.variables.items()})
            for each in blocks
        )
        shares = np.bincount(pattern, self.shares).astype(float)
        return Averager(replace(self.mixture, blocks=blocks), shares)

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
            signs = 1 - 2 * _columns(block, flipped, rows)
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

    def _chunks(self, batch: int = 1) -> Iterator[tuple[slice, Mixture]]:
        mixture, size = self.mixture, max(2 * self.mixture.cells // (batch + 1), 256)
        for rows in row_blocks(mixture.rows, size):
            yield rows, mixture if size >= mixture.rows else mixture[rows]


class _Slopes:
    """Sums for the mean derivatives in some variables.

    Each column's derivative is a multiple of a remainder. All plain predictors share one: the 1s.
    """

    def __init__(self, mixture: Mixture, names: Sequence[str], role: Role, size: int) -> None:
        self._blocks = [each for each in placed(mixture.blocks) if each[0].part.role == role]
        self._part = self._blocks[0][0].part
        self._remainders, self._multiples = _derivatives(self._part.coding.columns, names)
        self._firsts = np.zeros((len(self._part.equations), len(self._remainders)))
        self._seconds = np.zeros((self._firsts.size, size))

    def add(self, chunk: Mixture, rows: slice, jet: Jet, shares: Floats) -> None:
        for block, place in self._blocks:
            weighted = _columns(block, self._remainders, rows) * shares
            self._firsts += row_sums(jet.first[place, 0], weighted)
            bends = jet.columns(place) * weighted
            add_gradient(self._seconds, chunk.blocks, bends.reshape(len(bends), -1, len(shares)))

    def totals(self, parameters: Floats) -> tuple[Floats, Floats]:
        """The slopes (names,) and their gradients (names, p)."""
        part, count = self._part, len(self._multiples)
        # (names, remainders, working columns): each linear predictor's derivative is linear too.
        to_weights = self._multiples @ part.scaling.to_raw
        weights = (part.working(parameters) @ to_weights.swapaxes(1, 2)).reshape(count, -1)
        gradients = weights @ self._seconds
        gradients[:, part.span] += (self._firsts @ to_weights).reshape(count, -1)
        return weights @ self._firsts.ravel(), gradients


class _Change:
    """The c columns of a part that hold a set variable.

    Each becomes the product of its factors that are set and its rest. Many share a rest: the 1s.
    """

    def __init__(self, part: Part, settings: Mapping[str, Variable], parameters: Floats) -> None:
        columns, self._part = part.coding.columns, part
        self._changed = [k for k, column in enumerate(columns) if settings.keys() & column.term]
        given, rests = [], []
        for term, factors in (columns[index] for index in self._changed):
            given.append(Column(term, tuple(f for f in factors if f.variable in settings)))
            rests.append(Column((), tuple(f for f in factors if f.variable not in settings)))
        self.rests = list(dict.fromkeys(rests))
        self._rest = [self.rests.index(each) for each in rests]
        self._given = replace(part.coding, columns=tuple(given), pointer="/at").matrix(settings)
        self._raw = part.working(parameters) @ part.scaling.to_raw[self._changed].T
        self.effects = self._raw[:, None] * self._given @ np.eye(len(self.rests))[self._rest]
        """(equations, k, rests): the coefficient of each rest."""
        self.slopes = np.zeros_like(self.effects)
        """The means' derivatives in those."""

    def blank(self, parameters: Floats) -> None:
        """Set the raw coefficients of the columns to 0."""
        from_raw = self._part.scaling.from_raw[:, self._changed]
        self._part.working(parameters)[:] -= self._raw @ from_raw.T

    def correct(self, gradients: Floats) -> None:
        """Turn gradients (k, p) at the observed columns into those at the changed ones."""
        scaling, working = self._part.scaling, self._part.working(gradients)
        changed = (self.slopes[:, :, self._rest] * self._given).swapaxes(0, 1)
        observed = working @ scaling.from_raw[:, self._changed]
        working += (changed - observed) @ scaling.to_raw[self._changed]


def _columns(block: Block, columns: Sequence[Column], rows: slice) -> Floats:
    """(columns, rows) on the raw scale."""
    out = np.empty((len(columns), rows.stop - rows.start))
    return fill_columns(out, columns, block.variables, rows)


def _derivatives(columns: Sequence[Column], names: Sequence[str]) -> tuple[list[Column], Floats]:
    """The remainders, and (names, remainders, columns) the multiples of them."""
    remainders: dict[tuple[Factor, ...], int] = {}
    entries = []
    for index, column in enumerate(columns):
        for factor in (factor for factor in column.factors if factor.variable in names):
            lowered = [Factor(f.variable, f.power - (f is factor), f.level) for f in column.factors]
            place = remainders.setdefault(tuple(f for f in lowered if f.power), len(remainders))
            entries.append((names.index(factor.variable), index, place, factor.power))
    multiples = np.zeros((len(names), len(remainders), len(columns)))
    for name, index, place, power in entries:
        multiples[name, place, index] = power
    return [Column((), factors) for factors in remainders], multiples


def _saturated(chances: Floats, shares: Floats) -> Floats | float:
    """The share of rows on the boundary, for chances (..., rows)."""
    if chances.min() > SATURATED and chances.max() < 1 - SATURATED:
        return 0.0
    return np.asarray((np.abs(chances - 0.5) > 0.5 - SATURATED) @ shares)
