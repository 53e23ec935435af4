"""Many tables of one layout, fitted together: for the bootstrap and for simulation studies."""

from collections.abc import Sequence

import numpy as np

from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.newton import Maximum
from veilstat.numerics.profile import Intervals, critical_value, profile_intervals
from veilstat.randomized.loglinear.climbs import ascend, origin, smooth
from veilstat.randomized.loglinear.layout import SKIPPED
from veilstat.randomized.loglinear.likelihood import EVENLY, Likelihood
from veilstat.randomized.loglinear.quantities import Quantity, Shares
from veilstat.randomized.loglinear.starts import PLANTED, wanted_cells

_TOLERANCE = 1e-5
_FEW_ANSWERS = 15
# A share this close to 0 or 1 has reached it.
EDGE = 1e-6
SLOPE_STARTS = np.array([[-2.0, -2.0], [-4.0, 2.0], [-9.0, 3.0]])
"""(α, β) for evasion mostly by those without the traits, those with, and those with many."""


def draw_tables(
    likelihood: Likelihood,
    probabilities: Floats,
    sizes: Ints,
    tables: int,
    rng: np.random.Generator,
) -> Floats:
    """(tables, rows): counts with these probabilities (rows,) and subsample sizes.

    The likelihood's layout must be complete.
    """
    parts = np.split(probabilities, likelihood.layout.first_rows[1:])
    draws = [
        rng.multinomial(size, part / part.sum(), tables)
        for size, part in zip(sizes, parts, strict=True)
    ]
    return np.concatenate(draws, axis=1).astype(float)


def fit_tables(
    likelihood: Likelihood,
    counts: Floats,
    starts: Floats | None = None,
    enough: float | Floats = np.inf,
) -> Maximum:
    """The maximum for each of counts (D, rows).

    Each begins at its row of `starts` (D, p), by default the fit to their mean. A model with β
    gets three starts more. A fit that leaves empty a cell which the data ask for is tried again
    with a respondent planted there, unless its log-likelihood is `enough` (D,) for the caller.
    """
    if starts is None:
        mean = smooth(likelihood, counts.mean(axis=0, keepdims=True), origin(likelihood))
        starts = mean.repeat(len(counts), axis=0)
    starts = starts[:, None]
    if likelihood.model.protection.shape[1] > 1:
        shape = (len(counts), len(SLOPE_STARTS), likelihood.model.size)
        others = starts / 2 + np.random.default_rng(0).normal(0, 0.3, shape)
        others[:, :, -2:] = SLOPE_STARTS
        starts = np.hstack([starts, others])
    each = starts.shape[1]
    tables = counts.repeat(each, axis=0)
    found = ascend(likelihood, tables, starts.reshape(len(tables), -1), _TOLERANCE).best(each)
    cells = wanted_cells(likelihood, counts, found.parameters, 1)[:, 0]
    again = np.flatnonzero(((cells != EVENLY) & (found.value < enough)) | ~found.converged)
    if not len(again):
        return found
    planted = smooth(likelihood, counts[again], found.parameters[again], PLANTED, cells[again])
    return found.improved(again, ascend(likelihood, counts[again], planted, _TOLERANCE))


def critical_values(
    likelihood: Likelihood, counts: Floats, wanted: Sequence[Quantity], level: float
) -> Floats:
    """(D, Q): the deviance that each interval allows. It is χ²'s, unless an answer is very rare.

    χ² is too short for a count near 0, as a direct question on a rare trait gives. The allowance
    added here makes the interval Clopper and Pearson's at a count of 0, and close to it above.
    """
    usual = critical_value(level)
    critical = np.full((len(counts), len(wanted)), usual)
    for index, quantity in enumerate(wanted):
        if quantity.kind != "prevalence":
            continue
        question, each = quantity.of
        design, answers = likelihood.model.designs[question], likelihood.layout.answers[:, question]
        if design.answers == design.classes:
            others = (answers != each) & (answers != SKIPPED)
            rarer = np.minimum(counts @ (answers == each), counts @ others)
            allowance = (-2 * np.log((1 - level) / 2) - usual) / (1 + rarer)
            critical[:, index] += np.where(rarer < _FEW_ANSWERS, allowance, 0)
    return critical


def share_intervals(
    likelihood: Likelihood,
    counts: Floats,
    maximum: Maximum,
    shares: Shares,
    critical: float | Floats,
    starts: Floats | None = None,
    scale: float | None = None,
    most_starts: Ints | None = None,
) -> Intervals:
    """Profile-likelihood intervals (D, Q) in [0, 1] for counts (D, rows).

    `starts` (D, S, p) are by default each maximum, moved off the boundary.
    """
    if starts is None:
        starts = smooth(likelihood, counts, maximum.parameters)[:, None]
    ends = profile_intervals(
        likelihood.objective(counts),
        maximum,
        shares,
        shares.count,
        critical,
        limits=(EDGE, 1 - EDGE),
        starts=starts,
        scales=scale,
        most_starts=most_starts,
    )
    return Intervals(ends.lower.clip(0, 1), ends.upper.clip(0, 1))


def likelihood_ratios(
    null: Likelihood, richer: Likelihood, counts: Floats, null_fits: Maximum, enough: float = np.inf
) -> Floats:
    """(D,): twice what the richer model gains on counts (D, rows). NaN where a fit failed.

    The search for a higher maximum ends at a ratio that is `enough`.
    """
    starts = embed(null, richer, smooth(null, counts, null_fits.parameters))
    fits = fit_tables(richer, counts, starts, enough=null_fits.value + enough / 2)
    gain = 2 * np.maximum(fits.value - null_fits.value, 0)
    return np.where(fits.converged & null_fits.converged, gain, np.nan)


def embed(source: Likelihood, target: Likelihood, parameters: Floats) -> Floats:
    """(B, p): starts for one model from the parameters of another on the same questions."""
    starts = origin(target).repeat(len(parameters), axis=0)
    same = (source.model.columns[:, None] == target.model.columns).all(axis=2)
    starts[:, : target.coefficients] = parameters[:, : source.coefficients] @ same
    shared = min(source.model.protection.shape[1], target.model.protection.shape[1])
    starts[:, target.coefficients :][:, :shared] = parameters[:, source.coefficients :][:, :shared]
    return starts
