import numpy as np
import pytest
from scipy import stats

from veilstat.imputation.counts.models import Priors
from veilstat.imputation.counts.negative_binomial import NegativeBinomial
from veilstat.imputation.likelihoods import Logistic, Poisson
from veilstat.imputation.patterns import Patterns

KINDS = ["poisson", "logistic", "negative_binomial", "truncated"]


def case(kind, rows=60):
    """A likelihood, parameters, and each row's log-likelihood from scipy.stats."""
    rng = np.random.default_rng(1)
    matrix = np.column_stack([np.ones(rows), rng.integers(-2, 3, rows), rng.random(rows) < 0.3])
    counts, weights = rng.negative_binomial(1, 0.2, rows) * 1.0, rng.uniform(0.5, 2, rows)
    counts[:4] = 32, 33, 70, 150
    patterns, parameters = Patterns.of(matrix), np.array([1.1, 0.2, -0.4, 0.3])
    if kind == "poisson":
        return (
            Poisson(patterns, counts, weights),
            parameters[:3],
            lambda at: stats.poisson.logpmf(counts, np.exp(matrix @ at)),
        )
    if kind == "logistic":
        return (
            Logistic(patterns, (counts > 0) * 1.0, weights),
            parameters[:3],
            lambda at: stats.bernoulli.logpmf(counts > 0, stats.logistic.cdf(matrix @ at)),
        )

    def by_row(at):
        size = np.exp(at[-1])
        law = stats.nbinom(size, size / (size + np.exp(matrix @ at[:-1])))
        if kind == "truncated":
            return (law.logpmf(counts) - law.logsf(0)) * (counts > 0)
        return law.logpmf(counts)

    truncated = kind == "truncated"
    weights = weights * (counts > 0) if truncated else weights
    return NegativeBinomial(patterns, counts, weights, truncated=truncated), parameters, by_row


def slopes(function, at):
    steps = 1e-5 * np.eye(len(at))
    return np.array([(function(at + step) - function(at - step)) / 2e-5 for step in steps]).T


@pytest.mark.parametrize("kind", KINDS)
def test_values_match_scipy_up_to_a_constant(kind):
    likelihood, at, by_row = case(kind)
    points = at + np.random.default_rng(2).normal(0, 0.5, (3000, len(at)))
    difference = likelihood.values(points)[::100] - [
        by_row(point) @ likelihood.weights for point in points[::100]
    ]
    assert np.ptp(difference) < 1e-8


@pytest.mark.parametrize("kind", KINDS)
def test_derivatives_match_differences(kind):
    likelihood, at, by_row = case(kind)
    scores = slopes(by_row, at)
    assert likelihood.scores(at) == pytest.approx(scores, abs=1e-7)
    assert likelihood.gradients(at[None])[0] == pytest.approx(likelihood.weights @ scores)
    curvature = slopes(lambda point: likelihood.gradients(point[None])[0], at)
    value, gradient, information = likelihood.derivatives(at[None])
    assert value == pytest.approx(likelihood.values(at[None]), rel=1e-12)
    assert gradient == pytest.approx(likelihood.gradients(at[None]))
    assert information[0] == pytest.approx(-curvature, rel=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_modes_in_a_batch_are_those_found_alone(kind):
    whole = case(kind)[0]
    options = {"truncated": True} if kind == "truncated" else {}
    others = [
        type(whole)(whole.patterns, whole.outcome, whole.weights * factors, **options)
        for factors in np.random.default_rng(5).gamma(2, size=(4, 60))
    ]
    for mode, other in zip(Priors().on(whole).modes_of(others), others, strict=True):
        alone = Priors().on(other).mode
        assert mode.parameters == pytest.approx(alone.parameters, abs=1e-4)
        assert mode.covariance == pytest.approx(alone.covariance, abs=1e-4)


def test_a_huge_size_gives_the_poisson():
    binomial, at, _ = case("negative_binomial")
    poisson = Poisson(binomial.patterns, binomial.outcome, binomial.weights)
    limit = binomial.values(np.array([[*at[:3], 25.0], [*at[:3], 35.0]]))
    assert limit == pytest.approx(poisson.values(at[None, :3])[0], abs=1e-6)


def test_blocks_of_patterns_add_up():
    rng = np.random.default_rng(3)
    matrix = np.column_stack([np.ones(2500), rng.normal(size=2500)])
    counts, points = rng.poisson(3, 2500) * 1.0, rng.normal(0, 0.3, (70, 2))
    linear = points @ matrix.T
    values = Poisson(Patterns.of(matrix), counts, np.ones(2500)).values(points)
    assert values == pytest.approx(linear @ counts - np.exp(linear).sum(axis=1))


def test_patterns_are_the_distinct_rows_however_many_columns():
    matrix = np.tile(np.random.default_rng(4).integers(0, 9, (50, 40)) * 1.0, (3, 1))
    matrix[:, 0] = 1
    patterns = Patterns.of(matrix)
    assert len(patterns.matrix) == 50
    assert (patterns.rows == matrix).all()
