"""The linear model of a list experiment (Holbrook and Krosnick, 2010): E y = x'c + long × x'b."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from veilstat.errors import InputError
from veilstat.inference.fit import Fit
from veilstat.inference.search import FIRST_ROUND_ALONE, FixedStarts, find_maximum
from veilstat.numerics.arrays import Floats
from veilstat.numerics.model_matrix import term_name
from veilstat.randomized.lists.formula import Dual, Formula
from veilstat.randomized.lists.problem import ListProblem, targets_of
from veilstat.randomized.regression.estimators import Estimated
from veilstat.randomized.regression.likelihood import Independent
from veilstat.randomized.regression.models import Layout, RowModel
from veilstat.randomized.regression.parts import Block, row_gradients
from veilstat.survey.replicates import members_of

_MOST_JACKKNIFED = 200
"""Among more clusters, none has the leverage to matter."""


@dataclass(frozen=True)
class LinearFit:
    estimated: Estimated
    fitted: Floats
    """(items, rows): each row's chance of each trait."""
    residuals: Floats
    """(rows,)"""


@dataclass(frozen=True, kw_only=True)
class _Jackknifed(Independent):
    """With each score as it would be had its unit been left out of the fit.

    The sandwich is then MacKinnon and White's (1985) HC3, or with clusters its like, CR3.
    """

    adjusted: Callable[[Floats], Floats]

    def scores(self, point: Floats) -> Floats:
        return self.adjusted(super().scores(point))


def fit_linear(lists: ListProblem) -> LinearFit:
    """Each row must be one person of a sample."""
    problem, arms, outcomes = lists.problem, lists.answers.arms, _outcomes(lists)
    layout = Layout(problem)
    blocks = [
        layout.regression("trait", problem.trait, 0.0, lists.items),
        layout.regression("controls", problem.trait, 0.0),
    ]
    weights, matrix = problem.row_shares * problem.rows, blocks[0].matrix.values
    by_arm = np.empty((len(lists.items) + 1, matrix.shape[1]))
    residuals, leverages = np.empty((2, problem.rows))
    for arm, rows in enumerate(members_of(arms)):
        own = matrix[rows]
        inverse = _inverse((own.T * weights[rows]) @ own, blocks[0])
        by_arm[arm] = inverse @ (own.T @ (weights[rows] * outcomes[rows]))
        residuals[rows] = outcomes[rows] - own @ by_arm[arm]
        leverages[rows] = weights[rows] * np.vecdot(own @ inverse, own)
        if leverages[rows].max() > 1 - 1e-7:
            raise _too_few(inverse @ own[leverages[rows].argmax()], blocks[0])
    variance = float(problem.row_shares @ residuals**2)
    if variance < 1e-12:
        raise InputError(
            "constant_outcome",
            "The arms and the predictors give every count exactly, so nothing can be estimated.",
            "Check the column of counts and its missing codes.",
            "/response",
        )

    def log_density(predictors: Sequence[Dual], data: Floats) -> Dual:
        residual: Dual = predictors[-1] - data[0]
        for predictor, is_own in zip(predictors, data[1:], strict=False):
            residual += predictor * is_own
        return residual * residual * (-0.5 / variance)

    formula = Formula.of(log_density, blocks, [outcomes, *lists.long_lists], is_log=True)
    adjusted = _leaving_out(lists, blocks, weights, leverages)
    likelihood = _Jackknifed(formula, problem.weights, adjusted=adjusted)
    slopes = by_arm[1:] - by_arm[0]
    starts = FixedStarts(np.append(slopes, by_arm[0])[None])
    targets = tuple(targets_of(blocks[0], is_logit=False))
    model = RowModel(problem, tuple(blocks), likelihood, targets, np.array(layout.start))
    fit = Fit(
        likelihood, starts, find_maximum(likelihood, starts, FIRST_ROUND_ALONE), problem.sampled
    )
    fit = replace(fit, information_df=problem.rows - len(layout.start))
    return LinearFit(Estimated(model, fit, "linear", "list", np.nan), slopes @ matrix.T, residuals)


def _outcomes(lists: ListProblem) -> Floats:
    """(rows,): what differs between the arms by the chance of the trait.

    Somebody who admits it counts as 1 in the long arm and 0 in the short one. The constants that
    are taken off change no difference, and keep the direct answer from adding noise.
    """
    answers, shares = lists.answers, lists.problem.row_shares
    if answers.admitted is None:
        return answers.scores
    denies = answers.admitted == 0
    centre = np.average(answers.scores, weights=shares * denies + 1e-300)
    return np.where(denies, answers.scores - centre, answers.is_long - shares @ answers.is_long)


def _leaving_out(
    lists: ListProblem, blocks: Sequence[Block], weights: Floats, leverages: Floats
) -> Callable[[Floats], Floats]:
    clusters = lists.problem.sample.clusters if lists.problem.sample else None
    if clusters is None or clusters.max() >= _MOST_JACKKNIFED:
        return lambda scores: scores / (1 - leverages[:, None])
    features = np.vstack([lists.long_lists, np.ones(len(weights))])
    columns = row_gradients(blocks, features[:, None])[0].T * np.sqrt(weights)[:, None]
    whole, members = columns.T @ columns, members_of(clusters)
    maps = [
        np.linalg.pinv(whole - columns[rows].T @ columns[rows], rtol=1e-10, hermitian=True) @ whole
        for rows in members
    ]

    def adjusted(scores: Floats) -> Floats:
        for rows, own in zip(members, maps, strict=True):
            scores[rows] = scores[rows] @ own
        return scores

    return adjusted


def _inverse(products: Floats, block: Block) -> Floats:
    sizes, axes = np.linalg.eigh(products)
    if sizes[0] < 1e-11 * sizes[-1]:
        raise _too_few(axes[:, 0], block)
    return np.asarray(axes / sizes @ axes.T)


def _too_few(direction: Floats, block: Block) -> InputError:
    """For working coefficients (columns,) that at most one person of an arm informs."""
    scaling = block.part.scaling
    sizes = np.abs(scaling.to_raw @ direction) * np.linalg.norm(scaling.from_raw[1:], axis=0)
    term = block.part.coding.columns[int(sizes.argmax())].term
    return InputError(
        "thin_arm",
        f"One arm of the list has at most one person who shows the effect of `{term_name(term)}`, "
        "so the arms cannot be compared on it.",
        "Merge its small categories with `derive`, or leave the predictor out.",
        "/predictors",
    )
