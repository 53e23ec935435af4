"""The manual's examples run, and its lists are whole.

Blocks marked sh, python and r run here. Those marked console install or start the product, and
tests/installs does the same.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.servers import environment
from tests.shared import ROOT, program
from veilstat.settings import Settings

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SOURCES = [path for top in ("api", "schemas", "service") for path in (ROOT / top).rglob("*.py")]

# An example shows plain curl and jq. Here a refusal, a failed job or a null must not pass.
STRICT_SHELL = """
set -euo pipefail
curl() {
  command curl --fail-with-body "$@" | tee -a "$ANSWERS"
}
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


def examples():
    for page in PAGES:
        for language in ("sh", "python", "r"):
            if blocks(page, language):
                yield pytest.param(page, language, id=f"{page.relative_to(ROOT)} {language}")


@pytest.mark.parametrize(("page", "language"), list(examples()))
def test_a_pages_examples_run(page, language, api, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    script = "\n".join(blocks(page, language))
    if language == "sh":
        program("jq")
        arguments = [program("bash"), "-c", STRICT_SHELL + script]
    else:
        (tmp_path / "example").write_text(script)
        arguments = [sys.executable if language == "python" else program("Rscript"), "example"]
    answers = tmp_path / "answers"
    answers.touch()
    variables = environment(api.server.database_url, url=api.url) | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "ANSWERS": str(answers),
    }
    done = subprocess.run(arguments, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    assert b'"status":"failed"' not in answers.read_bytes()
    assert "null" not in done.stdout.splitlines()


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
