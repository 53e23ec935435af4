import numpy as np
import pytest
from scipy.stats import chi2

import veilstat
from tests.oracles.loglinear import CARDS, DICE, TABLES, PlainModel, survey, tally
from veilstat.randomized.loglinear.fit import fit_table
from veilstat.randomized.loglinear.likelihood import EVENLY
from veilstat.randomized.loglinear.starts import violating_cells
from veilstat_schemas.loglinear import LoglinearRequest

# Tables whose highest maximum lies on a face of the boundary that hundreds of random starts miss,
# by 0.07 to 1.07. Each comes with a point on that face, which the plain likelihood evaluates.
HIDDEN = [
    (
        PlainModel(4, CARDS),
        "20 2 1 2 9 2 1 0 5 2 1 1 1 2 1 0",
        "12.6 13.21 25.78 -12.43 -6.71 -18.71 12.72 -13.24 6.28 19.36 -0.84",
    ),
    (
        PlainModel(4, CARDS, self_protection="two_parameter"),
        "0 0 0 4 32 0 0 2 69 0 3 0 0 0 83 7",
        "13.67 13.82 -14.04 28.97 -14.62 14.67 -28.94 14.92 -28.83 28.94 -12.44 -19.94",
    ),
    (
        PlainModel(5, CARDS),
        "15 2 5 0 0 0 2 1 6 1 1 1 0 3 1 0 3 1 2 0 2 1 0 0 1 0 1 1 0 0 0 0",
        "18.56 18.33 31.61 18.28 -36.37 -12.54 -19.09 -12.05 24.87 -25.03 -12.22 31.07 -25.02 "
        "51.06 30.54 -1.24",
    ),
    (
        PlainModel(5, DICE, self_protection="multiple_parameter"),
        "6 43 0 0 10 16 0 1 9 1 0 0 0 7 3 17 0 0 11 2 24 15 5 0 13 2 0 3 6 1 5 0",
        "29.28 15.26 -13.82 -7.29 21.99 -37 34.91 36 -50.84 20.9 22.14 -22.18 -13.67 27.86 21.83 "
        "-5.36 0.38",
    ),
]
SEVEN_QUESTIONS = """
129 20 15 9 18 2 3 4 20 6 4 5 4 4 7 0 13 4 7 2 8 3 1 0 2 1 4 1 2 2 2 2 17 4 6 1 2 0 1 0 4 3 5 0 4
1 1 2 1 3 0 3 5 2 1 0 4 0 2 3 2 1 0 1 11 5 6 1 6 0 3 0 7 1 2 1 1 1 1 2 6 4 2 0 1 1 1 0 2 0 1 2 2 0
0 2 7 2 0 2 3 1 1 0 1 0 0 0 1 1 1 0 3 1 2 0 1 1 0 2 1 1 2 0 0 2 2 7
"""


def numbers(text):
    return np.array(text.split(), dtype=float)


@pytest.mark.parametrize(("plain", "counts", "point"), HIDDEN, ids=range(len(HIDDEN)))
def test_a_maximum_on_a_hidden_face_of_the_boundary_is_found(plain, counts, point):
    result = veilstat.run(LoglinearRequest(**plain.request(numbers(counts))))
    assert result.log_likelihood >= -plain.loss(numbers(point), numbers(counts))[0] - 1e-6


@pytest.mark.parametrize("protection", ["none", "multiple_parameter"])
def test_demand_is_the_slope_of_the_kernel_towards_each_cell(protection):
    rng, plain = np.random.default_rng(1), PlainModel(3, self_protection=protection)
    point, counts = rng.normal(size=plain.size), rng.poisson(9, 8) * 1.0
    true, theta, _ = plain.parts(point)

    def kernel(cell, share):
        return counts @ np.log(plain.answers(true + share * (cell - true), theta))

    slopes = [(kernel(cell, 1e-7) - kernel(cell, -1e-7)) / 2e-7 for cell in np.eye(8)]
    demand = plain.evaluator().cell_slopes(point[None], counts[None])
    assert demand[0] == pytest.approx(slopes, rel=1e-5)


def test_only_an_empty_cell_that_the_answers_point_to_is_wanted():
    likelihood = PlainModel(2, (0.05, 0.95), 1, "none").evaluator()
    nobody_has_a_trait = np.array([[20.0, 20.0]])
    wanted = violating_cells(likelihood, np.array([[80.0, 0, 20, 0]]), nobody_has_a_trait, 3)
    assert wanted.tolist() == [[2, EVENLY, EVENLY]]


@pytest.mark.parametrize(
    ("pair", "point"),
    [
        ((0, 2), "4.174 1.119 0.498 -3.558 0.489 0.893 3.111 -0.309 0.905 0.914 -2.083"),
        ((1, 2), "7.713 -5.605 3.315 -3.109 10.402 -6.587 3.852 6.599 -2.587 3.128 -2.178"),
    ],
)
def test_an_interval_holds_a_likely_point_on_another_hill(pair, point):
    # On the estimate's own hill these odds ratios of 2002 end at 140 and 22.
    plain, counts, point = PlainModel(4), TABLES["2002"], numbers(point)
    result = veilstat.run(LoglinearRequest(**plain.request(counts)))
    assert 2 * (result.log_likelihood + plain.loss(point, counts)[0]) < chi2.ppf(0.95, 1)
    quarters = np.bincount(plain.profiles[:, pair] @ [2, 1], plain.parts(point)[0])
    odds_ratio = quarters[0] * quarters[3] / (quarters[1] * quarters[2])
    name = ":".join("ABCD"[question] for question in pair)
    (found,) = (each for each in result.odds_ratios if each.name == name)
    assert odds_ratio < found.upper < 1.1 * odds_ratio


def test_a_likelihood_with_dozens_of_maxima_says_so():
    counts = tally(survey(6, 50, np.random.default_rng(1)))
    rough = veilstat.run(LoglinearRequest(**PlainModel(6).request(counts)))
    usual = veilstat.run(LoglinearRequest(**PlainModel(4).request(TABLES["2002"])))
    assert rough.search.local_maxima >= 25
    assert "local_maxima" in [each.code for each in rough.warnings]
    assert "local_maxima" not in [each.code for each in usual.warnings]


def test_starts_that_agree_do_not_end_the_search_of_a_sparse_table():
    # The first 32 starts all reach one maximum inside, and a face of the boundary is higher.
    plain, counts = PlainModel(7), numbers(SEVEN_QUESTIONS)
    search = fit_table(plain.evaluator(), counts, effort=0.05).fit.search
    assert -plain.loss(search.maximum.parameters[0], counts)[0] > -1901.19
