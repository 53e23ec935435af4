import numpy as np
import pytest
from scipy import stats

from veilstat.imputation.counts.margins import CountMargin
from veilstat.imputation.dependence import QUANTILE_POINTS, Pair

DRAWS = 60_000
CASES = [
    (3.0, None, None),
    (900.0, None, None),
    (0.05, 2.0, None),
    (15.0, 0.6, None),
    (4000.0, 1.5, None),
    (6.0, 0.4, 0.9),
    (1e-9, 1e-9, 0.7),
    (300.0, 0.3, 0.6),
]


def margin(rate, size=None, positive=None, rows=DRAWS, copies=1):
    family = "hurdle_negative_binomial" if positive else "negative_binomial" if size else "poisson"
    size, positive = (None if each is None else np.full((1, 1), each) for each in (size, positive))
    return CountMargin(family, np.full((copies, rows), rate), size, positive)


def bounds_of(*cases):
    return Pair(*(margin(*each, rows=2, copies=QUANTILE_POINTS) for each in cases), 0).bounds()


def probabilities(rate, size=None, positive=None):
    """Of the counts from 0 up, by scipy.stats."""
    law = stats.poisson(rate) if size is None else stats.nbinom(size, size / (size + rate))
    masses = law.pmf(np.arange(max(100, 30 * rate)))
    if positive is not None:
        masses = np.append(1 - positive, positive * masses[1:] / masses[1:].sum())
    return masses


def assert_drawn_from(counts, masses):
    seen = np.bincount(counts.ravel(), minlength=len(masses))[: len(masses)].cumsum() / counts.size
    assert np.abs(seen - masses.cumsum()).max() < 2 / np.sqrt(counts.size)


@pytest.mark.parametrize("case", CASES)
def test_moments_and_probabilities_match_scipy(case):
    masses, own = probabilities(*case), margin(*case, rows=5)
    counts = np.arange(len(masses))
    mean = masses @ counts
    assert own.mean[0, 0] == pytest.approx(mean, rel=1e-3)
    assert own.variance[0, 0] == pytest.approx(masses @ (counts - mean) ** 2, rel=0.01)
    some = np.array([0, 1, 2, mean, mean + 3]).astype(int)
    assert np.exp(own.log_probability(some))[0] == pytest.approx(masses[some], rel=1e-4)
    assert own.tail(some)[0] == pytest.approx(1 - masses.cumsum()[some], abs=1e-4)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("rows", [20, 2000])
def test_a_quantile_is_the_first_count_whose_tail_is_small_enough(case, rows):
    own = margin(*case, rows=rows)
    tails = np.append(np.random.default_rng(1).random(rows - 1), 1e-9)
    counts = own.quantile(tails)
    assert (own.tail(counts) <= tails).all()
    assert (own.tail(counts - 1) > tails).all()


@pytest.mark.parametrize("case", CASES)
def test_draws_follow_the_distribution(case):
    assert_drawn_from(margin(*case).draw(np.random.default_rng(1)), probabilities(*case))


@pytest.mark.parametrize(
    ("first", "second", "correlation"),
    [((4.0,), (9.0,), 0.5), ((4.0,), (9.0,), 0.9), ((8.0, 0.8), (5.0, 0.5, 0.9), -0.6)],
)
def test_dependence_leaves_the_margins_alone(first, second, correlation):
    rng = np.random.default_rng(1)
    pair = Pair(margin(*first), margin(*second), correlation)
    accurate, reported = pair.draw(rng)
    given = pair.draw_given(reported[0] * 1.0, rng)
    assert_drawn_from(accurate, probabilities(*first))
    assert_drawn_from(given, probabilities(*first))
    assert_drawn_from(reported, probabilities(*second))
    joint = np.corrcoef(accurate, reported)[0, 1]
    assert np.corrcoef(given, reported)[0, 1] == pytest.approx(joint, abs=0.02)


def test_the_bivariate_poisson_reaches_its_correlation_up_to_the_root_of_the_means_ratio():
    for asked, reached in (0.5, 0.5), (0.9, 2 / 3):
        pair = Pair(margin(4.0), margin(9.0), asked)
        counts = pair.draw(np.random.default_rng(1))
        assert np.corrcoef(*counts)[0, 1] == pytest.approx(reached, abs=0.015)
        assert pair.capped.all() == (asked != reached)
    bounds = bounds_of([4.0], [9.0])
    assert (bounds.lowest, bounds.highest, bounds.covariance) == pytest.approx((0, 2 / 3, 6))


def test_the_copula_has_the_rank_correlation_of_its_normals():
    counts = Pair(margin(200.0, 30.0), margin(100.0, 20.0), 0.7).draw(np.random.default_rng(1))
    spearman = stats.spearmanr(counts[0][0], counts[1][0]).statistic
    assert spearman == pytest.approx(6 / np.pi * np.arcsin(0.35), abs=0.01)


def test_the_bounds_of_two_nearly_exponential_counts():
    # Two exponentials have correlations from 1 - π²/6 to 1.
    bounds = bounds_of([100.0, 1.0], [60.0, 1.0])
    assert (bounds.lowest, bounds.highest) == pytest.approx((1 - np.pi**2 / 6, 1), abs=0.01)


def test_a_missing_reported_count_gives_a_draw_from_the_margin():
    pair = Pair(margin(8.0, 0.8), margin(5.0, 0.5), 0.9)
    given = pair.draw_given(np.full(DRAWS, np.nan), np.random.default_rng(1))
    assert_drawn_from(given, probabilities(8.0, 0.8))
