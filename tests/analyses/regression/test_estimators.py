"""Which estimator a regression uses, and what the penalised and the linear one give."""

import tracemalloc

import numpy as np
import pytest
from scipy import optimize
from scipy.special import expit

from benchmarks import calibration
from tests.analyses.regression.test_results import KINDS, SQUARE, figures
from tests.design_cases import codes
from tests.oracles import regression as cases
from tests.oracles.regression import regress
from tests.oracles.surveys import MODELS, Survey
from tests.shared import shared
from veilstat.errors import InvalidFieldsError

CROSSWISE = {"type": "crosswise", "p_harmless_yes": 0.25}


def test_the_information_is_that_of_the_answers_alone():
    case = cases.binary(np.random.default_rng(1), 1000)
    yes = case.columns["answer"].mean()
    share = (yes - 1 / 6) / 0.75
    information = 1000 * (0.75 * share * (1 - share)) ** 2 / (yes * (1 - yes))
    result = case.fit()
    assert result.information_per_slope == pytest.approx(information / 2)
    assert (result.estimator, result.warnings) == ("maximum_likelihood", [])
    assert result.coefficients == case.fit(estimator="maximum_likelihood").coefficients


@pytest.mark.parametrize(
    ("counts", "reason"),
    [
        ([10, 15, 12, 13], "units of information for each slope"),
        ([4000, 6000, 3, 3], "too few informative answers"),
        ([4000, 6000, 10, 190], "no single, well-defined maximum"),
    ],
)
def test_auto_says_why_it_penalises(counts, reason):
    columns = {"group": list("aabb"), "answer": [1, 0, 1, 0], "n": counts}
    result = regress(columns, predictors=["group"], count_column="n")
    assert (result.estimator, codes(result)[0], result.aic) == ("penalised", "penalised", None)
    assert reason in result.estimator_reason


@pytest.mark.parametrize("estimator", ["auto", "penalised"])
def test_a_fit_without_predictors_is_never_penalised(estimator):
    result = regress({"answer": [1, 0], "n": [3, 7]}, count_column="n", estimator=estimator)
    assert result.estimator == "maximum_likelihood"
    assert result.prevalence[0].estimate == pytest.approx((0.3 - 1 / 6) / 0.75)


def test_the_penalised_fit_is_the_mode_under_the_stated_prior():
    rng = np.random.default_rng(2)
    x, level = rng.normal(40, 10, 200), rng.choice(3, 200, p=[0.5, 0.3, 0.2])
    answer = cases.forced(rng, rng.random(200) < expit(-1 + 0.05 * (x - 40) + (level == 2)))
    matrix = np.column_stack([np.ones(200), x, level == 1, level == 2])

    def loss(b):
        yes, effects = 1 / 6 + 0.75 * expit(matrix @ b), np.append(0, b[2:])
        prior = (matrix.mean(axis=0) @ b / 2.5) ** 2 + (b[1] * 2 * x.std() / 2) ** 2
        # Levels with an SD of √2 each differ by an SD of 2.
        prior += ((effects - effects.mean()) ** 2).sum() / 2
        return prior / 2 - np.log(np.where(answer, yes, 1 - yes)).sum()

    expected = optimize.minimize(
        loss, np.zeros(4), method="Nelder-Mead", tol=1e-10, options={"maxiter": 5000}
    ).x
    predictors = ["x", {"column": "level", "categorical": True}]
    result = regress(
        {"x": x, "level": level, "answer": answer}, predictors=predictors, estimator="penalised"
    )
    assert figures(result.coefficients)[:, 0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_the_penalty_knows_no_units_reference_level_or_frequency_table(kind):
    rng = np.random.default_rng(3)
    case = KINDS[kind](rng, 200)
    case.columns.update(region=rng.choice(list("abc"), 200), n=rng.integers(1, 3, 200))
    terms = ["x", SQUARE, "male", {"interaction": ["x", "region"]}]
    fields = case.fields | {"at": [{"region": "b"}], "estimator": "penalised"}
    plain = regress(case.columns, **fields | {"predictors": [*terms, "region"]}, count_column="n")
    rows = {name: each.repeat(case.columns["n"]) for name, each in case.columns.items()}
    rows["x"] = 500 - 30 * rows["x"]
    other = regress(
        rows, **fields | {"predictors": [*terms, {"column": "region", "reference": "c"}]}
    )
    assert other.log_likelihood == pytest.approx(plain.log_likelihood, abs=1e-4)
    for group in ("prevalence", "predictions"):
        assert figures(getattr(other, group)) == pytest.approx(
            figures(getattr(plain, group)), abs=1e-4
        )


def test_population_weights_do_not_cancel_the_penalty():
    case = cases.binary(np.random.default_rng(4), 120)
    case.columns["w"] = np.full(120, 1e5)
    weighted, plain = case.fit(weights="w"), case.fit()
    assert weighted.estimator == plain.estimator == "penalised"
    assert figures(weighted.coefficients) == pytest.approx(figures(plain.coefficients), abs=0.05)


def test_the_linear_estimator_is_least_squares_with_robust_errors():
    case = cases.binary(np.random.default_rng(5), 800)
    matrix = np.column_stack([np.ones(800), case.columns["x"], case.columns["male"]])
    scores = (case.columns["answer"] - 1 / 6) / 0.75
    projection = np.linalg.pinv(matrix)
    residuals = scores - matrix @ projection @ scores
    errors = np.sqrt((projection**2) @ residuals**2 * 800 / 799)
    result = case.fit(estimator="linear", tests=True)
    assert (
        pytest.approx(np.array([projection @ scores, errors]))
        == figures(result.coefficients)[:, :2].T
    )
    assert figures(result.marginal_effects) == pytest.approx(figures(result.coefficients[1:]))
    assert figures(result.prevalence)[0, :2] == pytest.approx(
        [scores.mean(), scores.std(ddof=1) / 800**0.5]
    )
    assert [each.p_value for each in result.tests] == pytest.approx(
        [each.p_value for each in result.coefficients[1:]]
    )
    assert (result.link, result.log_likelihood, result.odds_ratios, result.sampling) == (
        "identity",
        None,
        [],
        None,
    )


@pytest.mark.parametrize("kind", ["multinomial", "self_protection"])
def test_the_linear_estimator_has_an_equation_for_each_class_or_question(kind):
    case = KINDS[kind](np.random.default_rng(6), 20_000)
    fields = {"self_protection": "none", "noncompliance_predictors": []}
    linear, logit = (case.fit(**fields, estimator=each) for each in ("linear", "penalised"))
    effects = {each.of: each.estimate for each in logit.marginal_effects}
    for each in linear.marginal_effects:
        assert each.estimate == pytest.approx(effects[each.of], abs=0.02)
    with pytest.raises(InvalidFieldsError) as error:
        KINDS["one_sayers"](np.random.default_rng(6), 50).fit(estimator="linear")
    assert error.value.pointer == "/estimator"


@pytest.mark.parametrize("estimator", ["maximum_likelihood", "linear"])
def test_in_a_census_the_error_is_the_noise_of_the_device(estimator):
    rng = np.random.default_rng(7)
    x = rng.normal(size=1000)
    traits = rng.random(1000) < expit(-0.5 + x)
    fields = {"predictors": ["x"], "population_size": 1000, "estimator": estimator}
    fits = [regress({"x": x, "answer": cases.forced(rng, traits)}, **fields) for _ in range(120)]
    for group in ("coefficients", "prevalence"):
        estimates, errors = np.array([figures(getattr(each, group))[-1, :2] for each in fits]).T
        assert errors.mean() == pytest.approx(estimates.std(), rel=0.15)


def test_a_factor_of_450_levels_needs_little_memory():
    rng = np.random.default_rng(8)
    level, effects = np.arange(18_000) % 450, rng.normal(0, 0.5, 450)
    columns = {
        "level": level,
        "answer": cases.forced(rng, rng.random(18_000) < expit(effects[level] - 1)),
    }
    tracemalloc.start()
    result = regress(columns, predictors=[{"column": "level", "categorical": True}])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    lower, upper = figures(result.coefficients[1:])[:, 2:].T
    assert np.mean((lower < effects[1:] - effects[0]) & (effects[1:] - effects[0] < upper)) > 0.93
    assert peak < 300e6


@pytest.mark.parametrize("model", MODELS)
def test_a_short_calibration(model):
    draws = [
        Survey(250, "crosswise", 0.3, 10, factors=True, real=False, model=model).draw,
        Survey(
            500, "forced", 0.05, 6, factors=False, real=True, model=model, sampling="clusters"
        ).draw,
    ]
    tally = calibration.study(draws, null_effects=150, runs=24)
    assert tally.not_finite == 0
    assert tally.false_findings <= 0.07
    assert np.mean(np.concatenate(list(tally.held.values()))) >= 0.93


def test_shuffled_answers_of_a_real_survey_give_few_findings():
    shared("data/mturk.csv")
    tally = calibration.study(dict(calibration.real_files())["MTurk, 260 shuffled"], 200, 0)
    assert (tally.not_finite, tally.penalised) == (0, tally.runs)
    assert tally.false_findings <= 0.07


def test_three_starts_that_agree_are_reported_as_three():
    assert cases.binary(np.random.default_rng(1), 3000).fit().search.starts == 3
