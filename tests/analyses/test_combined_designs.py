"""Designs with a rate inside `by_group`, against likelihoods that are written out here."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit

from tests.analyses.test_cases import case
from tests.design_cases import codes, near, refusal, run
from tests.oracles.designs import DIRECT
from tests.shared import shared

COUNTED = {"response": "y", "count_column": "n"}


def by_group(*designs, **fields):
    named = {str(place): design for place, design in enumerate(designs)}
    return {"type": "by_group", "group": "group", "designs": named, **fields}


def detector(p):
    return {"type": "lie_detector", "p_sensitive": p}


def table(chances, **columns):
    """A thousand people for each chance of a yes, who answer just as expected."""
    yes = np.round(1000 * np.array(chances)).astype(int)
    twice = {name: [*values, *values] for name, values in columns.items()}
    return twice | {"y": [1] * len(yes) + [0] * len(yes), "n": [*yes, *(1000 - yes)]}


def maximum(chance_of_yes, answers, size, counts=1):
    def loss(point):
        yes = chance_of_yes(point)
        return -(counts * np.log(np.where(answers, yes, 1 - yes))).sum()

    options = {"xatol": 1e-7, "fatol": 1e-9, "maxfev": 10_000}
    found = minimize(loss, np.zeros(size), method="Nelder-Mead", options=options)
    return found.x, -found.fun


def test_a_lie_detector_beside_a_direct_arm():
    result, report = case("prevalence", "lie-detector-with-direct-arm")
    assert [each.estimate for each in result.prevalence] == near([0.5, 0.5, 0.5])
    assert [each.estimate for each in result.nuisance] == [near(0.6), None, near(0.6)]
    assert "not_estimable" in codes(result)
    assert "lie detector" in report.methods


# At a prevalence of 0.3 among those who follow the instructions.
ARMS = {
    "honesty": ([detector(0.8)], [0.3, 0.3 * 0.6 + 0.7 * 0.2], 0.6),
    "harmless_rate": (
        [{"type": "unrelated_unknown", "p_sensitive": 0.7}],
        [0.3, 0.7 * 0.3 + 0.3 * 0.6],
        0.6,
    ),
    "cheaters": (
        [{"type": "cheater_detection", "p_forced_yes": 0.5}],
        [0.8 * 0.3, 0.8 * (0.5 + 0.5 * 0.3)],
        0.2,
    ),
}


@pytest.mark.parametrize("name", ARMS)
def test_a_direct_arm_identifies_each_rate_in_every_analysis(name):
    arms, chances, rate = ARMS[name]
    columns, design = table(chances, group=[0, 1]), by_group(DIRECT, *arms)
    alone = run("prevalence", columns, **COUNTED, design=design)
    assert (alone.among_non_cheaters or alone.prevalence)[0].estimate == near(0.3)
    assert (alone.nuisance[0].estimand, alone.nuisance[0].estimate) == (name, near(rate))

    fit = run("regression", columns, **COUNTED, design=design)
    assert (fit.prevalence[0].estimate, fit.noncompliance[0].estimate) == near((0.3, rate))

    # A second question, asked directly, has nothing to do with the first.
    both = {key: values * 2 for key, values in columns.items()} | {"z": [0] * 4 + [1] * 4}
    fields = {"questions": ["y", "z"], "count_column": "n", "design": [design, DIRECT], "order": 1}
    joint = run("loglinear", both, **fields, self_protection="none")
    assert [each.estimate for each in joint.prevalence] == near([0.3, 0.5])
    assert np.array(joint.designs[0].matrices[1].matrix) == near(
        np.array(alone.design.matrices[1].matrix)
    )


def test_a_misfit_suggests_no_second_rate():
    design = by_group(DIRECT, detector(0.2), detector(0.8))
    for chances in ([0.1, 0.5, 0.4], [0.3, 0.95, 0.3]):
        result = run("prevalence", table(chances, group=[0, 1, 2]), **COUNTED, design=design)
        assert "lack_of_fit" in codes(result)
        assert not any("one_sayers" in each.message for each in result.warnings)


def test_the_extended_crosswise_design_beside_a_direct_arm():
    arms = [{"type": "extended_crosswise", "p_harmless_yes": p} for p in (0.2, 0.8)]
    columns = table([0.3, 0.62, 0.38], group=[0, 1, 2])
    result = run("prevalence", columns, **COUNTED, design=by_group(DIRECT, *arms))
    assert result.prevalence[0].estimate == near(0.3)


def test_a_joint_design_beside_the_same_questions_asked_directly():
    classes = {"never": "00", "former": "10", "recent": "11"}
    warner = {"type": "warner", "p_sensitive": 0.8}
    design = by_group(
        *({"type": "joint", "questions": [q, q], "classes": classes} for q in (DIRECT, warner))
    )
    true, device = np.array([500, 0, 300, 200]), np.array([[0.8, 0.2], [0.2, 0.8]])
    columns = {"ever": [0, 0, 1, 1] * 2, "now": [0, 1] * 4, "group": [0] * 4 + [1] * 4}
    columns["n"] = [*true, *(np.kron(device, device) @ true).round()]
    columns = {name: np.delete(values, 1) for name, values in columns.items()}
    fields = {"design": design, "count_column": "n"}
    for kind in ("prevalence", "regression"):
        result = run(kind, columns, response=["ever", "now"], **fields)
        assert [each.estimate for each in result.prevalence] == near([0.5, 0.3, 0.2])
    assert refusal("prevalence", columns, response="ever", **fields)[0] == "response_columns"


def test_minarets_as_it_is_gives_the_regression_with_its_direct_arm():
    path = shared("data/minarets.csv")
    result = run(
        "regression",
        path,
        {"derive": {"arm": {"recode": "group", "mapping": {"0": "direct", "1": "rr", "2": "rr"}}}},
        response="response",
        design=by_group(DIRECT, detector(2 / 12), detector(10 / 12)),
        predictors=["age", "left_right", "arm"],
    )
    answers, group, age, left_right = pd.read_csv(path).to_numpy(float).T
    matrix = np.column_stack([np.ones(len(age)), age / 10, left_right, group > 0])
    if_no = np.array([0, 10 / 12, 2 / 12])[group.astype(int)]

    def chance_of_yes(point):
        trait = expit(matrix @ point[:-1])
        return trait * np.where(group, expit(point[-1]), 1) + (1 - trait) * if_no

    point, value = maximum(chance_of_yes, answers, 5)
    assert (result.n, result.estimator) == (len(age), "maximum_likelihood")
    assert result.log_likelihood == near(value)
    assert "rate_from_shape" not in codes(result)
    ours = [each.estimate for each in result.coefficients + result.noncompliance_coefficients]
    assert ours == near(point / [1, 10, 1, 1, 1], 1e-3)


def test_an_unknown_ceiling_is_fitted():
    result, report = case("regression", "unknown-ceiling")
    document = json.loads(shared("cases/randomized/unknown-ceiling.json").read_text())
    x, y, n = (np.array(document["data"]["columns"][name]) for name in "xyn")
    point, value = maximum(lambda b: expit(b[0] + b[1] * x) * expit(-b[2]), y, 3, n)
    ours = [each.estimate for each in result.coefficients + result.noncompliance_coefficients]
    assert (*ours, result.log_likelihood) == near((*point, value))
    assert result.noncompliance[0].lower < 0.3 < result.noncompliance[0].upper
    assert codes(result) == ["rate_from_shape"]
    assert result.estimator_reason in report.methods


CEILING = by_group(DIRECT, one_sayers=True)
PER_ROW = {"type": "per_row", "p_yes_if_yes": "b", "p_yes_if_no": "a", "one_sayers": True}
BESIDE_DIRECT = by_group(DIRECT, detector(0.8))


@pytest.mark.parametrize(
    ("design", "columns"),
    [
        (CEILING, table([0.2, 0.5], x=[0, 1], group=[0, 0])),
        (CEILING, table([0.3] * 4, x=range(4), group=[0] * 4)),
        (PER_ROW, table([0.2, 0.5], x=[0, 1], a=[0, 0], b=[1, 1])),
        (BESIDE_DIRECT, table([0.3, 0.4], x=[0, 1], group=[0, 1])),
        (BESIDE_DIRECT, table([0.2, 0.3, 0.5], x=range(3), group=[0] * 3)),
    ],
)
def test_no_prior_stands_in_for_a_rate_that_nothing_identifies(design, columns):
    fields = COUNTED | {"design": design, "predictors": ["x"]}
    result = run("regression", columns, **fields)
    assert (result.noncompliance[0].estimate, result.identified) == (None, False)
    assert "not_identified" in codes(result)
    assert not any("`estimator`" in each.message for each in result.warnings)
    found = refusal("regression", columns, **fields, estimator="penalised")
    assert found == ("rate_not_identified", "/estimator")


CHEATERS = {"type": "cheater_detection", "p_forced_yes": 0.5}


@pytest.mark.parametrize(
    ("design", "code", "field"),
    [
        (by_group(detector(0.2)), "design_uninformative", "designs"),
        (by_group(detector(0.2), CHEATERS), "design_rates", "designs/1"),
        (by_group(DIRECT, detector(0.2), one_sayers=True), "design_rates", "designs/1"),
        (
            by_group(DIRECT, detector({"a": 0.2, "b": 0.8})),
            "design_groups",
            "designs/1/p_sensitive",
        ),
        (
            by_group({"type": "warner", "p_sensitive": 0.7}, CHEATERS),
            "design_evasive_answer",
            "evasive_answer",
        ),
    ],
)
@pytest.mark.parametrize("kind", ["prevalence", "regression"])
def test_combinations_that_cannot_be_fitted_are_refused(kind, design, code, field):
    found = refusal(kind, {"y": [0, 1]}, response="y", design=design)
    assert found == (code, f"/design/{field}")
