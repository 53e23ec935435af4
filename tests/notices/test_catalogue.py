import re
from pathlib import Path

import veilstat
from veilstat import notices

CATALOGUE = Path(notices.__file__).parent


def test_nothing_else_makes_a_warning():
    sources = set(Path(veilstat.__file__).parent.rglob("*.py")) - set(CATALOGUE.iterdir())
    assert [each.name for each in sources if re.search(r"\bNotice\(", each.read_text())] == []


def test_each_subject_has_a_test_that_sees_its_warnings():
    subjects = {each.stem for each in CATALOGUE.glob("[a-z]*.py")}
    assert subjects <= {each.stem.removeprefix("test_") for each in Path(__file__).parent.iterdir()}
