"""Sentences that people paste, and that must be true by themselves."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import veilstat
from tests.oracles.designs import DIRECT, FORCED
from tests.reports import cases
from tests.reports.cases import CASES, LONG, YEARS, randomized
from veilstat.analyses.registry import KINDS
from veilstat.reports import describe
from veilstat.reports.labels import Abbreviations
from veilstat.reports.wording import (
    fixed,
    number,
    p_is,
    percent,
    points,
    sentences_in,
    with_interval,
)
from veilstat_schemas.base import Estimate

QUESTION = (
    "In the last twelve months, have you ever, even once, taken any substance to do better in "
    "sport. Please be honest"
)


def provinces():
    """Eleven from 10% to 40%, and before them one of eight people."""
    rng, sizes = np.random.default_rng(5), [8] + [500] * 11
    truth = rng.random(sum(sizes)) < np.repeat([0.25, *np.linspace(0.1, 0.4, 11)], sizes)
    names = np.repeat(["Aland", *"BCDEFGHIJKL"], sizes)
    columns = {"answer": randomized(truth, rng).tolist(), "province": names.tolist()}
    return {"data": {"columns": columns}, "response": "answer", "design": cases.FORCED}


def earners(n=1500):
    rng = np.random.default_rng(6)
    income, man, dose = rng.normal(4e4, 2e4, n), rng.random(n) < 0.5, rng.normal(0, 0.002, n)
    trait = rng.logistic(size=n) < -1.8 + 2e-5 * income + man + 200 * dose
    columns = {
        QUESTION: randomized(trait, rng),
        "income": income,
        "dose": dose,
        "age": rng.integers(18, 70, n),
        "sex": np.where(man, "man", "woman"),
        "spending": rng.normal(2e6 + 5e5 * trait + 10 * income, 3e5),
        "class": np.where(rng.random(n) < 0.3, rng.integers(3, size=n), trait * (1 + man)),
        "weight": rng.gamma(2, size=n),
    }
    data = {"columns": {name: each.tolist() for name, each in columns.items()}}
    return {"data": data, "response": QUESTION, "design": cases.FORCED}


_EARNERS = earners()
_CLASSES = {"response": "class", "design": {"type": "forced_categories", "p_forced": [0.1] * 3}}
_MEN = {"data": _EARNERS["data"] | {"where": {"sex": ["man"]}}}
_MILLIONS = {"answer": [0, 1, 0, 1], "arm": [*"xxyy"], "n": [6000000, 4000000, 5995500, 4004500]}
AWKWARD = {
    "provinces": ("prevalence", provinces() | {"by": "province"}),
    "province effects": ("regression", provinces() | {"predictors": ["province"], "tests": True}),
    "millions": (
        "prevalence",
        provinces() | {"data": {"columns": _MILLIONS}, "by": "arm", "count_column": "n"},
    ),
    "rare": ("prevalence", {"design": DIRECT, "counts": {"0": 9_000_000, "1": 3}}),
    "three people": ("prevalence", {"design": FORCED, "counts": {"0": 2, "1": 1}, "level": 0.999}),
    "classes by sex": ("prevalence", _EARNERS | _CLASSES | {"by": "sex", "weights": "weight"}),
    "class effects": ("regression", _EARNERS | _CLASSES | {"predictors": ["income", "sex"]}),
    "income": (
        "regression",
        _EARNERS
        | {"predictors": ["income", "dose", "age", {"column": "sex", "reference": "woman"}]},
    ),
    "product": (
        "regression",
        _EARNERS
        | {"predictors": ["income", "sex", {"interaction": ["income", "sex"]}], "level": 0.9},
    ),
    "men": (
        "regression",
        _EARNERS | _MEN | {"predictors": ["income", "dose"], "estimator": "linear"},
    ),
    "spending": (
        "regression",
        _EARNERS
        | {"predictors": ["income"], "outcome": {"column": "spending", "family": "linear"}},
    ),
    "one table": (
        "comparison",
        {"tables": [YEARS["2000"]], "self_protection": ["none"], "orders": [1]},
    ),
    "swapped lists": (
        "prevalence",
        {
            "design": {"type": "list", "control_items": 2},
            "counts": {"0": {"0": 10, "1": 30, "2": 60}, "1": {"0": 30, "1": 40, "2": 29, "3": 1}},
        },
    ),
    "share": ("pooled_analysis", {"outcome": "partners_corrected", "at_least": 3}),
}


@cache
def awkward(name):
    if name in CASES:
        return cases.report(name)
    kind, body = AWKWARD[name]
    request, parent = KINDS[kind].request.model_validate(body), KINDS[kind].parent
    outcome = veilstat.perform(request, parent=parent and cases.performed(parent)[1])
    return describe(request, outcome.result)


def said(name):
    return [each for text in awkward(name).finding if text for each in sentences_in(text)]


def sentence(name, words):
    [found] = [each for each in said(name) if words in each]
    return found


def shown_rows(table):
    """All of them, as the page writes its first."""
    return [replace(table, chosen=[row]).excerpt().rows[0] for row in table.for_reader]


def shown_table(name, table_name):
    table = next(each for each in awkward(name).tables if each.name == table_name)
    return {row[0]: row[1:] for row in shown_rows(table)}


FIGURE = r"(?<![\w.])−?\d+(?:,\d{3})*(?:\.\d+)?(?:e[+−]\d+)?%?"
# What the request or the method set, and what counts the tables' rows.
SETTINGS = (
    r"[\d.]+% (?:interval|level)|(?:at|reach) [\d.]+%(?= after| \(p| in |[.,]$|, the| divided)"
    r"|(?:[Oo]f|[Oo]ver the|over|with|by|and) [\d,]+ (?!df|percentage)(?=[a-z])|divided by \d+"
    r"|\d+ (?:has|have|is|are) |(?:excludes|includes|rather than|being|are|is) [01]\b(?![.,]\d)"
    r"|\(counting .*?\)|at least \d+"
)


def figures_missing(report):
    """Those of the finding that no table shows. An estimate and its interval need one row."""
    tables = [each for each in report.tables if each.is_shown]
    rows = [set(re.findall(FIGURE, " ".join(row))) for each in tables for row in shown_rows(each)]
    text = re.sub(SETTINGS, " ", re.sub("“[^”]*”", "label", " ".join(report.finding)))
    triples = re.findall(rf"({FIGURE})[a-z ]* \( *({FIGURE}) to ({FIGURE})\)", text)
    groups = [*triples, *([each] for each in re.findall(FIGURE, text))]
    return [each for each in groups if not any(set(each) <= row for row in rows)]


@pytest.mark.parametrize(
    "name",
    [name for name, (kind, _) in (CASES | AWKWARD).items() if kind not in ("power", "simulation")],
)
def test_each_figure_of_a_finding_stands_in_a_table(name):
    assert figures_missing(awkward(name)) == []
    for each in said(name):
        assert not re.search(rf"\(.*?({FIGURE}) to \1\)", each) or name == "quantiles"
        if re.search(rf"{FIGURE} to {FIGURE}\)", each):
            assert "% interval" in each


def test_the_check_sees_a_figure_that_is_in_no_table_or_in_another_row():
    own = awkward("provinces")
    rows = shown_table("provinces", "prevalence")
    mixed = f"It is {rows['B'][0]} (95% interval {rows['C'][1]} to {rows['C'][2]})."
    assert figures_missing(replace(own, finding=[mixed])) == [(rows["B"][0], *rows["C"][1:3])]
    assert figures_missing(replace(own, finding=["It fits (p = 0.2251)."])) == [["0.2251"]]


@pytest.mark.parametrize(
    ("figures", "style", "words"),
    [
        ((0.262, 0.234, 0.291), percent, "26.2% (23.4% to 29.1%)"),
        ((0.33333, 0.33321, 0.33346), percent, "33.33% (33.32% to 33.35%)"),
        ((3e-7, 1e-7, 9e-7), percent, "0.00003% (0.00001% to 0.00009%)"),
        ((0.05, 1e-6, 0.1), points, "5.0 (0.0001 to 10.0)"),
        ((-0.2, -0.4, -0.002), fixed(2), "−0.20 (−0.40 to −0.002)"),
        ((1.2, 1.0002, 1.5), number, "1.200 (1.0002 to 1.500)"),
        ((1.000021, 1.000012, 1.00003), number, "1.000021 (1.000012 to 1.000030)"),
        ((2.5e12, 1.5e12, 3.5e12), number, "2.5e+12 (1.5e+12 to 3.5e+12)"),
        ((2.0, 0.5, None), number, "2.000 (from 0.500, with no other end)"),
    ],
)
def test_rounding_never_contradicts_a_verdict(figures, style, words):
    estimate = Estimate(
        name="", se=None, **dict(zip(("estimate", "lower", "upper"), figures, strict=True))
    )
    assert with_interval(estimate, style) == words


def test_a_p_value_shows_its_side_of_the_level():
    assert [*map(p_is, (0.0496, 0.05, 0.0503))] == ["p = 0.0496", "p = 0.050", "p = 0.0503"]


def test_differences_from_one_small_level_name_it_and_do_not_pass_for_no_differences():
    assert "differs significantly at 5% (p < 0.001)" in sentence("provinces", "12 levels")
    none = sentence("provinces", "none has a 95% interval that excludes 0")
    assert "between “Aland” (n = 8) and the other levels of “province”" in none
    assert "not compared with each other" in none
    assert "“province” with “Aland” alone" in sentence("province effects", "11 average marginal")
    assert sentence("province effects", "are alike").endswith("p < 0.001.")


def test_no_estimate_is_quoted_where_the_answers_allow_every_share_or_none():
    assert "is unknown: its 99.9% interval is 0.0% to 100.0%" in said("three people")[0]
    # The arms' means are 1.01 and 1.5.
    assert "is unknown: the lists give −49.0% (" in said("swapped lists")[0]


def test_a_difference_says_which_way_it_runs():
    # (40.045% − 40%) / 0.75
    assert re.search(
        r"is 0.06 percentage points .* “y” less “x”", sentence("millions", "difference")
    )


def test_a_comparison_gives_one_verdict_its_prevalences_and_why_a_better_fit_was_passed_over():
    [fit] = [each for each in said("two years") if each.startswith("The test of fit")]
    assert "at the 5% level in table “2002” (p = 0.041); it is kept because" in fit
    assert "1% level over the 2 tables together (p = 0.158)" in fit
    assert "3.7% (95% interval 1.4% to 6.8%) for “A”" in sentence("two years", "“2002”, where")
    rival = sentence("two years", "significantly better")
    assert "passed over because it is not identified in table “2006”" in rival
    assert "even at the 1% level" in sentence("one table", "The test of fit")


def test_a_regression_names_levels_in_words_and_numbers_in_useful_steps():
    ratios, result = shown_table("income", "odds_ratios"), awkward("income").result
    assert list(ratios) == ["income (per 10,000)", "dose (per 0.001)", "age", "sex: man vs woman"]
    slope = result.coefficients[1]
    ends = np.exp(1e4 * np.array([slope.estimate, slope.lower, slope.upper]))
    assert ratios["income (per 10,000)"][:3] == [f"{each:.3f}" for each in ends]
    effect = 1e6 * result.marginal_effects[0].estimate
    assert f"of {effect:.1f} percentage points" in sentence(
        "income", "each 10,000 more of “income”"
    )
    assert sentence("income", "“sex” being “man” rather than “woman”")
    assert "income (per 10,000) × sex: woman" in shown_table("product", "coefficients")


def test_a_regression_s_downloads_keep_the_result_s_names_and_units():
    table = next(each for each in awkward("income").tables if each.name == "coefficients")
    found = [(each.name, each.estimate) for each in awkward("income").result.coefficients]
    assert [(row["name"], row["estimate"]) for row in table.rows] == found


def test_every_sentence_names_its_question_whole_and_its_rows():
    short = Abbreviations(awkward("men"))
    assert len(said("men")) == 4
    for each in map(short, said("men")):
        assert each.startswith("In the rows where sex is man, ")
        assert f"“{QUESTION}”" in each


def test_a_filter_on_one_table_is_not_said_of_another():
    columns = {name: [0, 1, 0, 0, 1] * 40 for name in "ab"} | {"sex": ["f", "m"] * 100}
    table = {"questions": ["a", "b"], "design": FORCED, "data": {"columns": columns}}
    men = table | {"name": "men", "data": {"columns": columns, "where": {"sex": ["m"]}}}
    own = report("comparison", tables=[men, table], self_protection=["none"], orders=[2])
    assert own.finding[2].startswith(
        "With table “men” restricted to the rows where sex is m, under"
    )


def test_a_label_s_own_quotes_and_full_stops_end_no_sentence():
    first = "It is 1.5 for “Say “no”. Then stop”."
    assert sentences_in(f"{first} It is 2.") == [first, "It is 2."]


def test_an_imputation_has_one_gap_at_the_correlation_in_use():
    gap = shown_table("two sexes", "contrasts")["corrected"][:3]
    assert shown_table("two sexes", "sensitivity")["0.3"][:3] == gap
    assert "{} ({} to {}) when corrected".format(*gap) in sentence("two sexes", "The gap")


def test_a_battery_s_stem_stands_once_in_each_sentence():
    first = Abbreviations(awkward("long loglinear"))(awkward("long loglinear").finding[0])
    assert [each.count(LONG) for each in sentences_in(first)] == [1, 1]
    assert "“…selling things at markets or on the internet”" in first


def test_a_short_form_keeps_the_words_that_differ():
    labels = [
        f"Did you use {x} at any time in the twelve months before today" for x in ("ice", "hash")
    ]
    short = Abbreviations(replace(awkward("men"), labels=labels))
    assert [*map(short, labels)] == ["Did you use ice…", "Did you use hash…"]


def test_a_pooled_regression_names_the_reference_of_each_group():
    main = cases.survey(400, 1.5)["columns"]
    main["area"] = ["a", "b", "c", "b", "c"] * 80
    main["area"] = [
        x if sex == "men" or x != "a" else "b"
        for x, sex in zip(main["area"], main["sex"], strict=True)
    ]
    fields = cases.imputation(main={"columns": main}, validation=None, covariates=["area"])
    parent = veilstat.perform(KINDS["imputation"].request.model_validate(fields))
    request = KINDS["pooled_analysis"].request(
        model="linear", outcome="partners_perturbed", predictors=["area"], by="sex"
    )
    own = describe(request, veilstat.perform(request, parent=parent).result)
    names = [(row["group"], row["name"]) for row in own.tables[0].for_reader]
    assert {("men", "area: c vs a"), ("women", "area: c vs b")} <= set(names)
    assert figures_missing(own) == []


@pytest.mark.parametrize("name", ["provinces", "income", "two sexes", "loglinear", "share"])
def test_the_estimate_and_its_interval_come_first(name):
    for table in awkward(name).tables:
        headings = table.excerpt().headings
        if "SE" in headings and "Upper 95%" in headings:
            assert headings.index("Upper 95%") < min(
                4 + (name == "two sexes"), headings.index("SE")
            )


def report(kind, **fields):
    request = KINDS[kind].request.model_validate(fields)
    return describe(request, veilstat.run(request))


def test_a_plan_for_two_groups_sizes_each_and_gives_the_best_design_s_probabilities():
    noisy = {"type": "forced", "p_forced_yes": 0.3, "p_forced_no": 0.3}
    fields = {"prevalence": 0.3, "comparison_prevalence": 0.15, "power": 0.8}
    fields |= {"alternatives": [{"design": FORCED}], "privacy_limit": {"epsilon": 2.5}}
    finding = report("power", design=noisy, **fields).finding[-1]
    assert "“forced 2”, a forced-response design (P(forced yes) = 0.1667;" in finding
    assert finding.endswith("respondents in each group.")


def test_a_fit_without_intervals_names_no_method_for_them():
    x = np.arange(40)
    data = {"columns": {"x": x.tolist(), "y": (1 * (x > 20)).tolist()}}
    fields = {"data": data, "response": "y", "design": DIRECT, "predictors": ["x"]}
    step = report("regression", **fields, estimator="maximum_likelihood").methods
    assert "Intervals" not in step
    assert "Standard errors" not in step
    assert "Intervals are 95% Wald" in report("regression", **fields).methods
