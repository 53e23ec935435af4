"""Disclosure risk: how well someone who holds every copy can guess a respondent's real count."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from veilstat.imputation.checks import spread_rows
from veilstat.imputation.estimators import Values
from veilstat.imputation.margins import margin_of
from veilstat.imputation.models import CountModel
from veilstat.imputation.observations import Observations
from veilstat.numerics.arrays import Floats, Ints

Source = Literal["covariates", "perturbed", "corrected"]

FEWEST_ROWS = 5
_MOST_ROWS = 10_000


@dataclass(frozen=True)
class Attack:
    """One way of guessing, tried on some rows. The measures are NaN if those are too few."""

    rows_considered: Literal["all", "unique"]
    guess_from: Source
    rows: int
    exact_share: float = np.nan
    close_share: float = np.nan
    mean_absolute_error: float = np.nan
    partial_correlation: float = np.nan


def attacks(
    data: Observations,
    model: CountModel,
    released: Mapping[Source, Values],
    positions: Ints,
    rng: np.random.Generator,
) -> list[Attack]:
    """Guess the counts of `data`, whose rows stand at `positions` in the `released` copies.

    The guess from the covariates alone treats as many held-out predictions in the same way, so
    the two differ only in whether the respondent's own count had a part in them.
    """
    index = data.patterns.index
    chosen: dict[Literal["all", "unique"], Ints] = {
        "all": np.arange(len(index)),
        "unique": np.flatnonzero(np.bincount(index)[index] == 1),
    }
    results = []
    for name, rows in chosen.items():
        sources: list[Source] = ["covariates", *released]
        if len(rows) < FEWEST_ROWS:
            results += [Attack(name, source, len(rows)) for source in sources]
            continue
        tried = rows[spread_rows(len(rows), _MOST_ROWS)]
        real, matrix = data.counts[tried], _controls(model, data.matrix[tried])
        baseline = model.held_out[tried].repeated(len(released["perturbed"])).draw(rng)
        results.append(Attack(name, "covariates", len(rows), *_accuracy(baseline, real)))
        for source, copies in released.items():
            own = copies[:, positions[tried]]
            leak = _partial_correlation(own, real, matrix)
            results.append(Attack(name, source, len(rows), *_accuracy(own, real), leak))
    return results


def _accuracy(copies: Values, real: Floats) -> tuple[float, float, float]:
    ordered = np.sort(np.ascontiguousarray(copies.T, dtype=np.int64), axis=1)
    errors = np.abs(ordered[:, (len(copies) - 1) // 2] - real)
    close = errors <= np.maximum(1, 0.2 * real)
    return (
        float(np.mean(_most_frequent(ordered) == real)),
        float(close.mean()),
        float(errors.mean()),
    )


def _most_frequent(ordered: Ints) -> Ints:
    """(rows,): the value with the longest run in each sorted row, and the smallest among equals."""
    place = np.arange(ordered.shape[1])
    run_start = np.maximum.accumulate(place * (np.diff(ordered, axis=1, prepend=-1) != 0), axis=1)
    return np.asarray(ordered[np.arange(len(ordered)), (place - run_start).argmax(axis=1)])


def _controls(model: CountModel, matrix: Floats) -> Floats:
    """The covariates, and the curves that the model makes of them, which are no leak either."""
    margin = margin_of(model.mode[None], matrix)
    return np.column_stack([matrix, np.log1p(margin.mean[0]), margin.tail(np.zeros(1))[0]])


def _partial_correlation(copies: Values, real: Floats, matrix: Floats) -> float:
    both = np.column_stack([np.log1p(copies, dtype=float).mean(axis=0), np.log1p(real)])
    residuals = both - matrix @ np.linalg.lstsq(matrix, both)[0]
    products = residuals.T @ residuals
    if len(real) < matrix.shape[1] + FEWEST_ROWS or np.diag(products).min() < 1e-12:
        return np.nan
    return float(products[0, 1] / np.sqrt(products[0, 0] * products[1, 1]))
