import json
import subprocess

import numpy as np
import pytest
from scipy import stats

import veilstat
from tests.imputation.cases import analyse, codes, copies_of, download, impute, impute_y, surveys
from tests.oracles.count_surveys import DESIGN
from tests.shared import program
from veilstat.analyses.registry import KINDS
from veilstat.reports.stored import report_page
from veilstat_schemas.pooling import PoolingRequest

FEW = {"nests": 3, "copies_per_nest": 2}
CORRECTED, PERTURBED = "partners_corrected", "partners_perturbed"
# Each request, with the same model in R.
MODELS = [
    ({"model": "linear", "outcome": CORRECTED, "predictors": ["age", "marital"]}, "gaussian"),
    ({"model": "poisson", "outcome": CORRECTED, "predictors": ["age", "sex"]}, "poisson"),
    ({"model": "logistic", "outcome": CORRECTED, "at_least": 5, "predictors": ["age"]}, "binomial"),
    ({"model": "linear", "outcome": "educ", "predictors": [CORRECTED, "age"]}, "gaussian"),
    ({"model": "poisson", "outcome": "educ", "predictors": [CORRECTED]}, "poisson"),
    (
        {"model": "logistic", "outcome": "sex", "outcome_level": "male", "predictors": [CORRECTED]},
        "binomial",
    ),
]
R_FITS = """
suppressMessages(library(survey))
options(survey.lonely.psu = "adjust")
given <- jsonlite::fromJSON("models.json")
fit <- function(copy, formula, family) {
  model <- if (is.null(copy$psu)) glm(formula, family, copy, epsilon = 1e-14) else {
    design <- svydesign(~psu, strata = ~stratum, weights = ~weight, data = copy, nest = TRUE)
    suppressWarnings(svyglm(formula, design, family = family, epsilon = 1e-14))
  }
  list(unname(coef(model)), unname(diag(vcov(model))))
}
long <- read.csv("release.csv")
copies <- unname(split(long, long$.imp)[-1])
fits <- Map(function(f, family) lapply(copies, fit, as.formula(f), family), given[, 1], given[, 2])
jsonlite::write_json(unname(fits), "fits.json", digits = NA)
"""


@pytest.fixture(scope="module")
def data():
    return surveys(600, 300)


@pytest.fixture(scope="module")
def outcome(data):
    return impute(data[0].assign(code=range(600)), data[1], keep=["code"], nests=50)


def formula(request):
    response = request["outcome"]
    if "at_least" in request:
        response = f"I({response} >= {request['at_least']})"
    if "outcome_level" in request:
        response = f"I({response} == '{request['outcome_level']}')"
    return f"{response} ~ {' + '.join(request['predictors'])}"


@pytest.mark.parametrize("design", [{}, DESIGN], ids=["glm", "svyglm"])
def test_regressions_match_r_on_the_release(data, design, tmp_path):
    outcome = impute(*data, **FEW, **design)
    (tmp_path / "release.csv").write_bytes(download(outcome, "release.csv"))
    models = [[formula(request), family] for request, family in MODELS]
    (tmp_path / "models.json").write_text(json.dumps(models))
    (tmp_path / "fit.R").write_text(R_FITS)
    subprocess.run([program("Rscript"), "fit.R"], cwd=tmp_path, check=True)
    for (request, _), fits in zip(
        MODELS, json.loads((tmp_path / "fits.json").read_text()), strict=True
    ):
        estimates, variances = map(list, zip(*fits, strict=True))
        nests = [1, 1, 2, 2, 3, 3]
        expected = veilstat.run(
            PoolingRequest(
                rule="reiter_2008", estimates=estimates, variances=variances, nests=nests
            )
        )
        result = analyse(outcome, **request, standard_errors=None if design else "model")
        for found, wanted in zip(result.estimates, expected.estimates, strict=True):
            assert abs(found.estimate - wanted.estimate) < 1e-3 * wanted.se
            assert (found.within, found.se) == pytest.approx((wanted.within, wanted.se), rel=1e-3)


@pytest.mark.parametrize(
    ("column", "rule"), [(CORRECTED, "reiter_2008"), (PERTURBED, "reiter_2003")]
)
def test_means_by_group_are_the_imputations_own(outcome, column, rule):
    result = analyse(outcome, outcome=column, by="sex")
    overall, *groups = result.estimates
    assert result.rule == rule
    assert overall.estimate == pytest.approx(copies_of(outcome)[column].mean())
    for found, group in zip(groups, outcome.result.groups, strict=True):
        own = group.corrected_mean if column == CORRECTED else group.perturbed_mean
        assert found.name == group.name
        assert (found.estimate, found.se) == pytest.approx((own.estimate, own.se), rel=2e-3)
        assert (found.lower, found.upper) == pytest.approx((own.lower, own.upper), rel=2e-3)


def test_the_within_variance_comes_from_the_copies_alone(outcome):
    found = analyse(outcome, outcome=PERTURBED).estimates[0]
    by_copy = copies_of(outcome).groupby(".imp")[PERTURBED]
    assert found.within == pytest.approx((by_copy.sem() ** 2).mean())
    assert found.mcse == pytest.approx(by_copy.mean().sem())
    with pytest.raises(ValueError, match="within_variance"):
        analyse(outcome, outcome=PERTURBED, within_variance="real")


@pytest.mark.parametrize("column", [CORRECTED, PERTURBED])
def test_quantiles_are_those_of_all_copies_together(outcome, column):
    probabilities = [0.25, 0.5, 0.9]
    result = analyse(
        outcome, model="quantile", outcome=column, probabilities=probabilities, by="sex"
    )
    copies = copies_of(outcome)
    tables = copies, copies.query("sex == 'female'"), copies.query("sex == 'male'")
    expected = [np.quantile(x[column], probabilities, method="inverted_cdf") for x in tables]
    assert [each.estimate for each in result.estimates] == list(np.ravel(expected))
    top = result.estimates[2]
    share = analyse(outcome, outcome=column, at_least=top.estimate + 1).estimates[0]
    reach = stats.t.ppf(0.975, share.df or np.inf) * share.se
    woodruff = np.quantile(copies[column], [0.9 - reach, 0.9 + reach], method="inverted_cdf")
    assert (top.name, top.lower, top.upper) == ("90%", *woodruff)


@pytest.mark.parametrize("column", [CORRECTED, PERTURBED])
def test_a_joint_test_of_one_coefficient_is_its_t_test(outcome, column):
    request = {"predictors": ["age", "marital"], "tests": [["age"], ["age", "marital"]]}
    result = analyse(outcome, model="poisson", outcome=column, **request)
    marital, age, both = result.tests
    assert [(each.name, each.df) for each in (marital, both)] == [
        ("marital", 3),
        ("all terms with age or marital", 4),
    ]
    slope = result.estimates[1]
    assert age.statistic == pytest.approx((slope.estimate / slope.se) ** 2)
    assert age.p_value == pytest.approx(slope.p_value, rel=0.02)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_share_beyond_the_blurred_values_is_bounded_and_not_certain(data, sign):
    main = data[0][:40].assign(y=sign * np.append(np.arange(38), [90, 95]))
    found = analyse(impute_y(main), outcome="y_perturbed", at_least=sign * 80).estimates[0]
    assert found.se is None
    assert found.lower < (main.y >= sign * 80).mean() < found.upper
    assert found.upper - found.lower < 0.3


def test_the_copies_in_the_files_can_be_analysed_alone(data):
    outcome = impute(data[0][:150], data[1][:100], by=None)
    whole, part = (analyse(outcome, outcome=CORRECTED, copies=x) for x in ("all", "released"))
    assert (whole.copies, whole.nests, part.copies, part.nests) == (5000, 1000, 500, 100)
    assert whole.estimates[0].se == pytest.approx(outcome.result.groups[0].corrected_mean.se)
    assert part.estimates[0].estimate == pytest.approx(copies_of(outcome)[CORRECTED].mean())


def test_a_poisson_regression_by_group_finds_the_true_slope_with_robust_errors(outcome):
    request = {"model": "poisson", "outcome": PERTURBED, "predictors": ["age"], "by": "sex"}
    robust, naive = (
        analyse(outcome, **request),
        analyse(outcome, **request, standard_errors="model"),
    )
    assert [(each.group, each.name) for each in robust.estimates[1::2]] == [
        ("female", "age"),
        ("male", "age"),
    ]
    for slope, narrow in zip(robust.estimates[1::2], naive.estimates[1::2], strict=True):
        assert abs(slope.estimate - 0.014) < 3 * slope.se
        assert slope.se > 2 * narrow.se


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"model": "linear", "predictors": ["code"]}, "outside_the_model"),
        ({"by": "code"}, "outside_the_model"),
        ({"outcome": "partners"}, "unknown_column"),
        ({"outcome": "age"}, "one_imputed_column"),
        ({"model": "linear", "predictors": [PERTURBED]}, "one_imputed_column"),
        ({"outcome": "age", "by": CORRECTED}, "imputed_as_categories"),
        ({"model": "logistic"}, "outcome_type"),
        ({"outcome_level": 3}, "outcome_type"),
        ({"model": "linear", "outcome": "sex", "predictors": [CORRECTED]}, "outcome_type"),
    ],
)
def test_an_analysis_that_would_mislead_is_refused(outcome, fields, code):
    with pytest.raises(veilstat.VeilstatError) as error:
        analyse(outcome, **{"outcome": CORRECTED} | fields)
    assert error.value.code == code


def test_a_term_that_the_models_lacked_is_flagged(outcome):
    def warnings(*interaction):
        predictors = [*interaction, {"interaction": list(interaction)}]
        return codes(analyse(outcome, model="linear", outcome=PERTURBED, predictors=predictors))

    assert "term_not_in_model" not in warnings("age", "sex")
    assert "term_not_in_model" in warnings("age", "educ")


def test_a_conditional_draw_keeps_an_outside_association_weakened(data):
    main = data[0].assign(outside=np.log1p(data[0].partners / data[0].expected))
    main.loc[:4, "outside"] = np.nan
    outcome = impute(main, data[1], keep=["outside"], correlation=0.7, draw="conditional", nests=20)
    result = analyse(outcome, model="linear", outcome=CORRECTED, predictors=["outside"])
    assert result.estimates[1].lower > 5
    assert "weakened_association" in codes(result)
    assert result.rows.used == 595


def test_a_few_separated_copies_are_penalised_and_most_give_a_null(outcome):
    copies = copies_of(outcome).query("marital == 'widowed'").groupby(".imp")[PERTURBED].max()
    for share, is_null in (0.05, False), (0.9, True):
        request = {"at_least": float(copies.quantile(share) + 1), "predictors": ["marital"]}
        result = analyse(outcome, model="logistic", outcome=PERTURBED, **request)
        found = {each.name: each.estimate for each in result.estimates}
        assert (found["marital[widowed]"] is None) == is_null
        assert abs(found["marital[married]"]) < 4
        assert "separation" in codes(result)


def test_a_stored_analysis_has_its_report_though_its_request_is_now_refused(outcome):
    request = {
        "model": "linear",
        "outcome": PERTURBED,
        "predictors": ["age", {"column": "age", "power": 2}],
    }
    result = analyse(outcome, **request).model_copy(update={"within_variance": "real"})
    stored = json.dumps(request | {"within_variance": "real"})
    page = report_page(KINDS["pooled_analysis"], stored, result.model_dump_json())
    assert b"variance taken from the real count" in page
