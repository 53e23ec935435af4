"""Simulated list experiments and anchored crosswise surveys, with their truth known."""

import numpy as np
from scipy.special import expit, logit, ndtri

# The prevalences of the control items, and the latent correlation of some pairs. None is binomial.
CONTROLS = {
    "neg3": ([0.45, 0.5, 0.8], {(0, 1): -0.6}),
    "neg4": ([0.45, 0.5, 0.85, 0.15], {(0, 1): -0.6, (2, 3): -0.3}),
    "pos3": ([0.5, 0.7, 0.85], {(i, j): 0.4 for j in range(3) for i in range(j)}),
    "pos4": ([0.2, 0.4, 0.6, 0.8], {(i, j): 0.4 for j in range(4) for i in range(j)}),
}


def control_counts(rng, name, shifts):
    """For people whose latent leaning to every item is `shifts`."""
    shares, pairs = CONTROLS[name]
    correlations = np.eye(len(shares))
    for (i, j), value in pairs.items():
        correlations[i, j] = correlations[j, i] = value
    latent = rng.normal(size=(len(shifts), len(shares))) @ np.linalg.cholesky(correlations).T
    return (latent - shifts[:, None] < ndtri(shares)).sum(axis=1)


def list_survey(rng, n, prevalence, controls="neg3", slope=0.0, clusters=0, by_cluster=False):
    """The columns, and the true prevalence and difference in it by `real`.

    `shifts` moves the control items alone, `rare` marks a tenth of people, and with clusters
    `place` describes whole ones. Those three leave the trait alone. Carriers hold more control
    items. With `by_cluster`, whole clusters get the same list and have unequal weights.
    """
    cluster = rng.integers(clusters or n, size=n)
    spread = 0.5 * bool(clusters)
    of_trait, of_controls = rng.normal(0, spread, (2, clusters or n))
    real, shifts, rare = (rng.random((3, n)) < [[0.5], [0.5], [0.1]]).astype(int)
    place = (np.arange(clusters or n) // 2 % 2)[cluster]
    trait = rng.random(n) < expit(logit(prevalence) + slope * real + of_trait[cluster])
    long = cluster % 2 if by_cluster else rng.integers(2, size=n)
    leaning = 0.4 * shifts + 0.3 * trait + 0.6 * of_controls[cluster]
    columns = {
        "count": control_counts(rng, controls, leaning) + trait * long,
        "second": control_counts(rng, controls, leaning) + trait * (1 - long),
        "direct": (trait & (rng.random(n) < 0.5)).astype(int),
        "long": long,
        "real": real,
        "shifts": shifts,
        "rare": rare,
        "place": place,
        "cluster": cluster,
        "weight": rng.lognormal(0, 0.4, n),
    }
    nodes, weights = np.polynomial.hermite_e.hermegauss(30)
    low, high = (
        weights @ expit(logit(prevalence) + slope * each + spread * nodes) / weights.sum()
        for each in (0, 1)
    )
    return columns, (low + high) / 2, high - low


def anchored_survey(rng, n, prevalence, attentive, same_people=True, slope=0.0):
    """Both harmless yes-rates are 0.2. `hurried` halves the odds of attention and does no more."""
    real, hurried = rng.integers(2, size=(2, n))
    chance = expit(logit(prevalence) + slope * real)
    trait, attends = rng.random(n) < chance, expit(logit(attentive) + np.log(2) * (0.5 - hurried))
    first, second = rng.random((2, n)) < attends
    harmless, coins = rng.random((2, n)) < 0.2, rng.integers(2, size=(2, n))
    columns = {
        "answer": np.where(first, trait == harmless[0], coins[0]),
        "anchor": np.where(first if same_people else second, ~harmless[1], coins[1]),
        "real": real,
        "hurried": hurried,
    }
    return columns, (prevalence + expit(logit(prevalence) + slope)) / 2


ANCHORED = {
    "type": "anchored_crosswise",
    "p_harmless_yes": 0.2,
    "anchor": "anchor",
    "anchor_p_harmless_yes": 0.2,
}


def list_design(controls="neg3", **more):
    return {"type": "list", "control_items": len(CONTROLS[controls][0]), "group": "long"} | more
