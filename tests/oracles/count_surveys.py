"""Simulated surveys of a count whose true mean is known."""

import numpy as np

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
