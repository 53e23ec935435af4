import json
import subprocess

import numpy as np
import pytest

import veilstat
from benchmarks.workloads.imputation import DESIGN
from tests.imputation.cases import codes, copies_of, download, impute, surveys
from tests.shared import program
from veilstat_schemas.pooled_analysis import PooledAnalysisRequest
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


def analyse(outcome, /, **fields):
    return veilstat.perform(PooledAnalysisRequest(**fields), parent=outcome).result


@pytest.fixture(scope="module")
def data():
    return surveys(600, 300)


@pytest.fixture(scope="module")
def outcome(data):
    return impute(*data, keep=["weight"])


def formula(request):
    response = request["outcome"]
    if "at_least" in request:
        response = f"I({response} >= {request['at_least']})"
    if "outcome_level" in request:
        response = f"I({response} == '{request['outcome_level']}')"
    return f"{response} ~ {' + '.join(request['predictors'])}"


@pytest.mark.parametrize("design", [{}, DESIGN], ids=["glm", "svyglm"])
def test_regressions_match_r_on_the_release(data, design, tmp_path):
    outcome = impute(*data, **FEW, **design, keep=list(design.values()))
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
    assert overall.upper - overall.estimate == pytest.approx(overall.estimate - overall.lower)


def test_the_within_variance_comes_from_the_real_count_unless_asked(data, outcome):
    real = analyse(outcome, outcome=PERTURBED).estimates[0]
    synthetic = analyse(outcome, outcome=PERTURBED, within_variance="synthetic").estimates[0]
    assert real.within == pytest.approx(data[0].partners.sem() ** 2)
    by_copy = copies_of(outcome).groupby(".imp")[PERTURBED]
    assert synthetic.within == pytest.approx((by_copy.sem() ** 2).mean())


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
        ({"model": "linear", "predictors": ["weight"]}, "outside_the_model"),
        ({"by": "weight"}, "outside_the_model"),
        ({"outcome": "partners"}, "unknown_column"),
        ({"outcome": "age"}, "one_imputed_column"),
        ({"model": "linear", "predictors": [PERTURBED]}, "one_imputed_column"),
        ({"outcome": "age", "by": CORRECTED}, "imputed_as_categories"),
        ({"model": "logistic"}, "outcome_type"),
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

    assert warnings("age", "sex") == set()
    assert warnings("age", "educ") == {"term_not_in_model"}


def test_a_conditional_draw_keeps_an_outside_association_weakened(data):
    main = data[0].assign(outside=np.log1p(data[0].partners / data[0].expected))
    main.loc[:4, "outside"] = np.nan
    outcome = impute(main, data[1], keep=["outside"], correlation=0.7, draw="conditional", **FEW)
    result = analyse(outcome, model="linear", outcome=CORRECTED, predictors=["outside"])
    assert result.estimates[1].lower > 0
    assert "weakened_association" in codes(result)
    assert result.rows.used == 595


def test_a_separated_coefficient_is_null_with_the_reason(outcome):
    result = analyse(
        outcome, model="logistic", outcome=PERTURBED, at_least=30, predictors=["marital"]
    )
    found = {each.name: each.estimate for each in result.estimates}
    assert found["marital[widowed]"] is None
    assert found["marital[married]"] < 0
    assert "separation" in codes(result)
