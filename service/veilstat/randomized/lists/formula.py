"""A row's likelihood or prediction as a formula, which carries its own derivatives.

This is forward-mode automatic differentiation to the second order, in the linear predictors.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from veilstat.numerics.arrays import Floats
from veilstat.randomized.regression.emissions import Known
from veilstat.randomized.regression.mixture import Mixture
from veilstat.randomized.regression.parts import Block
from veilstat.randomized.regression.traits import SKIPPED, Jet, Linear, logit

Key = TypeVar("Key")


@dataclass(frozen=True)
class Dual:
    """Arrays (batch, rows). A derivative that is left out is 0, and pairs are in rising order."""

    value: Floats
    order: int
    first: dict[int, Floats] = field(default_factory=dict)
    second: dict[tuple[int, int], Floats] = field(default_factory=dict)

    def __add__(self, other: "Dual | Floats | float") -> "Dual":
        if not isinstance(other, Dual):
            return Dual(self.value + other, self.order, self.first, self.second)
        first, second = _sum(self.first, other.first), _sum(self.second, other.second)
        return Dual(self.value + other.value, self.order, first, second)

    def __sub__(self, other: "Dual | Floats | float") -> "Dual":
        return self + other * -1.0

    def __mul__(self, other: "Dual | Floats | float") -> "Dual":
        if not isinstance(other, Dual):
            first, second = _scaled(self.first, other), _scaled(self.second, other)
            return Dual(self.value * other, self.order, first, second)
        first = _sum(_scaled(self.first, other.value), _scaled(other.first, self.value))
        second = _sum(_scaled(self.second, other.value), _scaled(other.second, self.value))
        for i, left in self.first.items() if self.order > 1 else ():
            for j, right in other.first.items():
                product = 2 * left * right if i == j else left * right
                second = _sum(second, {(min(i, j), max(i, j)): product})
        return Dual(self.value * other.value, self.order, first, second)

    def chained(self, value: Floats, slope: Floats, bend: Floats) -> "Dual":
        """A function of this, from its value and its two derivatives here."""
        second = _scaled(self.second, slope)
        if self.order > 1:
            pairs = ((i, j) for i in self.first for j in self.first if i <= j)
            second = _sum(second, {(i, j): bend * self.first[i] * self.first[j] for i, j in pairs})
        return Dual(value, self.order, _scaled(self.first, slope), second)

    def logistic(self) -> "Dual":
        return self.chained(*logit(self.value, self.order)[1:])


def _sum(one: dict[Key, Floats], other: dict[Key, Floats]) -> dict[Key, Floats]:
    return one | {key: one[key] + each if key in one else each for key, each in other.items()}


def _scaled(derivatives: dict[Key, Floats], factor: Floats | float) -> dict[Key, Floats]:
    return {key: each * factor for key, each in derivatives.items()}


Expression = Callable[[Sequence[Dual], Floats], Dual]
"""Of the linear predictors, and of the rows' data (K, rows)."""


@dataclass(frozen=True)
class Formula(Mixture):
    """In place of a sum over true states. The emission holds the rows' data."""

    emission: Known
    expression: Expression
    is_log: bool
    """Whether the expression gives a log-likelihood, and not a chance."""

    @classmethod
    def of(
        cls,
        expression: Expression,
        blocks: Sequence[Block],
        data: Sequence[Floats] = (),
        *,
        is_log: bool = False,
    ) -> "Formula":
        size = sum(len(block.part.equations) for block in blocks)
        rows = Known(np.array(data, float) if len(data) else np.zeros((0, 1)))
        return cls(Linear(size), rows, tuple(blocks), expression, is_log)

    @property
    def width(self) -> int:
        return 4 * self.trait.size

    def jet(self, predictors: Floats, order: int) -> Jet:
        size, one = len(predictors), np.ones(1)
        duals = [Dual(each, order, {k: one} if order else {}) for k, each in enumerate(predictors)]
        found = self.expression(duals, self.emission.chances)
        first = np.zeros(predictors.shape) if order else SKIPPED
        second = np.zeros((size, *predictors.shape)) if order > 1 else SKIPPED
        for i, each in found.first.items():
            first[i] = each
        for (i, j), each in found.second.items():
            second[i, j] = second[j, i] = each
        return Jet(np.array(found.value), first, second)

    def log_jet(self, predictors: Floats, order: int) -> Jet:
        return self.jet(predictors, order) if self.is_log else super().log_jet(predictors, order)
