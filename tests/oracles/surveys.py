"""Surveys with many predictors and a known truth, for every model of a regression.

The answers and the true effects come from the models' definitions, with nothing from the engine.
"""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, ndtr, softmax

from tests.oracles.regression import FORCED, Case, chance

DESIGNS = {
    "crosswise": ({"type": "crosswise", "p_harmless_yes": 0.25}, (0.75, 0.25)),
    "forced": (FORCED, (1 / 6, 11 / 12)),
    "unrelated": ({"type": "unrelated", "p_sensitive": 0.5, "p_harmless_yes": 0.5}, (0.25, 0.75)),
}
MODELS = (
    "logit",
    "probit",
    "one-sayers",
    "three classes",
    "self-protection",
    "random intercept",
    "linear outcome",
    "logistic outcome",
)
_LEVELS = {2: [0.6, 0.4], 3: [0.5, 0.3, 0.2], 4: [0.4, 0.3, 0.2, 0.1]}
# Every other slope is 0. These are per standard deviation, and twice as much for a category.
_EFFECTS = (0.5, 0, -1.0, 0, 0.25, 0, 0.75, 0, -0.5, 0)
_PROFILES = np.array(list(itertools.product((0, 1), repeat=3)))
_PAIRS = _PROFILES.sum(axis=1) * (_PROFILES.sum(axis=1) - 1) / 2
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(20)
_CLUSTER = 10


@dataclass(frozen=True)
class Survey:
    people: int
    design: str
    prevalence: float
    slopes: int
    factors: bool
    """Whether the predictors are categories, or else numbers."""
    real: bool
    """Whether half of them have an effect, or none."""
    model: str = "logit"
    sampling: str = ""
    """Nothing, "weights" or "clusters", which have weights too."""

    @cached_property
    def _widths(self):
        """The slopes of each predictor."""
        widths, cycle = [], itertools.cycle((1, 2, 3) if self.factors else (1,))
        while left := self.slopes - sum(widths):
            widths.append(min(next(cycle), left))
        return widths

    @cached_property
    def _names(self):
        if not self.factors:
            return [f"x{k}" for k in range(self.slopes)]
        return [f"x{k}[{level}]" for k, w in enumerate(self._widths) for level in "bcd"[:w]]

    @cached_property
    def _effects(self):
        return np.resize(_EFFECTS, self.slopes) * (1 + self.factors) * self.real

    def _predictors(self, rng, rows):
        """The columns and their matrix. Numbers are correlated, and every third is skewed."""
        if self.factors:
            codes = [rng.choice(w + 1, rows, p=_LEVELS[w + 1]) for w in self._widths]
            columns = {f"x{k}": np.array(list("abcd"))[each] for k, each in enumerate(codes)}
            parts = [np.eye(w + 1)[each, 1:] for w, each in zip(self._widths, codes, strict=True)]
            return columns, np.hstack(parts)
        shared = rng.normal(size=(rows, 1))
        if self.sampling == "clusters":
            shared = shared[np.arange(rows) // _CLUSTER]
        matrix = 0.5 * shared + np.sqrt(0.75) * rng.normal(size=(rows, self.slopes))
        matrix[:, 2::3] = (np.exp(0.5 * matrix[:, 2::3]) - 1.13) / 0.6
        return dict(zip(self._names, matrix.T, strict=True)), matrix

    def _states(self, predictor):
        """(rows, states): the chances of the true states."""
        if self.model == "three classes":
            return softmax(np.column_stack([0 * predictor, predictor, predictor]), axis=1)
        if self.model == "self-protection":
            return softmax(np.outer(predictor, _PROFILES.sum(axis=1)) + 0.8 * _PAIRS, axis=1)
        share = ndtr(predictor) if self.model == "probit" else expit(predictor)
        if self.model == "random intercept":
            share = expit(predictor[:, None] + _NODES) @ _WEIGHTS / _WEIGHTS.sum()
        return np.column_stack([1 - share, share])

    def _shares(self, predictor):
        """By the result's name for it, each mean prevalence."""
        means = self._states(predictor).mean(axis=0)
        if self.model == "self-protection":
            return dict(zip("ABC", means @ _PROFILES, strict=True))
        return dict(
            zip(["former", "recent"] if len(means) > 2 else ["prevalence"], means[1:], strict=True)
        )

    @cached_property
    def _population(self):
        """The slopes, the intercept that gives the prevalence, and the prevalences."""
        slopes = self._effects / (1.7 if self.model == "probit" else 1)
        moved = self._predictors(np.random.default_rng(0), 100_000)[1] @ slopes

        def excess(intercept):
            shares = list(self._shares(intercept + moved[:10_000]).values())
            return (sum(shares) if len(shares) < 3 else shares[0]) - self.prevalence

        intercept = brentq(excess, -15, 5, xtol=1e-2)
        return slopes, intercept, self._shares(intercept + moved)

    def _marginal_effects(self, matrix, predictor):
        slopes, effects = self._population[0], {}
        owners = np.arange(len(self._widths)).repeat(self._widths)
        for name, slope, owner in zip(self._names, slopes, owners, strict=True):
            base, step = predictor, 1e-4
            if self.factors:
                base, step = predictor - matrix[:, owners == owner] @ slopes[owners == owner], 1
            low, high = self._shares(base), self._shares(base + step * slope) if slope else None
            effects |= {(of, name): (high[of] - low[of]) / step if high else 0.0 for of in low}
        return effects

    def draw(self, rng):
        """A `Case`. Its marginal effects are keyed by what they change and by their name."""
        columns, matrix = self._predictors(rng, self.people)
        slopes, intercept, prevalence = self._population
        predictor, fields = intercept + matrix @ slopes, {"predictors": list(columns)}
        uniform = rng.random(self.people)
        if self.sampling:
            columns["weight"], fields["weights"] = rng.lognormal(0, 0.6, self.people), "weight"
        if self.sampling == "clusters":
            # A shared uniform number keeps each person's chances, and makes a cluster alike.
            columns["cluster"], fields["clusters"] = np.arange(self.people) // _CLUSTER, "cluster"
            uniform = np.where(
                rng.random(self.people) < 0.5, uniform[columns["cluster"] * _CLUSTER], uniform
            )
        state = (uniform[:, None] > self._states(predictor).cumsum(axis=1)[:, :-1]).sum(axis=1)

        own = {"intercept": intercept} | dict(zip(self._names, slopes, strict=True))
        truth = {
            "coefficients": own,
            "prevalence": prevalence,
            "marginal_effects": self._marginal_effects(matrix, predictor),
        }
        if len(prevalence) > 1:
            truth["coefficients"] = {
                f"{of}: {name}": own[name] for of in prevalence for name in own
            }
        design, chances = DESIGNS[self.design]
        fields["design"] = design

        def answers(traits):
            return chance(rng, np.take(chances, np.asarray(traits, int)))

        if self.model == "three classes":
            columns |= {"ever": answers(state > 0), "last_year": answers(state == 2)}
            classes = {"never": "00", "former": "10", "recent": "11"}
            joint = {"type": "joint", "questions": [design, design], "classes": classes}
            fields |= {"response": ["ever", "last_year"], "design": joint}
        elif self.model == "self-protection":
            complies = rng.random(self.people) > 0.15
            columns |= dict(zip("ABC", answers(_PROFILES[state].T) * complies, strict=True))
            fields |= {"response": list("ABC"), "self_protection": "basic"}
            fields["design"] = design | {"evasive_answer": 0}
        elif self.model == "random intercept":
            own_chance = expit(predictor + rng.normal(size=self.people))
            columns |= {name: answers(chance(rng, own_chance)) for name in "ABC"}
            fields |= {"response": list("ABC"), "random_intercept": True}
        elif self.model == "one-sayers":
            columns["group"] = group = np.arange(self.people) % 2
            columns["answer"] = np.where(group, answers(state), 1 - answers(state))
            columns["answer"] *= rng.random(self.people) > 0.15
            both = {
                "1": design,
                "0": {
                    "type": "custom",
                    "p_yes_if_no": 1 - chances[0],
                    "p_yes_if_yes": 1 - chances[1],
                },
            }
            fields["design"] = {
                "type": "by_group",
                "group": "group",
                "designs": both,
                "one_sayers": True,
                "evasive_answer": 0,
            }
        else:
            columns["answer"] = answers(state)
            fields["link"] = "probit" if self.model == "probit" else "logit"
        if self.model.endswith("outcome"):
            family = self.model.split()[0]
            mean = -0.5 + matrix @ (slopes / 2) + self.real * state
            noise = rng.normal(size=self.people)
            columns["y"] = mean + noise if family == "linear" else chance(rng, expit(mean))
            fields["outcome"] = {"column": "y", "family": family}
            truth["trait_coefficients"] = own
            halves = dict(zip(self._names, slopes / 2, strict=True))
            truth["coefficients"] = {"intercept": -0.5, **halves, "answer": float(self.real)}
        return Case(columns, fields, truth)
