"""The kind `power`."""

import math
from typing import Literal

import numpy as np

from veilstat.analyses.context import Context
from veilstat.analyses.designs import echo, scrambling_of, transitions_of
from veilstat.analyses.power_lists import control_distribution, list_echo
from veilstat.notices import planning as notices
from veilstat.numerics.arrays import Floats
from veilstat.randomized.planning.amounts import AmountStudy
from veilstat.randomized.planning.lists import (
    ListStudy,
    count_variance,
    epsilon_between_the_ends,
    long_list,
)
from veilstat.randomized.planning.survey import Survey, least_variances, most_precise
from veilstat.randomized.planning.traits import Hypothesis, Study, study_of
from veilstat.tables.names import quoted
from veilstat_schemas.base import Notice
from veilstat_schemas.design_base import LEAST_CONTRAST, DesignEcho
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
from veilstat_schemas.power_lists import ListFigures, PlannedList

_SIZES = np.linspace(0.1, 2.5, 25)
"""As multiples of the plan's own."""
_STEPS = np.linspace(0, 1, 26)[1:]
_EPSILONS = np.linspace(0.4, 5.2, 25).round(1)
_LARGEST_N = 1e12
_FEW_ANSWERS = 5
_FEW_AMOUNTS = 30

_AnyStudy = Study | AmountStudy | ListStudy
_Planned = tuple[Plan, _AnyStudy]


def run(request: PowerRequest, context: Context) -> PowerResult:
    planned = [request, *request.alternatives]
    pointers = ["", *(f"/alternatives/{place}" for place in range(len(request.alternatives)))]
    given = [_plan(request, *each) for each in zip(planned, _names(planned), pointers, strict=True)]
    plans = [plan for plan, _ in given]
    first, amounts = plans[0], request.amount is not None
    allowed = [plan for plan in plans if plan.within_privacy_limit and plan.variance is not None]
    best = _most_precise(request, first.prevalence)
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
        method=given[0][1].method,
        warnings=_warnings(request, [*given, best] if best else given, has_best=best is not None),
    )


def _names(planned: list[PlannedDesign]) -> list[str]:
    designs = [each.design for each in planned]
    types = ["double_list" if isinstance(d, PlannedList) and d.double else d.type for d in designs]
    return [f"{name} {i + 1}" if types.count(name) > 1 else name for i, name in enumerate(types)]


def _survey(request: PowerRequest, planned: PlannedDesign) -> Survey:
    groups = planned.discrete.matrices()
    shares = np.array([(planned.group_shares or {}).get(group, 1.0) for group in groups])
    return Survey(
        transitions_of(planned.discrete),
        shares / shares.sum(),
        planned.trait_class,
        planned.nuisance_rate or 0.0,
        request.evasion_rate,
        request.evaders == "carriers",
        request.design_effect,
    )


def _solve(
    request: PowerRequest, study: _AnyStudy, given: float | None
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
        method=study.method,
        disclosure=[],
        power_by_n=[] if math.isnan(mean) else _power_by_n(study, at, size),
        power_by_prevalence=[],
    )


def _plan(request: PowerRequest, planned: PlannedDesign, name: str, pointer: str = "") -> _Planned:
    design, tail = planned.design, request.alpha / request.sides
    null = Hypothesis(request.baseline, request.two_groups, tail, request.method == "intervals")
    if isinstance(design, Scrambled):
        assert request.amount is not None
        amounts = AmountStudy(scrambling_of(design), request.amount.sd, request.design_effect, null)
        return _amount_plan(request, request.amount, design, amounts, name), amounts
    if isinstance(design, PlannedList):
        return _list_plan(request, design, null, name, pointer)
    study = study_of(survey := _survey(request, planned), null)
    echoed = echo(design, rate=survey.nuisance_rate)
    return _trait_plan(request, study, survey, echoed, name), study


def _list_plan(
    request: PowerRequest, design: PlannedList, null: Hypothesis, name: str, pointer: str
) -> _Planned:
    counts = control_distribution(design, f"{pointer}/design")
    variance = (design.control_variance or 0) if counts is None else count_variance(counts)
    correlation = design.list_correlation if design.double else None
    study = ListStudy(variance, correlation, request.evasion_rate, request.design_effect, null)
    survey = None if counts is None else long_list(counts)
    plan = _trait_plan(request, study, survey, list_echo(design, counts), name)
    exposed = plan.respondents_exposed
    figures = ListFigures(
        double=design.double,
        control_variance=variance,
        control_distribution=None if counts is None else counts.tolist(),
        long_list_exposed=exposed,
        epsilon_between_the_ends=None if counts is None else epsilon_between_the_ends(counts),
    )
    # Only half of a single list's respondents count the sensitive item.
    of_all = exposed and exposed / (1 if design.double else 2)
    changes = {"list_experiment": figures, "respondents_exposed": of_all}
    return plan.model_copy(update=changes), study


def _trait_plan(
    request: PowerRequest,
    study: Study | ListStudy,
    survey: Survey | None,
    design: DesignEcho,
    name: str,
) -> Plan:
    """`survey` has the answers' chances, which a list's variance alone does not give."""
    size, power, solved = _solve(request, study, request.prevalence)
    prevalences = np.array([solved, request.baseline][: 1 + request.two_groups])
    mean, variance = np.full((2, 2), np.nan)
    if not math.isnan(solved):
        estimator = study.estimator if isinstance(study, ListStudy) else study.survey.estimator
        mean, variance = estimator(prevalences)
    highest = float(prevalences.max())
    disclosure = _disclosure(survey, design, highest) if survey else []
    risks = [each.p_trait_if_answer for each in disclosure if each.p_trait_if_answer is not None]
    revealed, spent = (max(risks, default=math.nan), survey.epsilon()) if survey else (1, math.inf)
    exposed, cleared = survey.proven() if survey else (math.nan, math.nan)
    direct = request.design_effect * solved * (1 - solved)
    return Plan(
        name=name,
        design=design,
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
        disclosure_prevalence=highest,
        carriers_exposed=exposed,
        others_cleared=cleared,
        respondents_exposed=exposed * highest,
        method=study.method,
        disclosure=disclosure,
        power_by_n=_power_by_n(study, prevalences[:1], size) if solved > 0 else [],
        power_by_prevalence=_power_by_prevalence(study, solved, size) if size > 0 else [],
    )


def _disclosure(survey: Survey, design: DesignEcho, prevalence: float) -> list[Disclosure]:
    chances, posterior = survey.disclosure(prevalence)
    return [
        Disclosure(
            group=each.group,
            answer=answer,
            p_answer=chances[g, a],
            p_trait_if_answer=posterior[g, a],
        )
        for g, each in enumerate(design.matrices)
        for a, answer in enumerate(design.answers)
    ]


def _within(limit: PrivacyLimit, spent: float, revealed: float) -> bool:
    slack = 1 + 1e-6
    return spent <= (limit.epsilon or math.inf) * slack and (
        limit.p_trait_if_answer is None or revealed <= limit.p_trait_if_answer * slack
    )


def _power_by_n(study: _AnyStudy, truth: Floats, size: float) -> list[PowerAtSize]:
    sizes = np.array(sorted(set(np.ceil(_SIZES * (4000 if math.isnan(size) else size)).tolist())))
    points = zip(sizes.tolist(), study.power(truth, sizes).tolist(), strict=True)
    return [PowerAtSize(n=int(n), power=power) for n, power in points]


def _power_by_prevalence(
    study: Study | ListStudy, prevalence: float, size: float
) -> list[PowerAtPrevalence]:
    baseline = study.null.baseline
    furthest = 1 if math.isnan(prevalence) else min(max(2 * prevalence - baseline, 0), 1)
    grid = np.sort(baseline + (furthest - baseline) * _STEPS).clip(0, 1)
    points = zip(grid.tolist(), study.power(grid, size).tolist(), strict=True)
    return [PowerAtPrevalence(prevalence=at, power=power) for at, power in points]


def _most_precise(request: PowerRequest, prevalence: float | None) -> _Planned | None:
    limit = request.privacy_limit
    if limit is None:
        return None
    yes_ratio = no_ratio = math.exp(limit.epsilon or math.inf)
    if (most := limit.p_trait_if_answer) is not None:
        if prevalence is None:
            return None
        highest = max(prevalence, request.baseline) if request.two_groups else prevalence
        yes_ratio = min(yes_ratio, most * (1 - highest) / ((1 - most) * highest))
    forced_yes, forced_no = most_precise(yes_ratio, no_ratio) if yes_ratio > 1 else (1, 1)
    if forced_yes + forced_no > 1 - 10 * LEAST_CONTRAST:
        return None
    design = Forced(type="forced", p_forced_yes=forced_yes, p_forced_no=forced_no)
    if request.prevalence is None and limit.p_trait_if_answer is not None:
        # The limit holds at this prevalence, so it is the power that is solved for.
        request = request.model_copy(update={"prevalence": prevalence, "power": None})
    return _plan(request, PlannedDesign(design=design), "most precise")


def _frontier(request: PowerRequest, prevalence: float) -> list[FrontierPoint]:
    variances = request.design_effect * least_variances(_EPSILONS, prevalence)
    points = zip(_EPSILONS.tolist(), variances.tolist(), strict=True)
    return [FrontierPoint(epsilon=spent, variance=variance) for spent, variance in points]


def _few_answers(plan: Plan, study: _AnyStudy) -> bool:
    """Whether the normal approximation rests on a handful of some answer."""
    if plan.n is None or not isinstance(study, Study) or study.exact:
        return False
    return plan.n * study.survey.rarest(study.null.baseline) < _FEW_ANSWERS


def _warnings(request: PowerRequest, planned: list[_Planned], *, has_best: bool) -> list[Notice]:
    plans = [plan for plan, _ in planned]
    is_amount = request.amount is not None
    revealing = [plan for plan in plans if plan.epsilon is None and plan.disclosure]
    cases = [
        (notices.OUT_OF_REACH, [p for p in plans if None in (p.n, p.power) or not p.power_by_n], 0),
        (notices.ANSWER_REVEALS, [p for p in revealing if not p.list_experiment], 0),
        (notices.LIST_REVEALS, [p for p in plans if p.list_experiment], 0),
        (notices.EXPOSURE_UNKNOWN, [p for p in plans if p.list_experiment and not p.disclosure], 0),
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
