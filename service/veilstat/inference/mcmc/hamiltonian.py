"""Hamiltonian Monte Carlo (Neal, 2011), for posteriors that no t proposal matches."""

import numpy as np

from veilstat.inference.mcmc.target import Target
from veilstat.numerics.arrays import Floats

_WARM_UP_WINDOWS = (50, 100, 200, 150)
_TARGET_ACCEPTANCE = 0.85
_MOST_LEAPFROG_STEPS = 48


def hamiltonian_chains(
    posterior: Target, root: Floats, chains: int, draws: int, thin: int, rng: np.random.Generator
) -> tuple[Floats, float]:
    """Draws (chains, draws, k) and the acceptance rate. `root` (k, k) is a guess at the spread.

    The chains move in step, so one gradient call serves them all.
    """
    size = len(root)
    state = posterior.mode.parameters + 0.5 * rng.standard_normal((chains, size)) @ root.T
    state[np.isinf(posterior.log_density(state))] = posterior.mode.parameters
    step = size**-0.25
    for length in _WARM_UP_WINDOWS:
        visited, tried = np.empty((length, chains, size)), np.empty(length)
        for iteration in range(length):
            state, acceptance = _transition(posterior, state, root, step, rng)
            step *= np.exp((acceptance - _TARGET_ACCEPTANCE) * 2 / (iteration + 4) ** 0.6)
            visited[iteration], tried[iteration] = state, step
        step = float(np.quantile(tried[length // 4 :], 0.25))
        # The last window only tunes the step, to the spread that the others settled on.
        if length != _WARM_UP_WINDOWS[-1]:
            root = _adapted_metric(root, visited[length // 4 :].reshape(-1, size))

    kept, accepted = np.empty((chains, draws, size)), 0.0
    for iteration in range(draws * thin):
        state, acceptance = _transition(posterior, state, root, step, rng)
        kept[:, iteration // thin] = state
        accepted += acceptance
    return kept, accepted / (draws * thin)


def _adapted_metric(root: Floats, visited: Floats) -> Floats:
    """`root`, corrected by the covariance of `visited` (draws, k) as far as their number allows."""
    size = len(root)
    seen = np.atleast_2d(np.cov(np.linalg.solve(root, visited.T)))
    trust = len(visited) / (len(visited) + 10 * size)
    blended = trust * seen + (1 - trust) * np.diag(np.diag(seen) + 1e-3)
    return np.asarray(root @ np.linalg.cholesky(blended))


def _transition(
    posterior: Target, state: Floats, root: Floats, step: float, rng: np.random.Generator
) -> tuple[Floats, float]:
    """One trajectory from each row of `state`, and the mean chance of accepting its end."""
    # A fixed length resonates with some scale, and a fixed step never enters a narrow corner.
    leapfrog_steps = int(np.clip(np.ceil(rng.uniform(1.0, 2.5) / step), 1, _MOST_LEAPFROG_STEPS))
    steps = step * rng.uniform(0.5, 1.2, (len(state), 1))
    momentum = rng.standard_normal(state.shape)
    before = posterior.log_density(state) - 0.5 * (momentum**2).sum(axis=1)
    with np.errstate(all="ignore"):
        position, gradient = state, posterior.gradients(state) @ root
        for _ in range(leapfrog_steps):
            momentum += 0.5 * steps * gradient
            position = position + steps * (momentum @ root.T)
            gradient = posterior.gradients(position) @ root
            momentum += 0.5 * steps * gradient
        after = posterior.log_density(position) - 0.5 * (momentum**2).sum(axis=1)
        chance = np.nan_to_num(np.exp(np.minimum(after - before, 0)))
    moved = rng.random(len(state)) < chance
    return np.where(moved[:, None], position, state), float(chance.mean())
