"""The thesis's likelihood written out plainly, and maximised by scipy.

Its arithmetic shares no code with the engine, which tests and studies hold against it.
"""

import itertools
import json
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

from veilstat.randomized.designs import Transitions
from veilstat.randomized.loglinear.likelihood import TableEvaluator
from veilstat.randomized.model import Model, interactions

DICE = (0.1868, 0.9329)
CARDS = (0.2, 0.8)
"""P(yes | true no) and P(yes | true yes) of the two social-welfare designs."""
THESIS = json.loads(
    (Path(__file__).parents[2] / "examples/social-welfare-comparison.json").read_text()
)
CHANCES = {"2000": CARDS, "2002": DICE, "2004": DICE, "2006": (1 / 6, 11 / 12)}
TABLES = {table["name"]: np.array([*table["counts"].values()], float) for table in THESIS["tables"]}


class PlainModel:
    def __init__(self, questions, chances=DICE, order=2, self_protection="basic"):
        self.questions, self.chances = questions, chances
        self.order, self.self_protection = order, self_protection
        self.profiles = np.array(list(itertools.product((0, 1), repeat=questions)))
        sizes = range(1, order + 1)
        terms = [term for size in sizes for term in itertools.combinations(range(questions), size)]
        self.matrix = np.column_stack([(1 - 2 * self.profiles[:, t]).prod(axis=1) for t in terms])
        self.design = np.array([[1 - chance for chance in chances], chances])
        self.transition = reduce(np.kron, [self.design] * questions)
        traits = self.profiles.sum(axis=1)
        columns = {
            "none": [],
            "basic": [traits >= 0],
            "two_parameter": [traits >= 0, traits > 0],
            "multiple_parameter": [traits >= 0, traits],
        }[self_protection]
        self.evasion = np.array(columns, dtype=float).reshape(-1, len(traits)).T
        self.size = len(terms) + len(columns)

    def parts(self, parameters):
        """The true profiles' probabilities, their θ, and the answers' probabilities."""
        terms = self.matrix.shape[1]
        true = softmax(self.matrix @ parameters[:terms])
        theta = expit(self.evasion @ parameters[terms:]) * (self.self_protection != "none")
        return true, theta, self.answers(true, theta)

    def answers(self, true, theta):
        answers = self.transition @ ((1 - theta) * true)
        answers[0] += np.sum(theta * true)
        return answers

    def prevalence(self, parameters):
        return self.parts(parameters)[0] @ self.profiles

    def loss(self, parameters, counts):
        """Minus the kernel, and its gradient."""
        true, theta, answers = self.parts(parameters)
        answers = np.maximum(answers, 1e-200)
        weights = counts / answers
        complying = weights @ self.transition
        by_cell = true * ((1 - theta) * complying + theta * weights[0] - counts.sum())
        by_theta = true * theta * (1 - theta) * (weights[0] - complying)
        return -counts @ np.log(answers), -np.r_[by_cell @ self.matrix, by_theta @ self.evasion]

    def maxima(self, counts, starts, rng):
        """The log-likelihood that L-BFGS reaches from each of some random starts."""
        points = rng.normal(size=(starts, self.size)) * rng.choice([0.2, 0.5, 1.5], (starts, 1))
        options = {"ftol": 1e-12, "maxiter": 1000, "maxcor": 30}
        fits = (
            minimize(self.loss, point, (counts,), "L-BFGS-B", jac=True, options=options)
            for point in points
        )
        return np.array([-fit.fun for fit in fits])

    def evaluator(self):
        """The same model in the engine, to hold against this one."""
        designs = [Transitions(self.design[None], 0)] * self.questions
        terms = interactions(self.questions, self.order)
        return TableEvaluator(Model(designs, terms, self.self_protection))

    def request(self, counts):
        """The same model and table as a request to veilstat."""
        if_no, if_yes = self.chances
        return {
            "design": {"type": "custom", "p_yes_if_yes": if_yes, "p_yes_if_no": if_no},
            "counts": as_counts(counts),
            "order": self.order,
            "self_protection": self.self_protection,
        }


@dataclass(frozen=True)
class Scenario:
    people: int
    prevalences: tuple[float, ...]
    odds_ratio: float
    """Between each pair of traits, given the others."""
    theta: float
    order: int = 2
    self_protection: str = "basic"
    chances: tuple[float, float] = DICE

    @property
    def plain(self):
        return PlainModel(len(self.prevalences), self.chances, self.order, self.self_protection)

    def true_probabilities(self):
        """By iterative proportional fitting to the prevalences."""
        profiles = self.plain.profiles
        traits = profiles.sum(axis=1)
        true = self.odds_ratio ** (traits * (traits - 1) / 2)
        for _ in range(300):
            for has, prevalence in zip(profiles.T, self.prevalences, strict=True):
                true = (
                    true / np.bincount(has, true)[has] * np.where(has, prevalence, 1 - prevalence)
                )
        return true

    def draw(self, surveys, rng):
        answers = self.plain.answers(self.true_probabilities(), self.theta)
        return rng.multinomial(self.people, answers, surveys).astype(float)

    def evaluator(self):
        return self.plain.evaluator()


def as_counts(counts):
    """An array of 2^k counts as a request has them."""
    width = len(counts).bit_length() - 1
    return {f"{cell:0{width}b}": int(count) for cell, count in enumerate(counts) if count}


def survey(questions, people, rng, chances=DICE, theta=0.15, cuts=(0.5, 1.6)):
    """Answers (people, questions) about correlated traits, with some people evading."""
    liability = (rng.normal(size=(people, 1)) + rng.normal(size=(people, questions))) / 2**0.5
    traits = liability > rng.uniform(*cuts, questions)
    follows = rng.random((people, 1)) >= theta
    return (rng.random(traits.shape) < np.where(traits, chances[1], chances[0])) & follows


def tally(answers):
    """The 2^k counts of answers (people, k)."""
    questions = answers.shape[1]
    return np.bincount(answers @ 2 ** np.arange(questions)[::-1], minlength=2**questions) * 1.0


def random_case(rng, questions):
    """A model and a table: small or large, from a survey or from no model at all."""
    order = int(rng.choice([1, 2, 2, 2]))
    protections = ["none", "basic", "two_parameter", "multiple_parameter"]
    chances = [DICE, CARDS][rng.integers(2)]
    models = [PlainModel(questions, chances, order, protection) for protection in protections]
    model = rng.choice([each for each in models if each.size < 2**questions])
    people = rng.choice([15, 50, 200, 1500])
    if rng.random() < 0.5:
        return model, tally(survey(questions, people, rng, chances))
    return model, rng.multinomial(people, rng.dirichlet(np.full(2**questions, 0.4))) * 1.0
