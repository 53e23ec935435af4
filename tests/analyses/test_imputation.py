import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.imputation.cases import PAPER, codes, copies_of, impute, surveys
from tests.oracles.count_surveys import DESIGN, true_mean
from tests.shared import reference, shared
from veilstat.imputation.pooling import Inference

PAIR_A = ("main_gss1996.csv", "validation_nhanes_n102.csv")
PAIR_B = ("main_gss2010_12.csv", "validation_nhanes2009_12.csv")


@pytest.fixture(scope="module")
def data():
    return surveys(1200, 800)


@pytest.fixture(scope="module", params=["donors", "negative_binomial"])
def outcome(data, request):
    return impute(*data, family=request.param, nests=60, copies_per_nest=3)


@pytest.fixture(scope="module")
def parametric(data):
    return impute(*data, priors="weakly_informative", nests=20)


def test_the_corrected_means_are_the_true_ones_and_the_perturbed_the_reported(data, outcome):
    for group in outcome.result.groups:
        counts = data[0].partners[data[0].sex == group.name]
        observed, corrected = group.observed_mean, group.corrected_mean
        assert (observed.estimate, observed.se) == pytest.approx((counts.mean(), counts.sem()))
        assert abs(corrected.estimate - true_mean()) < 3 * corrected.se
        assert abs(observed.estimate - true_mean()) > 4 * observed.se
        assert abs(group.perturbed_mean.estimate - observed.estimate) < 0.4 * observed.se


def test_the_nests_show_the_validation_samples_skewness():
    main, validation = surveys(1000, 100, noise="lognormal")
    (mean, _) = impute(main, validation, by=None, covariates=[]).result.pooling
    # A Bayesian bootstrap doubles a mean's skewness, and the raised variance adds to that.
    assert 1.8 < mean.skewness / (stats.skew(validation.partners) / 10) < 3.2
    assert mean.upper - mean.estimate > 1.2 * (mean.estimate - mean.lower)


def test_a_skewed_interval_reaches_as_far_as_the_bootstraps():
    rng = np.random.default_rng(1)
    counts = rng.poisson(rng.lognormal(1, 1.3, 200)) * 1.0
    # As the nests of a Bayesian bootstrap have it.
    skewness = 2 * stats.skew(counts) / 200**0.5
    figures = np.array([[counts.mean()], [counts.var() / 200], [np.inf]])
    expected = stats.bootstrap((counts,), np.mean, n_resamples=40_000, rng=rng).confidence_interval
    lower, upper = np.ravel(Inference(*figures, skewness=skewness).interval(0.95))
    plain = np.ravel(Inference(*figures).interval(0.95))
    assert lower == plain[0] < expected.low
    assert plain[1] < expected.high < upper < expected.high + stats.sem(counts)


def test_each_mean_follows_its_rule_on_the_released_values(outcome):
    for group in outcome.result.groups:
        copies = copies_of(outcome).query("sex == @group.name").groupby(".imp")
        means = copies.partners_corrected.mean().to_numpy().reshape(60, 3)
        within = (copies.partners_corrected.sem() ** 2).mean()
        variance = (
            within + 61 / 60 * means.mean(1).var(ddof=1) - 4 / 3 * means.var(1, ddof=1).mean()
        )
        found = group.corrected_mean
        assert (found.estimate, found.se**2) == pytest.approx((means.mean(), variance))

        means, real = copies.partners_perturbed.mean(), group.observed_mean.se
        found, synthetic = (
            group.perturbed_mean,
            np.sqrt((copies.partners_perturbed.sem() ** 2).mean()),
        )
        assert (found.estimate, found.se**2) == pytest.approx(
            (means.mean(), synthetic**2 + means.var() / 180)
        )
        assert group.synthetic_se_ratio == pytest.approx(synthetic / real)


def test_the_gap_closes_and_the_log_test_is_welchs(data, outcome):
    found = {contrast.source: contrast for contrast in outcome.result.contrasts}
    for source, table in zip(("observed", "validation"), data, strict=True):
        men, women = (table.partners[table.sex == sex] for sex in ("male", "female"))
        welch = stats.ttest_ind(np.log(men + 0.5), np.log(women + 0.5), equal_var=False)
        own = found[source]
        assert (own.t, own.df, own.p_value) == pytest.approx(
            (welch.statistic, welch.df, welch.pvalue)
        )
        assert own.gap.se == pytest.approx(np.hypot(men.sem(), women.sem()))
        relative = np.hypot(men.sem() / men.mean(), women.sem() / women.mean())
        ratio = men.mean() / women.mean()
        assert (own.ratio.estimate, own.ratio.se) == pytest.approx((ratio, ratio * relative))
    assert found["corrected"].ratio.lower < 1 < found["corrected"].ratio.upper
    assert found["perturbed"].ratio.estimate == pytest.approx(
        found["observed"].ratio.estimate, rel=0.03
    )


def test_posteriors_are_reported_in_the_covariates_own_units(parametric):
    for model in parametric.result.models:
        parameters = {parameter.name: parameter for parameter in model.parameters}
        for name, truth in {
            "age": 0.014,
            "marital[divorced]": 0.5,
            "log_size": np.log(0.8),
        }.items():
            assert abs(parameters[name].mean - truth) < 3.5 * parameters[name].sd
        for parameter in model.parameters:
            assert parameter.rhat <= 1.01
            assert min(parameter.ess_bulk, parameter.ess_tail) >= 400
            assert parameter.widened_sd >= parameter.sd * (1 - 1e-9)
        trace = model.traces[1]
        assert np.trapezoid(trace.density, trace.grid) == pytest.approx(1, abs=0.02)
        assert np.mean(trace.chains) == pytest.approx(model.parameters[1].mean, abs=0.002)


def test_histograms_and_loss_describe_the_copies(data, outcome):
    result, men = outcome.result, copies_of(outcome).query("sex == 'male'")
    for each in (each for each in result.histograms if each.group == "male"):
        limits = each.lower, np.inf if each.upper is None else each.upper
        real = data[0].query("sex == 'male'").partners.between(*limits)
        assert real.sum() >= 5
        assert each.observed == pytest.approx(real.mean())
        assert each.corrected == pytest.approx(men.partners_corrected.between(*limits).mean())
    assert np.mean([each.overlap for each in result.information_loss.overlaps]) > 0.75
    assert all(each.pmse_ratio < 3 for each in result.information_loss.pmse)


def residual_correlation(main, copies, column):
    """Between the real count and the copies' mean, each over its expectation."""
    guess = copies.groupby("row")[column].mean().to_numpy()
    covariates = pd.get_dummies(main[["age", "educ", "marital", "sex"]]).to_numpy(float)
    both = np.log1p(np.column_stack([guess, main.partners]))
    return np.corrcoef((both - covariates @ np.linalg.lstsq(covariates, both)[0]).T)[0, 1]


@pytest.mark.parametrize("family", ["donors", "negative_binomial"])
@pytest.mark.parametrize("correlation", [0, 0.8])
def test_a_release_tells_nothing_beyond_the_covariates(data, correlation, family):
    outcome = impute(*data, correlation=correlation, family=family, nests=20)
    for column in "partners_corrected", "partners_perturbed":
        assert abs(residual_correlation(data[0], copies_of(outcome), column)) < 4 / np.sqrt(1200)
    assert "disclosure_risk" not in codes(outcome.result)
    risk = {(x.group, x.rows_considered, x.guess_from): x for x in outcome.result.disclosure_risk}
    men = data[0].query("sex == 'male'")
    unique = ~men.duplicated(["age", "educ", "marital"], keep=False)
    assert risk["male", "unique", "perturbed"].rows == unique.sum()
    copies = copies_of(outcome).query("sex == 'male'").groupby("row").partners_perturbed
    hits = copies.agg(lambda values: values.mode()[0]).to_numpy() == men.partners
    assert risk["male", "all", "perturbed"].exact_share == pytest.approx(hits.mean())
    for each in outcome.result.dependence:
        assert each.achieved == pytest.approx(correlation, abs=0.06)
        assert each.lowest < 0 <= each.achieved < each.highest


@pytest.mark.parametrize("family", ["donors", "negative_binomial"])
def test_a_conditional_draw_leaks_and_is_never_called_a_release(data, family):
    outcome = impute(*data, correlation=0.8, draw="conditional", family=family, nests=20)
    assert list(outcome.files()) == ["in-house.csv", "in-house.dta", "codebook.txt", "pool.R"]
    assert residual_correlation(data[0], copies_of(outcome), "partners_corrected") > 0.9
    assert {"in_house_only", "disclosure_risk"} <= codes(outcome.result)


def test_the_bivariate_poisson_reports_its_cap():
    result = impute(*surveys(noise="none"), family="poisson", correlation=0.95).result
    women = result.dependence[0]
    assert (women.model, women.lowest) == ("bivariate_poisson", 0)
    # Women report 0.6 of their count.
    assert (women.achieved, women.highest) == pytest.approx([0.6**0.5] * 2, abs=0.05)
    assert women.capped_share > 0.9
    assert "correlation_capped" in codes(result)


def test_the_sensitivity_table_finds_only_noise(data):
    result = impute(
        *data, sensitivity=[-0.5, 0, 0.4, 0.8], nests=20, compare=["female", "male"]
    ).result
    rows = result.sensitivity.rows
    gaps = np.array([row.gap.estimate for row in rows])
    assert [row.smallest_gap for row in rows] == list(abs(gaps) == abs(gaps).min())
    assert np.ptp(gaps) < 5 * rows[0].gap_mcse
    assert np.all(np.diff([row.achieved for row in rows]) > 0.2)
    female, male = rows[0].corrected_means
    assert gaps[0] == pytest.approx(female.estimate - male.estimate)
    assert result.sensitivity.smallest_gap_differs is False
    assert "smallest_gap_is_noise" in codes(result)


def test_perturbation_alone(data):
    outcome = impute(data[0], by=None)
    (group,) = outcome.result.groups
    assert (group.name, group.corrected_mean, outcome.result.comparability) == ("all", None, [])
    assert group.perturbed_mean.estimate == pytest.approx(data[0].partners.mean(), rel=0.02)
    assert "partners_corrected" not in copies_of(outcome)


def test_weights_count_in_the_models():
    main, validation = surveys(600, 600)
    for table in main, validation:
        table["weight"] = table.weight * np.where(table.partners > 10, 4.0, 1.0)
    sampling = {"weights": "weight"}
    group = impute(
        main, validation, by=None, **sampling, validation_sampling=sampling
    ).result.groups[0]
    for found, table in (group.perturbed_mean, main), (group.corrected_mean, validation):
        expected = np.average(table.partners, weights=table.weight)
        assert found.estimate == pytest.approx(expected, rel=0.15)
        assert found.estimate > 1.4 * table.partners.mean()


def test_a_shifted_validation_survey_is_not_comparable(data):
    assert "not_comparable" not in codes(impute(data[0], data[0][::2], by=None).result)
    young = data[1].query("age < 55")
    result = impute(data[0], young, by=None).result
    spread = np.sqrt((data[0].age.var() + young.age.var()) / 2)
    age = result.comparability[0].balance[0]
    assert age.standardised_difference == pytest.approx(
        (data[0].age.mean() - young.age.mean()) / spread
    )
    assert result.groups[0].outside_validation_share == pytest.approx((data[0].age >= 55).mean())
    assert {"not_comparable", "outside_validation_range"} <= codes(result)


def real(pair, **fields):
    return impute(
        *(pd.read_csv(shared(f"data/{name}")) for name in pair), **{"nests": 50} | fields
    ).result


@pytest.mark.parametrize("pair", [PAIR_A, PAIR_B])
def test_real_pairs_give_sensible_means_and_rs_propensity_model(pair):
    result = real(pair)
    for group in result.groups:
        assert 0.75 < group.corrected_mean.estimate / group.validation_mean.estimate < 1.4
        assert group.perturbed_mean.estimate == pytest.approx(
            group.observed_mean.estimate, rel=0.03
        )
    found = {each.group or "all": each for each in result.comparability}
    for expected in reference("imputation/propensity_test")["tests"]:
        if expected["main"] == pair[0]:
            own = found[expected["sex"]]
            assert own.likelihood_ratio.statistic == pytest.approx(expected["lr_chisq"])
            assert own.likelihood_ratio.p_value == pytest.approx(expected["lr_p"], rel=1e-4)
            assert own.decile_test.statistic == pytest.approx(expected["chisq"])
            assert own.decile_test.df == 9
            assert [each.validation for each in own.deciles] == expected["n_validation"]
            educ = own.coefficients[2]
            assert (educ.estimate, educ.se) == pytest.approx(
                (expected["logit_coef"][2], expected["logit_se"][2]), rel=1e-3
            )


def test_survey_means_match_r():
    result = real(PAIR_B, **DESIGN, validation_sampling=DESIGN)
    expected = reference("imputation/survey_means")["means"]
    for name, field in zip(PAIR_B, ("observed_mean", "validation_mean"), strict=True):
        means = [getattr(group, field) for group in result.groups]
        assert [mean.estimate for mean in means] == pytest.approx(expected[name]["mean"])
        assert [mean.se for mean in means] == pytest.approx(expected[name]["se"])
    assert result.validation_sampling.degrees_of_freedom == expected[PAIR_B[1]]["design_df"]


def test_the_papers_method_gives_jags_posteriors_and_its_table_1():
    result = real(PAIR_A, **PAPER, nests=20)
    assert "guards_off" in codes(result)
    # Table 1 has mean logs of 1.86 and 1.17.
    assert result.contrasts[0].log_gap.estimate == pytest.approx(1.86 - 1.17, abs=0.015)
    men = next(x for x in result.models if (x.group, x.survey) == ("male", "validation"))
    widowed = next(x for x in men.parameters if x.name == "marital[widowed]")
    jags = reference("imputation/jags_posteriors")["fits"][0]
    expected = jags["posterior"][3]
    assert widowed.mean == pytest.approx(expected["mean"], abs=4 * widowed.mcse)
    assert widowed.lower == pytest.approx(expected["q025"], abs=0.45)
    assert widowed.upper == pytest.approx(expected["q975"], abs=0.12)
    mean = jags["expected_mean_in_main_gss1996"]
    corrected = result.groups[1].corrected_mean.estimate
    assert corrected == pytest.approx(mean["mean"], abs=4 * mean["sd"] / np.sqrt(20))
