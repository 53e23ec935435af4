"""What may go into a release, what informs its models, and how well it hides real values."""

import numpy as np
import pandas as pd
import pytest

from tests.imputation.cases import FEW, analyse, codes, impute_y, matrix_of, surveys
from tests.shared import shared
from veilstat import VeilstatError
from veilstat.imputation.leaks import LeakTest
from veilstat.numerics.arrays import Categorical

MAIN, VALIDATION = (table.rename(columns={"partners": "y"}) for table in surveys(1000, 600))


def as_text(values):
    codes, levels = pd.factorize(np.asarray(values))
    return Categorical(codes, tuple(map(str, levels)))


FORMS = {
    "shifted": lambda y, male, rng: y + 1,
    "logged": lambda y, male, rng: -np.log1p(y),
    "banded": lambda y, male, rng: np.digitize(y, [1, 5, 12]) * 1.0,
    "in two bands": lambda y, male, rng: (y > np.quantile(y, 0.6)) * 1.0,
    "in named bands": lambda y, male, rng: as_text(np.digitize(y, [1, 5, 12])),
    "as text": lambda y, male, rng: as_text(y.round()),
    "top-coded": lambda y, male, rng: np.minimum(y, 10),
    "with more digits": lambda y, male, rng: y + rng.random(len(y)) * 1e-4,
    "in one group": lambda y, male, rng: np.where(male, y, rng.permutation(y)),
    "with 0 for others": lambda y, male, rng: np.where(rng.random(len(y)) < 0.5, y + 1, 0),
    "missing for some": lambda y, male, rng: np.where(rng.random(len(y)) < 0.5, y, np.nan),
    "with a few edits": lambda y, male, rng: np.where(np.arange(len(y)) % 100 == 99, 3, y),
}
HARMLESS = {
    "a screener": lambda y, male, rng: (y > y.min()) * 1.0,
    "a strong predictor": lambda y, male, rng: y * rng.lognormal(0, 0.25, len(y)),
    "a follow-up": lambda y, male, rng: np.where(y > y.min(), rng.integers(12, 30, len(y)), 0.0),
    "an identifier": lambda y, male, rng: as_text(np.arange(len(y))),
    "a constant": lambda y, male, rng: y * 0,
}


@pytest.mark.parametrize("rows", [60, 1000])
@pytest.mark.parametrize("is_count", [True, False])
def test_other_forms_of_the_variable_are_found_and_other_columns_are_not(rows, is_count):
    rng, male = np.random.default_rng(1), (MAIN.sex[:rows] == "male").to_numpy()
    y = MAIN.y[:rows].to_numpy(float) + (0 if is_count else rng.random(rows))
    test = LeakTest(y, male.astype(int))
    found = [
        name for name, form in (FORMS | HARMLESS).items() if test.gives_away(form(y, male, rng))
    ]
    assert found == list(FORMS)


def test_noise_is_not_refused_in_small_groups():
    rng = np.random.default_rng(1)
    test = LeakTest(MAIN.y[:60].to_numpy(float), np.arange(60) // 15)
    columns = rng.integers(rng.integers(2, 30, (1000, 1)), size=(1000, 60))
    assert not any(test.gives_away(column * 1.0) for column in columns)


def test_a_yes_no_variables_own_copy_is_refused_and_its_strong_predictor_is_not():
    main = MAIN.assign(y=(MAIN.y > 5) * 1, twin=np.where(MAIN.y > 5, "no", "yes"))
    main["near"] = np.where(np.arange(1000) % 10, main.y, 1 - main.y)
    with pytest.raises(VeilstatError, match='from "twin":'):
        impute_y(main, keep=["near", "twin"])


def mode_hits(outcome, real):
    copies = matrix_of(outcome, "y_perturbed").astype(int)
    return np.mean([np.bincount(column).argmax() for column in copies.T] == real)


def risks(outcome):
    found = outcome.result.disclosure_risk
    return {each.guess_from: each.exact_share for each in found if each.rows_considered == "all"}


@pytest.mark.parametrize("columns", [0, 5, 2000])
def test_the_copies_beat_the_covariates_by_two_points_at_most(columns):
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(1000, columns)).round(1))
    main = MAIN.join(noise.add_prefix("x"))
    keep = [f"x{number}" for number in range(columns)]
    outcome = impute_y(main, covariates=["age", "educ", "marital", "sex"], keep=keep)
    found = risks(outcome)
    assert found["perturbed"] <= found["covariates"] + 0.02
    assert len(outcome.result.models[0].kept_columns) <= 5
    assert "disclosure_risk" not in codes(outcome.result)
    if columns < 2000:
        assert found["perturbed"] == pytest.approx(mode_hits(outcome, main.y))


def test_a_kept_column_informs_both_variables_and_an_identifier_neither():
    rng = np.random.default_rng(1)
    main, validation = (
        table.assign(
            drinks=np.log1p(table.y) + rng.normal(0, 2, len(table)), code=range(len(table))
        )
        for table in (MAIN, VALIDATION)
    )
    noise = {f"x{number}": rng.normal(size=1000) for number in range(60)}
    outcome = impute_y(main.assign(**noise), validation, keep=["code", *noise, "drinks"], nests=20)
    assert [model.kept_columns[0] for model in outcome.result.models] == ["drinks", "drinks"]
    assert not any("code" in model.kept_columns for model in outcome.result.models)
    for column, table in ("y_perturbed", main), ("y_corrected", validation):
        slope = analyse(outcome, model="linear", outcome=column, predictors=["drinks"]).estimates[1]
        assert slope.lower > 0
        assert abs(slope.estimate - np.polyfit(table.drinks, table.y, 1)[0]) < slope.se
    with pytest.raises(VeilstatError, match="false zero"):
        analyse(outcome, model="linear", outcome="y_perturbed", predictors=["x0"])


@pytest.mark.parametrize("field", ["keep", "covariates"])
def test_risk_counts_a_column_that_is_often_the_real_value(field):
    often = np.where(np.arange(1000) % 2, MAIN.y, MAIN.y[::-1])
    outcome = impute_y(MAIN.assign(earlier=often), **{field: ["earlier"]})
    assert risks(outcome)["columns"] > 0.4 > 2 * risks(outcome)["covariates"]
    assert "disclosure_risk" in codes(outcome.result)


def test_smokers_go_out_and_the_heap_at_20_stays():
    table = pd.read_csv(shared("data/sd2011_cigarettes.csv")).rename(columns={"nociga": "y"})
    covariates = ["sex", "age", "edu", "marital", "income"]
    outcome = impute_y(table, covariates=covariates, keep=["smoke"], nests=10)
    assert outcome.result.rows.used == 5000
    found = analyse(outcome, outcome="y_perturbed", at_least=20, by="smoke").estimates
    assert [each.name for each in found] == ["overall", "NO", "YES"]
    real = (table.y.dropna() >= 20).groupby(table.smoke).mean()
    assert [each.estimate for each in found] == pytest.approx([0.114, *real], abs=0.01)


def test_respondents_who_are_in_both_surveys_count_once_for_a_rare_level():
    main = MAIN.assign(town=["zq-islet"] * 4 + ["hill", "port"] * 498, truth=MAIN.y // 2)
    fields = {"linked": True, "validation_in_main": True, "validation_variable": "truth"}
    result = impute_y(main, main[:300], ["town"], **fields, **FEW).result
    assert "zq-islet" not in result.model_dump_json()


def test_a_real_coefficient_rests_on_no_lone_respondent():
    main = MAIN.assign(town=["port"] + ["hill"] * 499 + ["port"] * 250 + ["hill"] * 250)
    main = main.assign(half=np.arange(1000) // 500)
    result = impute_y(main, covariates=["town"], by="half", **FEW).result
    named = [(each.group, each.name) for each in result.information_loss.overlaps]
    assert [group for group, name in named if name.startswith("town")] == ["1"]
