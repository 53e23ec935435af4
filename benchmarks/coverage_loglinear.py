"""How often the log-linear model's 95% intervals hold the truth, and how often its tests reject.

python -m benchmarks.coverage_loglinear [SURVEYS]
"""

import sys
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import print_table
from benchmarks.loglinear_peer import CARDS, DICE, PlainModel
from veilstat.randomized.designs import Transitions
from veilstat.randomized.loglinear import batch, quantities
from veilstat.randomized.loglinear.likelihood import Likelihood
from veilstat.randomized.loglinear.model import Model, interactions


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

    def likelihood(self):
        design, questions = Transitions(self.plain.design[None], 0), len(self.prevalences)
        terms = interactions(questions, self.order)
        return Likelihood(Model([design] * questions, terms, self.self_protection))


DIRECT = (0.0, 1.0)
USUAL, RARE = (0.04, 0.06, 0.09, 0.15), (0.01, 0.01, 0.02, 0.05)
SCENARIOS = [
    Scenario(1760, USUAL, 4, 0.13),
    Scenario(1300, (0.11, 0.11, 0.15, 0.25), 4, 0.15, chances=CARDS),
    Scenario(300, USUAL, 4, 0.13),
    Scenario(1000, RARE, 3, 0.2),
    Scenario(1000, RARE, 1, 0.2),
    Scenario(1000, RARE, 1, 0.0),
    Scenario(1000, RARE, 1, 0.2, order=1),
    Scenario(10_000, RARE, 3, 0.1),
    Scenario(1000, (0.005, 0.1, 0.5), 2, 0.1),
    Scenario(500, (0.01, 0.3), 3, 0.0, self_protection="none"),
    Scenario(200, (0.01, 0.022), 3, 0.0, self_protection="none", chances=DIRECT),
    Scenario(1760, USUAL, 4, 0.13, self_protection="two_parameter"),
    Scenario(2000, (0.01, 0.03, 0.05, 0.1, 0.2, 0.3), 2, 0.1),
]


def coverage(scenario, surveys, rng):
    """The share of surveys whose interval holds each prevalence, and then each θ."""
    likelihood, counts = scenario.likelihood(), scenario.draw(surveys, rng)
    rates = quantities.protection_rates(likelihood.model)
    wanted = quantities.prevalences(likelihood.model) + rates
    critical = batch.critical_values(likelihood, counts, wanted, 0.95)
    fits = batch.fit_tables(likelihood, counts)
    ends = batch.share_intervals(
        likelihood, counts, fits, quantities.Shares(likelihood, wanted), critical
    )
    truth = np.array([*scenario.prevalences, *[scenario.theta] * len(rates)])
    return ((ends.lower <= truth) & (truth <= ends.upper)).mean(axis=0)


def main(surveys=1000):
    rng, rows = np.random.default_rng(1), []
    for each in SCENARIOS:
        covered = [f"{100 * share:.1f}" for share in coverage(each, surveys, rng)]
        questions = len(each.prevalences)
        model = f"{each.self_protection}, order {each.order}"
        truth = [", ".join(map(str, each.prevalences)), each.odds_ratio, each.theta]
        rows.append(
            [
                model,
                each.people,
                *truth,
                ", ".join(covered[:questions]),
                ", ".join(covered[questions:]),
            ]
        )
    header = [
        "model",
        "n",
        "prevalences",
        "odds ratio",
        "θ",
        "prevalences covered, %",
        "θ covered, %",
    ]
    print_table(f"Profile intervals, {surveys} surveys each", header, rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*map(int, sys.argv[1:]))
