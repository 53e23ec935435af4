"""Means within a list experiment's arms, and the variances of their combinations."""

from dataclasses import dataclass

import numpy as np

from veilstat.inference.estimates import Estimates
from veilstat.inference.tests import two_sided
from veilstat.numerics.arrays import Bools, Floats, Ints
from veilstat.numerics.grouping import distinct_rows
from veilstat.numerics.student import quantile
from veilstat.randomized.lists.answers import ListAnswers
from veilstat.randomized.prevalence.differences import ByDomain, correlations_of
from veilstat.survey.sample import Sample
from veilstat.survey.variance import Domains

Values = Floats | Ints | Bools


@dataclass(frozen=True)
class Mean:
    """A mean in each of D domains, or a combination of means that are uncorrelated."""

    values: Floats
    """(D,), NaN where under two people stand behind it."""
    influences: Floats
    """(cells,): what one person adds."""
    owners: Ints
    """(cells,): the domain."""
    variances: Floats
    """(D,), in a simple random sample."""
    doubts: Floats
    """(D,): the sum of each part's squared variance over its degrees of freedom."""

    def __add__(self, other: "Mean") -> "Mean":
        return Mean(
            self.values + other.values,
            self.influences + other.influences,
            self.owners,
            self.variances + other.variances,
            self.doubts + other.doubts,
        )

    def __sub__(self, other: "Mean") -> "Mean":
        return self + other.times(np.full(len(self.values), -1.0))

    def times(self, factors: Floats) -> "Mean":
        return Mean(
            self.values * factors,
            self.influences * factors[self.owners],
            self.owners,
            self.variances * factors**2,
            self.doubts * factors**4,
        )


@dataclass(frozen=True)
class Welch(ByDomain):
    """Independent domains, which are compared by Welch's (1947) test."""

    degrees_of_freedom: Floats | None = None
    """(domains, 1)"""

    def differences(self, first: Ints, second: Ints, level: float) -> tuple[Estimates, Floats]:
        assert self.degrees_of_freedom is not None
        own = self.estimates
        values, variances = own.values[first] - own.values[second], own.errors**2
        doubts = variances**2 / self.degrees_of_freedom
        errors = np.sqrt(variances[first] + variances[second])
        degrees = errors**4 / (doubts[first] + doubts[second])
        found = Estimates.wald(values, errors, quantile(level, degrees))
        return found, two_sided(values / errors, degrees)


@dataclass(frozen=True)
class Cells:
    """The people of each domain who answered alike."""

    answers: ListAnswers
    """By cell."""
    owners: Ints
    people: Floats
    weights: Floats
    """(cells,), which sum to each domain's people."""
    sampled: Domains | None = None
    design_df: Floats | None = None
    """(D,)"""

    @classmethod
    def of(
        cls,
        answers: ListAnswers,
        domains: Ints | None = None,
        frequencies: Floats | None = None,
        sample: Sample | None = None,
    ) -> "Cells":
        """A row stands for `frequencies` (rows,) people, or else is one person of `sample`.

        `domains` (rows,) are numbered from 0, with -1 for none.
        """
        domains = np.zeros(len(answers.arms), np.intp) if domains is None else domains
        if not (known := domains >= 0).all():
            kept = None if frequencies is None else frequencies[known]
            return cls.of(answers[known], domains[known], kept, sample and sample[known])
        cells, rows = answers.distinct(domains)
        owners, people = domains[rows], np.bincount(cells, frequencies).astype(float)
        if sample is None:
            return cls(answers[rows], owners, people, people)
        # Nearly all of the variance is that of the random split, which a census would have too.
        sizes = np.bincount(domains).astype(float)
        sampled = Domains(sample.with_replacement(), cells, owners, sizes)
        degrees = sampled.degrees_of_freedom
        if sample.clusters is not None:
            # Where whole clusters were assigned, the arm with the fewest limits what is known.
            held = distinct_rows([domains, answers.is_long * 1, sample.clusters], len(cells))[1]
            by_arm = np.bincount(2 * domains[held] + answers.is_long[held], None, 2 * len(degrees))
            degrees = np.minimum(degrees, 2 * by_arm.reshape(-1, 2).min(axis=1) - 2).clip(0)
        return cls(answers[rows], owners, people, sampled.counts, sampled, degrees)

    @property
    def sizes(self) -> Floats:
        return self.total(self.people)

    def total(self, values: Floats) -> Floats:
        """(D,), of values (cells,)."""
        return np.bincount(self.owners, values).astype(float)

    def mean(self, values: Values, among: Bools | bool = True, *, ddof: int = 1) -> Mean:
        """Of values (cells,). The people's variance has their number less `ddof` for a divisor."""
        people, weights = self.total(self.people * among), self.weights * among
        people[people < 2] = np.nan
        totals = np.where(np.isnan(people), np.nan, self.total(weights))
        means = self.total(weights * values) / totals
        influences = (values - means[self.owners]) * among / totals[self.owners]
        variances = self.total(weights * influences**2) * people / (people - ddof)
        return Mean(means, influences, self.owners, variances, variances**2 / (people - 1))

    def difference(
        self, values: Values, among: Bools | bool = True, *, arm: int = 1, less: int = 0
    ) -> Mean:
        """The mean in one arm less that in another."""
        arms = self.answers.arms
        return self.mean(values, (arms == arm) & among) - self.mean(values, (arms == less) & among)

    def errors(self, mean: Mean, first: int = 0) -> tuple[Floats, Floats, Floats | None]:
        """Standard errors and degrees of freedom (D,), and correlations with the `first` domains.

        Answers that do not vary give no error: one of 0 would claim a certainty.
        """
        varies = mean.variances > 1e-20
        if self.sampled is None or self.design_df is None:
            variances = np.where(varies, mean.variances, np.nan)
            return np.sqrt(variances), variances**2 / (mean.doubts + 1e-300), None
        found = self.sampled.covariances(np.nan_to_num(mean.influences)[:, None], first)
        variances = np.where(varies & (found[0][:, 0] > 1e-20), found[0][:, 0], np.nan)
        return np.sqrt(variances), self.design_df, correlations_of(*found)

    def by_domain(self, mean: Mean, level: float, first: int = 0) -> ByDomain:
        """With Welch's intervals, or Student's on the design's degrees of freedom."""
        errors, degrees, correlations = self.errors(mean, first)
        estimates = Estimates.wald(mean.values, errors, quantile(level, degrees))[:, None]
        if correlations is None:
            return Welch(estimates, degrees_of_freedom=degrees[:, None])
        return ByDomain(estimates, correlations)
