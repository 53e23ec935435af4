"""List experiments and the anchor against right answers from an independent optimiser and R."""

import pytest

from tests.design_cases import codes, near, run
from tests.shared import reference, shared

RACE = {"type": "list", "control_items": 3, "group": "treat"}
MULTI = RACE | {"short_list": "control", "long_list": ["race", "affirm"]}
DOUBLE = {
    "type": "list",
    "control_items": 4,
    "group": "longlist",
    "short_list": 2,
    "long_list": 1,
    "second_list": "plagiarism_2",
}
PREDICTORS = ["south", "age", "male", "college"]


def expected(name):
    return reference(f"lists/{name}")["expected"]


def fit(kind, file, design=RACE, response="y", coding=None, **fields):
    return run(kind, shared(f"data/{file}.csv"), coding, design=design, response=response, **fields)


def assert_welch(found, right):
    figures = [found.estimate, found.se, found.lower, found.upper]
    assert figures == near([right["estimate"], right["se"], *right["interval"]], 1e-8)


def assert_fitted(found, values, errors):
    """To 1e-4, or 1% of a standard error."""
    assert len(found) == len(values)
    for each, value, se in zip(found, values, errors, strict=True):
        assert [each.estimate, each.se] == near([value, se], max(1e-4, 0.01 * se)), each.name


def assert_mean(found, right):
    assert_fitted([found], [right["estimate"]], [right["se"]])


def assert_equation(found, right):
    assert_fitted(found, right["coef"], right["se_observed"])


@pytest.mark.parametrize("by", ["south", "male", "college"])
def test_the_difference_in_means_is_welchs(by):
    right, result = expected("list_difference_race"), fit("prevalence", "list_race", by=by)
    groups = [right["overall"], right["subgroups"][by]["0"], right["subgroups"][by]["1"]]
    for cut, moment, own in zip(result.prevalence, result.moment, groups, strict=True):
        assert_welch(moment, own)
        assert [cut.estimate, cut.lower, cut.upper] == near(
            [own["estimate_clipped"], *own["interval_clipped"]], 1e-8
        )
    (found,), gap = result.differences, right["subgroups"][by]["difference_1_minus_0"]
    assert [found.estimate, found.se, found.p_value] == near(
        [gap["estimate"], gap["se"], gap["p"]], 1e-8
    )
    arms = result.list_experiment[0].arms
    assert [arm.counts for arm in arms] == [right["counts"]["short"], right["counts"]["long"]]
    assert arms[0].at_ceiling == near(227 / 589)
    assert "many_at_ceiling" in codes(result)


@pytest.mark.parametrize("item", ["race", "affirm"])
def test_the_design_effect_table_and_test(item):
    right = expected("list_design_effect")[item]
    summary = fit("prevalence", f"list_{item}").list_experiment[0]
    for has_trait, name in (True, "with_trait"), (False, "without_trait"):
        shares = [each for each in summary.joint_shares if each.has_trait == has_trait]
        assert [each.estimate for each in shares] == near(right[name]["share"], 1e-8)
        assert [each.se for each in shares] == near(right[name]["se"], 1e-8)
    (test,) = summary.tests
    assert [test.statistic, test.p_value] == near(
        [right["smallest_z"]["z"], right["smallest_z"]["p"]], 1e-8
    )


def test_a_double_list():
    right = expected("list_double")
    result = fit("prevalence", "list_double", DOUBLE, "plagiarism_1")
    summary = result.list_experiment[0]
    assert_welch(result.moment[0], right["double"])
    assert_welch(summary.components[0], right["list_1"])
    assert_welch(summary.components[1], right["list_2"])
    test, gap = summary.tests[-1], right["list_1_minus_list_2"]
    assert test.name == "lists_agree"
    assert [test.estimate, test.se, test.p_value] == near([gap["estimate"], gap["se"], gap["p"]])
    assert [arm.n for arm in summary.arms] == [416, 423, 423, 416]

    result = fit(
        "regression", "list_double", DOUBLE, "plagiarism_1", predictors=["female", "unaware"]
    )
    linear = right["linear"]
    assert_fitted(result.coefficients, linear["trait"]["coef"], linear["trait"]["se_hc3"])
    assert result.prevalence[0].estimate == near(linear["prevalence"]["estimate"])


@pytest.mark.parametrize("case", range(10))
def test_a_list_with_a_direct_question(case):
    right = expected("list_combined")[case]
    item, items = right["item"], right["largest_count_short_long"][0]
    design = {"control_items": items, "group": f"list{item}treat", "direct": f"direct{item}"}
    where = {"where": {"directsfirst": [right["directsfirst"]]}}
    result = fit("prevalence", "list_combined", RACE | design, f"list{item}N", where)
    summary = result.list_experiment[0]
    names = ["combined", "direct", "list", "among_deniers"]
    for found, name in zip([result.moment[0], *summary.components], names, strict=True):
        assert [found.estimate, found.se] == near([right[name]["estimate"], right[name]["se"]])
    for test, name in zip(summary.tests[1:], ["placebo_1", "placebo_2"], strict=True):
        own = right[name]
        assert [test.estimate, test.se, test.p_value] == near(
            [own["estimate"], own["se"], own["p"]]
        )
    is_rejected = min(right["placebo_1"]["p"], right["placebo_2"]["p"]) < 0.05
    assert ("placebo_failed" in codes(result)) == is_rejected


def test_several_items_share_the_short_list():
    right, result = expected("list_multi")["differences"], fit("prevalence", "list_multi", MULTI)
    assert [each.question for each in result.prevalence] == ["race", "affirm"]
    assert_welch(result.moment[0], right["race"])
    assert_welch(result.moment[1], right["affirm"])
    assert_welch(result.list_experiment[1].contrasts[0], right["affirm_minus_race"])
    assert result.list_experiment[0].arms[0].se ** 2 == near(right["covariance"], 1e-10)
    assert (result.n, [each.n for each in result.items]) == (1795, [1213, 1171])


def test_the_binomial_model_of_several_items():
    right = expected("list_multi")["independent"]
    predictors = ["male", "college", "age", "south", {"interaction": ["south", "age"]}]
    result = fit(
        "regression", "list_multi", MULTI, predictors=predictors, estimator="maximum_likelihood"
    )
    assert result.log_likelihood == near(right["logLik"])
    assert_equation(result.control_coefficients, right["controls"])
    for mean, item in zip(result.prevalence, ["race", "affirm"], strict=True):
        assert_equation([x for x in result.coefficients if x.equation == item], right[item])
        assert mean.estimate == near(right[item]["prevalence"]["estimate"])


def test_the_default_regression_is_linear_with_the_odds_ratios_of_the_logit_on_scores():
    right, result = (
        expected("list_linear_race"),
        fit("regression", "list_race", predictors=PREDICTORS),
    )
    assert (result.estimator, result.link) == ("linear", "identity")
    assert_fitted(result.coefficients, right["trait"]["coef"], right["trait"]["se_hc3"])
    assert_fitted(result.marginal_effects, right["trait"]["coef"][1:], right["trait"]["se_hc3"][1:])
    controls = right["controls"]
    assert_fitted(result.control_coefficients, controls["coef"], controls["se_hc3"])
    for found, ends in zip(result.coefficients, right["trait"]["interval_hc3"], strict=True):
        assert [found.lower, found.upper] == near(ends, 0.01 * found.se)
    mean = right["prevalence"]
    assert_fitted(result.prevalence, [mean["estimate"]], [mean["se_hc3"]])

    logit = fit("regression", "list_race", predictors=PREDICTORS, estimator="penalised")
    assert (logit.log_likelihood, result.log_likelihood) == (None, None)
    assert logit.odds_ratios == result.odds_ratios
    assert logit.marginal_effects == result.marginal_effects
    right = expected("list_nls_race")["scores_with_prior"]["sd_1"]
    assert_fitted(logit.coefficients, right["coef"], right["se"])
    for found, ends in zip(logit.coefficients[1:], right["profile_interval"][1:], strict=True):
        assert [found.lower, found.upper] == near(ends, 0.01 * found.se)
        assert (found.p_value < 0.05) == (ends[0] > 0)
    assert_mean(logit.prevalence[0], right["prevalence"])


def binomial(file="list_race", predictors=PREDICTORS, **fields):
    return fit("regression", file, predictors=predictors, estimator="maximum_likelihood", **fields)


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("intercept_only", {"predictors": []}),
        ("constrained", {}),
        ("top_coded", {"misreporting": ["top_coded"], "intervals": "wald"}),
    ],
)
def test_the_binomial_model(name, fields):
    right, result = expected("list_ml_race")[name], binomial(**fields)
    assert result.log_likelihood == near(right["logLik"])
    assert_equation(result.coefficients, right["trait"])
    assert_equation(result.control_coefficients, right["controls"])
    assert result.prevalence[0].estimate == near(right["prevalence"]["estimate"])
    # Ours also allows for the sampling of the predictors.
    assert 1 - 1e-4 < result.prevalence[0].se / right["prevalence"]["se"] < 1.03
    for effect in result.marginal_effects if name == "constrained" else ():
        assert_mean(effect, right["marginal_effects"][effect.term])
    if name == "top_coded":
        assert result.noncompliance[0].estimate == near(right["rate"], 1e-6)


def test_the_binomial_model_stands_beside_its_test_and_the_difference():
    right, result = expected("list_ml_race")["binomial_check"], binomial()
    summary = result.list_experiment[0]
    test = summary.tests[-1]
    assert [test.statistic, test.df, test.p_value] == near(
        [right["likelihood_ratio"], right["df"], right["p"]], 1e-5
    )
    assert_welch(summary.difference, expected("list_difference_race")["overall"])
    assert {"binomial_model", "not_binomial"} <= set(codes(result))


def test_floor_and_ceiling():
    right, predictors = expected("list_floor_ceiling_affirm"), ["age", "college", "male", "south"]
    assert_equation(binomial("list_affirm", predictors).coefficients, right["no_liars"]["trait"])

    liars = {"misreporting": ["floor", "ceiling"], "intervals": "wald"}
    result, constant = binomial("list_affirm", predictors, **liars), right["constant_rates"]
    assert result.log_likelihood == near(constant["logLik"])
    assert [each.estimate for each in result.coefficients] == near(constant["trait_coef"])
    rates = [constant["floor_rate"], constant["ceiling_rate"]]
    assert [each.estimate for each in result.noncompliance] == near(rates)

    result = binomial("list_affirm", predictors, **liars, noncompliance_predictors=predictors)
    right = right["rates_with_prior"]
    assert (result.log_likelihood, result.aic) == (near(right["logLik"]), None)
    assert_equation(result.coefficients, right["trait"])
    for rate in "floor", "ceiling":
        own = [each for each in result.noncompliance_coefficients if each.equation == rate]
        assert_equation(own, right[rate])


def assert_anchored(result, right):
    best, moment, rate = right["two_binomials"], right["moment"], result.nuisance[0]
    found = result.prevalence[0]
    assert (result.n, result.log_likelihood) == (right["n"], near(best["logLik"]))
    assert [found.estimate, found.se, found.lower, found.upper] == near(
        [best["prevalence"], best["se"], *best["profile_interval"]]
    )
    assert [1 - rate.estimate, rate.se, 1 - rate.upper, 1 - rate.lower] == near(
        [best["attentive"], best["se_attentive"], *best["attentive_profile_interval"]]
    )
    assert_fitted(result.moment, [moment["prevalence"]], [moment["se"]])
    assert result.uncorrected[0].estimate == near(right["uncorrected"])


@pytest.mark.parametrize("item", ["ai", "paid", "online", "gc"])
def test_the_anchor_on_a_real_survey(item):
    design = {"type": "anchored_crosswise", "p_harmless_yes": 0.2, "anchor_p_harmless_yes": 0.2}
    where = {"where": {"item": [item]}}
    result = fit(
        "prevalence", "ai_misuse_counts", design | {"anchor": "A"}, "Y", where, count_column="count"
    )
    assert_anchored(result, expected("crosswise_anchor_ai_misuse")[item])


def test_the_anchor_in_a_regression():
    right, file = expected("crosswise_anchor_regression"), "crosswise_anchor_simulated"
    design = {
        "type": "anchored_crosswise",
        "p_harmless_yes": 0.1,
        "anchor": "A",
        "anchor_p_harmless_yes": 0.15,
    }
    alone = fit("prevalence", file, design, "Y")
    assert_anchored(alone, right["no_predictors"])
    plain = fit("regression", file, design, "Y")
    for name in "estimate", "se", "lower", "upper":
        assert getattr(plain.prevalence[0], name) == near(getattr(alone.prevalence[0], name))
    assert plain.uncorrected.prevalence[0].estimate == near(right["no_predictors"]["uncorrected"])

    result, right = (
        fit("regression", file, design, "Y", predictors=["female", "age"]),
        right["two_binomials"],
    )
    assert (result.estimator, result.log_likelihood) == (
        "maximum_likelihood",
        near(right["logLik"]),
    )
    assert_equation(result.coefficients, right["trait"])
    attention = right["attention"]
    assert_fitted(
        result.noncompliance_coefficients, [-x for x in attention["coef"]], attention["se_observed"]
    )
    assert_mean(result.prevalence[0], right["prevalence"])
    for effect in result.marginal_effects[:2]:
        assert_mean(effect, right["marginal_effects"][effect.term])
