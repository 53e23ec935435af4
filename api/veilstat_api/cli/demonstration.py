"""The requests and data of `veilstat demo`, written out so that they can be changed and rerun."""

import json
from pathlib import Path

import numpy as np

from veilstat_schemas.loglinear import SOCIAL_WELFARE_2002

_IMPUTATION = {
    "main": {"dataset_id": "simulated-main.csv"},
    "validation": {"dataset_id": "simulated-validation.csv"},
    "count": "partners",
    "covariates": ["age", "married"],
    "by": "sex",
    "sensitivity": [0, 0.3, 0.6],
    "seed": 1,
}


def write_requests(folder: Path) -> dict[str, Path]:
    """Each kind's request file. A file that exists is left as it is, for it may be changed."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(1)
    requests = {"loglinear": SOCIAL_WELFARE_2002, "imputation": _IMPUTATION}
    texts = {f"{kind}.json": json.dumps(each, indent=2) + "\n" for kind, each in requests.items()}
    texts["simulated-main.csv"] = _survey(2000, rng, men=1.5, women=0.7)
    texts["simulated-validation.csv"] = _survey(800, rng, men=1, women=1)
    for name, text in texts.items():
        if not (folder / name).exists():
            (folder / name).write_text(text)
    return {kind: folder / f"{kind}.json" for kind in requests}


def _survey(rows: int, rng: np.random.Generator, men: float, women: float) -> str:
    """Both sexes have as many partners, and report that number times their own factor."""
    sex, age = rng.choice(["men", "women"], rows), rng.integers(18, 70, rows)
    married = rng.random(rows) < 0.2 + 0.01 * (age - 18)
    mean = 7 * np.exp(0.015 * (age - 45) - 0.4 * married) * np.where(sex == "men", men, women)
    partners = rng.poisson(mean * rng.gamma(1.2, 1 / 1.2, rows))
    lines = zip(sex, age, np.where(married, "yes", "no"), partners, strict=True)
    return "sex,age,married,partners\n" + "".join(",".join(map(str, line)) + "\n" for line in lines)
