"""Means of predictions with their Hessians, which a profile interval needs to follow a ridge.

Each is built on matrices of its own. That is slower than `averages`, and rarely needed.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from veilstat.numerics.arrays import Floats, Ints, Variable
from veilstat.numerics.profile import Quantities
from veilstat.randomized.regression.likelihood import Independent, zero_derivatives
from veilstat.randomized.regression.matrices import Raw
from veilstat.randomized.regression.mixture import Mixture
from veilstat.randomized.regression.parts import Block, Role

Combination = Iterable[tuple[float, Mapping[str, Variable]]]
"""A sum of multiples of means, each with some variables replaced, by one value or one a row.

Most are never needed, so a generator will do.
"""


@dataclass(frozen=True)
class Counterfactuals:
    mixture: Mixture
    shares: Floats
    """(rows,): the weights, which sum to 1."""
    roles: Collection[Role]
    """The parts in which variables are replaced."""
    combinations: Sequence[Combination]

    @property
    def cells(self) -> int:
        """In the matrices of one mean."""
        return sum(block.columns.size for block in self.mixture.blocks)

    def quantities(self, chosen: Ints) -> Quantities:
        built = [
            [self._mean(multiple, changes) for multiple, changes in self.combinations[index]]
            for index in chosen
        ]

        def quantities(parameters: Floats, which: Ints) -> tuple[Floats, Floats, Floats]:
            totals = zero_derivatives(parameters)
            for index in np.unique(which):
                for mean in built[index]:
                    parts = mean.totals(parameters[which == index], Mixture.jet)
                    for total, part in zip(totals, parts, strict=True):
                        total[which == index] += part
            return totals

        return quantities

    def _mean(self, multiple: float, changes: Mapping[str, Variable]) -> Independent:
        blocks = tuple(self._changed(block, changes) for block in self.mixture.blocks)
        return Independent(replace(self.mixture, blocks=blocks), multiple * self.shares)

    def _changed(self, block: Block, changes: Mapping[str, Variable]) -> Block:
        if not changes or block.part.role not in self.roles:
            return block
        coding, scaling = block.part.coding, block.part.scaling
        raw = Raw(coding, coding.matrix({**block.variables, **changes}, self.mixture.rows))
        scaling.apply(raw.values)
        return replace(block, matrix=raw.scaled(scaling))
