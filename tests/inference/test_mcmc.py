import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from tests.shared import reference, shared
from veilstat.errors import FitError
from veilstat.imputation.counts.models import DIFFUSE
from veilstat.imputation.counts.negative_binomial import NegativeBinomial
from veilstat.imputation.likelihoods import Poisson
from veilstat.imputation.patterns import Patterns
from veilstat.inference.mcmc.diagnostics import autocorrelations, diagnose
from veilstat.inference.mcmc.hamiltonian import hamiltonian_chains
from veilstat.inference.mcmc.proposal import matrix_root
from veilstat.inference.mcmc.sampler import Schedule, sample
from veilstat.inference.mcmc.target import Mode


def log_gamma_posterior(totals):
    """One row for each level and flat priors: each level's log rate is then log-gamma exactly."""
    matrix = np.eye(len(totals))
    matrix[:, 0] = 1
    likelihood = Poisson(Patterns.of(matrix), np.array(totals, float), np.ones(len(totals)))
    return DIFFUSE.on(likelihood), matrix


def assert_log_gamma(draws, matrix, totals):
    rates = draws @ matrix.T
    size = diagnose(rates).tail_size.min()
    for share in 0.025, 0.5, 0.975:
        below = (rates < np.log(stats.gamma.ppf(share, totals))).mean(axis=(0, 1))
        assert below == pytest.approx(share, abs=4.5 * np.sqrt(share * (1 - share) / size))
    error = 4.5 * np.sqrt(special.polygamma(1, totals) / size)
    assert (np.abs(rates.mean(axis=(0, 1)) - special.digamma(totals)) < error).all()


def test_a_skewed_posterior_matches_its_closed_form():
    totals = [40, 1, 3]
    posterior, matrix = log_gamma_posterior(totals)
    chains = sample(posterior, Schedule(draws=10_000), np.random.default_rng(1))
    assert chains.kernel == "independence"
    assert_log_gamma(chains.draws, matrix, totals)


def test_the_hamiltonian_kernel_matches_the_closed_form():
    totals = [40, 1, 3]
    posterior, matrix = log_gamma_posterior(totals)
    root = matrix_root(posterior.mode.covariance)
    draws, _ = hamiltonian_chains(posterior, root, 8, 1000, 1, np.random.default_rng(1))
    assert_log_gamma(draws, matrix, totals)


def test_many_skewed_directions_fall_back_to_the_hamiltonian_kernel():
    totals = [50] + [1] * 59
    posterior, matrix = log_gamma_posterior(totals)
    chains = sample(posterior, Schedule(), np.random.default_rng(1))
    assert chains.kernel == "hamiltonian"
    assert_log_gamma(chains.draws, matrix, totals)


def test_chains_that_never_pass_fail_the_job():
    with pytest.raises(FitError) as error:
        sample(log_gamma_posterior([5, 5])[0], Schedule(2, 20), np.random.default_rng(1))
    assert error.value.code == "sampler_not_converged"


def test_thinning_is_kept_to():
    posterior, _ = log_gamma_posterior([50, 50])
    chains = sample(posterior, Schedule(thin=10), np.random.default_rng(1))
    assert (chains.thin, chains.draws.shape) == (10, (4, 1000, 2))


def autoregression(rng, correlation, shape):
    series = rng.normal(size=shape)
    for step in range(1, shape[1]):
        series[:, step] += correlation * series[:, step - 1]
    return series


def test_diagnostics_match_arviz():
    from arviz_stats.base import array_stats

    draws = autoregression(np.random.default_rng(1), np.array([0, 0.6, 0.3]), (4, 1001, 3))
    draws[:, 1::2, 1] = draws[:, :-1:2, 1]
    draws[0, :, 2] *= 2
    found, theirs = diagnose(draws), draws.transpose(2, 0, 1)
    assert found.rhat == pytest.approx(array_stats.rhat(theirs, method="rank"), abs=1e-4)
    assert found.bulk_size == pytest.approx(array_stats.ess(theirs, method="bulk"), rel=0.03)
    tail = array_stats.ess(theirs, method="tail", prob=(0.05, 0.95))
    assert found.tail_size[:2] == pytest.approx(tail[:2], rel=0.05)
    assert not found.passed
    assert diagnose(draws[:, :, :1]).passed


def test_stuck_chains_do_not_pass():
    assert not diagnose(np.ones((4, 1000, 1))).passed


def test_autocorrelations_of_an_autoregression_are_its_powers():
    draws = autoregression(np.random.default_rng(1), 0.6, (8, 2000, 1))
    assert autocorrelations(draws, 3)[0] == pytest.approx(0.6 ** np.arange(4), abs=0.03)


@pytest.mark.parametrize("number", range(8))
def test_posteriors_match_jags(number):
    fit = reference("imputation/jags_posteriors")["fits"][number]
    rows = pd.read_csv(shared(f"data/{fit['file']}")).query("sex == @fit['sex']")
    levels = [rows.marital == level for level in ("widowed", "divsep", "never")]
    matrix = np.column_stack([np.ones(len(rows)), (rows.age - 45) / 10, rows.educ - 13, *levels])
    family = Poisson if fit["family"] == "poisson" else NegativeBinomial
    likelihood = family(Patterns.of(matrix), rows.partners.to_numpy(float), np.ones(len(rows)))
    draws = sample(DIFFUSE.on(likelihood), Schedule(8, 5000), np.random.default_rng(1)).draws

    statistics = {
        "mean": np.mean,
        "sd": np.std,
        "q025": lambda values, axis: np.quantile(values, 0.025, axis),
        "q975": lambda values, axis: np.quantile(values, 0.975, axis),
    }
    for name, statistic in statistics.items():
        ours = statistic(draws.reshape(-1, draws.shape[2]), axis=0)
        our_error = statistic(draws.reshape(40, 1000, -1), axis=1).std(axis=0) / np.sqrt(39)
        theirs, error = np.array(
            [(each[name], each[f"mcse_{name}"]) for each in fit["posterior"]]
        ).T
        assert (np.abs(ours - theirs) < 4 * np.hypot(error, our_error)).all(), name


class Gumbel:
    """A target that is no regression: independent standard Gumbel variables."""

    mode = Mode(np.zeros(2), np.eye(2))

    def log_density(self, parameters):
        return stats.gumbel_r.logpdf(parameters).sum(axis=1)

    def gradients(self, parameters):
        return np.expm1(-parameters)


def test_any_density_with_a_gradient_and_a_mode_can_be_sampled():
    draws = sample(Gumbel(), Schedule(draws=5000), np.random.default_rng(1)).draws
    assert draws.mean(axis=(0, 1)) == pytest.approx([np.euler_gamma] * 2, abs=0.05)
    assert draws.var(axis=(0, 1)) == pytest.approx([np.pi**2 / 6] * 2, rel=0.1)
