import numpy as np
import pytest

import veilstat
from tests.oracles.loglinear import DICE, Scenario, as_counts, survey
from tests.social_welfare import COMPARISON, SURVEYS, as_data, codes, fit, people, refusal, values
from veilstat_schemas.comparison import ComparisonRequest

FORCED = SURVEYS[2002]["design"]

# Table 2 of de Hoop (2009): basic, two- and multiple-parameter, with main effects and with pairs.
PUBLISHED = {
    "2000": [2859.40, 2857.09, 2859.40, 2821.45, 2821.45, 2821.45],
    "2002": [3614.82, 3611.75, 3614.82, 3598.70, 3598.58, 3598.70],
    "2004": [1673.46, 1672.50, 1673.46, 1663.28, 1663.27, 1663.28],
    "2006": [1825.58, 1824.48, 1825.58, 1819.10, 1819.10, 1819.10],
}


def compare(**request):
    return veilstat.run(ComparisonRequest(**{"seed": 1} | request))


@pytest.fixture(scope="module")
def thesis():
    return compare(**COMPARISON, bootstrap=79)


def test_table_2_is_matched_or_bettered(thesis):
    gains = values(thesis.fits, "log_likelihood") + np.ravel(list(PUBLISHED.values()))
    assert gains.min() > -0.006
    assert np.flatnonzero(gains > 0.02).tolist() == [11, 21, 22, 23]
    assert [each.fit.df for each in thesis.fits] == [10, 9, 9, 4, 3, 3] * 4


def test_tables_3_and_4_are_those_of_the_single_fits(thesis):
    single, compared = fit(SURVEYS[2004]), thesis.fits[15]
    assert (compared.table, compared.model) == ("2004", "basic, all pairs")
    for field in ("prevalence", "self_protection"):
        found, expected = (
            values(getattr(each, field), "estimate", "lower", "upper")
            for each in (compared, single)
        )
        assert found == pytest.approx(expected, abs=1e-4)


def test_the_thesis_s_model_is_recommended_and_the_unidentified_ones_are_named(thesis):
    assert thesis.recommended.model == "basic, all pairs"
    assert [each.table for each in thesis.fits if not each.identified] == ["2006", "2006"]
    assert "not_identified" in codes(thesis)


def test_each_model_is_tested_against_its_next_steps(thesis):
    tests = {(test.null, test.alternative): test for test in thesis.tests if test.table == "2000"}
    assert len(tests) == 7
    pairs = tests["basic, main effects", "basic, all pairs"]
    assert (pairs.statistic, pairs.df) == (pytest.approx(2 * (2859.40 - 2821.45), abs=0.02), 6)
    assert (pairs.p_value, pairs.method, pairs.replicates) == (1 / 80, "bootstrap", 79)
    assert tests["basic, all pairs", "two_parameter, all pairs"].p_value > 0.2


@pytest.mark.parametrize(
    ("theta", "model"), [(0, "none, main effects"), (0.2, "basic, main effects")]
)
def test_the_true_model_is_recommended(theta, model):
    counts = Scenario(5000, (0.1, 0.2, 0.3, 0.2), 1, theta).draw(1, np.random.default_rng(1))[0]
    table = {"design": FORCED, "counts": as_counts(counts)}
    result = compare(tables=[table], self_protection=["none", "basic"], bootstrap=39)
    assert result.recommended.model == model


def test_named_terms_and_rows_and_a_recorded_seed():
    table = {"design": FORCED, **as_data(people(SURVEYS[2002]["counts"]))}
    request = {"tables": [table], "self_protection": ["basic"], "bootstrap": 19}
    request["terms"] = [["AB", "CD"], ["CD"], ["AD"]]
    result = compare(**request, seed=None)
    assert [(test.null, test.alternative) for test in result.tests] == [
        ("basic, C:D", "basic, A:B + C:D")
    ]
    assert result.tables[0].rows.used == 1760
    assert compare(**request, seed=result.seed) == result


def test_models_that_the_table_cannot_carry_are_left_out_by_name():
    counts = {"00": 500, "01": 150, "10": 150, "11": 200}
    result = compare(tables=[{"design": FORCED, "counts": counts}], bootstrap=19)
    names = [model.name for model in result.models]
    assert names == ["none, main effects", "basic, main effects", "none, all pairs"]
    assert "model_left_out" in codes(result)
    # Evasion fits as well as association does, but only by assuming that there is none.
    assert result.recommended.model == "none, all pairs"


@pytest.mark.parametrize(
    ("change", "code", "pointer"),
    [
        (
            {"tables": [SURVEYS[2002], SURVEYS[2002] | {"name": "1"}]},
            "repeated_table",
            "/tables/1/name",
        ),
        (
            {"tables": [SURVEYS[2002], SURVEYS[2002] | {"questions": [*"DCBA"]}]},
            "tables_differ",
            "/tables/1",
        ),
        (
            {"tables": [SURVEYS[2002] | {"counts": {"0000": 1, "01": 2}}]},
            "invalid_profile",
            "/tables/0/counts/01",
        ),
        ({"orders": [4]}, "too_many_parameters", "/orders"),
        ({"terms": [["AB"], ["AX"]]}, "unknown_term", "/terms/1/0"),
        ({"tables": [SURVEYS[2002] | {"counts": {"0" * 16: 1}}] * 4}, "grid_too_large", "/tables"),
    ],
)
def test_a_bad_grid_is_refused(change, code, pointer):
    assert refusal(COMPARISON | change, ComparisonRequest)[:2] == (code, pointer)


def test_weights_divide_a_test_by_their_design_effect():
    # Half the rows have all but no weight, so the sample is in effect the other half.
    rng = np.random.default_rng(1)
    answers = survey(3, 4000, rng, theta=0, cuts=(0, 0.3))
    weights = np.repeat([1, 1e-6], len(answers))
    doubled = as_data(np.vstack([answers, 1 - answers]), w=weights) | {"weights": "w"}
    design = {"type": "custom", "p_yes_if_no": DICE[0], "p_yes_if_yes": DICE[1]}
    weighted, plain = (
        compare(tables=[table | {"design": design}], self_protection=["none"])
        for table in (doubled, as_data(answers))
    )
    (test,) = weighted.tests
    assert (test.method, weighted.fits[1].fit.aic) == ("rao_scott", None)
    assert test.statistic == pytest.approx(plain.tests[0].statistic, rel=0.05)
    assert weighted.recommended.model == plain.recommended.model == "none, all pairs"
    assert values(weighted.fits[1].prevalence, "estimate", "se") == pytest.approx(
        values(plain.fits[1].prevalence, "estimate", "se"), abs=1e-4
    )


def test_a_population_that_is_too_small_is_pointed_at_in_its_table():
    table = as_data(people(SURVEYS[2002]["counts"])) | {"design": FORCED, "population_size": 10}
    assert "/tables/0/population_size" in refusal({"tables": [table]}, ComparisonRequest)
