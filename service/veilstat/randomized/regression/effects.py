"""What a fit means on the scale of chances: prevalence, marginal effects and predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilstat.numerics.arrays import Categorical, Floats, Variable
from veilstat.numerics.model_matrix import Factor
from veilstat.randomized.regression.averages import Averager, Averages
from veilstat.randomized.regression.counterfactual import Combination, Counterfactuals
from veilstat.randomized.regression.diagnosis import Finding
from veilstat.randomized.regression.intervals import UNKNOWN, Inference, Inferred
from veilstat.randomized.regression.models import Target
from veilstat.randomized.regression.parts import Block, Role

Setting = Mapping[str, float | str]
"""Values of variables: a number, or the text of a level."""


@dataclass(frozen=True)
class Effect:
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
        if self.target.role == "rate" and "rate_slope" not in roles:
            roles = {"rate"}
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

    def mean(self) -> Inferred:
        """In the population, so its error allows for the sampling of the predictors too."""
        inference, problem = self.inference, self.inference.model.problem
        averages, each = self._averager.by_row(inference.parameters)
        total = problem.rows if problem.row_weights is None else problem.row_weights.sum()
        deviations = problem.by_person(each - averages.values[0]) / total
        error = inference.uncertainty.standard_error_of_mean(averages.gradients[0], deviations)
        return self._infer(averages, [[(1, {})]], [], shares=True, errors=np.array([error]))[0]

    def predictions(self, settings: Sequence[Setting]) -> list[Inferred]:
        """The mean if everybody had each setting's values."""
        inferred: dict[int, Inferred] = {}
        roles = list(self.inference.model.parts)
        for names in dict.fromkeys(tuple(sorted(setting)) for setting in settings):
            alike = {k: each for k, each in enumerate(settings) if each.keys() == set(names)}
            values = {name: _variable([each[name] for each in alike.values()]) for name in names}
            averages = self._averager.at(self.inference.parameters, values, roles)
            exact = [[(1, _for_all(each))] for each in alike.values()]
            found = self._infer(averages, exact, roles, shares=self.target.is_share)
            inferred |= zip(alike, found, strict=True)
        return [inferred[index] for index in range(len(settings))]

    def marginal_effects(self) -> list[Effect]:
        """For each variable of the target's part, in the order of the terms."""
        block = next(b for b in self.target.mixture.blocks if b.part.role == self.target.role)
        coding = block.part.coding
        names = list(dict.fromkeys(name for column in coding.columns for name in column.term))
        continuous = [name for name in names if block.is_continuous(name)]
        together = self._slopes(block, continuous)
        together |= self._flips(block, [name for name in names if name not in continuous])
        effects: list[Effect] = []
        for name in names:
            found = [together[name]] if name in together else self._differences(block, name)
            levels = coding.levels.get(name, (None, None))[1:]
            effects += (
                Effect(
                    self.target.name, name, Factor(name, 1, level).name, name in continuous, each
                )
                for level, each in zip(levels, found, strict=True)
            )
        return effects

    def _slopes(self, block: Block, names: list[str]) -> dict[str, Inferred]:
        if not names:
            return {}
        averages = self._averager.slopes(self.inference.parameters, names, self.target.role)
        exact = [_central_difference(name, block.variables[name]) for name in names]
        return dict(zip(names, self._infer(averages, exact, [self.target.role]), strict=True))

    def _flips(self, block: Block, names: list[str]) -> dict[str, Inferred]:
        """Of those variables that have two values and one column, in an ordinary fit."""
        columns, role = block.part.coding.columns, self.target.role
        holding = {name: [k for k, c in enumerate(columns) if name in c.term] for name in names}
        simple = {n: k[0] for n, k in holding.items() if len(k) == 1 == len(columns[k[0]].term)}
        if not simple or role == "outcome" or self.inference.uncertainty.flat.size:
            return {}
        averages = self._averager.flips(self.inference.parameters, [*simple.values()], role)
        exact = [_from_first(name, _values(block, name))[0] for name in simple]
        return dict(zip(simple, self._infer(averages, exact, [role]), strict=True))

    def _differences(self, block: Block, name: str) -> list[Inferred]:
        values, roles = _values(block, name), [self.target.role]
        averages = self._averager.at(self.inference.parameters, {name: _variable(values)}, roles)
        return self._infer(averages.from_first(), _from_first(name, values), roles)

    def _infer(
        self,
        averages: Averages,
        combinations: Sequence[Combination],
        roles: Sequence[Role],
        *,
        shares: bool = False,
        errors: Floats | None = None,
    ) -> list[Inferred]:
        if self.stepped or (self.flat and not shares):
            return [UNKNOWN] * len(combinations)
        if not self.target.is_share:
            averages.saturated[:] = 0
        exact = Counterfactuals(self.target.mixture, self._averager.shares, roles, combinations)
        return self.inference.of_averages(averages, exact, shares=shares, errors=errors)


def _values(block: Block, name: str) -> Sequence[float | str]:
    return block.part.coding.levels.get(name, (0.0, 1.0))


def _from_first(name: str, values: Sequence[float | str]) -> list[Combination]:
    first, *others = (_for_all({name: value}) for value in values)
    return [[(1, other), (-1, first)] for other in others]


def _central_difference(name: str, variable: Variable) -> Combination:
    """A generator, so that the shifted copies are made only if they are needed."""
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
