import numpy as np
import pytest

from veilstat.imputation.comparability import compare_surveys
from veilstat.numerics.scaling import standardise
from veilstat.survey.sample import Sample


def compare(covariates, main, validation, *, complex_design=False):
    matrix = np.column_stack([np.ones(len(covariates)), covariates])
    scaling = standardise(matrix)
    return compare_surveys(matrix, scaling, main, validation, complex_design=complex_design)


def test_one_binary_covariate_gives_the_tests_of_its_table():
    table = np.array([[60, 40], [10, 30]])
    covariate = np.repeat([0.0, 1, 0, 1], table.ravel())
    found = compare(covariate, Sample.of(100), Sample.of(40))
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / 140
    assert found.likelihood_ratio.statistic == pytest.approx(
        2 * (table * np.log(table / expected)).sum()
    )
    assert found.decile_test.statistic == pytest.approx(((table - expected) ** 2 / expected).sum())
    assert found.decile_test.df == 1
    slope = found.coefficients.estimate[1], found.coefficients.variance[1]
    assert slope == pytest.approx((np.log(40 * 10 / (60 * 30)), (1 / table).sum()), rel=1e-4)
    assert found.overlap == pytest.approx(0.25 + 0.4)


def test_surveys_that_do_not_meet_have_no_overlap():
    found = compare(np.arange(200.0), Sample.of(120), Sample.of(80))
    assert (found.overlap, found.outside_support_share) == pytest.approx((0, 1))
    assert np.isnan(found.coefficients.estimate).all()
    assert found.likelihood_ratio.p_value < 1e-20


def test_the_corrected_test_keeps_its_size_under_clusters():
    rng, clusters = np.random.default_rng(1), np.arange(400) // 10
    sample = Sample.of(400, rng.lognormal(0, 0.4, 400), clusters=clusters).normalised()
    rejected = []
    for _ in range(100):
        covariates = rng.normal(size=(800, 3)) + np.repeat(rng.normal(size=(80, 3)), 10, axis=0)
        tests = (compare(covariates, sample, sample, complex_design=each) for each in (True, False))
        rejected.append([test.likelihood_ratio.p_value < 0.05 for test in tests])
    corrected, plain = np.mean(rejected, axis=0)
    assert corrected < 0.11 < 0.5 < plain
