import numpy as np
import pandas as pd
import pytest

from tests.shared import reference, shared
from veilstat.imputation.estimators import Regression
from veilstat.imputation.patterns import Patterns
from veilstat.imputation.utility import distinguishability, interval_overlap
from veilstat.numerics.scaling import standardise
from veilstat.survey.sample import Sample


@pytest.fixture
def fixed_sets():
    rows = pd.read_csv(shared("data/fixed_sets.csv"))
    levels = [rows.marital == level for level in ("widowed", "divsep", "never")]
    matrix = np.column_stack([np.ones(len(rows)), rows.age, rows.educ, *levels])
    return matrix, rows.partners.to_numpy(float), rows.filter(like="syn").to_numpy().T


def test_regressions_and_their_overlap_match_mice_and_synthpop(fixed_sets):
    matrix, counts, copies = fixed_sets
    scaling = standardise(matrix)
    regression = Regression("linear", Patterns.of(matrix), scaling, Sample.of(len(matrix)), False)
    fits, expected = regression.fit(copies), reference("imputation/pooling")["regression"]
    assert fits.values == pytest.approx(np.array(expected["estimates"]))
    assert fits.variances == pytest.approx(np.array(expected["variances"]))

    real, pooled = regression.fit(counts[None]).real(), fits.pooled("reiter_2003")
    synthpop = reference("imputation/synthpop")
    assert pooled.se == pytest.approx(synthpop["partial_se"])
    for se, name in [
        (real.se, "ci_overlap_default_original_se_for_both"),
        (pooled.se, "ci_overlap_with_reiter2003_se_normal_quantile"),
    ]:
        overlap = interval_overlap(real.estimate, real.se, pooled.estimate, se, 0.95)
        assert overlap == pytest.approx(synthpop[name])


def test_pmse_matches_synthpop(fixed_sets):
    expected = reference("imputation/synthpop")["utility_gen_logit"][1]
    found = distinguishability(*fixed_sets)
    assert found.pmse == pytest.approx(expected["pMSE"], rel=1e-4)
    assert found.specks == pytest.approx(expected["SPECKS"])


def test_overlap_of_equal_nested_and_distant_intervals():
    overlap = interval_overlap(
        np.zeros(3), np.ones(3), np.array([0, 0, 7.84]), np.array([1, 2, 1]), 0.95
    )
    assert overlap == pytest.approx([1, 0.75, -1], abs=1e-3)


def test_the_pmse_ratio_is_near_one_for_the_true_model_and_large_for_a_wrong_one():
    rng = np.random.default_rng(1)
    matrix = np.column_stack([np.ones(400), rng.normal(size=(400, 2))])
    rate = np.exp(1 + 0.4 * matrix[:, 1])
    ratios = [
        distinguishability(matrix, rng.poisson(rate), rng.poisson(rate)[None]).ratio
        for _ in range(60)
    ]
    assert np.mean(ratios) == pytest.approx(1, abs=0.3)
    shuffled = rng.permutation(rng.poisson(rate))[None]
    assert distinguishability(matrix, rng.poisson(rate), shuffled).ratio[0] > 10
