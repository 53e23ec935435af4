import numpy as np
import pytest

from veilstat.imputation.counts.adjustments import each_calibrated, sandwich, widened
from veilstat.imputation.counts.checks import predictive_checks
from veilstat.imputation.counts.margins import margin_of
from veilstat.imputation.counts.models import DIFFUSE, Priors, Specification, fit_count_model
from veilstat.imputation.counts.prior_scale import to_prior_scale
from veilstat.imputation.histogram import bin_shares, bin_starts
from veilstat.imputation.likelihoods import Poisson
from veilstat.imputation.observations import Observations
from veilstat.numerics.arrays import Categorical
from veilstat.numerics.model_matrix import learn_coding
from veilstat.survey.sample import Sample

PLAIN = np.array([1.5, 0.4, -0.2])
HURDLE = np.array([1.5, 0.4, -0.2, 0.0, 0.8])


def simulated(rows, parameters, seed=1):
    """Drawn with numpy alone: a hurdle's positive counts by rejection."""
    rng = np.random.default_rng(seed)
    matrix = np.column_stack([np.ones(rows), rng.normal(size=rows)])
    rate, size = np.exp(matrix @ parameters[:2]), np.exp(parameters[2])
    tries = rng.negative_binomial(size, size / (size + rate), (40, rows))
    counts = tries[0]
    if len(parameters) > 3:
        counts = tries[(tries > 0).argmax(axis=0), np.arange(rows)]
        counts *= rng.logistic(size=rows) < matrix @ parameters[3:]
    return Observations(matrix, counts * 1.0, Sample.of(rows))


def fit(data, **settings):
    return fit_count_model(data, Specification(**settings), np.random.default_rng(1))


@pytest.mark.parametrize(
    ("truth", "family"), [(PLAIN, "negative_binomial"), (HURDLE, "hurdle_negative_binomial")]
)
def test_auto_finds_the_true_family_and_its_parameters(truth, family):
    model = fit(simulated(2000, truth))
    draws = model.chains.reshape(-1, len(truth))
    assert model.family == family
    assert (np.abs(draws.mean(axis=0) - truth) < 3.5 * draws.std(axis=0)).all()


def test_a_weight_counts_like_repeated_rows():
    data = simulated(300, HURDLE)
    times = np.random.default_rng(2).integers(1, 4, 300)
    weighted = Observations(data.matrix, data.values, Sample.of(300, times * 1.0))
    rows = np.repeat(np.arange(300), times)
    repeated = Observations(data.matrix[rows], data.values[rows], Sample.of(len(rows)))
    modes = [fit(each, family="hurdle_negative_binomial").mode for each in (weighted, repeated)]
    assert modes[0] == pytest.approx(modes[1], abs=1e-5)


def test_a_tight_prior_holds_the_coefficients():
    priors = Priors(intercept_mean=3, intercept_sd=0.001, coefficient_sd=0.001)
    assert fit(simulated(50, PLAIN), priors=priors).mode[:2] == pytest.approx([3, 0], abs=0.001)


def test_widening_reaches_the_target_and_never_narrows():
    draws = np.random.default_rng(1).normal(size=(4000, 2)) @ np.array([[2, 1], [0, 1.0]])
    root = np.linalg.cholesky(np.cov(draws.T))
    wider, stretch = widened(draws, root @ np.diag([9, 0.25]) @ root.T)
    assert np.cov(wider.T) == pytest.approx(root @ np.diag([9, 1]) @ root.T)
    assert wider.mean(axis=0) == pytest.approx(draws.mean(axis=0))
    assert stretch == pytest.approx(3)


def test_the_sandwich_of_a_log_mean_is_its_clustered_variance():
    rng = np.random.default_rng(1)
    clusters = np.arange(4000) // 10
    counts = rng.poisson(rng.gamma(5, 1, 400)[clusters]) * 1.0
    data = Observations(np.ones((4000, 1)), counts, Sample.of(4000, clusters=clusters))
    posterior = DIFFUSE.on(Poisson(data.patterns, counts, np.ones(4000)))
    expected = counts.reshape(400, 10).mean(axis=1).var(ddof=1) / 400 / counts.mean() ** 2
    assert sandwich([posterior], data)[0, 0] == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("family", ["negative_binomial", "hurdle_negative_binomial"])
def test_calibrated_draws_predict_the_samples_mean(family):
    data = simulated(40, PLAIN)
    means = margin_of(
        family, fit(data, family=family, widen=False).adjusted, data.matrix
    ).mean.mean(axis=1)
    assert np.exp(np.log(means).mean()) == pytest.approx(data.values.mean(), rel=0.02)
    each = each_calibrated(family, fit(data, family=family).adjusted[:50], data)
    assert margin_of(family, each, data.matrix).mean.mean(axis=1) == pytest.approx(
        data.values.mean(), rel=1e-3
    )


def test_predictive_checks_reject_the_poisson_and_keep_the_truth():
    data, rng = simulated(1000, PLAIN), np.random.default_rng(1)
    assert predictive_checks(fit(data, family="poisson"), data, rng).p_values.max() < 0.01
    checks = predictive_checks(fit(data), data, rng)
    assert checks.p_values.min() > 0.05
    assert checks.observed[:2] == pytest.approx([(data.values == 0).mean(), data.values.std()])


@pytest.mark.parametrize(
    "terms", [[("year",), ("g",), ("year", "g")], [("year", "g")], [("rare",)]]
)
def test_the_prior_scale_keeps_the_model_and_gives_no_row_a_huge_prior(terms):
    rng = np.random.default_rng(1)
    rare = np.arange(1000) < 4
    variables = {
        "year": rng.uniform(1940, 2000, 1000),
        "g": Categorical(rare.astype(int), ("common", "rare")),
        "rare": rare * 7.0,
    }
    coding = learn_coding(variables, terms)
    raw, working = coding.matrix(variables), coding.matrix(variables)
    scaling, coefficients = to_prior_scale(working, coding), rng.normal(size=raw.shape[1])
    assert raw @ scaling.coefficients(coefficients) == pytest.approx(working @ coefficients)
    assert np.abs(working).max() < 2


def test_no_bin_shows_fewer_than_five_respondents():
    counts = np.array([0] * 6 + [1] * 2 + [2] * 7 + [9] * 3 + [40, 41, 2000])
    starts = bin_starts(counts, is_count=True)
    assert starts.tolist() == [0, 1, 3]
    assert bin_shares(counts[None], np.ones(21), starts) * 21 == pytest.approx([6, 9, 6])
