"""Disclosure risk: how well someone who holds the files can guess a respondent's real value."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from veilstat.imputation.family import Values
from veilstat.imputation.observations import FEWEST_DONORS
from veilstat.numerics.arrays import Bools, Categorical, Floats, Ints, Variable

Source = Literal["covariates", "columns", "perturbed", "corrected"]

_FOLDS = 5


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


@dataclass(frozen=True)
class Guesses:
    """Each is (rows,)."""

    mode: Floats
    """The most frequent value, or the smallest of those."""
    median: Floats
    mean: Floats
    """For a count, that of log(1 + count)."""

    @classmethod
    def of(cls, copies: Values, *, is_count: bool) -> "Guesses":
        wide = np.promote_types(copies.dtype, np.uint16)  # Bytes are slow to sort.
        ordered = np.sort(copies.T.astype(wide, order="C"), axis=1).T.copy()
        runs = np.zeros(ordered.shape, np.int16)
        for place, repeats in enumerate(ordered[1:] == ordered[:-1]):
            np.multiply(runs[place] + 1, repeats, out=runs[place + 1])
        mode = ordered[runs.argmax(axis=0), np.arange(ordered.shape[1])]
        terms = np.log1p(ordered, dtype=np.float32) if is_count else ordered
        median = ordered[(len(copies) - 1) // 2]
        return cls(mode.astype(float), median.astype(float), terms.mean(axis=0, dtype=float))


@dataclass(frozen=True)
class Targets:
    """The respondents whose values are guessed. Arrays are (rows,)."""

    real: Floats
    sampled: Bools
    """The rows that stand for everyone. In a large survey, unique rows are added to them."""
    unique: Bools
    controls: Floats
    """(rows, p): the model's terms and the curve that it makes of them, which are no leak."""
    is_count: bool

    @property
    def _close(self) -> Floats:
        """The largest error that counts as close."""
        if self.is_count:
            return np.maximum(1, 0.2 * self.real)
        return np.full(len(self.real), 0.2 * self.real.std())

    def attacks(self, guessed: Mapping[Source, Guesses]) -> Iterator[Attack]:
        subsets: dict[Literal["all", "unique"], Ints] = {
            "all": np.flatnonzero(self.sampled),
            "unique": np.flatnonzero(self.unique),
        }
        for name, rows in subsets.items():
            real, close = self.real[rows], self._close[rows]
            for source, guesses in guessed.items():
                if len(rows) < FEWEST_DONORS:
                    yield Attack(name, source, len(rows))
                    continue
                errors = np.abs(guesses.median[rows] - real)
                figures = _is_exact(guesses.mode[rows], real), errors <= close, errors
                exact, near, error = np.mean(figures, axis=1).tolist()
                leak = np.nan
                if source in ("perturbed", "corrected"):
                    leak = self._partial_correlation(guesses.mean[rows], rows)
                yield Attack(name, source, len(rows), exact, near, error, leak)

    def best_from_columns(self, modelled: Guesses, columns: Sequence[Variable]) -> Guesses:
        """The model's guesses, or those from one column's table of values if they hit more."""
        candidates = [modelled]
        for column in columns:
            looked_up = _looked_up(column, self.real, modelled.mode)
            candidates.append(Guesses(looked_up, looked_up, looked_up))

        def hits(guesses: Guesses) -> int:
            if self.is_count:
                return int(_is_exact(guesses.mode, self.real).sum())
            return int((np.abs(guesses.median - self.real) <= self._close).sum())

        return max(candidates, key=hits)

    def _partial_correlation(self, guesses: Floats, rows: Ints) -> float:
        real, controls = self.real[rows], self.controls[rows]
        both = np.column_stack([guesses, np.log1p(real) if self.is_count else real])
        both = (both - both.mean(axis=0)) / np.maximum(both.std(axis=0), 1e-100)
        residuals = both - controls @ np.linalg.lstsq(controls, both)[0]
        products = residuals.T @ residuals
        if len(real) < controls.shape[1] + FEWEST_DONORS or np.diag(products).min() < 1e-12:
            return np.nan
        return float(products[0, 1] / np.sqrt(products[0, 0] * products[1, 1]))


def _is_exact(guesses: Floats, real: Floats) -> Bools:
    """To single precision, in which fractional draws are kept."""
    return np.isclose(guesses, real, rtol=2e-7, atol=0)


def _looked_up(column: Variable, real: Floats, otherwise: Floats) -> Floats:
    """For each row, the commonest real value of other folds' rows that share its `column`."""
    values = column.codes if isinstance(column, Categorical) else column
    codes = np.unique(values, return_inverse=True)[1]
    distinct, places = np.unique(real, return_inverse=True)
    guesses, folds = otherwise.copy(), np.arange(len(real)) % _FOLDS
    for fold in range(_FOLDS):
        held = folds == fold
        pairs, holders = np.unique((codes * len(distinct) + places)[~held], return_counts=True)
        pairs = pairs[np.lexsort((-holders, pairs // len(distinct)))]
        seen, first = np.unique(pairs // len(distinct), return_index=True)
        table = np.full(codes.max() + 1, np.nan)
        table[seen] = distinct[pairs[first] % len(distinct)]
        held &= ~np.isnan(table[codes])
        guesses[held] = table[codes[held]]
    return guesses
