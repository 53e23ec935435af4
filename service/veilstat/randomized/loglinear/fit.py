"""One table's maximum, and the shares that are reported about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, cast

import numpy as np

from veilstat.inference.binomial import wilson
from veilstat.inference.estimates import Estimates
from veilstat.inference.fit import Fit
from veilstat.inference.intervals import EDGE, Inference, Inferred
from veilstat.inference.search import Effort, find_maximum
from veilstat.numerics.arrays import Bools, Floats, Progress, no_progress
from veilstat.randomized.loglinear.likelihood import (
    LARGE,
    MEDIUM,
    SMALL,
    TableEvaluator,
    TableLikelihood,
)
from veilstat.randomized.loglinear.quantities import Quantity, Shares, rarest_answers
from veilstat.randomized.loglinear.starts import (
    FEW_CELLS,
    FULL_ROUND,
    SHORT_ROUND,
    TableStarts,
    penalised_fits,
)
from veilstat.survey.variance import Domains

CURVE = (1 / 8, 1 / 40, 1 / 3, 2 / 3, 1.6)
"""The deviances at which a curve is traced beside the interval's ends, as multiples of theirs."""

# Evaluations times the model's extent: some seconds of one core.
_SEARCH, _FEWEST_EVALUATIONS = 5e8, 60
_EVALUATIONS_A_START, _FEWEST_ROUNDS = 30, 4
_FEW_PEOPLE_A_PARAMETER = 6
_RIVALS = 12
# With more coefficients than this, a maximum on the boundary has emptied so many profiles to fit
# the noise that its likelihood is too sharp: at eight questions profile intervals cover 86% to 96%.
_FEW_COEFFICIENTS = 15
# A profile is flat if at the first step of its curve it is this much wider than a parabola.
_FLAT_TOP = 1.55

Method = Literal["exact", "profile", "profile_widened", "wald", "wilson"]


@dataclass(frozen=True)
class TableFit:
    evaluator: TableEvaluator
    fit: Fit

    @property
    def counts(self) -> Floats:
        return self.fit.likelihood.counts

    @cached_property
    def empty_cells(self) -> Bools:
        """(cells,): the true profiles whose probability is on its way to 0, and not just small."""
        evaluator, flat = self.evaluator, self.fit.curvature.flat
        true = evaluator.true_probabilities(self.fit.point[None])[0]
        if self.fit.is_regular:
            return np.zeros(len(true), dtype=bool)
        slopes = evaluator.matrix.times(flat[: evaluator.coefficients].T)
        slopes -= (slopes @ true)[:, None]
        falling = np.einsum("fc,fc->c", slopes, slopes) > 1e-3
        return np.asarray(falling & (true * self.counts.sum() < 1e-2) & evaluator.model.possible)

    @property
    def on_boundary(self) -> bool:
        rates = self.evaluator.protection_rates(self.fit.point[None])
        return bool(self.empty_cells.any() or (np.abs(rates - 0.5) > 0.5 - EDGE / 100).any())

    @property
    def is_overfitted(self) -> bool:
        return bool(self.empty_cells.any()) and self.evaluator.coefficients > _FEW_COEFFICIENTS


def fit_table(
    evaluator: TableEvaluator,
    counts: Floats,
    sampled: Domains | None = None,
    *,
    hints: Floats | None = None,
    effort: float = 1.0,
    progress: Progress = no_progress,
) -> TableFit:
    """The maximum on counts (rows,), sought also from `hints` (H, p), with a part of the effort."""
    likelihood, planned = TableLikelihood(evaluator, counts), _plan(evaluator, counts, effort)
    starts = TableStarts(likelihood, planned.least, hints)
    search = find_maximum(likelihood, starts, planned, progress)
    return TableFit(evaluator, Fit(likelihood, starts, search, sampled))


def _plan(evaluator: TableEvaluator, counts: Floats, effort: float) -> Effort:
    model, extent = evaluator.model, evaluator.extent
    evaluations = effort * max(_SEARCH / extent, _FEWEST_EVALUATIONS)
    # In these the highest maximum is often one that few starts reach.
    is_rough = (
        counts.sum() < _FEW_PEOPLE_A_PARAMETER * model.size
        or model.protection.shape[1] > 1
        or (model.cells > FEW_CELLS and len(model.interactions) > 0)
    )
    full, wariness = (FULL_ROUND, 300) if is_rough else (SHORT_ROUND, 100)
    size = int(np.clip(evaluations / _EVALUATIONS_A_START / _FEWEST_ROUNDS, 1, full))
    # On a small table a round costs little more for many starts than for few.
    most = max(size, int(1e6 / (extent + 6000))) if size == full else size
    return Effort(evaluations, size, most, wariness=wariness, rivals=_RIVALS)


@dataclass(frozen=True)
class TableShares:
    """The arrays have a row for each of the quantities."""

    quantities: Sequence[Quantity]
    estimates: Inferred
    method: Method
    """Of the intervals of all but the odds ratios."""
    deviances: Floats
    """At the ends of the profile intervals."""
    profile: Floats
    """(Q, 2): those ends, before any widening."""
    steps: Sequence[float]
    """Of `estimates.traced`. Empty on a large table."""
    flat_topped: Bools
    """Whether a wide range of values fits almost as well as the estimate."""

    def of_kind(self, *kinds: str) -> Bools:
        return np.array([quantity.kind in kinds for quantity in self.quantities], dtype=bool)


def infer_shares(
    table: TableFit,
    wanted: Sequence[Quantity],
    level: float,
    method: str = "auto",
    steps: Sequence[float] = (),
) -> TableShares:
    """The table's size says what `auto` means, and whether curves are traced at `steps`."""
    evaluator = table.evaluator
    if method == "auto" and not evaluator.is_within(LARGE):
        method = "wilson"
    elif method == "auto":
        method = "profile_widened" if table.is_overfitted else "profile"
    is_profile = method.startswith("profile")
    steps = steps if is_profile and evaluator.is_within(MEDIUM) else ()
    kinds = np.array([quantity.kind for quantity in wanted])
    is_share = kinds != "odds_ratio"
    rarest = rarest_answers(evaluator, table.counts[None], wanted)[0]
    inference = Inference(table.fit, Shares(evaluator, wanted), level, rarest)
    profiled = np.where(is_share, is_profile, evaluator.is_within(SMALL))
    if method == "wald":
        profiled |= inference.has_no_error
    found = inference.estimates(
        np.where(profiled, "profile", "logit"),
        traced=np.isin(kinds, ["prevalence", "self_protection"]),
        steps=steps,
        ranged=is_share & evaluator.is_within(LARGE),
    )
    profile = np.column_stack([found.lower, found.upper])
    flat_topped = np.zeros(len(wanted), bool)
    if steps:
        near, whole = np.ptp(found.traced[..., 0], axis=1), np.ptp(profile, axis=1)
        flat_topped = near > _FLAT_TOP * np.sqrt(steps[0]) * whole + 1e-3
    if not evaluator.is_within(LARGE):
        found.ranges[found.free] = 0, 1
    if method in ("wilson", "profile_widened"):
        found.overwrite(is_share, _widened(table, inference, found, method)[is_share])
        found.methods[is_share] = method
    return TableShares(
        wanted, found, cast(Method, method), inference.deviances, profile, steps, flat_topped
    )


def _widened(table: TableFit, inference: Inference, found: Inferred, method: str) -> Estimates:
    """With Wilson's intervals, from a penalised fit that does not take empty profiles as known."""
    evaluator, counts, point = table.evaluator, table.counts, table.fit.point
    pseudo = 1 + len(point) / 20 if table.is_overfitted else 0.3
    inside = penalised_fits(evaluator, counts, point[None], pseudo)[0]
    scores = table.fit.likelihood.scores(inside)
    information = (scores.T * counts) @ scores + 1e-8 * np.eye(len(point))
    centres, gradients = inference.quantities.at(inside)
    plain = np.vecdot(np.linalg.solve(information, gradients.T).T, gradients)
    variances = np.maximum(inference.variances, plain * inference.design_effects)

    def around(shares: Floats) -> Floats:
        people = counts.sum() / inference.design_effects
        return wilson(shares, variances, people, inference.quantile**2)

    ends = [around(found.values) if method == "wilson" else [found.lower, found.upper]]
    ends.append(found.ranges.T)
    if table.is_overfitted:
        ends.append(around(centres))
    errors = np.where(np.isnan(found.errors), np.nan, np.sqrt(variances))
    lower, upper = np.array(ends).swapaxes(0, 1)
    return Estimates(found.values, errors, lower.min(axis=0), upper.max(axis=0))
