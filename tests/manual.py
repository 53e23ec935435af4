"""The manual's examples, and running them as a reader would."""

import os
import re
import subprocess

from tests.shared import ROOT, program

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

# An example shows plain curl and jq. Here a refusal, a failed job or a null must not pass.
STRICT_SHELL = """
set -euo pipefail
curl() {
  command curl --fail-with-body "$@" | tee -a "$ANSWERS"
}
"""


def scripts(*languages):
    """Each page with each of the languages that it has, and all its blocks in that language."""
    for page in PAGES:
        for language in languages:
            if blocks := re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.M | re.S):
                yield page.relative_to(ROOT), language, "\n".join(blocks)


def run_script(language, script, folder, programs, environment):
    """In a `folder` that holds the examples, with the python and veilstat in `programs`."""
    if language == "sh":
        program("jq")
        arguments = [program("bash"), "-c", STRICT_SHELL + script]
    else:
        (folder / "example").write_text(script)
        arguments = ["python" if language == "python" else program("Rscript"), "example"]
    answers = folder / "answers"
    answers.write_bytes(b"")
    variables = {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}", "ANSWERS": str(answers)}
    done = subprocess.run(
        arguments, cwd=folder, env=environment | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, script + done.stdout[-2000:] + done.stderr[-2000:]
    assert b'"status":"failed"' not in answers.read_bytes(), script
    assert "null" not in done.stdout.splitlines(), script
