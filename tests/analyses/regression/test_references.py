"""Real surveys against the maxima that an independent optimiser found, and against R packages."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from tests.oracles import regression as cases
from tests.shared import reference, shared

DICE = {"type": "forced", "p_forced_yes": 1 / 6, "p_forced_no": 1 / 6}
PER_ROW = {"type": "per_row", "p_yes_if_yes": "p_yes_if_yes", "p_yes_if_no": "p_yes_if_no"}
NIGERIA = ["assets", "married", "age", {"column": "age", "power": 2}, "education", "female"]
# The references take age in decades. Here it goes in raw.
DECADES = np.array([1, 1, 1, 10, 100, 1, 1])

regress = partial(cases.regress, estimator="maximum_likelihood")


def survey(name):
    return pd.read_csv(shared(f"data/{name}.csv"))


def agree(result, estimates, expected, units=1):
    """The log-likelihood within 0.001, and the rest within 1% of a standard error."""
    assert result.log_likelihood == pytest.approx(expected["logLik"], abs=1e-3)
    errors = np.array(expected["se_observed"])
    ours = np.array([[each.estimate for each in estimates], [each.se for each in estimates]])
    assert np.abs((ours * units - [expected["coef"], errors]) / errors).max() < 0.01
    assert result.identified
    assert not result.boundary


def test_nigeria_with_rrreg_likelihood_ratio_tests():
    case = reference("randomized/logit_nigeria")
    result = regress(
        survey("nigeria"), response="response", design=DICE, predictors=NIGERIA, tests=True
    )
    agree(result, result.coefficients, case["expected"], DECADES)
    assert result.n == case["n"]
    assert not result.warnings
    theirs = dict(zip(case["expected"]["terms"], case["peers"][0]["lr_chisq"], strict=True))
    theirs["age^2"] = theirs["age10sq"]
    for test in result.tests:
        # RRreg tests age beside its square, which depends on where age has its zero.
        assert test.term == "age" or test.statistic == pytest.approx(theirs[test.term], abs=1e-3)


@pytest.mark.parametrize(("link", "place"), [("probit", 0), ("cloglog", 1)])
def test_nigeria_with_the_other_links_of_glmmrr(link, place):
    peer = reference("randomized/logit_nigeria")["other_links"][place]
    result = regress(
        survey("nigeria"), response="response", design=DICE, predictors=NIGERIA, link=link
    )
    assert result.log_likelihood == pytest.approx(peer["logLik"], abs=1e-3)
    ours = DECADES * [each.estimate for each in result.coefficients]
    assert np.abs((ours - peer["coef"]) / peer["se"]).max() < 0.01
    assert result.odds_ratios == []


def test_minarets_where_rrreg_stops_short():
    result = regress(
        survey("minarets").query("group > 0"),
        response="response",
        design={"type": "lie_detector", "group": "group", "p_sensitive": {"1": 1 / 6, "2": 5 / 6}},
        predictors=["age", "left_right"],
    )
    expected = reference("randomized/logit_minarets")["expected"]
    agree(result, result.coefficients + result.noncompliance, expected)


def test_plagiarism_with_and_without_clusters():
    expected = reference("randomized/logit_plagiarism")["expected"]
    data = survey("plagiarism").dropna()
    fields = {"response": "response", "design": PER_ROW, "predictors": expected["terms"][1:]}
    result = regress(data, **fields)
    agree(result, result.coefficients, expected)

    clustered, students = regress(data, clusters="id", **fields), data["id"].nunique()
    errors = np.array(expected["se_cluster_no_small_sample_factor"])
    assert [each.se for each in clustered.coefficients] == pytest.approx(
        errors * np.sqrt(students / (students - 1)), rel=1e-3
    )
    assert clustered.standard_errors == "sandwich"


@pytest.mark.parametrize("form", ["long", "wide"])
def test_a_random_intercept_on_mturk(form):
    case = reference("randomized/mixed_mturk_forced_3items")
    data = survey("mturk").query("design == 'Forced' and item != 'dice'")
    fields = {"response": "response", "predictors": ["item"], "random_intercept": "id"}
    if form == "wide":
        data = data.pivot_table(index="id", columns="item", values="response")
        fields = {"response": list(data), "random_intercept": True}
    result = regress(data, **fields)
    agree(result, [*result.coefficients, result.variation[0]], case["expected"])
    assert (result.n, result.people) == (case["n"], case["groups"])


def test_ever_and_last_year():
    expected = reference("randomized/multi_item_ever_lastyear")["expected"]
    classes = {"never": "00", "former": "10", "recent": "11"}
    design = {"type": "joint", "questions": [DICE, DICE], "classes": classes}
    for name, predictors in [("intercepts", []), ("regression", ["bodybuilder", "age_z"])]:
        result = regress(
            survey("ever_lastyear"),
            response=["ever", "last_year"],
            design=design,
            predictors=predictors,
        )
        agree(result, result.coefficients, expected[name])
        shares = [each.estimate for each in result.prevalence]
        assert shares == pytest.approx(expected[name]["mean_never_former_recent"], abs=1e-5)


def test_one_sayers_from_a_frequency_table():
    expected = reference("randomized/one_sayers_rrsp1")["expected"]
    design = {
        "type": "extended_crosswise",
        "group": "p",
        "p_harmless_yes": {"0.2": 0.2, "0.8": 0.8},
        "one_sayers": True,
    }
    for name, predictors in [("by_survey", ["survey"]), ("intercepts", [])]:
        result = regress(
            survey("rrsp1_counts").query("item == 'doping'"),
            response="same",
            count_column="count",
            design=design,
            predictors=predictors,
            noncompliance_predictors=predictors,
        )
        agree(result, result.coefficients + result.noncompliance_coefficients, expected[name])
    shares = [result.prevalence[0].estimate, result.noncompliance[0].estimate]
    assert shares == pytest.approx(expected["intercepts"]["pi_theta"], abs=1e-5)


def test_the_true_status_predicts_a_linear_outcome():
    result = regress(
        survey("nigeria"),
        response="response",
        design=DICE,
        predictors=["response", "female", "education"],
        outcome={"column": "assets", "family": "linear", "trait_predictors": []},
    )
    expected = reference("randomized/predictor_linear_nigeria")["expected"]
    agree(result, result.coefficients + result.variation + result.prevalence, expected)


def test_the_true_status_predicts_a_logistic_outcome():
    result = regress(
        survey("nigeria"),
        response="response",
        design=DICE,
        predictors=NIGERIA,
        outcome={"column": "civic", "family": "logistic"},
    )
    expected = reference("randomized/predictor_logistic_nigeria")["expected"]
    units = np.r_[DECADES, DECADES, 1]
    agree(result, result.trait_coefficients + result.coefficients, expected, units)
