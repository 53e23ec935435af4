"""List experiments: bad input, the ways of giving one survey, sampling designs and coverage."""

import json
import subprocess

import numpy as np
import pandas as pd
import pytest

from benchmarks import coverage_lists
from tests.design_cases import codes, near, refusal, run
from tests.oracles.list_surveys import list_design, list_survey
from tests.shared import program
from veilstat.errors import VeilstatError

DESIGN = list_design()
COUNTED = {"type": "list", "control_items": 3}
SHORT, LONG = {"0": 30, "1": 120, "2": 110, "3": 40}, {"0": 24, "1": 102, "2": 112, "3": 54, "4": 8}
FIGURES = ("estimate", "se", "lower", "upper")


def survey(n=800, prevalence=0.25, seed=1, **more):
    return list_survey(np.random.default_rng(seed), n, prevalence, slope=0.8, **more)[0]


def figures(estimates):
    return np.array([[getattr(each, name) for name in FIGURES] for each in estimates], float)


def prevalence(columns, design=DESIGN, coding=None, **fields):
    return run("prevalence", columns, coding, response="count", design=design, **fields)


def regression(columns, design=DESIGN, **fields):
    fields = {"predictors": ["real", "shifts"]} | fields
    return run("regression", columns, response="count", design=design, **fields)


@pytest.mark.parametrize("kind", ["prevalence", "regression"])
def test_bad_rows_name_their_cause(kind):
    def refused(design=DESIGN, **changed):
        return refusal(kind, survey() | changed, response="count", design=design)

    columns = survey()
    count, long = columns["count"], columns["long"]
    assert refused(count=np.append(count[:-1], 9)) == ("count_too_high", "/response")
    assert refused(count=count + 1) == ("count_too_high", "/response")
    assert refused(DESIGN | {"control_items": 2}) == ("count_too_high", "/response")
    assert refused(count=count + 0.5) == ("invalid_count", "/response")
    assert refused(long=1 - long) == ("arms_swapped", "/response")
    assert refused(long=long * 0 + 1) == ("empty_arm", "/design/group")
    assert refused(count=np.where(long, np.nan, count)) == ("empty_arm", "/design/group")
    assert refused(long=long + 1) == ("unknown_group", "/design/group")
    assert refused({"type": "list", "group": "long"})[1] == "/design/control_items"
    assert refused(COUNTED) == ("design_group_column", "/design/group")
    assert refused(DESIGN | {"long_list": 1}) == ("design_groups", "/design/short_list")
    assert refused(DESIGN | {"direct": "count"}) == ("repeated_column", "/response")


def test_an_error_repeats_no_count():
    with pytest.raises(VeilstatError) as raised:
        prevalence(survey() | {"count": np.append(survey()["count"][:-1], 777)})
    assert "777" not in raised.value.detail
    assert "row 800" in raised.value.detail


def test_bad_counts_name_their_cause():
    def refused(counts, design=COUNTED):
        return refusal("prevalence", design=design, counts=counts)

    assert refused({"0": SHORT, "1": LONG | {"5": 1}}) == ("count_too_high", "/counts/1/5")
    assert refused({"0": LONG, "1": SHORT}) == ("arms_swapped", "/counts/0/4")
    assert refused({"0": SHORT}) == ("empty_arm", "/counts")
    assert refused(SHORT) == ("counts_shape", "/counts")
    assert refused({"0": SHORT, "1": LONG}, COUNTED | {"direct": "d"})[0] == "needs_rows"


def test_swapped_arms_with_no_top_count_are_a_warning_and_no_certainty():
    long = {"0": 10, "1": 90, "2": 120, "3": 80}
    result = run("prevalence", design=COUNTED, counts={"0": long, "1": SHORT})
    found = result.prevalence[0]
    assert {"arms_swapped", "interval_outside"} <= set(codes(result))
    assert (found.estimate, found.lower, found.upper) == (0, None, None)
    assert result.moment[0].upper < 0


def test_counts_rows_a_frequency_table_and_a_column_an_arm_agree():
    rows = [
        (arm, int(count), n) for arm, own in enumerate([SHORT, LONG]) for count, n in own.items()
    ]
    table = pd.DataFrame(rows, columns=["long", "count", "people"])
    people = table.loc[table.index.repeat(table.people)]
    apart = {
        "a": people["count"].where(people.long == 0),
        "b": people["count"].where(people.long == 1),
    }
    derive = {"count": {"first_answered": ["a", "b"]}, "long": {"which_answered": ["a", "b"]}}
    results = [
        run("prevalence", design=COUNTED, counts={"0": SHORT, "1": LONG}),
        prevalence(dict(table), count_column="people"),
        prevalence(dict(people)),
        prevalence(dict(people.assign(long=people.long.map({0: "No", 1: "Yes"})))),
        prevalence(apart, DESIGN | {"short_list": "a", "long_list": "b"}, {"derive": derive}),
    ]
    for result in results[1:]:
        assert figures(result.moment) == near(figures(results[0].moment), 1e-12)
        assert result.list_experiment[0].arms[1].counts == list(LONG.values())
    assert results[0].moment[0].estimate == near(0.2, 1e-12)


def test_missing_answers_are_counted_by_arm():
    columns = survey()
    lost = (np.arange(800) < 90) & (columns["long"] == 1)
    result = prevalence(columns | {"count": np.where(lost, np.nan, columns["count"])})
    assert [arm.missing for arm in result.list_experiment[0].arms] == [0, lost.sum()]
    assert result.n == 800 - lost.sum()


@pytest.mark.parametrize("more", [{}, {"second_list": "second"}, {"direct": "direct"}])
@pytest.mark.parametrize("kind", ["top_coded", "uniform"])
def test_the_sensitivity_recovers_the_truth_at_the_true_rate(more, kind):
    rng = np.random.default_rng(3)
    columns, truth, _ = list_survey(rng, 100_000, 0.2)
    careless = rng.random(100_000) < 0.1
    for name, top in ("count", 3 + columns["long"]), ("second", 4 - columns["long"]):
        said = top if kind == "top_coded" else rng.integers(top + 1)
        columns[name] = np.where(careless, said, columns[name])
    result = prevalence(columns, DESIGN | more)
    (own,) = (x for x in result.sensitivity if (x.evasion_rate, x.careless) == (0.1, kind))
    assert own.prevalence[0].estimate == near(truth, 3 * own.prevalence[0].se)
    assert result.prevalence[0].estimate > truth + 3 * result.prevalence[0].se


def test_a_subgroup_in_one_arm_has_no_estimate():
    columns = survey()
    place = np.where(np.arange(800) < 40, np.where(columns["long"], "only long", "a"), "b")
    result = prevalence(columns | {"place": place}, by="place")
    assert [each.estimate is None for each in result.prevalence] == [False, True, False, True]
    assert "not_estimable" in codes(result)
    assert refusal(
        "regression",
        columns | {"place": place},
        response="count",
        design=DESIGN,
        predictors=["place"],
    ) == ("thin_arm", "/predictors")


def test_one_cluster_in_an_arm_gives_no_standard_error():
    columns = survey()
    cluster = np.where(columns["long"], 0, 1 + np.arange(800) % 20)
    result = prevalence(columns | {"cluster": cluster}, clusters="cluster")
    assert (result.moment[0].se, result.moment[0].lower) == (None, None)


def test_weights_strata_and_clusters_agree_with_r(tmp_path):
    columns = survey(clusters=60)
    pd.DataFrame(columns).to_csv(tmp_path / "survey.csv")
    script = """suppressMessages(library(survey))
    d <- svydesign(~cluster, strata = ~place, weights = ~weight, data = read.csv("survey.csv"))
    one <- function(d) coef(summary(svyglm(count ~ long, d)))["long", 1:2]
    both <- coef(summary(svyglm(count ~ long * real, d)))["long:real", 1:2]
    cat(jsonlite::toJSON(rbind(one(d), one(subset(d, real == 0)), both), digits = NA))"""
    given = subprocess.check_output([program("Rscript"), "-e", script], cwd=tmp_path)
    sample = {"weights": "weight", "strata": "place", "clusters": "cluster"}
    result = prevalence(columns, by="real", totals=True, **sample)
    found = figures([*result.moment[:2], *result.differences])[:, :2]
    assert found == near(np.array(json.loads(given)), 1e-9)
    assert result.totals[0].estimate == near(found[0, 0] * columns["weight"].sum(), 1e-8)


def test_a_clustered_regression_has_the_jackknifes_errors():
    columns = survey(clusters=25)
    matrix = np.column_stack([np.ones(800), columns["real"], columns["shifts"]])
    matrix = np.hstack([matrix * columns["long"][:, None], matrix])

    def slopes(kept):
        root = np.sqrt(columns["weight"] * kept)
        return np.linalg.lstsq(matrix * root[:, None], columns["count"] * root)[0][:3]

    left_out = np.array([slopes(columns["cluster"] != each) for each in range(25)])
    found = figures(regression(columns, clusters="cluster", weights="weight").coefficients)
    assert found[:, 0] == near(slopes(1), 1e-9)
    assert found[:, 1] == near(np.sqrt(25 * left_out.var(axis=0, ddof=1)), 1e-9)


@pytest.mark.parametrize("estimator", ["auto", "penalised", "maximum_likelihood"])
def test_a_frequency_table_and_other_units_give_the_same_regression(estimator):
    people = pd.DataFrame(survey(2000, controls="pos3"))[["count", "long", "real", "shifts"]]
    table = people.value_counts().rename("people").reset_index()
    fields = {"estimator": estimator, "tests": True, "at": [{"real": 1}]}
    one = regression(dict(people), **fields)
    other = regression(dict(table), count_column="people", **fields)
    for name in "coefficients", "odds_ratios", "marginal_effects", "predictions", "prevalence":
        assert figures(getattr(other, name)) == near(figures(getattr(one, name)), 1e-4)
    assert [x.p_value for x in other.tests] == near([x.p_value for x in one.tests], 1e-5)
    scaled = regression(dict(people.assign(real=100 * people.real + 7)), estimator=estimator)
    assert 100 * figures(scaled.coefficients)[1] == near(figures(one.coefficients)[1], 1e-3)


def test_a_regression_on_one_factor_gives_the_subgroups_differences():
    columns = survey(4000)
    for more in {}, {"second_list": "second"}, {"direct": "direct"}:
        by_group = figures(prevalence(columns, DESIGN | more, by="real").differences)
        effect = figures(regression(columns, DESIGN | more, predictors=["real"]).marginal_effects)
        assert effect == near(by_group, 0.006 if "direct" in more else 2e-4)


def test_linear_predictions_are_cut_to_0_and_1():
    columns = survey() | {"age": np.arange(800.0)}
    result = regression(columns, predictors=["age"], at=[{"age": -1e5}, {"age": 1e5}])
    assert sorted(each.estimate for each in result.predictions) == [0, 1]


@pytest.mark.parametrize(
    ("fields", "pointer"),
    [
        ({"misreporting": ["floor"]}, "/misreporting"),
        ({"link": "probit"}, "/link"),
        ({"predictors": ["long"]}, "/predictors/0"),
        ({"random_intercept": "cluster"}, "/design"),
        ({"noncompliance_predictors": ["real"]}, "/noncompliance_predictors"),
        (
            {"estimator": "maximum_likelihood", "design": DESIGN | {"direct": "direct"}},
            "/design/direct",
        ),
    ],
)
def test_models_that_a_list_cannot_have(fields, pointer):
    fields = {"response": "count", "design": DESIGN} | fields
    assert refusal("regression", survey(), **fields) == ("model_conflict", pointer)


def test_default_intervals_cover_where_the_controls_are_not_binomial():
    rng, clustered = np.random.default_rng(4), "30 clusters, each with one list"
    found = [
        *coverage_lists.list_prevalence(rng, 100, 600, 0.1, "neg4", "simple"),
        *coverage_lists.list_prevalence(rng, 100, 600, 0.1, "pos3", clustered),
        *coverage_lists.list_regression(rng, 40, 600, 0.1, "pos4", clustered),
    ]
    assert np.mean(found) > 93
    assert min(found) > 85
