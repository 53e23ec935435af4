"""Under maximum likelihood: separation, boundaries, local maxima, and bad input."""

import json
from functools import partial

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import expit, logit

from tests.oracles import regression as cases
from tests.oracles.regression import FORCED
from tests.shared import ROOT
from veilstat.errors import FitError, InputError, InvalidFieldsError

DIRECT = {"type": "direct"}
LIKELIHOOD = {"estimator": "maximum_likelihood"}

regress = partial(cases.regress, **LIKELIHOOD)


def messages(result):
    return {each.code: each.message for each in result.warnings}


def thesis(**fields):
    """The thesis's table for 2002."""
    table = json.loads((ROOT / "examples/social-welfare-2002.json").read_text())
    columns = {name: [int(key[k]) for key in table["counts"]] for k, name in enumerate("ABCD")}
    columns["n"] = list(table["counts"].values())
    return regress(
        columns, count_column="n", design=table["design"], **{"response": list("ABCD")} | fields
    )


@pytest.mark.parametrize("others", [500, 20_000])
def test_a_separated_level_is_named_and_gets_a_one_sided_interval(others):
    # Level b has 3 yeses in 40, where the dice alone give a sixth.
    counts = [0.4 * others, 0.6 * others, 3, 37]
    columns = {"group": list("aabb"), "answer": [1, 0, 1, 0], "n": counts}
    result = regress(columns, predictors=["group"], count_column="n", at=[{"group": "b"}])
    intercept, level = result.coefficients
    assert result.boundary and result.identified  # noqa: PT018
    assert "`group[b]`" in messages(result)["separation"]
    assert intercept.estimate == pytest.approx(logit((0.4 - 1 / 6) / 0.75), abs=1e-5)
    assert (level.estimate, level.se, level.lower, level.p_value) == (None, None, None, None)
    assert (result.odds_ratios[0].estimate, result.odds_ratios[0].lower) == (None, 0)

    def excess(share):
        drop = stats.binom.logpmf(3, 40, 1 / 6) - stats.binom.logpmf(3, 40, 1 / 6 + 0.75 * share)
        return 2 * drop - stats.chi2.ppf(0.95, 1)

    upper, predicted = optimize.brentq(excess, 0, 1), result.predictions[0]
    assert (predicted.estimate, predicted.se, predicted.lower) == (0, None, 0)
    assert predicted.upper == pytest.approx(upper, rel=0.01)
    assert level.upper == pytest.approx(logit(upper) - intercept.estimate, abs=0.03)


@pytest.mark.parametrize("design", [DIRECT, FORCED], ids=["direct", "forced"])
@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_separation_on_a_continuous_predictor_leaves_no_number(design, link):
    x = np.random.default_rng(1).normal(size=200)
    result = regress({"x": x, "answer": x > 0.3}, predictors=["x"], design=design, link=link)
    assert "`x`" in messages(result)["separation"]
    for each in result.coefficients + result.marginal_effects + result.prevalence:
        assert (each.estimate, each.se) == (None, None)
    supremum = 0 if design is DIRECT else np.log(np.where(x > 0.3, 11 / 12, 5 / 6)).sum()
    assert result.log_likelihood == pytest.approx(supremum, abs=1e-5)


def test_too_few_yeses_are_a_boundary_and_hint_at_the_coding():
    result = regress({"answer": [1, 0], "n": [100, 900]}, count_column="n")
    assert result.boundary
    assert "swapped" in messages(result)["rate_out_of_range"]
    assert (result.coefficients[0].estimate, result.prevalence[0].estimate) == (None, 0)
    assert 0 < result.prevalence[0].upper < 0.01


def test_one_lightly_weighted_yes_does_not_narrow_the_interval():
    # With no yes at all in 200, the profile interval would reach 1 - exp(-1.92 / 200) = 0.0096.
    first = np.arange(200) == 0
    result = regress({"answer": first, "w": np.where(first, 0.1, 1)}, design=DIRECT, weights="w")
    assert expit(result.coefficients[0].upper) > 0.0096
    assert result.prevalence[0].upper > 0.0096


def test_a_predictor_in_the_codes_of_yes_and_no_is_pointed_out():
    columns = {"answer": [1, 2, 1, 2], "smokes": [1, 1, 2, 2], "n": [50, 50, 30, 70]}
    data = {"dataset_id": "data", "mapping": {"1": "yes", "2": "no"}}
    result = regress(columns, data=data, predictors=["smokes"], count_column="n")
    assert "`smokes`" in messages(result)["doubtful_coding"]


@pytest.mark.parametrize("estimator", ["auto", "maximum_likelihood"])
def test_an_outlier_is_not_mistaken_for_separation(estimator):
    case = cases.binary(np.random.default_rng(2), 1500)
    case.columns["x"][0], case.columns["answer"][0] = 8.0, 0
    near = case.fit(estimator=estimator)
    case.columns["x"][0] = 1e7
    far = case.fit(estimator=estimator)
    assert not far.boundary
    assert far.coefficients[1].estimate == pytest.approx(near.coefficients[1].estimate, rel=0.05)


def test_small_noisy_samples_beat_every_point_of_a_grid():
    for rng in np.random.default_rng(3).spawn(4):
        x = rng.lognormal(size=150)
        answer = cases.chance(rng, 0.3 + 0.4 * expit(-1 + 0.5 * x))
        design = {"type": "warner", "p_sensitive": 0.7}
        result = regress({"x": x, "answer": answer}, predictors=["x"], design=design)
        # A grid over the curve's midpoint and steepness, with both tails and a constant.
        slopes = np.outer([-1, 1], np.geomspace(1e-3, 1e3, 15)).ravel()[:, None, None]
        middles = np.r_[np.sort(x) + 1e-3, -np.geomspace(1, 1e3, 20)][:, None]
        yes = 0.3 + 0.4 * expit(slopes * (x - middles))
        assert result.log_likelihood > np.log(np.where(answer, yes, 1 - yes)).sum(2).max() - 1e-6


def test_each_small_category_gets_the_higher_of_its_peaks():
    # Fifteen categories of about twelve people. Without the scan, the search ends on a lower peak.
    rng = np.random.default_rng(23)
    level = np.where(rng.random(6000) < 0.03, rng.integers(1, 16, 6000), 0)
    x = rng.normal(size=6000)
    answer = cases.forced(rng, cases.chance(rng, expit(-1 + 2 * x)))
    predictors = ["x", {"column": "level", "categorical": True}]
    result = regress(
        {"x": x, "level": level, "answer": answer}, predictors=predictors, intervals="wald"
    )
    intercept, slope = (each.estimate for each in result.coefficients[:2])
    scanned = 0
    for own in range(16):
        rows, effects = level == own, np.arange(-20, 20, 0.02) if own else np.zeros(1)
        yes = 1 / 6 + 0.75 * expit(intercept + slope * x[rows] + effects[:, None])
        scanned += np.log(np.where(answer[rows], yes, 1 - yes)).sum(axis=1).max()
    assert result.log_likelihood > scanned - 1e-6


def test_without_predictors_self_protection_is_the_thesis_model():
    # The thesis stops at -3598.70. The figures are the best of 600 starts of another optimiser.
    assert thesis(self_protection="multiple_parameter").log_likelihood == pytest.approx(
        -3597.03, abs=0.005
    )
    basic = thesis(self_protection="basic")
    assert [each.estimate for each in basic.prevalence] == pytest.approx(
        [0.0367, 0.0568, 0.0862, 0.1511], abs=1e-4
    )
    assert basic.noncompliance[0].estimate == pytest.approx(0.1290, abs=1e-4)


def test_a_boundary_in_self_protection_makes_every_interval_a_profile():
    result = thesis(self_protection="two_parameter")
    assert result.boundary
    # The same independent fit's profile interval. Wald's would start at 0.178.
    last = result.prevalence[3]
    assert (last.lower, last.upper) == pytest.approx((0.0987, 0.2836), abs=0.002)


def test_two_questions_cannot_tell_association_from_self_protection():
    result = thesis(response=["A", "B"], self_protection="basic")
    assert not result.identified
    assert {"not_identified", "self_protection_assumed"} <= messages(result).keys()
    assert result.prevalence[0].estimate is None
    assert result.prevalence[0].upper > 3 * result.prevalence[0].lower


def test_a_random_intercept_at_zero_and_at_infinity():
    # Disagreeing answers are a little commoner than under independence, and then far rarer.
    columns = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "n": [48, 52, 52, 48]}
    fields = {"response": ["a", "b"], "count_column": "n", "random_intercept": True}
    result = regress(columns, **fields)
    sd = result.variation[0]
    assert (result.boundary, sd.estimate, sd.se, sd.lower) == (True, 0, None, 0)
    assert 0.5 < sd.upper < 2
    with pytest.raises(FitError) as error:
        regress(columns | {"n": [20, 1, 1, 20]}, **fields)
    assert error.value.code == "random_intercept_unbounded"


def test_a_coarse_grid_s_false_maxima_do_not_hide_the_random_intercept():
    # On 15 nodes the four highest maxima have an SD of 18. The true one is at 2.95.
    rng = np.random.default_rng(11)
    rng.choice(3), rng.choice(3), rng.choice(3), rng.integers(2)
    result = cases.random_intercept(rng, 60, 2, 2.5).fit(intervals="wald", **LIKELIHOOD)
    assert result.variation[0].estimate == pytest.approx(2.95, abs=0.01)


@pytest.mark.parametrize("prevalence", [0.04, 0.3])
def test_a_skewed_outcome_is_refused_until_it_is_transformed(prevalence):
    # The trait has no effect. The normal likelihood's maximum gives it one of about 5 ± 0.15.
    rng = np.random.default_rng(5)
    answer, log = cases.forced(rng, rng.random(3000) < prevalence), rng.normal(0, 0.8, 3000)
    fields = {"outcome": {"column": "y", "family": "linear"}}
    for estimator in ("auto", "maximum_likelihood"):
        with pytest.raises(FitError) as error:
            regress({"answer": answer, "y": np.exp(log)}, **fields, estimator=estimator)
        assert error.value.code == "outcome_not_normal"
    effect = regress({"answer": answer, "y": log}, **fields).coefficients[1]
    assert effect.lower < 0 < effect.upper


def test_a_trait_that_nobody_has_leaves_its_effect_on_an_outcome_unbounded():
    case = cases.outcome(np.random.default_rng(6), 300)
    case.columns["answer"][:] = 0
    trait = case.fit(**LIKELIHOOD).coefficients[-1]
    assert (trait.estimate, trait.lower, trait.upper) == (None, None, None)
    slope, trait = (each for each in case.fit().marginal_effects if each.of == "y")
    assert trait.lower < -2 < 2 < trait.upper
    assert slope.lower < np.polyfit(case.columns["x"], case.columns["y"], 1)[0] < slope.upper


def secret_columns():
    rng = np.random.default_rng(4)
    columns = cases.outcome(rng, 200, "logistic").columns
    return columns | {
        "twice": 2 * columns["x"] + 1,
        "same": np.full(200, 7654321.0),
        "kind": rng.choice(["SECRET-a", "SECRET-b"], 200),
        "only": np.full(200, "SECRET"),
        "id": np.arange(200),
        "pair": np.arange(200) // 2,
        "w": rng.uniform(1, 2, 200),
        "empty": np.full(200, np.nan),
        "many": np.full(200, 7654321),
    }


@pytest.mark.parametrize(
    ("fields", "code", "pointer", "named"),
    [
        (
            {"predictors": ["x", "male", "twice"]},
            "collinear_predictors",
            "/predictors",
            "`twice` is collinear with `x`:",
        ),
        ({"predictors": ["same"]}, "constant_predictor", "/predictors", "`same`"),
        ({"predictors": ["only"]}, "constant_predictor", "/predictors", "`only`"),
        (
            {"predictors": [{"column": "kind", "reference": "z"}]},
            "unknown_level",
            "/predictors",
            "`kind`",
        ),
        (
            {"predictors": ["kind"], "at": [{"kind": "z"}]},
            "unknown_level",
            "/at/0/kind",
            "category",
        ),
        ({"predictors": ["x"], "at": [{"x": "z"}]}, "unknown_level", "/at/0/x", "number"),
        ({"random_intercept": "id"}, "no_repeated_answers", "/random_intercept", "Nobody"),
        ({"random_intercept": "pair", "weights": "w"}, "varies_within_person", "/weights", "row 2"),
        ({"response": ["answer", "empty"]}, "no_answers", "/response/1", "`empty`"),
        (
            {
                "outcome": {"column": "twice", "family": "linear"},
                "predictors": ["x"],
                "estimator": "auto",
            },
            "exact_fit",
            "/outcome",
            "repeats the outcome",
        ),
        ({"count_column": "many", "weights": "w"}, "model_too_large", "/count_column", "5,000,000"),
        (
            {"outcome": {"column": "same", "family": "linear"}},
            "constant_outcome",
            "/outcome/column",
            "`same`",
        ),
        (
            {"outcome": {"column": "y", "family": "linear"}, "estimator": "auto"},
            "exact_fit",
            "/outcome",
            "logistic",
        ),
    ],
)
def test_errors_point_at_the_field_and_quote_no_value(fields, code, pointer, named):
    with pytest.raises((InputError, FitError), match=named) as error:
        regress(secret_columns(), **fields)
    assert (error.value.code, error.value.pointer) == (code, pointer)
    assert "SECRET" not in str(error.value)
    assert "7654321" not in str(error.value).replace(",", "")


@pytest.mark.parametrize(
    ("fields", "pointer"),
    [
        ({"predictors": ["x", "answer"]}, "/predictors/1"),
        ({"predictors": [{"column": "x", "power": 0}]}, "/predictors/0/power"),
        ({"at": [{"x": 1}]}, "/at/0/x"),
        ({"self_protection": "basic"}, "/self_protection"),
        ({"noncompliance_predictors": ["x"]}, "/noncompliance_predictors"),
        ({"random_intercept": True}, "/random_intercept"),
        ({"response": ["a", "b"], "link": "probit"}, "/link"),
        ({"response": ["a", "a"]}, "/response"),
        ({"response": list("abcdefghi")}, "/response"),
        ({"design": [FORCED, FORCED]}, "/design"),
        ({"response": ["a", "b"], "outcome": {"column": "y", "family": "linear"}}, "/outcome"),
        (
            {
                "response": list("abc"),
                "self_protection": "basic",
                "design": {"type": "warner", "p_sensitive": 0.3},
            },
            "/design/evasive_answer",
        ),
    ],
)
def test_a_contradictory_request_is_refused_without_the_data(fields, pointer):
    with pytest.raises(InvalidFieldsError) as error:
        regress({}, **fields)
    assert error.value.pointer == pointer
