"""Simulated surveys with known truth, one for each kind of regression. Tests use them too.

The answers are drawn here from the models' definitions, with nothing from the engine.
"""

import itertools
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit, softmax

import veilstat
from veilstat.analyses.parsing import validate
from veilstat_schemas.regression import RegressionRequest

FORCED = {"type": "forced", "p_forced_yes": 1 / 6, "p_forced_no": 1 / 12}


def regress(columns, **fields):
    """Run a regression on a mapping of columns or a file. The design is `FORCED` unless given."""
    document = {"data": {"dataset_id": "data"}, "response": "answer", "design": FORCED} | fields
    return veilstat.run(validate(RegressionRequest, document), {"data": columns})


@dataclass(frozen=True)
class Case:
    columns: dict
    fields: dict
    truth: dict = field(default_factory=dict)
    """By the result's list, then by the estimate's name."""

    def fit(self, **changes):
        return regress(self.columns, **self.fields | changes)


def chance(rng, probability):
    return (rng.random(np.shape(probability)) < probability).astype(float)


def forced(rng, trait):
    return chance(rng, np.where(trait, 11 / 12, 1 / 6))


def covariates(rng, rows):
    return {"x": rng.normal(size=rows), "male": chance(rng, np.full(rows, 0.5))}


def population_mean(function):
    """The mean of function(x, male) over the distribution of `covariates`."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    return sum(function(nodes, male) @ weights for male in (0, 1)) / (2 * weights.sum())


def binary(rng, rows, intercept=-1.0):
    columns = covariates(rng, rows)

    def prevalence(x, male):
        return expit(intercept + 0.6 * x + 0.5 * male)

    columns["answer"] = forced(rng, chance(rng, prevalence(**columns)))
    effects = {
        "x": population_mean(lambda x, m: 0.6 * prevalence(x, m) * (1 - prevalence(x, m))),
        "male": population_mean(lambda x, _: prevalence(x, 1) - prevalence(x, 0)),
    }
    truth = {
        "coefficients": {"intercept": intercept, "x": 0.6, "male": 0.5},
        "prevalence": {"prevalence": population_mean(prevalence)},
        "marginal_effects": effects,
        "predictions": {"x=1, male=0": prevalence(1, 0)},
    }
    return Case(columns, {"predictors": ["x", "male"], "at": [{"x": 1, "male": 0}]}, truth)


def wide_binary(rng, rows, width, indicators=0):
    """Many predictors with small effects, the last few of them 0 or 1."""
    columns = {f"x{index}": rng.normal(size=rows) for index in range(width - indicators)}
    columns |= {f"d{index}": chance(rng, np.full(rows, 0.4)) for index in range(indicators)}
    names = list(columns)
    predictor = -1 + sum(0.3 * (-1) ** k * column for k, column in enumerate(columns.values()))
    return Case(
        columns | {"answer": forced(rng, chance(rng, expit(predictor)))}, {"predictors": names}
    )


def survey(rng, rows):
    """Clusters of 20 that share much of `x` and of their answers, with men sampled at a third."""
    cluster = np.arange(rows) // 20
    x = 0.7 * rng.normal(size=rows // 20)[cluster] + np.sqrt(0.51) * rng.normal(size=rows)
    male = chance(rng, np.full(rows, 0.25))
    # A shared uniform number keeps each person's chance, and makes a cluster alike.
    uniform = np.where(rng.random(rows) < 0.5, rng.random(rows // 20)[cluster], rng.random(rows))
    columns = {
        "x": x,
        "male": male,
        "answer": forced(rng, uniform < expit(-1 + 0.6 * x + 0.5 * male)),
        "weight": 1 + 2 * male,
        "stratum": cluster % 4,
        "cluster": cluster,
    }
    like = binary(rng, 1)
    fields = like.fields | {"weights": "weight", "strata": "stratum", "clusters": "cluster"}
    return Case(columns, fields, like.truth)


def one_sayers(rng, rows):
    columns = covariates(rng, rows)
    trait = chance(rng, expit(-1 + 0.6 * columns["x"]))
    p = np.where(np.arange(rows) % 2, 0.2, 0.8)
    complies = 1 - chance(rng, expit(-1.5 + 0.5 * columns["male"]))
    columns |= {"p": p, "answer": chance(rng, np.where(trait, p, 1 - p)) * complies}
    design = {
        "type": "extended_crosswise",
        "group": "p",
        "p_harmless_yes": {"0.2": 0.2, "0.8": 0.8},
        "one_sayers": True,
    }
    truth = {
        "coefficients": {"intercept": -1, "x": 0.6},
        "noncompliance_coefficients": {"intercept": -1.5, "male": 0.5},
    }
    fields = {"design": design, "predictors": ["x"], "noncompliance_predictors": ["male"]}
    return Case(columns, fields, truth)


def _draw(rng, chances):
    """A state for each row, from chances (rows, states)."""
    return (rng.random((len(chances), 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)


def multinomial(rng, rows):
    columns = covariates(rng, rows)
    x = columns["x"]
    state = _draw(rng, softmax(np.column_stack([0 * x, -1 + 0.6 * x, -1.3 - 0.4 * x]), axis=1))
    columns |= {"ever": forced(rng, state > 0), "last_year": forced(rng, state == 2)}
    classes = {"never": "00", "former": "10", "recent": "11"}
    design = {"type": "joint", "questions": [FORCED, FORCED], "classes": classes}
    truth = {
        "former: intercept": -1,
        "former: x": 0.6,
        "recent: intercept": -1.3,
        "recent: x": -0.4,
    }
    fields = {"response": ["ever", "last_year"], "design": design, "predictors": ["x"]}
    return Case(columns, fields, {"coefficients": truth})


def self_protection(rng, rows, questions=4):
    """Associated traits that depend on `x`, and self-protection that depends on `x` and `male`."""
    columns = covariates(rng, rows)
    names = list("ABCDEFGH"[:questions])
    intercepts, slopes = np.linspace(-2, -1.2, questions), np.linspace(0.6, -0.3, questions)
    profiles = np.array(list(itertools.product((0, 1), repeat=questions)))
    pairs = profiles.sum(axis=1) * (profiles.sum(axis=1) - 1) / 2
    association = 2.4 / questions

    def chances(x):
        return softmax(
            (intercepts + np.outer(x, slopes)) @ profiles.T + association * pairs, axis=1
        )

    def protects(x, male):
        return expit(-1.5 + 0.4 * x + 0.5 * male)

    complies = 1 - chance(rng, protects(**columns))
    traits = profiles[_draw(rng, chances(columns["x"]))]
    columns |= dict(zip(names, forced(rng, traits.T) * complies, strict=True))
    truth = {
        "coefficients": {f"{n}: intercept": b for n, b in zip(names, intercepts, strict=True)}
        | {f"{n}: x": b for n, b in zip(names, slopes, strict=True)},
        "associations": {":".join(pair): association for pair in itertools.combinations(names, 2)},
        "noncompliance_coefficients": {"intercept": -1.5, "x": 0.4, "male": 0.5},
        "noncompliance": {"self_protection": population_mean(protects)},
        "prevalence": {
            name: population_mean(lambda x, _, has=has: chances(x) @ has)
            for name, has in zip(names, profiles.T, strict=True)
        },
    }
    fields = {
        "response": names,
        "predictors": ["x"],
        "self_protection": "basic",
        "noncompliance_predictors": ["x", "male"],
    }
    return Case(columns, fields, truth)


def random_intercept(rng, people, questions=4, sd=1.0, protection=False):
    """Wide data. With `protection` a fifth or so say no to everything, men more often."""
    columns = covariates(rng, people)
    names = [f"q{index}" for index in range(questions)]
    shifts = np.linspace(0, 0.6, questions)
    person = -1 + 0.6 * columns["x"] + sd * rng.normal(size=people)
    answers = forced(rng, chance(rng, expit(person + shifts[:, None])))
    fields = {"response": names, "predictors": ["x"], "random_intercept": True}
    truth = {
        "coefficients": {"intercept": -1, "x": 0.6, f"question[{names[-1]}]": 0.6},
        "variation": {"random_intercept_sd": sd},
    }
    if protection:
        answers *= 1 - chance(rng, expit(-1.5 + 0.5 * columns["male"]))
        fields |= {"self_protection": "basic", "noncompliance_predictors": ["male"]}
        truth["noncompliance_coefficients"] = {"intercept": -1.5, "male": 0.5}
    return Case(columns | dict(zip(names, answers, strict=True)), fields, truth)


def long_form(case):
    """A case of `random_intercept` with a row for each answer."""
    names, people = case.fields["response"], len(case.columns["x"])
    columns = {name: np.tile(case.columns[name], len(names)) for name in ("x", "male")} | {
        "id": np.tile(np.arange(people), len(names)),
        "question": np.repeat(names, people),
        "answer": np.concatenate([case.columns[name] for name in names]),
    }
    fields = {"response": "answer", "predictors": ["x", "question"], "random_intercept": "id"}
    return Case(columns, case.fields | fields, case.truth)


def outcome(rng, rows, family="linear"):
    """The trait and `x` are related, and each has an effect of 1 on the outcome."""
    columns = covariates(rng, rows)
    trait = chance(rng, expit(-0.7 + columns["x"]))
    mean = -0.5 + columns["x"] + trait
    linear = family == "linear"
    columns["y"] = mean + rng.normal(size=rows) if linear else chance(rng, expit(mean))
    truth = {
        "coefficients": {"intercept": -0.5, "x": 1, "answer": 1},
        "trait_coefficients": {"intercept": -0.7, "x": 1},
    }
    fields = {"predictors": ["x"], "outcome": {"column": "y", "family": family}}
    return Case(columns | {"answer": forced(rng, trait)}, fields, truth)
