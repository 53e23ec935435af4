"""From the values on an axis to its ticks, and to each value's place along it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from veilstat.reports.figures import Axis

_MARGIN = 0.04
_LARGEST = 1e300
_SUFFIXES = {1e9: "bn", 1e6: "m", 1e3: "k"}


@dataclass(frozen=True)
class Scale:
    axis: Axis
    low: float
    high: float
    """The ends, as logarithms on a log axis."""

    def place(self, value: float) -> float:
        """From 0 to 100. Zero on a log axis is at its start."""
        if self.axis.log:
            value = math.log10(value) if value > 0 else self.low
        return round(min(max(100 * ((value - self.low) / (self.high - self.low)), 0), 100), 2)

    def ticks(self, most: int) -> list[tuple[float, str]]:
        """Places with their labels."""
        if self.axis.ticks:
            return [(self.place(value), label) for value, label in self.axis.ticks.items()]
        if self.axis.log and self.high - self.low > 0.8:
            values = _log_ticks(self.low, self.high, most)
        else:
            ends = (10**self.low, 10**self.high) if self.axis.log else (self.low, self.high)
            values = _round_ticks(*ends, most, 1 if self.axis.whole else 0)
        largest = max(map(abs, values), default=0)
        return [(self.place(value), self._label(value, largest)) for value in values]

    def _label(self, value: float, largest: float) -> str:
        suffix, size = "", abs(value) if self.axis.log else largest
        if self.axis.percent:
            value, suffix = 100 * value, "%"
        elif value and 1e4 <= size < 1e12:
            unit = next(unit for unit in _SUFFIXES if unit <= size)
            value, suffix = value / unit, _SUFFIXES[unit]
        return f"{value:z,.6g}".replace("-", "−") + suffix


def scale_of(axis: Axis, values: Iterable[float | None]) -> Scale:
    known = [v for v in (*values, *axis.covers) if v is not None and abs(v) < _LARGEST]
    if axis.log:
        known = [math.log10(value) for value in known if value > 0]
    low, high = min(known, default=0), max(known, default=1)
    if high - low <= 1e-9 * max(abs(high), 1e-3):
        spread = 0.1 * abs(high) or 0.1
        low, high = low - spread * (low != 0), high + spread
    margin = _MARGIN * (high - low)
    # Bars and shares stand on the axis.
    return Scale(axis, low if low == 0 and not axis.log else low - margin, high + margin)


def _round_ticks(low: float, high: float, most: int, least_step: float) -> list[float]:
    unit = 10.0 ** math.floor(math.log10((high - low) / most))
    for factor in (1, 2, 2.5, 5, 10, 20):
        step = max(factor * unit, least_step)
        multiples = range(math.ceil(low / step), math.floor(high / step) + 1)
        if len(multiples) <= most and not (least_step and step % 1):
            break
    return [multiple * step for multiple in multiples]


def _log_ticks(low: float, high: float, most: int) -> list[float]:
    powers = range(math.floor(low), math.floor(high) + 1)
    for factors in ((1, 2, 5), (1, 3), (1,)):
        values = [f * 10.0**p for p in powers for f in factors if low <= p + math.log10(f) <= high]
        if len(values) <= most:
            return values
    return values[:: math.ceil(len(values) / most)]
