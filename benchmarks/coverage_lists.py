"""Coverage and false findings of the default intervals for lists and the crosswise anchor.

python -m benchmarks.coverage_lists [SURVEYS] [PART ...]

A null or a refused survey counts as a miss.
"""

import itertools
import sys

import numpy as np
import pandas as pd

import veilstat
from benchmarks.harness import SHARED, print_table
from tests.design_cases import run
from tests.oracles.list_surveys import ANCHORED, CONTROLS, anchored_survey, list_design, list_survey

SAMPLES = {
    "simple": ({}, {}),
    "40 clusters, weights": ({"clusters": 40}, {"clusters": "cluster", "weights": "weight"}),
    "30 clusters, each with one list": (
        {"clusters": 30, "by_cluster": True},
        {"clusters": "cluster"},
    ),
}
KINDS = {"single": {}, "double": {"second_list": "second"}, "with direct": {"direct": "direct"}}


def covers(found, truth):
    return None not in (found.lower, found.upper) and found.lower <= truth <= found.upper


def rates(surveys, outcomes):
    """The share of surveys in which each of the outcomes holds, as a percentage."""
    found = []
    for _ in range(surveys):
        try:
            found.append(outcomes())
        except veilstat.VeilstatError:
            found.append(None)
    width = max(map(len, filter(None, found)))
    return 100 * np.mean([each or [False] * width for each in found], axis=0)


def list_prevalence(rng, surveys, n, prevalence, controls, sample, kind="single"):
    """Coverage of the prevalence, and of a null difference between subgroups."""
    drawn, fields = SAMPLES[sample]

    def outcomes():
        columns, truth, _ = list_survey(rng, n, prevalence, controls, **drawn)
        design = list_design(controls, **KINDS[kind])
        result = run("prevalence", columns, response="count", design=design, by="shifts", **fields)
        return covers(result.prevalence[0], truth), covers(result.differences[0], 0)

    return rates(surveys, outcomes)


def list_regression(rng, surveys, n, prevalence, controls, sample, kind="single"):
    """Coverage of the prevalence, a real effect, three null ones, and their odds ratios."""
    drawn, fields = SAMPLES[sample]
    fields |= {"predictors": ["real", "shifts", "rare", "place"], "response": "count"}

    def outcomes():
        columns, truth, effect = list_survey(rng, n, prevalence, controls, 0.8, **drawn)
        result = run("regression", columns, design=list_design(controls, **KINDS[kind]), **fields)
        low, high = truth - effect / 2, truth + effect / 2
        ratio = high / (1 - high) * (1 - low) / low
        return (
            covers(result.prevalence[0], truth),
            *map(covers, result.marginal_effects, [effect, 0, 0, 0]),
            *map(covers, result.odds_ratios, [ratio, 1, 1, 1]),
        )

    return rates(surveys, outcomes)


def shuffled_race(rng, surveys, n):
    """The real file's short list as a population, split at random: every effect is null."""
    short = pd.read_csv(SHARED / "data/list_race.csv").query("treat == 0")
    fields = {"response": "y", "predictors": ["south", "age", "male", "college"]}

    def outcomes():
        drawn = short.sample(n, replace=True, random_state=rng)
        long = rng.integers(2, size=n)
        drawn = drawn.assign(treat=long, y=drawn.y + long * (rng.random(n) < 0.15))
        design = {"type": "list", "control_items": 3, "group": "treat"}
        result = run("regression", dict(drawn), design=design, **fields)
        return (
            covers(result.prevalence[0], 0.15),
            *(covers(each, 0) for each in result.marginal_effects),
            *(covers(each, 1) for each in result.odds_ratios),
        )

    return rates(surveys, outcomes)


def anchor_prevalence(rng, surveys, n, prevalence, attentive, same_people):
    """Coverage with the anchor and without, and of a null difference in which attention differs."""

    def outcomes():
        columns, truth = anchored_survey(rng, n, prevalence, attentive, same_people)
        result = run("prevalence", columns, response="answer", design=ANCHORED, by="hurried")
        found = result.prevalence[0], result.uncorrected[0], result.differences[0]
        return tuple(map(covers, found, [truth, truth, 0]))

    return rates(surveys, outcomes)


def anchor_regression(rng, surveys, n, prevalence, attentive, same_people):
    """Coverage of the prevalence, a real slope, and a null slope and effect."""
    fields = {"response": "answer", "design": ANCHORED, "predictors": ["real", "hurried"]}

    def outcomes():
        columns, truth = anchored_survey(rng, n, prevalence, attentive, same_people, slope=0.8)
        result = run("regression", columns, **fields)
        found = [result.prevalence[0], *result.coefficients[1:], result.marginal_effects[1]]
        return tuple(map(covers, found, [truth, 0.8, 0, 0]))

    return rates(surveys, outcomes)


def summary(cells, columns):
    """For each group of columns, the mean over all cells, and the lowest cell."""
    return [f"{cells[:, own].mean():.1f} ({cells[:, own].min():.1f})" for own in columns]


def lists(rng, surveys, study):
    cases = [(kind, sample) for kind in KINDS for sample in SAMPLES]
    for kind, sample in cases[:4] + cases[6:7]:
        grid = zip(itertools.product((600, 2000), (0.02, 0.1, 0.3)), itertools.cycle(CONTROLS))
        cells = [study(rng, surveys, *cell, controls, sample, kind) for cell, controls in grid]
        yield kind, sample, np.array(cells)


def anchors(rng, surveys, study):
    for n in (300, 1500):
        grid = itertools.product((0.05, 0.3), [(0.6, True), (0.8, False), (0.95, True)])
        yield n, np.array([study(rng, surveys, n, share, *lapses) for share, lapses in grid])


def main(surveys, parts):
    rng, title = np.random.default_rng(2027), "coverage in %: the mean over cells (the lowest)"
    effects = ["prevalence", "real effect", "null effects", "real odds ratio", "null odds ratios"]
    if "prevalence" in parts:
        rows = ([*x, *summary(c, [0, 1])] for *x, c in lists(rng, surveys, list_prevalence))
        print_table(f"Lists, {title}", ["list", "sample", "prevalence", "null difference"], rows)
    if "regression" in parts:
        columns = [0, 1, slice(2, 5), 5, slice(6, 9)]
        rows = ([*x, *summary(c, columns)] for *x, c in lists(rng, surveys, list_regression))
        print_table(f"List regression, {title}", ["list", "sample", *effects], rows)
    if "real" in parts:
        columns = [0, slice(1, 5), slice(5, 9)]
        rows = ([n, *summary(shuffled_race(rng, surveys, n)[None], columns)] for n in (200, 1200))
        print_table(f"Real control counts, {title}", ["n", *effects[::2]], rows)
    if "anchor" in parts:
        rows = ([n, *summary(c, range(3))] for n, c in anchors(rng, surveys, anchor_prevalence))
        print_table(f"Anchor, {title}", ["n", "prevalence", "uncorrected", "null difference"], rows)
    if "anchor_regression" in parts:
        rows = ([n, *summary(c, range(4))] for n, c in anchors(rng, surveys, anchor_regression))
        header = ["n", "prevalence", "real slope", "null slope", "null effect"]
        print_table(f"Anchor regression, {title}", header, rows)


if __name__ == "__main__":
    everything = ["prevalence", "regression", "real", "anchor", "anchor_regression"]
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000, sys.argv[2:] or everything)
