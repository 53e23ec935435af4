"""The manual's examples run, and its lists are whole.

Blocks marked sh, python and r run here. Those marked console install or start the product, and
tests/installs does the same.
"""

import html
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.manual import PAGES, run_script, scripts
from tests.servers import environment
from tests.shared import ROOT
from veilstat.settings import Settings

SOURCES = [path for top in ("api", "schemas", "service") for path in (ROOT / top).rglob("*.py")]
QUOTING = {("README.md", "python"), ("walks.md", "sh")}
"""The examples whose reports their pages quote."""


def text_of(report):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", report.read_text("utf-8"))).split())


@pytest.mark.parametrize(
    ("page", "language", "script"),
    [
        pytest.param(page, language, script, id=f"{page} {language}")
        for page, language, script in scripts("sh", "python", "r")
    ],
)
def test_a_pages_examples_run_and_give_what_it_quotes(page, language, script, api, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    variables = environment(api.server.database_url, url=api.url)
    run_script(language, script, tmp_path, Path(sys.executable).parent, variables)
    if (page.name, language) in QUOTING:
        reports = " ".join(text_of(report) for report in tmp_path.glob("*.html"))
        quoted = re.findall(r"^> (.*)", (ROOT / page).read_text(), re.MULTILINE)
        assert len(quoted) >= script.count(".html")
        assert [sentence for sentence in quoted if sentence not in reports] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], anchor


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [p.name for p in PAGES[1:] if str(p.relative_to(ROOT)) not in readme] == []


def test_every_setting_is_explained():
    explained = re.findall(r"^\| `VEILSTAT_(\w+)`", (ROOT / "docs/operating.md").read_text(), re.M)
    assert {name.lower() for name in explained} == set(Settings.model_fields)


def test_every_code_of_an_error_or_a_warning_is_explained():
    raising = r'(?:Error|refuse|Notice|notice)\(\s*(?:code=)?"([a-z]+(?:_[a-z]+)*)",'
    codes = {code for source in SOURCES for code in re.findall(raising, source.read_text())}
    manual = "".join(page.read_text() for page in PAGES)
    assert len(codes) > 100
    assert sorted(code for code in codes if f"`{code}`" not in manual) == []
