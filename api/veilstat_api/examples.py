"""A request of each kind that reads a dataset, for the docs page and the forms."""

import json
from pathlib import Path
from typing import Any

# A wheel carries the files in the package, and a clone has them at its top.
_PACKAGED = Path(__file__).parent / "examples"
FOLDER = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[2] / "examples"

_DICE = {"type": "forced", "p_forced_yes": 0.1667, "p_forced_no": 0.0833}
_BENEFITS = {"dataset_id": "benefits.csv"}
_QUESTIONS = ["worked", "odd_jobs", "healthier"]

WITH_DATASET: dict[str, dict[str, Any]] = {
    "loglinear": {
        "data": {"dataset_id": "qualtrics-export.csv", "mapping": {"1": "yes", "2": "no"}},
        "questions": ["Q1", "Q2", "Q3", "Q4"],
        "design": {"type": "forced", "p_forced_yes": 0.1868, "p_forced_no": 0.0671},
    },
    "comparison": {
        "tables": [
            {
                "name": sex,
                "data": _BENEFITS | {"where": {"sex": [sex]}},
                "questions": _QUESTIONS,
                "design": _DICE,
            }
            for sex in ("man", "woman")
        ]
    },
    "prevalence": {
        "data": _BENEFITS | {"derive": {"age_band": {"cut": "age", "breaks": [30, 50]}}},
        "response": "worked",
        "design": _DICE,
        "by": "age_band",
    },
    "regression": {
        "data": _BENEFITS,
        "response": "worked",
        "design": _DICE,
        "predictors": ["age", "sex"],
    },
    "correlation": {
        "data": _BENEFITS,
        "variables": [{"column": "worked", "design": _DICE}, {"column": "age"}],
    },
    "imputation": {
        "main": {"dataset_id": "main-survey.csv"},
        "validation": {"dataset_id": "validation-survey.csv"},
        "variable": "partners",
        "covariates": ["age", "educ", "marital"],
        "by": "sex",
    },
}
"""Each `dataset_id` is the name of a file in `FOLDER`."""


def examples_of(kind: str, own: dict[str, Any]) -> dict[str, Any]:
    """OpenAPI's `examples` for a request's body, beginning with its schema's `own`."""
    text = json.dumps(WITH_DATASET[kind]).replace('"dataset_id": "', '"dataset_id": "ID OF ')
    return {
        "as_it_stands": {"summary": "Runs as it stands", "value": own},
        "with_dataset": {
            "summary": "With a dataset",
            "description": "Upload each file from the project's `examples` folder with "
            "POST /v1/datasets, and put the `id` that it gives in `dataset_id`.",
            "value": json.loads(text),
        },
    }
