import numpy as np
import pytest

from benchmarks.coverage_loglinear import RARE, USUAL, coverage
from tests.oracles.loglinear import Scenario
from veilstat.randomized.loglinear.batch import fit_tables
from veilstat.randomized.loglinear.bootstrap import Bootstrap
from veilstat.randomized.loglinear.fit import fit_table


def test_batched_fits_reach_what_an_independent_optimiser_does():
    rng, scenario = np.random.default_rng(1), Scenario(1760, USUAL, 4, 0.13)
    counts = scenario.draw(12, rng)
    fits = fit_tables(scenario.evaluator(), counts)
    best = [scenario.plain.maxima(table, 3, rng).max() for table in counts]
    assert fits.converged.all()
    assert (fits.value > np.array(best) - 1e-3).all()


@pytest.mark.parametrize("prevalences", [USUAL, RARE])
def test_intervals_cover_the_truth(prevalences):
    covered = coverage(Scenario(1000, prevalences, 3, 0.15), 200, np.random.default_rng(2))
    assert covered.mean() >= 0.93
    assert covered.min() >= 0.9


def test_the_bootstrap_of_no_evasion_has_the_limiting_distribution():
    # With θ = 0 on the boundary and all else inside, the statistic is an even mixture of 0 and
    # χ²₁ (Self and Liang, 1987), so 2.706 has a p-value of 0.05 and not 0.10.
    rng, truth = np.random.default_rng(3), (50_000, (0.2, 0.3, 0.4), 1, 0.0, 1)
    null, richer = Scenario(*truth, "none").evaluator(), Scenario(*truth, "basic").evaluator()
    counts = Scenario(*truth).draw(1, rng)[0]
    bootstrap = Bootstrap(null, counts, fit_table(null, counts).fit.point)
    p_values = [bootstrap.test(richer, 2.706, 999, rng)[0] for _ in range(8)]
    assert np.mean(p_values) == pytest.approx(0.05, abs=0.015)
