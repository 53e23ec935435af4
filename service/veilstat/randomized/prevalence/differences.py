"""Estimates in several domains, and the differences between them."""

from dataclasses import dataclass

import numpy as np

from veilstat.inference.estimates import Estimates
from veilstat.inference.tests import two_sided
from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.student import quantile

_ALL_PAIRS_UP_TO = 10


@dataclass(frozen=True)
class ByDomain:
    estimates: Estimates
    """(domains, quantities)"""
    correlations: Floats | None = None
    """(references, domains, quantities), where domains may share clusters."""

    def pairs(self) -> tuple[Ints, Ints]:
        """Each domain (pairs,) with each earlier one that is a reference."""
        domains = np.arange(len(self.estimates.values))
        second, first = (domains[: references(len(domains)), None] < domains).nonzero()
        return first, second

    def differences(self, first: Ints, second: Ints, level: float) -> tuple[Estimates, Floats]:
        """The first less the second (pairs, quantities), and the p-values of no difference.

        The intervals combine the two domains' own, as Newcombe's (1998) do. The test takes its
        error from the arm that points to 0, so it agrees with the interval and exists at 0 and 1.
        """
        own = self.estimates
        correlation = 0.0 if self.correlations is None else self.correlations[second, first]

        def combined(one: Floats, other: Floats) -> Floats:
            a, b = one[first], other[second]
            return np.asarray(np.sqrt(np.maximum(a**2 + b**2 - 2 * correlation * a * b, 0)))

        values = own.values[first] - own.values[second]
        below, above = own.values - own.lower, own.upper - own.values
        down, up = combined(below, above), combined(above, below)
        with np.errstate(all="ignore"):
            statistics = values / np.where(values > 0, down, up) * quantile(level, np.inf)
        p_values = np.where(values == 0, 1.0, two_sided(statistics, np.inf))
        return Estimates(
            values, combined(own.errors, own.errors), values - down, values + up
        ), p_values


def references(domains: int) -> int:
    """How many of the first domains the later ones are compared with."""
    return domains - 1 if domains <= _ALL_PAIRS_UP_TO else 1


def correlations_of(variances: Floats, covariances: Floats) -> Floats:
    """(references, domains, quantities), from covariances of that shape."""
    products = np.sqrt(variances * variances[: len(covariances), None])
    return covariances / np.where(products > 0, products, 1)
