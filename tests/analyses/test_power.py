import math

import numpy as np
import pytest
from scipy import stats

import veilstat
from benchmarks.coverage_power import QUESTIONS, attained
from tests.design_cases import codes, near, refusal, run
from tests.oracles.designs import BY_ROW, DESIGNS, DIRECT, FORCED
from veilstat.reports.kinds.power import describe
from veilstat_schemas.power import PowerRequest

SIXTHS = {"type": "forced", "p_forced_yes": 1 / 6, "p_forced_no": 1 / 6}
UNKNOWN = {"type": "unrelated_unknown", "p_sensitive": {"a": 0.7, "b": 0.3}}


def plan(design=SIXTHS, **fields):
    return run("power", design=design, **fields)


# From rr 1.4.2's power.rr.test. The last is an independent calculation: rr gives 0.92 there, as it
# treats the harmless rate as known.
@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"n": 200, "prevalence": 0.2, "alpha": 0.01, "sides": 1}, 0.9868872),
        ({"design": {"type": "warner", "p_sensitive": 0.75}}, 0.7216616),
        (
            {
                "design": {"type": "unrelated", "p_sensitive": 0.7, "p_harmless_yes": 0.5},
                "sides": 1,
            },
            0.9908801,
        ),
        ({"n": 1000, "prevalence": 0.3, "comparison_prevalence": 0.2}, 0.8961888),
        ({"design": UNKNOWN, "nuisance_rate": 0.5, "sides": 1}, 0.6876329),
    ],
)
def test_power_matches_the_references(fields, expected):
    assert plan(method="normal", **{"n": 500, "prevalence": 0.1} | fields).power == near(
        expected, 1e-5
    )


def test_sample_size_follows_the_textbook_formula():
    errors = [1.5 * (yes * (1 - yes)) ** 0.5 for yes in (1 / 6, 1 / 6 + 0.2 / 3)]
    expected = math.ceil((stats.norm.ppf([0.95, 0.8]) @ errors / 0.1) ** 2)
    result = plan(prevalence=0.1, power=0.8, sides=1, method="normal")
    assert (result.solved_for, result.n) == ("n", expected) == ("n", 212)
    # rr gives 205, as it stops at the first n whose power is within 0.01 of the target.
    assert plan(prevalence=0.1, power=0.79, sides=1, method="normal").n == 205


@pytest.mark.parametrize(
    ("design", "truth", "null", "n"),
    [
        (FORCED, 0.1, 0, 212),
        (FORCED, 0.05, 0.3, 40),
        (FORCED, 0.01, 0.04, 150),
        (DESIGNS["warner"][0], 0.95, 0.8, 60),
        (DESIGNS["kuk"][0] | {"p_yes_if_yes": 0.2, "p_yes_if_no": 0.8}, 0.4, 0.2, 90),
        (DIRECT, 0.1, 0.001, 30),
    ],
)
def test_power_is_the_chance_that_our_interval_excludes_the_baseline(design, truth, null, n):
    yes = np.arange(n + 1)
    columns = {"survey": np.tile(yes, 2), "answer": [1] * (n + 1) + [0] * (n + 1)}
    columns["count"] = np.concatenate([yes, n - yes])
    fields = {"response": "answer", "count_column": "count", "by": "survey"}
    found = run("prevalence", columns, design=design, **fields).prevalence[1:]
    rejects = [each.lower > null if truth > null else each.upper < null for each in found]
    (planned,) = plan(design, n=n, prevalence=truth, null_prevalence=null).plans
    chance = np.dot(planned.design.matrices[0].matrix[1], [1 - truth, truth])
    assert planned.power == near(stats.binom.pmf(yes, n, chance) @ rejects, 1e-9)


@pytest.mark.parametrize(("if_no", "if_yes"), [(1 / 6, 11 / 12), (0.5, 1), (0.002, 1), (0.3, 0.7)])
@pytest.mark.parametrize("truth", [0.03, 0.1, 0.6])
def test_no_sample_larger_than_the_planned_one_lacks_the_power(if_no, if_yes, truth):
    design = {"type": "custom", "p_yes_if_no": if_no, "p_yes_if_yes": if_yes}
    n = plan(design, prevalence=truth, power=0.8).n
    sizes = np.arange(n - 1, n + 300)
    critical = stats.binom.isf(0.025, sizes, if_no)
    powers = stats.binom.sf(critical, sizes, if_no + truth * (if_yes - if_no))
    assert powers[0] < 0.8 <= powers[1:].min()
    assert plan(design, n=n, power=powers[1]).prevalence == near(truth, 1e-9)


@pytest.mark.parametrize("name", ["unrelated", "kuk, 3 draws", "by_group"])
def test_surveys_of_the_planned_size_have_the_planned_power(name):
    rng = np.random.default_rng(1)
    shares = [attained(name, question, 500, rng)[1] for question in QUESTIONS.values()]
    assert min(shares) > 0.75
    assert 0.79 < np.mean(shares) < 0.85


def test_the_frontier_is_that_of_the_most_precise_designs():
    fields = {"n": 500, "prevalence": 0.2, "design_effect": 2}
    point = plan(**fields).frontier[5]
    best = plan(privacy_limit={"epsilon": point.epsilon}, **fields).most_precise
    assert point.variance == near(best.variance, 1e-9)


@pytest.mark.parametrize("name", DESIGNS)
def test_the_three_questions_agree(name):
    design, rate = DESIGNS[name]
    fields = {"nuisance_rate": rate or None, "comparison_prevalence": 0.1, "design_effect": 1.5}
    fields["evasion_rate"] = 0.1
    n = plan(design, prevalence=0.2, power=0.9, **fields).n
    below, enough = (plan(design, prevalence=0.2, n=size, **fields).power for size in (n - 1, n))
    assert below < 0.9 <= enough
    assert plan(design, n=n, power=enough, **fields).prevalence == near(0.2, 1e-6)


@pytest.mark.parametrize("name", ["kuk, 3 draws", "by_group", "lie_detector", "cheater_detection"])
def test_the_planned_error_is_that_of_the_fit_to_the_expected_counts(name):
    design, rate = DESIGNS[name]
    shares = {"0": 0.75, "1": 0.25} if "group" in design else {"all": 1}
    fields = {"nuisance_rate": rate or None, "group_shares": shares if "group" in design else None}
    (planned,) = plan(design, n=10**8, prevalence=0.3, **fields).plans
    counts = {
        group.group: {
            str(answer): round(1e8 * shares[group.group] * (0.7 * without + 0.3 * having))
            for answer, (without, having) in enumerate(group.matrix)
        }
        for group in planned.design.matrices
    }
    (fitted,) = run("prevalence", design=design, counts=counts.get("all", counts)).prevalence
    assert planned.se == pytest.approx(fitted.se, rel=1e-5)
    assert planned.bias == near(fitted.estimate - 0.3, 1e-6)


@pytest.mark.parametrize(
    ("evaders", "yes_rate"), [("anyone", 0.8 * 0.3), ("carriers", 0.8 * 0.2 * 5 / 6 + 0.8 / 6)]
)
def test_power_under_evasion_matches_the_binomial(evaders, yes_rate):
    fields = {"null_prevalence": 0.09, "evasion_rate": 0.2, "evaders": evaders}
    result = plan(n=4000, prevalence=0.2, method="normal", **fields)
    null = 1 / 6 + 0.09 * 2 / 3
    cut_off = 4000 * null + 1.96 * (4000 * null * (1 - null)) ** 0.5
    assert result.power == near(stats.binom.sf(cut_off, 4000, yes_rate), 0.01)
    assert result.plans[0].bias == near((yes_rate - 1 / 6) * 1.5 - 0.2, 1e-8)
    assert "biased" in codes(result)
    exact = stats.binom.sf(stats.binom.isf(0.025, 4000, null), 4000, yes_rate)
    assert plan(n=4000, prevalence=0.2, **fields).power == near(exact, 1e-9)


def test_a_count_that_evasion_takes_out_of_range_still_gets_its_power():
    fields = {"prevalence": 0.01, "null_prevalence": 0.05, "evasion_rate": 0.5}
    n = plan(power=0.8, **fields).n
    assert plan(n=n - 1, **fields).power < 0.8 <= plan(n=n, **fields).power


def test_one_sayers_that_are_estimated_cause_no_bias():
    design = DESIGNS["extended_crosswise, one-sayers"][0]
    assert (
        plan(design, nuisance_rate=0.1, evasion_rate=0.2, n=900, prevalence=0.2).plans[0].bias == 0
    )


def test_one_of_several_forced_categories_is_planned_like_a_yes_or_no():
    several = {"type": "forced_categories", "p_forced": [0.05, 0.1, 0.15]}
    collapsed = {"type": "forced", "p_forced_yes": 0.1, "p_forced_no": 0.2}
    found = plan(several, trait="1", n=300, prevalence=0.1)
    assert found.power == near(plan(collapsed, n=300, prevalence=0.1).power, 1e-9)
    assert found.plans[0].epsilon == near(math.log(0.75 / 0.05))


def test_a_design_effect_is_a_smaller_sample():
    expected = plan(n=300, prevalence=0.1).power
    assert plan(n=900, prevalence=0.1, design_effect=3).power == near(expected, 1e-12)


def test_a_power_that_is_out_of_reach_is_null():
    hidden = plan(prevalence=0.02, power=0.8, evasion_rate=0.3)
    tiny = plan(n=2, power=0.99, null_prevalence=0.9)
    assert hidden.n is tiny.prevalence is None
    assert "out_of_reach" in set(codes(hidden)) & set(codes(tiny))


def test_privacy_follows_bayes_rule():
    result = plan(FORCED, n=500, prevalence=0.2, alternatives=[{"design": DIRECT}])
    forced, direct = result.plans
    assert forced.epsilon == near(math.log((5 / 6) / (1 / 12)))
    yes = 0.2 * 11 / 12 + 0.8 / 6
    expected = [0.2 / 12 / (1 - yes), 0.2 * 11 / 12 / yes]
    assert [each.p_trait_if_answer for each in forced.disclosure] == near(expected)
    assert forced.variance == near(yes * (1 - yes) / 0.75**2)
    assert (direct.epsilon, direct.p_trait_if_answer, direct.relative_cost) == near((None, 1, 1))
    assert codes(result) == ["answer_reveals"]
    assert "few_answers" in codes(plan(DIRECT, n=500, prevalence=0.2, comparison_prevalence=0.001))


@pytest.mark.parametrize(
    "limit",
    [{"epsilon": 1.2}, {"p_trait_if_answer": 0.4}, {"epsilon": 2, "p_trait_if_answer": 0.3}],
)
def test_no_design_on_a_grid_beats_the_most_precise_one(limit):
    best = plan(n=500, prevalence=0.1, privacy_limit=limit).most_precise
    if_no, if_yes = np.meshgrid(np.linspace(1e-6, 0.6, 900), np.linspace(0.601, 1 - 1e-6, 900))
    yes = 0.9 * if_no + 0.1 * if_yes
    ratio = np.maximum(if_yes / if_no, (1 - if_no) / (1 - if_yes))
    allowed = np.log(ratio) <= limit.get("epsilon", np.inf)
    allowed &= 0.1 * if_yes / yes <= limit.get("p_trait_if_answer", 1)
    least = (yes * (1 - yes) / (if_yes - if_no) ** 2)[allowed].min()
    assert best.within_privacy_limit
    assert 0.99 * least < best.variance <= least


def test_the_most_precise_of_the_given_designs_respects_the_limit():
    others = [{"design": DESIGNS[name][0]} for name in ("warner", "crosswise", "direct")]
    result = plan(n=500, prevalence=0.1, alternatives=others, privacy_limit={"epsilon": 1.2})
    assert [each.within_privacy_limit for each in result.plans] == [False, True, True, False]
    assert result.most_precise_given == "crosswise"
    hopeless = plan(n=500, prevalence=0.5, privacy_limit={"p_trait_if_answer": 0.4})
    assert hopeless.most_precise is None
    assert "privacy_limit_unreachable" in codes(hopeless)


@pytest.mark.parametrize(
    ("fields", "code", "pointer"),
    [
        ({"power": 0.8}, "power_unknown", "/power"),
        ({"null_prevalence": 0.1}, "power_baseline", "/prevalence"),
        (
            {"null_prevalence": 0, "comparison_prevalence": 0.3},
            "power_baseline",
            "/null_prevalence",
        ),
        ({"alternatives": [{"design": UNKNOWN}]}, "nuisance_rate", "/alternatives/0/nuisance_rate"),
        ({"group_shares": {"a": 0.5}}, "design_groups", "/group_shares"),
        ({"design": BY_ROW}, "needs_rows", "/design"),
        ({"design": DESIGNS["joint"][0], "trait": "ever"}, "design_classes", "/trait"),
    ],
)
def test_bad_requests_point_at_their_field(fields, code, pointer):
    request = {"design": SIXTHS, "n": 500, "prevalence": 0.1} | fields
    assert refusal("power", **request) == (code, pointer)


def test_power_is_exact_where_one_answer_refutes_the_baseline():
    # The chance of at least one yes is 1 - (1 - p)^n. The normal approximation asks for 7 people.
    assert plan(DIRECT, prevalence=0.1, power=0.8).n == math.ceil(math.log(0.2) / math.log(0.9))
    assert plan(DIRECT, prevalence=0.1, n=7).power == near(1 - 0.9**7)
    assert plan(DIRECT, n=500, power=0.8).prevalence == near(1 - 0.2 ** (1 / 500), 1e-8)
    arms = {"type": "by_group", "designs": {"direct": DIRECT, "dice": SIXTHS}}
    result = plan(arms, prevalence=0.1, n=20, evasion_rate=0.2)
    assert result.power == near(1 - (1 - 0.5 * 0.1 * 0.8) ** 20)
    assert "exact" in result.method


def test_without_a_detectable_prevalence_no_answer_is_called_safe():
    result = plan(n=3, power=0.99, privacy_limit={"p_trait_if_answer": 0.3})
    (only,) = result.plans
    assert (only.prevalence, only.p_trait_if_answer, result.most_precise) == (None, None, None)
    assert (only.variance, only.se, only.bias, only.within_privacy_limit) == (
        None,
        None,
        None,
        False,
    )
    assert codes(result)[0] == "out_of_reach"
    assert plan(n=3, power=0.99, privacy_limit={"epsilon": 2}).plans[0].within_privacy_limit


SCRAMBLED = {
    "type": "scrambled",
    "p_true_amount": 0.2,
    "p_scrambled": 0.7,
    "p_replaced": 0.1,
    "multiplier": {"mean": 1.5, "sd": 0.5},
    "addend": {"mean": 2, "sd": 3},
    "replacement": {"mean": 10, "sd": 4},
}


def test_the_power_for_scrambled_amounts_is_that_of_simulated_surveys():
    amount = {"mean": 5, "sd": 3, "null_mean": 4}
    (found,) = plan(SCRAMBLED, amount=amount, power=0.8).plans
    rng, shape = np.random.default_rng(1), (4000, found.n)
    true = rng.normal(5, 3, shape)
    scrambled = true * rng.normal(1.5, 0.5, shape) + rng.normal(2, 3, shape)
    answers = rng.choice(3, shape, p=[0.2, 0.7, 0.1]).choose(
        [true, scrambled, rng.normal(10, 4, shape)]
    )
    scores = (answers - 0.7 * 2 - 0.1 * 10) / (0.2 + 0.7 * 1.5)
    assert found.variance == pytest.approx(scores.var(), rel=0.01)
    assert (stats.ttest_1samp(scores, 4, axis=1).pvalue < 0.05).mean() == near(0.8, 0.025)


def test_an_unscrambled_amount_needs_the_textbook_sample():
    # 2(1.96 + 0.8416)² / 0.5² is 62.8 in each group.
    amount = {"mean": 11, "sd": 2, "comparison_mean": 10}
    result = plan({"type": "scrambled"}, amount=amount, power=0.8, method="normal")
    assert (result.n, result.groups, result.plans[0].relative_cost) == (63, 2, 1)
    assert codes(result) == ["privacy_unknown"]
    # From R's power.t.test(delta = 1, sd = 2, n = 64).
    assert plan({"type": "scrambled"}, amount=amount, power=0.8).n == 64
    assert plan({"type": "scrambled"}, amount=amount, n=64).power == near(0.80146, 2e-4)


def test_the_detectable_mean_has_the_power_asked_for():
    amount, fields = {"sd": 3, "comparison_mean": 4}, {"n": 200, "design_effect": 1.5}
    mean = plan(SCRAMBLED, amount=amount, power=0.9, **fields).mean
    assert mean > 4
    assert plan(SCRAMBLED, amount=amount | {"mean": mean}, **fields).power == near(0.9, 1e-9)
    noisy = {"type": "scrambled", "multiplier": {"mean": 1, "sd": 5}}
    result = plan(noisy, amount={"sd": 3}, n=10, power=0.9)
    assert (result.mean, codes(result)[0]) == (None, "out_of_reach")


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"amount": None, "prevalence": 0.1}, ("amount", "/amount")),
        ({"alternatives": [{"design": SIXTHS}]}, ("amount", "/amount")),
        ({"evasion_rate": 0.1}, ("amount", "/evasion_rate")),
        ({"trait": "a"}, ("amount", "/trait")),
        ({"amount": {"mean": 0, "sd": 1}}, ("power_baseline", "/amount/mean")),
    ],
)
def test_amounts_and_traits_do_not_mix(fields, error):
    request = {"design": SCRAMBLED, "amount": {"mean": 5, "sd": 3}, "n": 100}
    assert refusal("power", **request | fields) == error


@pytest.mark.parametrize("amount", [{"sd": 3}, {"sd": 3, "mean": 5}])
def test_the_report_on_amounts_speaks_of_a_mean(amount):
    given = {"n": 100} if "mean" in amount else {"n": 100, "power": 0.8}
    request = PowerRequest(design=SCRAMBLED, amount=amount, **given)
    report = describe(request, veilstat.run(request))
    assert "mean" in report.finding[0]
    assert "prevalence" not in " ".join([*report.finding, report.methods])


def test_few_answers_are_noticed_among_several_answers_and_in_a_small_group():
    draws = {"type": "kuk", "p_yes_if_yes": 0.8, "p_yes_if_no": 0.2, "draws": 3}
    assert codes(plan(draws, prevalence=0.15, power=0.8)) == ["few_answers"]
    fields = {"prevalence": 0.15, "n": 1000, "nuisance_rate": 0.3}
    assert codes(plan(UNKNOWN, **fields)) == []
    assert codes(plan(UNKNOWN, group_shares={"a": 0.01, "b": 0.99}, **fields)) == ["few_answers"]


def test_cheaters_lower_the_estimate_but_not_a_known_baseline():
    # With a fifth cheating, a true 0.125 is estimated as 0.1, which is the baseline.
    design = {"type": "cheater_detection", "p_forced_yes": {"a": 0.25, "b": 0.75}}
    result = plan(design, nuisance_rate=0.2, prevalence=0.125, null_prevalence=0.1, n=10**6)
    assert result.power == near(0.025, 0.005)
