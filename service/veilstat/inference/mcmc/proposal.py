"""The proposal of the independence sampler, fitted by adaptive importance sampling.

It is a multivariate t, in a defensive mixture with copies that are stretched along one parameter.
A sparse level's coefficient has one long tail, which the t alone would visit too seldom.
"""

from dataclasses import dataclass, replace

import numpy as np

from veilstat.inference.mcmc.target import Target
from veilstat.numerics.arrays import Floats

FAIR_EFFICIENCY = 0.5
_GOOD_EFFICIENCY, _HIGH_EFFICIENCY = 0.75, 0.85
_FIRST_PILOT, _PILOT_PER_PARAMETER, _LARGEST_PILOT = 200, 200, 4000
_MOST_ADAPTATIONS = 6
_GRADIENT_PAIRS = 64
_LONGEST_SHIFT = 3.0
# The t's degrees of freedom: nearly normal where the mode tells all, heavier where it does not.
_LIGHT_TAILS, _HEAVY_TAILS = 60.0, 10.0
_STRETCH = 3.0
_PROBE = 4.0
_LARGEST_STRETCHED_SHARE, _ALL_STRETCHED_SHARE = 0.2, 0.4


@dataclass(frozen=True)
class Proposal:
    centre: Floats
    root: Floats
    """(k, k): times its transpose, the scale matrix."""
    df: float
    stretched: Floats
    """(k,): the share of proposals that is stretched along each parameter."""

    def scored(
        self, posterior: Target, count: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Proposals (count, k) and the log of posterior over proposal density, up to a constant."""
        size, long = len(self.centre), self.stretched > 0
        standard = rng.standard_normal((count, size))
        standard *= np.sqrt(self.df / rng.chisquare(self.df, count))[:, None]
        # The plain t is the component whose axis is 0.
        axes = np.vstack([np.zeros(size), _axes(self.root)[long]])
        shares = np.append(1 - self.stretched.sum(), self.stretched[long])
        own = axes[rng.choice(len(axes), count, p=shares)]
        standard += (_STRETCH - 1) * np.einsum("ij,ij->i", own, standard)[:, None] * own

        distance = self.df + np.einsum("ij,ij->i", standard, standard)
        shortened = 1 - (1 - _STRETCH**-2) * (axes @ standard.T) ** 2 / distance
        power = -(self.df + size) / 2
        shares[1:] /= _STRETCH
        log_proposal = power * np.log(distance) + np.log(shares @ shortened**power)
        points = self.centre + standard @ self.root.T
        return points, posterior.log_density(points) - log_proposal

    def recentred(self, posterior: Target, rng: np.random.Generator) -> "Proposal":
        """Moved to where the gradient is 0 on average, which a skewed posterior's mode is not."""
        steps = rng.standard_normal((_GRADIENT_PAIRS, len(self.centre))) @ self.root.T
        points = self.centre + np.vstack([steps, -steps])
        with np.errstate(all="ignore"):
            shift = posterior.gradients(points).mean(axis=0) @ self.root
        # A mean that a few wild gradients make up says nothing.
        if not np.abs(shift).max() < _LONGEST_SHIFT:
            return self
        return replace(self, centre=self.centre + self.root @ shift)

    def refitted(self, points: Floats, weights: Floats) -> "Proposal":
        """Moved towards the weighted moments, as far as the weights' effective size supports."""
        effective = 1 / (weights @ weights)
        trust = effective / (effective + 2 * len(self.centre))
        centre = weights @ points
        deviations = points - centre
        scale = trust * (deviations.T * weights) @ deviations
        scale += (1 - trust) * self.root @ self.root.T
        centre = trust * centre + (1 - trust) * self.centre
        return replace(self, centre=centre, root=matrix_root(scale))


def matrix_root(covariance: Floats) -> Floats:
    """The symmetric square root. Unlike Cholesky's, it survives variances of very unequal size."""
    variances, axes = np.linalg.eigh(covariance)
    return np.asarray((axes * np.sqrt(np.maximum(variances, 1e-16 * variances[-1]))) @ axes.T)


def fit_proposal(posterior: Target, rng: np.random.Generator) -> tuple[Proposal, float]:
    """A proposal, and its efficiency: its importance weights' effective size over their number."""
    centre, root = posterior.mode.parameters, matrix_root(posterior.mode.covariance)
    proposal = Proposal(centre, root, _LIGHT_TAILS, _stretched_shares(posterior, centre, root))
    _, efficiency = _weigh(proposal.scored(posterior, _FIRST_PILOT, rng)[1])
    if efficiency >= _HIGH_EFFICIENCY:
        return proposal, efficiency

    # In many dimensions a heavy t spends most of its proposals too far in or too far out.
    proposal = replace(proposal, df=max(_HEAVY_TAILS, len(centre))).recentred(posterior, rng)
    _, efficiency = _weigh(proposal.scored(posterior, 2 * _FIRST_PILOT, rng)[1])
    if efficiency >= _GOOD_EFFICIENCY:
        return proposal, efficiency

    pilot = min(_PILOT_PER_PARAMETER * (len(centre) + 1), _LARGEST_PILOT)
    for _ in range(_MOST_ADAPTATIONS):
        points, log_weights = proposal.scored(posterior, pilot, rng)
        weights, efficiency = _weigh(log_weights)
        proposal = proposal.refitted(points, weights)
        if efficiency >= FAIR_EFFICIENCY:
            break
    return proposal, efficiency


def _axes(root: Floats) -> Floats:
    """(k, k): for each parameter, the direction on the standard scale in which it grows fastest."""
    return np.asarray(root / np.linalg.norm(root, axis=1, keepdims=True))


def _stretched_shares(posterior: Target, centre: Floats, root: Floats) -> Floats:
    """More for a parameter the less the posterior has fallen, four standard deviations out."""
    steps = _PROBE * _axes(root) @ root.T
    values = posterior.log_density(np.vstack([centre, centre + steps, centre - steps]))
    fallen = (values[0] - values[1:].reshape(2, -1).max(axis=0)) / (_PROBE**2 / 2)
    shares = np.clip(0.9 - fallen, 0, 0.5) * 2 * _LARGEST_STRETCHED_SHARE
    return np.asarray(shares / max(1, shares.sum() / _ALL_STRETCHED_SHARE))


def _weigh(log_weights: Floats) -> tuple[Floats, float]:
    """Importance weights that sum to 1, and their effective share."""
    log_weights = np.maximum(log_weights, -1e300)
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    return weights, float(1 / (weights @ weights) / len(weights))
