"""The likelihoods of lists and the anchor, against finite differences and a sum over states."""

import itertools

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binom

from veilstat.numerics.model_matrix import learn_coding
from veilstat.randomized.lists.answers import ListAnswers
from veilstat.randomized.lists.binomial import binomial_model
from veilstat.randomized.lists.problem import ListProblem
from veilstat.randomized.model import Model
from veilstat.randomized.regression.emissions import Anchored
from veilstat.randomized.regression.problem import Answers, Problem

RATES = ("floor", "ceiling", "top_coded")


def model_of(items):
    rng = np.random.default_rng(items)
    arms = rng.integers(3, size=60)
    answers = ListAnswers(items, arms, rng.integers(items + 1 + (arms > 0)))
    variables = {"x": rng.normal(size=60)}
    coding = learn_coding(variables, [("x",)])
    question = Answers("y", ("0", "1"), (), np.arange(60))
    problem = Problem(Model([]), [question], variables, coding, rate=coding)
    return answers, binomial_model(ListProblem(problem, answers, ("a", "b")), RATES), rng


@pytest.mark.parametrize("items", [1, 4])
def test_the_binomial_model_is_the_sum_over_what_could_have_happened(items):
    answers, model, rng = model_of(items)
    point = rng.normal(size=12)
    *traits, control, floor, ceiling, top = expit(point.reshape(6, 2) @ model.blocks[0].columns)
    trait, chance = np.choose(answers.arms, [0, *traits]), 0
    for count, has in itertools.product(range(items + 1), (0, 1)):
        lies = has * (floor * (count == 0) + ceiling * (count == items))
        said = (1 - lies) * (answers.counts == count + has) + lies * (answers.counts == count)
        chance += binom.pmf(count, items, control) * (trait if has else 1 - trait) * said
    chance = (1 - top) * chance + top * (answers.counts == items + answers.is_long)
    assert model.likelihood.values(point[None])[0] == pytest.approx(np.log(chance).sum())

    steps = 1e-5 * np.eye(12)
    _, gradient, information = model.likelihood(point[None], np.arange(1))
    up, down = (model.likelihood(point + side * steps, np.arange(12)) for side in (1, -1))
    assert gradient[0] == pytest.approx((up[0] - down[0]) / 2e-5, abs=1e-6)
    assert -information[0] == pytest.approx((up[1] - down[1]) / 2e-5, abs=1e-6)


def test_the_anchors_derivatives():
    rng = np.random.default_rng(1)
    emission = Anchored(
        rng.random((2, 5)), np.full((1, 5), 0.5), np.ones((1, 1)), rng.random((1, 5))
    )
    point = rng.normal(size=(1, 1, 5))
    jet, up, down = (emission.jet(point + step, 2) for step in (0, 1e-5, -1e-5))
    assert jet.first[0] == pytest.approx((up.value - down.value) / 2e-5, abs=1e-8)
    assert jet.second[0] == pytest.approx((up.first - down.first) / 2e-5, abs=1e-8)
