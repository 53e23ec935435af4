"""Prevalence and correlation on real data, beside independent optimisers and the R packages."""

import pandas as pd
import pytest

from tests.design_cases import near, run
from tests.shared import reference, shared

BY_ROW = {"type": "per_row", "p_yes_if_yes": "p_yes_if_yes", "p_yes_if_no": "p_yes_if_no"}
SIXTHS = {"type": "forced", "p_forced_yes": 1 / 6, "p_forced_no": 1 / 6}


def data(name):
    return pd.read_csv(shared(f"data/{name}.csv"))


def right(name):
    return reference(f"randomized/{name}")


def extended_crosswise(group, **fields):
    rates = {"0.2": 0.2, "0.8": 0.8}
    return {"type": "extended_crosswise", "group": group, "p_harmless_yes": rates, **fields}


def test_nigeria():
    rrreg, glmmrr, _ = right("prevalence_nigeria")["peers"]
    result = run("prevalence", data("nigeria"), response="response", design=SIXTHS)
    assert result.n == result.rows.used == 2435
    assert result.prevalence[0].estimate == near(glmmrr["pi"], 1e-9)
    assert result.prevalence[0].se == near(glmmrr["piSE"], 1e-9)
    assert result.moment[0].se == near(rrreg["piSE"][1], 1e-9)


def test_minarets():
    (peer,) = right("prevalence_minarets")["peers"]
    design = {"type": "lie_detector", "group": "group", "p_sensitive": {"1": 1 / 6, "2": 5 / 6}}
    coding = {"missing_by_column": {"group": [0]}}
    result = run("prevalence", data("minarets"), coding, response="response", design=design)
    (prevalence,), (honesty,) = result.prevalence, result.nuisance
    assert [prevalence.estimate, prevalence.se] == near([peer["pi"], peer["piSE"]])
    assert [honesty.estimate, honesty.se] == near([peer["t"], peer["tSE"]])


def test_mturk():
    table = data("mturk")
    table["cell"] = table["item"] + " " + table["design"]
    result = run("prevalence", table, response="response", design=BY_ROW, by="cell")
    found = {best.name: (best, m) for best, m in zip(result.prevalence, result.moment, strict=True)}
    for row in right("prevalence_mturk")["expected"]["rows"]:
        best, moment = found[f"{row['item']} {row['design']}"]
        assert [moment.estimate, moment.se] == near([row["moment"], row["moment_se"]], 1e-9)
        assert best.estimate == near(row["ml"], 1e-6)
        assert best.se == near(row["ml_se_expected"])
    assert 0.01 < found["dice Forced"][0].upper < 0.03


@pytest.mark.parametrize(("item", "first"), [("partial", 0), ("severe", 2)])
def test_plagiarism(item, first):
    rrreg, glmmrr = right("prevalence_plagiarism")["peers"][first : first + 2]
    table = data("plagiarism").query(f"item == '{item}'")
    result = run("prevalence", table, response="response", design=BY_ROW, by="crosswise")
    _, direct, crosswise = result.prevalence
    assert direct.estimate == near(glmmrr["direct_yes"] / glmmrr["direct_n"], 1e-9)
    assert [crosswise.estimate, crosswise.se] == near([glmmrr["pi"], glmmrr["piSE"]], 1e-9)
    assert result.moment[2].se == near(rrreg["piSE"], 1e-9)


def test_students_in_a_finite_population():
    case, table = right("prevalence_rrtcs_students"), data("rrtcs_students")
    rates = case["design"]["alpha"].items()
    for (item, rate), rrtcs in zip(rates, case["peers"][::2], strict=True):
        design = {"type": "unrelated", "p_sensitive": 0.5, "p_harmless_yes": rate}
        result = run("prevalence", table, response=item, design=design, population_size=10777)
        for found in (result.prevalence[0], result.moment[0]):
            assert [found.estimate, found.se] == near([rrtcs["pi"], rrtcs["piSE"]], 1e-8)


@pytest.mark.parametrize("item", ["tested", "supplements", "psychoactive", "doping"])
def test_extended_crosswise(item):
    case, table = right("prevalence_ecwm"), data("ecwm_substance")
    peer = next(peer for peer in case["peers"] if peer["call"] == f"{item} prev")
    fields = {"response": f"{item}_same"}
    plain = run("prevalence", table, design=extended_crosswise(f"{item}_p"), **fields)
    for found, row in zip([plain.moment[0], plain.prevalence[0]], peer["est"], strict=True):
        assert [found.estimate, found.se] == near([row["est"], row["se"]])
    (fit,) = plain.tests
    assert [fit.statistic, fit.df, fit.p_value] == near([peer["G2"], peer["df"], peer["p"]])

    expected = case["expected"]["one_sayers_constrained_ml"][item]
    design = extended_crosswise(f"{item}_p", one_sayers=True)
    result = run("prevalence", table, design=design, **fields)
    found = [result.prevalence[0].estimate, result.nuisance[0].estimate, result.log_likelihood]
    assert found == near([expected["pi"], expected["theta"], expected["logLik"]], 1e-6)


def test_one_sayers_in_a_frequency_table():
    case, table = right("one_sayers_rrsp1"), data("rrsp1_counts").query("item == 'doping'")
    expected = case["expected"]["intercepts"]
    design = extended_crosswise("p", one_sayers=True)
    result = run("prevalence", table, response="same", count_column="count", design=design)
    found = result.prevalence + result.nuisance
    assert [each.estimate for each in found] == near(expected["pi_theta"], 1e-6)
    logit_errors = [each.se / (each.estimate * (1 - each.estimate)) for each in found]
    assert logit_errors == near(expected["se_observed"])
    assert (result.n, result.log_likelihood) == near((case["n"], expected["logLik"]))
    assert result.tests[0].statistic == near(case["peers"][1]["G2"], 1e-3)


def test_ever_and_last_year():
    case = right("multi_item_ever_lastyear")
    expected, (fit,) = case["expected"]["intercepts"], case["peers"][0]["gof"]
    classes = {"never": "00", "former": "10", "recent": "11"}
    design = {"type": "joint", "questions": [SIXTHS, SIXTHS], "classes": classes}
    result = run("prevalence", data("ever_lastyear"), response=["ever", "last_year"], design=design)
    assert [each.name for each in result.prevalence] == list(classes)
    found = [each.estimate for each in result.prevalence]
    assert found == near(expected["mean_never_former_recent"], 1e-6)
    assert result.log_likelihood == near(expected["logLik"])
    assert [result.tests[0].statistic, result.tests[0].df] == near([fit["G2"], fit["df"]])


def test_correlations_in_nigeria():
    case = right("correlation_nigeria")
    variables = [{"column": name} for name in case["variables"]]
    variables[0]["design"] = SIXTHS
    result = run("correlation", data("nigeria"), variables=variables)
    assert result.n == case["n"]
    assert result.matrix == [near(row) for row in case["expected"]["r"]]
    # RRreg's bootstrap has 100 replicates, so its errors are good to about 20%.
    bootstrap = case["peers"][0]["bootstrap_se"][0][1:]
    assert [each.se for each in result.correlations[:3]] == pytest.approx(bootstrap, rel=0.2)


def test_correlations_among_students():
    case = right("correlation_rrtcs_students")
    variables = [
        {"column": name, "design": {"type": "unrelated", "p_sensitive": 0.5, "p_harmless_yes": q}}
        for name, q in zip(case["variables"], case["design"]["alpha"], strict=True)
    ]
    result = run("correlation", data("rrtcs_students"), variables=variables)
    assert result.matrix == [near(row) for row in case["expected"]["r"]]
