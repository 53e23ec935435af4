"""Every analytic derivative against central differences."""

from functools import partial

import numpy as np
import pytest

from tests.oracles import regression as cases
from veilstat.analyses.regression.reading import read
from veilstat.numerics.arrays import Categorical
from veilstat.numerics.model_matrix import learn_coding
from veilstat.numerics.scaling import orthonormalise
from veilstat.randomized.regression.effects import means_of
from veilstat.randomized.regression.matrices import Coded, Matrix, Raw
from veilstat.randomized.regression.models import build_linear_model, build_model
from veilstat.tables.packed import pack_columns
from veilstat.tables.table import Table
from veilstat_schemas.regression import RegressionRequest

CURVED = ["male", "x", {"column": "x", "power": 2}, "group", {"interaction": ["x", "group"]}]
LIE_DETECTOR = {"type": "lie_detector", "group": "group", "p_sensitive": {"a": 0.2, "b": 0.8}}
MODELS = {
    "logit": (cases.binary, {}),
    "probit": (cases.binary, {"link": "probit"}),
    "cloglog": (cases.binary, {"link": "cloglog"}),
    "without_main_effects": (cases.binary, {"predictors": ["male", *CURVED[2::2]]}),
    "least_squares": (cases.multinomial, {"estimator": "linear"}),
    "one_sayers": (cases.one_sayers, {}),
    "multinomial": (cases.multinomial, {"self_protection": "basic"}),
    "basic": (partial(cases.self_protection, questions=3), {}),
    "multiple": (
        partial(cases.self_protection, questions=3),
        {"self_protection": "multiple_parameter"},
    ),
    "intercept": (cases.random_intercept, {"link": "probit"}),
    "intercept_protection": (partial(cases.random_intercept, protection=True), {}),
    "intercept_honesty": (
        cases.random_intercept,
        {"design": LIE_DETECTOR, "noncompliance_predictors": ["male"]},
    ),
    "linear": (cases.outcome, {"predictors": [*CURVED, {"interaction": ["answer", "x"]}]}),
    "logistic_honesty": (partial(cases.outcome, family="logistic"), {"design": LIE_DETECTOR}),
}


@pytest.fixture(params=MODELS)
def point(request):
    """A weighted model of each kind, and parameters with nothing special about them."""
    rng = np.random.default_rng(3)
    simulate, changes = MODELS[request.param]
    case = simulate(rng, 60)
    columns = case.columns | {"group": rng.choice(["a", "b"], 60), "w": rng.uniform(1, 3, 60)}
    fields = {"data": {"dataset_id": "d"}, "response": "answer", "design": cases.FORCED}
    fields |= case.fields | {"predictors": CURVED, "weights": "w", "at": []} | changes
    asked = RegressionRequest(**fields)
    model = (build_linear_model if asked.estimator == "linear" else build_model)(
        read(asked, Table(asked.inputs()[0], pack_columns(columns).columns)).problem
    )
    return model, model.start + 0.2 * rng.normal(size=len(model.start))


def differences(function, parameters):
    steps = 1e-5 * np.eye(len(parameters))
    return np.array([function(parameters + h) - function(parameters - h) for h in steps]).T / 2e-5


def test_the_likelihood(point):
    model, parameters = point
    likelihood = model.likelihood
    value, gradient, information = likelihood(np.array([model.start, parameters]), np.arange(2))
    assert value[1] == pytest.approx(likelihood.values(parameters[None])[0])
    slope = differences(lambda p: likelihood.values(p[None])[0], parameters)
    assert gradient[1] == pytest.approx(slope, abs=1e-6)
    bend = differences(lambda p: likelihood(p[None], np.arange(1))[1][0], parameters)
    assert information[1] == pytest.approx(-bend, abs=1e-6)
    assert model.problem.weights @ likelihood.scores(parameters) == pytest.approx(gradient[1])


def test_the_means_of_predictions(point):
    model, parameters = point
    settings = [{"x": -1.0, "group": "b"}, {"male": 1.0}]
    for target in model.targets:
        means, _ = means_of(model, target, settings)
        values, gradients = means.at(parameters)
        numeric = differences(lambda p, means=means: means.at(p)[0], parameters)
        assert gradients == pytest.approx(numeric, abs=1e-5)
        each, slopes, hessians = means(
            np.tile(parameters, (len(values), 1)), np.arange(len(values))
        )
        assert each == pytest.approx(values, abs=1e-6)
        assert slopes == pytest.approx(gradients, abs=1e-5)
        bends = differences(lambda p, means=means: means.at(p)[1], parameters)
        assert hessians == pytest.approx(bends.transpose(1, 0, 2), abs=1e-4)


@pytest.mark.parametrize("batch", [1, 20])
@pytest.mark.parametrize("levels", [3, 25])
def test_every_way_to_multiply_a_matrix_gives_the_plain_products(levels, batch):
    rng = np.random.default_rng(4)
    variables = {
        name: Categorical(rng.integers(count, size=900), tuple(map(str, range(count))))
        for name, count in [("a", levels), ("b", 6), ("c", 2)]
    } | {"x": 1e4 + rng.normal(size=900)}
    coding = learn_coding(variables, [("a",), ("x",), ("b",), ("x", "x"), ("c",), ("b", "c")])
    raw = Raw(coding, coding.matrix(variables))
    whole = raw.scaled(orthonormalise(coding, raw.values))
    assert isinstance(whole, Coded) == (levels == 25)
    for matrix in (whole, whole[100:400], whole[::3]):
        values = matrix.values
        weights, other = rng.normal(size=(2, batch, len(values))), Matrix(values[:, :2])
        coefficients, out = rng.normal(size=(batch, values.shape[1])), np.empty_like(weights[0])
        matrix.predict(coefficients, out)
        np.testing.assert_allclose(out, coefficients @ values.T, atol=1e-5)
        np.testing.assert_allclose(matrix.sums(weights), weights @ values, atol=1e-5)
        for left, right in [(matrix, matrix), (matrix, other), (other, matrix)]:
            expected = left.values.T @ (weights[..., None] * right.values)
            np.testing.assert_allclose(left.products(weights, right), expected, atol=1e-5)
