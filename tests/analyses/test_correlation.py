import numpy as np
import pytest
from pydantic import TypeAdapter

from benchmarks.coverage_prevalence import correlation_coverage
from tests.design_cases import codes, near, refusal, run
from tests.oracles.designs import DESIGNS, FORCED, SCRAMBLED, force, scramble
from veilstat.analyses.designs import transitions_of
from veilstat_schemas.designs import Design

PAIR = [{"column": "y", "design": FORCED}, {"column": "x"}]


def test_direct_variables_give_pearsons_correlation_and_fishers_interval():
    x, y = np.random.default_rng(1).multivariate_normal([5, 0], [[4, 1], [1, 1]], 20_000).T
    result = run("correlation", {"x": x, "y": y}, variables=[{"column": "x"}, {"column": "y"}])
    (found,), r = result.correlations, np.corrcoef(x, y)[0, 1]
    assert found.estimate == result.matrix[1][0] == near(r, 1e-12)
    fisher = np.tanh(np.arctanh(r) + np.array([-1.96, 1.96]) / 20_000**0.5)
    assert [found.lower, found.upper] == near(fisher, 3e-4)


@pytest.mark.parametrize("name", ["kuk, 3 draws", "by_group", "lie_detector", "cheater_detection"])
def test_estimates_centre_on_the_truth_and_errors_match_their_spread(name):
    rng, (design, rate) = np.random.default_rng(2), DESIGNS[name]
    transitions = transitions_of(TypeAdapter(Design).validate_python(design)).at(rate)
    variables = [{"column": "y", "design": design}, {"column": "x", "design": SCRAMBLED}]
    found = []
    for _ in range(150):
        traits, group = rng.integers(2, size=4000), rng.integers(transitions.groups, size=4000)
        # Amounts have variance 1 + 1.5², and covariance 0.5 with the trait, whose variance is 0.25.
        amounts = scramble(2 * traits + rng.normal(3, 1.5, 4000), rng)
        answers = rng.multinomial(1, transitions.matrices[group, :, traits]).argmax(axis=1)
        columns = {"y": answers, "group": group, "x": amounts}
        (each,) = run("correlation", columns, variables=variables).correlations
        found.append([each.estimate, each.se])
    estimates, errors = np.array(found).T
    assert abs(estimates.mean() - 1 / 3.25**0.5) < 3.5 * estimates.std() / 150**0.5
    assert errors.mean() == pytest.approx(estimates.std(), rel=0.17)


def test_intervals_cover():
    assert np.mean(correlation_coverage(0.1, 1000, 600, np.random.default_rng(3))) > 0.92


def test_weights_act_as_repeats_and_clusters_of_copies_add_nothing():
    rng = np.random.default_rng(4)
    traits, repeats = rng.integers(2, size=500), rng.integers(1, 4, 500)
    columns = {"y": force(traits, rng), "x": traits + rng.normal(size=500), "c": np.arange(500)}
    weighted = run("correlation", columns | {"w": repeats}, variables=PAIR, weights="w")
    copies = {name: column.repeat(repeats) for name, column in columns.items()}
    clustered = run("correlation", copies, variables=PAIR, clusters="c")
    assert clustered.correlations[0].model_dump() == near(
        weighted.correlations[0].model_dump(), 1e-9
    )


def test_what_cannot_be_estimated_is_null_or_at_the_edge_with_a_warning():
    rare = run("correlation", {"y": [0] * 59 + [1], "x": range(60)}, variables=PAIR)
    assert rare.correlations[0].estimate is rare.matrix[0][0] is None
    assert codes(rare) == ["no_variance"]
    copied = run("correlation", {"y": [0, 1] * 300, "x": [0, 1] * 300}, variables=PAIR)
    assert copied.correlations[0].estimate == 1
    assert codes(copied) == ["boundary"]


@pytest.mark.parametrize(
    ("variables", "code", "pointer"),
    [
        ([PAIR[0], PAIR[0]], "repeated_column", "/variables/1/column"),
        (
            [{"column": "y", "design": DESIGNS["forced_categories"][0]}, PAIR[1]],
            "design_classes",
            "/variables/0/design",
        ),
        (
            [{"column": "y", "design": DESIGNS["lie_detector"][0]}, PAIR[1]],
            "design_uninformative",
            "/variables/0/design",
        ),
        ([PAIR[0], {"column": "gaps"}], "too_few_rows", "/data"),
    ],
)
def test_bad_requests_point_at_their_field(variables, code, pointer):
    columns = {"y": [0, 1, 1, 0], "x": [1, 2, 3, 4], "group": [0] * 4, "gaps": [1, 2, 3, None]}
    assert refusal("correlation", columns, variables=variables) == (code, pointer)


def test_a_direct_answer_coded_1_for_yes_and_2_for_no_does_not_turn_the_sign():
    rng = np.random.default_rng(3)
    trait = rng.random(500) < 0.4
    columns = {"y": 2 - trait, "x": 2 - (trait ^ (rng.random(500) < 0.3))}
    coding, direct = {"mapping": {"1": "yes", "2": "no"}}, {"design": {"type": "direct"}}
    variables = [{"column": "y"} | direct, {"column": "x"}]
    error = refusal("correlation", columns, coding, variables=variables)
    assert error == ("doubtful_coding", "/variables/1/column")

    r = np.corrcoef(columns["y"], columns["x"])[0, 1]
    as_numbers = run("correlation", columns, coding | {"numeric": ["x"]}, variables=variables)
    as_answers = run(
        "correlation", columns, coding, variables=[variables[0], variables[1] | direct]
    )
    assert [as_numbers.matrix[0][1], as_answers.matrix[0][1]] == near([-r, r])
    rising = run("correlation", columns, {"mapping": {"1": "no", "2": "yes"}}, variables=variables)
    assert rising.matrix[0][1] == near(r)


@pytest.mark.parametrize("sampling", [{}, {"weights": "w", "strata": "s", "clusters": "c"}])
def test_traits_alone_give_what_they_give_beside_a_number(sampling):
    # Without the number, rows that answer alike are taken together.
    rng = np.random.default_rng(3)
    traits, group = rng.integers(2, size=(2, 3000))
    columns = {"a": force(traits, rng), "b": (rng.random(3000) < 0.3 + 0.4 * traits * group) * 1}
    columns |= {"group": group, "x": rng.normal(size=3000), "w": rng.lognormal(size=3000)}
    columns |= {"s": rng.integers(3, size=3000), "c": rng.integers(9, size=3000)}
    unknown = DESIGNS["unrelated_unknown"][0] | {"p_sensitive": {"0": 0.1, "1": 0.6}}
    variables = [{"column": "a", "design": FORCED}, {"column": "b", "design": unknown}]
    alone, beside = (
        run("correlation", columns, variables=variables + more, **sampling).correlations[0]
        for more in ([], [{"column": "x"}])
    )
    assert alone.se > 0
    assert alone.model_dump() == pytest.approx(beside.model_dump())
