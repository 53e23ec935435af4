"""Estimates with their standard errors and intervals, and differences between domains."""

from dataclasses import dataclass

import numpy as np

from veilstat.numerics.arrays import Bools, Floats, Ints

_ALL_PAIRS_UP_TO = 10


@dataclass(frozen=True)
class Estimates:
    """Arrays (domains, quantities), with NaN where a number does not exist."""

    values: Floats
    errors: Floats
    lower: Floats
    upper: Floats
    correlations: Floats | None = None
    """(references, domains, quantities), where domains may share clusters."""

    def without(self, domains: Bools) -> "Estimates":
        """With NaN for all figures of the marked domains."""
        figures = [self.values, self.errors, self.lower, self.upper]
        values, errors, lower, upper = np.where(domains[:, None], np.nan, figures)
        return Estimates(values, errors, lower, upper, self.correlations)

    def differences(self) -> tuple[Ints, Ints, "Estimates"]:
        """Pairs of a domain and an earlier reference, each (pairs,), and the first less the second.

        The intervals combine the two domains' own, as Newcombe's do, and so keep their asymmetry.
        """
        domains = np.arange(len(self.values))
        second, first = (domains[: references(len(domains)), None] < domains).nonzero()
        correlation = 0.0 if self.correlations is None else self.correlations[second, first]

        def combined(one: Floats, other: Floats) -> Floats:
            a, b = one[first], other[second]
            length: Floats = np.sqrt(np.maximum(a**2 + b**2 - 2 * correlation * a * b, 0))
            return length

        values = self.values[first] - self.values[second]
        below, above = self.values - self.lower, self.upper - self.values
        errors = combined(self.errors, self.errors)
        ends = values - combined(below, above), values + combined(above, below)
        return first, second, Estimates(values, errors, *ends)


def references(domains: int) -> int:
    """How many of the first domains the later ones are compared with."""
    return domains - 1 if domains <= _ALL_PAIRS_UP_TO else 1


def correlations_of(variances: Floats, covariances: Floats) -> Floats:
    """(references, domains, quantities), from covariances of that shape."""
    products = np.sqrt(variances * variances[: len(covariances), None])
    return covariances / np.where(products > 0, products, 1)


def wald(
    values: Floats, variances: Floats, reach: Floats, correlations: Floats | None = None
) -> Estimates:
    """Symmetric intervals, of `reach` (domains,) standard errors to each side."""
    errors = np.sqrt(np.where(np.isnan(values + reach[:, None]), np.nan, variances))
    margin = reach[:, None] * errors
    return Estimates(values, errors, values - margin, values + margin, correlations)
