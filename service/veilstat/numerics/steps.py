"""The optimiser's steps: the maximum of each member's quadratic model, within a radius."""

from typing import NamedTuple

import numpy as np

from veilstat.numerics.arrays import Floats

ROUNDING = 8 * np.finfo(float).eps
# An upward curve counts as a saddle when it promises this many times the negligible gain.
_SADDLE = 1e3
# Members times parameters squared, under which the exact step costs less than factorising does.
_LITTLE_WORK = 2000
_FACTORISATIONS = 5
# A step up to this many times the radius is cut back to it.
_OVERSHOOT = 1.5


class Steps(NamedTuple):
    step: Floats
    """(B, p)"""
    promised: Floats
    """(B,): the gain of that step in the quadratic model."""
    remaining: Floats
    """(B,): the gain that is left, however small the radius has become, or inf if it is ample."""


def propose(
    gradient: Floats, information: Floats, radius: Floats, max_step: float, negligible: Floats
) -> Steps:
    """Each member's next step. `radius` and the `negligible` gain are (B,)."""
    size, width = gradient.shape
    if size * width**2 < _LITTLE_WORK:
        return _exact(gradient, information, radius, max_step, negligible)
    flat = negligible * (0.1 / max_step**2)
    step, damping = _damped(gradient, information, radius, flat)
    square, rise = np.vecdot(step, step), np.vecdot(step, gradient)
    kept = np.minimum(radius / np.sqrt(square), 1)
    promised = kept * (rise - 0.5 * kept * (rise - damping * square))
    newton = (damping == flat) & (kept == 1)
    steps = Steps(step * kept[:, None], promised, np.where(newton, promised, np.inf))
    # Only the axes can tell a maximum from a saddle, or from a slope that the damping hides.
    (rest,) = (~(newton | (promised > negligible))).nonzero()
    if len(rest):
        exact = _exact(gradient[rest], information[rest], radius[rest], max_step, negligible[rest])
        for whole, part in zip(steps, exact, strict=True):
            whole[rest] = part
    return steps


def _damped(
    gradient: Floats, information: Floats, radius: Floats, flat: Floats
) -> tuple[Floats, Floats]:
    """(H + μI)⁻¹g and μ, raised from `flat` until the step about fits, or else a step of NaN."""
    damping, step = flat.copy(), _solve(information, gradient, flat)
    for tried in range(1, _FACTORISATIONS + 1):
        square = np.vecdot(step, step)
        excess = np.sqrt(square) / radius
        (rest,) = (~(excess <= _OVERSHOOT)).nonzero()
        # The last few are left to the exact step.
        if len(rest) * gradient.shape[1] ** 2 < _LITTLE_WORK / 2 or tried == _FACTORISATIONS:
            break
        if tried == 1:
            # On the boundary of the region μ is at most |g| / radius more than H lacks.
            least = 0.06 * np.sqrt(np.vecdot(gradient, gradient)) / radius
        shortening = damping + np.vecdot(step, gradient) / square * (excess - 1)
        raised = np.where(np.isnan(excess), np.maximum(4 * damping, least), shortening)[rest]
        damping[rest], step[rest] = raised, _solve(information[rest], gradient[rest], raised)
    step[rest] = np.nan
    return step, damping


def _solve(information: Floats, gradient: Floats, damping: Floats) -> Floats:
    """(H + μI)⁻¹g by Cholesky's method, and NaN where the sum is not positive definite.

    numpy's and scipy's batched routines refuse the whole batch if one matrix is not.
    """
    from scipy.linalg.lapack import dposv

    size, width = gradient.shape
    matrices, step = information.copy(), gradient.copy()
    matrices.reshape(size, -1)[:, :: width + 1] += damping[:, None]
    # The transposes are in Fortran's order, so each is solved where it lies.
    pairs = zip(matrices.transpose(0, 2, 1), step, strict=True)
    step[[dposv(matrix, row, 1, 1, 1)[2] != 0 for matrix, row in pairs]] = np.nan
    return step


def _exact(
    gradient: Floats, information: Floats, radius: Floats, max_step: float, negligible: Floats
) -> Steps:
    """Trust-region steps for any symmetric information, worked out along its axes."""
    curvature, axes = np.linalg.eigh(information)
    slope = np.vecmat(gradient, axes)
    lowest = np.minimum(curvature[:, :1], 0)
    noise = ROUNDING * np.maximum(curvature[:, -1:], -lowest)
    flat = np.maximum(noise, negligible[:, None] * (0.1 / max_step**2))
    steep = np.abs(slope)
    newton = steep / np.maximum(np.abs(curvature), flat)
    remaining = 0.5 * np.vecdot(steep, np.minimum(newton, max_step))
    along = _within(slope, np.maximum(curvature - 1.05 * lowest, flat), radius)

    # At a saddle the slope is no guide, so leave along the axis that curves up the most.
    if np.count_nonzero(level := remaining <= negligible):
        escape = -0.5 * (lowest + noise)[:, 0] * radius**2
        (saddle,) = (level & (escape > _SADDLE * negligible)).nonzero()
        along[saddle, 0] = np.copysign(radius[saddle], slope[saddle, 0])
        remaining[saddle] = escape[saddle]

    promised = np.vecdot(along, slope - 0.5 * curvature * along)
    return Steps(np.matvec(axes, along), promised, remaining)


def _within(slope: Floats, curvature: Floats, radius: Floats) -> Floats:
    """slope / (curvature + damping), with the least damping that keeps it within the radius."""
    along: Floats = slope / curvature
    if not np.count_nonzero(np.vecdot(along, along) > radius**2):
        return along
    lacking = np.abs(slope) / radius[:, None] - curvature
    damped = curvature + lacking.max(axis=1, keepdims=True, initial=0)
    for _ in range(2):
        # Newton's method on 1 / length, which is nearly linear in the damping (Moré and Sorensen).
        along = slope / damped
        total = np.vecdot(along, along)
        excess = np.maximum(np.sqrt(total) / radius - 1, 0)
        damped += (excess * total / (np.vecdot(along, along / damped) + 1e-300))[:, None]
    return np.asarray(slope / damped)
