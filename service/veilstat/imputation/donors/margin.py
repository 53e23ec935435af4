"""The distribution of each row's value: a class, then one of its donors in proportion to weight."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from veilstat.imputation.donors.logit import Singles
from veilstat.imputation.family import Values
from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.grouping import totals_by

_MOST_DISTINCT_CLASSES = 20
_FLOOR_SHARE = 0.075
_ROUNDING = 1e-6
# Single precision keeps four digits of a spread that is this much smaller than the values.
_LARGEST_SINGLE = 1e3
# The largest whole number that Stata stores, near enough.
LARGEST_WHOLE = 2_000_000_000


@dataclass(frozen=True)
class Support:
    """The distinct values of the donors, in rising order, and the classes that they fall in."""

    values: Values
    """(values,), in the narrowest type that holds them."""
    classes: Ints
    """(values,)"""
    places: Ints
    """(donors,): each donor's value among `values`."""

    @classmethod
    def of(cls, values: Floats) -> "Support":
        """Past 20 distinct values, classes are cut at the deciles and at tenths of the range."""
        distinct, places = np.unique(values, return_inverse=True)
        cuts = distinct
        if len(distinct) > _MOST_DISTINCT_CLASSES:
            tenths = np.arange(10) / 10
            cuts = np.union1d(np.quantile(values, tenths), distinct[0] + tenths * np.ptp(distinct))
        classes = np.unique(np.searchsorted(cuts, distinct), return_inverse=True)[1]
        return cls(distinct.astype(narrowest_type(distinct)), classes, places)

    @cached_property
    def starts(self) -> Ints:
        """(classes + 1,): each class's first place among `values`, and then their number."""
        return np.searchsorted(self.classes, np.arange(self.classes[-1] + 2))

    def scores(self, weights: Floats) -> Floats:
        """(classes, 3): the mean, the midrank, and being above the lowest class, with range 1.

        Where few are in the lowest class, the last is the squared distance from the median rank.
        """
        classes = self.classes[self.places]
        sizes = np.bincount(classes, weights) / weights.sum()
        means = np.bincount(classes, weights * self.values[self.places]) / weights.sum() / sizes
        ranks = sizes.cumsum() - sizes / 2
        has_floor = len(sizes) <= 2 or sizes[0] > _FLOOR_SHARE
        shape = np.arange(len(sizes)) > 0 if has_floor else (ranks - 0.5) ** 2
        scores = np.column_stack([means, ranks, shape])
        scores -= np.average(scores, axis=0, weights=sizes)
        return scores / np.ptp(scores, axis=0) if len(sizes) > 1 else scores[:, :0]

    def shares(self, weights: Floats) -> Floats:
        """(fits, values): each value's share of its class, under `weights` (fits, donors)."""
        totals = totals_by(weights.T, self.places, len(self.values), np.ones(len(self.places))).T
        return np.asarray(totals / self.by_class(totals)[:, self.classes])

    def by_class(self, terms: Floats) -> Floats:
        """(fits, values) summed to (fits, classes)."""
        return np.add.reduceat(terms, self.starts[:-1], axis=1)


def narrowest_type(values: Values) -> np.dtype[np.number]:
    """The smallest type in which to keep millions of draws of these values."""
    low, high = values.min(), values.max()
    largest = max(-float(low), float(high))
    if largest <= LARGEST_WHOLE and (values == np.round(values)).all():
        return np.min_scalar_type(int(high) if low >= 0 else -int(largest) - 1)
    is_single = 1e-30 < largest < min(_LARGEST_SINGLE * values.std(), 1e30)
    return np.dtype(np.float32 if is_single else np.float64)


@dataclass(frozen=True)
class DonorMargin:
    """Each of the fits serves the same number of successive copies."""

    support: Support
    chances: Singles
    """(fits, classes, rows)"""
    shares: Floats
    """(fits, values), as `Support.shares` gives them."""
    copies: int

    @property
    def family(self) -> Literal["donors"]:
        return "donors"

    @property
    def shape(self) -> tuple[int, int]:
        return self.copies, self.chances.shape[2]

    @cached_property
    def mean(self) -> Floats:
        return self._expected(self.support.values.astype(float))

    @cached_property
    def variance(self) -> Floats:
        # About a central value, so that large values do not cancel.
        centre = float(self.support.values[len(self.support.values) // 2])
        squares = self._expected((self.support.values.astype(float) - centre) ** 2)
        return np.maximum(squares - (self.mean - centre) ** 2, 0)

    def draw(self, rng: np.random.Generator) -> Values:
        return self._inverse(rng.random(self.shape, np.float32))

    def quantile(self, tails: Floats) -> Values:
        return self._inverse(np.broadcast_to(1 - tails, self.shape).astype(np.float32))

    def tails(self, values: Values) -> tuple[Floats, Floats]:
        """A value that no donor has counts as the next one up, or else as the highest."""
        support, (fits, _, rows) = self.support, self.chances.shape
        is_single = support.values.dtype == np.float32
        places = np.searchsorted(support.values, values.astype(np.float32 if is_single else float))
        places = np.broadcast_to(np.minimum(places, len(support.values) - 1), self.shape)
        places, fit = places.reshape(fits, -1, rows), np.arange(fits)[:, None, None]
        classes = support.classes[places]
        chance = np.take_along_axis(self.chances, classes, axis=1)
        within = self.shares.cumsum(axis=1)[fit, places] - classes
        above = 1 - np.take_along_axis(self._below, classes, axis=1) - chance * within
        at_least = above + chance * self.shares[fit, places]
        return above.reshape(self.shape), at_least.reshape(self.shape)

    def _expected(self, terms: Floats) -> Floats:
        """Of a function of the value, given as (values,)."""
        by_class = self.support.by_class(self.shares * terms)
        by_row = (by_class[:, None] @ self.chances)[:, 0] / self.chances.sum(axis=1, dtype=float)
        return np.repeat(by_row, self.copies // len(by_row), axis=0)

    @cached_property
    def _below(self) -> Singles:
        """(fits, classes, rows): the probability of a lower class."""
        below = np.zeros_like(self.chances)
        for each in range(1, below.shape[1]):
            np.add(below[:, each - 1], self.chances[:, each - 1], out=below[:, each])
        return below

    def _inverse(self, uniforms: Singles) -> Values:
        """The inverse of the distribution function, at `uniforms` (copies, rows)."""
        (fits, count, rows), starts = self.chances.shape, self.support.starts
        uniforms = uniforms.reshape(fits, -1, rows)
        classes = np.zeros(uniforms.shape, np.uint8)
        for each in range(1, count):
            classes += (uniforms > self._below[:, each, None]).view(np.uint8)
        own = classes.astype(np.intp)
        values = self.support.values[starts[:-1]].take(own)
        mixed = np.flatnonzero((np.diff(starts) > 1).take(own))
        if len(mixed):
            own += count * np.arange(fits)[:, None, None]
            slots, cells = own.take(mixed), (own * rows + np.arange(rows)).take(mixed)
            fraction = (uniforms.take(mixed) - self._below.take(cells)) / self.chances.take(cells)
            # Shares add up to 1 in each class, so their running sum reaches slot + fraction.
            keys = slots + np.clip(fraction, _ROUNDING, 1 - _ROUNDING)
            places = np.searchsorted(self.shares.ravel().cumsum(), keys)
            values.ravel()[mixed] = self.support.values.take(places, mode="wrap")
        return values.reshape(self.shape)
