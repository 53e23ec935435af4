"""What a fit means on the scale of chances: prevalence, marginal effects and predictions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from veilstat.numerics.arrays import Categorical, Floats, Variable
from veilstat.numerics.model_matrix import Factor
from veilstat.randomized.regression.averages import Averager, Averages
from veilstat.randomized.regression.intervals import Inference, Inferred
from veilstat.randomized.regression.models import Target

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

    @cached_property
    def _averager(self) -> Averager:
        problem = self.inference.model.problem
        if problem.weights is None:
            return Averager(self.target.mixture, np.full(problem.rows, 1 / problem.rows))
        weights = problem.weights if problem.person is None else problem.weights[problem.person]
        return Averager(self.target.mixture, weights / weights.sum())

    def mean(self) -> Inferred:
        """In the population, so its error allows for the sampling of the predictors too."""
        inference, problem = self.inference, self.inference.model.problem
        averages, each = self._averager.by_row(inference.parameters)
        deviations = (each - averages.values[0]) * self._averager.shares
        if problem.person is not None:
            deviations = np.bincount(problem.person, deviations).astype(float)
        if problem.weights is not None:
            deviations /= problem.weights
        error = inference.uncertainty.standard_error_of_mean(averages.gradients[0], deviations)
        return inference.of_averages(
            averages,
            lambda parameters: self._averager.by_row(parameters)[0],
            shares=True,
            errors=np.array([error]),
        )[0]

    def predictions(self, settings: Sequence[Setting]) -> list[Inferred]:
        """The mean if everybody had each setting's values. Settings of the same variables are
        computed together."""
        inferred: dict[int, Inferred] = {}
        roles = {block.part.role for block in self.target.mixture.blocks}
        for names in {frozenset(setting) for setting in settings}:
            alike = [index for index, setting in enumerate(settings) if setting.keys() == names]
            values = {name: _variable([settings[index][name] for index in alike]) for name in names}
            at = partial(self._averager.at, settings=values, roles=roles)
            inferred |= zip(alike, self._infer(at, shares=self.target.is_share), strict=True)
        return [inferred[index] for index in range(len(settings))]

    def marginal_effects(self) -> list[Effect]:
        """For each variable of the target's part, in the order of the terms."""
        block = next(b for b in self.target.mixture.blocks if b.part.role == self.target.role)
        coding = block.part.coding
        names = list(dict.fromkeys(name for column in coding.columns for name in column.term))
        continuous = [
            n for n in names if n not in coding.levels and _continuous(block.variables[n])
        ]
        slopes = dict(zip(continuous, self._slopes(continuous), strict=True))
        effects = []
        for name in names:
            if name in slopes:
                effects.append(Effect(self.target.name, name, name, True, slopes[name]))
            else:
                effects += self._differences(name, coding.levels.get(name))
        return effects

    def _slopes(self, names: list[str]) -> list[Inferred]:
        if not names:
            return []
        slopes = partial(self._averager.slopes, names=names, role=self.target.role)
        averages = self._marked(slopes(self.inference.parameters))
        if self.inference.uncertainty.flat.size and averages.saturated[0] > 0.9:
            # The fitted chances are a step, or all 0 or 1, which has no slope to speak of.
            return [Inferred(np.nan, np.nan, np.nan, np.nan, True)] * len(names)
        return self.inference.of_averages(averages, slopes, shares=False)

    def _differences(self, name: str, levels: tuple[str, ...] | None) -> Iterator[Effect]:
        values = {name: _variable(levels or (0.0, 1.0))}

        def differences(parameters: Floats) -> Averages:
            return self._averager.at(parameters, values, [self.target.role]).from_first()

        labels = [Factor(name, level=level).name for level in levels[1:]] if levels else [name]
        for label, inferred in zip(labels, self._infer(differences, shares=False), strict=True):
            yield Effect(self.target.name, name, label, False, inferred)

    def _infer(self, compute: Callable[[Floats], Averages], *, shares: bool) -> list[Inferred]:
        averages = self._marked(compute(self.inference.parameters))
        return self.inference.of_averages(averages, compute, shares=shares)

    def _marked(self, averages: Averages) -> Averages:
        """The mean of a linear outcome has no boundary."""
        return (
            averages if self.target.is_share else replace(averages, saturated=0 * averages.values)
        )


def _variable(values: Sequence[float | str]) -> Variable:
    if isinstance(values[0], str):
        levels = tuple(dict.fromkeys(map(str, values)))
        return Categorical(np.array([levels.index(value) for value in values]), levels)
    return np.array(values, dtype=float)


def _continuous(variable: Variable) -> bool:
    """Whether it has values other than 0 and 1. The first few rows nearly always tell."""
    assert not isinstance(variable, Categorical)
    return any(((rows != 0) & (rows != 1)).any() for rows in (variable[:50], variable))
