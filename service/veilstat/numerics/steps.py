"""The optimiser's steps: the top of each member's quadratic model, within a radius."""

from typing import NamedTuple

import numpy as np

from veilstat.numerics.arrays import Floats

ROUNDING = 8 * np.finfo(float).eps
# An upward curve counts as a saddle when it promises this many times the negligible gain.
_SADDLE = 1e3
# Factorising across the batch beats LAPACK, one member at a time, only for many small matrices.
_MANY_MEMBERS, _FEW_PARAMETERS = 48, 32


class Steps(NamedTuple):
    step: Floats
    """(B, p)"""
    promised: Floats
    """(B,): the gain of that step in the quadratic model."""
    remaining: Floats
    """(B,): the gain that is left, however small the radius has become."""


def propose(
    gradient: Floats, information: Floats, radius: Floats, max_step: float, negligible: Floats
) -> Steps:
    """Each member's next step. `radius` and the `negligible` gain are (B,)."""
    if len(gradient) < _MANY_MEMBERS or gradient.shape[1] > _FEW_PARAMETERS:
        return _damped(gradient, information, radius, max_step, negligible)
    flat = 0.1 * negligible / max_step**2
    with np.errstate(all="ignore"):
        step = _solve_definite(information, gradient, flat)
    promised = 0.5 * np.einsum("bp,bp->b", step, gradient)
    steps = Steps(step, promised, promised.copy())
    rest = np.flatnonzero(~(np.einsum("bp,bp->b", step, step) <= radius**2))
    if len(rest):
        damped = _damped(
            gradient[rest], information[rest], radius[rest], max_step, negligible[rest]
        )
        for whole, part in zip(steps, damped, strict=True):
            whole[rest] = part
    return steps


def _solve_definite(information: Floats, gradient: Floats, flat: Floats) -> Floats:
    """Newton's steps (B, p) by Cholesky's method, and NaN where a pivot is under `flat` (B,).

    numpy's own routine refuses the whole batch if one matrix is not positive definite.
    """
    size = gradient.shape[1]
    # The gradient rides along as a last column, which does the forward substitution.
    upper = np.empty((size, size + 1, len(gradient)))
    upper[:, :size], upper[:, size] = information.transpose(1, 2, 0), gradient.T
    for index in range(size):
        row = upper[index, index:]
        row -= np.einsum("kb,kjb->jb", upper[:index, index], upper[:index, index:])
        row /= np.sqrt(np.where(row[0] > flat, row[0], np.nan))
    step = upper[:, size]
    for index in reversed(range(size)):
        step[index] /= upper[index, index]
        step[:index] -= upper[:index, index] * step[index]
    return step.T.copy()


def _damped(
    gradient: Floats, information: Floats, radius: Floats, max_step: float, negligible: Floats
) -> Steps:
    """Trust-region steps for any symmetric information, worked out along its axes."""
    curvature, axes = np.linalg.eigh(information)
    slope = (gradient[:, None, :] @ axes)[:, 0]
    lowest = np.minimum(curvature[:, :1], 0)
    noise = ROUNDING * np.maximum(curvature[:, -1:], -lowest)
    flat = np.maximum(noise, negligible[:, None] * (0.1 / max_step**2))
    steep = np.abs(slope)
    newton = steep / np.maximum(np.abs(curvature), flat)
    remaining = 0.5 * (steep * np.minimum(newton, max_step)).sum(axis=1)
    along = _within(slope, np.maximum(curvature - 1.05 * lowest, flat), radius[:, None])

    # At a saddle the slope is no guide, so leave along the axis that curves up the most.
    escape = -0.5 * (lowest + noise)[:, 0] * radius**2
    saddle = (remaining <= negligible) & (escape > _SADDLE * negligible)
    if saddle.any():
        along[saddle, 0] = np.copysign(radius[saddle], slope[saddle, 0])
        remaining[saddle] = escape[saddle]

    promised = (along * (slope - 0.5 * curvature * along)).sum(axis=1)
    return Steps((axes @ along[:, :, None])[:, :, 0], promised, remaining)


def _within(slope: Floats, curvature: Floats, radius: Floats) -> Floats:
    """slope / (curvature + damping), with the least damping that keeps it within the radius."""
    damping = np.maximum((np.abs(slope) / radius - curvature).max(axis=1, keepdims=True), 0)
    for _ in range(2):
        # Newton's method on 1 / length, which is nearly linear in the damping (Moré and Sorensen).
        damped = curvature + damping
        squares = (slope / damped) ** 2
        total = squares.sum(axis=1, keepdims=True)
        excess = np.maximum(np.sqrt(total) / radius - 1, 0)
        damping += excess * total / ((squares / damped).sum(axis=1, keepdims=True) + 1e-300)
    along: Floats = slope / (curvature + damping)
    return along
