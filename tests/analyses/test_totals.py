"""Population totals. Figures from R are survey 4.1.1's, with lonely.psu = "adjust"."""

import numpy as np
import pytest

from tests.analyses.test_prevalence_sampling import COLUMNS, COMPLEX, flat
from tests.design_cases import near, refusal, run
from tests.oracles.designs import DESIGNS, DIRECT, FORCED, SCRAMBLED


def test_totals_of_a_direct_question_match_svytotal_and_svyby():
    totals = run("prevalence", COLUMNS, design=DIRECT, by="by", totals=True, **COMPLEX).totals
    assert flat(totals) == near([587, 60.283852375, 288, 30.715282376, 299, 41.817631278], 1e-8)
    assert [totals[0].lower, totals[0].upper] == near([461.632865988, 712.367134012], 1e-8)
    assert [each.subgroup for each in totals] == [None, "0", "1"]
    assert totals[0].population == 1464


def test_totals_of_a_randomized_question_match_those_of_its_scores():
    # svytotal and svyby of 1.5 (y - 1/6).
    design = FORCED | {"p_forced_no": 1 / 6}
    totals = run("prevalence", COLUMNS, design=design, by="by", totals=True, **COMPLEX).totals
    assert flat(totals) == near([514.5, 58.347634301, 252, 32.050741021, 262.5, 43.694352365], 1e-8)


def test_a_population_size_gives_the_weights():
    fields = {"response": "y", "strata": "stratum", "population_size": "size", "totals": True}
    result = run("prevalence", COLUMNS, design=DIRECT, **fields)
    assert flat(result.totals) == near([1105.14865845, 165.47931129], 1e-7)


@pytest.mark.parametrize("design", [FORCED, DESIGNS["lie_detector"][0], SCRAMBLED])
def test_with_equal_weights_a_total_is_the_estimate_times_the_population(design):
    columns = COLUMNS | {"y": np.nan_to_num(COLUMNS["y"])}
    fields = {"response": "y", "design": design, "population_size": 900, "totals": True}
    result = run("prevalence", columns, **fields)
    assert flat(result.totals) == pytest.approx(900 * np.array(flat(result.moment)))


def test_where_nobody_has_the_trait_no_certainty_is_claimed():
    columns = COLUMNS | {"y": COLUMNS["y"] * COLUMNS["by"]}
    found = run("prevalence", columns, design=DIRECT, by="by", totals=True, **COMPLEX).totals[1]
    assert (found.estimate, found.se, found.upper) == (0, None, None)


def test_totals_are_given_on_request_and_need_weights():
    assert run("prevalence", COLUMNS, design=DIRECT, **COMPLEX).totals == []
    found = refusal("prevalence", COLUMNS, design=DIRECT, response="y", totals=True)
    assert found == ("totals_need_weights", "/totals")
