"""Fitting tilted donors: once for a perturbed variable, and for each nest of a corrected one."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from veilstat.imputation.donors.logit import PRIOR_SD, Singles, StereotypeLogit, probabilities
from veilstat.imputation.donors.margin import DonorMargin, Support
from veilstat.imputation.donors.weights import SMALLEST_FACTOR, balanced, bootstrapped
from veilstat.imputation.family import Problem, Rows, Values
from veilstat.imputation.guards import without_lone_rows
from veilstat.imputation.observations import Observations
from veilstat.numerics.arrays import Floats, Progress, no_progress

# In log-likelihood. A nest is a random draw some tens of units from the mode.
_MODE_TOLERANCE, _NEST_TOLERANCE = 1e-3, 0.05
# Times the prior's spread: a report may all but decide the truth, and a level with no donors
# gets only enough to widen the intervals.
_REPORT_SCALE, _UNINFORMED_SCALE = 4.0, 0.25
_FOLDS = 5


@dataclass(frozen=True)
class Fits:
    coefficients: Floats
    """(fits, classes, p)"""
    shares: Floats
    """(fits, values)"""


@dataclass(frozen=True)
class DonorModel:
    support: Support
    columns: Singles
    """(p, rows): the recipients' model matrix, transposed."""
    mode: Fits
    nests: Fits | None = None
    """None where every copy is drawn under the mode."""
    copies_per_nest: int = 1

    @property
    def family(self) -> Literal["donors"]:
        return "donors"

    def margin(self, copies: slice, rows: Rows) -> DonorMargin:
        count = copies.stop - copies.start
        if self.nests is None:
            return self.at_mode(count, rows)
        nests = slice(copies.start // self.copies_per_nest, copies.stop // self.copies_per_nest)
        chances, _ = probabilities(self.nests.coefficients[nests], self.columns[:, rows])
        return DonorMargin(self.support, chances, self.nests.shares[nests], count)

    def at_mode(self, copies: int, rows: Rows) -> DonorMargin:
        chances, _ = probabilities(self.mode.coefficients, self.columns[:, rows])
        return DonorMargin(self.support, chances, self.mode.shares, copies)


class _Fitted:
    """The mode under the donors' weights, from which other weights are refitted."""

    def __init__(self, donors: Observations) -> None:
        self.support, self.weights = Support.of(donors.values), donors.sample.weights
        classes = self.support.classes[self.support.places]
        self.logit = StereotypeLogit(donors.patterns, classes, self.support.scores(self.weights))
        self.parameters = self.logit.fit(self.weights, _MODE_TOLERANCE)
        self.mode = self._fits(self.parameters[None], self.weights[None])

    def refit(self, weights: Floats, centres: Floats) -> Fits:
        found = self.logit.refit(self.parameters, self.weights, weights, centres, _NEST_TOLERANCE)
        return self._fits(found, weights)

    def model(self, recipients: Floats) -> DonorModel:
        return DonorModel(self.support, recipients.T.astype(np.float32, order="C"), self.mode)

    def _fits(self, parameters: Floats, weights: Floats) -> Fits:
        return Fits(self.logit.coefficients(parameters), self.support.shares(weights))


def fit_to_perturb(problem: Problem) -> DonorModel:
    """One fit serves all copies, since the rule for perturbed values needs no parameter draws."""
    donors, recipients = _on_prior_scale(problem)
    return _Fitted(donors).model(recipients)


def fit_to_correct(
    problem: Problem,
    nests: int,
    copies_per_nest: int,
    rng: np.random.Generator,
    progress: Progress = no_progress,
) -> DonorModel:
    """Each nest has its own bootstrap weights, and a prior whose centre is drawn from the prior."""
    donors, recipients = _on_prior_scale(problem)
    target = np.average(recipients, axis=0, weights=problem.recipient_weights)
    weights = balanced(donors.matrix, donors.sample.weights, target)
    donors = replace(donors, sample=replace(donors.sample, weights=weights))
    fitted, batches = _Fitted(donors), []
    for batch in bootstrapped(donors, nests, rng):
        centres = rng.normal(0, PRIOR_SD, (len(batch), fitted.logit.slopes))
        batches.append(fitted.refit(batch, centres))
        progress(sum(len(each.shares) for each in batches) / nests)
    drawn = Fits(
        np.vstack([each.coefficients for each in batches]),
        np.vstack([each.shares for each in batches]),
    )
    return replace(fitted.model(recipients), nests=drawn, copies_per_nest=copies_per_nest)


def cross_fitted(problem: Problem, copies: int, rng: np.random.Generator) -> Values:
    """(copies, rows) for recipients who are the donors, each from a fit without their own row."""
    donors, recipients = _on_prior_scale(problem)
    fitted, folds = _Fitted(donors), rng.permutation(len(recipients)) % _FOLDS
    left_out = folds == np.arange(_FOLDS)[:, None]
    weights = np.where(left_out, SMALLEST_FACTOR, 1) * donors.sample.weights
    fits = fitted.refit(weights, np.zeros((_FOLDS, fitted.logit.slopes)))
    model = replace(fitted.model(recipients), nests=fits, copies_per_nest=copies)
    draws = np.empty((copies, len(folds)), fitted.support.values.dtype)
    for fold, rows in enumerate(map(np.flatnonzero, left_out)):
        draws[:, rows] = model.margin(slice(fold * copies, (fold + 1) * copies), rows).draw(rng)
    return draws


def _on_prior_scale(problem: Problem) -> tuple[Observations, Floats]:
    """Both model matrices centred, with numbers standardised and their squares added."""
    donors = problem.donors
    constant = np.ptp(donors.matrix, axis=0) == 0
    centre = np.where(constant, donors.matrix[0], donors.matrix.mean(axis=0))
    span = np.maximum(
        np.ptp(donors.matrix, axis=0), np.abs(problem.recipients - centre).max(axis=0)
    )
    spread = np.where(problem.indicators | constant, span, donors.matrix.std(axis=0))
    spread[spread == 0] = 1
    spread[constant] /= _UNINFORMED_SCALE
    centre[0], spread[0] = 0, 1
    numbers = np.flatnonzero(~(problem.indicators | problem.screened))
    curved = [each for each in numbers if len(np.unique(donors.matrix[:, each])) > 3]
    scale = np.where(problem.reported & ~constant, _REPORT_SCALE, 1)

    def scaled(matrix: Floats) -> Floats:
        standard = (matrix - centre) / spread
        return np.hstack([standard * scale, (standard[:, curved] ** 2 - 1) / 4])

    matrix = without_lone_rows(scaled(donors.matrix), donors.sample.weights)
    return replace(donors, matrix=matrix), scaled(problem.recipients)
