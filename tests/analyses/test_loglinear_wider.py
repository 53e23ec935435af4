"""Rows and frequency files, other designs, structural zeros, skipped questions and weights."""

import csv

import numpy as np
import pytest

from tests.oracles.loglinear import DICE, PlainModel, as_counts, survey
from tests.shared import reference, shared
from tests.social_welfare import SURVEYS, as_data, codes, fit, people, values

FORCED, COUNTS = SURVEYS[2002]["design"], SURVEYS[2002]["counts"]
DIRECT = {"type": "direct"}
ANSWERS = people(COUNTS)
SPREAD = ("estimate", "se", "lower", "upper")


@pytest.fixture(scope="module")
def usual():
    return fit(SURVEYS[2002], order=1)


def exact_counts(matrices, true, theta=0.0, evasive=0):
    """A million people's expected counts, from which a fit must give the truth back."""
    transition = np.ones((1, 1))
    for matrix in matrices:
        transition = np.kron(transition, matrix)
    answers = (1 - theta) * transition @ np.ravel(true)
    answers[evasive] += theta
    profiles = ("".join(map(str, each)) for each in np.ndindex(*map(len, matrices)))
    return dict(zip(profiles, np.rint(1e6 * answers).astype(int).tolist(), strict=True))


def yes_no(if_no, if_yes):
    return np.array([[1 - if_no, 1 - if_yes], [if_no, if_yes]])


def independent(*prevalences):
    return np.prod(np.meshgrid(*[[1 - p, p] for p in prevalences], indexing="ij"), axis=0)


@pytest.mark.parametrize(
    "source",
    [
        as_data(ANSWERS),
        as_data(people(dict.fromkeys(COUNTS, 1)), n=[*COUNTS.values()]) | {"count_column": "n"},
        {
            "data": {"columns": {"said": [*map(int, COUNTS)], "n": [*COUNTS.values()]}},
            "questions": [*"ABCD"],
            "profile_column": "said",
            "count_column": "n",
        },
        {
            "data": {"columns": {"said": np.repeat([*COUNTS], [*COUNTS.values()]).tolist()}},
            "questions": [*"ABCD"],
            "profile_column": "said",
        },
    ],
    ids=["people", "questions and counts", "profiles that lost their zeros", "people's profiles"],
)
def test_each_shape_of_data_gives_the_fit_of_the_counts(usual, source):
    result = fit(source, design=FORCED, order=1)
    assert result.model_copy(update={"rows": None}) == usual
    assert result.rows.given == result.rows.used


@pytest.mark.parametrize(("model", "order"), [("independence", 1), ("all_pairs", 2)])
def test_the_extended_crosswise_reference(model, order):
    known = reference("randomized/loglinear_ecwm_4items")
    rows = list(csv.DictReader(shared("data/ecwm_substance.csv").read_text().splitlines()))
    design = {"type": "extended_crosswise", "p_harmless_yes": {"0.2": 0.2, "0.8": 0.8}}
    result = fit(
        data={"columns": {name: [row[name] for row in rows] for name in rows[0]}},
        questions=[f"{item}_same" for item in known["items"]],
        design=[design | {"group": f"{item}_p"} for item in known["items"]],
        order=order,
        self_protection="none",
    )
    expected = known["expected"][model]
    assert result.log_likelihood == pytest.approx(expected["logLik"], abs=1e-4)
    assert (result.fit.g2, result.fit.df) == pytest.approx(
        (expected["G2"], expected["df"]), abs=1e-4
    )
    assert values(result.prevalence) == pytest.approx(expected["prevalence"], abs=1e-4)
    assert result.boundary == (order == 2)
    if order == 1:
        # The reference codes a trait as 0 and 1, and we as +1 and -1.
        assert -2 * values(result.parameters) == pytest.approx(expected["coef"], abs=1e-4)
        assert 2 * values(result.parameters, "se") == pytest.approx(
            expected["se_observed"], abs=1e-4
        )


def test_last_year_but_never_is_a_structural_zero():
    # Counts of Cruyff and Sayed's doping survey, and the maximum of an independent optimiser.
    design = {"type": "custom", "p_yes_if_yes": 5 / 6, "p_yes_if_no": 1 / 6}
    counts = {"00": 1470, "01": 288, "10": 368, "11": 146}
    result = fit(design=design, counts=counts, structural_zeros=["01"])
    assert result.log_likelihood == pytest.approx(-2306.08718, abs=1e-4)
    shares = values(result.profiles, "true_probability")
    assert shares == pytest.approx([0.911168, 0, 0.042197, 0.046634], abs=1e-5)
    assert (result.fit.g2, result.fit.df) == (pytest.approx(1.1525, abs=1e-4), 1)
    assert not result.boundary
    assert "aliased_terms" in codes(result)
    assert result.parameters[-1].estimate is None


def test_answers_that_cannot_occur_are_no_degrees_of_freedom():
    result = fit(design=DIRECT, counts={"00": 50, "10": 9, "11": 4}, structural_zeros=["01"])
    assert (result.fit.df, result.fit.pearson) == (0, pytest.approx(0, abs=1e-8))


def test_a_design_for_each_question_with_its_own_evasive_answer():
    draws = np.array([[0.64, 0.04], [0.32, 0.32], [0.04, 0.64]])
    matrices = [yes_no(0.75, 0.25), draws, yes_no(0.3, 1), yes_no(0, 1)]
    designs = [
        {"type": "crosswise", "p_harmless_yes": 0.25},
        {"type": "kuk", "p_yes_if_yes": 0.8, "p_yes_if_no": 0.2, "draws": 2},
        {"type": "triangular", "p_harmless_yes": 0.3},
        DIRECT,
    ]
    counts = exact_counts(matrices, independent(0.1, 0.2, 0.3, 0.4), 0.15, evasive=12)
    result = fit(design=designs, counts=counts, evasive_profile="1000", order=1)
    assert values(result.prevalence) == pytest.approx([0.1, 0.2, 0.3, 0.4], abs=1e-4)
    assert values(result.self_protection) == pytest.approx([0.15], abs=1e-4)
    assert result.fit.df == 23 - 5


def test_a_question_with_three_categories():
    true = np.array([[0.5, 0.1], [0.15, 0.1], [0.05, 0.1]])
    counts = exact_counts([0.1 + 0.7 * np.eye(3), yes_no(*DICE)], true)
    often = {
        "type": "forced_categories",
        "p_forced": [0.1] * 3,
        "categories": ["no", "once", "more"],
    }
    result = fit(design=[often, FORCED], counts=counts)
    assert [each.name for each in result.prevalence] == ["A=no", "A=once", "A=more", "B"]
    assert values(result.prevalence) == pytest.approx([0.6, 0.25, 0.15, 0.3], abs=1e-4)
    assert values(result.profiles, "true_probability") == pytest.approx(true.ravel(), abs=1e-4)


@pytest.mark.parametrize(
    ("design", "matrix"),
    [
        ({"type": "unrelated_unknown"}, lambda p: yes_no((1 - p) * 0.6, p + (1 - p) * 0.6)),
        ({"type": "lie_detector"}, lambda p: yes_no(1 - p, 0.6)),
        ({"type": "cheater_detection"}, lambda p: yes_no(0.4 * p, 0.4)),
    ],
    ids=["harmless rate", "honesty", "cheaters"],
)
def test_a_rate_that_the_design_leaves_open_is_estimated(design, matrix):
    groups, true = {"first": 0.3, "second": 0.8}, [0.6, 0.15, 0.1, 0.15]
    field = "p_forced_yes" if design["type"] == "cheater_detection" else "p_sensitive"
    counts = {name: exact_counts([matrix(p), yes_no(*DICE)], true) for name, p in groups.items()}
    result = fit(design=[design | {field: groups}, FORCED], counts=counts)
    assert values(result.prevalence) == pytest.approx([0.25, 0.3], abs=1e-4)
    assert values(result.design_rates) == pytest.approx([0.6], abs=1e-4)
    assert np.array(result.designs[0].matrices[1].matrix) == pytest.approx(matrix(0.8), abs=1e-4)
    assert [each.subsample for each in result.profiles] == ["first"] * 4 + ["second"] * 4


def test_subsamples_with_other_designs_can_carry_a_saturated_model_with_evasion():
    true = [0.6, 0.15, 0.1, 0.15]
    arms = {"dice": yes_no(*DICE), "direct": yes_no(0, 1)}
    counts = {name: exact_counts([matrix] * 2, true, 0.2) for name, matrix in arms.items()}
    design = {"type": "by_group", "designs": {"dice": FORCED, "direct": DIRECT}}
    result = fit(design=design, counts=counts, self_protection="basic")
    assert values(result.prevalence + result.self_protection) == pytest.approx(
        [0.25, 0.3, 0.2], abs=1e-4
    )
    assert result.fit.df == 2


def test_probabilities_by_row_recover_the_truth_and_list_no_rows():
    rng = np.random.default_rng(1)
    if_no = rng.uniform(0.05, 0.3, 1500)
    traits = rng.random((1500, 2)) < [0.2, 0.4]
    answers = rng.random((1500, 2)) < np.where(traits, 0.9, if_no[:, None])
    design = {"type": "per_row", "p_yes_if_yes": "high", "p_yes_if_no": "low"}
    result = fit(as_data(answers, low=if_no, high=[0.9] * 1500), design=design)
    lower, upper = values(result.prevalence, "lower", "upper").T
    assert ((lower < traits.mean(axis=0)) & (traits.mean(axis=0) < upper)).all()
    assert values(result.profiles, "expected").sum() == pytest.approx(1500)
    assert len(result.profiles) == 4


def test_people_who_skipped_count_by_the_factored_likelihood():
    # With A always answered, P(B) = Σ P(A) P(B | A), each from those who answered it.
    counts = {"00": 40, "01": 10, "10": 5, "11": 15, "0?": 10, "1?": 40}
    answers = np.vstack([people(counts), [[-1, -1]] * 3])
    result = fit(as_data(answers), design=DIRECT)
    assert values(result.prevalence) == pytest.approx([0.5, 0.5 * 0.2 + 0.5 * 0.75])
    assert [(each.reason, each.rows) for each in result.rows.dropped] == [
        ("no question answered", 3)
    ]
    assert [each.profile for each in result.profiles] == [*counts]
    assert "skipped_questions" in codes(result)
    assert fit(design=DIRECT, counts=counts).prevalence == result.prevalence
    for source in (as_data(answers), {"counts": counts}):
        complete = fit(source, design=DIRECT, skipped="drop")
        assert (complete.n, complete.prevalence[1].estimate) == (70, pytest.approx(25 / 70))


def test_an_evader_who_skips_still_says_no_to_the_rest():
    true = independent(0.1, 0.2, 0.3)
    whole = exact_counts([yes_no(*DICE)] * 3, true, 0.2)
    partial = exact_counts([yes_no(*DICE)] * 2, true.sum(axis=0), 0.2)
    counts = whole | {f"?{profile}": count for profile, count in partial.items()}
    result = fit(design=FORCED, counts=counts, order=1, bootstrap=20, seed=1)
    assert values(result.prevalence + result.self_protection) == pytest.approx(
        [0.1, 0.2, 0.3, 0.2], abs=1e-4
    )
    assert result.fit.pearson < 0.01


def test_weights_act_as_repeated_rows_whatever_their_scale():
    weights = np.random.default_rng(1).integers(1, 4, len(ANSWERS))
    repeated = fit(as_data(ANSWERS.repeat(weights, axis=0)), design=FORCED)
    weighted = fit(as_data(ANSWERS, w=weights * 1e3), design=FORCED, weights="w")
    assert values(weighted.prevalence) == pytest.approx(values(repeated.prevalence), abs=1e-6)
    assert (weighted.n, weighted.fit.aic) == (1760, None)
    # Weights that say nothing of the answers have Kish's design effect.
    kish = np.mean(weights**2) / weights.mean() ** 2
    assert weighted.fit.design_effect == pytest.approx(kish, rel=0.05)


def test_uneven_weights_in_sparse_cells_do_not_pass_for_lack_of_fit():
    rng, ratios = np.random.default_rng(4), []
    for _ in range(8):
        answers = np.where(rng.random((1500, 5)) < 0.05, -1, rng.random((1500, 5)) < 0.35)
        data = as_data(answers, w=rng.lognormal(0, 1, 1500))
        result = fit(data, design=FORCED, order=1, self_protection="none", weights="w")
        ratios.append(result.fit.pearson / result.fit.df)
    assert np.mean(ratios) == pytest.approx(1, abs=0.1)


def test_copying_each_person_within_a_cluster_adds_no_information():
    rows = np.arange(len(ANSWERS))
    once, thrice = (
        fit(as_data(ANSWERS[taken], home=taken), design=FORCED, order=1, clusters="home")
        for taken in (rows, rows.repeat(3))
    )
    assert values(thrice.prevalence, *SPREAD) == pytest.approx(
        values(once.prevalence, *SPREAD), abs=1e-4
    )
    assert thrice.fit.pearson == pytest.approx(once.fit.pearson)
    assert once.fit.design_effect == pytest.approx(1, abs=0.1)
    assert thrice.fit.design_effect == pytest.approx(3 * once.fit.design_effect)


def test_a_saturated_model_has_the_linearised_variance_of_a_weighted_mean():
    rng = np.random.default_rng(2)
    answers, weights = survey(2, 600, rng, theta=0, cuts=(0, 0.5)), rng.uniform(1, 5, 600)
    clusters = np.arange(600) // 10
    strata = clusters // 30
    data = as_data(answers, w=weights, c=clusters, s=strata)
    result = fit(data, design=FORCED, weights="w", clusters="c", strata="s")
    scores = (answers[:, 0] - DICE[0]) / (DICE[1] - DICE[0])
    mean = weights @ scores / weights.sum()
    totals = np.bincount(clusters, weights * (scores - mean)).reshape(2, 30) / weights.sum()
    se = np.sqrt(30 * totals.var(axis=1, ddof=1).sum())
    assert values(result.prevalence, "estimate", "se")[0] == pytest.approx([mean, se])
    assert result.sampling.degrees_of_freedom == 58


def test_reversing_the_questions_reverses_the_estimates():
    counts = PlainModel(4).answers(np.random.default_rng(3).dirichlet([3] * 16), 0.1) * 5000
    forward = as_counts(counts)
    backward = {profile[::-1]: count for profile, count in forward.items()}
    first, second = (fit(design=FORCED, counts=each) for each in (forward, backward))
    assert values(first.prevalence, *SPREAD) == pytest.approx(
        values(second.prevalence, *SPREAD)[::-1], abs=1e-4
    )
