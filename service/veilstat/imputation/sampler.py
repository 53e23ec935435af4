"""Exact MCMC for a nearly normal posterior.

Proposals come from one t distribution, whatever the chain's state, so all of them are scored in a
few matrix products before Metropolis-Hastings picks among them. The t starts at the mode and is
refitted while it matches badly. Where no t matches, Hamiltonian Monte Carlo takes over.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from veilstat.errors import FitError
from veilstat.imputation.diagnostics import Diagnostics, diagnose
from veilstat.imputation.hamiltonian import hamiltonian_chains
from veilstat.imputation.posterior import Posterior
from veilstat.numerics.arrays import Floats, Ints

Kernel = Literal["independence", "hamiltonian"]

_FIRST_PILOT = 200
_PILOT_PER_PARAMETER = 150
_MOST_ADAPTATIONS = 6
_WARM_UP = 25
# The tails' degrees of freedom: nearly normal where the mode tells all, heavy where it does not.
_LIGHT_TAILS, _HEAVY_TAILS = 60.0, 7.0
_CLOSE_MATCH, _FAIR_MATCH, _POOR_MATCH = 0.85, 0.5, 0.05


@dataclass(frozen=True)
class Schedule:
    """Each of `chains` keeps `draws`, at least `thin` steps apart."""

    chains: int = 4
    draws: int = 1000
    thin: int = 1


@dataclass(frozen=True)
class Chains:
    draws: Floats
    """(chains, draws, parameters)"""
    diagnostics: Diagnostics
    kernel: Kernel
    acceptance: float
    thin: int


@dataclass(frozen=True)
class _Proposal:
    centre: Floats
    root: Floats
    """(k, k): times its transpose, the scale matrix."""
    df: float

    def scored(
        self, posterior: Posterior, count: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Proposals (count, k) and the log of posterior over proposal density, up to a constant."""
        size = len(self.centre)
        standard = rng.standard_normal((count, size))
        standard *= np.sqrt(self.df / rng.chisquare(self.df, count))[:, None]
        points = self.centre + standard @ self.root.T
        distance = np.einsum("ij,ij->i", standard, standard)
        log_proposal = -(self.df + size) / 2 * np.log1p(distance / self.df)
        return points, posterior.log_density(points) - log_proposal

    def refitted(self, points: Floats, weights: Floats) -> "_Proposal":
        """Moved towards the weighted moments, as far as the weights' effective size supports."""
        effective = 1 / (weights @ weights)
        trust = effective / (effective + 2 * len(self.centre))
        centre = weights @ points
        deviations = points - centre
        scale = trust * (deviations.T * weights) @ deviations
        scale += (1 - trust) * self.root @ self.root.T
        centre = trust * centre + (1 - trust) * self.centre
        return _Proposal(centre, matrix_root(scale), self.df)


def matrix_root(covariance: Floats) -> Floats:
    """The symmetric square root. Unlike Cholesky's, it survives variances of very unequal size."""
    variances, axes = np.linalg.eigh(covariance)
    return np.asarray((axes * np.sqrt(np.maximum(variances, 1e-16 * variances[-1]))) @ axes.T)


def sample(posterior: Posterior, schedule: Schedule, rng: np.random.Generator) -> Chains:
    """The first run that passes the diagnostics. Each run is longer or sturdier than the last."""
    for chains in _runs(posterior, schedule, rng):
        if chains.diagnostics.passed:
            return chains
    raise FitError(
        "sampler_not_converged",
        "The chains did not reach an R-hat of 1.01 and 400 effective draws.",
        "Use the default priors, merge sparse categories, or raise `sampler.draws`.",
    )


def _runs(posterior: Posterior, schedule: Schedule, rng: np.random.Generator) -> Iterator[Chains]:
    proposal, match = _adapt(posterior, rng)
    if match >= _POOR_MATCH:
        thin = max(schedule.thin, 1 if match >= _FAIR_MATCH else int(1.5 / match))
        for factor in (1, 4):
            yield _independence_chains(posterior, proposal, schedule, factor * thin, rng)
    for factor in (1, 4):
        thin = factor * schedule.thin
        draws, acceptance = hamiltonian_chains(
            posterior, proposal.root, schedule.chains, schedule.draws, thin, rng
        )
        yield Chains(draws, diagnose(draws), "hamiltonian", acceptance, thin)


def _adapt(posterior: Posterior, rng: np.random.Generator) -> tuple[_Proposal, float]:
    """A proposal, and how well it matches: the effective share of its importance weights."""
    mode = posterior.mode
    proposal = _Proposal(mode.parameters, matrix_root(mode.covariance), _LIGHT_TAILS)
    _, match = _weigh(proposal.scored(posterior, _FIRST_PILOT, rng)[1])
    if match >= _CLOSE_MATCH:
        return proposal, match

    # In many dimensions a heavy t spends most of its proposals too far in or too far out.
    proposal = _Proposal(proposal.centre, proposal.root, max(_HEAVY_TAILS, len(proposal.centre)))
    pilot = min(_PILOT_PER_PARAMETER * (len(proposal.centre) + 1), 4000)
    for _ in range(_MOST_ADAPTATIONS):
        points, log_weights = proposal.scored(posterior, pilot, rng)
        weights, match = _weigh(log_weights)
        proposal = proposal.refitted(points, weights)
        if match >= _FAIR_MATCH:
            break
    return proposal, match


def _weigh(log_weights: Floats) -> tuple[Floats, float]:
    """Importance weights that sum to 1, and their effective share."""
    log_weights = np.maximum(log_weights, -1e300)
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    return weights, float(1 / (weights @ weights) / len(weights))


def _independence_chains(
    posterior: Posterior,
    proposal: _Proposal,
    schedule: Schedule,
    thin: int,
    rng: np.random.Generator,
) -> Chains:
    draws = np.empty((schedule.chains, schedule.draws, len(proposal.centre)))
    steps, accepted = (_WARM_UP + schedule.draws) * thin, 0
    for chain in draws:
        points, log_weights = proposal.scored(posterior, steps, rng)
        states = _metropolis_hastings(log_weights, rng)
        accepted += int(np.count_nonzero(np.diff(states)))
        chain[:] = points[states[_WARM_UP * thin :: thin]]
    acceptance = accepted / (schedule.chains * (steps - 1))
    return Chains(draws, diagnose(draws), "independence", acceptance, thin)


def _metropolis_hastings(log_weights: Floats, rng: np.random.Generator) -> Ints:
    """The proposal that the chain stands on after each step."""
    bids = log_weights + rng.standard_exponential(len(log_weights))
    states = np.zeros(len(bids), dtype=np.int64)
    moves, current = [], -np.inf
    for step, (bid, log_weight) in enumerate(zip(bids.tolist(), log_weights.tolist(), strict=True)):
        if bid > current:
            current = log_weight
            moves.append(step)
    states[moves] = moves
    return np.maximum.accumulate(states)
