"""One design of each type, and answers that are drawn under some of them."""

import numpy as np

FORCED = {"type": "forced", "p_forced_yes": 1 / 6, "p_forced_no": 1 / 12}
DIRECT = {"type": "direct"}
SCRAMBLED = {
    "type": "scrambled",
    "p_true_amount": 0.5,
    "p_scrambled": 0.4,
    "p_replaced": 0.1,
    "multiplier": {"mean": 1.2, "sd": 0.3},
    "addend": {"mean": 0.5, "sd": 1.0},
    "replacement": {"mean": 2.0, "sd": 1.0},
}


def _grouped(type, **fields):
    return {"type": type, "group": "group", **fields}


# Each design with the true value of its nuisance rate.
DESIGNS = {
    "direct": (DIRECT, 0),
    "warner": ({"type": "warner", "p_sensitive": 0.7}, 0),
    "crosswise": ({"type": "crosswise", "p_harmless_yes": 0.25}, 0),
    "triangular": ({"type": "triangular", "p_harmless_yes": 0.25}, 0),
    "mangat": ({"type": "mangat", "p_sensitive": 0.75}, 0),
    "forced": (FORCED, 0),
    "forced_categories": ({"type": "forced_categories", "p_forced": [0.1, 0.1, 0.1]}, 0),
    "unrelated": ({"type": "unrelated", "p_sensitive": 0.7, "p_harmless_yes": 1 / 12}, 0),
    "kuk": ({"type": "kuk", "p_yes_if_yes": 0.8, "p_yes_if_no": 0.2}, 0),
    "kuk, 3 draws": ({"type": "kuk", "p_yes_if_yes": 0.8, "p_yes_if_no": 0.2, "draws": 3}, 0),
    "custom": ({"type": "custom", "p_yes_if_yes": 0.9, "p_yes_if_no": 0.15}, 0),
    "matrix": ({"type": "matrix", "p_answer_if_class": [[0.7, 0.1], [0.2, 0.3], [0.1, 0.6]]}, 0),
    "joint": (
        {
            "type": "joint",
            "questions": [FORCED, FORCED],
            "classes": {"never": "00", "former": "10", "recent": "11"},
        },
        0,
    ),
    "extended_crosswise": (_grouped("extended_crosswise", p_harmless_yes={"0": 0.2, "1": 0.8}), 0),
    "extended_crosswise, one-sayers": (
        _grouped("extended_crosswise", p_harmless_yes={"0": 0.2, "1": 0.8}, one_sayers=True),
        0.1,
    ),
    "unrelated_unknown": (_grouped("unrelated_unknown", p_sensitive={"0": 0.8, "1": 0.2}), 0.4),
    "lie_detector": (_grouped("lie_detector", p_sensitive={"0": 1 / 6, "1": 5 / 6}), 0.7),
    "cheater_detection": (_grouped("cheater_detection", p_forced_yes={"0": 0.25, "1": 0.75}), 0.2),
    "by_group": (_grouped("by_group", designs={"0": FORCED, "1": DIRECT}), 0),
}
BY_ROW = {"type": "per_row", "p_yes_if_yes": "if_yes", "p_yes_if_no": "if_no"}


def scramble(amounts, rng):
    """Answers under SCRAMBLED."""
    size = len(amounts)
    scrambled = amounts * rng.normal(1.2, 0.3, size) + rng.normal(0.5, 1, size)
    return np.choose(
        rng.choice(3, size, p=[0.5, 0.4, 0.1]), [amounts, scrambled, rng.normal(2, 1, size)]
    )


def force(traits, rng):
    """Answers under FORCED."""
    die = rng.integers(12, size=len(traits))
    return np.where(die < 2, 1, np.where(die == 2, 0, traits))
