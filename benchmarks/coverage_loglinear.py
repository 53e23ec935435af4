"""How often the log-linear model's 95% intervals hold the truth, and how often its tests reject.

python -m benchmarks.coverage_loglinear [SURVEYS]
"""

import sys
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc
from threadpoolctl import threadpool_limits

from benchmarks.harness import print_table
from tests.oracles.loglinear import CARDS, DICE, Scenario
from veilstat.randomized.loglinear import batch, quantities
from veilstat.randomized.loglinear.bootstrap import Bootstrap
from veilstat.randomized.loglinear.fit import fit_table, infer_shares
from veilstat.survey.sample import Sample
from veilstat.survey.variance import Domains

DIRECT = (0.0, 1.0)
DESIGNS = {DICE: "dice", CARDS: "cards", DIRECT: "direct"}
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
    Scenario(1000, (0.01, 0.01, 0.02, 0.05, 0.2), 1.5, 0.1),
]
CLUSTERED = Scenario(2000, USUAL, 4, 0.13)
MANY = [
    (Scenario(1000, (0.01, 0.01, 0.01, 0.03, 0.1, 0.2), 1.5, 0.1), "auto"),
    (Scenario(2000, (0.01, 0.02, 0.03, 0.05, 0.05, 0.1, 0.2, 0.3), 1.5, 0.1), "auto"),
    (Scenario(4000, (0.01, 0.02, 0.03, 0.05, 0.05, 0.1, 0.1, 0.15, 0.2, 0.3), 1.3, 0.1), "wilson"),
]


def coverage(scenario, surveys, rng):
    """The share of surveys whose interval holds each prevalence, and then each θ."""
    evaluator, counts = scenario.evaluator(), scenario.draw(surveys, rng)
    wanted, fits = quantities.main_shares(evaluator.model), batch.fit_tables(evaluator, counts)
    ends = batch.share_intervals(evaluator, counts, fits, wanted, 0.95)
    truth = np.array([*scenario.prevalences, *[scenario.theta] * len(evaluator.model.protection)])
    return ((ends[..., 0] <= truth) & (truth <= ends[..., 1])).mean(axis=0)


def covers(scenario, table, method="auto"):
    ends = infer_shares(
        table, quantities.main_shares(table.evaluator.model), 0.95, method
    ).estimates
    truth = np.array([*scenario.prevalences, scenario.theta])
    return (ends.lower <= truth) & (truth <= ends.upper)


def many_questions(scenario, method, surveys, rng):
    """Like `coverage`, but one survey at a time, with the search that a job makes."""
    evaluator = scenario.evaluator()
    tables = (fit_table(evaluator, each, effort=1 / 30) for each in scenario.draw(surveys, rng))
    return np.mean([covers(scenario, table, method) for table in tables], axis=0)


def complex_sample(scenario, surveys, rng):
    """Like `coverage`, in 50 clusters whose traits are more or less common, with unequal weights.

    Each of a cluster's people is, with chance 0.3, like its first in their true profile.
    """
    evaluator, plain, people, covered = scenario.evaluator(), scenario.plain, scenario.people, []
    true, clusters = scenario.true_probabilities(), np.arange(people) % 50
    for _ in range(surveys):
        cells = rng.choice(len(true), people, p=true)
        cells = np.where(rng.random(people) < 0.3, cells[clusters], cells)
        rows = (rng.random((people, 1)) > plain.transition.cumsum(axis=0).T[cells]).sum(axis=1)
        rows *= rng.random(people) >= scenario.theta
        sample = Sample.of(people, rng.lognormal(0, 0.6, people), clusters=clusters)
        sampled = Domains.whole(sample, rows, len(true))
        covered.append(covers(scenario, fit_table(evaluator, sampled.counts, sampled, effort=1e-3)))
    return np.mean(covered, axis=0)


def false_alarms(scenario, richer, surveys, rng):
    """How often the bootstrap test, and χ², reject the true model for a richer one at 5%."""
    null, other = scenario.evaluator(), replace(scenario, **richer).evaluator()
    counts = scenario.draw(surveys, rng)
    fits = batch.fit_tables(null, counts)
    ratios = batch.likelihood_ratios(null, other, counts, fits)
    p_values = [
        Bootstrap(null, counts[each], fits.parameters[each]).test(other, ratios[each], 59, rng)[0]
        for each in range(surveys)
    ]
    plain = chdtrc(other.model.size - null.model.size, ratios)
    return [percent([np.mean(np.array(found) <= 0.05)]) for found in (p_values, plain)]


def percent(shares):
    return ", ".join(f"{100 * share:.1f}" for share in shares)


def show(title, studies):
    """Each study is a scenario and its coverage."""
    header = [
        "model",
        "n",
        "prevalences",
        "odds ratio",
        "θ",
        "prevalences covered, %",
        "θ covered, %",
    ]
    rows = [
        [
            f"{each.self_protection}, order {each.order}, {DESIGNS[each.chances]}",
            *(each.people, ", ".join(map(str, each.prevalences)), each.odds_ratio, each.theta),
            *map(percent, np.split(covered, [len(each.prevalences)])),
        ]
        for each, covered in studies
    ]
    print_table(title, header, rows)


def main(surveys=2000):
    rng, fewer = np.random.default_rng(1), surveys // 5
    show(f"{surveys} surveys each", [(each, coverage(each, surveys, rng)) for each in SCENARIOS])
    show(
        f"Weights and clusters, {fewer} surveys",
        [(CLUSTERED, complex_sample(CLUSTERED, fewer, rng))],
    )
    for each, method in MANY:
        covered = many_questions(each, method, surveys // 10, rng)
        show(f"Interval {method}, {surveys // 10} surveys", [(each, covered)])
    tests = [
        (
            "θ = 0",
            Scenario(1500, USUAL, 4, 0.0, self_protection="none"),
            {"self_protection": "basic"},
        ),
        ("β = 0", Scenario(1500, USUAL, 4, 0.13), {"self_protection": "two_parameter"}),
        ("no pairs", Scenario(1500, USUAL, 1, 0.13, order=1), {"order": 2}),
    ]
    rows = [[name, *false_alarms(null, richer, fewer, rng)] for name, null, richer in tests]
    print_table(
        f"True models rejected at 5%, {fewer} surveys", ["null", "bootstrap, %", "χ², %"], rows
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*map(int, sys.argv[1:]))
