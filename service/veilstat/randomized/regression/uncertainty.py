"""The covariance at a maximum, and the directions in which the likelihood is flat there."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri, stdtr

from veilstat.numerics.arrays import Bools, Floats
from veilstat.numerics.newton import Maximum
from veilstat.numerics.scaling import row_blocks
from veilstat.numerics.student import quantile
from veilstat.randomized.regression.likelihood import Likelihood
from veilstat.randomized.regression.problem import Problem
from veilstat.survey.sample import Sample

# With less information than this, a linear predictor's standard error is over 10.
_WEAK = 1e-2
_FLAT = 1e-5
_PROBE_DROP = 0.005
_FEW = 30


@dataclass(frozen=True)
class Uncertainty:
    """Gradients are (quantities, p), in the working parameters."""

    flat: Floats
    """(p, flat directions), orthonormal: the data does not say where the maximum lies in them."""
    inverse: Floats
    """(p, p): the inverse of the information, in the other directions."""
    sample: Sample | None
    scores: Floats | None
    """(people, p), with a sampling design."""

    @classmethod
    def at(cls, likelihood: Likelihood, top: Maximum, problem: Problem) -> "Uncertainty":
        curvature, axes = np.linalg.eigh(top.information[0])
        if curvature[0] < _WEAK:
            # On a ridge, what is left of the gradient passes for curvature. One step removes it.
            firm = axes[:, curvature > _WEAK]
            step = top.gradient @ firm / curvature[curvature > _WEAK] @ firm.T
            information = likelihood(top.parameters + step, np.arange(1))[2][0]
            curvature, axes = np.linalg.eigh(information)
        # Where one person of many is separated, the optimiser's tolerance leaves this much.
        flat = curvature < max(_FLAT, 2e-8 * likelihood.people)
        if flat.any():
            flat[flat] = ~_quadratic(likelihood, top, curvature[flat], axes[:, flat])
        inverse = axes / np.where(flat, np.inf, curvature) @ axes.T
        if problem.sample is None:
            return cls(axes[:, flat], inverse, None, None)
        scores = likelihood.scores(top.parameters[0])
        scores = scores if problem.pattern is None else scores[problem.pattern]
        return cls(axes[:, flat], inverse, problem.sample, scores)

    @cached_property
    def covariance(self) -> Floats:
        """(p, p): the inverse information, or with a sampling design the sandwich."""
        if self.sample is None or self.scores is None:
            return self.inverse
        return self.inverse @ self.sample.covariance(self.scores) @ self.inverse

    def standard_errors(self, gradients: Floats) -> Floats:
        return np.sqrt(np.maximum(_forms(gradients, self.covariance), 0))

    def standard_error_of_mean(self, gradient: Floats, deviations: Floats) -> float:
        """Of a sample mean of predictions, which also varies with the predictors that were drawn.

        `deviations` (people,) are what each adds to that mean, before weighting. They sum to 0.
        """
        if self.sample is None or self.scores is None:
            return math.sqrt(abs(gradient @ self.inverse @ gradient) + deviations @ deviations)
        influence = self.scores @ (self.inverse @ gradient) + deviations
        return float(np.sqrt(self.sample.covariance(influence[:, None])[0, 0]))

    def free(self, gradients: Floats) -> Bools:
        """Which quantities change in a flat direction, and so have no estimate."""
        if not self.flat.size:
            return np.zeros(len(gradients), bool)
        drift = ((gradients @ self.flat) ** 2).sum(axis=1)
        return np.asarray(drift > 1e-6 * np.abs(_forms(gradients, self.inverse)))

    def design_effects(self, gradients: Floats) -> Floats:
        """The variance over the model's own, where one below Kish's needs enough evidence.

        When the few who inform a quantity happen to have small weights, its estimate and its
        variance are both off. Intervals from that variance alone cover under 90% of the time.
        """
        effects = self._estimated_effects(gradients)
        if self.scores is not None and (low := effects < self._kish).any():
            influences = self.inverse @ gradients[low].T
            influences /= np.abs(influences).max(axis=0) + 1e-300
            moments = np.zeros((2, low.sum()))
            for rows in row_blocks(len(self.scores)):
                squares = (self.scores[rows] @ influences) ** 2
                moments += squares.sum(axis=0), (squares**2).sum(axis=0)
            informants = moments[0] ** 2 / (moments[1] + 1e-300) / self._kish
            effects[low] += np.maximum(1 - informants / _FEW, 0) * (self._kish - effects[low])
        return effects

    def understated(self, gradients: Floats) -> Bools:
        """Whether each standard error rests on a design effect that is too low to believe."""
        return self.design_effects(gradients) > 1.2 * self._estimated_effects(gradients)

    def _estimated_effects(self, gradients: Floats) -> Floats:
        """A quantity that has none gets the mean of the parameters'."""
        if self.sample is None:
            return np.ones(len(gradients))
        own = _forms(gradients, self.inverse)
        usable = ~self.free(gradients) & (own > 1e-200)
        effects = np.full(len(gradients), self.mean_design_effect)
        np.divide(_forms(gradients, self.covariance), own, out=effects, where=usable)
        return effects.clip(1e-6)

    @cached_property
    def _kish(self) -> float:
        return 1.0 if self.sample is None else float(np.mean(self.sample.weights**2))

    @cached_property
    def mean_design_effect(self) -> float:
        """With no regular direction to take it from, Kish's effect of the weights."""
        regular = len(self.inverse) - self.flat.shape[1]
        if self.sample is None or not regular:
            return self._kish
        return float(np.trace(np.linalg.pinv(self.inverse) @ self.covariance) / regular)

    def quantile(self, level: float) -> float:
        """Of the normal distribution, or with a sampling design of Student's."""
        if self.sample is None:
            return float(ndtri(0.5 + level / 2))
        return float(quantile(level, self.sample.degrees_of_freedom))

    def p_values(self, estimates: Floats, standard_errors: Floats) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            below = -np.abs(estimates / standard_errors)
        tail = ndtr(below) if self.sample is None else stdtr(self.sample.degrees_of_freedom, below)
        return np.asarray(2 * tail)


def _forms(gradients: Floats, matrix: Floats) -> Floats:
    return np.asarray(np.vecdot(gradients @ matrix, gradients))


def _quadratic(likelihood: Likelihood, top: Maximum, curvature: Floats, axes: Floats) -> Bools:
    """Whether the likelihood falls on both sides of each axis as its curvature promises.

    Little information may only mean an awkward scale, as when one outlier dwarfs a predictor.
    """
    steps = axes.T * np.sqrt(2 * _PROBE_DROP / np.maximum(curvature, 1e-20))[:, None]
    lengths = np.array([-1, -0.25, 0.25, 1])[:, None]
    points = top.parameters[0] + np.vstack([length * steps for length in lengths])
    drops = top.value[0] - likelihood.values(points).reshape(len(lengths), -1)
    kept = drops / (_PROBE_DROP * lengths**2)
    return np.asarray(((kept > 0.5) & (kept < 2)).all(axis=0) & (curvature > 0))
