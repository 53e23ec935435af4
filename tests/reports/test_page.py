"""What a report says, and that it can say it of any result."""

import re
from html.parser import HTMLParser
from types import NoneType
from typing import get_args

import pytest
from pydantic import BaseModel

from tests.reports.cases import CASES, HOSTILE, LONG, performed, report
from veilstat.analyses.registry import KINDS
from veilstat.reports import describe, generic, methods
from veilstat.reports.downloads import to_csv
from veilstat.reports.kinds import loglinear_model, pooling, regression_text
from veilstat.reports.page import policy, to_html
from veilstat_schemas import regression_result
from veilstat_schemas.design_base import NuisanceName
from veilstat_schemas.loglinear import IntervalMethod
from veilstat_schemas.loglinear_model import SelfProtection
from veilstat_schemas.pooling import Rule


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.in_code = False
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes
        self.in_code |= tag == "details"

    def handle_data(self, data):
        self.text += "" if self.lasttag == "style" or self.in_code else data


def page(name):
    return Page(to_html(report(name)))


def finding(name):
    return " ".join(report(name).finding)


def table(name, table_name):
    return next(each for each in report(name).tables if each.name == table_name)


@pytest.mark.parametrize("name", CASES)
def test_a_report_is_whole_and_self_contained(name):
    shown, result = page(name), performed(name)[1].result
    assert re.search(r"\d", finding(name))
    assert {"svg", "table"} <= shown.tags
    assert not shown.tags & {"script", "img", "iframe", "form", "object"}
    addresses = {value.split(",")[0] for key, value in shown.attributes if key in ("href", "src")}
    assert addresses == {"data:", "data:image/svg+xml;base64"}
    assert not any(key.startswith("on") or key == "style" for key, _ in shown.attributes)
    assert ("content", policy()) in shown.attributes
    attributes = str([value for key, value in shown.attributes if key != "href"])
    assert not re.search(r"\b(None|nan|inf|False)\b", shown.text + attributes)
    assert f"veilstat {result.engine_version}" in report(name).methods
    assert shown.text.count("\nWarnings\n") == bool(result.warnings)
    names = [each.name for each in report(name).tables]
    assert len(set(names)) == len(names)
    assert any(each.headline for each in report(name).tables)


def with_nulls(value):
    """The result with every number null that its schema allows to be."""
    if isinstance(value, list):
        return [with_nulls(each) for each in value]
    if not isinstance(value, BaseModel):
        return value
    fields = type(value).model_fields
    return value.model_copy(
        update={
            name: None
            if get_args(fields[name].annotation) == (float, NoneType)
            else with_nulls(own)
            for name, own in value
        }
    )


@pytest.mark.parametrize("name", [name for name in CASES if not name.startswith(("long", "host"))])
def test_any_number_may_be_null(name):
    request, outcome = performed(name)
    empty = describe(request, with_nulls(outcome.result))
    text = Page(to_html(empty)).text
    assert "n/a: " in text
    assert "None" not in text.replace("None of", "")
    assert all(
        b"None" not in to_csv(each) for each in empty.tables if each.name != "recommendations"
    )


@pytest.mark.parametrize(
    ("choices", "words"),
    [
        (IntervalMethod, loglinear_model.INTERVALS),
        (SelfProtection, loglinear_model.PROTECTIONS),
        (NuisanceName, methods.RATES),
        (regression_result.Model, regression_text.MODELS),
        (Rule, pooling.RULES),
    ],
)
def test_there_are_words_for_each_choice_that_a_result_may_hold(choices, words):
    assert set(get_args(choices)) <= set(words)


def test_the_finding_and_the_methods_give_the_results_figures():
    result, paragraph = performed("loglinear")[1].result, report("loglinear").methods
    for each in [*result.prevalence, *result.self_protection]:
        assert f"{each.estimate:.1%} (" in finding("loglinear")
        assert f"{each.lower:.1%} to {each.upper:.1%})" in finding("loglinear")
    # The thesis's survey of 2002.
    for fact in ("1,760 respondents", "forced-response", "0.1868", "0.0671", "all two-way"):
        assert fact in paragraph
    assert "95% profile-likelihood" in paragraph
    assert "with seed 1." in report("boundary").methods


def test_every_warning_is_given_in_full():
    warnings = performed("weak")[1].result.warnings
    assert len(warnings) > 1
    assert all(each.message.replace("`", "") in page("weak").text for each in warnings)


def test_an_unidentified_fit_has_no_point_estimates():
    result, rows = performed("unidentified")[1].result, table("unidentified", "prevalence").rows
    assert not result.identified
    assert "not identified" in report("unidentified").caution
    assert "estimated" not in finding("unidentified")
    assert [row["estimate"] for row in rows] == [None] * 5
    assert rows[0]["equally_good_to"] == result.ranges[0].upper
    assert "A: not identified" in page("unidentified").text


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("weak", "weakly identified"),
        ("ill-fitting", "rejects this model"),
        ("swapped", "Check the coding"),
        ("cheaters", "only bounds"),
    ],
)
def test_a_doubtful_result_opens_with_a_caution(name, words):
    assert words in report(name).caution
    assert page(name).text.index(words) < page(name).text.index(report(name).finding[0])


def test_evaders_answer_at_random_where_the_design_has_no_safe_answer():
    assert "gave the safe answer" in report("prevalence").methods
    assert "answered at random" in report("categories").methods


def test_a_curves_axis_spans_its_whole_interval():
    rate = performed("weak")[1].result.self_protection[-1]
    figure = next(s for s in report("weak").sections if s.title == "Identification").blocks[0]
    assert list(figure.panels[-1].x.covers) == [rate.lower, rate.upper]


def test_a_sound_fit_on_the_boundary_has_no_caution():
    assert performed("boundary")[1].result.boundary
    assert report("boundary").caution == ""


def test_a_fit_that_cannot_be_tested_is_not_called_good():
    assert "cannot test it" in finding("saturated")
    assert "too sparse" in finding("12 questions")


def test_a_long_table_is_cut_on_the_page_and_shows_no_rare_profile():
    profiles, html = table("12 questions", "profiles"), to_html(report("12 questions"))
    rare = {row["profile"] for row in profiles.rows if row["observed"] < 5}
    assert len(html) < 100_000
    assert "20 of 4,096 rows" in html
    assert not rare & set(re.findall(r"\b[01]{12}\b", html))
    assert to_csv(profiles).count(b"\n") == 1 + 4096


def test_an_imputations_report_holds_no_seed():
    assert "987654321" not in to_html(report("two sexes"))


@pytest.mark.parametrize("name", [name for name in CASES if name.startswith("hostile")])
def test_labels_stay_text(name):
    shown = page(name)
    assert HOSTILE[1] in shown.text
    assert "\x1b" not in shown.text
    assert "49" not in re.findall(r"\$x_1\$ (\S+)", shown.text)
    assert not shown.tags & {"script", "r", "t"}


@pytest.mark.parametrize("name", [name for name in CASES if name.startswith("long")])
def test_long_labels_are_shortened_in_tables_and_spelled_out_once(name):
    html = to_html(report(name))
    assert not any(LONG in cell for cell in re.findall(r"<td.*?</td>", html, re.DOTALL))
    body, key = Page(html).text.split("\nMethods\n")[0].split("Labels in full")
    assert "…a trade" in body
    assert key.count(f"…a trade{LONG}a trade") == 1


@pytest.mark.parametrize("kind", KINDS)
def test_a_kind_without_a_module_gets_a_report_from_its_fields(kind):
    request, outcome = performed(kind)
    plain = generic.describe(request, outcome.result)
    lists = [
        name
        for name, value in outcome.result
        if isinstance(value, list) and value and isinstance(value[0], BaseModel)
    ]
    tables = {each.name: each for each in plain.tables}
    assert {name: len(tables[name].rows) for name in lists if name != "warnings"} == {
        name: len(getattr(outcome.result, name)) for name in lists if name != "warnings"
    }
    assert any(each.headline for each in plain.tables)
    assert KINDS[kind].title in Page(to_html(plain)).text


def test_describe_falls_back_on_the_fields(monkeypatch):
    monkeypatch.setattr("veilstat.reports.find_spec", lambda name: None)
    request, outcome = performed("pooling")
    # The mean of the example's five estimates.
    assert "15.12" in describe(request, outcome.result).finding[0]
    assert describe(request, outcome.result).tables[-1].name == "summary"
