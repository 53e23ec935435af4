"""The coefficients' covariance, against formulas and numerical Hessians written out here."""

import numpy as np
import pytest
from scipy.special import expit

from tests.oracles import regression as cases
from tests.oracles.designs import DIRECT
from tests.oracles.regression import regress


def listed(result):
    return [
        *result.coefficients,
        *result.trait_coefficients,
        *result.noncompliance_coefficients,
        *result.associations,
    ]


def inverse_hessian(log_likelihood, result):
    point = np.array([each.estimate for each in listed(result)])
    steps = 1e-3 * np.eye(len(point))

    def second(a, b):
        signs = ((1, 1), (1, -1), (-1, 1), (-1, -1))
        return sum(s * t * log_likelihood(point + s * a + t * b) for s, t in signs) / 4e-6

    return np.linalg.inv([[-second(a, b) for a in steps] for b in steps])


def agrees(result, expected):
    scale = np.sqrt(np.outer(expected.diagonal(), expected.diagonal()))
    return np.abs((result.covariance.matrix - expected) / scale).max() < 1e-3


def test_a_direct_logit_has_the_textbook_matrix_and_its_sandwich():
    columns = cases.survey(np.random.default_rng(1), 1000).columns
    columns["x"] = 40 + 10 * columns["x"]
    matrix = np.column_stack([np.ones(1000), columns["x"], columns["male"]])
    fields = {"design": DIRECT, "predictors": ["x", "male"], "estimator": "maximum_likelihood"}
    result = regress(columns, **fields)
    fitted = expit(matrix @ [each.estimate for each in result.coefficients])
    inverse = np.linalg.inv(matrix.T * fitted * (1 - fitted) @ matrix)
    assert result.covariance.names == ["intercept", "x", "male"]
    assert agrees(result, inverse)

    totals = (matrix.T * (columns["answer"] - fitted)).reshape(3, 50, 20).sum(axis=2)
    sandwich = inverse @ totals @ totals.T @ inverse * 50 / 49
    assert agrees(regress(columns, clusters="cluster", **fields), sandwich)


@pytest.mark.parametrize("predictors", [["x"], []])
def test_a_rate_covaries_with_the_trait_as_the_hessian_says(predictors):
    case = cases.one_sayers(np.random.default_rng(2), 4000)
    result = case.fit(
        predictors=predictors, noncompliance_predictors=[], estimator="maximum_likelihood"
    )
    x, p, answer = (case.columns[name] for name in ("x", "p", "answer"))

    def log_likelihood(point):
        trait = expit(point[0] + (point[1] * x if predictors else 0))
        same = (trait * p + (1 - trait) * (1 - p)) * expit(-point[-1])
        return np.log(np.where(answer, same, 1 - same)).sum()

    assert result.covariance.names == ["intercept", *predictors, "noncompliance: intercept"]
    assert agrees(result, inverse_hessian(log_likelihood, result))


def test_two_questions_without_predictors_have_the_covariance_of_log_counts():
    columns = {"a": [0, 1, 0, 1], "b": [0, 0, 1, 1], "n": np.array([500, 150, 250, 100])}
    result = regress(columns, response=["a", "b"], design=DIRECT, count_column="n")
    contrasts = np.array([[-1, 1, 0, 0], [-1, 0, 1, 0], [1, -1, -1, 1]])
    assert result.covariance.names == ["a: intercept", "b: intercept", "association: a:b"]
    assert agrees(result, contrasts / columns["n"] @ contrasts.T)


def test_replicate_weights_give_the_spread_of_the_refits():
    rng = np.random.default_rng(4)
    weights = {f"w{index}": rng.exponential(size=800) for index in range(8)}
    columns = cases.binary(rng, 800).columns | weights | {"w": np.ones(800)}
    fields = {"predictors": ["x"], "estimator": "maximum_likelihood"}
    refits = [regress(columns, weights=name, **fields).coefficients for name in weights]
    replicates = {"type": "bootstrap", "columns": list(weights), "mse": False}
    result = regress(columns, weights="w", replicate_weights=replicates, **fields)
    assert agrees(result, np.cov([[each.estimate for each in fit] for fit in refits], rowvar=False))


OUTCOME = {"outcome": {"column": "x", "family": "linear"}, "predictors": ["male"], "at": []}


@pytest.mark.parametrize(
    ("make", "rows", "fields"),
    [
        (cases.binary, 80, {"estimator": "penalised"}),
        (cases.binary, 500, {"estimator": "linear"}),
        (cases.binary, 500, {"link": "probit", "predictors": [], "at": []}),
        (cases.binary, 500, OUTCOME),
        (cases.survey, 600, {"estimator": "penalised"}),
        (cases.multinomial, 800, {}),
        (cases.multinomial, 800, {"predictors": []}),
        (cases.self_protection, 800, {"at": []}),
        (cases.random_intercept, 300, {}),
    ],
)
def test_the_diagonal_is_the_squared_standard_errors(make, rows, fields):
    result = make(np.random.default_rng(3), rows).fit(**fields)
    names, matrix = result.covariance.names, np.array(result.covariance.matrix)
    assert len(set(names)) == len(names)
    assert all(name.endswith(each.name) for name, each in zip(names, listed(result), strict=True))
    assert matrix.diagonal() == pytest.approx([each.se**2 for each in listed(result)])
    assert (matrix == matrix.T).all()
    assert np.linalg.eigvalsh(matrix).min() > 0


def test_what_has_no_standard_error_has_no_covariance():
    columns = {"answer": [1, 0, 1, 0], "g": list("aabb"), "n": [400, 600, 3, 37]}
    fields = {"count_column": "n", "estimator": "maximum_likelihood"}
    result = regress(columns, predictors=["g"], **fields)
    variance = pytest.approx(result.coefficients[0].se ** 2)
    assert result.covariance.matrix == [[variance, None], [None, None]]
    assert regress(columns | {"n": [1, 99, 1, 99]}, **fields).covariance is None
