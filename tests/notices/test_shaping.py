import veilstat
from tests.design_cases import codes, run
from tests.notices.catalogue import never_raised
from tests.oracles.designs import FORCED
from veilstat.notices import shaping
from veilstat_schemas.prevalence import PrevalenceRequest

COLUMNS = {"y": [0, 1] * 20, "item": ["tax"] * 40, "school": list(range(20)) * 2}
ASKED = {"response": "y", "design": FORCED}


def stacked(**sampling):
    data = {"stack": [{"dataset_id": name, "name": name} for name in "ab"]}
    request = PrevalenceRequest(data=data, **ASKED, **sampling)
    return veilstat.run(request, dict.fromkeys("ab", COLUMNS))


def test_every_warning_is_raised():
    coding = {"where": {"y": [0, 1, 2]}, "missing_by_column": {"item": ["theft"]}}
    filtered = run("prevalence", COLUMNS, coding, **ASKED)
    assert never_raised(shaping, filtered.warnings + stacked(clusters="school").warnings) == []


def test_the_stacks_column_as_strata_tells_its_clusters_apart():
    result = stacked(clusters="school", strata="source")
    assert (result.sampling.clusters, codes(result)) == (40, [])
