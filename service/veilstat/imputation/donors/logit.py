"""The odds of each class of donors: a stereotype logit model (Anderson, 1984) with fixed scores.

P(class k | x) is proportional to exp(intercept[k] + scores[k] @ slopes @ x). Its maximum gives back
the donors' class shares and, but for the prior, their sums of covariate times score.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from veilstat.errors import FitError
from veilstat.imputation.patterns import Patterns
from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.grouping import totals_by
from veilstat.numerics.newton import Derivatives, maximise
from veilstat.numerics.scaling import row_blocks

Singles = NDArray[np.float32]
"""Arrays over classes and rows are most of the work, and need no more digits than this."""

PRIOR_SD = 2.0
"""Of the log-odds of the top class against the bottom one, for a level or a standard deviation."""

_BLOCK_CELLS = 1 << 17
_MATRIX_CELLS = 1 << 21
# Lower log-odds make no difference, and their products would be slow denormal numbers.
_LOWEST_LOG_ODDS = -30.0
_LONGEST_STEP = 8.0
# The rounding in one donor's log-likelihood.
_ROUNDING = 1e-7


def probabilities(coefficients: Floats, columns: Singles) -> tuple[Singles, Singles]:
    """Probabilities (fits, classes, rows) and log normalising constants (fits, rows).

    `coefficients` are (fits, classes, p), and `columns` (p, rows) is the transposed model matrix.
    """
    fits, classes, width = coefficients.shape
    odds = coefficients.reshape(-1, width).astype(np.float32) @ columns
    odds = odds.reshape(fits, classes, -1)
    largest = odds.max(axis=1, keepdims=True)
    odds -= largest
    np.exp(np.maximum(odds, _LOWEST_LOG_ODDS, out=odds), out=odds)
    total = odds.sum(axis=1, keepdims=True)
    odds *= 1 / total
    return odds, (largest + np.log(total))[:, 0]


@dataclass(frozen=True)
class StereotypeLogit:
    """Parameters are the intercepts of all classes but the first, then the slopes (scores, d)."""

    patterns: Patterns
    """Of the donors' model matrix (rows, 1 + d), whose column 0 is the intercept."""
    classes: Ints
    """(rows,)"""
    scores: Floats
    """(classes, scores)"""

    @property
    def slopes(self) -> int:
        return int(self.scores.shape[1] * (self.patterns.matrix.shape[1] - 1))

    def coefficients(self, parameters: Floats) -> Floats:
        """(fits, parameters) to each class's own (fits, classes, 1 + d)."""
        classes, scores = self.scores.shape
        width = self.patterns.matrix.shape[1]
        coefficients = np.zeros((len(parameters), classes, width))
        coefficients[:, 1:, 0] = parameters[:, : classes - 1]
        slopes = parameters[:, classes - 1 :].reshape(len(parameters), scores, width - 1)
        coefficients[:, :, 1:] = self.scores @ slopes
        return coefficients

    def fit(self, weights: Floats, tolerance: float) -> Floats:
        """(parameters,): the posterior mode under `weights` (rows,)."""
        totals = np.bincount(self.classes, weights)
        start = np.append(np.log(totals[1:] / totals[0]), np.zeros(self.slopes))
        centres = np.zeros((1, self.slopes))
        return np.asarray(self._modes(weights[None], centres, start[None], tolerance)[0])

    def refit(
        self, mode: Floats, weights: Floats, others: Floats, centres: Floats, tolerance: float
    ) -> Floats:
        """(fits, parameters): the modes under `others` (fits, rows), near that under `weights`.

        `centres` (fits, slopes) are the means of each fit's prior.
        """
        classes, ones = len(self.scores), np.ones(len(weights))
        growth = totals_by(others.T, self.classes, classes, ones).T
        growth /= np.bincount(self.classes, weights)
        starts = np.tile(mode, (len(others), 1))
        starts[:, : classes - 1] += np.log(growth[:, 1:] / growth[:, :1])
        batches = row_blocks(len(others), 1 + _MATRIX_CELLS // (1 + len(mode) ** 2))
        return np.vstack(
            [self._modes(others[x], centres[x], starts[x], tolerance) for x in batches]
        )

    def _modes(self, weights: Floats, centres: Floats, starts: Floats, tolerance: float) -> Floats:
        by_pattern, sufficient = self.statistics(weights)
        slopes = slice(len(self.scores) - 1, None)
        precision = np.zeros(starts.shape[1])
        precision[slopes] = PRIOR_SD**-2

        def objective(parameters: Floats, members: Ints) -> Derivatives:
            value, gradient, information = self.derivatives(
                parameters, by_pattern[members], sufficient[members]
            )
            distance = parameters[:, slopes] - centres[members]
            gradient[:, slopes] -= distance / PRIOR_SD**2
            value -= np.vecdot(distance, distance) / (2 * PRIOR_SD**2)
            return value, gradient, information + np.diag(precision)

        tolerance += _ROUNDING * len(self.classes)
        found = maximise(objective, starts, max_step=_LONGEST_STEP, tolerance=tolerance)
        if not found.converged.all():
            raise FitError(
                "no_mode",
                "The maximum of the donors' model was not found.",
                "Use fewer covariates, or merge sparse categories.",
            )
        return found.parameters

    def statistics(self, weights: Floats) -> tuple[Floats, Floats]:
        """Of (fits, rows): pattern totals (fits, patterns) and sufficient statistics."""
        by_row, index = np.ascontiguousarray(weights.T), self.patterns.index
        count, ones = len(self.patterns.matrix), np.ones(len(index))
        totals = totals_by(by_row, self.classes, len(self.scores), ones).T
        sums = [
            totals_by(by_row, index, count, score[self.classes]).T @ self.patterns.matrix[:, 1:]
            for score in self.scores.T
        ]
        return totals_by(by_row, index, count, ones).T, np.hstack([totals[:, 1:], *sums])

    def derivatives(self, parameters: Floats, weights: Floats, sufficient: Floats) -> Derivatives:
        """The log-likelihood's, at (fits, parameters), from what `statistics` gives."""
        fits, size = parameters.shape
        coefficients = self.coefficients(parameters)
        _, classes, width = coefficients.shape
        value, gradient = np.vecdot(parameters, sufficient), sufficient.copy()
        information = np.zeros((fits, size, size))
        most_rows = min(_BLOCK_CELLS // classes, _MATRIX_CELLS // width**2)
        for rows in row_blocks(len(self.patterns.matrix), most_rows):
            columns = self.patterns.matrix[rows].T.astype(np.float32, order="C")
            products = (columns[1:, None] * columns[1:]).reshape(-1, columns.shape[1])
            for batch in row_blocks(fits, max(1, most_rows // columns.shape[1])):
                chances, log_totals = probabilities(coefficients[batch], columns)
                value[batch] -= np.vecdot(log_totals, weights[batch, rows])
                own = weights[batch, None, rows].astype(np.float32)
                expected, covariance = self._moments(chances, own, columns, products)
                gradient[batch] -= expected
                information[batch] += covariance
        return value, gradient, information

    def _moments(
        self, chances: Singles, weights: Singles, columns: Singles, products: Singles
    ) -> tuple[Singles, Singles]:
        """The mean and the covariance of the sufficient statistics, over a block of patterns.

        `weights` are (fits, 1, rows), and `products` (d², rows) those of each pair of covariates.
        """
        fits, classes, rows = chances.shape
        scores, covariates = self.scores.astype(np.float32), columns[1:]
        count, width = scores.shape[1], len(covariates)
        weighted, mean_scores = chances * weights, scores.T @ chances
        sums = (weighted.reshape(-1, rows) @ columns.T).reshape(fits, classes, -1)
        totals, by_class = sums[:, :, 0], sums[:, :, 1:]
        expected = np.hstack([totals[:, 1:], (scores.T @ by_class).reshape(fits, -1)])

        of_classes = totals[:, :, None] * np.eye(classes, dtype=np.float32) - weighted @ chances.mT
        cross = (scores[:, :, None] * by_class[:, :, None]).reshape(fits, classes, -1)
        cross -= weighted @ (mean_scores[:, :, None] * covariates).reshape(fits, -1, rows).mT
        spread = (scores[:, :, None] * scores[:, None]).reshape(classes, -1).T @ weighted
        spread -= ((mean_scores * weights)[:, :, None] * mean_scores[:, None]).reshape(spread.shape)
        of_slopes = (spread.reshape(-1, rows) @ products.T).reshape(
            fits, count, count, width, width
        )
        of_slopes = of_slopes.swapaxes(2, 3).reshape(fits, self.slopes, self.slopes)
        top = np.concatenate([of_classes[:, 1:, 1:], cross[:, 1:]], axis=2)
        bottom = np.concatenate([cross[:, 1:].mT, of_slopes], axis=2)
        return expected, np.concatenate([top, bottom], axis=1)
