"""Requests whose reports the tests read: each kind, and the fits that are hard to show."""

import json
from functools import cache

import numpy as np

import veilstat
from tests.oracles.list_surveys import ANCHORED, anchored_survey, list_design, list_survey
from tests.requests import example
from tests.shared import ROOT
from veilstat.analyses.registry import KINDS
from veilstat.reports import describe

FORCED = {"type": "forced", "p_forced_yes": 0.15, "p_forced_no": 0.1}
YEARS = {
    table.pop("name"): table
    for table in json.loads((ROOT / "examples/social-welfare-comparison.json").read_text())[
        "tables"
    ]
}
LONG = (
    "In the last twelve months, have you ever done any paid work, however small, without reporting "
    "the income to the social services department: "
)
HOSTILE = [
    "=1+1",
    '<script>alert("x")</script></svg></style>',
    "[bold red]$x_1$ {{ 7 * 7 }}\x1b[31m",
    "<r><t>\"&'</t></r>",
]


def randomized(truth, rng):
    dice = rng.random(truth.shape)
    return np.where(dice < 0.15, 1, np.where(dice < 0.25, 0, truth))


def counts(questions, n):
    """Traits that go together, and 15% who say no to everything."""
    rng = np.random.default_rng(1)
    chances = np.linspace(0.05, 0.3, questions) * rng.gamma(4, 1 / 4, (n, 1))
    answers = randomized(rng.random((n, questions)) < chances, rng) * (rng.random((n, 1)) > 0.15)
    profiles, seen = np.unique(answers @ 2 ** np.arange(questions), return_counts=True)
    return {f"{p:0{questions}b}"[::-1]: c for p, c in zip(profiles, seen.tolist(), strict=True)}


def respondents(
    names=("answer", "age", "region", "income"), levels=("north", "south", "west"), n=900
):
    rng = np.random.default_rng(2)
    age, region = rng.integers(18, 70, n), rng.integers(len(levels), size=n)
    trait = rng.random(n) < 1 / (1 + np.exp(1 + 0.04 * (age - 40) - 0.9 * (region == 1)))
    columns = randomized(trait, rng), age, np.array(levels)[region], rng.normal(20 + 4 * trait, 5)
    return {"columns": {name: each.tolist() for name, each in zip(names, columns, strict=True)}}


def survey(rows, factor, names=("partners", "age", "sex"), levels=("men", "women")):
    rng = np.random.default_rng(rows)
    age, group = rng.integers(18, 70, rows), rng.integers(len(levels), size=rows)
    mean = 6 * np.exp(0.01 * (age - 45)) * np.where(group == 0, factor, 1 / factor)
    columns = rng.poisson(mean * rng.gamma(1.5, 1 / 1.5, rows)), age, np.array(levels)[group]
    return {"columns": {name: each.tolist() for name, each in zip(names, columns, strict=True)}}


def imputation(names=("partners", "age", "sex"), levels=("men", "women"), **fields):
    return {
        "main": survey(400, 1.5, names, levels),
        "validation": survey(250, 1, names, levels),
        "count": names[0],
        "covariates": [names[1]],
        "by": names[2],
        "nests": 5,
        "seed": 987654321,
    } | fields


def linked():
    data = respondents()["columns"]
    data["measured"] = [
        value + age % 3 for value, age in zip(data["income"], data["age"], strict=True)
    ]
    fields = {
        "count": None,
        "variable": "income",
        "validation_variable": "measured",
        "linked": True,
    }
    sources = {"main": {"columns": data}, "validation": {"columns": data}}
    return imputation(**sources, **fields, by="answer", keep=["region"])


def ordered():
    fields = {"count": None, "variable": "region", "levels": ["south", "west", "north"]}
    return imputation(main=respondents(), validation=None, by="answer") | fields


def labelled(prefix, labels):
    """Each kind that shows users' labels, with these four."""
    data = respondents(labels, labels[:3])
    asked = {"data": data, "response": labels[0], "design": FORCED}
    tables = [{"name": name, "questions": labels, **YEARS["2002"]} for name in labels[:2]]
    variables = [{"column": labels[0], "design": FORCED}, {"column": labels[1]}]
    pooled = {"estimates": [[1, 2, 3, 4], [2, 3, 3, 5]], "variances": [[1, 1, 1, 1]] * 2}
    cases = {
        "loglinear": YEARS["2002"] | {"questions": labels},
        "comparison": {"tables": tables, "self_protection": ["basic"], "bootstrap": 19, "seed": 1},
        "prevalence": asked | {"by": labels[2]},
        "regression": asked | {"predictors": labels[1:3]},
        "correlation": {"data": data, "variables": variables},
        "simulation": example("simulation")
        | {"questions": labels, "terms": [], "truth": {"prevalence": [0.2] * 4}, "surveys": 20},
        "imputation": imputation(labels[:3], labels[:2]),
        "pooling": {"rule": "rubin", "names": labels} | pooled,
    }
    return {f"{prefix} {kind}": (kind, request) for kind, request in cases.items()}


_ASKED = {"data": respondents(), "response": "answer", "design": FORCED}
_MORE = {"other": [0, 1, 0] * 300, "sex": ["f", "m"] * 450}
_ITEMS = _ASKED | {
    "data": {"columns": respondents()["columns"] | _MORE},
    "response": ["answer", "other"],
}


def _inline(columns):
    return {"columns": {name: each.astype(float).tolist() for name, each in columns.items()}}


_LIST = list_survey(np.random.default_rng(1), 1200, 0.2, slope=1.2)[0]
_LIST["arm"] = _LIST["long"] * (1 + _LIST["place"])
_LISTED = {"data": _inline(_LIST), "response": "count", "design": list_design()}
_TWO_ITEMS = _LISTED | {"design": list_design(group="arm", short_list=0, long_list=[1, 2])}
_ON_TWO = {"predictors": ["real", "shifts"]}
_ANCHORED = {
    "data": _inline(anchored_survey(np.random.default_rng(1), 1500, 0.2, 0.7, slope=1)[0]),
    "response": "answer",
    "design": ANCHORED,
}

CASES = {kind: (kind, example(kind)) for kind in KINDS} | {
    "boundary": ("loglinear", YEARS["2006"] | {"bootstrap": 50, "seed": 1}),
    "unidentified": ("loglinear", YEARS["2006"] | {"self_protection": "two_parameter"}),
    "weak": ("loglinear", YEARS["2002"] | {"self_protection": "two_parameter"}),
    "ill-fitting": ("loglinear", YEARS["2000"] | {"order": 1, "self_protection": "none"}),
    "saturated": ("loglinear", {"design": FORCED, "counts": counts(2, 800)}),
    "12 questions": ("loglinear", {"design": FORCED, "counts": counts(12, 4000), "order": 1}),
    "two years": (
        "comparison",
        {
            "tables": [{"name": year, **YEARS[year]} for year in ("2002", "2006")],
            "self_protection": ["basic", "two_parameter"],
            "bootstrap": 19,
            "seed": 1,
        },
    ),
    "subgroups": ("prevalence", _ASKED | {"by": "region"}),
    "crossed": ("prevalence", _ITEMS | {"response": "answer", "by": ["sex", "region"]}),
    "items": ("prevalence", _ITEMS | {"by": "region", "reference": "south"}),
    "nobody": ("prevalence", {"design": FORCED, "counts": {"0": 430, "1": 70}}),
    "swapped": ("prevalence", {"design": FORCED, "counts": {"0": 20, "1": 980}}),
    "cheaters": (
        "prevalence",
        {
            "design": {"type": "cheater_detection", "p_forced_yes": {"A": 0.2, "B": 0.7}},
            "counts": {"A": {"0": 340, "1": 160}, "B": {"0": 190, "1": 310}},
        },
    ),
    "categories": (
        "prevalence",
        {
            "design": {"type": "forced_categories", "p_forced": [0.1, 0.1, 0.1]},
            "counts": {"0": 500, "1": 250, "2": 150},
        },
    ),
    "amount": (
        "prevalence",
        _ASKED
        | {"response": "income", "by": "region"}
        | {"design": {"type": "scrambled", "addend": {"mean": 2, "sd": 1}}},
    ),
    "predictors": (
        "regression",
        _ASKED | {"predictors": ["age", "region"], "tests": True, "at": [{"age": 30}]},
    ),
    "outcome": (
        "regression",
        _ASKED | {"predictors": ["age"], "outcome": {"column": "income", "family": "linear"}},
    ),
    "list": ("prevalence", _LISTED | {"by": "real"}),
    "double list": (
        "prevalence",
        _LISTED | {"design": list_design(second_list="second", direct="direct")},
    ),
    "two list items": ("prevalence", _TWO_ITEMS | {"by": "real"}),
    "list regression": ("regression", _TWO_ITEMS | _ON_TWO),
    "list logit": ("regression", _LISTED | _ON_TWO | {"estimator": "penalised", "tests": True}),
    "binomial list": (
        "regression",
        _LISTED
        | _ON_TWO
        | {"estimator": "maximum_likelihood", "misreporting": ["floor"], "intervals": "wald"},
    ),
    "anchor": ("prevalence", _ANCHORED | {"by": "real"}),
    "anchor regression": ("regression", _ANCHORED | {"predictors": ["real", "hurried"]}),
    "out of reach": ("power", {"design": FORCED, "n": 2, "power": 0.99}),
    "sizes": ("simulation", example("simulation") | {"n": [300, 1500], "surveys": 30}),
    "two sexes": ("imputation", imputation(sensitivity=[0, 0.3, 0.6], correlation=0.3)),
    "count model": ("imputation", imputation(family="negative_binomial")),
    "linked": ("imputation", linked()),
    "ordered": ("imputation", ordered()),
    "quantiles": ("pooled_analysis", {"model": "quantile", "outcome": "partners_corrected"}),
    "joint test": ("pooled_analysis", example("pooled_analysis") | {"tests": [["age"]]}),
    "perturbation": ("imputation", imputation(validation=None, by=None)),
    **labelled("hostile", HOSTILE),
    **labelled(
        "long",
        [
            LONG + each
            for each in (
                "odd jobs",
                "a trade",
                "selling things at markets or on the internet",
                "tips",
            )
        ],
    ),
}


@cache
def performed(name):
    """The request and its outcome."""
    kind, body = CASES[name]
    request = KINDS[kind].request.model_validate(body)
    parent = KINDS[kind].parent
    return request, veilstat.perform(request, parent=parent and performed(parent)[1])


@cache
def report(name):
    request, outcome = performed(name)
    return describe(request, outcome.result)
