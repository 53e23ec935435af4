import numpy as np
import pytest
from scipy.optimize import brentq, minimize_scalar
from scipy.special import expit, log_expit, xlogy

from veilstat.inference.quantities import Contrasts
from veilstat.numerics.newton import maximise
from veilstat.numerics.profile import critical_value, profile_intervals

CRITICAL = critical_value(0.95)


def binomials(yes, no):
    """Independent logits: `yes` and `no` are (data sets, parameters)."""
    yes, no = np.array(yes, dtype=float), np.array(no, dtype=float)

    def objective(x, members):
        a, b = yes[members], no[members]
        curvature = (a + b) * expit(x) * expit(-x)
        value = (a * log_expit(x) + b * log_expit(-x)).sum(axis=1)
        return value, a * expit(-x) - b * expit(x), curvature[:, :, None] * np.eye(x.shape[1])

    return objective, maximise(objective, np.zeros(yes.shape))


def shares(contrast):
    """The quantity `contrast @ expit(parameters)`."""

    def quantities(x, which):
        slope = contrast * expit(x) * expit(-x)
        hessian = (slope * (1 - 2 * expit(x)))[:, :, None] * np.eye(x.shape[1])
        return expit(x) @ contrast, slope, hessian

    return quantities


def kernel(share, yes, no):
    return xlogy(yes, share) + xlogy(no, 1 - share)


def by_bisection(yes, no, critical=CRITICAL):
    best = yes / (yes + no)

    def miss(share):
        return 2 * (kernel(best, yes, no) - kernel(share, yes, no)) - critical

    return brentq(miss, 1e-12, best) if yes else 0, brentq(miss, best, 1 - 1e-12) if no else 1


def test_the_critical_value_is_the_tabulated_one():
    assert critical_value(0.95) == pytest.approx(3.841459)


def test_many_data_sets_match_bisection():
    yes, no = [1, 5, 300, 19], [30, 5, 9000, 1]
    objective, found = binomials(np.c_[yes], np.c_[no])
    ends = profile_intervals(objective, found, Contrasts(np.eye(1)), 1, CRITICAL)
    expected = [by_bisection(*counts) for counts in zip(yes, no, strict=True)]
    assert expit(np.c_[ends.lower, ends.upper]) == pytest.approx(np.array(expected), abs=2e-5)


def test_each_quantity_may_have_its_own_critical_value():
    objective, found = binomials([[8]], [[30]])
    critical = np.array([0.1, 9.0])
    ends = profile_intervals(objective, found, Contrasts(np.ones((2, 1))), 2, critical)
    expected = [by_bisection(8, 30, value) for value in critical]
    assert expit(np.r_[ends.lower, ends.upper].T) == pytest.approx(np.array(expected), abs=2e-5)


def test_an_estimate_at_infinity_has_one_finite_end():
    objective, found = binomials([[0]], [[25]])
    ends = profile_intervals(objective, found, Contrasts(np.eye(1)), 1, CRITICAL)
    assert ends.lower[0, 0] == -np.inf
    assert expit(ends.upper[0, 0]) == pytest.approx(by_bisection(0, 25)[1], abs=2e-5)


def test_a_share_of_zero_is_profiled_from_a_start_inside():
    objective, found = binomials([[0]], [[25]])
    ends = profile_intervals(
        objective,
        found,
        shares(np.ones(1)),
        1,
        CRITICAL,
        limits=(1e-6, 1 - 1e-6),
        starts=np.full((1, 1, 1), -4.0),
    )
    assert ends.lower[0, 0] == -np.inf
    assert ends.upper[0, 0] == pytest.approx(by_bisection(0, 25)[1], abs=2e-5)


def test_a_curved_function_of_two_parameters_matches_a_nested_search():
    objective, found = binomials([[12, 3]], [[20, 40]])
    ends = profile_intervals(objective, found, shares(np.array([1.0, -1.0])), 1, CRITICAL)
    for difference in (ends.lower[0, 0], ends.upper[0, 0]):
        inner = minimize_scalar(
            lambda second, d=difference: -kernel(second + d, 12, 20) - kernel(second, 3, 40),
            bounds=(1e-9, 1 - difference),
        )
        assert 2 * (found.value[0] + inner.fun) == pytest.approx(CRITICAL, abs=2e-3)


def test_a_parameter_that_the_data_say_nothing_about_is_unbounded():
    objective, found = binomials([[5, 0]], [[5, 0]])
    ends = profile_intervals(objective, found, Contrasts(np.eye(2)), 2, CRITICAL)
    assert np.isfinite([ends.lower[0, 0], ends.upper[0, 0]]).all()
    assert (ends.lower[0, 1], ends.upper[0, 1]) == (-np.inf, np.inf)


def test_a_large_sample_needs_at_most_two_evaluations_an_end():
    objective, found = binomials([[200_000]], [[800_000]])
    rows = []

    def counted(x, members):
        rows.extend(members)
        return objective(x, members)

    ends = profile_intervals(counted, found, Contrasts(np.eye(1)), 1, CRITICAL)
    assert len(rows) <= 4
    assert expit(ends.upper[0, 0]) == pytest.approx(by_bisection(200_000, 800_000)[1], abs=1e-8)


@pytest.mark.parametrize("ceiling", [3.9, 4.5, 8.0])
def test_a_deviance_that_levels_off_just_above_the_critical_value_has_a_finite_end(ceiling):
    def objective(x, members):
        bell = ceiling / 2 * np.exp(-(x**2) / 2)
        return bell[:, 0], -x * bell, ((1 - x**2) * bell)[:, :, None]

    found = maximise(objective, np.zeros((1, 1)))
    ends = profile_intervals(objective, found, Contrasts(np.eye(1)), 1, CRITICAL)
    deviance = ceiling * (1 - np.exp(-(ends.upper[0, 0] ** 2) / 2))
    assert deviance == pytest.approx(CRITICAL, abs=0.03)
