import numpy as np

from tests.design_cases import run
from tests.notices.catalogue import never_raised
from tests.oracles.list_surveys import ANCHORED, list_design, list_survey
from veilstat.notices import lists


def test_every_warning_is_raised():
    columns = list_survey(np.random.default_rng(1), 1500, 0.3, "pos3")[0]
    count, long, design = columns["count"], columns["long"], list_design()

    def warnings(kind="prevalence", changed=None, **fields):
        fields = {"response": "count", "design": design} | fields
        return run(kind, columns | (changed or {}), **fields).warnings

    both = design | {"second_list": "second", "direct": "direct"}
    rates = {"misreporting": ["ceiling"], "noncompliance_predictors": ["real"], "intervals": "wald"}
    coins = {"count": long, "anchor": columns["real"]}
    found = [
        *warnings(changed={"count": np.where(long, count // 2, count)}, by="long"),
        *warnings(changed={"count": np.where(long, 4, count // 2)}),
        *warnings(changed={"direct": long * columns["real"], "second": 0 * count}, design=both),
        *warnings(changed={"direct": columns["real"]}, design=both),
        *warnings("regression", predictors=["real"]),
        *warnings("regression", estimator="maximum_likelihood", **rates),
        *warnings(changed=coins, design=ANCHORED),
    ]
    assert never_raised(lists, found) == []
