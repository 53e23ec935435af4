"""Products with the model matrix X and the transition matrix P, often too large to build.

Each column of X and each row of P is a Kronecker product over the questions. Cut the questions into
a left and a right part, see a vector over the cells as a matrix (left cells, right cells), and a
product with either becomes two small matrix products. A small table is not cut.
"""

import itertools

import numpy as np

from veilstat.errors import InputError
from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.grouping import distinct_rows
from veilstat.randomized.loglinear.layout import SKIPPED, Layout
from veilstat.randomized.model import Model, kronecker_rows

_SMALL_TABLE = 128
# What one pass of a Python loop costs, in floating-point operations.
_PASS = 1e5
_MOST_COST = 3e10
MOST_SLOPES = 3e7


def _part(model: Model, questions: range) -> tuple[Floats, Ints]:
    """The distinct parts (parts, cells of `questions`) of X's columns, and each column's part."""
    which, example = distinct_rows(model.columns.T[questions], len(model.columns))
    return model.expand(model.columns[example], questions), which


def _pair_products(parts: Floats) -> tuple[Floats, Ints]:
    """The distinct products of two rows of `parts`, and which one (rows, rows) each pair gives."""
    # The entries are 0 and ±1, so equal products have equal sums under any weights.
    weights = np.random.default_rng(0).integers(2**36, size=parts.shape[1])
    _, first, which = np.unique((parts * weights) @ parts.T, return_index=True, return_inverse=True)
    return parts[first // len(parts)] * parts[first % len(parts)], which.reshape(len(parts), -1)


class ModelMatrix:
    """X, of shape (cells, coefficients)."""

    def __init__(self, model: Model) -> None:
        reach = np.cumprod(model.states)
        cut = 0 if model.cells <= _SMALL_TABLE else int(np.sum(reach**2 <= model.cells))
        self._left, left = _part(model, range(cut))
        self._right, right = _part(model, range(cut, model.questions))
        self._places = left * len(self._right) + right
        self._left_pairs, left_pair = _pair_products(self._left)
        self._right_pairs, right_pair = _pair_products(self._right)
        self._pair_places = (
            left_pair[np.ix_(left, left)] * len(self._right_pairs)
            + right_pair[np.ix_(right, right)]
        )
        self._whole = None if cut else self._right[right]
        """X' itself, on a small table."""

    def times(self, coefficients: Floats) -> Floats:
        """(B, coefficients) to (B, cells)."""
        if self._whole is not None:
            return coefficients @ self._whole
        grid = np.zeros((len(coefficients), len(self._left) * len(self._right)))
        grid[:, self._places] = coefficients
        return _sandwich(self._left.T, grid, self._right.T)

    def totals(self, weights: Floats) -> Floats:
        """X'w: (B, cells) to (B, coefficients)."""
        if self._whole is not None:
            return weights @ self._whole.T
        return _sandwich(self._left, weights, self._right).take(self._places, axis=1)

    def gram(self, weights: Floats) -> Floats:
        """X' diag(w) X: (B, cells) to (B, coefficients, coefficients)."""
        moments = _sandwich(self._left_pairs, weights, self._right_pairs)
        gram: Floats = moments.take(self._pair_places, axis=1)
        return gram


def _sandwich(left: Floats, vectors: Floats, right: Floats) -> Floats:
    """(left ⊗ right) times each row of `vectors`."""
    half: Floats = vectors.reshape(-1, right.shape[1]) @ right.T
    if left.size == 1:
        return half
    whole: Floats = left @ half.reshape(len(vectors), left.shape[1], -1)
    return whole.reshape(len(vectors), -1)


class TransitionMatrix:
    """P, of shape (rows, cells): the chance of each row's answers in each cell."""

    def __init__(self, model: Model, layout: Layout) -> None:
        self._model, self._layout = model, layout
        self._codes = [self._code(question) for question in range(model.questions)]
        cut = 0 if model.cells <= _SMALL_TABLE // 2 else min(range(model.questions), key=self._cost)
        if self._cost(cut) > _MOST_COST or layout.rows * model.size > MOST_SLOPES:
            raise InputError(
                "model_too_large",
                f"The data has {layout.rows:,} different combinations of answers, skipped "
                "questions and design probabilities, which is too many for a model of this size.",
                "Use fewer questions or terms, or round probabilities that vary by row.",
            )
        self._left, left = self._rows(range(cut))
        self._right, right = self._rows(range(cut, model.questions))
        self._left_parts, self._left_part = _part(model, range(cut))
        self._right_parts = model.expand(model.columns, range(cut, model.questions))
        self._order = np.argsort(left, kind="stable")
        self._places = np.argsort(self._order)
        self._sorted = bool((np.diff(left) >= 0).all())
        edges = np.searchsorted(left[self._order], np.arange(len(self._left) + 1))
        self._blocks = [
            (slice(start, end), as_slice(right[self._order[start:end]]))
            for start, end in itertools.pairwise(edges)
        ]
        """The rows that share each left part, in sorted order, and their right parts."""
        self._whole = None if cut else np.ascontiguousarray(self._right[right].T)
        """P' itself, on a small table."""

    def times(self, vectors: Floats) -> Floats:
        """(B, cells) to (B, rows)."""
        if self._whole is not None:
            return vectors @ self._whole
        half = self._left @ self._grid(vectors)
        parts = [
            half[:, block] @ self._right[right].T for block, (_, right) in enumerate(self._blocks)
        ]
        return self._unsort(np.concatenate(parts, axis=1))

    def transposed_times(self, weights: Floats) -> Floats:
        """P'w: (B, rows) to (B, cells)."""
        if self._whole is not None:
            return weights @ self._whole.T
        weights = weights if self._sorted else weights[:, self._order]
        parts = [weights[:, rows] @ self._right[right] for rows, right in self._blocks]
        return (self._left.T @ np.stack(parts, axis=1)).reshape(len(weights), -1)

    def slopes(self, vectors: Floats, out: Floats) -> None:
        """Put (P diag(v) X)' in `out`: (B, cells) to (B, coefficients, rows)."""
        if self._whole is not None:
            np.matmul(vectors[:, None] * self._right_parts, self._whole, out=out)
            return
        grid = self._grid(vectors)
        for left, (rows, right) in zip(self._left, self._blocks, strict=True):
            scaled = ((self._left_parts * left) @ grid).take(self._left_part, axis=1)
            scaled *= self._right_parts
            block = scaled.reshape(-1, scaled.shape[2]) @ self._right[right].T
            out[:, :, rows] = block.reshape(*scaled.shape[:2], -1)
        out[...] = self._unsort(out)

    def _grid(self, vectors: Floats) -> Floats:
        return vectors.reshape(len(vectors), self._left.shape[1], -1)

    def _unsort(self, values: Floats) -> Floats:
        return values if self._sorted else values.take(self._places, axis=-1)

    def _code(self, question: int) -> Ints:
        """(rows,): the place of each row's answer in the design's (groups, answers), or SKIPPED."""
        answers = self._layout.answers[:, question]
        groups = self._layout.groups[self._layout.subsample, question]
        places = groups.astype(np.intp) * self._model.designs[question].answers + answers
        return np.where(answers == SKIPPED, SKIPPED, places)

    def _rows(self, questions: range) -> tuple[Floats, Ints]:
        """The distinct parts (parts, cells of `questions`) of P's rows, and each row's part."""
        which, example = distinct_rows([self._codes[each] for each in questions], self._layout.rows)
        factors = []
        for question in questions:
            states = self._model.states[question]
            # A skipped question picks the last row: it has chance 1 in every state.
            known = self._model.transitions(question).reshape(-1, states)
            factors.append(np.vstack([known, np.ones(states)])[self._codes[question][example]])
        return kronecker_rows(factors, len(example)), which

    def _cost(self, cut: int) -> float:
        """Roughly the floating-point operations in one call of `slopes`."""
        model, rows = self._model, self._layout.rows
        blocks = len(distinct_rows(self._codes[:cut], rows)[1])
        parts = len(distinct_rows(model.columns.T[:cut], len(model.columns))[1])
        right = float(np.prod(model.states[cut:]))
        a_block = _PASS * (cut > 0) + 2 * parts * model.cells + 40 * model.size * right
        return blocks * a_block + rows * right * (2 * model.size + 60)


def as_slice(places: Ints) -> slice | Ints:
    """A slice where the places are a run, which saves a copy."""
    return (
        slice(places[0], places[-1] + 1) if len(places) and (np.diff(places) == 1).all() else places
    )
