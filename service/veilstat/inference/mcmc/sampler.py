"""The independence Metropolis-Hastings sampler (Tierney, 1994), for a nearly normal posterior.

Proposals come from one distribution, whatever the chain's state, so all of them are scored in a few
matrix products before Metropolis-Hastings picks among them. Where no such proposal matches the
posterior, Hamiltonian Monte Carlo takes over.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from veilstat.errors import FitError
from veilstat.inference.mcmc.diagnostics import Diagnostics, diagnose
from veilstat.inference.mcmc.hamiltonian import hamiltonian_chains
from veilstat.inference.mcmc.proposal import FAIR_EFFICIENCY, Proposal, fit_proposal
from veilstat.inference.mcmc.target import Target
from veilstat.numerics.arrays import Floats, Ints

Kernel = Literal["independence", "hamiltonian"]

_WARM_UP = 25
_POOR_EFFICIENCY = 0.05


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


def sample(posterior: Target, schedule: Schedule, rng: np.random.Generator) -> Chains:
    """The first run that passes the diagnostics. Each run is longer or sturdier than the last."""
    for chains in _runs(posterior, schedule, rng):
        if chains.diagnostics.passed:
            return chains
    raise FitError(
        "sampler_not_converged",
        "The chains did not reach an R-hat of 1.01 and 400 effective draws.",
        "Use the default priors, merge sparse categories, or raise `sampler.draws`.",
    )


def _runs(posterior: Target, schedule: Schedule, rng: np.random.Generator) -> Iterator[Chains]:
    proposal, efficiency = fit_proposal(posterior, rng)
    if efficiency >= _POOR_EFFICIENCY:
        thin = max(schedule.thin, 1 if efficiency >= FAIR_EFFICIENCY else int(1.5 / efficiency))
        for factor in (1, 4):
            yield _independence_chains(posterior, proposal, schedule, factor * thin, rng)
    for factor in (1, 4):
        thin = factor * schedule.thin
        draws, acceptance = hamiltonian_chains(
            posterior, proposal.root, schedule.chains, schedule.draws, thin, rng
        )
        yield Chains(draws, diagnose(draws), "hamiltonian", acceptance, thin)


def _independence_chains(
    posterior: Target,
    proposal: Proposal,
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
    thresholds = log_weights + rng.standard_exponential(len(log_weights))
    states = np.zeros(len(thresholds), dtype=np.int64)
    moves, current = [], -np.inf
    pairs = zip(thresholds.tolist(), log_weights.tolist(), strict=True)
    for step, (threshold, log_weight) in enumerate(pairs):
        if threshold > current:
            current = log_weight
            moves.append(step)
    states[moves] = moves
    return np.maximum.accumulate(states)
