"""Awkward data gets a right answer, or an error that names the cause and quotes no value."""

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from tests.imputation.cases import FEW, SOURCES, codes, copies_of, impute, surveys
from tests.shared import shared
from veilstat import VeilstatError
from veilstat_schemas.imputation import ImputationRequest

MARKER = "zq-marker"


def changed(table, column, rows, value):
    values = table[column].astype(object)
    values[values.index[:rows]] = value
    return table.assign(**{column: values})


MAIN, VALIDATION = surveys(200, 120)
ORDERED = {"count": None, "variable": "marital", "covariates": ["age"]}
REFUSED = {
    "group_not_in_validation": (changed(MAIN, "sex", 30, MARKER), VALIDATION, {}),
    "group_too_small": (
        changed(MAIN, "sex", 30, MARKER),
        changed(VALIDATION, "sex", 4, MARKER),
        {},
    ),
    "invalid_count": (changed(MAIN, "partners", 1, -7731), VALIDATION, {}),
    "invalid_count/fraction": (MAIN, changed(VALIDATION, "partners", 1, 7731.5), {}),
    "not_a_number": (changed(MAIN, "partners", 1, MARKER), VALIDATION, {}),
    "count_too_large": (changed(MAIN, "partners", 1, 77310000), VALIDATION, {}),
    "all_zero_counts": (MAIN.assign(partners=0), VALIDATION, {}),
    "all_zero_counts/validation": (MAIN, VALIDATION.assign(partners=0), {}),
    "special_codes": (MAIN, changed(VALIDATION, "partners", 5, 997), {}),
    "covariate_types_differ": (MAIN, VALIDATION.assign(educ=MARKER), {}),
    "level_not_in_validation": (MAIN, VALIDATION.assign(marital=MARKER), {}),
    "level_not_in_validation/diffuse": (
        changed(MAIN, "marital", 9, MARKER),
        VALIDATION,
        {"priors": "diffuse"},
    ),
    "identifying_column": (MAIN.assign(marital=[f"{MARKER}{n}" for n in range(200)]), None, {}),
    "too_many_coefficients": (
        surveys(1000)[0].assign(marital=[f"{MARKER}{n % 200}" for n in range(1000)]),
        None,
        {"by": None},
    ),
    "unordered_categories": (MAIN, None, ORDERED),
    "unknown_category": (MAIN, None, ORDERED | {"levels": ["married", "never", "widowed"]}),
    "count_model_only": (MAIN, None, ORDERED | {"variable": "sex", "by": None, "widen": True}),
    "invalid_count/parametric": (
        MAIN,
        None,
        {"count": None, "variable": "weight", "family": "poisson"},
    ),
    "too_many_groups": (surveys(600)[0].assign(sex=np.arange(600) // 10), VALIDATION, {}),
    "count_released": (MAIN.assign(twin=MAIN.partners), VALIDATION, {"keep": ["twin"]}),
    "text_too_long": (MAIN.assign(essay=MARKER * 300), VALIDATION, {"keep": ["essay"]}),
    "unknown_group": (MAIN, VALIDATION, {"compare": ["male", "other"]}),
    "no_rows": (MAIN.assign(weight=np.nan), VALIDATION, {"weights": "weight"}),
    "imputation_exploded": (changed(MAIN, "age", 1, 77310), VALIDATION, {"priors": "diffuse"}),
}


@pytest.mark.parametrize("case", REFUSED)
def test_the_error_names_the_cause_and_no_value(case):
    main, validation, fields = REFUSED[case]
    with pytest.raises(VeilstatError) as error:
        impute(main, validation, **fields)
    assert error.value.code == case.split("/")[0]
    assert MARKER not in str(error.value)
    assert "7731" not in str(error.value).replace(",", "")


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"keep": ["partners"]}, "count_released"),
        ({"covariates": [{"interaction": ["age", "partners"]}]}, "count_released"),
        ({"keep": [".id"]}, "reserved_column"),
        ({"by": "age"}, "by_as_covariate"),
        ({"validation": None, "correlation": 0.5}, "validation_needed"),
        ({"family": "poisson", "sensitivity": [-0.1]}, "negative_correlation"),
        ({"draw": "conditional"}, "conditional_draw"),
        ({"compare": ["a", "b"]}, "compare"),
        ({"nests": 200, "copies_per_nest": 50}, "too_many_copies"),
        ({"weights": "partners"}, "count_released"),
        ({"variable": "partners"}, "variable"),
        ({"count": None}, "variable"),
        ({"family": "donors", "widen": True}, "count_model_only"),
        ({"linked": True}, "linked"),
        ({"validation_in_main": True}, "linked"),
        ({"linked": True, "validation_count": "truth", "correlation": 0.5}, "linked"),
    ],
)
def test_what_needs_no_data_is_refused_at_once(fields, code):
    with pytest.raises(ValidationError) as error:
        ImputationRequest(**SOURCES | {"count": "partners", "covariates": ["age"]} | fields)
    assert error.value.errors()[0]["type"] == code


def test_a_level_that_validation_lacks_is_named_and_bridged():
    result = impute(changed(MAIN, "marital", 12, "engaged"), VALIDATION, by=None).result
    (group,) = result.groups
    assert group.levels_not_in_validation == ["marital[engaged]"]
    assert group.outside_validation_share >= 12 / 200
    assert group.corrected_mean.estimate == pytest.approx(VALIDATION.partners.mean(), rel=0.3)
    assert {"level_not_in_validation", "propensity_separated"} <= codes(result)


def test_collinear_and_constant_covariates_change_nothing():
    tables = [table.assign(born=2026 - table.age, wave=3) for table in (MAIN, VALIDATION)]
    plain = impute(*tables, covariates=["age"], **FEW).result
    padded = impute(*tables, covariates=["age", "born", "wave"], **FEW).result
    assert padded.groups == plain.groups
    assert "covariate_dropped" in codes(padded)


def test_rescaling_a_covariate_changes_nothing():
    tables = [table.assign(age=1e6 + 365.25 * table.age) for table in (MAIN, VALIDATION)]
    results = [impute(*each, **FEW).result for each in (tables, (MAIN, VALIDATION))]
    first, second = (result.groups[0].corrected_mean.estimate for result in results)
    assert first == pytest.approx(second, rel=0.001)


def test_rows_with_gaps_are_imputed():
    main = changed(changed(MAIN, "partners", 10, None), "educ", 30, None)
    main = changed(changed(main, "marital", 8, None), "sex", 7, None)
    outcome = impute(main, changed(VALIDATION, "sex", 2, "other"), **FEW)
    result, copies = outcome.result, copies_of(outcome)
    assert (result.rows.used, result.validation_rows.used) == (200, 118)
    assert sum(group.rows for group in result.groups) == 193
    assert {"rows_without_group", "missing_counts_imputed"} <= codes(result)
    assert copies[["partners_corrected", "partners_perturbed"]].notna().all(axis=None)
    first = copies[copies[".imp"] == 1]
    assert first[["educ", "marital", "sex"]].isna().sum().tolist() == [30, 8, 7]
    women = MAIN[10:].query("sex == 'female'").partners
    assert result.groups[0].observed_mean.estimate == pytest.approx(women.mean())


@pytest.mark.parametrize(
    "counts",
    [
        [3] * 200,
        [0] * 199 + [1],
        [0, 1] * 100,
        [1] * 199 + [900_000],
        list(range(500_000, 500_200)),
    ],
    ids=["constant", "one event", "binary", "outlier", "huge"],
)
@pytest.mark.parametrize("family", ["donors", "negative_binomial"])
def test_odd_counts_give_finite_means(counts, family):
    table = MAIN.assign(partners=counts)
    (group,) = impute(table, table, by=None, family=family, nests=20).result.groups
    for mean in group.corrected_mean, group.perturbed_mean:
        assert mean.lower <= np.mean(counts) <= mean.upper


def test_a_group_within_one_cluster_has_no_standard_error():
    main = MAIN.assign(school=np.where(MAIN.sex == "male", 0, 1 + MAIN.index % 20))
    result = impute(main, VALIDATION, clusters="school", **FEW).result
    women, men = result.groups
    assert women.observed_mean.se > 0
    assert (men.observed_mean.se, men.corrected_mean.se, men.perturbed_mean.se) == (None,) * 3
    assert "no_degrees_of_freedom" in codes(result)


def test_special_codes_can_be_declared_or_confirmed():
    main = changed(MAIN, "partners", 6, 995)
    declared = {"dataset_id": "main", "missing": [{"min": 989, "max": 999}]}
    means = [
        impute(main, by=None, **FEW, **fields).result.groups[0].observed_mean.estimate
        for fields in ({"main": declared}, {"confirm_counts": True})
    ]
    assert means == pytest.approx([MAIN.partners[6:].mean(), main.partners.mean()])


def test_one_special_code_is_refused_unless_real_values_lie_around_it():
    main = changed(MAIN, "partners", 1, 999)
    with pytest.raises(VeilstatError, match="likely special codes"):
        impute(main, **FEW)
    main.loc[5, "partners"] = 1500
    mean = impute(main, by=None, **FEW).result.groups[0].observed_mean
    assert mean.estimate == pytest.approx(main.partners.mean())


def test_the_gss_as_coded_is_refused_by_name():
    table = pd.read_csv(shared("data/gss1996_raw_codes.csv"))
    with pytest.raises(VeilstatError, match='"numwomen" has likely special codes'):
        impute(table, count="numwomen")
