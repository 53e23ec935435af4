"""Plans for list experiments."""

import itertools

import numpy as np
import pytest
from scipy import stats

from tests.design_cases import codes, near, refusal, run
from tests.oracles.designs import DIRECT, FORCED
from tests.shared import reference

LIST = {"type": "list", "control_items": 3}
PILOT = LIST | {"control_distribution": [68, 200, 350, 382]}
ITEMS = LIST | {"control_prevalences": [0.5, 0.7, 0.85], "control_correlation": 0.4}


def plan(design, **fields):
    return run("power", design=design, **fields).plans[0]


def test_sizes_and_variances_match_the_references():
    cases = reference("lists/list_power")["expected"]
    sized = [case for name, case in cases.items() if name != "privacy"]
    assert len(sized) == 18
    for case in sized:
        design = {"type": "list", "control_items": 4, "control_variance": case["control_variance"]}
        if case["design"] == "double":
            design |= {"double": True, "list_correlation": case["correlation"]}
        found = plan(design, prevalence=case["prevalence"], power=0.8)
        assert (found.n, found.variance) == near((case["n"], case["variance"]), 1e-6)


def test_privacy_matches_the_references():
    for case in reference("lists/list_power")["expected"]["privacy"]:
        shares = case["control_distribution"]
        design = {"type": "list", "control_items": len(shares) - 1, "control_distribution": shares}
        found = plan(design, prevalence=case["prevalence"], n=1000)
        figures = vars(found) | vars(found.list_experiment)
        names = (
            "carriers_exposed",
            "others_cleared",
            "long_list_exposed",
            "epsilon_between_the_ends",
        )
        assert [figures[name] for name in names] == near([case[name] for name in names], 1e-9)
        risks = [each.p_trait_if_answer for each in found.disclosure]
        assert (risks, found.epsilon) == (near(case["p_trait_if_count"], 1e-9), None)


@pytest.mark.parametrize("pairs", [{}, {"2:1": -0.6}])
def test_the_counts_distribution_is_that_of_normal_orthants(pairs):
    matrix = np.full((3, 3), 0.4) + 0.6 * np.eye(3)
    matrix[0, 1] = matrix[1, 0] = pairs.get("2:1", 0.4)
    thresholds, expected = stats.norm.ppf(ITEMS["control_prevalences"]), np.zeros(4)
    for held in itertools.product([1, -1], repeat=3):
        normal = stats.multivariate_normal(cov=matrix * np.outer(held, held), seed=1)
        expected[held.count(1)] += normal.cdf(thresholds * held)
    found = plan(ITEMS | {"pair_correlations": pairs}, prevalence=0.1, n=1000).list_experiment
    assert found.control_distribution == near(expected, 1e-4)


def test_unrelated_items_of_one_prevalence_have_a_binomial_count():
    design = LIST | {"control_prevalences": [0.3] * 3, "control_correlation": 0}
    found = plan(design, prevalence=0.1, n=1000).list_experiment
    assert found.control_distribution == near(stats.binom.pmf(range(4), 3, 0.3))
    assert found.control_variance == near(0.63)


def differences(design, prevalence, n, rng, surveys=4000):
    """Each simulated survey's estimate, with its arms' squared errors and their degrees."""
    shares = np.array(design["control_distribution"]) / sum(design["control_distribution"])
    shape = (2, surveys, n // 2)
    counts, trait = rng.choice(len(shares), shape, p=shares), rng.random(shape) < prevalence
    if design.get("double"):
        other = rng.choice(len(shares), shape, p=shares)
        other = np.where(rng.random(shape) < design.get("list_correlation", 0), counts, other)
        scores = (counts - other + trait * np.array([1, -1])[:, None, None]) / 2
    else:
        scores = counts + trait * np.array([1, 0])[:, None, None]
    return np.subtract(*scores.mean(axis=2)), scores.var(axis=2, ddof=1) / (n // 2)


@pytest.mark.parametrize(
    ("design", "fields"),
    [
        (PILOT, {"prevalence": 0.3}),
        (PILOT, {"prevalence": 0.9}),
        (PILOT, {"prevalence": 0.1, "null_prevalence": 0.4}),
        (PILOT, {"prevalence": 0.4, "evasion_rate": 0.2}),
        (PILOT | {"double": True, "list_correlation": 0.4}, {"prevalence": 0.2}),
        (PILOT | {"double": True}, {"prevalence": 0.7}),
        (PILOT | {"double": True}, {"prevalence": 0.5, "comparison_prevalence": 0.1}),
    ],
)
def test_simulated_surveys_of_the_planned_size_have_the_power(design, fields):
    n, rng = plan(design, power=0.8, **fields).n, np.random.default_rng(1)
    counted = fields["prevalence"] * (1 - fields.get("evasion_rate", 0))
    effect, squares = differences(design, counted, n, rng)
    if "comparison_prevalence" in fields:
        other, more = differences(design, fields["comparison_prevalence"], n, rng)
        effect, squares = effect - other, np.vstack([squares, more])
    degrees = squares.sum(axis=0) ** 2 / (squares**2).sum(axis=0) * (n // 2 - 1)
    ratios = np.abs(effect - fields.get("null_prevalence", 0)) / np.sqrt(squares.sum(axis=0))
    assert 0.78 < (ratios > stats.t.ppf(0.975, degrees)).mean() < 0.85


@pytest.mark.parametrize("prevalence", [0.1, 0.55, 0.56, 0.9])
def test_the_three_unknowns_agree(prevalence):
    n = plan(PILOT, prevalence=prevalence, power=0.8).n
    short, enough = (plan(PILOT, prevalence=prevalence, n=size).power for size in (n - 2, n))
    assert short < 0.8 <= enough
    assert plan(PILOT, n=n, power=enough).prevalence == near(prevalence, 1e-6)


def test_lists_stand_beside_randomized_designs():
    others = [{"design": each} for each in (PILOT | {"double": True}, FORCED, DIRECT)]
    fields = {"prevalence": 0.1, "power": 0.8, "privacy_limit": {"epsilon": 20}}
    result = run("power", design=PILOT, alternatives=others, **fields)
    assert [each.name for each in result.plans] == ["list", "double_list", "forced", "direct"]
    assert [each.respondents_exposed for each in result.plans] == near([0.0191, 0.0382, 0, 0.1])
    assert [each.within_privacy_limit for each in result.plans] == [False, False, True, False]
    assert result.plans[2].n == plan(FORCED, prevalence=0.1, power=0.8).n


def test_a_ceiling_that_nobody_reaches_only_moves_down():
    found = plan(LIST | {"control_distribution": [0, 60, 40, 0]}, prevalence=0.1, n=1000)
    assert (found.carriers_exposed, found.others_cleared) == near((0.4, 0.6))


def test_a_variance_alone_calls_nobody_safe():
    result = run("power", design=LIST | {"control_variance": 0.8}, prevalence=0.1, n=1000)
    (found,) = result.plans
    assert (found.carriers_exposed, found.epsilon, found.p_trait_if_answer) == (None, None, 1)
    assert codes(result) == ["answer_reveals", "privacy_unknown"]


@pytest.mark.parametrize(
    ("design", "field"),
    [
        (LIST, "control_prevalences"),
        (PILOT | {"control_variance": 0.5}, "control_variance"),
        (LIST | {"control_variance": 2.3}, "control_variance"),
        (LIST | {"control_prevalences": [0.2, 0.5, 0.5]}, "control_correlation"),
        (ITEMS | {"control_items": 4}, "control_prevalences"),
        (ITEMS | {"control_correlation": -0.6}, "control_correlation"),
        (ITEMS | {"pair_correlations": {"1:4": 0.1}}, "pair_correlations/1:4"),
        (ITEMS | {"pair_correlations": {"1:2": 0.1, "2:1": 0}}, "pair_correlations/2:1"),
        (PILOT | {"control_items": 4}, "control_distribution"),
        (LIST | {"control_distribution": [0, 0, 0, 0]}, "control_distribution"),
        (PILOT | {"list_correlation": 0.3}, "list_correlation"),
    ],
)
def test_controls_that_are_badly_described_are_refused(design, field):
    fields = {"design": FORCED, "alternatives": [{"design": design}], "prevalence": 0.1, "n": 500}
    assert refusal("power", **fields) == ("list_controls", f"/alternatives/0/design/{field}")
