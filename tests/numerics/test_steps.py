import numpy as np
import pytest

from veilstat.numerics.steps import propose

# One size for each way of solving: along the axes, by LAPACK, and across the batch.
SIZES = [2, 30, 200]
WIDTH = 9


def problems(size, lowest):
    """Gradients, and information whose smallest eigenvalue is `lowest`."""
    rng = np.random.default_rng(size)
    axes = np.linalg.qr(rng.normal(size=(size, WIDTH, WIDTH))).Q
    information = (axes * np.linspace(lowest, 50, WIDTH)) @ axes.mT
    return rng.normal(size=(size, WIDTH)), information


def steps(gradient, information, radius):
    each = np.ones(len(gradient))
    with np.errstate(all="ignore"):
        return propose(gradient, information, radius * each, radius, 1e-9 * each)


@pytest.mark.parametrize("size", SIZES)
def test_a_step_that_fits_is_newton_s(size):
    gradient, information = problems(size, 2.0)
    newton = np.linalg.solve(information, gradient[:, :, None])[:, :, 0]
    step, promised, remaining = steps(gradient, information, 100.0)
    assert step == pytest.approx(newton)
    assert promised == pytest.approx(np.vecdot(newton, gradient) / 2)
    assert remaining == pytest.approx(promised)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("lowest", [-5.0, 0.0, 0.01])
def test_any_other_step_keeps_to_the_radius_and_beats_a_step_up_the_slope(size, lowest):
    gradient, information = problems(size, lowest)
    given = gradient.copy(), information.copy()
    step, promised, remaining = steps(gradient, information, 0.3)

    def gain(step):
        return np.vecdot(step, gradient - np.matvec(information, step) / 2)

    uphill = gradient / np.linalg.norm(gradient, axis=1, keepdims=True)
    cauchy = np.max([gain(length * uphill) for length in np.linspace(0, 0.3, 61)], axis=0)
    assert np.linalg.norm(step, axis=1).max() <= 0.3 * 1.02
    assert promised == pytest.approx(gain(step))
    assert (promised > 0.5 * cauchy).all()
    assert (remaining > 1e-9).all()
    assert np.array_equal(gradient, given[0])
    assert np.array_equal(information, given[1])


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(("lowest", "is_top"), [(1.0, True), (0.0, True), (-1.0, False)])
def test_a_level_point_is_a_top_unless_an_axis_curves_up(size, lowest, is_top):
    gradient, information = problems(size, lowest)
    remaining = steps(0 * gradient, information, 1.0).remaining
    assert ((remaining <= 1e-9) == is_top).all()
