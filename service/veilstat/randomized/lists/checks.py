"""Tests of what a list experiment assumes, on `Cells` of one domain."""

from typing import Literal, NamedTuple

import numpy as np

from veilstat.inference.tests import two_sided
from veilstat.numerics.arrays import Bools, Floats
from veilstat.randomized.lists.answers import ListAnswers
from veilstat.randomized.lists.means import Cells, Mean

Name = Literal["design_effect", "placebo_admitters", "placebo_balance", "lists_agree"]

_NORMAL_FROM = 30
"""The published placebo tests are normal. With fewer degrees of freedom they would overreject."""


class Check(NamedTuple):
    name: Name
    method: str
    estimate: float
    se: float
    statistic: float
    p_value: float
    n: int


class JointShares(NamedTuple):
    """(2, control counts): of the people without the trait and with it, by their control count."""

    values: Floats
    errors: Floats


def joint_shares(cells: Cells, answers: ListAnswers, arm: int = 1) -> JointShares:
    """From the arms' cumulative shares (Blair and Imai, 2012). `answers` are by cell."""

    def at_most(count: int, among: Bools) -> Mean:
        return cells.mean(answers.counts <= count, among, ddof=0)

    short, long, counts = answers.arms == 0, answers.arms == arm, range(answers.control_items + 1)
    means = [
        [at_most(count, long) - at_most(count - 1, short) for count in counts],
        [at_most(count, short) - at_most(count, long) for count in counts],
    ]
    return JointShares(
        np.array([[each.values[0] for each in row] for row in means]),
        np.array([[cells.errors(each)[0][0] for each in row] for row in means]),
    )


def design_effect(cells: Cells, shares: JointShares, people: int) -> Check:
    """A negative share shows that the sensitive item changes how the others are counted.

    At most J + 1 of the shares can be 0 together, so that is Bonferroni's multiplier.
    """
    # The first and the last cannot be negative.
    values, errors = shares.values.ravel()[1:-1], shares.errors.ravel()[1:-1]
    method = "the lowest joint share over its standard error, with Bonferroni's adjustment"
    # Where neither arm varies, a share is 0 and says nothing, or is ±1.
    ratios = np.where(np.isnan(errors), np.where(values < -0.5, -np.inf, np.inf), values / errors)
    lowest = int(ratios.argmin())
    degrees = np.inf if cells.design_df is None else cells.design_df[0]
    tail = float(two_sided(ratios[lowest], degrees)) / 2
    p_value = np.minimum((tail if ratios[lowest] < 0 else 1 - tail) * shares.values.shape[1], 1)
    return Check(
        "design_effect", method, values[lowest], errors[lowest], ratios[lowest], p_value, people
    )


def placebos(cells: Cells) -> list[Check]:
    """Aronow and others' (2015): the difference is 1 among those who admit the trait, and as many
    admit it in one arm as in the other."""
    answers = cells.answers
    assert answers.admitted is not None
    admits = answers.admitted == 1
    return [
        _against(cells, "placebo_admitters", cells.difference(answers.scores, admits), 1, admits),
        _against(cells, "placebo_balance", cells.difference(admits), 0),
    ]


def lists_agree(cells: Cells) -> Check:
    """The first list's estimate less the second's is the arms' difference in the sum of both."""
    answers = cells.answers
    assert answers.seconds is not None
    gap = cells.difference(answers.counts + answers.seconds)
    return _against(cells, "lists_agree", gap, 0)


def _against(
    cells: Cells, name: Name, mean: Mean, null: float, among: Bools | bool = True
) -> Check:
    errors, degrees, _ = cells.errors(mean)
    method = "Welch's t" if cells.sampled is None else "design-based t"
    if name != "lists_agree" and cells.sampled is None and degrees[0] >= _NORMAL_FROM:
        method, degrees = "z", np.array([np.inf])
    statistics = (mean.values - null) / errors
    p_value, people = two_sided(statistics, degrees)[0], round((cells.people * among).sum())
    return Check(name, method, mean.values[0], errors[0], statistics[0], p_value, people)
