"""Replicate weights in the analyses of randomized answers, against R's survey package."""

import json
import subprocess
from typing import get_args

import numpy as np
import pytest
from scipy import stats

import veilstat
from tests.analyses.test_prevalence_sampling import flat
from tests.design_cases import refusal, run
from tests.oracles.designs import DIRECT, FORCED, SCRAMBLED, force
from tests.shared import ROOT, program
from veilstat.analyses import replicates
from veilstat.analyses.parsing import validate
from veilstat.analyses.registry import KINDS
from veilstat.reports import describe
from veilstat_schemas.replicates import Method

ROW = np.arange(400)
CLUSTER = ROW // 20
_RNG = np.random.default_rng(0)
SURVEY = {
    "y": force(_RNG.random(400) < 0.4, _RNG),
    "z": force(_RNG.random(400) < 0.3, _RNG),
    "x": _RNG.normal(size=400),
    "cluster": CLUSTER,
    "weight": 10.0 + CLUSTER % 3,
}
SURVEY |= {f"r{k + 1}": SURVEY["weight"] * (k != CLUSTER) * 20 / 19 for k in range(20)}
JACKKNIFE = {"type": "jk1", "columns": {"prefix": "r", "count": 20}}
ONE = {"response": "y", "design": FORCED}
TWO = {"questions": ["y", "z"], "design": FORCED}


@pytest.fixture(scope="module")
def survey():
    script = ROOT / "tests/oracles/replicates.R"
    done = subprocess.run([program("Rscript"), script], capture_output=True, check=True)
    return json.loads(done.stdout)


def sampled(survey, kind, mse):
    """The columns, the request's fields and R's figures."""
    own = survey["kinds"][kind]
    columns = {f"w{k}": weights for k, weights in enumerate(own["weights"])}
    stated = {name: own[name] for name in ("rho", "scale", "rscales")}
    given = {"type": kind, "columns": list(columns), "mse": mse, **stated}
    fields = {"weights": "weight", "replicate_weights": given}
    return survey["rows"] | columns, fields, own["mse" if mse else "centred"]


def jackknifed(kind, columns=SURVEY, meets=run, **fields):
    return meets(kind, columns, **{"weights": "weight", "replicate_weights": JACKKNIFE} | fields)


@pytest.mark.parametrize("mse", [False, True])
@pytest.mark.parametrize("kind", get_args(Method))
def test_each_kind_matches_r(survey, kind, mse):
    columns, fields, r = sampled(survey, kind, mse)
    result = run("prevalence", columns, by="by", totals=True, **ONE, **fields)
    assert flat(result.prevalence) == pytest.approx(r["means"], rel=1e-8)
    assert flat(result.moment) == pytest.approx(r["means"], rel=1e-8)
    assert flat(result.differences) == pytest.approx(r["gaps"], rel=1e-7)
    assert flat(result.totals) == pytest.approx(r["totals"], rel=1e-8)
    assert [result.totals[0].lower, result.totals[0].upper] == pytest.approx(r["interval"])
    assert result.sampling.degrees_of_freedom == r["df"][0]
    last = result.moment[-1]
    assert (last.upper - last.estimate) / last.se == pytest.approx(stats.t.ppf(0.975, r["df"][1]))

    fit = run("regression", columns, response="direct", design=DIRECT, predictors=["x"], **fields)
    assert flat(fit.coefficients) == pytest.approx(r["logistic"], rel=1e-4)
    assert fit.standard_errors == "refits"

    table = run("loglinear", columns, questions=["y"], design=FORCED, **fields)
    assert flat(table.prevalence) == pytest.approx(r["means"][:2], rel=1e-5)

    # R recomputes the correlation in each replicate, which agrees to the first order.
    variables = [{"column": "x"}, {"column": "direct"}]
    found = run("correlation", columns, variables=variables, **fields).correlations
    assert flat(found) == pytest.approx(r["correlation"], rel=0.06)


@pytest.mark.parametrize(
    ("kind", "fields", "part"),
    [
        ("prevalence", {"response": "x", "design": SCRAMBLED}, "prevalence"),
        ("loglinear", TWO, "parameters"),
        ("regression", ONE | {"predictors": ["x"]}, "marginal_effects"),
        ("regression", ONE | {"predictors": ["x"], "estimator": "penalised"}, "coefficients"),
        ("regression", ONE | {"predictors": ["x"], "estimator": "linear"}, "coefficients"),
    ],
)
def test_the_jackknife_is_near_the_linearised_variance(kind, fields, part):
    linearised = run(kind, SURVEY, weights="weight", clusters="cluster", **fields)
    expected = pytest.approx(flat(getattr(linearised, part)), rel=0.03)
    assert flat(getattr(jackknifed(kind, **fields), part)) == expected


def test_a_replicate_that_loses_a_level_brings_back_the_sandwich():
    columns = SURVEY | {"first": (CLUSTER == 0) * 1}
    fields = {"response": "y", "design": DIRECT, "predictors": ["x", "first"]}
    fields["estimator"] = "maximum_likelihood"
    result = jackknifed("regression", columns, **fields)
    linearised = run("regression", columns, weights="weight", clusters="cluster", **fields)
    assert result.standard_errors == "sandwich"
    assert flat(result.coefficients) == pytest.approx(flat(linearised.coefficients), rel=0.02)


def test_a_subgroup_within_one_cluster_has_no_error():
    columns = SURVEY | {"first": CLUSTER == 0}
    result = jackknifed("prevalence", columns, by="first", totals=True, **ONE)
    assert [each.se is None for each in result.prevalence + result.totals] == [0, 0, 1] * 2


def test_factors_and_frequency_tables_equal_whole_weights_and_rows():
    repeats = ROW % 3
    rows = {name: column.repeat(repeats) for name, column in SURVEY.items()}
    factors = {f"f{k:02}": SURVEY[f"r{k}"] / SURVEY["weight"] for k in range(1, 21)}
    given = {"type": "jk1", "columns": {"prefix": "f", "count": 20, "digits": 2}, "combined": False}
    columns, fields = SURVEY | factors | {"n": repeats}, ONE | {"totals": True}
    table = jackknifed("prevalence", columns, count_column="n", replicate_weights=given, **fields)
    assert flat(table.totals) == pytest.approx(
        flat(jackknifed("prevalence", rows, **fields).totals)
    )


def test_stated_degrees_of_freedom_replace_the_rank():
    given = JACKKNIFE | {"degrees_of_freedom": 7}
    (found,) = jackknifed("prevalence", replicate_weights=given, **ONE).moment
    assert (found.upper - found.estimate) / found.se == pytest.approx(stats.t.ppf(0.975, 7))


@pytest.mark.parametrize(
    ("given", "code", "pointer"),
    [
        ({"type": "fay"}, "replicate_weights", "/rho"),
        ({"type": "jkn"}, "replicate_weights", "/rscales"),
        ({"type": "other"}, "replicate_weights", "/scale"),
        ({"rho": 0.5}, "replicate_weights", "/rho"),
        ({"rscales": [1, 1]}, "replicate_weights", "/rscales"),
        ({"columns": ["r1", "r1"]}, "replicate_weights", "/columns"),
        ({"columns": "r[0-9]+"}, "replicate_weights", "/columns"),
        ({"columns": ["r1", "gap"]}, "invalid_replicate_weight", "/columns/1"),
        ({"columns": ["r1", "twin"]}, "no_degrees_of_freedom", ""),
        ({"combined": False}, "replicate_weights_scale", ""),
    ],
)
def test_faulty_replicate_weights_are_refused(given, code, pointer):
    columns = SURVEY | {"gap": np.where(ROW == 9, np.nan, SURVEY["r2"]), "twin": SURVEY["r1"]}
    found = jackknifed("prevalence", columns, refusal, replicate_weights=JACKKNIFE | given, **ONE)
    assert found == (code, f"/replicate_weights{pointer}")


@pytest.mark.parametrize("fields", [{"weights": None}, {"clusters": "x"}, {"population_size": 999}])
def test_replicate_weights_go_with_weights_and_nothing_else(fields):
    found = jackknifed("prevalence", meets=refusal, **ONE, **fields)
    assert found == ("replicate_weights", f"/{next(iter(fields))}")


def test_too_many_weights_are_refused(monkeypatch):
    monkeypatch.setattr(replicates, "MOST_WEIGHTS", 400 * 20 - 1)
    assert jackknifed("prevalence", meets=refusal, **ONE)[0] == "too_many_replicate_weights"


def test_a_random_intercept_needs_one_replicate_weight_a_person():
    fields = ONE | {"random_intercept": "person"}
    found = jackknifed("regression", SURVEY | {"person": ROW % 60}, refusal, **fields)
    assert found[0] == "varies_within_person"


def test_a_comparison_corrects_its_tests_as_under_the_clusters():
    table = TWO | {"data": {"dataset_id": "given"}, "weights": "weight"}
    replicated, linearised = (
        run("comparison", given=SURVEY, tables=[table | design], self_protection=["none"]).tests[0]
        for design in ({"replicate_weights": JACKKNIFE}, {"clusters": "cluster"})
    )
    assert replicated.method == "rao_scott"
    assert replicated.statistic == pytest.approx(linearised.statistic, rel=0.01)


@pytest.mark.parametrize(
    ("kind", "fields", "words"),
    [
        ("prevalence", ONE | {"totals": True}, "Number of people in the population"),
        ("regression", ONE | {"predictors": ["x"], "estimator": "linear"}, "refitting the model"),
        ("loglinear", TWO, "19 design degrees of freedom"),
        ("correlation", {"variables": [{"column": "x"}, {"column": "y"}]}, "scaled by 0.95"),
    ],
)
def test_a_report_says_what_was_used(kind, fields, words):
    fields = fields | {"weights": "weight", "replicate_weights": JACKKNIFE}
    request = validate(KINDS[kind].request, fields | {"data": {"dataset_id": "given"}})
    report = describe(request, veilstat.run(request, {"given": SURVEY}))
    assert "20 replicate weights (the delete-one jackknife, JK1" in report.methods
    assert "linearised variances" not in report.methods
    assert words in " ".join([report.methods, *(table.title for table in report.tables)])


@pytest.mark.parametrize("kind", ["jkn", "bootstrap"])
def test_a_filter_makes_a_domain_as_in_r(survey, kind):
    columns, fields, r = sampled(survey, kind, mse=True)
    result = run("prevalence", columns, {"where": {"by": [2]}}, totals=True, **ONE, **fields)
    assert flat(result.prevalence + result.totals) == pytest.approx(
        r["means"][-2:] + r["totals"][-2:]
    )
    assert result.sampling.degrees_of_freedom == r["df"][1]
