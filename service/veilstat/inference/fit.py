"""A likelihood at its maximum, with the variance of whatever is computed from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilstat.inference.identification import Curvature
from veilstat.inference.likelihood import Likelihood, Penalised, Restricted
from veilstat.inference.refits import Reweightable, refitted_covariance
from veilstat.inference.search import FIRST_ROUND_ALONE, FixedStarts, Search, Starts, find_maximum
from veilstat.numerics.arrays import Floats
from veilstat.numerics.scaling import row_blocks
from veilstat.survey.effects import guarded, informants
from veilstat.survey.variance import Domains

_ENTRIES_AT_A_TIME = 2_000_000


@dataclass(frozen=True)
class Fit:
    """Gradients are (Q, p), a row for each quantity."""

    likelihood: Likelihood
    starts: Starts
    search: Search
    sampled: Domains | None = None
    """Its cells are the likelihood's units. None for a simple random sample."""
    penalty_variance: Floats | float = 0.0
    """(p, p): a penalty counts as further data, whose score has this design variance."""
    information_df: float = np.inf
    """Finite where the information is itself so uncertain that quantiles must be Student's."""

    @property
    def point(self) -> Floats:
        return np.asarray(self.search.maximum.parameters[0])

    @property
    def value(self) -> float:
        return float(self.search.maximum.value[0])

    @property
    def degrees_of_freedom(self) -> float:
        design = np.inf if self.sampled is None else float(self.sampled.degrees_of_freedom[0])
        return min(design, self.information_df)

    @cached_property
    def shrinkage(self) -> Floats:
        """(p,): the step that would undo a penalty's pull, to the first order."""
        if not isinstance(self.likelihood, Penalised):
            return np.zeros(len(self.point))
        return self.curvature.inverse @ self.likelihood.precision @ self.point

    @cached_property
    def curvature(self) -> Curvature:
        return Curvature.at(self.likelihood, self.search.maximum)

    @property
    def is_regular(self) -> bool:
        """Whether no direction is flat."""
        return not self.curvature.flat.size

    @cached_property
    def interval_starts(self) -> Floats:
        return self.starts.for_intervals(self.search, self.is_regular)

    @cached_property
    def scores(self) -> Floats:
        return self.likelihood.scores(self.point)

    @cached_property
    def covariance(self) -> Floats:
        """(p, p): the inverse information, or with a sampling design Binder's (1983) sandwich."""
        if self.sampled is None:
            return self.curvature.inverse
        if self.refitted is not None:
            return self.refitted
        sandwich = self._sandwich(self.sampled)
        if self.sampled.sample.fractions.any():
            sandwich += self._restored_noise(self.sampled)
        return sandwich

    @cached_property
    def refitted(self) -> Floats | None:
        """(p, p): the covariance of refits under replicate weights, where every one can be made."""
        likelihood, replicated = self.likelihood, self.sampled.replicated if self.sampled else None
        if replicated is None or not isinstance(likelihood, Reweightable) or not self.is_regular:
            return None
        people = float(likelihood.counts.sum())
        return refitted_covariance(
            likelihood, replicated, self.point, self.curvature.inverse, people
        )

    def plain_variances(self, gradients: Floats) -> Floats:
        """(Q,): by the delta method, as if the sample were a simple random one."""
        return _forms(gradients, self.curvature.inverse)

    def variances(self, gradients: Floats) -> Floats:
        return _forms(gradients, self.covariance)

    def added_variance(self, gradient: Floats, deviations: Floats) -> float:
        """What a mean of predictions gains, or loses, by the sampling of its predictors.

        `deviations` (units,) are what one person of each unit adds to that mean.
        """
        if self.sampled is None:
            return float(self.likelihood.counts @ deviations**2)
        influences = self.scores @ (self.curvature.inverse @ gradient)
        both = self.sampled.covariance(np.column_stack([deviations, influences]))
        return float(both[0, 0] + 2 * both[0, 1])

    def design_effects(self, gradients: Floats) -> Floats:
        """(Q,): those to make intervals with. A quantity on the boundary has none of its own."""
        if self.sampled is None:
            return np.ones(len(gradients))
        plain, variances = self.plain_variances(gradients), self.variances(gradients)
        counts, kish = self.likelihood.counts, float(self.sampled.kish[0])
        drift = self.curvature.drift(gradients)
        measured = (drift**2 < 1e-6 * plain) & (variances > 1e-6 * plain)
        effects = np.full(len(plain), max(self.mean_design_effect, kish))
        np.divide(variances, plain, out=effects, where=measured)

        expected = np.full(len(plain), kish)
        if self.sampled.sample.fractions.any():
            infinite = _forms(gradients, self._sandwich(self.sampled.with_replacement()))
            expected[measured] *= variances[measured] / infinite[measured]
        # Each person of a large sample informs a quantity about as one of the sample's part does.
        low, step = np.flatnonzero(effects < expected), 1 + len(counts) // 100_000
        for some in row_blocks(len(low), 1 + _ENTRIES_AT_A_TIME * step // len(counts)):
            which = low[some]
            influences = self.scores[::step] @ (self.curvature.inverse @ gradients[which].T)
            people = step * informants(counts[::step], influences) / kish
            effects[which] = guarded(effects[which], expected[which], people)
        return effects

    @cached_property
    def mean_design_effect(self) -> float:
        """Over the directions that are not flat, or else Kish's effect of the weights."""
        regular = len(self.point) - self.curvature.flat.shape[1]
        if self.sampled is None or not regular:
            return 1.0 if self.sampled is None else float(self.sampled.kish[0])
        return float(np.vdot(self.search.maximum.information[0], self.covariance) / regular)

    def restricted(self, contrasts: Floats, neutral: Floats) -> tuple["Fit", Floats]:
        """The fit with contrasts (k, p) held at 0, and the basis (p, p - k) of its parameters.

        It is sought from where a quadratic likelihood would have it, and from a `neutral` point.
        """
        contrasts = contrasts / np.linalg.norm(contrasts, axis=1, keepdims=True)
        basis = np.linalg.svd(contrasts)[2][len(contrasts) :].T
        metric = basis.T @ (self.search.maximum.information[0] + 1e-3 * np.eye(len(basis)))
        points = [np.linalg.solve(metric @ basis, metric @ self.point)]
        if not self.search.is_single:
            points.append(neutral @ basis)
        likelihood, starts = Restricted(self.likelihood, basis), FixedStarts(np.array(points))
        search = find_maximum(likelihood, starts, FIRST_ROUND_ALONE)
        variance = basis.T @ np.dot(self.penalty_variance, basis)
        return Fit(likelihood, starts, search, self.sampled, variance), basis

    def _sandwich(self, sampled: Domains) -> Floats:
        inverse = self.curvature.inverse
        return inverse @ (sampled.covariance(self.scores) + self.penalty_variance) @ inverse

    def _restored_noise(self, sampled: Domains) -> Floats:
        """A census would still have the devices' noise: the variance less that of complete data."""
        squares = sampled.sample.weights**2
        removed = sampled.sample.fractions[sampled.sample.strata] @ squares / squares.sum()
        complete = self.likelihood.complete_information(self.point)
        regular = np.eye(len(complete)) - self.curvature.flat @ self.curvature.flat.T
        census = np.linalg.pinv(regular @ complete @ regular, rtol=1e-10, hermitian=True)
        sizes, axes = np.linalg.eigh(self.curvature.inverse - census)
        return np.asarray(removed * sampled.kish[0] * (axes * sizes.clip(0)) @ axes.T)


def _forms(gradients: Floats, matrix: Floats) -> Floats:
    return np.asarray(np.maximum(np.vecdot(gradients @ matrix, gradients), 0))
