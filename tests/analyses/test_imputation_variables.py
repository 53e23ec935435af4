"""Variables of each type, linked validation, clusters, and coverage on real populations."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from tests.imputation.cases import FEW, analyse, codes, copies_of, impute_y, matrix_of
from tests.oracles.real_populations import Population
from tests.shared import reference, shared

LEVELS = ["poor", "fair", "good", "excellent"]
LINKED = {"linked": True, "validation_variable": "truth"}
SHAPES = {
    "count": lambda latent: np.floor(np.exp(latent + 1)),
    "binary": lambda latent: (latent > 0.5) * 1.0,
    "ordered": lambda latent: np.digitize(latent, [-1, 0, 1]) + 1.0,
    "continuous": lambda latent: latent * 3 - 1,
}


def survey(kind, rows, seed, bias=0.0, cluster_sd=0.0):
    """The report "y" is biased and noisy. "number" is the truth as a number."""
    rng = np.random.default_rng(seed)
    age, school = rng.integers(18, 80, rows), np.arange(rows) // 20
    latent = (age - 48) / 30 + rng.normal(size=rows) + rng.normal(0, cluster_sd, rows)[school]
    truth, y = (SHAPES[kind](x) for x in (latent, latent + bias * rng.gamma(1, 1, rows)))
    table = pd.DataFrame({"age": age, "y": y, "truth": truth, "number": truth, "school": school})
    if kind == "ordered":
        table[["y", "truth"]] = table[["y", "truth"]].map(lambda code: LEVELS[int(code) - 1])
    return table.assign(sex=np.resize(["f", "m"], rows), weight=rng.uniform(1, 3, rows))


def options(kind):
    return {"levels": LEVELS} if kind == "ordered" else {}


@pytest.mark.parametrize("kind", SHAPES)
def test_every_option_works_for_every_type(kind):
    main, validation = survey(kind, 800, 1, bias=0.5), survey(kind, 400, 2)
    design = {"weights": "weight", "clusters": "school"}
    fields = {
        "by": "sex",
        "correlation": 0.5,
        "sensitivity": [0, 0.8],
        "validation_sampling": design,
    }
    outcome = impute_y(main, validation, **options(kind), **design, **fields, nests=30)
    result = outcome.result
    assert result.variable_type == kind
    for group in result.groups:
        corrected, accurate = group.corrected_mean, group.validation_mean
        assert abs(corrected.estimate - accurate.estimate) < 1.5 * accurate.se
        assert 0.7 < corrected.se / accurate.se < 1.5
        shift = group.perturbed_mean.estimate - group.observed_mean.estimate
        assert abs(shift) < 0.5 * group.observed_mean.se
    none, strong = (row.achieved for row in result.sensitivity.rows)
    assert none == 0 < 0.2 < result.dependence[0].achieved < strong <= 0.8
    assert np.mean([each.overlap for each in result.information_loss.overlaps]) > 0.7
    assert sum(each.perturbed for each in result.histograms) == pytest.approx(2)
    assert "disclosure_risk" not in codes(result)
    if kind in ("binary", "ordered"):
        assert set(copies_of(outcome).y_corrected) == set(main.y)


@pytest.mark.parametrize("kind", SHAPES)
def test_a_linked_report_predicts_its_own_truth(kind):
    main, validation = survey(kind, 1500, 1, bias=0.3), survey(kind, 500, 2, bias=0.3)
    main.loc[:9, "y"] = None
    outcome = impute_y(main, validation, **options(kind), **LINKED, nests=30)
    result, copies = outcome.result, copies_of(outcome)
    assert result.files[:2] == ["in-house.csv", "in-house.dta"]
    assert "y" not in copies
    assert (copies[".id"] == copies.row + 1).all()
    mean = result.groups[0].corrected_mean
    assert abs(mean.estimate - main.number.mean()) < 2.5 * mean.se
    assert result.groups[0].observed_mean.lower > mean.estimate
    first = copies.y_corrected[:1500].map(LEVELS.index if kind == "ordered" else float)
    assert first.reset_index(drop=True).corr(main.number, method="spearman") > 0.65


def test_validated_respondents_keep_their_truth_under_rubins_rule():
    main = survey("continuous", 600, 1, bias=0.5).round(2)
    main.loc[200:, "truth"] = np.nan
    outcome = impute_y(main, main, **LINKED, validation_in_main=True, nests=20)
    copies, mean = matrix_of(outcome, "y_corrected"), outcome.result.pooling[0]
    assert (copies[:, :200] == main.truth[:200].to_numpy()).all()
    variance = copies.var(axis=1, ddof=1).mean() / 600 + 41 / 40 * copies.mean(axis=1).var(ddof=1)
    assert (mean.rule, mean.se**2) == ("rubin", pytest.approx(variance))


def test_a_linked_count_model():
    main, validation = survey("count", 600, 1, bias=0.3), survey("count", 300, 2, bias=0.3)
    outcome = impute_y(main, validation, **LINKED, family="negative_binomial", **FEW)
    assert np.corrcoef(matrix_of(outcome, "y_corrected").mean(axis=0), main.truth)[0, 1] > 0.7


def test_labelled_categories_keep_their_codes(tmp_path):
    table = survey("ordered", 400, 1)
    table["y"] = table.number.map({1: 1, 2: 2, 3: 8, 4: 9})
    labels = {"y": dict(zip([1, 2, 8, 9], LEVELS, strict=True))}
    pyreadstat.write_dta(table[["age", "y"]], tmp_path / "main.dta", variable_value_labels=labels)
    outcome = impute_y(tmp_path / "main.dta", tmp_path / "main.dta", nests=20)
    assert outcome.result.groups[0].observed_mean.estimate == pytest.approx(table.y.mean())
    share = analyse(outcome, outcome="y_corrected", outcome_level="good").estimates[0]
    assert share.estimate == pytest.approx((copies_of(outcome).y_corrected == "good").mean())
    assert share.estimate == pytest.approx((table.y == 8).mean(), abs=0.02)


@pytest.mark.parametrize(
    ("kind", "family"), [("binary", "auto"), ("continuous", "auto"), ("count", "negative_binomial")]
)
def test_perturbed_copies_have_the_real_design_effect(kind, family):
    main = survey(kind, 2000, 1, cluster_sd=0.6)
    (group,) = impute_y(main, clusters="school", family=family).result.groups
    assert group.observed_mean.se > 1.7 * main.y.sem()
    assert group.synthetic_se_ratio == pytest.approx(1, abs=0.25 if kind == "count" else 0.1)


def test_perturbed_copies_have_the_real_variance_under_informative_weights():
    main = survey("binary", 2000, 1).eval("y = y * (age > 60)").eval("weight = weight * (1 + y)")
    (group,) = impute_y(main, covariates=[], weights="weight").result.groups
    assert group.perturbed_mean.estimate == pytest.approx(group.observed_mean.estimate, abs=0.003)
    assert group.synthetic_se_ratio == pytest.approx(1, abs=0.05)


def test_a_kept_column_on_another_scale_does_not_move_the_correction():
    main, validation = (
        survey("continuous", 800, seed).eval("pay = y + 4 * weight") for seed in (1, 2)
    )
    result = impute_y(main, validation.eval("pay = 12 * pay"), keep=["pay"], nests=20).result
    assert [model.kept_columns for model in result.models] == [["pay"], []]
    assert result.groups[0].corrected_mean.estimate == pytest.approx(validation.y.mean(), abs=0.2)


def test_a_missing_covariate_has_an_effect_of_its_own():
    main = survey("continuous", 1000, 1)
    main["income"] = np.where(main.y + np.resize([-3, 0, 3], 1000) > 2, np.nan, main.weight)
    copies = matrix_of(impute_y(main, covariates=["income"]), "y_perturbed")
    assert copies[:, main.income.isna()].mean() == pytest.approx(
        main.y[main.income.isna()].mean(), abs=0.2
    )


def test_measured_obesity():
    table = pd.read_csv(shared("data/selfreport.csv")).rename(columns={"br": "y", "bm": "truth"})
    main, validation = (table[table.src == each] for each in ("mgg", "krul"))
    outcome = impute_y(main, validation, ["age", "sex"], **LINKED)
    expected = reference("imputation/other_variables")["selfreport"]["two_stage"]
    obese = analyse(outcome, outcome="y_corrected", at_least=30).estimates[0]
    assert obese.estimate == pytest.approx(expected["obese"]["estimate"], abs=0.01)
    assert obese.se == pytest.approx(expected["obese"]["se"], rel=0.15)
    mean = outcome.result.groups[0].corrected_mean
    assert mean.estimate == pytest.approx(expected["mean_bmi"]["estimate"], abs=0.1)


def test_the_validated_vote():
    table = pd.read_csv(shared("data/cces2018_vote.csv"))
    table = table.rename(columns={"reported": "y", "validated": "truth"})
    main, validation = (table[table.holdout == each] for each in ("main", "validation"))
    (group,) = impute_y(main, validation, ["age", "educ", "sex"], **LINKED).result.groups
    expected = reference("imputation/other_variables")["cces"]
    assert group.corrected_mean.estimate == pytest.approx(expected["plug_in"], abs=0.01)
    assert group.corrected_mean.lower < expected["truth"] < group.corrected_mean.upper


@pytest.mark.parametrize(
    ("name", "kind", "scenario"),
    [("cigarettes", "corrected", "shifted"), ("bad days", "perturbed", "clustered")],
)
def test_intervals_cover_on_a_real_population(name, kind, scenario):
    # The long study is benchmarks/coverage_imputation.py.
    population = Population(name, shared("data"))
    coverage, _ = population.study(kind, scenario, 300, 40, nests=15, copies_per_nest=2)
    assert coverage.mean() >= 0.9
    assert coverage.min() >= 0.82
