"""Wherever two analyses can fit one model, they give the same figures and the same warnings."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from tests.design_cases import run
from tests.oracles.designs import DESIGNS
from veilstat.analyses.designs import transitions_of
from veilstat.notices.randomized import LOGLINEAR_CODES
from veilstat_schemas.designs import Design

LIKELIHOOD = {"estimator": "maximum_likelihood"}
# These explain a figure that only one kind of result has, or a default that only one kind has.
OF_ONE_KIND = {
    *("bounds_only", "certain_evasion", "sensitivity_boundary", "unequal_designs"),
    *("saturated", "sparse_cells", "pseudo_likelihood", "self_protection_not_modelled"),
    *("no_uncorrected_fit", "weighted_likelihood", "overall_by_moments"),
}
SECOND_NAMES = {own: shared for shared, own in LOGLINEAR_CODES.items()} | {
    "not_estimable": "not_identified",
    "rate_not_identified": "not_identified",
}
SAMPLINGS = [
    {},
    {"count_column": "count"},
    {"weights": "weight"},
    {"weights": "weight", "count_column": "count"},
    {"weights": "weight", "strata": "stratum", "clusters": "cluster"},
    {"population_size": 50_000},
]
surveys = {
    "seed": st.integers(0, 2**32),
    "people": st.sampled_from([40, 200, 2000]),
    "prevalence": st.sampled_from([0.0, 0.01, 0.3, 0.8]),
    "sampling": st.sampled_from(SAMPLINGS),
}


def respondents(rng, people):
    row = np.arange(people)
    return {
        "group": row % 2,
        "count": rng.integers(1, 4, people),
        "weight": rng.lognormal(0, 0.8, people),
        "stratum": row // 2 % 2,
        "cluster": row // 8,
        "region": np.array(["east", "north", "west"])[row // 2 % 3],
    }


def answers(rng, name, prevalence, columns):
    design, rate = DESIGNS[name]
    matrices = transitions_of(TypeAdapter(Design).validate_python(design)).at(rate).matrices
    groups, _, classes = matrices.shape
    shares = np.append(1 - prevalence, np.full(classes - 1, prevalence / (classes - 1)))
    chances = (matrices @ shares)[columns["group"] % groups]
    return (rng.random((len(chances), 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)


def warnings(result):
    found = [getattr(each, "code", each) for each in result.warnings]
    return {SECOND_NAMES.get(code, code) for code in found} - OF_ONE_KIND


def agree(first, second, tolerance=1e-9):
    """Of equally many estimates. One that is not identified may be null or a point of its range."""
    assert len(first) == len(second) > 0
    for one, other in zip(first, second, strict=True):
        keys = {"estimand", "among", "category", "question"}
        assert one.model_dump(include=keys) == other.model_dump(include=keys)
        figures = {"se", "lower", "upper"} | (
            {"estimate"} if None not in (one.estimate, other.estimate) else set()
        )
        assert one.model_dump(include=figures) == pytest.approx(
            other.model_dump(include=figures), abs=tolerance
        )


@given(name=st.sampled_from([name for name in DESIGNS if name != "joint"]), **surveys)
def test_one_question(name, seed, people, prevalence, sampling):
    rng = np.random.default_rng(seed)
    columns = respondents(rng, people)
    columns["y"] = answers(rng, name, prevalence, columns)
    fields = {"design": DESIGNS[name][0], **sampling}
    own = run("prevalence", columns, response="y", **fields)
    regression = run("regression", columns, response="y", **fields, **LIKELIHOOD)
    loglinear = run("loglinear", columns, questions=["y"], **fields)
    for other, rates in (regression, regression.noncompliance), (loglinear, loglinear.design_rates):
        assert other.log_likelihood == pytest.approx(own.log_likelihood, abs=1e-6)
        agree(own.among_non_cheaters or own.prevalence, other.prevalence)
        if rates:
            agree(own.nuisance[:1], rates)
        assert warnings(other) == warnings(own)
        assert (other.n, other.boundary, other.sampling) == (own.n, own.boundary, own.sampling)


@settings(max_examples=25)
@example(
    name="kuk",
    protection="none",
    associations=True,
    seed=229,
    people=2000,
    prevalence=0.0,
    sampling=SAMPLINGS[-1],
)
@given(
    name=st.sampled_from(["forced", "kuk", "direct", "unrelated", "by_group"]),
    protection=st.sampled_from(["none", "basic", "two_parameter"]),
    associations=st.booleans(),
    **surveys,
)
def test_several_questions(name, protection, associations, seed, people, prevalence, sampling):
    rng = np.random.default_rng(seed)
    columns, questions = (
        respondents(rng, people),
        list("ABCD")[: 3 + (protection == "two_parameter")],
    )
    complies = rng.random(people) > 0.15
    for question in questions:
        columns[question] = 1.0 * answers(rng, name, prevalence, columns) * complies
    columns["B"][rng.random(people) < 0.05] = np.nan
    design, order = DESIGNS[name][0], 1 + associations
    fields = {"design": design, "self_protection": protection, **sampling}
    loglinear = run("loglinear", columns, questions=questions, order=order, **fields)
    regression = run(
        "regression", columns, response=questions, associations=associations, **fields, **LIKELIHOOD
    )
    assert regression.log_likelihood == pytest.approx(loglinear.log_likelihood, abs=1e-9)
    agree(loglinear.prevalence, regression.prevalence, 1e-4)
    if protection == "basic":
        agree(loglinear.self_protection, regression.noncompliance, 1e-4)
    assert warnings(regression) == warnings(loglinear)

    table = {"data": {"dataset_id": "given"}, "design": design, "questions": questions, **sampling}
    grid = {"tables": [table], "orders": [order], "self_protection": [protection]}
    (compared,) = run("comparison", None, given=columns, **grid).fits
    assert compared.log_likelihood == pytest.approx(loglinear.log_likelihood, abs=1e-9)
    agree(loglinear.prevalence, compared.prevalence, 1e-4)
    assert warnings(compared) == warnings(loglinear) - {"few_clusters", "lone_cluster"}


@given(name=st.sampled_from(["forced", "crosswise", "direct", "forced_categories"]), **surveys)
def test_subgroups(name, seed, people, prevalence, sampling):
    rng = np.random.default_rng(seed)
    columns = respondents(rng, people)
    columns["y"] = answers(rng, name, prevalence, columns)
    fields = {"design": DESIGNS[name][0], "response": "y", **sampling}
    own = run("prevalence", columns, by="region", **fields)
    at = [{"region": each.name} for each in own.subgroups]
    regression = run("regression", columns, predictors=["region"], at=at, **fields, **LIKELIHOOD)

    def by_class(estimates):
        return sorted(estimates, key=lambda each: each.category or "")

    agree(by_class(each for each in own.prevalence if each.subgroup), regression.predictions)
    differences = by_class(each for each in own.differences if each.reference == "east")
    agree(differences, regression.marginal_effects)
    assert [each.p_value for each in differences] == pytest.approx(
        [each.p_value for each in regression.marginal_effects]
    )


@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize("protection", ["none", "basic"])
def test_the_evaluator_by_row_finds_the_table_s_fit(protection, sampling):
    # With two equal copies of the data, a predictor that tells them apart has no effect.
    rng = np.random.default_rng(1)
    columns = respondents(rng, 4000)
    liability, complies = (
        rng.normal(size=(4000, 1)) + rng.normal(size=(4000, 3)),
        rng.random(4000) > 0.15,
    )
    for question, traits in zip("ABC", (liability > 0.5).T, strict=True):
        columns[question] = (rng.random(4000) < np.where(traits, 11 / 12, 1 / 6)) * complies
    columns = {name: np.tile(each, 2) for name, each in columns.items()} | {
        "copy": np.repeat([-1, 1], 4000)
    }
    fields = {
        "design": DESIGNS["forced"][0],
        "response": list("ABC"),
        "self_protection": protection,
    }
    fields |= {"intervals": "wald", **sampling, **LIKELIHOOD}
    by_table, by_row = (
        run("regression", columns, predictors=each, **fields) for each in ([], ["copy"])
    )
    assert by_row.log_likelihood == pytest.approx(by_table.log_likelihood, abs=1e-6)
    intercepts = [each for each in by_row.coefficients if each.term is None]
    agree(by_table.coefficients + by_table.associations, intercepts + by_row.associations, 2e-3)
    agree(
        by_table.prevalence + by_table.noncompliance, by_row.prevalence + by_row.noncompliance, 1e-4
    )
