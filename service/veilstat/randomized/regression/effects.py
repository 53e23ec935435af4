"""What a fit means on the scale of chances: prevalence, marginal effects and predictions."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from veilstat.inference.quantities import PROBABILITY, REAL
from veilstat.numerics.arrays import Categorical, Floats, Variable
from veilstat.numerics.model_matrix import Factor
from veilstat.randomized.regression.means import Change, Combinations, Means
from veilstat.randomized.regression.models import RowModel, Target

Setting = Mapping[str, float | str]
"""Values of variables: a number, or the text of a level."""

_DIFFERENCE = (-1.0, 1.0)


class Effect(NamedTuple):
    """The mean slope in a number, or the mean difference from the reference level or from 0."""

    factor: Factor
    is_slope: bool


def means_of(
    model: RowModel, target: Target, settings: Sequence[Setting]
) -> tuple[Means, list[Effect]]:
    """The quantities are the target's mean, its marginal effects, and its mean at each setting."""
    block = next(each for each in target.mixture.blocks if each.part.role == target.role)
    of_mean, of_difference = (PROBABILITY, _DIFFERENCE) if target.is_share else (REAL, REAL)
    changes: list[Change] = []
    known: dict[frozenset[tuple[str, float | str]], int] = {}
    effects, rows = [], [((0, 0), (1.0, 0.0), of_mean)]

    def numbered(change: Change) -> range:
        first = 1 + sum(map(len, changes))
        changes.append(change)
        return range(first, first + len(change))

    for name in dict.fromkeys(name for term in block.part.coding.terms for name in term):
        variable = block.variables[name]
        if block.is_continuous(name) and not isinstance(variable, Categorical):
            step = _small_step(variable)
            up, down = numbered(
                Change([target.role], {name: np.array([step, -step])}, is_shift=True)
            )
            effects.append(Effect(Factor(name), is_slope=True))
            rows.append(((up, down), (0.5 / step, -0.5 / step), REAL))
            continue
        levels = block.part.coding.levels.get(name)
        own: Sequence[float | str] = levels or (0.0, 1.0)
        first, *others = numbers = numbered(Change([target.role], {name: _variable(own)}))
        if target.role == "trait":
            known |= {
                frozenset([(name, value)]): mean for value, mean in zip(own, numbers, strict=True)
            }
        effects += [Effect(Factor(name, 1, level), False) for level in (levels or (None, None))[1:]]
        rows += [((other, first), (1.0, -1.0), of_difference) for other in others]

    keys = [frozenset(setting.items()) for setting in settings]
    new = [setting for setting, key in zip(settings, keys, strict=True) if key not in known]
    for names in dict.fromkeys(frozenset(setting) for setting in new):
        alike = [setting for setting in new if setting.keys() == names]
        values = {name: _variable([setting[name] for setting in alike]) for name in names}
        means = numbered(Change([*model.parts], values))
        known |= {frozenset(each.items()): mean for each, mean in zip(alike, means, strict=True)}
    rows += [((known[key], known[key]), (1.0, 0.0), of_mean) for key in keys]

    combinations = Combinations(*(np.array(column) for column in zip(*rows, strict=True)))
    shares = model.problem.row_shares
    return Means(target.mixture, shares, len(model.start), changes, combinations), effects


def _small_step(values: Floats) -> float:
    """A thousandth of the middle half's range in a few rows, which no outlier widens."""
    some = np.sort(values[:: len(values) // 64 + 1])
    return float(1e-3 * (some[-1 - len(some) // 4] - some[len(some) // 4] or values.std()))


def _variable(values: Sequence[float | str]) -> Variable:
    if isinstance(values[0], str):
        places = {str(level): place for place, level in enumerate(dict.fromkeys(values))}
        return Categorical(np.array([places[str(value)] for value in values]), tuple(places))
    return np.array(values, dtype=float)
