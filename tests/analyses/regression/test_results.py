"""What a regression reports, against closed forms, brute force and its own invariances."""

from functools import partial

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import expit, logit, ndtr

from tests.oracles import regression as cases
from tests.oracles.regression import regress
from veilstat_schemas.regression import RegressionRequest

Z = stats.norm.ppf(0.975)
SQUARE = {"column": "x", "power": 2}
KINDS = {
    "binary": cases.binary,
    "survey": cases.survey,
    "one_sayers": cases.one_sayers,
    "multinomial": cases.multinomial,
    "self_protection": partial(cases.self_protection, questions=3),
    "random_intercept": partial(cases.random_intercept, protection=True),
    "linear": cases.outcome,
    "logistic": partial(cases.outcome, family="logistic"),
}


def figures(estimates):
    return np.array([[each.estimate, each.se, each.lower, each.upper] for each in estimates])


def two_groups():
    """In the two groups, 120 of 400 and 300 of 600 said yes."""
    return {"group": ["a", "a", "b", "b"], "answer": [1, 0, 1, 0], "n": [120, 280, 300, 300]}


def test_two_groups_have_a_closed_form():
    result = regress(
        two_groups(), predictors=["group"], count_column="n", at=[{"group": "b"}], tests=True
    )
    yes, sizes = np.array([0.3, 0.5]), np.array([400, 600])
    shares, errors = (yes - 1 / 6) / 0.75, np.sqrt(yes * (1 - yes) / sizes) / 0.75
    slope, error = np.diff(logit(shares))[0], np.hypot(*errors / (shares * (1 - shares)))
    ends = slope + np.array([-Z, Z]) * error
    assert figures(result.coefficients)[1] == pytest.approx([slope, error, *ends], rel=1e-5)
    ratio = [np.exp(slope), np.exp(slope) * error, *np.exp(ends)]
    assert figures(result.odds_ratios)[0] == pytest.approx(ratio, rel=1e-5)
    assert result.coefficients[1].p_value == pytest.approx(2 * ndtr(-slope / error), rel=1e-3)
    effect = [shares[1] - shares[0], np.hypot(*errors)]
    assert figures(result.marginal_effects)[0, :2] == pytest.approx(effect, rel=1e-5)
    assert figures(result.predictions)[0, :2] == pytest.approx([shares[1], errors[1]], rel=1e-5)
    # With the sampling of the groups, the mean's error is that of 420 yeses in 1,000.
    overall = [(0.42 - 1 / 6) / 0.75, np.sqrt(0.42 * 0.58 / 1000) / 0.75]
    assert figures(result.prevalence)[0, :2] == pytest.approx(overall, rel=1e-5)
    g_test = stats.chi2_contingency([[120, 280], [300, 300]], False, "log-likelihood")
    assert (result.tests[0].statistic, result.tests[0].p_value) == pytest.approx(g_test[:2])
    assert (result.n, result.reference_levels) == (1000, {"group": "a"})
    assert result.aic == pytest.approx(4 - 2 * result.log_likelihood)


def test_a_rare_share_is_covered_over_all_counts_of_yeses():
    # The logit's arms alone, with profiles for the lowest counts, cover under 93% here.
    truth, size, held = 0.04, 1500, 0.0
    counts = stats.binom(size, 1 / 6 + 0.75 * truth)
    for yes in range(262, 330, 2):
        columns = {"answer": [1, 0], "n": [yes, size - yes]}
        share = regress(columns, count_column="n").prevalence[0]
        held += (share.lower <= truth <= share.upper) * 2 * counts.pmf(yes)
    assert 0.94 < held < 0.96


def test_profile_intervals_invert_the_binomial_likelihood_ratio():
    result = regress({"answer": [1, 0], "n": [30, 70]}, count_column="n", intervals="profile")

    def excess(share):
        drop = stats.binom.logpmf(30, 100, 0.3) - stats.binom.logpmf(30, 100, 1 / 6 + 0.75 * share)
        return 2 * drop - Z**2

    ends = [optimize.brentq(excess, 0, 0.17), optimize.brentq(excess, 0.18, 1)]
    assert figures(result.prevalence)[0, 2:] == pytest.approx(ends, abs=2e-4)
    assert figures(result.coefficients)[0, 2:] == pytest.approx(logit(ends), abs=5e-3)


def test_the_p_value_beside_a_profile_interval_is_the_likelihood_ratios():
    columns = {"answer": [1, 0, 1, 0], "x": [0, 0, 1, 1], "n": [42, 158, 60, 140]}
    fields = {"count_column": "n", "predictors": ["x"], "estimator": "maximum_likelihood"}
    slope = regress(columns, **fields).coefficients[1]
    table = stats.chi2_contingency([[42, 158], [60, 140]], False, "log-likelihood")
    assert (slope.interval, slope.p_value) == ("profile", pytest.approx(table.pvalue))
    assert slope.lower > 0
    assert slope.estimate / slope.se < Z


@pytest.mark.parametrize("intervals", ["wald", "profile"])
@pytest.mark.parametrize(
    ("link", "inverse"),
    [("logit", expit), ("probit", ndtr), ("cloglog", lambda eta: 1 - np.exp(-np.exp(eta)))],
)
def test_effects_follow_squares_and_interactions(link, inverse, intervals):
    case = cases.binary(np.random.default_rng(1), 3000)
    x, male = case.columns["x"], case.columns["male"]
    predictors = ["x", SQUARE, "male", {"interaction": ["x", "male"]}]
    result = case.fit(predictors=predictors, link=link, at=[{"x": 0.5}], intervals=intervals)
    b = figures(result.coefficients)[:, 0]

    def mean(x, male):
        return inverse(b[0] + b[1] * x + b[2] * x**2 + b[3] * male + b[4] * x * male).mean()

    expected = [(mean(x + 1e-5, male) - mean(x - 1e-5, male)) / 2e-5, mean(x, 1) - mean(x, 0)]
    found = figures(result.marginal_effects + result.predictions)
    assert found[:, 0] == pytest.approx([*expected, mean(0.5, male)])
    assert found[:, 3] - found[:, 2] == pytest.approx(2 * Z * found[:, 1], rel=0.02)


@pytest.mark.parametrize("kind", KINDS)
def test_shifting_rescaling_and_shuffling_change_only_the_coefficients_of_x(kind):
    rng = np.random.default_rng(2)
    case = KINDS[kind](rng, 3000)
    fields = case.fields | {"at": [], "predictors": ["x", SQUARE, "male"]}
    order = rng.permutation(3000)
    moved = {name: column[order] for name, column in case.columns.items()}
    moved["x"] = 2e7 - 1e4 * moved["x"]
    plain, other = regress(case.columns, **fields), regress(moved, **fields)
    assert other.log_likelihood == pytest.approx(plain.log_likelihood, abs=1e-6)
    for group in ("coefficients", "prevalence", "marginal_effects"):
        for one, two in zip(getattr(plain, group), getattr(other, group), strict=True):
            term = getattr(one, "term", "")
            scale = {"x^2": 1e8, "male": 1, "": 1}.get(term)
            if (group, term) == ("marginal_effects", "x"):
                scale = -1e4
            if scale:
                assert (two.estimate * scale, two.se * abs(scale)) == pytest.approx(
                    (one.estimate, one.se), abs=1e-3 * one.se
                )


@pytest.mark.parametrize("kind", KINDS)
def test_a_large_sample_recovers_the_truth(kind):
    case = KINDS[kind](np.random.default_rng(3), 20_000)
    result = case.fit()
    for group, truths in case.truth.items():
        found = {each.name: each for each in getattr(result, group)}
        for name, truth in truths.items():
            assert abs(found[name].estimate - truth) < 3.5 * found[name].se < 1.2


@pytest.mark.parametrize("kind", ["binary", "multinomial", "random_intercept", "linear"])
def test_whole_weights_give_the_estimates_of_repeated_rows(kind):
    rng = np.random.default_rng(4)
    case = KINDS[kind](rng, 1500)
    case.columns["n"] = rng.integers(0, 4, 1500)
    weighted, repeated = case.fit(weights="n"), case.fit(count_column="n")
    for group in ("coefficients", "prevalence", "marginal_effects"):
        ours, theirs = (figures(getattr(each, group))[:, 0] for each in (weighted, repeated))
        assert ours == pytest.approx(theirs, abs=1e-4)
    assert (weighted.standard_errors, weighted.aic) == ("sandwich", None)


@pytest.mark.parametrize("kind", ["binary", "self_protection", "random_intercept"])
def test_people_who_are_alike_count_as_if_each_were_fitted(kind):
    rng = np.random.default_rng(9)
    case = KINDS[kind](rng, 3000)
    case.columns.update(x=case.columns["x"].round(), w=rng.uniform(1, 2, 3000))
    for name in case.fields.get("response", [])[1:]:
        case.columns[name][rng.random(3000) < 0.1] = np.nan
    alike = case.fit(weights="w")
    case.columns["x"] += 1e-9 * rng.normal(size=3000)
    apart = case.fit(weights="w")
    assert alike.log_likelihood == pytest.approx(apart.log_likelihood, abs=1e-4)
    for group in ("coefficients", "prevalence", "marginal_effects", "predictions"):
        assert figures(getattr(alike, group)) == pytest.approx(
            figures(getattr(apart, group)), abs=1e-4
        )


def test_copying_people_into_clusters_adds_no_precision():
    case = cases.one_sayers(np.random.default_rng(5), 2000)
    case.columns["id"] = np.arange(2000)
    copied = {name: column.repeat(3) for name, column in case.columns.items()}
    once = case.fit(clusters="id", tests=True)
    thrice = regress(copied, **case.fields, clusters="id", tests=True)
    for group in ("coefficients", "prevalence", "noncompliance"):
        assert figures(getattr(thrice, group)) == pytest.approx(
            figures(getattr(once, group)), rel=1e-4
        )
    assert [t.p_value for t in thrice.tests] == pytest.approx(
        [t.p_value for t in once.tests], rel=1e-3
    )
    assert [(t.part, t.method) for t in once.tests] == [
        ("trait", "rao_scott"),
        ("noncompliance", "rao_scott"),
    ]


def test_a_term_is_tested_without_the_terms_that_contain_it():
    case = cases.multinomial(np.random.default_rng(6), 2000)
    both = {"interaction": ["x", "male"]}
    full = case.fit(predictors=["x", "male", both], tests=True)
    main, male = (case.fit(predictors=each).log_likelihood for each in (["x", "male"], ["male"]))
    tests = {each.term: (each.statistic, each.df) for each in full.tests}
    assert tests["x"] == pytest.approx((2 * (main - male), 2))
    assert tests["x:male"] == pytest.approx((2 * (full.log_likelihood - main), 2))


def test_a_random_intercept_is_the_same_from_wide_and_long_data_and_by_gauss_hermite():
    rng = np.random.default_rng(7)
    wide = cases.random_intercept(rng, 400, sd=3.0)
    for name in ("q1", "q2"):
        wide.columns[name][rng.random(400) < 0.2] = np.nan
    result, long = wide.fit(), cases.long_form(wide).fit()
    assert figures(long.coefficients + long.variation) == pytest.approx(
        figures(result.coefficients + result.variation), rel=1e-4
    )
    intercept, slope, *shifts = figures(result.coefficients)[:, 0]
    nodes, weights = np.polynomial.hermite_e.hermegauss(200)
    person = intercept + slope * wide.columns["x"][:, None] + result.variation[0].estimate * nodes
    likelihood = np.ones((400, 200))
    for name, shift in zip(wide.fields["response"], [0, *shifts], strict=True):
        yes, answer = 1 / 6 + 0.75 * expit(person + shift), wide.columns[name][:, None]
        likelihood *= np.select([answer == 1, answer == 0], [yes, 1 - yes], 1)
    weights /= weights.sum()
    assert result.log_likelihood == pytest.approx(np.log(likelihood @ weights).sum(), abs=1e-3)
    answers = sum(~np.isnan(wide.columns[name]) for name in wide.fields["response"])
    mean = np.average(expit(person) @ weights, weights=answers)
    assert result.predictions[0].estimate == pytest.approx(mean)


def test_an_unrelated_trait_is_assumed_only_on_request():
    case = cases.outcome(np.random.default_rng(8), 20_000)
    assumed = case.fit(outcome=case.fields["outcome"] | {"trait_predictors": []})
    assert figures(case.fit().coefficients)[1:, 0] == pytest.approx([1, 1], abs=0.05)
    assert assumed.coefficients[1].estimate > 1.08


@pytest.mark.parametrize(
    "design",
    [
        {"type": "kuk", "p_yes_if_yes": 0.7, "p_yes_if_no": 0.2, "draws": 3},
        {"type": "forced_categories", "p_forced": [0.1, 0.05, 0.1, 0.05]},
        {"type": "unrelated_unknown", "group": "g", "p_sensitive": {"0": 0.8, "1": 0.3}},
        {"type": "cheater_detection", "group": "g", "p_forced_yes": {"0": 0.7, "1": 0.2}},
    ],
    ids=lambda design: design["type"],
)
def test_expected_counts_give_back_the_truth_under_other_designs(design):
    parsed = RegressionRequest(data={"dataset_id": "d"}, response="answer", design=design).design
    matrices = np.array(list(parsed.matrices().values()))
    if parsed.nuisance:
        matrices = 0.8 * matrices + 0.2 * np.array(list(parsed.nuisance_matrices().values()))
    shares = [0.7, 0.3] if matrices.shape[2] == 2 else [0.4, 0.3, 0.2, 0.1]
    groups, answers = np.indices(matrices.shape[:2]).reshape(2, -1)
    counts = (20_000 * matrices @ shares).round().ravel()
    result = regress({"g": groups, "answer": answers, "n": counts}, design=design, count_column="n")
    found = figures(result.prevalence + result.noncompliance)[:, 0]
    assert found == pytest.approx(
        shares[-len(result.prevalence) :] + [0.2] * bool(parsed.nuisance), abs=1e-3
    )


@pytest.mark.parametrize(
    ("fields", "long"),
    [
        ({"self_protection": "basic"}, False),
        ({"self_protection": "two_parameter"}, True),
        ({"self_protection": "basic", "random_intercept": True}, True),
    ],
)
def test_models_that_are_slow_on_little_data_take_the_long_lane(fields, long):
    common = {"data": {"dataset_id": "d"}, "response": list("abc"), "design": cases.FORCED}
    assert RegressionRequest(**common | fields).is_long(300) == long


def test_the_service_runs_the_example(api):
    example = RegressionRequest.model_json_schema()["examples"][0]
    result = api.run("/v1/rr/regression", example)
    assert [each["name"] for each in result["coefficients"]] == ["intercept", "age", "sex[man]"]
    assert (result["n"], result["boundary"]) == (60, False)
