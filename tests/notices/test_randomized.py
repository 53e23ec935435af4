from dataclasses import replace

import numpy as np
from scipy.special import expit

from tests.design_cases import run
from tests.notices.catalogue import never_raised
from tests.oracles.designs import DESIGNS, DIRECT, FORCED
from tests.oracles.loglinear import TABLES, PlainModel, survey, tally
from veilstat.analyses import loglinear
from veilstat.errors import FitError
from veilstat.inference import intervals
from veilstat.inference.fit import Fit
from veilstat.notices import randomized

SIXTHS = {"type": "forced", "p_forced_yes": 1 / 6, "p_forced_no": 1 / 12}
PAIRS = {"00": 500, "01": 150, "10": 150, "11": 200}
LIKELIHOOD = {"estimator": "maximum_likelihood"}
COUNTED = {"response": "y", "count_column": "n"}


def prevalences():
    def counted(design, counts):
        return run("prevalence", design=design, counts=counts)

    def grouped(name, counts, **fields):
        columns = {"y": [1, 0, 1, 0], "group": [0, 0, 1, 1], "n": counts, "by": list("aabb")}
        return run("prevalence", columns, **COUNTED, design=DESIGNS[name][0], **fields)

    yield counted(SIXTHS, {"1": 5, "0": 195})
    yield counted({"type": "crosswise", "p_harmless_yes": 0.2}, {"1": 300, "0": 700})
    yield grouped("by_group", [900, 100, 100, 900])
    yield grouped("by_group", [700, 300, 300, 700], by="by")
    cells = {"by": list("aaaabbbb"), "g": list("AABB") * 2, "y": [1, 0] * 4}
    cells["n"] = [1480, 520, 52, 148, 88, 112, 1120, 880]
    rates = {"group": "g", "p_harmless_yes": {"A": 0.2, "B": 0.8}, "one_sayers": True}
    yield run(
        "prevalence", cells, **COUNTED, design={"type": "extended_crosswise"} | rates, by="by"
    )
    yield grouped("cheater_detection", [500, 500, 700, 300])
    yield grouped("lie_detector", [60, 40, 30, 70], by="by")
    columns = {"y": [1, 0, 0] * 20, "school": np.arange(60) // 10}
    columns["by"] = ["a"] * 10 + ["b"] * 49 + [None]
    yield run("prevalence", columns, response="y", design=FORCED, by="by", clusters="school")
    design = {"type": "lie_detector", "p_sensitive": {"0": 0, "1": 0.75}}
    yield counted(design, {"0": {"1": 90, "0": 10}, "1": {"1": 40, "0": 60}})


def correlations():
    variables = [{"column": "y", "design": SIXTHS}, {"column": "x"}]
    yield run("correlation", {"y": [0] * 19 + [1], "x": range(20)}, variables=variables)
    yield run("correlation", {"y": [0, 1] * 300, "x": [0, 1] * 300}, variables=variables)
    yield run("correlation", {"y": [0, 1, 0, 0] * 3, "x": range(12)}, variables=variables)


def tables():
    yield run("loglinear", design=SIXTHS, counts=PAIRS, interval="wilson")
    yield run("loglinear", design=SIXTHS, counts=PAIRS, order=1, self_protection="basic")
    yield run("loglinear", design=SIXTHS, counts=PAIRS, structural_zeros=["01"])
    fields = PlainModel(4).request(TABLES["2002"])
    yield run("loglinear", **fields | {"self_protection": "two_parameter"})
    fields = PlainModel(4).request(TABLES["2006"])
    yield run("loglinear", **fields | {"self_protection": "two_parameter"})
    table = {key: fields[key] for key in ("design", "counts")}
    yield run("comparison", tables=[table], orders=[2], self_protection=["two_parameter"])
    fields = {"order": 1, "self_protection": "multiple_parameter", "counts": {"1011": 2}}
    yield run("loglinear", design={"type": "mangat", "p_sensitive": 0.7}, **fields)
    counts = tally(survey(6, 50, np.random.default_rng(1)))
    yield run("loglinear", **PlainModel(6).request(counts))
    rows = {"A": [0, 0, 1, 1, 1], "B": [0, 1, 0, 1, None], "n": [*PAIRS.values(), 20]}
    rows["w"] = [1, 2, 1, 2, 1]
    fields = {"design": SIXTHS, "questions": ["A", "B"], "count_column": "n", "weights": "w"}
    yield run("loglinear", rows, **fields)
    yield run("comparison", given=rows, tables=[fields | {"data": {"dataset_id": "given"}}])


def regress(counts, **fields):
    columns = {"y": [1, 0, 1, 0], "g": list("aabb"), "n": counts}
    return run("regression", columns, **COUNTED | {"design": SIXTHS, "predictors": ["g"]} | fields)


def regressions():
    yield regress([10, 15, 12, 13])
    yield regress([10, 15, 12, 13], estimator="linear")
    yield regress([400, 600, 9, 31], **LIKELIHOOD)
    yield regress([400, 600, 3, 37], **LIKELIHOOD)
    ceiling = {"type": "by_group", "group": "g", "designs": {"a": DIRECT}, "one_sayers": True}
    for yeses in ([80, 350, 620], [300, 300, 300]):
        counts = [*yeses, *(1000 - each for each in yeses)]
        columns = {"y": [1] * 3 + [0] * 3, "x": [0, 1, 2] * 2, "g": ["a"] * 6, "n": counts}
        yield run("regression", columns, **COUNTED, design=ceiling, predictors=["x"])
    x = np.arange(40.0)
    fields = {"response": "y", "predictors": ["x"], **LIKELIHOOD}
    yield run("regression", {"x": x, "y": x > 20}, **fields, design=DIRECT)
    for rng in np.random.default_rng(3).spawn(2):
        x = rng.lognormal(size=150)
        columns = {"x": x, "y": rng.random(150) < 0.3 + 0.4 * expit(-1 + 0.5 * x), "w": x * 0 + 1}
        yield run("regression", columns, **fields, design={"type": "warner", "p_sensitive": 0.7})
    yield run("regression", columns, response="y", predictors=["x"], design=SIXTHS, weights="w")
    columns = {"y": [1, 2, 1, 2], "smokes": [1, 1, 2, 2], "n": [50, 50, 30, 70]}
    coding = {"mapping": {"1": "yes", "2": "no"}}
    yield run("regression", columns, coding, **COUNTED, design=SIXTHS, predictors=["smokes"])

    def pairs(counts, **fields):
        columns = {"a": [0, 0, 1, 1] * 2, "b": [0, 1] * 4, "x": [0] * 4 + [1] * 4, "n": counts * 2}
        fields |= {"response": ["a", "b"], "count_column": "n", "design": SIXTHS, **LIKELIHOOD}
        return run("regression", columns, **fields)

    yield pairs([48, 52, 52, 48], random_intercept=True)
    yield pairs([500, 150, 150, 200], predictors=["x"], self_protection="basic")
    yield pairs([500, 100, 300, 300], predictors=["x"])


def with_searches_that_fail(monkeypatch):
    def fail(*_):
        raise FitError("not_converged", "No maximum.", "Use fewer terms.")

    def without_ends(*given, **named):
        found = profile(*given, **named)
        return replace(found, upper=found.upper * np.nan)

    def fit_with_evasion(table, evaluator, *given, **named):
        return fail() if "hints" in named else fit(table, evaluator, *given, **named)

    profile, fit = intervals.profile_intervals, loglinear.fit_model
    monkeypatch.setattr(Fit, "restricted", fail)
    monkeypatch.setattr(intervals, "profile_intervals", without_ends)
    monkeypatch.setattr(loglinear, "fit_model", fit_with_evasion)
    tested = regress([400, 600, 300, 700], tests=True)
    table = run("loglinear", **PlainModel(4, order=1).request(TABLES["2002"]))
    assert tested.tests[0].p_value is table.prevalence[0].upper is None
    assert table.uncorrected_prevalence == []
    return [tested, table]


def test_every_warning_is_raised(monkeypatch):
    results = [*prevalences(), *correlations(), *tables(), *regressions()]
    results += with_searches_that_fail(monkeypatch)
    warnings = [each for result in results for each in result.warnings]
    assert never_raised(randomized, warnings) == []
