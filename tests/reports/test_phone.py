"""Reports as Chromium lays them out."""

import pytest
from playwright.sync_api import sync_playwright

from tests.reports.cases import report
from tests.shared import program
from veilstat.analyses.registry import KINDS
from veilstat.reports.downloads import figure_files
from veilstat.reports.page import to_html

OFF_SCREEN = """[...document.querySelectorAll("td, .report")]
  .filter((each) => each.getBoundingClientRect().right > innerWidth)
  .map((each) => each.innerText)"""


@pytest.fixture(scope="module")
def phone():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_page(viewport={"width": 375, "height": 700}, offline=True)


def test_every_cell_of_every_table_is_on_a_phones_screen(phone):
    for name in [*KINDS, "crossed", "predictors", "long prevalence", "long imputation"]:
        phone.set_content(to_html(report(name)))
        assert phone.evaluate(OFF_SCREEN) == [], name


def test_a_saved_report_gives_its_figure_and_folds_its_code_away(phone, tmp_path):
    (tmp_path / "report.html").write_text(to_html(report("power")), encoding="utf-8")
    phone.goto((tmp_path / "report.html").as_uri())
    with phone.expect_download() as saved:
        phone.click("text=Save figure-2.svg")
    assert saved.value.suggested_filename == "figure-2.svg"
    assert (
        saved.value.path().read_bytes() == figure_files(report("power"))["figure-2.svg"].content()
    )
    assert phone.locator("pre:visible").count() == 0
    phone.click("summary >> nth=0")
    assert "/v1/rr/power" in phone.inner_text("pre:visible")
    assert phone.evaluate("document.documentElement.scrollWidth") == 375
