"""Prevalence in complex samples. Figures from R are survey 4.1.1's, with lonely.psu = "adjust"."""

import numpy as np
import pytest

from tests.design_cases import codes, near, refusal, run
from tests.oracles.designs import DESIGNS, DIRECT, FORCED, force

ROW = np.arange(600)
STRATA = np.where(ROW >= 590, 3, ROW % 3)
COLUMNS = {
    "y": np.where(ROW % 50 == 7, np.nan, (ROW * ROW + ROW // 7) % 10 < 4),
    "weight": 1 + ROW * 3 % 4,
    "stratum": STRATA,
    "cluster": np.where(ROW >= 590, 0, ROW // 3 % 8),
    "by": ROW // 5 % 2,
    "size": 400 + 200 * STRATA,
    "group": ROW // 11 % 2,
}
COMPLEX = {"response": "y", "weights": "weight", "strata": "stratum", "clusters": "cluster"}


def flat(estimates):
    return [figure for each in estimates for figure in (each.estimate, each.se)]


def test_subgroups_and_their_difference_match_r():
    # svymean, svyby and svycontrast on the unbiased scores.
    expected = [
        0.3123861566,
        0.01819562989,
        0.3111111111,
        0.02549913256,
        0.3136200717,
        0.0298995379,
        0.002508960573,
        0.04211474334,
    ]
    result = run("prevalence", COLUMNS, design=FORCED, by="by", **COMPLEX)
    assert flat(result.prevalence + result.differences) == near(expected, 1e-9)
    assert flat(result.moment) == near(expected[:6], 1e-9)
    assert (result.sampling.clusters, result.sampling.degrees_of_freedom) == (25, 21)
    assert "lone_cluster" in codes(result)


def test_a_finite_population_matches_r_for_a_direct_question():
    fields = {"response": "y", "strata": "stratum", "population_size": "size"}
    result = run("prevalence", COLUMNS, design=DIRECT, **fields)
    assert flat(result.prevalence) == near([0.399928022, 0.059868759], 1e-9)


def test_the_interval_is_korn_and_graubards():
    # svyciprop(method = "beta"), which has t with n - 1 degrees of freedom where we have z.
    (found,) = run("prevalence", COLUMNS, design=DIRECT, **COMPLEX).prevalence
    assert [found.lower, found.upper] == near([0.3724843635, 0.429936033], 2e-4)


def test_a_finite_population_does_not_shrink_the_noise_of_the_device():
    # RRTCS 0.0.4's Horvitz estimate for 328 of 710 students from 10,777.
    design = {"type": "unrelated", "p_sensitive": 0.5, "p_harmless_yes": 1 / 12}
    result = run("prevalence", design=design, counts={"0": 382, "1": 328}, population_size=10777)
    assert flat(result.prevalence) == near([0.840610329, 0.037278893], 1e-8)


def test_in_a_census_the_error_is_the_noise_of_devices_and_of_random_groups():
    rng, traits = np.random.default_rng(1), np.arange(1000) < 400
    found = []
    for _ in range(150):
        group = rng.integers(2, size=1000)
        says_no = rng.random(1000) < np.array([1 / 6, 5 / 6])[group]
        columns = {"group": group, "y": np.where(traits, np.arange(1000) < 280, ~says_no)}
        fields = {"response": "y", "design": DESIGNS["lie_detector"][0], "population_size": 1000}
        found.append(flat(run("prevalence", columns, **fields).prevalence))
    estimates, errors = np.array(found).T
    assert errors.mean() == pytest.approx(estimates.std(), rel=0.15)


@pytest.mark.parametrize("name", ["forced", "lie_detector", "extended_crosswise"])
def test_the_scale_of_weights_and_the_order_of_rows_change_nothing(name):
    order = np.random.default_rng(2).permutation(600)
    other = {key: column[order] for key, column in COLUMNS.items()}
    other["weight"] = other["weight"] * 1e6
    first, second = (
        run("prevalence", columns, design=DESIGNS[name][0], by="by", **COMPLEX)
        for columns in (COLUMNS, other)
    )
    for field in ("prevalence", "nuisance", "differences", "tests"):
        expected = [
            near(each.model_dump(exclude={"levels"}), 1e-6) for each in getattr(first, field)
        ]
        assert [each.model_dump(exclude={"levels"}) for each in getattr(second, field)] == expected


def test_a_frequency_table_equals_its_rows():
    repeats = ROW % 4
    rows = {key: column.repeat(repeats) for key, column in COLUMNS.items()}
    for sampling in (COMPLEX, {"response": "y"}):
        fields = {"design": FORCED, "by": "by", **sampling}
        table = run("prevalence", COLUMNS | {"n": repeats}, count_column="n", **fields)
        assert flat(table.prevalence) == near(
            flat(run("prevalence", rows, **fields).prevalence), 1e-12
        )


def test_the_test_of_fit_keeps_its_size_when_clusters_repeat_their_answers():
    rng, rejected = np.random.default_rng(3), []
    for _ in range(150):
        group, traits = rng.integers(2, size=200), rng.random(200) < 0.3
        answers = np.where(group, traits, force(traits, rng))
        columns = {"y": answers.repeat(5), "group": group.repeat(5), "c": np.arange(1000) // 5}
        fields = {"response": "y", "clusters": "c", "evasion_rates": []}
        result = run("prevalence", columns, design=DESIGNS["by_group"][0], **fields)
        rejected.append(result.tests[0].p_value < 0.1)
    # Taken as independent, the rows would reject 46% of the time.
    assert 0.04 < np.mean(rejected) < 0.18


def test_a_subgroup_within_one_cluster_has_no_standard_error():
    result = run("prevalence", COLUMNS, design=FORCED, by="stratum", **COMPLEX)
    assert result.prevalence[4].estimate > 0
    assert result.prevalence[4].se is result.prevalence[4].lower is None
    assert "no_standard_error" in codes(result)


def test_rows_without_a_weight_are_counted():
    weights = np.where(ROW < 3, np.nan, np.where(ROW < 5, 0, 1))
    result = run("prevalence", COLUMNS | {"weight": weights}, design=FORCED, **COMPLEX)
    dropped = {each.reason: each.rows for each in result.rows.dropped}
    assert dropped == {"missing y": 12, "missing weight": 3, "zero weight": 2}


@pytest.mark.parametrize(
    ("columns", "fields", "code", "pointer"),
    [
        ({"weight": 1 - ROW}, {}, "invalid_weight", "/weights"),
        ({"cluster": STRATA}, {}, "no_degrees_of_freedom", "/clusters"),
        ({}, {"population_size": 9000}, "population_size", "/population_size"),
        ({"size": ROW + 900}, {"population_size": "size"}, "population_size", "/population_size"),
        ({"size": STRATA}, {"population_size": "size"}, "population_size", "/population_size"),
    ],
)
def test_a_bad_sampling_design_is_refused(columns, fields, code, pointer):
    found = refusal("prevalence", COLUMNS | columns, design=FORCED, **COMPLEX, **fields)
    assert found == (code, pointer)


def test_intervals_cover_a_rare_trait_under_unequal_weights():
    # From the estimated design effect alone, they cover 86% of the time.
    rng, size, surveys = np.random.default_rng(2), 300, 400
    rows = size * surveys
    columns = {
        "y": rng.random(rows) < 0.01,
        "weight": rng.lognormal(0, 1, rows),
        "survey": np.arange(rows) // size,
    }
    fields = {"response": "y", "weights": "weight", "by": "survey", "evasion_rates": []}
    found = run("prevalence", columns, design=DIRECT, **fields).prevalence[1:]
    assert np.mean([each.lower <= 0.01 <= each.upper for each in found]) >= 0.95


def test_a_code_for_no_answer_does_not_drop_the_stratum_or_weight_with_that_number():
    columns = COLUMNS | {"stratum": 97 + STRATA, "weight": 96 + COLUMNS["weight"]}
    plain = run("prevalence", columns, design=FORCED, **COMPLEX)
    for code in (99, "99", {"min": 98}):
        coded = run("prevalence", columns, {"missing": [code]}, design=FORCED, **COMPLEX)
        assert (coded.prevalence, coded.rows) == (plain.prevalence, plain.rows)
    columns["cluster"] = np.where(ROW == 0, -99, COLUMNS["cluster"])
    coding = {"missing": [-99], "missing_by_column": {"stratum": [100]}}
    dropped = run("prevalence", columns, coding, design=FORCED, **COMPLEX).rows.dropped[1:]
    assert [(each.reason, each.rows) for each in dropped] == [
        ("missing stratum", 10),
        ("missing cluster", 1),
    ]
