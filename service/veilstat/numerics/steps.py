"""The optimiser's steps: the top of each member's quadratic model, within a radius."""

from typing import NamedTuple

import numpy as np

from veilstat.numerics.arrays import Floats

ROUNDING = 8 * np.finfo(float).eps
# An upward curve counts as a saddle when it promises this many times the negligible gain.
_SADDLE = 1e3
# Factorising across the batch beats LAPACK, one member at a time, only for many small matrices.
_MANY_MEMBERS, _SOME_PARAMETERS = 128, 16
# With fewer parameters the axes of a small batch cost less than a try at Newton's step would.
_FEW_PARAMETERS = 8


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
    size, width = gradient.shape
    many = size >= _MANY_MEMBERS
    if width < _FEW_PARAMETERS and not many:
        return _damped(gradient, information, radius, max_step, negligible)
    solve = _solve_across if many and width <= _SOME_PARAMETERS else _solve_each
    with np.errstate(all="ignore"):
        step = solve(information, gradient, 0.1 * negligible / max_step**2)
    promised = 0.5 * np.vecdot(step, gradient)
    steps = Steps(step, promised, promised.copy())
    rest = np.flatnonzero(~(np.vecdot(step, step) <= radius**2))
    if len(rest):
        damped = _damped(
            gradient[rest], information[rest], radius[rest], max_step, negligible[rest]
        )
        for whole, part in zip(steps, damped, strict=True):
            whole[rest] = part
    return steps


def _solve_each(information: Floats, gradient: Floats, flat: Floats) -> Floats:
    """Newton's steps (B, p) by Cholesky's method, and NaN where a pivot is under `flat` (B,).

    numpy's own routine refuses the whole batch if one matrix is not positive definite.
    """
    from scipy.linalg.lapack import dposv

    factors, step = information.copy(), gradient.copy()
    # A transposed matrix is in Fortran's order, which lets LAPACK work in place.
    failed = [dposv(*each, 1, 1, 1)[2] for each in zip(factors.swapaxes(1, 2), step, strict=True)]
    pivots = factors.diagonal(axis1=1, axis2=2).min(axis=1) ** 2
    step[np.logical_or(failed, pivots <= flat)] = np.nan
    return step


def _solve_across(information: Floats, gradient: Floats, flat: Floats) -> Floats:
    """As `_solve_each`, but each operation runs across the batch."""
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
    lowest = np.minimum(curvature[:, 0], 0)
    noise = ROUNDING * np.maximum(curvature[:, -1], -lowest)
    flat = np.maximum(noise, negligible * (0.1 / max_step**2))[:, None]
    steep = np.abs(slope)
    newton = steep / np.maximum(np.abs(curvature), flat)
    remaining = 0.5 * np.vecdot(steep, np.minimum(newton, max_step))
    along = _within(slope, np.maximum(curvature - 1.05 * lowest[:, None], flat), radius)

    # At a saddle the slope is no guide, so leave along the axis that curves up the most.
    escape = -0.5 * (lowest + noise) * radius**2
    saddle = (remaining <= negligible) & (escape > _SADDLE * negligible)
    if saddle.any():
        along[saddle, 0] = np.copysign(radius[saddle], slope[saddle, 0])
        remaining[saddle] = escape[saddle]

    promised = np.vecdot(along, slope - 0.5 * curvature * along)
    return Steps((axes @ along[:, :, None])[:, :, 0], promised, remaining)


def _within(slope: Floats, curvature: Floats, radius: Floats) -> Floats:
    """slope / (curvature + damping), with the least damping that keeps it within the radius."""
    least = (np.abs(slope) / radius[:, None] - curvature).max(axis=1, keepdims=True, initial=0)
    damped = curvature + least
    along: Floats = slope / damped
    for _ in range(2):
        # Newton's method on 1 / length, which is nearly linear in the damping (Moré and Sorensen).
        total = np.vecdot(along, along)
        excess = np.maximum(np.sqrt(total) / radius - 1, 0)
        damped += (excess * total / (np.vecdot(along, along / damped) + 1e-300))[:, None]
        along = slope / damped
    return along
