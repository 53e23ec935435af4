"""The power of a test of a prevalence, by one of three methods."""

import math
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy.special import bdtrik, betainc, betaincinv, btdtrib, ndtr, ndtri

from veilstat.numerics.arrays import Floats
from veilstat.randomized.planning.survey import RAREST, Survey

_GRID = 64
_REFINEMENTS = 5
_LARGEST_COUNT = 2**40
_MOST_TEETH = 200


@dataclass(frozen=True)
class Hypothesis:
    """A known prevalence, or with `two_groups` another group's."""

    baseline: float
    two_groups: bool
    tail: float
    """The chance, under the hypothesis, of rejecting it in the direction of the truth."""
    by_intervals: bool
    """Whether the test is that of the analysis's own intervals, or else the textbook's."""


@dataclass(frozen=True)
class Study(ABC):
    survey: Survey
    null: Hypothesis
    exact: ClassVar[bool] = True

    @property
    @abstractmethod
    def method(self) -> str: ...

    @abstractmethod
    def power(self, prevalence: Floats, size: Floats | float) -> Floats:
        """The chance of rejecting in the direction of the truth. The arguments broadcast.

        All prevalences lie on one side of the baseline.
        """

    @abstractmethod
    def size(self, prevalence: float, power: float) -> float:
        """The least n from which on there is this power, or NaN if evasion hides the effect."""

    def detectable(self, size: float, power: float) -> float:
        """The lowest prevalence above the baseline with this power, or NaN if there is none."""
        return lowest_detectable(lambda at: self.power(at, size), self.null.baseline, power)


def lowest_detectable(power_at: Callable[[Floats], Floats], baseline: float, power: float) -> float:
    low, high = baseline, 1.0
    for _ in range(_REFINEMENTS):
        grid = np.linspace(low, high, _GRID + 1)
        enough = np.flatnonzero(power_at(grid[1:]) >= power - 1e-9)
        if not len(enough):
            return np.nan
        low, high = grid[enough[0]], grid[enough[0] + 1]
    return float(high)


def study_of(survey: Survey, null: Hypothesis) -> Study:
    if not null.two_groups:
        at_baseline, other = survey.answers(np.array([null.baseline, 0.5]), evasion=False)
        if (telling := (at_baseline < RAREST) & (other >= RAREST)).any():
            return _Refuting(survey, null, survey.share_of(telling))
        if null.by_intervals and (high := survey.counted) is not None:
            return _Binomial(
                survey, null, survey.share_of(high), survey.share_of(high, evasion=False)
            )
    return _Normal(survey, null)


@dataclass(frozen=True)
class _Refuting(Study):
    """Some answers refute the baseline, as a direct yes does 0, so the first of them rejects it."""

    telling: tuple[float, float]
    """Their chance at a prevalence of 0, and its slope."""

    @property
    def method(self) -> str:
        return "the exact chance of an answer that the baseline rules out"

    def _hazard(self, prevalence: Floats | float) -> Floats:
        """Minus the log of the chance that one more respondent gives no telling answer."""
        chance = np.clip(self.telling[0] + self.telling[1] * prevalence, 0, 1 - RAREST)
        return np.asarray(-np.log1p(-chance) / self.survey.design_effect)

    def power(self, prevalence: Floats, size: Floats | float) -> Floats:
        return -np.expm1(-size * self._hazard(prevalence))

    def size(self, prevalence: float, power: float) -> float:
        hazard = max(float(self._hazard(prevalence)), 1e-100)
        return max(2.0, float(np.ceil(-np.log1p(-power) / hazard - 1e-9)))


@dataclass(frozen=True)
class _Binomial(Study):
    """The estimate rests on one count, and the test is that of Clopper and Pearson's interval."""

    actual: tuple[float, float]
    """The chance of being counted at a prevalence of 0, and its slope."""
    assumed: tuple[float, float]
    """The same if nobody evades, as the analysis takes it."""

    @property
    def method(self) -> str:
        return "the exact chance that the Clopper-Pearson interval excludes the baseline"

    def _chances(self, prevalence: Floats) -> tuple[float, float, Floats]:
        """Of the answers that speak for the truth: at the baseline, at most, and at the truth."""
        start, slope = self.assumed
        null, actual = (
            start + slope * self.null.baseline,
            self.actual[0] + self.actual[1] * prevalence,
        )
        if prevalence.min() < self.null.baseline:
            return 1 - null, 1 - start, (1 - actual).clip(0, 1)
        return null, start + slope, actual.clip(0, 1)

    def _critical(self, size: Floats | float, null: float, most: float) -> Floats:
        """The least count that rejects, of an effective `size`."""
        count = np.floor(bdtrik(1 - self.null.tail, size, null)) + 1
        count += _at_least(count, size, null) >= self.null.tail
        if null < most < 1 and (beyond := count >= size * most).any():
            # At the edge of the design's range the interval is joined with the likelihood ratio's.
            hit, miss = math.log(most / null), math.log((1 - most) / (1 - null))
            by_ratio = np.floor((ndtri(self.null.tail) ** 2 / 2 - size * miss) / (hit - miss)) + 1
            count = np.maximum(count, by_ratio * beyond)
        return np.asarray(count)

    def power(self, prevalence: Floats, size: Floats | float) -> Floats:
        null, most, actual = self._chances(prevalence)
        effective = size / self.survey.design_effect
        return _at_least(self._critical(effective, null, most), effective, actual)

    def size(self, prevalence: float, power: float) -> float:
        null, edge, (actual,) = self._chances(np.array([prevalence]))
        if not actual - null > 1e-12:
            return np.nan

        if actual > edge:
            # Evasion takes the count out of the design's range, where the likelihood ratio decides.
            at, every = np.array([prevalence]), range(_LARGEST_COUNT)
            return bisect_left(every, True, 2, key=lambda size: self.power(at, size)[0] >= power)

        def size_at(count: int, chance: float, rate: float) -> float:
            """Where `count` or more have this chance."""
            misses = btdtrib(count, chance, min(rate, 1 - 1e-15)) if count else 1
            return float(count - 1 + misses) * self.survey.design_effect

        def sizes(count: int) -> tuple[float, float]:
            """The size past which this count is the critical one, and where it has the power."""
            return size_at(count - 1, self.null.tail, null), size_at(count, power, actual)

        # Power falls each time that the critical count rises, like the teeth of a saw.
        most = 1
        while most < _LARGEST_COUNT and np.less(*sizes(most)):
            most *= 4
        safe = bisect_left(
            range(most), True, most // 4, key=lambda x: x > 0 and not np.less(*sizes(x))
        )
        for count in range(safe, max(safe - _MOST_TEETH, 0), -1):
            begins, reaches = sizes(count)
            if math.ceil(reaches - 1e-9) > math.floor(begins) + 1:
                break
        return max(2.0, math.ceil(reaches - 1e-9))

    def detectable(self, size: float, power: float) -> float:
        effective = size / self.survey.design_effect
        count = self._critical(effective, *self._chances(np.ones(1))[:2])
        if self.actual[1] <= 0 or count >= effective + 1:
            return np.nan
        needed = betaincinv(count, effective - count + 1, power)
        found = max(float(needed - self.actual[0]) / self.actual[1], self.null.baseline + 1e-9)
        return found if found <= 1 else np.nan


def _at_least(count: Floats, size: Floats | float, chance: Floats | float) -> Floats:
    """The binomial's upper tail, at a size that need not be whole."""
    return np.asarray(
        betainc(count, np.maximum(size - count + 1, 1e-300), chance) * (count < size + 1)
    )


@dataclass(frozen=True)
class _Normal(Study):
    exact: ClassVar[bool] = False

    @property
    def method(self) -> str:
        if self.null.by_intervals:
            return "normal approximation to the chance that the interval excludes the baseline"
        return "normal approximation, with the cut-off from the variance at the baseline"

    @cached_property
    def _baseline(self) -> tuple[float, float]:
        """The estimate's mean, and n times its variance."""
        null = self.null
        # A comparison group evades too, but a known prevalence is tested as if nobody did.
        mean, variance = self.survey.estimator(np.array([null.baseline]), evasion=null.two_groups)
        return float(mean[0]) if null.two_groups else null.baseline, float(variance[0])

    def _margins(self, prevalence: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The effect that is seen, and for n = 1 its error, cut-off and continuity correction."""
        survey, null, (null_mean, null_variance) = self.survey, self.null, self._baseline
        mean, variance = survey.estimator(prevalence)
        change, groups = prevalence - null.baseline, 1 + null.two_groups
        effect = (mean - null_mean) * np.where(change < 0, -1, 1)
        error = np.sqrt(np.maximum(variance + null.two_groups * null_variance, 1e-30))
        # Two intervals meet halfway. A likelihood ratio has the variance a third of the way out.
        way = (1 / 2 if null.two_groups else 1 / 3) * null.by_intervals
        tested = null_variance + way * (variance - null_variance)
        tested += way * (1 - way) * change**2 * survey.design_effect
        # How far one more respondent moves the estimate, where the intervals allow for half of one.
        step = np.zeros(len(prevalence))
        if null.by_intervals and survey.counted is not None:
            step += survey.design_effect / survey.share_of(survey.counted, evasion=False)[1]
        elif null.by_intervals and survey.has_proof:
            at = null.baseline + way * change
            step += tested / np.maximum(at * (1 - at), RAREST)
        return effect, error, -ndtri(null.tail) * np.sqrt(tested * groups), step * groups / 2

    def power(self, prevalence: Floats, size: Floats | float) -> Floats:
        (effect, error, cut_off, continuity), root = self._margins(prevalence), np.sqrt(size)
        return np.asarray(ndtr((effect * root - continuity / root - cut_off) / error))

    def size(self, prevalence: float, power: float) -> float:
        (effect,), (error,), (cut_off,), (continuity,) = self._margins(np.array([prevalence]))
        if not effect > 1e-12:
            return np.nan
        half = (cut_off + ndtri(power) * error) / (2 * effect)
        return max(2.0, float(np.ceil((half + (half**2 + continuity / effect) ** 0.5) ** 2)))
