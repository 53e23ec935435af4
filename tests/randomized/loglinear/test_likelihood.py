import itertools

import numpy as np
import pytest

from tests.oracles.loglinear import PlainModel, survey, tally
from veilstat.randomized.designs import RATES, Nuisance, Transitions
from veilstat.randomized.loglinear import quantities
from veilstat.randomized.loglinear.layout import SKIPPED, Layout
from veilstat.randomized.loglinear.likelihood import TableEvaluator
from veilstat.randomized.model import ANY, Model, interactions

PROTECTIONS = ["none", "basic", "two_parameter", "multiple_parameter"]


def random_design(rng, groups, answers, classes, nuisance=False):
    low, high = rng.dirichlet(np.ones(answers), (2, groups, classes)).transpose(0, 1, 3, 2)
    return Transitions(
        low, answers - 1, Nuisance(RATES["honesty"], high - low) if nuisance else None
    )


def awkward(rng, extra):
    """Groups, categories, a rate to estimate, structural zeros and skipped questions at once."""
    shapes = [(2, 2, 2, True), (1, 3, 3), (3, 4, 2), *[(1, 2, 2)] * extra]
    designs = [random_design(rng, *shape) for shape in shapes]
    zeros = [[0, 2, *[ANY] * (1 + extra)]]
    model = Model(designs, interactions(len(designs), 2), "multiple_parameter", zeros)
    groups = [rng.integers(design.groups, size=300) for design in designs]
    answers = [rng.integers(design.answers, size=300) for design in designs]
    for column in answers[1:]:
        column[rng.random(300) < 0.1] = SKIPPED
    for column, design in zip(answers, designs, strict=True):
        column[:20] = design.evasive_answer
    layout, rows = Layout.of(groups, answers)
    return TableEvaluator(model, layout), np.bincount(rows).astype(float)


def check_derivatives(function, point):
    """Against central differences. `function` gives values, gradients and Hessians of a batch."""
    shifts = 1e-5 * np.eye(len(point))
    (up, up_slope, _), (down, down_slope, _) = function(point + shifts), function(point - shifts)
    _, gradient, hessian = function(point[None])
    assert gradient[0] == pytest.approx((up - down) / 2e-5, rel=1e-5, abs=1e-6)
    assert hessian[0] == pytest.approx((up_slope - down_slope) / 2e-5, rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("protection", PROTECTIONS)
@pytest.mark.parametrize(("questions", "order"), [(1, 1), (4, 2), (5, 3), (9, 2)])
def test_the_kernel_is_that_of_the_full_matrices(questions, order, protection):
    rng = np.random.default_rng(questions)
    plain = PlainModel(questions, order=order, self_protection=protection)
    counts, point = tally(survey(questions, 500, rng)), rng.normal(0, 0.3, plain.size)
    designs = [Transitions(plain.design[None], 0)] * questions
    likelihood = TableEvaluator(Model(designs, interactions(questions, order), protection))
    value, gradient, _ = likelihood.objective(counts[None])(point[None], np.array([0]))
    loss, slope = plain.loss(point, counts)
    assert value[0] == pytest.approx(-loss)
    assert gradient[0] == pytest.approx(-slope, abs=1e-8)


@pytest.mark.parametrize("extra", [0, 5], ids=["whole", "split in two"])
def test_answer_probabilities_are_sums_over_every_true_state(extra):
    rng = np.random.default_rng(1)
    likelihood, _ = awkward(rng, extra)
    model, layout = likelihood.model, likelihood.layout
    point = rng.normal(0, 0.4, (1, model.size))
    true, rates = likelihood.true_probabilities(point)[0], likelihood.protection_rates(point)[0]
    states = np.array(list(itertools.product(*map(range, model.states)))).T
    theta = rates[(states[0] > 1) + np.count_nonzero(states[1:], axis=0)]
    for row, found in enumerate(likelihood.answer_probabilities(point)[0]):
        following, evasive = np.ones(model.cells), True
        for question, answer in enumerate(layout.answers[row]):
            if answer != SKIPPED:
                group = layout.groups[layout.subsample[row], question]
                following *= model.transitions(question)[group, answer, states[question]]
                evasive &= answer == model.designs[question].evasive_answer
        assert found == pytest.approx(true @ ((1 - theta) * following + theta * evasive))
    assert not true[(states[0] < 2) & (states[1] == 2)].any()


@pytest.mark.parametrize("added", [(), (0.7,), (0.7, np.array([7]))], ids=str)
@pytest.mark.parametrize("table", ["small", "whole", "split in two"])
def test_the_derivatives_are_right(table, added):
    rng = np.random.default_rng(2)
    likelihood, counts = awkward(rng, 4 * (table == "split in two"))
    if table == "small":
        designs = [random_design(rng, 1, 2, 2) for _ in range(3)]
        likelihood, counts = TableEvaluator(Model(designs, [(0, 1)], "two_parameter")), counts[:8]
    objective = likelihood.objective(counts[None], *added)

    def function(points):
        value, gradient, information = objective(points, np.zeros(len(points), dtype=int))
        return value, gradient, -information

    check_derivatives(function, rng.normal(0, 0.3, likelihood.model.size))


def test_the_scores_add_up_to_the_gradient():
    rng = np.random.default_rng(3)
    likelihood, counts = awkward(rng, 1)
    point = rng.normal(0, 0.3, (1, likelihood.model.size))
    gradient = likelihood.objective(counts[None])(point, np.array([0]))[1]
    assert likelihood.scores(point) @ counts == pytest.approx(gradient)


def test_each_kind_of_quantity_has_the_right_derivatives():
    rng = np.random.default_rng(4)
    model = (likelihood := awkward(rng, 1)[0]).model
    kinds = [quantities.prevalences, quantities.protection_rates, quantities.design_rates]
    wanted = [each for kind in [*kinds, quantities.odds_ratios] for each in kind(model)]
    shares = quantities.Shares(likelihood, [*wanted, quantities.at_least_one(model)])
    point = rng.normal(0, 0.3, model.size)
    for which in range(shares.count):
        check_derivatives(lambda points, w=which: shares(points, np.full(len(points), w)), point)
    mean = quantities.Shares(likelihood, quantities.mean_protection(model))
    check_derivatives(lambda points: mean(points, np.zeros(len(points), int)), point)
    each = shares(np.tile(point, (shares.count, 1)), np.arange(shares.count))[0]
    assert shares.values(point[None])[0] == pytest.approx(each)


def test_a_completed_layout_keeps_each_row_and_sums_to_one_in_each_subsample():
    likelihood, _ = awkward(np.random.default_rng(5), 0)
    designs, layout = likelihood.model.designs, likelihood.layout
    complete, places = Layout.complete(designs, layout.groups), layout.places(designs)
    point = np.full((1, likelihood.model.size), 0.2)
    probabilities = TableEvaluator(likelihood.model, complete).answer_probabilities(point)
    assert probabilities[:, places] == pytest.approx(likelihood.answer_probabilities(point))
    assert complete.sizes(probabilities) == pytest.approx(1)
