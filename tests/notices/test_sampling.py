import numpy as np

from tests.design_cases import run
from tests.notices.catalogue import never_raised
from tests.oracles.designs import FORCED
from veilstat.notices import sampling


def test_every_warning_is_raised():
    row = np.arange(60)
    columns = {"y": row % 3 == 0, "school": row // 10, "stratum": row >= 50}
    columns["by"] = np.where(row < 3, row, 10 + row % 2)
    fields = {"clusters": "school", "strata": "stratum", "by": "by"}
    result = run("prevalence", columns, response="y", design=FORCED, **fields)
    assert never_raised(sampling, result.warnings) == []
