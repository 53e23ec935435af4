import numpy as np
import pytest

from tests.design_cases import codes, near, refusal, run
from tests.oracles.designs import BY_ROW, DESIGNS, FORCED
from veilstat.randomized.designs import Transitions
from veilstat.randomized.model import Model
from veilstat.randomized.simulation import with_margins

TRUTH = {"prevalence": [0.1, 0.2, 0.15, 0.3], "odds_ratios": {"A:B": 4}, "theta": 0.15}
STUDY = {"design": FORCED, "truth": TRUTH, "terms": ["A:B"], "n": 2000, "surveys": 400, "seed": 1}


def study(**fields):
    return run("simulation", **STUDY | fields)


def of_kind(result, kind):
    return [each for each in result.estimates if each.kind == kind]


def test_the_population_has_the_margins_and_odds_ratios_asked_for():
    model = Model([Transitions(np.eye(2)[None])] * 3)
    cells = with_margins(model, [0.01, 0.5, 0.3], {(0, 1): 50, (0, 1, 2): 0.1}).reshape(2, 2, 2)
    assert [cells[1].sum(), cells[:, 1].sum(), cells[..., 1].sum()] == near([0.01, 0.5, 0.3], 1e-7)
    assert cells[0, 0] * cells[1, 1] / (cells[0, 1] * cells[1, 0]) == pytest.approx([50, 5])


def test_the_right_model_is_unbiased_and_covers_and_the_plain_one_is_not():
    result = study()
    fitted = of_kind(result, "prevalence") + of_kind(result, "self_protection")
    assert [each.truth for each in fitted] == [0.1, 0.2, 0.15, 0.3, 0.15]
    for each in fitted:
        assert abs(each.bias) < 3.5 * each.sd / 400**0.5
        assert each.coverage > 0.915
        assert each.mean_width == pytest.approx(2 * 1.96 * each.sd, rel=0.15)
    # Without the correction, a margin's yes-rate of 0.85 (1/6 + 0.75 π) is taken at face value.
    last = of_kind(result, "uncorrected_prevalence")[3]
    assert last.mean == near((0.85 * (1 / 6 + 0.75 * 0.3) - 1 / 6) / 0.75, 0.003)
    assert result.power[0].power > 0.99


def test_with_no_evasion_the_test_keeps_its_size():
    (test,) = study(truth=TRUTH | {"theta": 0}, surveys=2000, interval="none").power
    assert test.power == near(0.05, 0.02)
    # Away from other boundaries the statistic is an equal mixture of 0 and χ²(1).
    assert test.critical_value == near(2.71, 0.5)


def test_beta_is_found_only_where_there_is_one_and_more_often_in_larger_surveys():
    fields = {"self_protection": "multiple_parameter", "interval": "none", "surveys": 200}
    result = study(truth=TRUTH | {"beta": 1.2}, n=[500, 200_000], **fields)
    small, large = (each.power for each in result.power if each.parameter == "beta")
    assert small < 0.3 < 0.9 < large
    assert result.true_theta[1] == near(1 / (1 + np.exp(-1.2) * 0.85 / 0.15))
    assert study(n=200_000, **fields).power[1].power < 0.12


def test_a_model_that_lacks_an_interaction_is_warned_of():
    result = study(truth=TRUTH | {"odds_ratios": {"CD": 30}}, surveys=100, n=5000)
    assert codes(result) == ["low_coverage", "few_surveys"]


def test_profiles_groups_categories_and_a_nuisance_rate():
    designs = [DESIGNS["unrelated_unknown"][0], DESIGNS["forced_categories"][0]]
    profiles = {"00": 0.4, "01": 0.2, "02": 0.1, "10": 0.1, "11": 0.1, "12": 0.1}
    truth = {"profiles": profiles, "nuisance_rate": 0.4}
    result = study(design=designs, truth=truth, self_protection="none", surveys=100)
    assert [each.name for each in result.estimates] == ["A", "B=0", "B=1", "B=2"]
    assert [each.mean for each in result.estimates] == near([0.3, 0.5, 0.3, 0.2], 0.007)
    assert result.power == []


def test_the_recorded_seed_repeats_the_study():
    first = study(seed=None, surveys=20)
    assert study(seed=first.seed, surveys=20) == first
    assert study(surveys=20).estimates != first.estimates


@pytest.mark.parametrize(
    ("fields", "code", "pointer"),
    [
        ({"truth": {}}, "truth", "/truth/prevalence"),
        ({"truth": {"profiles": {"00": 0.5}}}, "truth", "/truth/profiles"),
        ({"truth": {"profiles": {"00": 0.5, "02": 0.5}}}, "invalid_profile", "/truth/profiles/02"),
        ({"truth": TRUTH | {"odds_ratios": {"A": 2}}}, "unknown_term", "/truth/odds_ratios/A"),
        ({"truth": TRUTH | {"theta": [0.1] * 6}}, "truth", "/truth/theta"),
        ({"design": [FORCED] * 3}, "design_count", "/design"),
        ({"design": BY_ROW}, "design_unsupported", "/design"),
        ({"design": DESIGNS["warner"][0]}, "evasive_profile_needed", "/design"),
        ({"terms": ["ABCD"]}, "too_many_parameters", "/terms"),
        (
            {"truth": {"prevalence": [0.1] * 10}, "terms": None, "surveys": 20_000},
            "simulation_too_large",
            "/surveys",
        ),
    ],
)
def test_bad_requests_point_at_their_field(fields, code, pointer):
    assert refusal("simulation", **STUDY | fields) == (code, pointer)


@pytest.mark.parametrize("prevalence", [[0.2], [0.2, 0.3]])
def test_one_or_two_questions_are_fitted_without_self_protection(prevalence):
    design = {"type": "crosswise", "p_harmless_yes": 0.2}
    fields = {"truth": {"prevalence": prevalence}, "n": 2000, "surveys": 50, "seed": 1}
    result = run("simulation", design=design, **fields)
    assert result.self_protection == "none"
    assert [each.mean for each in result.estimates] == near(prevalence, 0.01)
