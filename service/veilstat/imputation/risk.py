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
    results, copies = [], len(released["perturbed"])
    guessed: dict[Source, Floats] = {}
    tried = np.empty(0, np.int64)
    for name, rows in chosen.items():
        if len(rows) < FEWEST_ROWS:
            sources: list[Source] = ["covariates", *released]
            results += [Attack(name, source, len(rows)) for source in sources]
            continue
        # Where every row was tried, the unique ones' guesses are among those.
        own = rows if len(tried) == len(index) else np.arange(min(len(rows), _MOST_ROWS))
        if len(tried) < len(index):
            tried = rows[spread_rows(len(rows), _MOST_ROWS)]
            guessed = {"covariates": _guesses(model.held_out[tried].repeated(copies).draw(rng))}
            for source, each in released.items():
                guessed[source] = _guesses(each.take(positions[tried], axis=1))
        real, matrix = data.counts[tried[own]], _controls(model, data.matrix[tried[own]])
        for source, guesses in guessed.items():
            mode, median, mean_log = guesses[:, own]
            errors = np.abs(median - real)
            figures = mode == real, errors <= np.maximum(1, 0.2 * real), errors
            exact, close, error = np.mean(figures, axis=1).tolist()
            leak = (
                np.nan if source == "covariates" else _partial_correlation(mean_log, real, matrix)
            )
            results.append(Attack(name, source, len(rows), exact, close, error, leak))
    return results


def _guesses(copies: Values) -> Floats:
    """(3, rows): the most frequent value, or the smallest of those, the median and the mean log."""
    narrow = np.promote_types(np.min_scalar_type(copies.max()), np.uint16)
    ordered = np.sort(copies.T.astype(narrow, order="C"), axis=1).T.copy()
    runs = np.zeros(ordered.shape, np.int16)
    for place, repeats in enumerate(ordered[1:] == ordered[:-1]):
        np.multiply(runs[place] + 1, repeats, out=runs[place + 1])
    mode = ordered[runs.argmax(axis=0), np.arange(ordered.shape[1])]
    return np.array([mode, ordered[(len(copies) - 1) // 2], np.log1p(ordered, dtype=float).mean(0)])


def _controls(model: CountModel, matrix: Floats) -> Floats:
    """The covariates, and the curves that the model makes of them, which are no leak either."""
    margin = margin_of(model.mode[None], matrix)
    return np.column_stack([matrix, np.log1p(margin.mean[0]), margin.tail(np.zeros(1))[0]])


def _partial_correlation(mean_log: Floats, real: Floats, matrix: Floats) -> float:
    both = np.column_stack([mean_log, np.log1p(real)])
    residuals = both - matrix @ np.linalg.lstsq(matrix, both)[0]
    products = residuals.T @ residuals
    if len(real) < matrix.shape[1] + FEWEST_ROWS or np.diag(products).min() < 1e-12:
        return np.nan
    return float(products[0, 1] / np.sqrt(products[0, 0] * products[1, 1]))
