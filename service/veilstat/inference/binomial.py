"""Intervals for a probability where the χ² approximation to the likelihood ratio is poor."""

import numpy as np
from scipy.special import betainc, betaincinv

from veilstat.numerics.arrays import Floats
from veilstat.numerics.profile import critical_value

_FEW_ANSWERS = 15
_HALVINGS = 30


def clopper_pearson(hits: Floats, misses: Floats, level: float) -> tuple[Floats, Floats]:
    """Clopper and Pearson's (1934) ends. With effective counts, Korn and Graubard's (1998)."""
    tail = (1 - level) / 2
    lower = np.where(hits > 0, betaincinv(hits, misses + 1, tail), 0)
    return lower, np.where(misses > 0, betaincinv(hits + 1, misses, 1 - tail), 1)


def mid_p(hits: Floats, misses: Floats, level: float) -> tuple[Floats, Floats]:
    """Lancaster's (1961) ends, whose tails count the observed outcome half. NaN at a count of 0."""
    tail, a, b = (1 - level) / 2, np.array([hits, misses]), np.array([misses, hits])
    low, high = betaincinv(a, b + 1, tail), betaincinv(a + 1, b, tail)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        is_past = betainc(a, b + 1, middle) + betainc(a + 1, b, middle) > 2 * tail
        low, high = np.where(is_past, low, middle), np.where(is_past, middle, high)
    ends = np.where((a > 0) & (b > 0), (low + high) / 2, np.nan)
    return ends[0], 1 - ends[1]


def allowed_deviance(level: float, rarest: Floats | float) -> Floats:
    """χ²'s critical value, or more where the `rarest` answer behind a share has a count near 0.

    The addition gives Clopper and Pearson's interval at a count of 0, and one close to it above.
    """
    usual = critical_value(level)
    addition = (-2 * np.log((1 - level) / 2) - usual) / (1 + rarest)
    return np.asarray(usual + np.where(rarest < _FEW_ANSWERS, addition, 0))


def wilson(shares: Floats, variances: Floats, people: Floats, critical: float) -> Floats:
    """(2, Q): Wilson's (1927) score interval, widened by the noise of the design and the model.

    The variance at any other share s is taken to be `variances` + (s(1 - s) - ŝ(1 - ŝ)) / people.
    """
    noise = np.maximum(variances - shares * (1 - shares) / people, 0)
    pull = critical / people
    centre = (shares + pull / 2) / (1 + pull)
    reach = np.sqrt(np.maximum(centre**2 - (shares**2 - critical * noise) / (1 + pull), 0))
    return np.clip([centre - reach, centre + reach], 0, 1)
