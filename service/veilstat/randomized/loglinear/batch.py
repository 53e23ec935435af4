"""Many tables of one layout, fitted together: for the bootstrap and for simulation studies."""

from collections.abc import Sequence

import numpy as np

from veilstat.inference.binomial import allowed_deviance
from veilstat.inference.intervals import EDGE
from veilstat.inference.search import local_maxima
from veilstat.inference.tests import likelihood_ratio
from veilstat.numerics.arrays import Floats, Ints
from veilstat.numerics.newton import Maximum
from veilstat.numerics.profile import profile_intervals
from veilstat.randomized.loglinear.layout import Layout
from veilstat.randomized.loglinear.likelihood import EVENLY, TableEvaluator
from veilstat.randomized.loglinear.quantities import Quantity, Shares, rarest_answers
from veilstat.randomized.loglinear.starts import (
    PSEUDO_COUNT,
    SLOPE_STARTS,
    embed,
    origin,
    penalised_fits,
    violating_cells,
)

# Both are far under the Monte Carlo error: of a log-likelihood, and of an end in standard errors.
_TOLERANCE, _END_TOLERANCE = 1e-4, 4e-3
# A further start goes on only while it may pass the best by this much.
_MARGIN = 0.005


def draw_tables(
    layout: Layout, probabilities: Floats, sizes: Ints, tables: int, rng: np.random.Generator
) -> Floats:
    """(tables, rows) of a complete layout, from probabilities (rows,) or (tables, rows)."""
    parts = np.split(probabilities, layout.first_rows[1:], axis=-1)
    draws = [
        rng.multinomial(size, part / part.sum(axis=-1, keepdims=True), tables)
        for size, part in zip(sizes, parts, strict=True)
    ]
    return np.concatenate(draws, axis=1).astype(float)


def fit_tables(
    evaluator: TableEvaluator,
    counts: Floats,
    starts: Floats | None = None,
    between: tuple[float | Floats, float | Floats] = (-np.inf, np.inf),
) -> Maximum:
    """The maximum for each of counts (D, rows).

    Each begins at its row of `starts` (D, p), by default the fit to their mean. A model with β
    gets three starts more. A fit with a cell that violates the KKT conditions is tried again with a
    pseudo-observation there. Those further starts are made only for log-likelihoods `between` two
    bounds (D,): to the caller, all below the first are alike, and so are all above the second.
    """
    if starts is None:
        mean = penalised_fits(evaluator, counts.mean(axis=0), origin(evaluator))
        starts = mean.repeat(len(counts), axis=0)
    starts = starts[:, None]
    if evaluator.model.protection.shape[1] > 1:
        shape = (len(counts), len(SLOPE_STARTS), evaluator.model.size)
        others = starts / 2 + np.random.default_rng(0).normal(0, 0.3, shape)
        others[:, :, -2:] = SLOPE_STARTS
        starts = np.hstack([starts, others])
    each = starts.shape[1]
    objective = evaluator.objective(counts.repeat(each, axis=0))
    least, enough = (np.zeros(len(counts)) + end for end in between)

    def to_pass(best: Floats, tables: Ints) -> Floats:
        bar = np.clip(best + _MARGIN, least[tables], enough[tables])
        return np.where(best < enough[tables], bar, np.inf)

    def needed(members: Ints, values: Floats) -> Floats:
        best = values.reshape(-1, each).max(axis=1)[members // each]
        return np.where(values[members] < best, to_pass(best, members // each), -np.inf)

    starts = starts.reshape(-1, evaluator.model.size)
    found = local_maxima(objective, starts, _TOLERANCE, needed if each > 1 else None).best(each)
    cells = violating_cells(evaluator, counts, found.parameters, 1)[:, 0]
    again = np.flatnonzero(((cells != EVENLY) & (found.value < enough)) | ~found.converged)
    if not len(again):
        return found
    counts, points = counts[again], found.parameters[again]
    points = penalised_fits(evaluator, counts, points, PSEUDO_COUNT, cells[again])
    bar = np.where(found.converged[again], to_pass(found.value[again], again), -np.inf)
    objective = evaluator.objective(counts)
    refits = local_maxima(objective, points, _TOLERANCE, lambda members, _: bar[members])
    # One that gave up is no maximum, even if it is a trifle higher.
    (kept,) = (refits.converged | (refits.value > bar)).nonzero()
    return found.improved(again[kept], refits[kept])


def share_intervals(
    evaluator: TableEvaluator,
    counts: Floats,
    maximum: Maximum,
    wanted: Sequence[Quantity],
    level: float,
) -> Floats:
    """(D, Q, 2): profile-likelihood intervals for counts (D, rows), from one start each."""
    ends = profile_intervals(
        evaluator.objective(counts),
        maximum,
        Shares(evaluator, wanted),
        len(wanted),
        allowed_deviance(level, rarest_answers(evaluator, counts, wanted)),
        limits=(EDGE, 1 - EDGE),
        starts=penalised_fits(evaluator, counts, maximum.parameters)[:, None],
        tolerance=_END_TOLERANCE,
    )
    found = np.stack([ends.lower, ends.upper], axis=2)
    # These maxima are rough, so one on the boundary stops a little short of it.
    return np.where(np.minimum(found, 1 - found) < 10 * EDGE, found.round().clip(0, 1), found)


def likelihood_ratios(
    null: TableEvaluator,
    richer: TableEvaluator,
    counts: Floats,
    null_fits: Maximum,
    enough: float = np.inf,
) -> Floats:
    """(D,): twice what the richer model gains on counts (D, rows). NaN where a fit failed.

    The search for a higher maximum ends at a ratio that is `enough`, or if half of that is out of
    reach.
    """
    starts = embed(null, richer, penalised_fits(null, counts, null_fits.parameters))
    least = enough / 2 if np.isfinite(enough) else -np.inf
    between = null_fits.value + least / 2, null_fits.value + enough / 2
    return ratios_of(null_fits, fit_tables(richer, counts, starts, between))


def ratios_of(null: Maximum, richer: Maximum) -> Floats:
    ratios = likelihood_ratio(null.value, richer.value)
    return np.where(null.converged & richer.converged, ratios, np.nan)
