"""Estimates with their standard errors and intervals."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from veilstat.numerics.arrays import Floats


@dataclass(frozen=True)
class Estimates:
    """Arrays of one shape. NaN is a number that does not exist, and ±inf an end that is open."""

    values: Floats
    errors: Floats
    lower: Floats
    upper: Floats

    @classmethod
    def wald(cls, values: Floats, errors: Floats, quantile: Floats | float) -> "Estimates":
        errors = np.where(np.isfinite(values + quantile), errors, np.nan)
        return Estimates(values, errors, values - quantile * errors, values + quantile * errors)

    def __getitem__(self, which: Any) -> Self:
        return type(self)(*(getattr(self, field.name)[which] for field in fields(self)))

    def transformed(
        self, function: Callable[[Floats], Floats], derivative: Callable[[Floats], Floats]
    ) -> Self:
        """Of a rising function of the quantities, with errors by the delta method."""
        with np.errstate(all="ignore"):
            return replace(
                self,
                values=function(self.values),
                errors=self.errors * derivative(self.values),
                lower=function(self.lower),
                upper=function(self.upper),
            )

    def clipped(self) -> Self:
        """Within [0, 1], where an estimate on the edge has no standard error.

        An interval that lies wholly outside has no ends: 0 to 0 would pass for certainty.
        """
        values, is_outside = self.values.clip(0, 1), (self.upper <= 0) | (self.lower >= 1)
        return replace(
            self,
            values=values,
            errors=np.where((values > 0) & (values < 1), self.errors, np.nan),
            lower=np.where(is_outside, np.nan, self.lower.clip(0, 1)),
            upper=np.where(is_outside, np.nan, self.upper.clip(0, 1)),
        )

    def overwrite(self, which: Any, others: "Estimates") -> None:
        """Put the figures of `others` in place of some of these."""
        self.values[which], self.errors[which] = others.values, others.errors
        self.lower[which], self.upper[which] = others.lower, others.upper
