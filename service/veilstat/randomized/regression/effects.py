"""What a fit means on the scale of chances: prevalence, marginal effects and predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from veilstat.numerics.arrays import Categorical, Variable
from veilstat.numerics.model_matrix import Factor
from veilstat.randomized.regression.averages import Averager, Averages
from veilstat.randomized.regression.counterfactual import Combination, Counterfactuals
from veilstat.randomized.regression.diagnosis import Finding
from veilstat.randomized.regression.intervals import UNKNOWN, Inference, Inferred
from veilstat.randomized.regression.models import Target
from veilstat.randomized.regression.parts import Block, Role

Setting = Mapping[str, float | str]
"""Values of variables: a number, or the text of a level."""


class Effect(NamedTuple):
    target: str
    variable: str
    name: str
    is_slope: bool
    inferred: Inferred


@dataclass(frozen=True)
class Predictor:
    """Draws conclusions about one target from a fit."""

    inference: Inference
    target: Target
    findings: Sequence[Finding]

    @property
    def stepped(self) -> bool:
        """Whether it rests on a fitted step, which follows single answers and predicts nothing."""
        roles = {block.part.role for block in self.target.mixture.blocks}
        return any(each.cause == "step" and each.role in roles for each in self.findings)

    @property
    def flat(self) -> bool:
        """Whether it is 0 or 1 for everybody, so that no predictor has an effect to speak of."""
        own = (each for each in self.findings if each.role == self.target.role)
        stuck = (each for each in own if each.cause in ("at_zero", "at_one"))
        return any(each.equation in ("", self.target.name) for each in stuck)

    @cached_property
    def _averager(self) -> Averager:
        rows, weights = self.target.mixture.rows, self.inference.model.problem.row_weights
        shares = np.full(rows, 1 / rows) if weights is None else weights / weights.sum()
        return Averager(self.target.mixture, shares)

    def mean_and_effects(self) -> tuple[Inferred, list[Effect]]:
        """The mean, and the marginal effects of the target's variables in the order of the terms.

        The mean is the population's, so its error allows for the sampling of the predictors too.
        """
        inference, problem, role = self.inference, self.inference.model.problem, self.target.role
        block = next(each for each in self.target.mixture.blocks if each.part.role == role)
        coding = block.part.coding
        names = list(dict.fromkeys(name for column in coding.columns for name in column.term))
        continuous = [name for name in names if block.is_continuous(name)]
        observed, each = self._averager.observed(inference.parameters, continuous, role)
        total = problem.rows if problem.row_weights is None else problem.row_weights.sum()
        deviations = problem.by_person(each - observed.values[0]) / total
        error = inference.uncertainty.standard_error_of_mean(observed.gradients[0], deviations)

        factors = [Factor(name) for name in continuous]
        exact: list[Combination] = [[(1, {})]]
        exact += [_central_difference(name, block.variables[name]) for name in continuous]
        discrete, differences = self._differences(block, [n for n in names if n not in continuous])
        for name in discrete:
            first, *others = _values(block, name)
            factors += [Factor(name, 1, each if isinstance(each, str) else None) for each in others]
            exact += [_difference(name, first, other) for other in others]
        averages = Averages.join([observed, *differences])
        if self.flat:
            averages = Averages(*(each[:1] for each in averages))
        mean, *found = self._infer(averages, exact, [role], 1, error)
        found += [UNKNOWN] * (len(factors) - len(found))
        effects = [
            Effect(self.target.name, factor.variable, factor.name, index < len(continuous), each)
            for index, (factor, each) in enumerate(zip(factors, found, strict=True))
        ]
        return mean, sorted(effects, key=lambda effect: names.index(effect.variable))

    def predictions(self, settings: Sequence[Setting]) -> list[Inferred]:
        """The mean if everybody had each setting's values."""
        inferred: dict[int, Inferred] = {}
        roles = list(self.inference.model.parts)
        for names in dict.fromkeys(tuple(sorted(setting)) for setting in settings):
            alike = {k: each for k, each in enumerate(settings) if each.keys() == set(names)}
            values = {name: _variable([each[name] for each in alike.values()]) for name in names}
            averages = self._averager.at(self.inference.parameters, values, roles)
            exact = [[(1, _for_all(each))] for each in alike.values()]
            found = self._infer(averages, exact, roles, len(exact))
            inferred |= zip(alike, found, strict=True)
        return [inferred[index] for index in range(len(settings))]

    def _differences(self, block: Block, names: list[str]) -> tuple[list[str], list[Averages]]:
        """Of each variable's values from its first, and the order in which the variables come."""
        columns, role = block.part.coding.columns, self.target.role
        parameters, simple = self.inference.parameters, {}
        if role != "outcome" and not self.inference.uncertainty.flat.size:
            holding = {name: [k for k, c in enumerate(columns) if name in c.term] for name in names}
            simple = {n: k[0] for n, k in holding.items() if len(k) == 1 == len(columns[k[0]].term)}
        others = [name for name in names if name not in simple]
        found = [self._averager.flips(parameters, [*simple.values()], role)] if simple else []
        for name in others:
            values = {name: _variable(_values(block, name))}
            found.append(self._averager.at(parameters, values, [role]).from_first())
        return [*simple, *others], found

    def _infer(
        self,
        averages: Averages,
        combinations: Sequence[Combination],
        roles: Sequence[Role],
        means: int,
        mean_error: float | None = None,
    ) -> list[Inferred]:
        """The first of the averages are `means`, and the rest are changes in one."""
        if self.stepped:
            return [UNKNOWN] * len(averages.values)
        if not self.target.is_share:
            averages.saturated[:] = 0
        exact = Counterfactuals(self.target.mixture, self._averager.shares, roles, combinations)
        return self.inference.of_averages(averages, exact, means * self.target.is_share, mean_error)


def _values(block: Block, name: str) -> Sequence[float | str]:
    return block.part.coding.levels.get(name, (0.0, 1.0))


def _difference(name: str, first: float | str, other: float | str) -> Combination:
    yield 1, _for_all({name: other})
    yield -1, _for_all({name: first})


def _central_difference(name: str, variable: Variable) -> Combination:
    assert not isinstance(variable, Categorical)
    low, high = np.percentile(np.unique(variable), [25, 75])
    step = 1e-3 * (high - low)
    for sign in (1, -1):
        yield sign / (2 * step), {name: variable + sign * step}


def _for_all(setting: Setting) -> dict[str, Variable]:
    return {name: _variable([value]) for name, value in setting.items()}


def _variable(values: Sequence[float | str]) -> Variable:
    if isinstance(values[0], str):
        levels = tuple(dict.fromkeys(map(str, values)))
        return Categorical(np.array([levels.index(value) for value in values]), levels)
    return np.array(values, dtype=float)
