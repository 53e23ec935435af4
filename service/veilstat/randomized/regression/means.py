"""Means of a model's predictions, with predictors changed for everybody, and their differences.

To set or shift a predictor is to move coefficients from the columns that hold it to the columns
without it. So every mean is one function of the parameters, after a linear map, on one matrix.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from veilstat.numerics.arrays import Bools, Categorical, Floats, Ints, Variable
from veilstat.numerics.grouping import one_of_each
from veilstat.numerics.model_matrix import Column, Factor
from veilstat.numerics.newton import Derivatives
from veilstat.numerics.scaling import Scaling
from veilstat.randomized.regression.likelihood import Independent
from veilstat.randomized.regression.matrices import Matrix
from veilstat.randomized.regression.mixture import Mixture
from veilstat.randomized.regression.parts import Block, Part, Role
from veilstat.randomized.regression.problem import patterns

# A row holds this many numbers, over all of a change's values, before it pays to merge equal rows.
_COSTLY = 16


class Move(NamedTuple):
    """What a change does to the c columns of a part that hold a changed variable."""

    columns: list[int]
    targets: list[frozenset[Factor]]
    """The column that each coefficient is added to."""
    multiples: Floats
    """(k, c)"""


@dataclass(frozen=True)
class Change:
    """k changes of the same variables, in the parts that have one of the `roles`."""

    roles: Collection[Role]
    values: Mapping[str, Variable]
    """(k,) for each variable."""
    is_shift: bool = False
    """Whether the values, of one variable, are small steps that are added to it."""

    def __len__(self) -> int:
        first = next(iter(self.values.values()))
        return len(first.codes if isinstance(first, Categorical) else first)

    def move(self, part: Part) -> Move:
        places, targets, given = [], [], []
        for place, (term, factors) in enumerate(
            part.coding.columns if part.role in self.roles else ()
        ):
            if changed := tuple(each for each in factors if each.variable in self.values):
                rest = set(factors) - set(changed)
                if self.is_shift and changed[0].power > 1:
                    rest.add(changed[0]._replace(power=changed[0].power - 1))
                places.append(place)
                targets.append(frozenset(rest))
                given.append(Column(term, changed))
        if self.is_shift:
            (steps,) = self.values.values()
            return Move(places, targets, np.outer(steps, [each.factors[0].power for each in given]))  # type: ignore[arg-type]
        coding = replace(part.coding, columns=tuple(given), pointer="/at")
        return Move(places, targets, coding.matrix(self.values))


@dataclass(frozen=True)
class Combinations:
    """Each of Q quantities is a sum of multiples of two means. All are (Q, 2)."""

    means: Ints
    """Counted through all the changes from 1. Mean 0 is at the predictors as they were observed."""
    multiples: Floats
    bounds: Floats


class Means:
    """Combinations of the means of a mixture, with weights `shares` (rows,) that sum to 1."""

    def __init__(
        self,
        mixture: Mixture,
        shares: Floats,
        size: int,
        changes: Sequence[Change],
        combinations: Combinations,
    ) -> None:
        from scipy.linalg import block_diag

        self._changes, self._combinations, self.bounds = changes, combinations, combinations.bounds
        moves = {
            block.part: [each.move(block.part) for each in changes] for block in mixture.blocks
        }
        blocks, self._embedding = _with_targets(mixture.blocks, moves, size)
        self._total = Independent(replace(mixture, blocks=blocks), shares)
        parts = list(dict.fromkeys(block.part for block in blocks))
        scalings = [part.scaling for part in parts for _ in part.equations]
        self._to_raw = block_diag(*(each.to_raw for each in scalings))
        self._from_raw = block_diag(*(each.from_raw for each in scalings))

        self._firsts = np.cumsum([1, *map(len, changes)])
        shape = (self._firsts[-1], len(self._to_raw))
        self._removed, self._multiples = np.zeros(shape), np.zeros(shape)
        self._targets = np.zeros(shape, np.intp)
        self._is_shift = np.append(
            False, np.repeat([c.is_shift for c in changes], np.diff(self._firsts))
        ).astype(bool)
        for part, own in zip(parts, moves.values(), strict=True):
            places = {
                frozenset(each.factors): place for place, each in enumerate(part.coding.columns)
            }
            for start in range(part.span.start, part.span.stop, len(places)):
                for change, move, first in zip(changes, own, self._firsts, strict=False):
                    where = slice(first, first + len(change)), start + np.array(move.columns, int)
                    self._removed[where], self._multiples[where] = (
                        not change.is_shift,
                        move.multiples,
                    )
                    self._targets[where] = [start + places[target] for target in move.targets]

    def each_row(self, point: Floats) -> Floats:
        """(rows,): the predictions at the observed predictors."""
        return self._total.each(point @ self._embedding)

    def at(self, point: Floats) -> tuple[Floats, Floats]:
        point, shifts = point @ self._embedding, np.flatnonzero(self._is_shift)
        observed, slope, bend = self._total.totals(point[None], 2 if len(shifts) else 1)
        values, gradients = (
            observed.repeat(len(self._is_shift)),
            slope.repeat(len(self._is_shift), 0),
        )
        steps = self._steps(point, np.arange(len(values)))
        if len(shifts):
            # Small steps all follow from one Hessian, which is many times as fast on large data.
            values[shifts] += steps[shifts] @ slope[0]
            gradients[shifts] += steps[shifts] @ bend[0] + self._pulled_back(
                gradients[shifts], shifts
            )
        for total, which in self._batches():
            values[which], own, _ = total.totals(point + steps[which], 1)
            gradients[which] = own + self._pulled_back(own, which)
        means, multiples = self._combinations.means, self._combinations.multiples
        return np.vecdot(values[means], multiples), np.vecmat(
            multiples, gradients[means]
        ) @ self._embedding.T

    def extremes(self, point: Floats) -> Bools:
        """(Q,): whether a mean behind each is within 1e-6 of 0 or 1."""
        point, which = point @ self._embedding, np.arange(len(self._is_shift))
        values = self._total.totals(point + self._steps(point, which), 1)[0]
        return np.asarray((np.abs(values - 0.5) > 0.5 - 1e-6)[self._combinations.means].any(axis=1))

    def __call__(self, parameters: Floats, which: Ints) -> Derivatives:
        means, multiples = self._combinations.means[which], self._combinations.multiples[which]
        members, sides = multiples.nonzero()
        means, points = means[members, sides], parameters[members] @ self._embedding
        value, gradient, hessian = self._total.totals(points + self._steps(points, means), 2)
        gradient += self._pulled_back(gradient, means)
        for _ in range(2):
            hessian = (hessian + self._pulled_back(hessian, means[:, None])).mT
        starts, multiples = (
            np.searchsorted(members, np.arange(len(which))),
            multiples[members, sides],
        )
        value, gradient, hessian = (
            np.add.reduceat((each.T * multiples).T, starts) for each in (value, gradient, hessian)
        )
        return value, gradient @ self._embedding.T, self._embedding @ hessian @ self._embedding.T

    def _steps(self, points: Floats, which: Ints) -> Floats:
        """(B, p): what the changes `which` (B,) add to the parameters (p,) or (B, p)."""
        raw = points @ self._to_raw.T
        steps = -self._removed[which] * raw
        rows = np.arange(len(which))[:, None]
        np.add.at(steps, (rows, self._targets[which]), self._multiples[which] * raw)
        return np.asarray(steps @ self._from_raw.T)

    def _pulled_back(self, gradients: Floats, which: Ints) -> Floats:
        """The transpose of `_steps`, on gradients (..., p)."""
        raw = gradients @ self._from_raw
        moved = np.take_along_axis(raw, self._targets[which], axis=-1) * self._multiples[which]
        return np.asarray((moved - self._removed[which] * raw) @ self._to_raw)

    def _batches(self) -> list[tuple[Independent, Ints]]:
        """The means at set values, each with the rows that suffice for it."""
        batches, together, mixture = [], [], self._total.mixture
        for change, first in zip(self._changes, self._firsts, strict=False):
            which, merged = np.arange(first, first + len(change)), None
            if not change.is_shift and len(change) * mixture.width >= _COSTLY:
                others = [
                    block.variables[name]
                    for block in mixture.blocks
                    for name in {name for term in block.part.coding.terms for name in term}
                    if name not in change.values or block.part.role not in change.roles
                ]
                merged = patterns(others, mixture.rows)
            if merged is not None:
                shares = np.bincount(merged, self._total.weights).astype(float)
                batches.append((Independent(mixture[one_of_each(merged)], shares), which))
            elif not change.is_shift:
                together.append(which)
        return [*batches, (self._total, np.concatenate(together))] if together else batches


def _with_targets(
    blocks: Sequence[Block], moves: Mapping[Part, Sequence[Move]], size: int
) -> tuple[tuple[Block, ...], Floats]:
    """The blocks with any target columns that they lack, as a square without its number does.

    Also gives the matrix (size, p) that takes the model's parameters to theirs.
    """
    from scipy.linalg import block_diag

    parts, embedding = {}, np.zeros((size, 0))
    for part, own in moves.items():
        columns, scaling = part.coding.columns, part.scaling
        present = {frozenset(column.factors) for column in columns}
        lacking = dict.fromkeys(
            each for move in own for each in move.targets if each not in present
        )
        if lacking:
            columns += tuple(
                Column(tuple(f.variable for f in each), tuple(each)) for each in lacking
            )
            centre = np.pad(scaling.centre, (0, len(lacking)))
            scaling = Scaling(centre, block_diag(scaling.transform, np.eye(len(lacking))))
        start, places = embedding.shape[1], part.working(np.eye(size))
        padded = np.concatenate([places, np.zeros((*places.shape[:2], len(lacking)))], axis=2)
        embedding = np.hstack([embedding, padded.reshape(size, -1)])
        coding, span = replace(part.coding, columns=columns), slice(start, embedding.shape[1])
        parts[part] = replace(part, coding=coding, scaling=scaling, span=span)

    def widened(block: Block) -> Block:
        part, matrix = parts[block.part], block.matrix
        if added := part.coding.columns[len(block.columns) :]:
            values = replace(part.coding, columns=added).matrix(block.variables, len(matrix.values))
            matrix = Matrix(np.vstack([block.columns, values.T]).T)
        return Block(part, matrix, block.variables)

    return tuple(map(widened, blocks)), embedding
