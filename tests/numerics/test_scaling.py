"""Least squares on the raw matrix is the independent check of the way back."""

import numpy as np
import pytest

from veilstat.errors import InputError
from veilstat.numerics.arrays import Categorical
from veilstat.numerics.model_matrix import learn_coding
from veilstat.numerics.scaling import (
    Dependency,
    find_dependencies,
    orthonormalise,
    require_full_rank,
    standardise,
)

rng = np.random.default_rng(1)
ROWS = 9000
VARIABLES = {
    "a": rng.normal(50, 10, ROWS),
    "b": rng.normal(0, 0.01, ROWS),
    "group": Categorical(rng.integers(0, 3, ROWS), ("x", "y", "z")),
    "constant": np.full(ROWS, 0.1),
}
VARIABLES["sum"] = 3 + VARIABLES["a"] + 100 * VARIABLES["b"]


def build(*names, variables=VARIABLES):
    coding = learn_coding(variables, [tuple(name.split(":")) for name in names])
    return coding, coding.matrix(variables)


@pytest.mark.parametrize("rescale", [orthonormalise, lambda c, m: standardise(m, c.indicators)])
def test_coefficients_and_covariances_map_back(rescale):
    coding, raw = build("a", "b", "group", "a:group")
    working = raw.copy()
    scaling = rescale(coding, working)
    outcome = np.random.default_rng(2).normal(size=ROWS)
    fitted = np.linalg.lstsq(working, outcome)[0]
    assert scaling.coefficients(fitted) == pytest.approx(np.linalg.lstsq(raw, outcome)[0])
    covariance = scaling.covariance(np.linalg.inv(working.T @ working))
    assert covariance == pytest.approx(np.linalg.inv(raw.T @ raw))
    assert scaling.apply(raw) == pytest.approx(working)


def test_standardising_can_leave_indicators_alone():
    coding, matrix = build("a", "group", "constant")
    standardise(matrix, coding.indicators)
    assert (matrix[:, 1].mean(), matrix[:, 1].std()) == pytest.approx((0, 1))
    assert set(matrix[:, 2]) == {0, 1}
    assert not matrix[:, 4].any()


def test_the_orthonormal_matrix_ignores_a_large_shift_under_a_square():
    near, far = build("a", "a:a"), build("a", "a:a", variables={"a": VARIABLES["a"] + 1e6})
    orthonormalise(*near)
    orthonormalise(*far)
    assert np.abs(far[1] - near[1]).max() < 1e-4


def test_constant_and_collinear_columns_are_found():
    _, matrix = build("a", "constant", "b", "group", "sum")
    assert find_dependencies(matrix) == [Dependency(2, ()), Dependency(6, (1, 3))]
    assert [each.column for each in find_dependencies(build("a", "b")[1][:2])] == [2]


def test_errors_name_the_predictors():
    with pytest.raises(InputError, match="`sum` is collinear with `a`, `b`"):
        require_full_rank(*build("a", "group", "b", "sum"))
    with pytest.raises(InputError, match=r"`constant`.* does not vary"):
        orthonormalise(*build("a", "constant"))
