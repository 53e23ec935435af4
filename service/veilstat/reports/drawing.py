"""A figure's geometry, for templates/figures.html and for `svg`.

Places are percentages of a panel, so a panel takes any width while its text keeps its size.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from veilstat.reports.figures import (
    MOST_INTERVALS,
    MOST_PANELS,
    Figure,
    Forest,
    Interval,
    Layer,
    Mark,
    Plot,
)
from veilstat.reports.scales import Scale, scale_of

Ticks = list[tuple[float, str]]

_COORDINATES: dict[Mark, str] = {"bars": "xxy", "band": "xyy", "rule": "y", "upright": "x"}
_COLOURS = 6
_SERIES_GAP = 9
# More characters than this along an axis would run together on a phone.
_LEVEL_CHARACTERS = 36


@dataclass(frozen=True)
class Shape:
    mark: Mark
    colour: str
    points: list[tuple[float, ...]]
    floor: float
    """Where bars stand."""

    @property
    def dots(self) -> list[tuple[float, ...]]:
        return self.points if self.mark == "dots" else []

    def path(self, width: float = 100, height: float = 100) -> str:
        """In a panel of this size. Dots have none."""
        sizes = [width if name == "x" else height for name in _COORDINATES.get(self.mark, "xy")]
        points = [
            tuple(round(at * size / 100, 2) for at, size in zip(point, sizes, strict=True))
            for point in self.points
        ]
        floor = self.floor * height / 100
        match self.mark:
            case "dots":
                return ""
            case "bars":
                return "".join(f"M{x:g} {floor:g}V{y:g}H{end:g}V{floor:g}Z" for x, end, y in points)
            case "rule":
                return "".join(f"M0 {y:g}H{width:g}" for (y,) in points)
            case "upright":
                return "".join(f"M{x:g} 0V{height:g}" for (x,) in points)
            case "band":
                points = [*((x, y) for x, y, _ in points), *((x, y) for x, _, y in points[::-1])]
        return "M" + " ".join(f"{x:g},{y:g}" for x, y in points) if points else ""


@dataclass(frozen=True)
class DrawnPlot:
    plot: Plot
    x_ticks: Ticks
    y_ticks: Ticks
    shapes: list[Shape]
    turned: bool
    """Whether the labels of x are written upwards."""


@dataclass(frozen=True)
class Whisker:
    """An `Interval` in places. An end that does not exist runs to the edge, dotted."""

    colour: str
    offset: float
    """From the middle of its row, in pixels."""
    estimate: float | None
    lines: list[tuple[str, float, float]]


@dataclass(frozen=True)
class DrawnForest:
    forest: Forest
    x_ticks: Ticks
    references: list[float]
    rows: list[tuple[str, list[Whisker]]]
    series: int


@dataclass(frozen=True)
class Drawing:
    caption: str
    legend: list[tuple[str, Mark, str]]
    """Labels, each with its mark and colour."""
    panels: list[DrawnPlot | DrawnForest]
    across: int


def draw(figure: Figure) -> Drawing:
    panels = figure.panels[:MOST_PANELS]
    across = min(figure.across, max(len(panels), 2))
    caption = figure.caption
    if len(panels) < len(figure.panels):
        caption += f" The first {len(panels)} of {len(figure.panels):,} panels are shown."
    if any(isinstance(each, Forest) and len(each.rows) > MOST_INTERVALS for each in panels):
        caption += f" The first {MOST_INTERVALS} rows are shown."
    plots = [each for each in panels if isinstance(each, Plot)]
    turned = any(sum(len(t) + 1 for t in p.x.ticks.values()) > _LEVEL_CHARACTERS for p in plots)
    layers = [layer for each in plots for layer in each.layers]
    marks = {layer.series: layer.mark for layer in reversed(layers) if layer.mark != "band"}
    return Drawing(
        caption,
        [(label, marks.get(n, "dots"), _colour(n)) for n, label in enumerate(figure.legend)],
        [_plot(p, across, turned) if isinstance(p, Plot) else _forest(p, across) for p in panels],
        across,
    )


def _colour(series: int | None) -> str:
    return "guide" if series is None else f"s{series % _COLOURS}"


def _plot(plot: Plot, across: int, turned: bool) -> DrawnPlot:
    scales = {
        name: scale_of(axis, _values(plot.layers, name))
        for name, axis in (("x", plot.x), ("y", plot.y))
    }
    most = 4 if across == 3 else 6
    return DrawnPlot(
        plot,
        scales["x"].ticks(most),
        [(round(100 - at, 2), label) for at, label in scales["y"].ticks(most)],
        [_shape(layer, scales) for layer in plot.layers],
        turned,
    )


def _values(layers: Sequence[Layer], axis: str) -> Iterator[float | None]:
    for layer in layers:
        places = [n for n, name in enumerate(_COORDINATES.get(layer.mark, "xy")) if name == axis]
        yield from (point[n] for point in layer.points if None not in point for n in places)


def _shape(layer: Layer, scales: dict[str, Scale]) -> Shape:
    names = _COORDINATES.get(layer.mark, "xy")
    points = [
        tuple(
            round(100 - scales[name].place(value), 2) if name == "y" else scales[name].place(value)
            for name, value in zip(names, point, strict=True)
            if value is not None
        )
        for point in layer.points
        if None not in point
    ]
    return Shape(layer.mark, _colour(layer.series), points, 100 - scales["y"].place(0))


def _forest(forest: Forest, across: int) -> DrawnForest:
    rows = forest.rows[:MOST_INTERVALS]
    intervals = [each for _, row in rows for each in row if each]
    values = [v for i in intervals for v in (i.estimate, i.lower, i.upper, *(i.ridge or ()))]
    scale = scale_of(replace(forest.x, covers=[*forest.x.covers, *forest.references]), values)
    series = max((len(row) for _, row in rows), default=1)
    return DrawnForest(
        forest,
        scale.ticks(6 - across),
        [scale.place(value) for value in forest.references],
        [
            (label, [_whisker(each, n, series, scale) for n, each in enumerate(row) if each])
            for label, row in rows
        ],
        series,
    )


def _whisker(interval: Interval, series: int, among: int, scale: Scale) -> Whisker:
    colour, offset = _colour(series), _SERIES_GAP * (series - (among - 1) / 2)
    lower, centre, upper = (
        None if value is None else scale.place(value)
        for value in (interval.lower, interval.estimate, interval.upper)
    )
    known, lines = [place for place in (lower, centre, upper) if place is not None], []
    if lower is not None or upper is not None:
        lines = [("interval", known[0], known[-1])]
        lines += [("open", known[0], 0.0)] * (lower is None)
        lines += [("open", known[-1], 100.0)] * (upper is None)
    if interval.ridge:
        ridge = ("ridge", scale.place(interval.ridge[0]), scale.place(interval.ridge[1]))
        return Whisker(colour, offset, None, [*lines, ridge])
    return Whisker(colour, offset, centre, lines)
