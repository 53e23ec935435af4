"""What a reader must know about a table's fit."""

from collections.abc import Iterator

import numpy as np

from veilstat.analyses import answer_checks
from veilstat.analyses.loglinear.fit import Fitted
from veilstat.inference.tests import chi_squared
from veilstat.notices import randomized as notices
from veilstat.randomized.loglinear.goodness import expected_counts, free_profiles
from veilstat.randomized.loglinear.layout import SKIPPED
from veilstat.randomized.prevalence.checks import fit_test
from veilstat.tables.names import quoted
from veilstat_schemas.base import Notice

# In simulation, the searches that missed the highest maximum had found more than this many.
_MANY_MAXIMA = 25


def model_notices(fitted: Fitted, bootstrap_p: float | None = None) -> list[Notice]:
    """Those of any analysis that fits this model to this table."""
    return [
        *_identification(fitted),
        *_misfit(fitted, bootstrap_p),
        *_boundary(fitted),
        *_numerics(fitted),
        *_answers(fitted),
        *_assumptions(fitted),
    ]


def loglinear_notices(fitted: Fitted, bootstrap_p: float | None = None) -> list[Notice]:
    """The same, with those about the figures that only a log-linear result has."""
    found = [
        each.model_copy(update={"code": notices.LOGLINEAR_CODES.get(each.code, each.code)})
        for each in model_notices(fitted, bootstrap_p)
    ]
    evaluator, is_complex = fitted.maximum.evaluator, fitted.table.sampled is not None
    expected = expected_counts(evaluator, fitted.table.counts[None], fitted.point[None])
    small = 1 - np.count_nonzero(expected >= 5) / (free_profiles(evaluator) + 1).sum()
    if fitted.goodness.df <= 0:
        found.append(notices.SATURATED())
    elif small > 0.2 or expected.min() < 1:
        remedy = "" if is_complex else " `bootstrap` gives one that holds."
        found.append(notices.SPARSE_CELLS(small=max(small, 0.01), remedy=remedy))
    if aliased := np.count_nonzero(~fitted.model.estimable):
        found.append(notices.ALIASED_TERMS(count=aliased))
    if is_complex:
        found.append(notices.PSEUDO_LIKELIHOOD())
    return found


def _identification(fitted: Fitted) -> Iterator[Notice]:
    if ranges := fitted.ranges():
        spans = "; ".join(f"{each.name} {each.lower:.3f} to {each.upper:.3f}" for each in ranges)
        entry = notices.RATE_NOT_IDENTIFIED if fitted.identified else notices.NOT_IDENTIFIED
        yield entry(spans=spans)
    weak = fitted.shares.flat_topped & fitted.shares.of_kind("prevalence")
    if fitted.identified and weak.any():
        yield notices.WEAKLY_IDENTIFIED(names=", ".join(fitted.names(weak)))


def _misfit(fitted: Fitted, bootstrap_p: float | None) -> Iterator[Notice]:
    if (margin := fitted.concave) is not None:
        yield from answer_checks.of_fit(fitted.table.designs[0], fit_test(margin), margin.blocks[0])
        return
    goodness, p_value = fitted.goodness, bootstrap_p
    if p_value is None:
        p_value, profiles = goodness.p_value, (free_profiles(fitted.maximum.evaluator) + 1).sum()
        # In a very sparse table Pearson's statistic cries wolf, so G² must agree with it.
        is_sparse = fitted.table.n < 5 * profiles
        if is_sparse and chi_squared(goodness.g2, goodness.df).p_value >= answer_checks.SIGNIFICANT:
            return
    if goodness.df > 0 and p_value < answer_checks.SIGNIFICANT:
        yield notices.MODEL_MISFIT(p_value="< 0.001" if p_value < 0.001 else f"= {p_value:.3f}")


def _boundary(fitted: Fitted) -> Iterator[Notice]:
    if not fitted.boundary:
        return
    at_edge = np.isin(fitted.shares.estimates.values, (0, 1))
    rates = at_edge & fitted.shares.of_kind("self_protection", "design_rate")
    if fitted.concave is not None:
        shares = rates | (at_edge & fitted.shares.of_kind("prevalence"))
        yield notices.SHARE_AT_BOUNDARY(names=quoted(fitted.names(shares)))
        return
    reasons = []
    if empty := np.count_nonzero(fitted.maximum.empty_cells):
        reasons.append(f"the probability of {empty:,} of the true profiles is 0")
    if rates.any() or not empty:
        reasons.append(f"{', '.join(fitted.names(rates)) or 'self-protection'} is 0 or 1")
    yield notices.TABLE_AT_BOUNDARY(reasons=" and ".join(reasons))


def _numerics(fitted: Fitted) -> Iterator[Notice]:
    shares, search = fitted.shares, fitted.maximum.fit.search
    if fitted.concave is None and (not search.settled or search.local_maxima >= _MANY_MAXIMA):
        yield notices.LOCAL_MAXIMA(starts=search.starts, maxima=search.local_maxima)
    if shares.method == "wilson":
        yield notices.APPROXIMATE_INTERVALS()
    if shares.method == "profile_widened":
        yield notices.WIDENED_INTERVALS()
    lost = np.isnan(shares.estimates.lower + shares.estimates.upper) & ~shares.of_kind("odds_ratio")
    if lost.any():
        yield notices.INTERVAL_NOT_FOUND(names=", ".join(fitted.names(lost)))


def _answers(fitted: Fitted) -> Iterator[Notice]:
    table, evading = fitted.table, fitted.model.self_protection != "none"
    lower = {each.question: each.lower for each in fitted.estimates("prevalence")}
    for name, design, margin in zip(table.questions, table.designs, table.margins, strict=True):
        if margin is not None:
            yield from answer_checks.of_range(design, margin, name, evading=evading)
            yield from answer_checks.of_coding(design, lower[name], name)


def _assumptions(fitted: Fitted) -> Iterator[Notice]:
    table, model = fitted.table, fitted.model
    is_assumed = not (model.interactions and fitted.identified)
    if model.questions == 2 and model.self_protection != "none" and is_assumed:
        yield notices.SELF_PROTECTION_ASSUMED()
    if skipping := round(table.counts[(table.layout.answers == SKIPPED).any(axis=1)].sum()):
        yield notices.SKIPPED_QUESTIONS(people=skipping)
    if any(each.nuisance and each.nuisance.rate.bounds_trait for each in model.designs):
        yield notices.AMONG_NON_CHEATERS(which="`prevalence`")
