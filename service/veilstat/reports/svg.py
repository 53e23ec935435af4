"""A figure as an SVG file for a paper: black and grey on white, with its legend and labels.

It has only plain shapes, text and presentation attributes, which word processors and drawing
programs all read. The caption is the file's description, since a journal sets its own.
"""

import re
import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, tostring

from veilstat.reports.drawing import Drawing, DrawnForest, DrawnPlot, Shape, Ticks, Whisker
from veilstat.reports.figures import Mark
from veilstat.reports.labels import Abbreviations
from veilstat.reports.wording import NULL, printable

# A journal's two columns are 180 mm wide, where this text is 9 points high.
_MILLIMETRES = 180
_WIDTH = 680
_FONT = 12
_LINE = 15
_MARGIN = 10
_GUTTER = 24
_PLOT_HEIGHTS = {1: 260, 2: 190, 3: 110}
_KEY_WIDTH = 34
_MANY_DOTS = 40
_FAINT = "#ddd"
_NOT_IN_XML = re.compile("[\ufffe\uffff]")

_CIRCLE = "m-3.3 0a3.3 3.3 0 1 0 6.6 0a3.3 3.3 0 1 0 -6.6 0z"
_SQUARE = "m-3 -3h6v6h-6z"
_TRIANGLE = "m0 -4l3.8 6.6h-7.6z"


@dataclass(frozen=True)
class _Pen:
    ink: str
    dashes: str
    marker: str
    inside: str
    """Of the marker."""
    shade: float
    """The opacity of bars."""


_PENS = {
    "s0": _Pen("#000", "none", _CIRCLE, "#000", 0.3),
    "s1": _Pen("#000", "7 3", _CIRCLE, "#fff", 0.08),
    "s2": _Pen("#666", "2 2.5", _SQUARE, "#666", 0.8),
    "s3": _Pen("#000", "9 3 2 3", _TRIANGLE, "#000", 0.7),
    "s4": _Pen("#888", "none", _SQUARE, "#fff", 0.3),
    "s5": _Pen("#888", "12 4", _TRIANGLE, "#fff", 0),
    "guide": _Pen("#777", "4 3", _CIRCLE, "#777", 0.2),
}
# Dashes are lost in a chain's jagged trace.
_TRACE_INKS = dict(
    zip(_PENS, ["#000", "#aaa", "#555", "#ccc", "#333", "#888", "#777"], strict=True)
)


def to_svg(drawing: Drawing, short: Abbreviations) -> bytes:
    """`short` has not been used, so that its key holds this figure's labels alone."""
    root = Element("svg", xmlns="http://www.w3.org/2000/svg", role="img")
    SubElement(root, "desc").text = drawing.caption
    ground = _add(root, "rect", width=_WIDTH, fill="#fff")
    sheet = _add(root, "g", font_family="Helvetica, Arial, sans-serif", font_size=_FONT)
    top = _legend(sheet, [(short(label), mark, pen) for label, mark, pen in drawing.legend])
    for first in range(0, len(drawing.panels), drawing.across):
        top = _row(sheet, drawing.panels[first : first + drawing.across], drawing, short, top)
    for form, label in short.key.items():
        lines = _wrapped(f"{form} = {label}", _WIDTH - 2 * _MARGIN)
        top = _text(sheet, lines, _MARGIN, top, font_size=_FONT - 2)
    height = round(top + _MARGIN)
    ground.set("height", str(height))
    root.set("viewBox", f"0 0 {_WIDTH} {height}")
    root.set("width", f"{_MILLIMETRES}mm")
    root.set("height", f"{_MILLIMETRES * height / _WIDTH:.1f}mm")
    return _NOT_IN_XML.sub(" ", printable(tostring(root, encoding="unicode"))).encode()


def _add(parent: Element, tag: str, **attributes: str | float) -> Element:
    written = {
        name.replace("_", "-"): value if isinstance(value, str) else f"{round(value, 2):g}"
        for name, value in attributes.items()
    }
    return SubElement(parent, tag, written)


def _moved(parent: Element, x: float, y: float) -> Element:
    return _add(parent, "g", transform=f"translate({x:.1f} {y:.1f})")


def _length(text: str) -> float:
    """In pixels, and rather too long: the reader's font is not known."""
    return _FONT * sum(map(_ems, text))


def _ems(character: str) -> float:
    if character in "mwMW%…" or unicodedata.east_asian_width(character) in "WF":
        return 1
    return 0.75 if character.isupper() else 0.65 if character.isdigit() else 0.55


def _wrapped(text: str, width: float) -> list[str]:
    if not text.strip():
        return []
    return textwrap.wrap(text, max(int(len(text) * width / _length(text) + 1e-6), 1))


def _text(parent: Element, lines: Sequence[str], x: float, top: float, **how: str | float) -> float:
    """Returns where the lines end."""
    for number, line in enumerate(lines):
        _add(parent, "text", x=x, y=top + number * _LINE + _FONT - 0.5, **how).text = line
    return top + len(lines) * _LINE


def _line(parent: Element, path: str, ink: str = "#000", width: float = 0.8) -> Element:
    return _add(parent, "path", d=path, fill="none", stroke=ink, stroke_width=width)


def _dots(parent: Element, colour: str, places: Sequence[tuple[float, float]]) -> None:
    pen = _PENS[colour]
    path = "".join(f"M{x:.1f} {y:.1f}{pen.marker}" for x, y in places)
    dots = _add(parent, "path", d=path, fill=pen.inside, stroke=pen.ink, stroke_width=1.2)
    if len(places) > _MANY_DOTS:
        dots.attrib |= {"fill": "none", "stroke-width": "0.6"}


def _stroke(parent: Element, mark: Mark, colour: str, path: str) -> None:
    pen = _PENS[colour]
    if mark == "band":
        _add(parent, "path", d=path, fill=pen.ink, fill_opacity=0.1)
    elif mark == "trace":
        _line(parent, path, _TRACE_INKS[colour], 0.7)
    elif mark == "bars":
        _line(parent, path, pen.ink, 0.6).attrib |= {
            "fill": pen.ink,
            "fill-opacity": f"{pen.shade}",
        }
    else:
        width = 1.5 if mark == "line" and colour != "guide" else 0.9
        _line(parent, path, pen.ink, width).set("stroke-dasharray", pen.dashes)


def _legend(sheet: Element, legend: Sequence[tuple[str, Mark, str]]) -> float:
    left, top, bottom = float(_MARGIN), float(_MARGIN), float(_MARGIN)
    for label, mark, colour in legend:
        lines = _wrapped(label, _WIDTH - 2 * _MARGIN - _KEY_WIDTH)
        width = _KEY_WIDTH + max(map(_length, lines), default=0)
        if left + width > _WIDTH - _MARGIN:
            left, top = _MARGIN, bottom
        key = _moved(sheet, left, top + _LINE / 2)
        if mark == "dots":
            _dots(key, colour, [(21, 0)])
        else:
            _stroke(key, mark, colour, "M15 -5h12v10h-12z" if mark == "bars" else "M0 0h29")
        bottom = max(bottom, _text(sheet, lines, left + _KEY_WIDTH, top))
        left += width + _FONT
    return bottom + (8 if legend else 0)


def _row(
    sheet: Element,
    panels: Sequence[DrawnPlot | DrawnForest],
    drawing: Drawing,
    short: Abbreviations,
    top: float,
) -> float:
    step = (_WIDTH - 2 * _MARGIN + _GUTTER) / drawing.across
    width = step - _GUTTER
    titles = [
        _wrapped(
            short(each.plot.title if isinstance(each, DrawnPlot) else each.forest.title), width
        )
        for each in panels
    ]
    below, heights = top + _LINE * max(map(len, titles)) + 6, []
    for place, (panel, title) in enumerate(zip(panels, titles, strict=True)):
        left = _MARGIN + place * step
        _text(sheet, title, left, top, font_weight="bold")
        group = _moved(sheet, left, below)
        if isinstance(panel, DrawnPlot):
            heights.append(_plot(group, panel, width, _PLOT_HEIGHTS[drawing.across], short))
        else:
            heights.append(_forest(group, panel, width, short))
    return below + max(heights) + 10


def _plot(
    group: Element, drawn: DrawnPlot, width: float, height: float, short: Abbreviations
) -> float:
    name = _wrapped(short(drawn.plot.y.label), height + 2 * _LINE)
    turned = _add(group, "g", transform=f"translate(0 {height / 2:g}) rotate(-90)")
    left = _text(turned, name, 0, 0, text_anchor="middle")
    left += max((_length(label) for _, label in drawn.y_ticks), default=0) + 12
    area, width = _moved(group, left, 0), width - left - _FONT
    for at, label in drawn.y_ticks:
        y = at * height / 100
        _line(area, f"M0 {y:.1f}h-4")
        _text(area, [label], -6, y - _LINE / 2, text_anchor="end")
    _line(area, f"M0 0V{height:g}")
    for shape in drawn.shapes:
        _shape(area, shape, width, height)
    axis = _moved(area, 0, height)
    return height + _axis(axis, drawn.x_ticks, short(drawn.plot.x.label), width, drawn.turned)


def _shape(area: Element, shape: Shape, width: float, height: float) -> None:
    if shape.dots:
        _dots(area, shape.colour, [(x * width / 100, y * height / 100) for x, y in shape.dots])
    elif shape.points:
        _stroke(area, shape.mark, shape.colour, shape.path(width, height))


def _axis(group: Element, ticks: Ticks, name: str, width: float, turned: bool = False) -> float:
    """Returns its height."""
    _line(group, f"M0 0H{width:.1f}")
    longest = max((_length(label) for _, label in ticks), default=0)
    turned = turned or (longest + 2) * (len(ticks) - 1) > width
    for at, label in ticks:
        x = at * width / 100
        _line(group, f"M{x:.1f} 0v4")
        if turned:
            upright = _add(group, "g", transform=f"translate({x:.1f} 7) rotate(-90)")
            _text(upright, [label], 0, -_LINE / 2, text_anchor="end")
        else:
            _text(group, [label], x, 5, text_anchor="middle")
    below = 8 + (longest if turned else _LINE)
    return _text(group, _wrapped(name, width + _GUTTER), width / 2, below, text_anchor="middle")


def _forest(group: Element, drawn: DrawnForest, width: float, short: Abbreviations) -> float:
    labels = [_wrapped(short(label), 0.42 * width) for label, _ in drawn.rows]
    left = max((_length(line) for lines in labels for line in lines), default=0) + 10
    heights = [max(len(lines) * _LINE + 6, 12 + 10 * drawn.series) for lines in labels]
    area, width, height = _moved(group, left, 0), width - left - _FONT, sum(heights)
    for at, _ in drawn.x_ticks:
        _line(area, f"M{at * width / 100:.1f} 0V{height}", _FAINT)
    for at in drawn.references:
        _stroke(area, "upright", "guide", f"M{at * width / 100:.1f} 0V{height}")
    top = 0
    for lines, own, (_, whiskers) in zip(labels, heights, drawn.rows, strict=True):
        if drawn.series > 1:
            _line(area, f"M0 {top}H{width:.1f}", _FAINT)
        _text(area, lines, -10, top + (own - len(lines) * _LINE) / 2, text_anchor="end")
        for whisker in whiskers:
            _whisker(area, whisker, top + own / 2 + whisker.offset, width)
        top += own
    axis = _moved(area, 0, height)
    return height + _axis(axis, drawn.x_ticks, short(drawn.forest.x.label), width)


def _whisker(area: Element, whisker: Whisker, y: float, width: float) -> None:
    for kind, start, end in whisker.lines:
        path = f"M{start * width / 100:.1f} {y:.1f}H{end * width / 100:.1f}"
        line = _line(area, path, _PENS[whisker.colour].ink, 6 if kind == "ridge" else 1.2)
        if kind == "open":
            line.set("stroke-dasharray", "2 3")
    if whisker.estimate is not None:
        _dots(area, whisker.colour, [(whisker.estimate * width / 100, y)])
    elif not whisker.lines:
        _text(area, [NULL], 8, y - _LINE / 2, font_style="italic")
