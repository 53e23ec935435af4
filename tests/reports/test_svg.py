"""A figure's own file."""

import base64
import re
from xml.etree import ElementTree

import pytest

from tests.reports.cases import HOSTILE, LONG, report
from veilstat.analyses.registry import KINDS
from veilstat.reports.downloads import figure_files
from veilstat.reports.drawing import draw
from veilstat.reports.figures import Axis, Figure, Forest, Interval
from veilstat.reports.labels import Abbreviations
from veilstat.reports.page import to_html
from veilstat.reports.svg import to_svg

SVG = "{http://www.w3.org/2000/svg}"


def words(content):
    return " ".join(each.text for each in ElementTree.fromstring(content).iter(f"{SVG}text"))


@pytest.mark.parametrize("name", [*KINDS, "count model", "hostile imputation"])
def test_each_figure_of_the_page_is_a_plain_grey_file_that_the_page_offers(name):
    files = {name: file.content() for name, file in figure_files(report(name)).items()}
    page = to_html(report(name))
    offered = re.findall(r'download="([^"]+)" href="data:image/svg\+xml;base64,([^"]+)"', page)
    assert {name: base64.b64decode(content) for name, content in offered} == files
    assert len(files) == page.count('<figure class="chart') > 0
    for content in files.values():
        elements = list(ElementTree.fromstring(content).iter())
        tags = {each.tag.removeprefix(SVG) for each in elements}
        assert tags == {"svg", "desc", "rect", "g", "path", "text"}
        inks = {each.get(part, "none") for each in elements for part in ("fill", "stroke")}
        assert all(re.fullmatch(r"none|#(.)\1\1", ink) for ink in inks)


def test_the_legend_the_axis_and_whole_labels_are_inside():
    hostile, long = (
        words(figure_files(report(f"{labels} loglinear"))["figure-1.svg"].content())
        for labels in ("hostile", "long")
    )
    assert all(part in hostile for part in ("Uncorrected", "Prevalence", "10%", HOSTILE[3]))
    assert f"{LONG}a trade" in long


def test_an_estimate_and_its_interval_stand_at_their_ticks():
    forest = Forest(Axis(covers=[0, 4]), [("A\uffff\x00", [Interval(2, 1, 3)])])
    root = ElementTree.fromstring(
        to_svg(draw(Figure("", [forest])), Abbreviations(report("power")))
    )
    ticks = {each.text: float(each.get("x")) for each in root.iter(f"{SVG}text")}
    paths = " ".join(each.get("d") for each in root.iter(f"{SVG}path"))
    assert re.search(rf"M{ticks['1']:.1f} [\d.]+H{ticks['3']:.1f} M{ticks['2']:.1f} [\d.]+m", paths)
