from tests.design_cases import run
from tests.notices.catalogue import never_raised
from tests.oracles.designs import FORCED
from veilstat.notices import shaping


def test_every_warning_is_raised():
    columns = {"y": [0, 1] * 20, "item": ["tax"] * 40}
    coding = {"where": {"y": [0, 1, 2]}, "missing_by_column": {"item": ["theft"]}}
    result = run("prevalence", columns, coding, response="y", design=FORCED)
    assert never_raised(shaping, result.warnings) == []
