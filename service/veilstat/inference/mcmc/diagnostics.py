"""Rank-normalised split R-hat and effective sizes (Vehtari and others, 2021).

arviz-stats has these too, but importing it takes longer than a whole imputation. The tests hold
this module to its values.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from veilstat.numerics.arrays import Floats

LARGEST_RHAT = 1.01
SMALLEST_EFFECTIVE_SIZE = 400


@dataclass(frozen=True)
class Diagnostics:
    """Each is (parameters,)."""

    rhat: Floats
    bulk_size: Floats
    tail_size: Floats

    @property
    def passed(self) -> bool:
        sizes = np.minimum(self.bulk_size, self.tail_size)
        return bool(np.all(self.rhat <= LARGEST_RHAT) and np.all(sizes >= SMALLEST_EFFECTIVE_SIZE))


def diagnose(draws: Floats) -> Diagnostics:
    """Of `draws` (chains, draws, parameters). Chains that never move give NaN, which fails."""
    half = draws.shape[1] // 2
    split = np.concatenate([draws[:, :half], draws[:, -half:]]).transpose(2, 0, 1).copy()
    scores, ordered = _normal_scores(split)
    last = ordered.shape[1] - 1
    low, below, above, high = (
        ordered[:, position, None, None]
        for position in (int(0.05 * last), last // 2, (last + 1) // 2, int(0.95 * last))
    )
    folded, _ = _normal_scores(np.abs(split - (below + above) / 2))
    with np.errstate(divide="ignore", invalid="ignore"):
        tails = (_effective_size((split <= edge).astype(float)) for edge in (low, high))
        return Diagnostics(
            np.maximum(_rhat(scores), _rhat(folded)), _effective_size(scores), np.minimum(*tails)
        )


def autocorrelations(draws: Floats, lags: int) -> Floats:
    """(chains, draws, parameters) to (parameters, lags + 1), from lag 0, averaged over chains."""
    covariances = _autocovariances(draws.transpose(2, 0, 1))[:, : lags + 1]
    return covariances / covariances[:, :1]


def _normal_scores(chains: Floats) -> tuple[Floats, Floats]:
    """The normal quantile of each draw's rank, and the draws in order (parameters, all draws)."""
    pooled = chains.reshape(len(chains), -1)
    size = pooled.shape[1]
    order = (pooled.argsort(axis=1) + size * np.arange(len(pooled))[:, None]).ravel()
    ordered = pooled.ravel()[order]
    # A rejected move repeats a draw, and repeats share their mean rank.
    fresh = np.append(True, ordered[1:] != ordered[:-1])
    fresh[::size] = True
    starts = np.flatnonzero(fresh)
    lengths = np.diff(starts, append=len(ordered))
    scores = np.empty(len(ordered))
    scores[order] = _half_rank_scores(size).take(2 * (starts % size) + lengths).repeat(lengths)
    return scores.reshape(chains.shape), ordered.reshape(pooled.shape)


@lru_cache(maxsize=1)
def _half_rank_scores(size: int) -> Floats:
    """Of the ranks 0.5, 1, 1.5 and so on."""
    return np.asarray(ndtri((np.arange(1, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4)))


def _rhat(chains: Floats) -> Floats:
    length = chains.shape[2]
    within = chains.var(axis=2, ddof=1).mean(axis=1)
    between = chains.mean(axis=2).var(axis=1, ddof=1)
    return np.asarray(np.sqrt((length - 1) / length + between / within))


def _autocovariances(chains: Floats) -> Floats:
    """(parameters, chains, draws) to (parameters, lags), averaged over the chains."""
    length = chains.shape[2]
    padded = 1 << (2 * length - 1).bit_length()
    spectrum = np.fft.rfft(chains - chains.mean(axis=2, keepdims=True), padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    return np.asarray(np.fft.irfft(power, padded)[:, :length] / length)


def _effective_size(chains: Floats) -> Floats:
    """By Geyer's initial monotone sequence."""
    _, count, length = chains.shape
    covariances = _autocovariances(chains)
    within = covariances[:, :1] * length / (length - 1)
    variance = covariances[:, :1] + chains.mean(axis=2).var(axis=1, ddof=1, keepdims=True)
    correlations = 1 - (within - covariances) / variance
    correlations[:, 0] = 1
    pairs = correlations[:, : length - 1 : 2] + correlations[:, 1::2]
    time = 2 * np.minimum.accumulate(np.maximum(pairs, 0), axis=1).sum(axis=1) - 1
    return np.asarray(count * length / np.maximum(time, 1 / np.log10(count * length)))
