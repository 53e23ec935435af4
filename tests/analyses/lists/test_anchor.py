"""The crosswise anchor."""

import numpy as np

from benchmarks import coverage_lists
from tests.design_cases import codes, near, refusal, run
from tests.oracles.list_surveys import ANCHORED, anchored_survey

COUNTED = {name: each for name, each in ANCHORED.items() if name != "anchor"}


def survey(n=1500, **more):
    return anchored_survey(np.random.default_rng(1), n, 0.2, 0.7, **more)[0]


def prevalence(columns, design=ANCHORED, **fields):
    return run("prevalence", columns, response="answer", design=design, **fields)


def counted(question, anchor, design=COUNTED):
    counts = {"question": question, "anchor": anchor}
    counts = {name: {"0": 1000 - same, "1": same} for name, same in counts.items()}
    return run("prevalence", design=design, counts=counts)


def test_counts_give_the_closed_form():
    # With 60% attentive and a prevalence of 0.1: ½ + 0.6 × 0.6 × 0.4, and ½ + 0.6 × 0.3.
    result = counted(644, 680)
    assert (result.n, result.prevalence[0].estimate) == (1000, near(0.1, 1e-6))
    assert (result.nuisance[0].name, result.nuisance[0].estimate) == (
        "inattentive",
        near(0.4, 1e-6),
    )
    assert result.uncorrected[0].estimate == near(0.26, 1e-6)
    everybody = counted(644, 320, COUNTED | {"anchor_prevalence": 1.0})
    assert everybody.prevalence[0].estimate == near(0.1, 1e-6)


def test_an_anchor_that_shows_no_attention_is_named():
    for anchor in 500, 515, 300:
        result = counted(505, anchor)
        assert "no_attention" in codes(result)
        assert (result.prevalence[0].lower, result.prevalence[0].upper) == (0, 1)
    assert "to the anchor question" in result.warnings[0].message
    columns = survey() | {"anchor": np.arange(1500) % 2}
    fields = {"response": "answer", "design": ANCHORED, "predictors": ["real"]}
    assert "no_attention" in codes(run("regression", columns, **fields))


def test_a_few_like_answers_give_no_certainty():
    columns = {"answer": [0] * 7, "anchor": [0, 0, 1, 1, 1, 1, 1], "w": [1, 2, 1, 5, 1, 3, 2]}
    for kind in "prevalence", "regression":
        found = run(kind, columns, response="answer", design=ANCHORED, weights="w").prevalence[0]
        assert found.upper - found.lower > 0.2


def test_bad_requests_name_their_cause():
    assert refusal("prevalence", survey(), response="answer", design=COUNTED) == (
        "design_anchor_column",
        "/design/anchor",
    )
    half = ANCHORED | {"anchor_p_harmless_yes": 0.5}
    assert refusal("prevalence", survey(), response="answer", design=half) == (
        "design_uninformative",
        "/design/anchor_p_harmless_yes",
    )
    counts = {"question": {"0": 3, "1": 5}}
    assert refusal("prevalence", design=COUNTED, counts=counts) == ("empty_arm", "/counts")


def test_each_person_counts_once_with_words_weights_and_a_missing_anchor():
    columns = survey()
    words = np.where(columns["anchor"], "same", "different").astype(object)
    words[:100] = None
    plain = prevalence({name: each[100:] for name, each in columns.items()}, by="real")
    weighted = prevalence(
        columns | {"anchor": words, "w": np.full(1500, 3.0)}, by="real", weights="w", totals=True
    )
    assert (weighted.n, sum(each.n for each in weighted.subgroups)) == (1400, 1400)
    for one, other in zip(plain.moment, weighted.moment, strict=True):
        assert (other.estimate, other.se) == (near(one.estimate, 1e-9), near(one.se, 1e-4))
    total = weighted.totals[0]
    assert (total.population, total.estimate) == near((4200, 4200 * plain.moment[0].estimate))
    assert [each.name for each in plain.uncorrected] == ["overall", "0", "1"]


def test_attention_that_goes_with_a_predictor_is_not_taken_for_its_effect():
    columns = survey(100_000)
    fields = {"response": "answer", "design": ANCHORED, "predictors": ["hurried"]}
    result = run("regression", columns, **fields)
    assert result.coefficients[1].p_value > 0.05
    assert result.noncompliance_coefficients[1].estimate == near(np.log(2), 0.1)
    assert result.uncorrected.coefficients[1].p_value < 1e-6
    constant = run("regression", columns, noncompliance_predictors=[], **fields)
    assert len(constant.noncompliance_coefficients) == 1


def test_intervals_cover_and_the_uncorrected_do_not():
    rng = np.random.default_rng(2)
    corrected, uncorrected, difference = coverage_lists.anchor_prevalence(
        rng, 80, 300, 0.1, 0.6, False
    )
    assert min(corrected, difference) > 90
    assert uncorrected < 50
