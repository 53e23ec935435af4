"""The kind `power`."""

import math
from typing import Literal

import numpy as np

from veilstat.analyses.context import Context
from veilstat.analyses.designs import echo, scrambling_of, transitions_of
from veilstat.notices import planning as notices
from veilstat.numerics.arrays import Floats
from veilstat.randomized.planning.amounts import AmountStudy
from veilstat.randomized.planning.survey import Survey, least_variances, most_precise
from veilstat.randomized.planning.traits import Hypothesis, Study, study_of
from veilstat.tables.names import quoted
from veilstat_schemas.base import Notice
from veilstat_schemas.design_base import LEAST_CONTRAST
from veilstat_schemas.designs import Scrambled
from veilstat_schemas.designs_single import Forced
from veilstat_schemas.power import (
    Amount,
    Disclosure,
    FrontierPoint,
    Plan,
    PlannedDesign,
    PowerAtPrevalence,
    PowerAtSize,
    PowerRequest,
    PowerResult,
    PrivacyLimit,
)

_SIZES = np.linspace(0.1, 2.5, 25)
"""As multiples of the plan's own."""
_STEPS = np.linspace(0, 1, 26)[1:]
_EPSILONS = np.linspace(0.4, 5.2, 25).round(1)
_LARGEST_N = 1e12
_FEW_ANSWERS = 5
_FEW_AMOUNTS = 30


def run(request: PowerRequest, context: Context) -> PowerResult:
    planned = [request, *request.alternatives]
    types = [each.design.type for each in planned]
    names = [f"{name} {i + 1}" if types.count(name) > 1 else name for i, name in enumerate(types)]
    studies = [_study(request, each) for each in planned]
    plans = [_plan(request, *each) for each in zip(planned, studies, names, strict=True)]
    first, amounts = plans[0], request.amount is not None
    allowed = [plan for plan in plans if plan.within_privacy_limit and plan.variance is not None]
    best = _most_precise(request, first.prevalence)
    planned_studies = [*zip(plans, studies, strict=True), *([best] if best else [])]
    unknown: Literal["mean", "prevalence"] = "mean" if amounts else "prevalence"
    return PowerResult(
        solved_for="n" if request.n is None else "power" if request.power is None else unknown,
        n=first.n,
        power=first.power,
        prevalence=first.prevalence,
        mean=first.mean,
        plans=plans,
        most_precise=best[0] if best else None,
        most_precise_given=min(allowed, key=lambda plan: plan.variance or 0).name
        if allowed
        else None,
        frontier=[] if amounts else _frontier(request, first.prevalence or request.baseline),
        groups=2 if request.two_groups else 1,
        baseline=request.baseline,
        alpha=request.alpha,
        sides=1 if request.sides == 1 else 2,
        design_effect=request.design_effect,
        evasion_rate=request.evasion_rate,
        evaders=request.evaders,
        method=studies[0].method,
        warnings=_warnings(request, planned_studies, has_best=best is not None),
    )


def _study(request: PowerRequest, planned: PlannedDesign) -> Study | AmountStudy:
    tail, by_intervals = request.alpha / request.sides, request.method == "intervals"
    null = Hypothesis(request.baseline, request.two_groups, tail, by_intervals)
    if request.amount and isinstance(planned.design, Scrambled):
        scrambling = scrambling_of(planned.design)
        return AmountStudy(scrambling, request.amount.sd, request.design_effect, null)
    groups = planned.discrete.matrices()
    shares = np.array([(planned.group_shares or {}).get(group, 1.0) for group in groups])
    survey = Survey(
        transitions_of(planned.discrete),
        shares / shares.sum(),
        planned.trait_class,
        planned.nuisance_rate or 0.0,
        request.evasion_rate,
        request.evaders == "carriers",
        request.design_effect,
    )
    return study_of(survey, null)


def _solve(
    request: PowerRequest, study: Study | AmountStudy, given: float | None
) -> tuple[float, float, float]:
    """n, power and the prevalence or mean, with NaN for one that is out of reach."""
    size, power, truth = (
        math.nan if each is None else each for each in (request.n, request.power, given)
    )
    if request.n is None:
        size = study.size(truth, power)
    elif request.power is None:
        power = float(study.power(np.array([truth]), size)[0])
    else:
        truth = study.detectable(size, power)
    return size if size <= _LARGEST_N else math.nan, power, truth


def _amount_plan(
    request: PowerRequest, amount: Amount, design: Scrambled, study: AmountStudy, name: str
) -> Plan:
    size, power, mean = _solve(request, study, amount.mean)
    at, variance = np.array([mean]), float(study.variance(mean))
    return Plan(
        name=name,
        design=echo(design),
        n=None if math.isnan(size) else int(size),
        power=power,
        prevalence=None,
        mean=mean,
        variance=variance,
        se=study.errors(at)[0] / math.sqrt(size),
        bias=0,
        relative_cost=variance / (request.design_effect * amount.sd**2),
        epsilon=None,
        p_trait_if_answer=None,
        within_privacy_limit=None,
        disclosure=[],
        power_by_n=[] if math.isnan(mean) else _power_by_n(study, at, size),
        power_by_prevalence=[],
    )


def _plan(
    request: PowerRequest, planned: PlannedDesign, study: Study | AmountStudy, name: str
) -> Plan:
    if isinstance(study, AmountStudy):
        assert request.amount is not None
        assert isinstance(planned.design, Scrambled)
        return _amount_plan(request, request.amount, planned.design, study, name)
    survey, design = study.survey, planned.discrete
    size, power, solved = _solve(request, study, request.prevalence)
    at = np.array([solved])
    mean, variance = np.full((2, 2), np.nan)
    if not math.isnan(solved):
        mean, variance = survey.estimator(
            np.array([solved, request.baseline][: 1 + request.two_groups])
        )
    chances, posterior = survey.disclosure(solved)
    revealed, spent = float(np.fmax.reduce(posterior, axis=None)), survey.epsilon()
    direct = request.design_effect * solved * (1 - solved)
    return Plan(
        name=name,
        design=echo(design, rate=survey.nuisance_rate),
        n=None if math.isnan(size) else int(size),
        power=power,
        prevalence=solved,
        variance=variance[0],
        se=math.sqrt(variance.sum() / size),
        bias=round(mean[0] - solved, 9),
        relative_cost=variance[0] / direct if direct else None,
        epsilon=spent,
        p_trait_if_answer=revealed,
        within_privacy_limit=request.privacy_limit
        and _within(request.privacy_limit, spent, revealed),
        disclosure=[
            Disclosure(
                group=group,
                answer=answer,
                p_answer=chances[g, a],
                p_trait_if_answer=posterior[g, a],
            )
            for g, group in enumerate(design.matrices())
            for a, answer in enumerate(design.answer_names)
        ],
        power_by_n=_power_by_n(study, at, size) if solved > 0 else [],
        power_by_prevalence=_power_by_prevalence(study, solved, size) if size > 0 else [],
    )


def _within(limit: PrivacyLimit, spent: float, revealed: float) -> bool:
    slack = 1 + 1e-6
    return spent <= (limit.epsilon or math.inf) * slack and (
        limit.p_trait_if_answer is None or revealed <= limit.p_trait_if_answer * slack
    )


def _power_by_n(study: Study | AmountStudy, truth: Floats, size: float) -> list[PowerAtSize]:
    sizes = np.array(sorted(set(np.ceil(_SIZES * (4000 if math.isnan(size) else size)).tolist())))
    points = zip(sizes.tolist(), study.power(truth, sizes).tolist(), strict=True)
    return [PowerAtSize(n=int(n), power=power) for n, power in points]


def _power_by_prevalence(study: Study, prevalence: float, size: float) -> list[PowerAtPrevalence]:
    baseline = study.null.baseline
    furthest = 1 if math.isnan(prevalence) else min(max(2 * prevalence - baseline, 0), 1)
    grid = np.sort(baseline + (furthest - baseline) * _STEPS).clip(0, 1)
    points = zip(grid.tolist(), study.power(grid, size).tolist(), strict=True)
    return [PowerAtPrevalence(prevalence=at, power=power) for at, power in points]


def _most_precise(
    request: PowerRequest, prevalence: float | None
) -> tuple[Plan, Study | AmountStudy] | None:
    limit = request.privacy_limit
    if limit is None:
        return None
    yes_ratio = no_ratio = math.exp(limit.epsilon or math.inf)
    if (most := limit.p_trait_if_answer) is not None:
        if prevalence is None:
            return None
        yes_ratio = min(yes_ratio, most * (1 - prevalence) / ((1 - most) * prevalence))
    forced_yes, forced_no = most_precise(yes_ratio, no_ratio) if yes_ratio > 1 else (1, 1)
    if forced_yes + forced_no > 1 - 10 * LEAST_CONTRAST:
        return None
    design = Forced(type="forced", p_forced_yes=forced_yes, p_forced_no=forced_no)
    if request.prevalence is None and limit.p_trait_if_answer is not None:
        # The limit holds at this prevalence, so it is the power that is solved for.
        request = request.model_copy(update={"prevalence": prevalence, "power": None})
    planned = PlannedDesign(design=design)
    study = _study(request, planned)
    return _plan(request, planned, study, "most precise"), study


def _frontier(request: PowerRequest, prevalence: float) -> list[FrontierPoint]:
    variances = request.design_effect * least_variances(_EPSILONS, prevalence)
    points = zip(_EPSILONS.tolist(), variances.tolist(), strict=True)
    return [FrontierPoint(epsilon=spent, variance=variance) for spent, variance in points]


def _few_answers(plan: Plan, study: Study | AmountStudy) -> bool:
    """Whether the normal approximation rests on a handful of some answer."""
    if plan.n is None or isinstance(study, AmountStudy) or study.exact:
        return False
    return plan.n * study.survey.rarest(study.null.baseline) < _FEW_ANSWERS


def _warnings(
    request: PowerRequest, planned: list[tuple[Plan, Study | AmountStudy]], *, has_best: bool
) -> list[Notice]:
    plans = [plan for plan, _ in planned]
    is_amount = request.amount is not None
    cases = [
        (notices.OUT_OF_REACH, [p for p in plans if None in (p.n, p.power) or not p.power_by_n], 0),
        (notices.ANSWER_REVEALS, [p for p in plans if p.epsilon is None and p.disclosure], 0),
        (notices.PRIVACY_UNKNOWN, plans if is_amount else [], 0),
        (
            notices.FEW_AMOUNTS,
            [p for p in plans if is_amount and (p.n or math.inf) < _FEW_AMOUNTS],
            _FEW_AMOUNTS,
        ),
        (notices.FEW_ANSWERS, [p for p, study in planned if _few_answers(p, study)], _FEW_ANSWERS),
        (notices.BIASED, [p for p in plans if p.bias], 0),
    ]
    warnings = [
        entry(names=quoted([plan.name for plan in about]), least=least)
        for entry, about, least in cases
        if about
    ]
    if request.privacy_limit is not None and not has_best:
        warnings.append(notices.PRIVACY_LIMIT_UNREACHABLE())
    return warnings
