"""Estimates with their standard errors and intervals, and differences between domains."""

from dataclasses import dataclass

import numpy as np

from veilstat.numerics.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Estimates:
    """Arrays (domains, quantities), with NaN where a number does not exist."""

    values: Floats
    errors: Floats
    lower: Floats
    upper: Floats
    covariances: Floats | None = None
    """(quantities, domains, domains), where domains may share clusters."""

    def without(self, domains: Bools) -> "Estimates":
        """With NaN for all figures of the marked domains."""
        figures = [self.values, self.errors, self.lower, self.upper]
        values, errors, lower, upper = np.where(domains[:, None], np.nan, figures)
        return Estimates(values, errors, lower, upper, self.covariances)

    def differences(self, first: Ints, second: Ints) -> "Estimates":
        """Domains `first` less domains `second`, each (pairs,).

        The intervals combine the two domains' own, as Newcombe's do, and so keep their asymmetry.
        """
        correlation: Floats | float = 0.0
        if self.covariances is not None:
            spread = np.sqrt(np.diagonal(self.covariances, axis1=1, axis2=2).clip(0)).T
            product = spread[first] * spread[second]
            correlation = self.covariances[:, first, second].T / np.where(product > 0, product, 1)

        def combined(one: Floats, other: Floats) -> Floats:
            a, b = one[first], other[second]
            length: Floats = np.sqrt(np.maximum(a**2 + b**2 - 2 * correlation * a * b, 0))
            return length

        values = self.values[first] - self.values[second]
        below, above = self.values - self.lower, self.upper - self.values
        errors = combined(self.errors, self.errors)
        return Estimates(
            values, errors, values - combined(below, above), values + combined(above, below)
        )


def variances_of(covariances: Floats) -> Floats:
    """(domains, quantities), from (quantities, domains, domains)."""
    return np.diagonal(covariances, axis1=1, axis2=2).T.clip(0)


def wald(
    values: Floats, variances: Floats, reach: Floats, covariances: Floats | None = None
) -> Estimates:
    """Symmetric intervals, of `reach` (domains,) standard errors to each side."""
    errors = np.sqrt(np.where(np.isnan(values + reach[:, None]), np.nan, variances))
    margin = reach[:, None] * errors
    return Estimates(values, errors, values - margin, values + margin, covariances)
