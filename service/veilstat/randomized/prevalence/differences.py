"""Estimates in several domains, and the differences between them."""

from dataclasses import dataclass

import numpy as np

from veilstat.inference.estimates import Estimates
from veilstat.inference.tests import Test, chi_squared, two_sided, wald_test
from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.student import quantile

_ALL_PAIRS_UP_TO = 10


@dataclass(frozen=True)
class ByDomain:
    estimates: Estimates
    """(domains, quantities)"""
    correlations: Floats | None = None
    """(references, domains, quantities), where domains may share clusters."""
    share_ends: Floats | None = None
    """(2, domains, quantities): of shares, the ends that comparisons take for the intervals'."""

    def differences(self, first: Ints, second: Ints, level: float) -> tuple[Estimates, Floats]:
        """The first less the second (pairs, quantities), and the p-values of no difference.

        The intervals combine the two domains' own, as Newcombe's (1998) do. The test takes its
        error from the arm that points to 0, so it agrees with the interval and exists at 0 and 1.
        """
        own, normal = self.estimates, quantile(level, np.inf)
        correlation = 0.0 if self.correlations is None else self.correlations[second, first]

        def combined(one: Floats, other: Floats) -> Floats:
            a, b = one[first], other[second]
            return np.asarray(np.sqrt(np.maximum(a**2 + b**2 - 2 * correlation * a * b, 0)))

        values = own.values[first] - own.values[second]
        (below, above), (whole_below, whole_above) = self._arms(), self._whole_arms(level)
        down, up = combined(below, above), combined(above, below)
        reach = np.where(values > 0, down, up)
        whole = np.where(
            values > 0, combined(whole_below, whole_above), combined(whole_above, whole_below)
        )
        reach = np.where(np.abs(values) > reach, reach, np.maximum(reach, whole))
        with np.errstate(all="ignore"):
            p_values = np.where(values == 0, 1.0, two_sided(values / reach * normal, np.inf))
        errors = own.errors
        if self.share_ends is not None:
            errors = np.where(np.isin(own.values, (0, 1)), (below + above) / normal, errors)
        return Estimates(values, combined(errors, errors), values - down, values + up), p_values

    def homogeneity(self, domains: Ints, quantity: int, level: float, design_df: float) -> Test:
        """That a quantity is the same in those of the `domains` where it has an interval.

        It is Cochran's (1954) Q with each error taken from the arm that points to the common
        value, so for two independent domains it is the test of their difference.
        """
        arms = self._whole_arms(level)[:, domains, quantity] / quantile(level, design_df)
        known = np.isfinite(arms).all(axis=0)
        domains, (below, above) = domains[known], arms[:, known]
        values, df = self.estimates.values[domains, quantity], max(len(domains) - 1, 0)
        if not 1 <= df <= design_df:
            return Test(np.nan, df, np.nan)
        if not np.ptp(values):
            return Test(0.0, df, 1.0)
        # Row k holds the errors if the common value lies just above the kth smallest estimate.
        cuts = np.unique(values)
        errors = np.where(values > cuts[:-1, None], below, above)
        weights = np.maximum(errors, 1e-12 * np.ptp(values)) ** -2.0
        common = np.clip(weights @ values / weights.sum(axis=1), cuts[:-1], cuts[1:])
        statistics = (weights * (values - common[:, None]) ** 2).sum(axis=1)
        if self.correlations is None and errors.any():
            return chi_squared(float(statistics.min()), df)
        if self.correlations is None or domains.max() >= len(self.correlations):
            return Test(np.nan, df, np.nan)
        correlations = self.correlations[domains[:, None], domains, quantity]
        np.fill_diagonal(correlations, 1)
        chosen, contrasts = errors[statistics.argmin()], np.diff(np.eye(df + 1), axis=0)
        covariance = contrasts @ (correlations * np.outer(chosen, chosen)) @ contrasts.T
        if not np.isfinite(covariance).all() or np.linalg.matrix_rank(covariance) < df:
            return Test(np.nan, df, np.nan)
        return wald_test(contrasts @ values, covariance, design_df)

    def _arms(self) -> Floats:
        """(2, domains, quantities): how far the ends lie below and above the estimates."""
        own = self.estimates
        lower, upper = (own.lower, own.upper) if self.share_ends is None else self.share_ends
        return np.array([own.values - lower, upper - own.values])

    def _whole_arms(self, level: float) -> Floats:
        """An arm that 0 or 1 has cut short would make a noisy estimate near there pass for sure."""
        arms = self._arms()
        if self.share_ends is None:
            return arms
        is_cut = np.array([self.share_ends[0] <= 0, self.share_ends[1] >= 1])
        return np.where(
            is_cut, np.fmax(arms, quantile(level, np.inf) * self.estimates.errors), arms
        )


def references(domains: int) -> int:
    """How many of the first domains the later ones are compared with, unless one is chosen."""
    return domains - 1 if domains <= _ALL_PAIRS_UP_TO else 1


def correlations_of(variances: Floats, covariances: Floats) -> Floats:
    """(references, domains, quantities), from covariances of that shape."""
    products = np.sqrt(variances * variances[: len(covariances), None])
    return covariances / np.where(products > 0, products, 1)
