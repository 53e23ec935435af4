import numpy as np
import pytest
from pydantic import TypeAdapter
from scipy.optimize import approx_fprime
from scipy.special import xlogy

from tests.design_cases import near, run
from tests.oracles.designs import DESIGNS
from veilstat.analyses.designs import transitions_of
from veilstat.randomized.prevalence.likelihood import Likelihood
from veilstat.randomized.prevalence.mixture import mixture_of
from veilstat_schemas.designs import Design

WITH_A_RATE = [name for name, (_, rate) in DESIGNS.items() if rate]


def arrays(name):
    return transitions_of(TypeAdapter(Design).validate_python(DESIGNS[name][0]))


@pytest.mark.parametrize("name", ["forced", "joint", *WITH_A_RATE])
def test_derivatives_match_finite_differences(name):
    rng, mixture = np.random.default_rng(1), mixture_of(arrays(name))
    point = rng.uniform(0.3, 0.9, mixture.cells.shape[1])
    likelihood = Likelihood(mixture, rng.uniform(1, 9, (1, len(mixture.cells))))
    last = np.array([len(mixture.numerators) - 1])
    for function, sign in [
        (lambda roots: likelihood(roots[None], np.array([0])), -1),
        (lambda roots: mixture.of_roots(roots[None], last), 1),
    ]:
        _, gradient, second = function(point)
        assert gradient[0] == near(approx_fprime(point, lambda x, f=function: f(x)[0][0]))
        assert sign * second[0] == near(approx_fprime(point, lambda x, f=function: f(x)[1][0]))


@pytest.mark.parametrize("name", WITH_A_RATE)
def test_maxima_and_profile_intervals_match_a_grid_search(name):
    design, rng = arrays(name), np.random.default_rng(2)
    trait, rate = np.meshgrid(*[np.linspace(0, 1, 301)] * 2)
    yes = design.matrices[:, 1, :, None, None] + rate * design.nuisance.shift[:, 1, :, None, None]
    yes = (yes[:, 0] * (1 - trait) + yes[:, 1] * trait).clip(0, 1)
    quantities = [trait, rate]
    if name == "cheater_detection":
        quantities = [trait * (1 - rate), rate, trait * (1 - rate) + rate]
    # The first table sends a search for honesty towards a population with no carriers.
    for hits in [np.array([89, 25]), *rng.integers(1, 100, (8, 2))]:
        counts = {str(g): {"0": 100 - int(hit), "1": int(hit)} for g, hit in enumerate(hits)}
        result = run("prevalence", design=DESIGNS[name][0], counts=counts, evasion_rates=[])
        hits = hits[:, None, None]
        grid = (xlogy(hits, yes) + xlogy(100 - hits, 1 - yes)).sum(axis=0)
        assert result.log_likelihood >= grid.max() - 1e-8
        inside = 2 * (result.log_likelihood - grid) <= 3.8415
        for found, values in zip(result.prevalence + result.nuisance, quantities, strict=True):
            expected = [values[inside].min(), values[inside].max()]
            assert [found.lower, found.upper] == near(expected, 0.015)
