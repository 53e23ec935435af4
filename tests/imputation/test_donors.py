from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, special, stats

from veilstat.imputation.dependence import Pair
from veilstat.imputation.donors.logit import PRIOR_SD, StereotypeLogit
from veilstat.imputation.donors.margin import Support
from veilstat.imputation.donors.model import fit_to_perturb
from veilstat.imputation.donors.weights import balanced, bootstrapped
from veilstat.imputation.family import Problem, stratified_choice
from veilstat.imputation.guards import blurred, guarded, without_lone_rows
from veilstat.imputation.observations import Observations
from veilstat.imputation.patterns import Patterns
from veilstat.survey.sample import Sample


def problem(rows=300, seed=1, shape=np.round):
    rng = np.random.default_rng(seed)
    matrix = np.column_stack([np.ones(rows), rng.integers(-3, 4, rows), rng.random(rows) < 0.4])
    values = shape(rng.gamma(1, 8 * np.exp(matrix @ [0, 0.2, -0.5])))
    sample = Sample.of(rows, rng.uniform(0.5, 2, rows)).normalised()
    none = np.zeros(3, bool)
    indicators = np.array([True, False, True])
    return Problem(
        Observations(matrix, values, sample), matrix, sample.weights, indicators, none, none
    )


@pytest.fixture(scope="module")
def logit():
    """A model, its weights, and its log-likelihood written out with scipy."""
    donors = problem().donors
    support, weights = Support.of(donors.values), donors.sample.weights
    classes, scores = support.classes[support.places], support.scores(weights)

    def log_likelihood(parameters):
        intercepts, slopes = np.split(parameters, [len(scores) - 1])
        odds = np.append(0, intercepts) + donors.matrix[:, 1:] @ (scores @ slopes.reshape(3, 2)).T
        return special.log_softmax(odds, axis=1)[np.arange(300), classes] @ weights

    return StereotypeLogit(Patterns.of(donors.matrix), classes, scores), weights, log_likelihood


def test_derivatives_match_differences(logit):
    model, weights, log_likelihood = logit
    at = np.random.default_rng(2).normal(0, 0.4, len(model.scores) - 1 + model.slopes)
    value, gradient, information = model.derivatives(at[None], *model.statistics(weights[None]))

    def slopes(function, point):
        steps = 1e-4 * np.eye(len(point))
        return np.array([(function(point + x) - function(point - x)) / 2e-4 for x in steps])

    assert value[0] == pytest.approx(log_likelihood(at), rel=1e-6)
    assert gradient[0] == pytest.approx(slopes(log_likelihood, at), abs=1e-3)
    curvature = slopes(lambda point: slopes(log_likelihood, point), at)
    assert information[0] == pytest.approx(-curvature, abs=2e-3)


def test_the_mode_is_scipys(logit):
    model, weights, log_likelihood = logit

    def loss(parameters):
        return np.sum(parameters[-6:] ** 2) / (2 * PRIOR_SD**2) - log_likelihood(parameters)

    found = model.fit(weights, 1e-3)
    assert loss(found) == pytest.approx(optimize.minimize(loss, 0 * found).fun, abs=2e-3)


@pytest.mark.parametrize("shape", [np.round, np.log, np.sign, lambda x: 1.0 * (x > 4)])
def test_draws_give_back_the_donors_weighted_distribution_and_slope(shape):
    safe = guarded(problem(1000, shape=shape))
    donors, margin = safe.donors, fit_to_perturb(safe).at_mode(400, slice(None))
    draws, weights = margin.draw(np.random.default_rng(1)), donors.sample.weights
    for edge in np.quantile(donors.values, [0.1, 0.5, 0.9, 0.99]) + 1e-4:
        share = (draws <= edge).mean(axis=0) @ weights
        assert share == pytest.approx((donors.values <= edge) @ weights, abs=4)
    fits = [
        np.polyfit(donors.matrix[:, 1], each, 1, w=weights**0.5)
        for each in (draws.mean(axis=0), margin.mean[0], donors.values)
    ]
    assert fits[0] == pytest.approx(fits[1], rel=0.03, abs=1e-3)
    assert fits[0] == pytest.approx(fits[2], rel=0.1, abs=1e-3)
    assert draws.var(axis=0).mean() == pytest.approx(margin.variance.mean(), rel=0.03)


def test_a_quantile_is_the_first_value_whose_tail_is_small_enough():
    margin = fit_to_perturb(guarded(problem())).at_mode(50, slice(None))
    tails = np.random.default_rng(1).random(margin.shape)
    above, at_least = margin.tails(margin.quantile(tails))
    assert (above <= tails + 1e-5).all()
    assert (at_least > tails - 1e-5).all()


def test_the_copula_leaves_the_donors_margins_alone():
    first, second = (
        fit_to_perturb(guarded(problem(seed=seed, shape=np.log))).at_mode(50_000, np.array([0]))
        for seed in (1, 2)
    )
    rng, pair = np.random.default_rng(1), Pair(first, second, 0.7)
    accurate, reported = pair.draw(rng)
    for values in accurate, pair.draw_given(reported, rng):
        assert stats.ks_2samp(values[:, 0], first.draw(rng)[:, 0]).statistic < 0.015
        spearman = stats.spearmanr(values[:, 0], reported[:, 0]).statistic
        assert spearman == pytest.approx(6 / np.pi * np.arcsin(0.35), abs=0.015)


@pytest.mark.parametrize("seed", range(30))
def test_blurring_keeps_the_total_and_leaves_no_lone_extreme(seed):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(0, 1.5, rng.integers(10, 60)).round(rng.choice([0, 1, 5]))
    values[0] = 1000
    found = blurred(values, np.ones(len(values)))
    assert found.max() <= np.sort(values)[-5:].mean() + 1
    if (values == values.round()).all():
        assert (found.sum(), list(found)) == (values.sum(), list(found.round()))
    else:
        assert np.unique(found, return_counts=True)[1].min() >= 5
        assert found.mean() == pytest.approx(values.mean(), rel=0.02)


def test_four_donors_who_share_a_combination_lose_their_covariates():
    rng = np.random.default_rng(1)
    first = rng.random(400) < 0.5
    second = first ^ (np.arange(400) < 4)
    matrix = np.column_stack([np.ones(400), first, second ^ (~first & (np.arange(400) < 4))])
    lone = matrix[:, 1] != matrix[:, 2]
    assert 0 < lone.sum() <= 4
    assert ((without_lone_rows(matrix, np.ones(400)) != matrix).any(axis=1) == lone).all()


def test_one_huge_weight_is_trimmed_and_ordinary_ones_are_not():
    plain = problem()
    weights = plain.donors.sample.weights
    assert guarded(plain).donors.sample.weights == pytest.approx(weights)
    heavy = replace(plain.donors, sample=Sample.of(300, np.append(1e4, weights[1:])).normalised())
    assert guarded(replace(plain, donors=heavy)).donors.sample.weights[0] < 6


def test_balancing_reaches_the_target_as_post_stratification_would():
    level = (np.arange(5000) < 1000) * 1.0
    weights = balanced(level[:, None], np.ones(5000), np.array([0.5]))
    assert weights[[0, -1]] == pytest.approx([0.5 / 0.2, 0.5 / 0.8], rel=0.01)


@pytest.mark.parametrize("size", [1, 10])
def test_the_bootstrap_has_the_design_variance_of_a_mean(size):
    rng, clusters = np.random.default_rng(1), np.arange(1000) // size
    values = rng.normal(size=1000) + rng.normal(size=1000)[clusters]
    sample = Sample.of(1000, clusters=clusters if size > 1 else None)
    weights = np.vstack(
        [*bootstrapped(Observations(np.ones((1000, 1)), values, sample), 2000, rng)]
    )
    expected = values.reshape(-1, size).mean(axis=1).var(ddof=1) * size / 1000
    assert (weights @ values / 1000).var() == pytest.approx(expected, rel=0.1)


def test_a_stratified_choice_is_as_likely_to_take_each_candidate():
    rng = np.random.default_rng(1)
    statistic = rng.normal(size=10)
    chosen = np.array([stratified_choice(statistic, 4, rng) for _ in range(5000)])
    assert stats.chisquare(np.bincount(chosen[:, 0])).pvalue > 0.001
