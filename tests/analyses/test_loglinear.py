"""The thesis's models. Published figures are from de Hoop (2009), tables 2 to 4."""

import json

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import binomtest, chi2

import veilstat
from tests.oracles.loglinear import DICE, PlainModel, as_counts, random_case, survey, tally
from tests.shared import ROOT, reference
from tests.social_welfare import SURVEYS, codes, fit, values
from veilstat_schemas.loglinear import SOCIAL_WELFARE_2002, LoglinearRequest

FORCED, DIRECT = SURVEYS[2002]["design"], {"type": "direct"}
COUNTS = np.array(list(SURVEYS[2002]["counts"].values()), dtype=float)


@pytest.fixture(scope="module")
def usual():
    return fit(SURVEYS[2002])


@pytest.mark.parametrize("index", range(24))
def test_each_reference_fit_over_http(api, index):
    known = reference("randomized/social_welfare")["fits"][index]
    model = {field: known[field] for field in ("order", "self_protection")}
    result = api.run("/v1/rr/loglinear", SURVEYS[known["year"]] | model)

    def column(field, *parts):
        return np.squeeze([[each[part] for part in parts] for each in result[field]])

    levels = np.minimum(range(5), len(result["self_protection"]) - 1)
    found = {
        "log_likelihood": result["log_likelihood"],
        "prevalence": column("prevalence", "estimate"),
        "prevalence_se": column("prevalence", "se"),
        "parameters": column("parameters", "estimate"),
        "se": column("parameters", "se"),
        "theta_by_true_yes_count": np.atleast_1d(column("self_protection", "estimate"))[levels],
        "prevalence_interval": column("prevalence", "lower", "upper"),
        "q4_prevalence_interval": column("prevalence", "lower", "upper")[3],
        "theta_interval": column("self_protection", "lower", "upper"),
        **{field: result["fit"][field] for field in ("pearson", "g2", "df")},
    }
    for field in found.keys() & known.keys():
        tolerance = 0.005 if "interval" in field else 0.001
        assert found[field] == pytest.approx(np.array(known[field]), abs=tolerance), field
    assert result["boundary"] == known["boundary"]
    assert result["identified"] == known.get("identified", True)
    if seen := known.get("q4_prevalence_seen_at_the_maximum"):
        assert result["ranges"][3]["lower"] <= seen[0] < seen[1] <= result["ranges"][3]["upper"]


def test_the_default_is_the_thesis_s_preferred_model(usual):
    assert usual.log_likelihood == pytest.approx(-3598.70, abs=0.005)
    assert (usual.fit.pearson, usual.fit.df) == (pytest.approx(9.97, abs=0.005), 4)
    assert values(usual.prevalence) == pytest.approx([0.0367, 0.0568, 0.0862, 0.1511], abs=1e-4)
    assert values(usual.self_protection) == pytest.approx([0.1290], abs=1e-4)
    assert (usual.boundary, usual.identified, usual.interval_method) == (False, True, "profile")


def test_the_examples_hold_the_same_table():
    example = json.loads((ROOT / "examples/social-welfare-2002.json").read_text())
    assert example == SOCIAL_WELFARE_2002 == SURVEYS[2002]


def test_the_same_request_gives_the_same_digits(usual):
    assert veilstat.run(LoglinearRequest(**SURVEYS[2002])) == usual
    backwards = dict(reversed(SURVEYS[2002]["counts"].items()))
    assert fit(SURVEYS[2002], counts=backwards) == usual


def test_every_derived_figure_follows_from_the_parameters(usual):
    plain = PlainModel(4)
    true, _, answers = plain.parts(values(usual.parameters))
    expected = 1760 * answers
    assert values(usual.profiles, "true_probability") == pytest.approx(true)
    assert values(usual.profiles, "expected") == pytest.approx(expected)
    assert values(usual.profiles, "residual") == pytest.approx((COUNTS - expected) / expected**0.5)
    assert usual.at_least_one.estimate == pytest.approx(1 - true[0])
    (neither, second), (first, both) = true.reshape(2, 2, 4).sum(axis=2)
    assert usual.odds_ratios[0].estimate == pytest.approx(neither * both / (first * second))
    assert usual.fit.g2 == pytest.approx(2 * COUNTS @ np.log(COUNTS / expected))
    assert usual.fit.p_value == pytest.approx(chi2.sf(usual.fit.pearson, 4))
    assert usual.fit.aic == pytest.approx(22 - 2 * usual.log_likelihood)
    assert usual.fit.bic == pytest.approx(11 * np.log(1760) - 2 * usual.log_likelihood)


def test_standard_errors_invert_the_whole_information(usual):
    plain, point = PlainModel(4), values(usual.parameters)
    shifts = 1e-5 * np.eye(11)
    slopes = [plain.loss(point + h, COUNTS)[1] - plain.loss(point - h, COUNTS)[1] for h in shifts]
    inverse = np.linalg.inv(np.array(slopes) / 2e-5)
    assert values(usual.parameters, "se") == pytest.approx(np.diag(inverse) ** 0.5, rel=1e-4)


def test_ends_and_curves_lie_on_the_profile_that_a_constrained_optimiser_finds(usual):
    plain, curve = PlainModel(4), usual.curves[3]
    ends = np.array(curve.values)[np.isclose(curve.deviance, chi2.ppf(0.95, 1), atol=1e-3)]
    assert ends == pytest.approx(values(usual.prevalence, "lower", "upper")[3], abs=1e-6)
    found = []
    for value in curve.values:
        held = {"type": "eq", "fun": lambda x, value=value: plain.prevalence(x)[3] - value}
        start, shares = values(usual.parameters), COUNTS / 1760
        options = {"ftol": 1e-13, "maxiter": 500}
        best = minimize(plain.loss, start, (shares,), jac=True, constraints=held, options=options)
        found.append(2 * (usual.log_likelihood + 1760 * best.fun))
    # Below the estimate there are several hills, and this optimiser may stay on a lower one.
    assert (np.array(found) > np.array(curve.deviance) - 0.01).all()
    assert found[-7:] == pytest.approx(curve.deviance[-7:], abs=0.01)


def test_the_uncorrected_prevalence_is_that_of_the_model_without_evasion(usual):
    plain = fit(SURVEYS[2002], self_protection="none")
    fields = ("estimate", "lower", "upper")
    assert values(usual.uncorrected_prevalence, *fields) == pytest.approx(
        values(plain.prevalence, *fields), abs=1e-4
    )
    assert plain.self_protection == plain.uncorrected_prevalence == []


def test_with_many_questions_the_uncorrected_prevalence_takes_each_by_itself(usual):
    rng = np.random.default_rng(1)
    answers = (rng.random((3000, 6)) < np.linspace(0.3, 0.55, 6)) & (rng.random((3000, 1)) < 0.9)
    profiles, counts = np.unique(answers.astype(int), axis=0, return_counts=True)
    table = {"".join(map(str, p)): int(n) for p, n in zip(profiles, counts, strict=True)}
    kuk = {"type": "kuk", "p_yes_if_yes": 0.8, "p_yes_if_no": 0.2}
    result = fit({"design": kuk, "counts": table})
    assert result.uncorrected_by_main_effects
    assert not usual.uncorrected_by_main_effects
    # Kuk's estimate, in closed form.
    assert [each.estimate for each in result.uncorrected_prevalence] == pytest.approx(
        (answers.mean(axis=0) - 0.2) / 0.6, abs=1e-5
    )


def test_the_maximum_that_the_thesis_missed_is_found():
    result = fit(SURVEYS[2002], self_protection="multiple_parameter")
    assert result.log_likelihood > -3598.70 + 1.6
    assert len(result.self_protection) == 5


def test_on_the_boundary_infinite_parameters_are_null_and_prevalence_stands():
    result = fit(SURVEYS[2000])
    assert (result.boundary, result.identified, codes(result)) == (True, True, {"boundary"})
    assert values(result.prevalence) == pytest.approx([0.1062, 0.1094, 0.1450, 0.2469], abs=1e-4)
    assert np.isnan(values(result.parameters, "estimate", "se")[4:10]).all()
    assert result.parameters[-1].estimate == pytest.approx(-1.775, abs=1e-3)
    assert 0 in values(result.profiles, "true_probability")


def test_a_model_that_is_not_identified_gives_ranges_and_no_standard_errors():
    result = fit(SURVEYS[2006], self_protection="two_parameter")
    assert not result.identified
    assert "not_identified" in codes(result)
    assert np.isnan(values(result.prevalence, "se")).all()
    # The basic model fits exactly as well, so its estimates are among the maxima.
    basic = fit(SURVEYS[2006])
    assert basic.log_likelihood == pytest.approx(result.log_likelihood, abs=1e-6)
    for span, estimate, wide in zip(
        result.ranges, basic.prevalence, result.prevalence, strict=False
    ):
        assert wide.lower < span.lower < estimate.estimate < span.upper < wide.upper


def test_a_flat_topped_profile_is_called_weakly_identified():
    assert "weakly_identified" in codes(fit(SURVEYS[2004], self_protection="two_parameter"))


@pytest.mark.parametrize("seed", range(10))
def test_no_independent_optimiser_beats_the_maximum(seed):
    rng = np.random.default_rng(100 + seed)
    plain, counts = random_case(rng, questions=2 + seed % 4)
    result = fit(plain.request(counts))
    assert result.log_likelihood >= plain.maxima(counts, 8, rng).max() - 1e-6
    assert (np.diff(values(result.prevalence, "lower", "estimate", "upper")) >= 0).all()


def test_one_question_has_the_closed_form():
    result = fit(design=FORCED, counts={"0": 700, "1": 300})
    contrast = DICE[1] - DICE[0]
    assert result.prevalence[0].estimate == pytest.approx((0.3 - DICE[0]) / contrast)
    assert result.prevalence[0].se == pytest.approx((0.3 * 0.7 / 1000) ** 0.5 / contrast)
    assert codes(result) == {"self_protection_not_modelled", "saturated"}
    assert result.fit.p_value is None


def test_a_trait_that_nobody_has_gets_zero_and_the_exact_upper_end():
    prevalence = fit(design=DIRECT, counts={"0": 50}).prevalence[0]
    assert (prevalence.estimate, prevalence.se, prevalence.lower) == (0, None, 0)
    assert prevalence.upper == pytest.approx(binomtest(0, 50).proportion_ci().high, abs=1e-5)


@pytest.mark.parametrize("yes", [1, 2, 5, 14])
def test_a_rare_direct_answer_gets_nearly_clopper_and_pearson_s_interval(yes):
    result = fit(design=DIRECT, counts={"0": 300 - yes, "1": yes})
    exact = binomtest(yes, 300).proportion_ci()
    assert values(result.prevalence, "lower", "upper")[0] == pytest.approx(exact, rel=0.1)


def test_two_people_cannot_show_that_everybody_has_a_trait():
    design = {"type": "mangat", "p_sensitive": 0.7}
    result = fit(design=design, counts={"1011": 2}, order=1, self_protection="multiple_parameter")
    # Three prevalences of 0.7 have a deviance of -12 log 0.79 = 2.8, so they lie inside.
    assert result.at_least_one.lower < 1 - 0.3**3


def test_direct_questions_give_the_plain_odds_ratio_and_wilson_s_interval():
    counts = {"00": 60, "01": 20, "10": 12, "11": 8}
    result = fit(design=DIRECT, counts=counts, interval="wilson", level=0.9)
    assert result.odds_ratios[0].estimate == pytest.approx(2)
    assert result.odds_ratios[0].se == pytest.approx(2 * sum(1 / n for n in counts.values()) ** 0.5)
    expected = binomtest(20, 100).proportion_ci(0.9, "wilson")
    assert values(result.prevalence, "lower", "upper")[0] == pytest.approx(expected, abs=1e-3)


def test_evasion_with_two_questions_comes_with_a_warning():
    counts = {"00": 500, "01": 150, "10": 150, "11": 200}
    assert "evasion_confounded" in codes(
        fit(design=FORCED, counts=counts, order=1, self_protection="basic")
    )


def test_terms_may_be_spelt_three_ways_and_bring_their_parts():
    results = [fit(SURVEYS[2002], terms=[term]) for term in (["C", "B", "A"], "A:B:C", "ABC")]
    assert results[0] == results[1] == results[2]
    assert results[0].model.terms == [["A", "B"], ["A", "C"], ["B", "C"], ["A", "B", "C"]]
    assert [each.name for each in results[0].odds_ratios] == ["A:B", "A:C", "B:C"]
    assert results[0].fit.df == 15 - 9


def test_lack_of_fit_sparse_cells_and_swapped_coding_are_named():
    assert codes(fit(SURVEYS[2002], order=1)) == {"lack_of_fit"}
    assert "sparse_cells" in codes(fit(design=FORCED, counts=as_counts(COUNTS // 20), order=1))
    assert "impossible_rate" in codes(fit(design=FORCED, counts={"0": 950, "1": 50}))


def test_the_bootstrap_repeats_with_its_seed_and_agrees_with_the_information():
    first = fit(SURVEYS[2000], order=1, bootstrap=600)
    assert fit(SURVEYS[2000], order=1, bootstrap=600, seed=first.seed) == first
    result = fit(SURVEYS[2000], order=1, bootstrap=600, seed=1)
    assert (result.bootstrap.replicates, result.bootstrap.p_value) == (600, 1 / 601)
    for field in ("prevalence", "self_protection"):
        drawn, analytic = getattr(result.bootstrap, field), getattr(result, field)
        assert values(drawn, "se") == pytest.approx(values(analytic, "se"), rel=0.15)
        ends = values(analytic, "lower", "upper")
        assert values(drawn, "lower", "upper") == pytest.approx(ends, abs=0.015)


def test_a_large_model_on_the_boundary_gets_wider_intervals_than_its_profile():
    counts = tally(survey(6, 1000, np.random.default_rng(2), cuts=(1, 2.3)))
    request = {"design": FORCED, "counts": as_counts(counts)}
    default, plain = fit(request), fit(request, interval="profile")
    assert (default.interval_method, plain.interval_method) == ("profile_widened", "profile")
    wider = values(default.prevalence, "lower", "upper") - values(
        plain.prevalence, "lower", "upper"
    )
    assert (wider * [-1, 1] >= 0).all()
    assert wider.any()


def test_fifteen_questions_recover_the_truth_with_cheap_intervals():
    rng = np.random.default_rng(1)
    answers = survey(15, 20_000, rng, cuts=(1, 1)).astype(int)
    for column in answers.T:
        rng.shuffle(column)
    answers[:3000] = 0
    result = fit(design=FORCED, counts=as_counts(tally(answers)), order=1)
    truth = (answers[3000:].mean(axis=0) - DICE[0]) / (DICE[1] - DICE[0])
    lower, upper = values(result.prevalence, "lower", "upper").T
    assert (result.interval_method, len(result.profiles)) == ("wilson", 2**15)
    assert ((lower >= 0) & (lower < truth) & (truth < upper)).all()
    assert result.self_protection[0].estimate == pytest.approx(0.15, abs=0.01)


@pytest.mark.parametrize("protection", ["none", "basic", "two_parameter", "multiple_parameter"])
@pytest.mark.parametrize(
    ("design", "counts"),
    [
        (FORCED, {"0000": 1}),
        (FORCED, {"1111": 40}),
        (DIRECT, {"0000": 500}),
        (FORCED, as_counts(COUNTS * 500_000)),
    ],
    ids=["one person", "all yes", "all no", "a billion"],
)
def test_extreme_tables_have_intervals_around_their_estimates(design, counts, protection):
    result = fit(design=design, counts=counts, self_protection=protection, order=1)
    ends = values([*result.prevalence, *result.self_protection], "lower", "estimate", "upper")
    assert (np.diff(ends, prepend=0, append=1) >= 0).all()
