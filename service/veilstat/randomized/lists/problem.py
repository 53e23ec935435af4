"""What a regression on a list experiment is fitted to, and the prior that two of its models use."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilstat.numerics.arrays import Floats
from veilstat.randomized.lists.answers import ListAnswers
from veilstat.randomized.lists.formula import Dual, Formula
from veilstat.randomized.regression.models import Target
from veilstat.randomized.regression.parts import Block
from veilstat.randomized.regression.penalty import mean_products
from veilstat.randomized.regression.problem import Problem


@dataclass(frozen=True)
class ListProblem:
    problem: Problem
    """The cells of its one question are places in `patterns`."""
    patterns: ListAnswers
    items: tuple[str, ...]
    """The name of each long list. One alone has the empty name."""

    @cached_property
    def answers(self) -> ListAnswers:
        return self.patterns[self.problem.questions[0].cells]

    @cached_property
    def long_lists(self) -> Floats:
        """(items, rows): 1 where the row had that item's list."""
        return np.asarray(self.answers.arms == np.arange(1, len(self.items) + 1)[:, None], float)


def targets_of(block: Block, *, is_logit: bool = True) -> list[Target]:
    """The chance that each of a block's equations gives."""

    def target(place: int, name: str) -> Target:
        def chance(predictors: Sequence[Dual], _: Floats) -> Dual:
            return predictors[place].logistic() if is_logit else predictors[place]

        return Target(name or "prevalence", block.part.role, Formula.of(chance, [block]), is_logit)

    return [target(*each) for each in enumerate(block.part.equations)]


def standardised_prior(
    block: Block, problem: Problem, size: int, slope_sd: float, intercept_sd: float
) -> Floats:
    """(size, size): the precision of normal priors on a block's centred intercepts, and on the
    slopes of its standardised columns."""
    products, scaling = mean_products([block], problem), block.part.scaling
    centre = products[0]
    variances = scaling.from_raw.T @ (products - np.outer(centre, centre)) @ scaling.from_raw
    own = (scaling.to_raw.T * variances.diagonal().clip(0)) @ scaling.to_raw / slope_sd**2
    own += np.outer(centre, centre) / intercept_sd**2
    precision = np.zeros((size, size))
    precision[block.part.span, block.part.span] = np.kron(np.eye(len(block.part.equations)), own)
    return precision
