"""Sentences that people paste, and that must be true by themselves."""

import numpy as np

import veilstat
from tests.oracles.designs import DIRECT, FORCED
from tests.reports.cases import YEARS
from veilstat.analyses.registry import KINDS
from veilstat.reports import describe


def report(kind, **fields):
    request = KINDS[kind].request.model_validate(fields)
    return describe(request, veilstat.run(request))


def test_a_plan_for_two_groups_sizes_each_and_gives_the_best_design_s_probabilities():
    noisy = {"type": "forced", "p_forced_yes": 0.3, "p_forced_no": 0.3}
    fields = {"prevalence": 0.3, "comparison_prevalence": 0.15, "power": 0.8}
    fields |= {"alternatives": [{"design": FORCED}], "privacy_limit": {"epsilon": 2.5}}
    finding = report("power", design=noisy, **fields).finding[1]
    assert "“forced 2”, a forced-response design (P(forced yes) = 0.1667;" in finding
    assert finding.endswith("respondents in each group.")


def test_a_comparison_says_which_tests_are_of_all_tables_together():
    tables = [YEARS["2002"], YEARS["2004"]]
    finding = report("comparison", tables=tables, self_protection=["basic"], orders=[2]).finding[0]
    assert "Pearson's test of the 2 tables together" in finding
    assert "at 5% divided by the 2 tables" in finding


def test_a_fit_without_intervals_names_no_method_for_them():
    x = np.arange(40)
    data = {"columns": {"x": x.tolist(), "y": (1 * (x > 20)).tolist()}}
    fields = {"data": data, "response": "y", "design": DIRECT, "predictors": ["x"]}
    step = report("regression", **fields, estimator="maximum_likelihood").methods
    assert "Intervals" not in step
    assert "Standard errors" not in step
    assert "Intervals are 95% Wald" in report("regression", **fields).methods
