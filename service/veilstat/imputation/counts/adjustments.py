"""From the raw posterior to the draws that impute: centred on the data, and wide enough for it.

A count model is never quite right. These two steps keep its mean and its uncertainty honest anyway.
"""

from collections.abc import Callable, Sequence

import numpy as np

from veilstat.imputation.counts.margins import margin_of
from veilstat.imputation.family import CountFamily
from veilstat.imputation.observations import Observations
from veilstat.imputation.posterior import Posterior
from veilstat.inference.mcmc.proposal import matrix_root
from veilstat.numerics.arrays import Floats
from veilstat.numerics.scaling import row_blocks

_CALIBRATION_DRAWS = (16, 200)
_CALIBRATION_CELLS = 200_000
_LARGEST_SHIFT = 5.0


def calibrated(family: CountFamily, draws: Floats, data: Observations) -> Floats:
    """`draws` (D, k), with one shift of the intercept that centres them on the survey's own mean.

    Uncertain coefficients inflate a mean through exp, by 13% with 60 rows and six coefficients.
    The match is on the log scale, where one wild draw cannot move all the others.
    """
    count = int(np.clip(_CALIBRATION_CELLS // len(data.patterns.matrix), *_CALIBRATION_DRAWS))
    some = draws[:: len(draws) // count]
    some = some + draws.mean(axis=0) - some.mean(axis=0)
    shift = _root(
        lambda shift: _log_excess(family, _shifted(some, shift), data).mean(keepdims=True), 1
    )
    return _shifted(draws, shift)


def each_calibrated(family: CountFamily, draws: Floats, data: Observations) -> Floats:
    """`draws` (D, k), each with the intercept under which it predicts the survey's own mean."""
    return _shifted(
        draws, _root(lambda shift: _log_excess(family, _shifted(draws, shift), data), len(draws))
    )


def _shifted(draws: Floats, shifts: Floats) -> Floats:
    return np.column_stack([draws[:, 0] + shifts, draws[:, 1:]])


def _log_excess(family: CountFamily, draws: Floats, data: Observations) -> Floats:
    """(D,): the log of each draw's predicted weighted total over the observed one."""
    matrix, weights = data.patterns.matrix, data.patterns.totals(data.sample.weights)
    totals = np.zeros(len(draws))
    for rows in row_blocks(len(matrix), 512):
        totals += margin_of(family, draws, matrix[rows]).mean @ weights[rows]
    return np.asarray(np.log(totals / (data.values @ data.sample.weights)))


def _root(excess: Callable[[Floats], Floats], size: int) -> Floats:
    """Secant steps from 0. The slope is 1, except under a hurdle, where it may be nearly 0."""
    shift, slope = np.zeros(size), np.ones(size)
    gap = excess(shift)
    for _ in range(8):
        step = np.clip(shift - gap / slope, -_LARGEST_SHIFT, _LARGEST_SHIFT) - shift
        if np.abs(step).max() < 1e-4:
            break
        shift, before = shift + step, gap
        gap = excess(shift)
        slope = np.clip((gap - before) / np.where(step == 0, 1, step), 0.05, 1)
    return shift


def sandwich(posteriors: Sequence[Posterior], data: Observations) -> Floats:
    """(k, k): the design-based covariance of the modes, with the priors' uncertainty added."""
    influence = [
        each.likelihood.scores(each.mode.parameters) @ each.mode.covariance for each in posteriors
    ]
    covariance = data.sample.covariance(np.hstack(influence), np.sqrt(data.blurring_loss))
    covariance *= data.student_factor
    start = 0
    for each in posteriors:
        block = slice(start, start + len(each.prior_sd))
        covariance[block, block] += (
            each.mode.covariance @ each.prior_information @ each.mode.covariance
        )
        start = block.stop
    return covariance


def widened(draws: Floats, target: Floats) -> tuple[Floats, float]:
    """Stretch `draws` (D, k) to the covariance `target` in every direction where that is wider.

    Returns the draws and the largest stretch.
    """
    centre = draws.mean(axis=0)
    root = matrix_root(np.atleast_2d(np.cov(draws.T)))
    inverse = np.linalg.inv(root)
    ratios, axes = np.linalg.eigh(inverse @ target @ inverse)
    stretch = np.sqrt(np.maximum(ratios, 1))
    transform = inverse @ (axes * stretch) @ axes.T @ root
    return centre + (draws - centre) @ transform, float(stretch.max())
