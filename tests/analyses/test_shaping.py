"""Analyses of filtered and derived data, against the same analyses of data that pandas shaped."""

import json
import subprocess

import numpy as np
import pandas as pd
import pytest

import veilstat
from tests.design_cases import codes, near, refusal, run
from tests.oracles.designs import DIRECT, FORCED
from tests.shared import ROOT, program, shared
from veilstat.analyses.parsing import validate
from veilstat.analyses.registry import KINDS
from veilstat.reports import describe

BENEFITS = pd.read_csv(ROOT / "examples/benefits.csv")
MAIN = pd.read_csv(ROOT / "examples/main-survey.csv")
VALIDATION = pd.read_csv(ROOT / "examples/validation-survey.csv")
QUESTIONS = ["worked", "odd_jobs", "healthier"]
DESIGN = {"weights": "weight", "strata": "stratum", "clusters": "psu"}
FEW = {"count": "partners", "nests": 3, "copies_per_nest": 2, "seed": 1}
FIELDS = {
    "prevalence": {"response": "worked", "design": FORCED, "by": "region"},
    "regression": {"response": "worked", "design": FORCED, "predictors": ["income", "region"]},
    "correlation": {"variables": [{"column": "worked", "design": FORCED}, {"column": "income"}]},
    "loglinear": {"questions": QUESTIONS, "design": FORCED, "order": 1, "seed": 1},
    "comparison": {"questions": QUESTIONS, "design": FORCED},
}


def perform(kind, fields, parent=None, **datasets):
    request = validate(KINDS[kind].request, fields)
    outcome = veilstat.perform(request, datasets, parent=parent)
    return outcome, describe(request, outcome.result)


def figures(part):
    """A result without its count of rows."""
    if isinstance(part, dict):
        return {key: figures(each) for key, each in part.items() if not key.endswith("rows")}
    return list(map(figures, part)) if isinstance(part, list) else part


def case(name):
    return json.loads(shared(f"cases/randomized/{name}.json").read_text())


@pytest.mark.parametrize("kind", FIELDS)
def test_a_filter_gives_what_the_rows_alone_give_and_the_report_says_so(kind):
    def analysed(rows, **coding):
        fields = FIELDS[kind] | {"data": {"dataset_id": "rows", **coding}}
        fields = {"tables": [fields], "seed": 1} if kind == "comparison" else fields
        return perform(kind, fields, rows=rows)

    filtered, report = analysed(BENEFITS, where={"sex": ["woman"], "age": [{"min": 25}]})
    alone, plain = analysed(BENEFITS.query("sex == 'woman' and age >= 25"))
    assert figures(filtered.result.model_dump()) == figures(alone.result.model_dump())
    for text in report.finding[0], report.methods:
        assert "where sex is woman and age is at least 25" in text
    assert "the rows where" not in plain.methods


def test_a_report_names_none_of_several_codes():
    data = {"dataset_id": "rows", "where": {"age": [31, 32, 33, 34]}}
    _, report = perform(
        "prevalence", {"data": data, "response": "worked", "design": FORCED}, rows=BENEFITS
    )
    assert "In the rows where age is one of 4 chosen values or ranges, the" in report.finding[0]


R_DOMAIN = """
suppressMessages(library(survey))
rows <- read.csv(commandArgs(TRUE)[1])
design <- svydesign(~school, strata = ~region, weights = ~weight, data = rows, nest = TRUE)
found <- svymean(~cheated, subset(design, school <= 5 & sex == "male"))
cat(sprintf("%.15g", c(coef(found), SE(found))))
"""


def test_under_a_sampling_design_a_filter_is_a_domain_as_in_r():
    path = ROOT / "examples/students.csv"
    printed = subprocess.check_output([program("Rscript"), "-e", R_DOMAIN, path])
    fields = {"response": "cheated", "design": DIRECT}
    fields |= {"weights": "weight", "strata": "region", "clusters": "school"}
    where = {"school": [{"max": 5}], "sex": ["male"]}
    found = run("prevalence", path, {"where": where}, **fields).moment[0]
    assert [found.estimate, found.se] == near(list(map(float, printed.split())), 1e-12)
    rows = pd.read_csv(path).query("school <= 5 and sex == 'male'")
    assert run("prevalence", {}, None, {x: rows[x] for x in rows}, **fields).moment[0].se != near(
        found.se
    )


def test_a_filter_leaves_five_people_however_many_rows_they_have():
    fields = {"response": "y", "design": DIRECT}
    few = ("too_few_people", "/data/where")
    columns = {"y": [1, 0, 1, 0, None, 1], "x": [1, 1, 1, 1, 1, 2], "n": [2, 1, 1, 1, 1, 4]}
    assert refusal("prevalence", columns, {"where": {"x": [1]}}, **fields) == few
    assert refusal("prevalence", columns, {"where": {"x": [3]}}, **fields) == few
    fields["count_column"] = "n"
    assert run("prevalence", columns, {"where": {"x": [1]}}, **fields).n == 5
    assert refusal("prevalence", columns, {"where": {"x": [2]}}, **fields) == few
    long = {"y": np.arange(60) % 2, "id": np.arange(60) // 3}
    fields = {"response": "y", "design": DIRECT, "random_intercept": "id"}
    assert refusal("regression", long, {"where": {"id": [{"max": 3}]}}, **fields) == few


def test_missing_codes_that_look_like_a_filter_get_a_warning_that_leads_to_one():
    fields = case("filter-ignored")
    result = run("prevalence", **fields)
    assert codes(result) == ["unused_missing_codes"]
    assert "`where`" in result.warnings[0].message
    fields["data"] = {"columns": fields["data"]["columns"], "where": {"item": ["tax"]}}
    result = run("prevalence", **fields)
    assert (result.prevalence[0].estimate, codes(result)) == (near(0.1), [])


def test_a_recode_that_merges_designs_is_refused_and_a_derived_copy_is_right():
    fields = case("recode-merges-design-groups")
    pointer = "/data/mapping_by_column/arm/B"
    assert refusal("regression", **fields) == ("design_groups_merged", pointer)
    mapping = fields["data"].pop("mapping_by_column")["arm"]
    fields["data"]["derive"] = {"method": {"recode": "arm", "mapping": mapping}}
    result = run(
        "regression", **fields | {"predictors": ["method"], "estimator": "maximum_likelihood"}
    )
    assert [each.estimate for each in result.coefficients] == near([np.log(0.2 / 0.8), 0])


def test_groups_may_be_renumbered_and_those_with_one_design_merged():
    columns = {"y": [0, 1] * 15, "arm": [1, 2, 3] * 10}
    for mapping, designs in [
        ({"2": 1, "3": 2}, {"1": DIRECT, "2": FORCED}),
        ({"2": 1}, {"1": DIRECT, "2": DIRECT, "3": FORCED}),
    ]:
        design = {"type": "by_group", "group": "arm", "designs": designs}
        coding = {"mapping_by_column": {"arm": mapping}}
        assert run("prevalence", columns, coding, response="y", design=design).n == 30


def test_a_crosswise_answer_may_be_same_or_different():
    columns, coding = {"y": [1] * 68 + [2] * 32}, {"mapping": {"1": "same", "2": "different"}}
    design = {"type": "crosswise", "p_harmless_yes": 0.2}
    result = run("prevalence", columns, coding, response="y", design=design)
    assert result.prevalence[0].estimate == near((0.68 - 0.8) / (0.2 - 0.8))
    assert (
        refusal("prevalence", columns, coding, response="y", design=FORCED)[0] == "unmapped_answer"
    )


def imputed(main, coding=None, validation=VALIDATION, **fields):
    surveys = {"main": {"dataset_id": "a", **(coding or {})}, "validation": {"dataset_id": "b"}}
    return perform("imputation", FEW | surveys | fields, a=main, b=validation)


def text_of(file):
    return b"".join(file.stream()).decode()


def test_a_filtered_imputation_releases_those_rows_alone_and_all_that_follows_says_so():
    outcome, report = imputed(MAIN, {"where": {"sex": ["male"]}}, covariates=["age"])
    alone, _ = imputed(MAIN.query("sex == 'male'"), covariates=["age"])
    assert text_of(outcome.files()["release.csv"]) == text_of(alone.files()["release.csv"])
    assert codes(outcome.result) == codes(alone.result)
    assert "main survey restricted to the rows where sex is male" in report.finding[0]
    assert "a chosen part" in text_of(outcome.files()["codebook.txt"])
    _, later = perform("pooled_analysis", {"outcome": "partners_corrected"}, outcome)
    assert "chose by sex" in later.finding[0]


def test_a_pooled_analysis_of_a_part_is_that_groups_and_needs_the_column_in_the_model():
    parent, _ = imputed(MAIN, covariates=["age", "marital"], **DESIGN)

    def pooled(**fields):
        fields["outcome"] = "partners_corrected"
        return perform("pooled_analysis", fields, parent)[0].result

    group = next(each for each in pooled(by="marital").estimates if each.group == "married")
    part = pooled(where={"marital": ["Married"]})
    assert (part.estimates[0].estimate, part.estimates[0].se) == near(
        (group.estimate, group.se), 1e-9
    )
    assert pooled(where={"age": [{"min": 40}]}).rows.used == (MAIN.age >= 40).sum()
    for where, code in [
        ({"partners_corrected": [1]}, "imputed_as_categories"),
        ({"psu": [1]}, "outside_the_model"),
        ({"age": [200]}, "too_few_people"),
        ({"town": [1]}, "unknown_column"),
    ]:
        with pytest.raises(veilstat.VeilstatError) as raised:
            pooled(where=where)
        assert raised.value.code == code


def test_a_derived_column_cannot_carry_the_real_values_into_a_release():
    derive = {"band": {"cut": "partners", "breaks": [1, 2, 5, 10]}}
    with pytest.raises(veilstat.VeilstatError, match="real values could be read"):
        imputed(MAIN, {"derive": derive}, covariates=["age"], keep=["band"])


def test_the_gss_as_coded_is_imputed_in_one_request():
    path = shared("data/gss1996_raw_codes.csv")
    validation = shared("data/validation_nhanes_n102.csv")
    marital = {"1": "married", "2": "widowed", "3": "divsep", "4": "divsep", "5": "never"}
    coding = {
        "missing": [{"min": 989, "max": 999}],
        "mapping_by_column": {"sex": {"1": "male", "2": "female"}, "marital": marital},
        "derive": {"partners": {"choose": {"male": "numwomen", "female": "nummen"}, "by": "sex"}},
    }
    fields = {"covariates": ["age", "educ", "marital"], "by": "sex"}
    fields |= {"weights": "wtssall", "strata": "vstrat", "clusters": "vpsu"}
    found, _ = imputed(path, coding, validation, **fields)
    rows = pd.read_csv(path)
    rows["partners"] = rows.numwomen.where(rows.sex == 1, rows.nummen).mask(lambda x: x >= 989)
    rows["sex"] = rows.sex.map({1: "male", 2: "female"})
    rows["marital"] = rows.marital.map({int(code): x for code, x in marital.items()})
    assert found.result == imputed(rows, None, validation, **fields)[0].result
