"""Design effects: a quantity's design variance over that of a simple random sample."""

import numpy as np

from veilstat.numerics.arrays import Floats

_ENOUGH_INFORMANTS = 30


def informants(counts: Floats, influences: Floats) -> Floats:
    """(..., Q): how many people a variance rests on, from influences (..., units, Q).

    It is Satterthwaite's count, (Σ u²)² / Σ u⁴: for a rare answer, about those who gave it.
    """
    squares = np.square(influences)
    squares /= squares.max(axis=-2, keepdims=True) + 1e-300
    second, fourth = np.vecmat(counts, squares), np.vecmat(counts, np.square(squares))
    return np.where(fourth > 0, second**2 / (fourth + 1e-300), 0.0)


def guarded(effects: Floats, expected: Floats | float, people: Floats) -> Floats:
    """Design effects, raised towards the `expected` one while few effective `people` inform them.

    When the few who gave a rare answer happen to have small weights, the estimate and its variance
    are both too low. Intervals from that variance alone cover under 90% of the time.
    """
    doubt = np.maximum(1 - people / _ENOUGH_INFORMANTS, 0)
    return np.asarray(effects + doubt * np.maximum(expected - effects, 0))
