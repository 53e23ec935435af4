import numpy as np
import pytest
from scipy.special import expit, log_expit, logit

from veilstat.numerics.newton import maximise


def binomial(yes, no):
    """One logit for each member."""
    yes, no = np.array(yes, dtype=float), np.array(no, dtype=float)

    def objective(parameters, members):
        x, a, b = parameters[:, 0], yes[members], no[members]
        value = a * log_expit(x) + b * log_expit(-x)
        gradient = a * expit(-x) - b * expit(x)
        return value, gradient[:, None], ((a + b) * expit(x) * expit(-x))[:, None, None]

    return objective


def rosenbrock(parameters, members):
    x, y = parameters.T
    gradient = np.stack([2 * (1 - x) + 400 * x * (y - x**2), -200 * (y - x**2)], axis=1)
    information = np.array([[2 - 400 * y + 1200 * x**2, -400 * x], [-400 * x, 200 + 0 * x]])
    return -((1 - x) ** 2) - 100 * (y - x**2) ** 2, gradient, information.transpose(2, 0, 1)


def two_hills(parameters, members):
    """Maxima at x = ±1 and a saddle at the origin."""
    x, y = parameters.T
    information = np.array([[12 * x**2 - 4, 0 * x], [0 * x, 2 + 0 * x]]).transpose(2, 0, 1)
    return -((x**2 - 1) ** 2) - y**2, np.stack([4 * x * (1 - x**2), -2 * y], axis=1), information


def test_each_member_reaches_its_own_closed_form_maximum():
    found = maximise(binomial([3, 50, 999], [7, 50, 1]), np.zeros((3, 1)))
    assert found.converged.all()
    assert found.parameters[:, 0] == pytest.approx(logit([0.3, 0.5, 0.999]), abs=1e-4)
    assert found.information[:2, 0, 0] == pytest.approx([2.1, 25], rel=1e-4)


def test_finished_members_are_not_evaluated_again():
    seen = []

    def watched(parameters, members):
        seen.extend(members)
        return binomial([50, 999], [50, 1])(parameters, members)

    found = maximise(watched, np.zeros((2, 1)))
    assert np.bincount(seen).tolist() == found.evaluations.tolist()
    assert found.evaluations[0] == 1


def test_a_curved_valley_is_followed_from_any_start():
    found = maximise(rosenbrock, np.random.default_rng(1).normal(0, 2, (200, 2)))
    assert found.converged.all()
    assert found.parameters == pytest.approx(1, abs=1e-3)


def test_a_saddle_is_left():
    found = maximise(two_hills, np.zeros((1, 2)))
    assert found.converged.all()
    assert np.abs(found.parameters[0]) == pytest.approx([1, 0], abs=1e-4)


def test_a_maximum_at_infinity_converges_to_its_value():
    found = maximise(binomial([0], [40]), np.zeros((1, 1)))
    assert found.converged.all()
    assert found.value[0] == pytest.approx(0, abs=1e-8)


def test_singular_information_leaves_the_flat_direction_alone():
    def only_the_sum(parameters, members):
        miss = parameters.sum(axis=1) - 3
        return -(miss**2) / 2, -miss[:, None] * np.ones(2), np.ones((len(miss), 2, 2))

    found = maximise(only_the_sum, np.zeros((1, 2)))
    assert found.converged.all()
    assert found.parameters[0] == pytest.approx([1.5, 1.5], abs=1e-3)


def test_forbidden_points_are_stepped_back_from_and_a_forbidden_start_fails():
    def gamma(parameters, members):
        x = parameters[:, 0]
        return np.log(x) - 10 * x, (1 / x - 10)[:, None], (1 / x**2)[:, None, None]

    found = maximise(gamma, np.array([[0.9], [-1.0]]))
    assert found.converged.tolist() == [True, False]
    assert found.best().parameters[0, 0] == pytest.approx(0.1, abs=1e-5)


@pytest.mark.parametrize("slope", [1.0, -1.0], ids=["no maximum", "wrong gradient"])
def test_failure_is_not_called_convergence(slope):
    def line(parameters, members):
        return parameters[:, 0], np.full_like(parameters, slope), np.zeros((len(members), 1, 1))

    assert not maximise(line, np.zeros((1, 1))).converged.any()


def test_no_step_is_longer_than_the_cap():
    found = maximise(binomial([999], [1]), np.zeros((1, 1)), max_step=0.25, max_iterations=4)
    assert found.parameters[0, 0] == pytest.approx(1)
    assert not found.converged.any()


def unequal_hills(x, members):
    """With tops of about 0.5 at -1 and 1.5 at 1."""
    value = 1 + x / 2 - 2 * (x**2 - 1) ** 2
    return value[:, 0], 0.5 - 8 * x * (x**2 - 1), (24 * x**2 - 8)[:, :, None]


def test_in_a_race_only_the_member_on_the_lower_hill_gives_up():
    starts = np.array([[-2.0], [2.0]])
    alone = maximise(unequal_hills, starts)
    raced = maximise(unequal_hills, starts, needed=lambda members, _: np.ones(len(members)))
    assert raced.converged.tolist() == [False, True]
    assert raced.value[1] == alone.value[1]
    assert raced.evaluations[0] < alone.evaluations[0]


def test_a_long_gentle_slope_is_walked_in_ever_longer_steps():
    def gentle(x, members):
        value = -np.exp(-x / 1000)
        return value[:, 0], -value / 1000, -value[:, :, None] / 1000**2

    assert not maximise(gentle, np.zeros((1, 1))).converged[0]
    found = maximise(gentle, np.zeros((1, 1)), longest_step=5000)
    assert found.converged[0]
    assert found.value[0] > -1e-5
