import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks import coverage_prevalence as coverage
from tests.design_cases import codes, near, refusal, run
from tests.oracles.designs import BY_ROW, DESIGNS, DIRECT, FORCED, SCRAMBLED, scramble

WARNER = DESIGNS["warner"][0]
CROSSWISE = DESIGNS["extended_crosswise"][0]


def counts(*numbers):
    return {str(answer): number for answer, number in enumerate(numbers)}


def in_groups(*yeses, n=500):
    return {str(group): counts(n - yes, yes) for group, yes in enumerate(yeses)}


def figures(estimate):
    return [estimate.estimate, estimate.se, estimate.lower, estimate.upper]


# Estimates and standard errors from RRreg 0.7.6's RRuni on these counts.
@pytest.mark.parametrize(
    ("design", "given", "expected"),
    [
        (WARNER, counts(300, 200), [0.25, 0.0548271]),
        (DESIGNS["triangular"][0], counts(300, 200), [0.2, 0.0292411]),
        (DESIGNS["mangat"][0], counts(300, 200), [0.2, 0.0292411]),
        (DESIGNS["kuk"][0], counts(300, 200), [1 / 3, 0.0365514]),
        (DESIGNS["kuk, 3 draws"][0], counts(185, 150, 80, 85), [0.2944444, 0.0266952]),
        (
            DESIGNS["forced_categories"][0],
            counts(300, 120, 80),
            [0.7142857, 0.0313298, 0.2, 0.0273127, 0.0857143, 0.0234451],
        ),
        (
            DESIGNS["unrelated_unknown"][0],
            in_groups(190, 330),
            [0.2866667, 0.0298217, 0.7533333, 0.0291878],
        ),
        (DESIGNS["cheater_detection"][0], in_groups(190, 330), [0.24, 0.0342746, 0.2, 0.0336134]),
        (
            DESIGNS["cheater_detection"][0]
            | {"p_forced_yes": {"0": 0.2, "1": 0.7}, "p_forced_no": {"0": 0.1, "1": 0.1}},
            in_groups(190, 330),
            [0.2977778, 0.0350899, 0.1422222, 0.0343719],
        ),
    ],
)
def test_counts_match_rrreg(design, given, expected):
    result = run("prevalence", design=design, counts=given)
    found = [x for each in result.moment + result.nuisance[:1] for x in (each.estimate, each.se)]
    assert found == near(expected)


def test_maxima_match_an_independent_optimiser():
    kuk = run("prevalence", design=DESIGNS["kuk, 3 draws"][0], counts=counts(185, 150, 80, 85))
    assert kuk.prevalence[0].estimate == near(0.2947775, 1e-6)
    edge = run("prevalence", design=DESIGNS["cheater_detection"][0], counts=in_groups(100, 350))
    assert [edge.prevalence[0].estimate, edge.nuisance[0].estimate] == near([0, 0.082516], 1e-6)
    assert edge.moment[0].estimate == near(-0.05)
    assert {"boundary", "bounds_only"} <= set(codes(edge))


@pytest.mark.parametrize("yes", [0, 3, 47, 50])
def test_a_direct_question_gets_the_exact_binomial_interval(yes):
    (found,) = run("prevalence", design=DIRECT, counts=counts(50 - yes, yes)).prevalence
    assert [found.lower, found.upper] == near(list(stats.binomtest(yes, 50).proportion_ci()), 1e-9)


@pytest.mark.parametrize("yes", [140, 100, 0])
def test_an_estimate_below_zero_is_zero_with_a_real_interval(yes):
    result = run("prevalence", design=WARNER, counts=counts(500 - yes, yes))
    estimate, se, lower, upper = figures(result.prevalence[0])
    assert (estimate, se, lower, result.boundary) == (0, None, 0, True)
    assert result.moment[0].estimate == near((yes / 500 - 0.3) / 0.4)
    deviance = 2 * np.subtract(*stats.binom.logpmf(yes, 500, [0.3, 0.3 + 0.4 * upper]))
    assert deviance == near(3.8415, 0.01)
    mirrored = run("prevalence", design=WARNER, counts=counts(yes, 500 - yes)).prevalence[0]
    assert [mirrored.estimate, mirrored.lower, mirrored.upper] == near([1, 1 - upper, 1])


@pytest.mark.parametrize("name", [*DESIGNS, "per_row"])
def test_intervals_cover(name):
    rng = np.random.default_rng(3)
    for prevalence in (0.01, 0.1, 0.5):
        covered, _ = coverage.design_coverage(name, prevalence, 400, 300, rng)
        # Three Monte Carlo errors under 95%. The benchmark draws enough surveys to show 93%.
        assert np.mean(covered) > 0.912


def test_intervals_of_amounts_and_of_clustered_samples_cover():
    rng = np.random.default_rng(4)
    assert np.mean(coverage.amount_coverage(0.1, 200, 500, rng)) > 0.92
    assert np.mean(coverage.clustered_coverage(FORCED, 0.1, 400, 500, rng)) > 0.92


@pytest.mark.parametrize(
    ("design", "given", "cause"),
    [
        (DESIGNS["triangular"][0], counts(900, 100), "Most likely the coding is swapped"),
        (FORCED, counts(950, 50), "Most likely people give the safe answer"),
        (WARNER, counts(900, 100), "Most likely the design's probabilities"),
        (CROSSWISE, in_groups(300, 20), 'in group "1"'),
    ],
)
def test_a_rate_that_the_design_cannot_produce_is_named_with_its_cause(design, given, cause):
    warning = run("prevalence", design=design, counts=given).warnings[0]
    assert warning.code == "rate_out_of_range"
    assert cause in warning.message


def test_a_rate_just_out_of_range_is_put_down_to_chance():
    assert "rate_out_of_range" not in codes(
        run("prevalence", design=WARNER, counts=counts(360, 140))
    )


def test_crosswise_coded_the_other_way_round_is_suspected():
    result = run("prevalence", design=DESIGNS["crosswise"][0], counts=counts(700, 300))
    assert "check_coding" in codes(result)


@pytest.mark.parametrize(
    ("design", "evaders", "yes_rate"),
    [
        (FORCED, "anyone", 0.8 * (0.3 * 11 / 12 + 0.7 / 6)),
        (FORCED, "carriers", 0.8 * 0.3 * 11 / 12 + 0.7 / 6),
        (WARNER, "anyone", 0.8 * (0.3 * 0.7 + 0.7 * 0.3) + 0.2 / 2),
    ],
)
def test_the_right_assumed_evasion_recovers_the_truth(design, evaders, yes_rate):
    yes = round(1e7 * yes_rate)
    given = counts(10**7 - yes, yes)
    result = run("prevalence", design=design, counts=given, evaders=evaders, evasion_rates=[0.2])
    assert result.sensitivity[0].prevalence[0].estimate == near(0.3, 1e-6)


def test_one_sayers_show_as_lack_of_fit_and_can_then_be_estimated():
    # A prevalence of 0.25, and 20% who always say "different".
    given = in_groups(520, 280, n=1000)
    plain = run("prevalence", design=CROSSWISE, counts=given)
    assert "lack_of_fit" in codes(plain)
    result = run("prevalence", design=CROSSWISE | {"one_sayers": True}, counts=given)
    assert [result.prevalence[0].estimate, result.nuisance[0].estimate] == near([0.25, 0.2], 1e-9)
    assert result.design.matrices[0].matrix[1] == near([0.64, 0.16], 1e-9)
    (compliance,) = result.tests
    assert compliance.statistic == near(plain.tests[0].statistic)
    assert compliance.p_value == pytest.approx(plain.tests[0].p_value / 2)
    assert result.sensitivity == []


def test_a_difference_of_direct_shares_is_close_to_newcombes():
    # Newcombe (1998), example (a): 56/70 - 48/80, by his score method.
    columns = {"y": [1, 0, 1, 0], "n": [48, 32, 56, 14], "by": list("aabb")}
    result = run("prevalence", columns, response="y", count_column="n", by="by", design=DIRECT)
    assert [each.name for each in result.prevalence] == ["overall", "a", "b"]
    assert result.differences[0].name == "b - a"
    se = (0.8 * 0.2 / 70 + 0.6 * 0.4 / 80) ** 0.5
    assert figures(result.differences[0]) == near([0.2, se, 0.0524, 0.3339], 0.004)


def test_subgroups_that_cannot_be_estimated_are_null_and_named():
    columns = {"y": [1, 0, 1, 0, 1], "group": [0, 0, 1, 1, 1], "n": [60, 40, 30, 70, 5]}
    columns["by"] = ["one group", "one group", "other", "other", None]
    design = DESIGNS["lie_detector"][0]
    result = run("prevalence", columns, response="y", count_column="n", by="by", design=design)
    overall, one_group, _ = result.prevalence
    assert overall.estimate > 0
    assert one_group.estimate is None
    assert 0 < one_group.lower < one_group.upper == 1
    assert {"not_estimable", "missing_subgroup"} <= set(codes(result))


def test_many_distinct_probabilities_give_the_same_subgroups_as_separate_requests():
    rng = np.random.default_rng(6)
    if_no, by = rng.uniform(0.1, 0.3, 30_000), rng.integers(3, size=30_000)
    columns = {"if_no": if_no, "if_yes": 1 - if_no, "by": by, "w": rng.uniform(1, 2, 30_000)}
    columns["y"] = (rng.random(30_000) < if_no + 0.2 * (1 - 2 * if_no)).astype(int)
    fields = {"response": "y", "design": BY_ROW, "weights": "w", "evasion_rates": []}
    result = run("prevalence", columns, by="by", **fields)
    alone = run("prevalence", {name: each[by == 2] for name, each in columns.items()}, **fields)
    assert figures(result.prevalence[3]) == near(figures(alone.prevalence[0]), 1e-5)
    assert result.design.matrices == result.answers == []


def test_scrambled_amounts_recover_the_mean_and_keep_the_device_noise_in_a_census():
    rng = np.random.default_rng(7)
    amounts = rng.gamma(2, 2, 2000)
    fields = {"response": "y", "design": SCRAMBLED, "population_size": 2000}
    found = [
        run("prevalence", {"y": scramble(amounts, rng)}, **fields).prevalence[0] for _ in range(200)
    ]
    errors = np.array([each.estimate for each in found]) - amounts.mean()
    assert abs(errors.mean()) < 3 * errors.std() / 200**0.5
    assert np.mean([each.se for each in found]) == pytest.approx(errors.std(), rel=0.15)


@pytest.mark.parametrize(
    ("fields", "code", "pointer"),
    [
        ({}, "data_source", "/counts"),
        ({"counts": counts(0, 0)}, "counts_total", "/counts"),
        ({"counts": counts(4, -1)}, "greater_than_equal", "/counts/1"),
        ({"counts": counts(4, 1.5)}, "int_type", "/counts/1"),
        ({"counts": counts(4, True)}, "int_type", "/counts/1"),
        ({"counts": counts(4, 1, 1)}, "unknown_answer", "/counts/2"),
        ({"counts": in_groups(1, 2)}, "counts_shape", "/counts"),
        ({"counts": in_groups(1, 2, 3), "design": CROSSWISE}, "unknown_group", "/counts/2"),
        ({"counts": counts(4, 1), "weights": "w"}, "needs_rows", "/weights"),
        ({"counts": counts(4, 1), "design": BY_ROW}, "needs_rows", "/counts"),
        ({"counts": counts(4, 1), "population_size": 4}, "population_size", "/population_size"),
        ({"data": {"columns": {"y": [0]}}}, "response_columns", "/response"),
        ({"columns": {"y": [0, 2]}, "response": "y"}, "unmapped_answer", "/response"),
        (
            {"columns": {"y": [0] * 5005, "id": [*range(1001)] * 5}, "response": "y", "by": "id"},
            "subgroup_count",
            "/by",
        ),
    ],
)
def test_bad_requests_point_at_their_field(fields, code, pointer):
    assert refusal("prevalence", **{"design": FORCED} | fields) == (code, pointer)


@given(st.sampled_from(list(DESIGNS)), st.data())
def test_any_table_gives_ordered_intervals_and_explains_each_null(name, data):
    design = DESIGNS[name][0]
    answers = {"joint": ["00", "01", "10", "11"], "kuk, 3 draws": "0123"}.get(name, "01")
    table = st.fixed_dictionaries({a: st.sampled_from([0, 1, 2, 30, 10**8]) for a in answers})
    tables = st.fixed_dictionaries({"0": table, "1": table}) if "group" in design else table
    given = data.draw(tables.filter(lambda drawn: any(c in str(drawn.values()) for c in "23")))
    result = run("prevalence", design=design, counts=given)
    for each in result.prevalence + result.nuisance:
        assert 0 <= each.lower <= (each.lower if each.estimate is None else each.estimate)
        assert (each.estimate or 0) <= each.upper <= 1
        assert each.lower < each.upper
        assert each.se or {"boundary", "not_estimable", "no_standard_error"} & set(codes(result))


def test_over_http(api):
    result = api.run("/v1/rr/prevalence", {"design": WARNER, "counts": counts(300, 200)})
    assert result["prevalence"][0]["estimate"] == near(0.25, 1e-9)
    assert result["design"]["matrices"] == [{"group": "all", "matrix": [[0.7, 0.3], [0.3, 0.7]]}]


def test_rounding_hides_no_boundary_in_a_huge_survey():
    # 861 more said yes than if everybody had the trait.
    result = run("prevalence", design=FORCED, counts={"0": 33_332_472, "1": 366_667_528})
    assert (result.prevalence[0].estimate, result.prevalence[0].se) == (1, None)
    counts = {"0": {"0": 43_736_740, "1": 356_263_260}, "1": {"0": 236_252_417, "1": 163_747_583}}
    result = run("prevalence", design=DESIGNS["lie_detector"][0], counts=counts)
    assert result.tests[-1].p_value == 1


def test_each_rate_of_evasion_is_the_fit_of_its_own_design():
    # With half of the carriers evading, a yes is as likely without the trait as with it.
    design = {"type": "custom", "p_yes_if_no": 0.5, "p_yes_if_yes": 1}
    fields = {"counts": {"0": 45, "1": 55}, "evaders": "carriers"}
    result = run("prevalence", design=design, evasion_rates=[0.2, 0.5], **fields)
    for found, if_yes in (result.prevalence, 1), (result.sensitivity[0].prevalence, 0.8):
        own = design | {"p_yes_if_yes": if_yes}
        alone = run("prevalence", design=own, evasion_rates=[], **fields).prevalence
        assert figures(found[0]) == pytest.approx(figures(alone[0]))
    assert result.sensitivity[1].prevalence[0].estimate is None
