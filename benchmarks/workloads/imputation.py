"""Imputations and poolings of several shapes, and the simulated survey that they use."""

from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Workload

MARITAL = {"married": 0.0, "widowed": -0.3, "divorced": 0.5, "never": 0.3}
SHARES = [0.5, 0.05, 0.2, 0.25]
REQUEST = {"count": "partners", "covariates": ["age", "educ", "marital"], "by": "sex", "seed": 1}
DESIGN = {"weights": "weight", "strata": "stratum", "clusters": "psu"}


def survey(rows, rng, *, misreported=False, noise="gamma", level=8.0, size=0.8):
    """Columns of a survey, with each row's expected count in "expected".

    Men and women have the same accurate counts. If `misreported`, men add half and women drop 40%.
    The counts are Poisson mixed over "gamma" noise (the negative binomial), "lognormal" or "none".
    """
    age, educ = rng.integers(18, 80, rows), rng.integers(8, 19, rows)
    marital, male = rng.choice(4, rows, p=SHARES), rng.random(rows) < 0.5
    effects = np.array(list(MARITAL.values()))[marital]
    expected = level * np.exp(0.014 * (age - 48) + 0.03 * (educ - 13) + effects)
    if misreported:
        expected *= np.where(male, 1.5, 0.6)
    mixing = {
        "gamma": lambda: rng.gamma(size, 1 / size, rows),
        "lognormal": lambda: rng.lognormal(-0.5, 1, rows),
        "none": lambda: 1,
    }
    return {
        "sex": np.where(male, "male", "female"),
        "age": age,
        "educ": educ,
        "marital": np.array(list(MARITAL))[marital],
        "partners": rng.poisson(expected * mixing[noise]()),
        "weight": rng.lognormal(0, 0.4, rows).round(3),
        "stratum": rng.integers(1, 31, rows),
        "psu": rng.integers(1, 3, rows),
        "expected": expected,
    }


def true_mean(level=8.0):
    """The population's mean accurate count, exactly: the covariates are independent."""
    age = np.exp(0.014 * (np.arange(18, 80) - 48)).mean()
    educ = np.exp(0.03 * (np.arange(8, 19) - 13)).mean()
    return level * age * educ * (np.exp(list(MARITAL.values())) @ SHARES)


def workloads(rng) -> Iterator[Workload]:
    def imputation(size, note, rows, validation_rows, request=None, further=None, **shape):
        tables = {
            "main": survey(rows, rng, misreported=True, **shape),
            "validation": survey(validation_rows, rng, **shape),
        }
        for name, make in (further or {}).items():
            for columns in tables.values():
                columns[name] = make(len(columns["age"]))
        note = f"{rows:,} and {validation_rows:,} rows, {note}"
        return Workload("imputation", size, note, REQUEST | (request or {}), tables)

    def regions(count):
        return {"region": lambda rows: np.char.add("r", rng.integers(count, size=rows).astype(str))}

    design = DESIGN | {"validation_sampling": DESIGN}
    wide = {"covariates": [*REQUEST["covariates"], "region"]}
    income = {"covariates": [*REQUEST["covariates"], "income"]}
    continuous = {"income": lambda rows: rng.normal(size=rows)}
    grid = {"correlation": 0.5, "sensitivity": [0.0, 0.25, 0.5, 0.75]}
    yield imputation("small", "defaults", 200, 100)
    yield imputation("usual", "defaults", 2500, 100)
    yield imputation("usual", "heavy tails, designs", 2500, 8000, design, noise="lognormal")
    yield imputation("usual", "a rare event", 2500, 1000, level=0.1)
    yield imputation(
        "usual", "counts in the thousands", 2500, 1000, {"confirm_counts": True}, level=2e3
    )
    yield imputation("usual", "copula and sensitivity", 2500, 1000, grid)
    yield imputation("usual", "30 categories", 2500, 1000, wide, regions(30))
    yield imputation("large", "20 groups", 25_000, 5000, {"by": "region"}, regions(20))
    yield imputation("large", "continuous covariate", 25_000, 10_000, income, continuous)
    for size, sets, quantities in ("small", 5, 1), ("usual", 100, 20), ("large", 500, 200):
        request = {
            "rule": "reiter_2003",
            "estimates": rng.normal(size=(sets, quantities)).tolist(),
            "variances": rng.gamma(5, size=(sets, quantities)).tolist(),
        }
        yield Workload("pooling", size, f"{sets} sets of {quantities}", request)
