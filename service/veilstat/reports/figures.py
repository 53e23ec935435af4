"""What a figure shows, in the data's own units. `drawing` works out where each part goes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from veilstat_schemas.base import Estimate

Mark = Literal["line", "trace", "dots", "bars", "band", "rule", "upright"]
Point = tuple[float | None, ...]

MOST_INTERVALS = 40
MOST_PANELS = 24


@dataclass(frozen=True)
class Axis:
    label: str = ""
    percent: bool = False
    log: bool = False
    covers: Sequence[float] = ()
    """Values that it reaches whatever the data are."""
    ticks: Mapping[float, str] = field(default_factory=dict)
    """In place of round numbers."""
    whole: bool = False
    """Whether only whole numbers make sense."""


@dataclass(frozen=True)
class Layer:
    """Points are (x, y), for `bars` (left, right, height) and for a `band` (x, lower, upper).

    A `rule` runs across the panel at each (y,), and an `upright` at each (x,). A point that holds
    a null is left out.
    """

    mark: Mark
    points: Sequence[Point]
    series: int | None = 0
    """Its place in the figure's legend, which gives its colour. None is a grey guide."""


@dataclass(frozen=True)
class Plot:
    x: Axis
    y: Axis
    layers: Sequence[Layer]
    title: str = ""


@dataclass(frozen=True)
class Interval:
    estimate: float | None
    lower: float | None = None
    upper: float | None = None
    ridge: tuple[float, float] | None = None
    """Values that all fit equally well. They are drawn as a bar, in place of the estimate."""

    @classmethod
    def of(cls, found: Estimate, ridge: tuple[float, float] | None = None) -> "Interval":
        return cls(found.estimate, found.lower, found.upper, ridge)


@dataclass(frozen=True)
class Forest:
    """A row for each label, with an interval or None for each series of the legend."""

    x: Axis
    rows: Sequence[tuple[str, Sequence[Interval | None]]]
    references: Sequence[float] = ()
    title: str = ""


@dataclass(frozen=True)
class Figure:
    caption: str
    panels: Sequence[Plot | Forest]
    legend: Sequence[str] = ()
    across: Literal[1, 2, 3] = 1
    """How many panels stand side by side, where there is room."""

    @property
    def is_shown(self) -> bool:
        return any(each.rows if isinstance(each, Forest) else each.layers for each in self.panels)


def forest_of(
    estimates: Iterable[Estimate], x: Axis, *references: float, title: str = ""
) -> Forest:
    return Forest(x, [(each.name, [Interval.of(each)]) for each in estimates], references, title)
