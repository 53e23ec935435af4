"""The sentences of plans and simulations, on inputs that are awkward to put in words."""

import pytest

import veilstat
from tests.oracles.designs import DESIGNS, FORCED
from tests.reports.test_sentences import report
from veilstat.reports import describe
from veilstat_schemas.simulation import SimulationRequest

PILOT = {"type": "list", "control_items": 3, "control_distribution": [68, 200, 350, 382]}


def found(design=FORCED, *others, **fields):
    alternatives = [{"design": each} for each in others]
    described = report("power", design=design, alternatives=alternatives, **fields)
    return " ".join(described.finding)


def test_a_size_comes_with_its_design_its_test_and_what_it_assumes():
    fields = {"prevalence": 0.2, "power": 0.8, "design_effect": 2, "evasion_rate": 0.05, "sides": 1}
    first = found(**fields).split(". With")[0]
    for part in (
        "0.1667",
        "one-sided test at the 5%",
        "design effect 2",
        "5% of respondents evade",
    ):
        assert part in first


def test_two_groups_are_judged_where_an_answer_reveals_most():
    fields = {"prevalence": 0.1, "comparison_prevalence": 0.3, "power": 0.8}
    fields["privacy_limit"] = {"p_trait_if_answer": 0.6}
    # 0.3 × 11/12 against 0.7 × 1/6. In the group at 10% it would be 37.9%, within the limit.
    assert "at 70.2% where the prevalence is 30.0%" in found(**fields)
    assert "is outside the privacy limit" in found(**fields)
    best = report("power", design=FORCED, **fields).result.most_precise
    assert best.p_trait_if_answer == pytest.approx(0.6)


def test_a_tie_is_called_one():
    twins = {"type": "crosswise", "p_harmless_yes": 0.25}, {"type": "warner", "p_sensitive": 0.75}
    said = found(*twins, prevalence=0.1, n=500, privacy_limit={"epsilon": 2})
    assert "2 tie as the most precise" in said


def test_what_is_out_of_reach_is_named_and_gets_no_verdict():
    said = found(n=3, power=0.99, privacy_limit={"p_trait_if_answer": 0.3})
    assert "3 respondents can tell no higher prevalence from 0% with 99% power" in said
    assert "outside" not in said
    assert "no feasible sample" in found(prevalence=0.02, power=0.8, evasion_rate=0.3)


def test_a_detectable_prevalence_is_above_the_baseline_and_no_power_is_certain():
    said = found(n=10**8, power=0.8, null_prevalence=0.3)
    assert "lowest prevalence above 30%" in said
    assert " is 30.01" in said
    assert "a power of over 99.9%" in found(n=10**5, prevalence=0.2)


def test_a_design_that_only_clears_people_is_not_said_to_expose_carriers():
    said = found(DESIGNS["triangular"][0], n=500, prevalence=0.2)
    assert "), 75.0% of those without the trait give an answer that proves it" in said


def test_a_list_says_whom_its_shares_are_of():
    said = found(PILOT, PILOT | {"double": True}, prevalence=0.1, power=0.8)
    assert "38.2% of the people with the trait who get the long list are exposed" in said
    assert "38.2% of the people with the trait are exposed by their count (3.8% of all" in said


def test_a_simulation_gives_its_truth_and_the_surveys_that_count():
    truth = {"prevalence": [0.1, 0.2, 0.3], "theta": 0.15}
    request = SimulationRequest(
        design=FORCED, truth=truth, n=[900, 900], surveys=20, order=1, seed=1
    )
    result = veilstat.run(request)
    (size,) = result.sizes
    fewer = result.model_copy(update={"sizes": [size.model_copy(update={"converged": 19})]})
    recovery, power = describe(request, fewer).finding
    assert recovery.count("19 of 20 simulated surveys of 900 respondents whose fits") == 2
    assert power.startswith("Where 15% of people evade, the test for self-protection (θ) at the 5%")


@pytest.mark.parametrize("fields", [{"power": 0.8}, {"n": 700, "comparison_prevalence": 0.3}])
def test_what_a_plan_finds_stands_in_its_tables(fields):
    others = [{"design": each} for each in (PILOT, PILOT | {"double": True})]
    described = report("power", design=FORCED, alternatives=others, prevalence=0.1, **fields)
    said = " ".join(described.finding)
    rows = {table.name: table.excerpt().rows for table in described.tables if table.is_shown}
    for _, n, power, *_, exposed in rows["plans"][1:]:
        assert f"takes {n} respondents" in said or f"a power of {power}" in said
        assert f"({exposed} of all respondents" in said
    for _, carriers, others, *_ in rows["exposure"][1:]:
        assert f"{carriers} of the people with the trait" in said
        assert f"{others} of those without" in said
