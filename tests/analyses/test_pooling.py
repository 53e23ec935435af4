import numpy as np
import pytest
from pydantic import ValidationError
from scipy import stats

import veilstat
from tests.shared import reference
from veilstat.imputation.pooling import reiter_2008, rubin
from veilstat.imputation.wald import wald_test
from veilstat_schemas.pooling import PoolingRequest

NESTED = {"rule": "reiter_2008", "variances": [0.5] * 6, "nests": [1, 2, 3, 1, 2, 3]}


def pool(**request):
    return veilstat.run(PoolingRequest(**request))


def test_single_quantities_match_mice():
    for case in reference("imputation/pooling")["scalar"].values():
        given = case["input"]
        sets = {"estimates": given["Q"], "variances": given["U"]}
        complete_df = None if given["n"] == "Inf" else given["n"] - given["k"]
        for result, expected in [
            (
                pool(rule="rubin", complete_df=complete_df, **sets),
                case["rubin_mice_3.19.10_source"],
            ),
            (pool(rule="reiter_2003", **sets), case["reiter2003_mice_3.15.0"]),
        ]:
            found = result.estimates[0]
            assert (found.estimate, found.se**2) == pytest.approx((expected["qbar"], expected["t"]))
            assert found.df == (None if expected["df"] == "Inf" else pytest.approx(expected["df"]))


def test_a_regression_matches_mice():
    expected = reference("imputation/pooling")["regression"]
    sets = {key: expected[key] for key in ("estimates", "variances")}
    names = [row["term"] for row in expected["summary"]]
    result = pool(rule="rubin", complete_df=294, names=names, **sets)
    for found, row in zip(result.estimates, expected["summary"], strict=True):
        assert found.name == row["term"]
        assert (found.se, found.lower, found.upper, found.p_value) == pytest.approx(
            (row["std.error"], row["2.5 %"], row["97.5 %"], row["p.value"])
        )
    synthetic = pool(rule="reiter_2003", **sets).estimates
    assert [each.df for each in synthetic] == pytest.approx([x["df"] for x in expected["pool_syn"]])


@pytest.mark.parametrize(
    ("rule", "variance", "df"), [("rubin", 8, 4 * (8 / 3) ** 2), ("reiter_2003", 5.5, 4 * 11**2)]
)
def test_the_one_stage_rules_by_hand(rule, variance, df):
    # ū = 5 and b = 2.5.
    found = pool(rule=rule, estimates=[13, 14, 15, 16, 17], variances=[3, 4, 5, 6, 7], level=0.9)
    own = found.estimates[0]
    assert (own.se**2, own.df) == pytest.approx((variance, df))
    assert (own.lower, own.upper) == pytest.approx(stats.t.interval(0.9, df, 15, variance**0.5))


def test_the_two_stage_rule_by_hand_with_sets_in_any_order():
    # The nests are (1, 2), (4, 5) and (7, 8): b = 9 and w = 0.5. Its 1.9 df are raised to 4.
    found = pool(estimates=[1, 4, 7, 2, 5, 8], **NESTED).estimates[0]
    assert (found.between, found.within_nests) == pytest.approx((9, 0.5))
    assert (found.estimate, found.se**2, found.df) == pytest.approx((4.5, 0.5 + 12 - 0.75, 4))
    wide = pool(estimates=[1, 4, 7, 2, 5, 8], **NESTED | {"variances": [50] * 6}).estimates[0]
    assert wide.df == pytest.approx(61.25**2 / (12**2 / 2 + 0.75**2 / 3))


def test_standard_errors_give_what_their_squares_do():
    sets = {"rule": "rubin", "estimates": [[1, 5], [2, 7], [4, 6]]}
    assert pool(**sets, standard_errors=[[2, 3]] * 3) == pool(**sets, variances=[[4, 9]] * 3)


def test_the_joint_test_matches_mices_d1():
    given = reference("imputation/other_variables")["D1_nhanes2"]
    names, expected = ["intercept", "middle", "old", "bmi"], given["result"]
    sets = {"estimates": given["estimates"], "covariances": given["vcov"], "names": names}
    (found,) = pool(rule="rubin", complete_df=21, tests=[names[1:3]], **sets).tests
    assert (found.statistic, found.df, found.denominator_df, found.p_value) == pytest.approx(
        (expected["F.value"], expected["df1"], expected["df2"], expected["P(>F)"])
    )


@pytest.mark.parametrize("rule", ["reiter_2003", "reiter_2008"])
def test_joint_tests_keep_their_size(rule):
    # Three normal means of 0. For the two-stage rule, each is learnt with its own precision.
    rng, rejected = np.random.default_rng(1), []
    spread = np.array([1, 2, 4]) if rule == "reiter_2008" else np.ones(3)
    for _ in range(1500):
        nests = rng.normal(0, spread) + rng.normal(0, spread, (30, 3)) * (rule == "reiter_2008")
        estimates = nests.repeat(3, axis=0) + rng.normal(size=(90, 3))
        rejected.append(wald_test(estimates, np.eye(3), rule, 30).p_value < 0.05)
    assert 0.03 < np.mean(rejected) < 0.065


def test_a_negative_two_stage_variance_falls_back_with_a_warning():
    result = pool(estimates=[0, 1, 2, 10, 11, 12], **NESTED)
    assert result.estimates[0].se ** 2 == pytest.approx(4 / 3)
    assert [warning.code for warning in result.warnings] == ["variance_not_positive"]


def test_the_two_stage_variance_is_the_true_one_where_rubins_is_not():
    # A normal mean learnt from 2,000 validation rows and imputed for 200 others.
    rng = np.random.default_rng(1)
    centres = rng.normal(0, 2000**-0.5, 3000) + rng.normal(0, 2000**-0.5, (20, 3000))
    estimates = np.repeat(centres, 5, axis=0) + rng.normal(0, 200**-0.5, (100, 3000))
    variances = np.full_like(estimates, 1 / 200)
    pooled = reiter_2008(estimates, variances, 20)
    unfloored = pooled.within + 1.05 * pooled.between - 1.2 * pooled.within_nests
    assert unfloored.mean() == pytest.approx(pooled.estimate.var(), rel=0.1)
    assert rubin(estimates, variances).variance.mean() > 5 * pooled.estimate.var()


@pytest.mark.parametrize("rule", ["rubin", "reiter_2003"])
def test_sets_with_no_variance_are_flagged(rule):
    result = pool(rule=rule, estimates=[2, 2], variances=[0, 0], complete_df=10)
    assert (result.estimates[0].lower, result.estimates[0].upper) == (2, 2)
    assert [warning.code for warning in result.warnings] == ["no_variance"]


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"variances": [1, 1]}, "unequal_sets"),
        ({"variances": None}, "one_variance"),
        ({"standard_errors": [1] * 6}, "one_variance"),
        ({"variances": None, "covariances": [[[1, 0]]] * 6}, "unequal_sets"),
        ({"names": ["a"], "tests": [["a"]]}, "unknown_term"),
        ({"estimates": [1, 2, 3, 4, 5, [6, 7]]}, "unequal_sets"),
        ({"names": ["a", "b"]}, "unequal_names"),
        ({"nests": None}, "nests"),
        ({"rule": "rubin"}, "nests"),
        ({"nests": [1, 1, 1, 1, 2, 2]}, "nests"),
        ({"variances": [-1] * 6}, "greater_than_equal"),
        ({"estimates": [True] * 6}, "float_type"),
    ],
)
def test_bad_requests_are_refused(change, code):
    with pytest.raises(ValidationError) as error:
        PoolingRequest(**NESTED | {"estimates": [1, 2, 3, 4, 5, 6]} | change)
    assert error.value.errors()[0]["type"] == code
