"""Small requests that once went wrong. Each stands for its kind, which is tested beside it."""

import json

import numpy as np
import pytest
from scipy import stats

import veilstat
from tests.design_cases import codes, near, refusal, run
from tests.oracles.designs import DESIGNS, DIRECT, FORCED
from tests.shared import shared
from veilstat.analyses.parsing import validate
from veilstat.analyses.registry import KINDS
from veilstat.reports import describe
from veilstat.reports.page import to_html


def case(kind, name, **changes):
    return reported(kind, json.loads(shared(f"cases/randomized/{name}.json").read_text()) | changes)


def reported(kind, document):
    request = validate(KINDS[kind].request, document)
    result = veilstat.run(request)
    return result, describe(request, result)


def excluding_zero(estimates):
    return sum((each.lower or 0) > 0 or (each.upper or 0) < 0 for each in estimates)


@pytest.mark.parametrize("name", ["noise-with-findings", "noise-with-no-estimates"])
def test_noise_gives_finite_estimates_and_no_findings(name):
    result, report = case("regression", name)
    estimates = result.coefficients + result.marginal_effects + result.prevalence
    assert None not in [
        figure for each in estimates for figure in (each.estimate, each.lower, each.upper)
    ]
    assert excluding_zero(result.marginal_effects) <= 1
    assert result.prevalence[0].lower < 0.3 < result.prevalence[0].upper
    assert result.estimator == "penalised"
    assert "penalised likelihood" in report.methods
    assert result.estimator_reason in report.methods


@pytest.mark.parametrize("name", ["noise-with-findings", "noise-with-no-estimates"])
def test_maximum_likelihood_gives_a_step_no_intervals(name):
    result, report = case("regression", name, estimator="maximum_likelihood", tests=True)
    assert "separation" in codes(result)
    for each in result.coefficients + result.marginal_effects + result.prevalence:
        assert (each.se, each.lower, each.upper) == (None, None, None)
    assert {each.p_value for each in result.tests} == {None}
    assert "excludes 0" not in to_html(report)


def test_no_yes_in_200_has_the_exact_interval_and_no_word_of_coding():
    result, _ = case("regression", "no-yes-in-200")
    assert result.prevalence[0].upper == near(stats.binomtest(0, 200).proportion_ci().high, 1e-9)
    assert codes(result) == ["boundary"]


def test_a_regression_reaches_the_maximum_of_the_log_linear_model():
    assert case("regression", "lower-maximum")[0].log_likelihood == near(-388.193, 1e-3)


def test_with_cheaters_each_prevalence_says_whom_it_describes():
    regression, report = case("regression", "cheaters")
    assert (regression.prevalence[0].estimate, regression.prevalence[0].among) == (
        near(0.3),
        "non_cheaters",
    )
    assert "prevalence of “y” among those who do not cheat is 30.0%" in report.finding[0]
    prevalence, report = case("prevalence", "cheaters")
    own, among = prevalence.prevalence[0], prevalence.among_non_cheaters[0]
    assert (own.estimate, own.among, among.estimate) == (near(0.18), "everybody", near(0.3))
    assert (
        "all respondents who have “y” and do not cheat is estimated at 18.0%" in report.finding[0]
    )
    assert "among those who do not cheat is 30.0%" in report.finding[0]


def test_schools_are_not_counted_as_respondents():
    result, report = case("regression", "schools-as-respondents")
    assert (result.n, result.people, result.groups) == (300, 300, 10)
    assert "300 respondents in 10 groups" in report.subject
    assert "10 respondents" not in to_html(report)


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("regression", {"response": "y", "clusters": "id"}),
        ("regression", {"response": "y", "random_intercept": "id"}),
        ("prevalence", {"response": "y", "clusters": "id"}),
        ("loglinear", {"questions": ["y"], "clusters": "id"}),
    ],
)
def test_a_person_s_answers_are_not_counted_as_respondents(kind, fields):
    rng = np.random.default_rng(1)
    answers = rng.random((100, 3)) < rng.random((100, 1))
    columns = {"y": answers.ravel().tolist(), "id": np.arange(100).repeat(3).tolist()}
    _, report = reported(kind, {"data": {"columns": columns}, "design": DIRECT, **fields})
    assert "300 respondents" not in to_html(report)
    assert " in 100 " in report.subject


def test_addresses_are_refused_by_their_column():
    with pytest.raises(veilstat.VeilstatError) as error:
        case("regression", "addresses-as-levels")
    assert error.value.code == "identifying_column"
    assert "@" not in str(error.value)


@pytest.mark.parametrize("kind", ["prevalence", "regression"])
def test_a_level_of_few_people_is_named_nowhere(kind):
    levels = ["north"] * 2 + ["south"] * 2 + ["SECRET"]
    columns = {"region": levels, "y": [0, 1, 0, 1, 1], "n": [60, 40, 30, 30, 4]}
    fields = (
        {"by": "region"}
        if kind == "prevalence"
        else {"predictors": [{"column": "region", "reference": "south"}]}
    )
    document = {
        "data": {"columns": columns},
        "response": "y",
        "count_column": "n",
        "design": FORCED,
    }
    result, report = reported(kind, document | fields)
    assert "SECRET" not in result.model_dump_json() + to_html(report)
    assert "south or other" in result.model_dump_json()
    assert "rare_levels" in codes(result)


@pytest.mark.parametrize("changes", [{}, {"bootstrap": 19}])
def test_eleven_tables_get_enough_replicates_to_reject(changes):
    result, _ = case("comparison", "eleven-tables", **changes)
    assert result.recommended.model.startswith("basic")
    assert min(each.p_value for each in result.tests) <= 0.05 / 11 + 1e-12


def test_a_difference_between_methods_is_no_misfit():
    result, _ = case("prevalence", "method-difference-as-misfit")
    assert (result.tests, codes(result).count("lack_of_fit")) == ([], 0)
    # 0.3 by crosswise and 0.1 directly, with the binomial errors of both.
    z = 0.2 / np.sqrt(0.6 * 0.4 / 1000 / 0.25 + 0.1 * 0.9 / 1000)
    assert stats.norm.isf(result.differences[0].p_value / 2) == pytest.approx(z, rel=0.05)


def test_subgroups_with_unequal_designs_are_tested_each_by_itself():
    # Both regions fit the design exactly, at prevalences of 0.1 and 0.6.
    columns = {"region": list("aaaabbbb"), "group": [0, 0, 1, 1] * 2, "y": [1, 0] * 4}
    columns["n"] = [1480, 520, 52, 148, 88, 112, 1120, 880]
    fields = {"response": "y", "count_column": "n", "design": DESIGNS["extended_crosswise"][0]}
    assert "lack_of_fit" in codes(run("prevalence", columns, **fields))
    (test,) = run("prevalence", columns, by="region", **fields).tests
    assert (test.statistic, test.df) == (near(0, 1e-6), 2)
    fields["design"] = fields["design"] | {"one_sayers": True, "evasive_answer": 1}
    assert run("prevalence", columns, by="region", **fields).tests[-1].p_value > 0.5


def test_the_overall_prevalence_does_not_lean_to_the_subgroup_that_was_asked_directly():
    # Half of all people are in each region, whose prevalences are 0.1 and 0.5.
    columns = {"region": list("aabb"), "y": [1, 0] * 2, "n": [100, 900, 500, 500]}
    designs = {"a": {"type": "direct"}, "b": {"type": "warner", "p_sensitive": 0.7}}
    design = {"type": "by_group", "group": "region", "designs": designs}
    result = run("prevalence", columns, response="y", count_column="n", design=design, by="region")
    assert result.prevalence[0].estimate == near(0.3)
    assert result.prevalence[0].lower < 0.3 < result.prevalence[0].upper
    assert "overall_by_moments" in codes(result)


def test_a_rate_of_zero_hides_no_misfit():
    result, _ = case("prevalence", "misfit-hidden-by-one-sayers")
    design = {"type": "extended_crosswise", "p_harmless_yes": {"A": 0.2, "B": 0.8}}
    without, _ = case("prevalence", "misfit-hidden-by-one-sayers", design=design)
    assert result.tests[0].model_dump() == pytest.approx(without.tests[0].model_dump())
    for each in (result, without):
        (misfit,) = (warning for warning in each.warnings if warning.code == "lack_of_fit")
        assert "`evasive_answer: 1`" in misfit.message
    design |= {"one_sayers": True, "evasive_answer": 1}
    assert "lack_of_fit" not in codes(
        case("prevalence", "misfit-hidden-by-one-sayers", design=design)[0]
    )


def test_counts_are_limited_alike_everywhere():
    columns = {"y": [0, 1], "n": [10**9, 1]}
    fields = {"design": FORCED, "count_column": "n"}
    assert refusal("prevalence", columns, response="y", **fields) == (
        "counts_total",
        "/count_column",
    )
    assert refusal("regression", columns, response="y", **fields) == (
        "model_too_large",
        "/count_column",
    )
    assert refusal("loglinear", columns, questions=["y"], **fields) == (
        "too_many_respondents",
        "/count_column",
    )
