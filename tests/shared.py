"""Real data, reference values and peers, which are not part of the project."""

import json
import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"


def absent(reason):
    """Skip the test, except under .ci/run, which provides everything."""
    if os.environ.get("VEILSTAT_TEST_EVERYTHING"):
        pytest.fail(reason)
    pytest.skip(reason)


def shared(name):
    """The path of a file such as "data/nigeria.csv". Call it in a test or a fixture."""
    if not (SHARED / name).exists():
        absent(f"../shared/{name} is absent: its licence keeps it out of the project")
    return SHARED / name


def reference(name):
    """The right answers in a file such as "randomized/power"."""
    return json.loads(shared(f"reference/{name}.json").read_text())


def program(name):
    """The path of a program such as Rscript or chromium."""
    return shutil.which(name) or absent(f"{name} is not installed")
