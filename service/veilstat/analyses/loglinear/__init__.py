"""The log-linear model with self-protection, on one table."""

from contextlib import suppress

import numpy as np

from veilstat.analyses.context import Context
from veilstat.analyses.designs import echo
from veilstat.analyses.loglinear.fit import (
    Fitted,
    build_evaluator,
    fit_model,
    model_echo,
    require_fittable,
)
from veilstat.analyses.loglinear.notices import loglinear_notices
from veilstat.analyses.loglinear.profiles import profile_fits
from veilstat.analyses.loglinear.table import read_frequencies
from veilstat.analyses.sampling import sampling_summary, sampling_warnings
from veilstat.errors import VeilstatError
from veilstat.inference.bootstrap import percentile_estimates
from veilstat.notices import randomized as notices
from veilstat.numerics.arrays import Progress
from veilstat.randomized.loglinear import quantities
from veilstat.randomized.loglinear.bootstrap import Bootstrap, require_affordable
from veilstat.randomized.loglinear.fit import CURVE
from veilstat.randomized.loglinear.likelihood import SMALL
from veilstat.randomized.loglinear.starts import embed
from veilstat_schemas.base import KeyedEstimate, choose_seed
from veilstat_schemas.designs import DesignEcho
from veilstat_schemas.loglinear import (
    BootstrapResult,
    Curve,
    LoglinearRequest,
    LoglinearResult,
    SearchSummary,
)

_MOST_FOR_SAME_TERMS = 5


def run(request: LoglinearRequest, context: Context) -> LoglinearResult:
    table = read_frequencies(
        request, context.tables.get("/data"), drop_skipped=request.skipped == "drop"
    )
    evaluator = build_evaluator(table, request.interactions, request.protection)
    require_fittable(table, evaluator, request.protection, f"/{request.model_field}")
    require_affordable(evaluator, request.bootstrap)
    model = evaluator.model
    fitting = 0.3 if request.bootstrap else 0.6

    def stage(start: float, end: float) -> Progress:
        return lambda done: context.progress(start + done * (end - start))

    wanted = [*quantities.main_shares(model), quantities.at_least_one(model)]
    wanted += quantities.design_rates(model) + quantities.odds_ratios(model)
    fitted = fit_model(
        table,
        evaluator,
        request.level,
        wanted=wanted,
        method=request.interval,
        curve=CURVE,
        progress=stage(0, fitting),
    )
    uncorrected, by_main_effects = _uncorrected(request, fitted, stage(fitting, 1.5 * fitting))
    seed = choose_seed(request.seed) if request.bootstrap else request.seed
    bootstrap = _bootstrap(request, fitted, seed, stage(1.5 * fitting, 1))
    search, sample = fitted.maximum.fit.search, table.people.sample
    evasive = "".join(str(design.evasive_answer) for design in model.designs)
    warnings = loglinear_notices(fitted, bootstrap.p_value if bootstrap else None)
    if request.self_protection is None and model.questions <= 2 and not request.evasion_in_design:
        warnings.insert(0, notices.SELF_PROTECTION_NOT_MODELLED())
    if request.protection != "none" and not uncorrected:
        warnings.append(notices.NO_UNCORRECTED_FIT())
    return LoglinearResult(
        warnings=warnings + sampling_warnings(sample),
        prevalence=fitted.estimates("prevalence"),
        self_protection=fitted.estimates("self_protection"),
        at_least_one=fitted.estimates("at_least_one")[0],
        uncorrected_prevalence=uncorrected,
        uncorrected_by_main_effects=by_main_effects,
        odds_ratios=_odds_ratios(fitted),
        design_rates=fitted.estimates("design_rate"),
        parameters=fitted.parameters(),
        log_likelihood=fitted.maximum.fit.value,
        fit=fitted.fit,
        boundary=fitted.boundary,
        identified=fitted.identified,
        ranges=fitted.ranges(),
        n=table.n,
        questions=request.names,
        model=model_echo(request.names, request.interactions, request.protection),
        evasive_profile=None if request.protection == "none" else evasive,
        structural_zeros=request.structural_zeros,
        level=request.level,
        interval_method=fitted.shares.method,
        odds_ratio_method="profile" if evaluator.is_within(SMALL) else "wald",
        search=SearchSummary(
            starts=search.starts,
            reached_maximum=search.hits,
            local_maxima=search.local_maxima,
        ),
        bootstrap=bootstrap,
        seed=seed,
        rows=table.people.rows,
        sampling=sampling_summary(request, sample),
        designs=_designs(fitted),
        curves=_curves(fitted),
        profiles=profile_fits(fitted),
    )


def _uncorrected(
    request: LoglinearRequest, fitted: Fitted, progress: Progress
) -> tuple[list[KeyedEstimate], bool]:
    """The prevalences without self-protection, and whether they come from main effects alone.

    With interactions, a model that ignores evasion fits badly and has many maxima. Where a short
    search cannot be sure of the highest, each question is taken by itself.
    """
    if request.protection == "none":
        return [], False
    table = fitted.table
    same = [request.interactions] if len(request.names) <= _MOST_FOR_SAME_TERMS else []
    for terms in dict.fromkeys([*same, ()]):
        plain = build_evaluator(table, terms, "none")
        with suppress(VeilstatError):
            require_fittable(table, plain, "none", "/self_protection")
            without = fit_model(
                table,
                plain,
                request.level,
                method="wilson" if fitted.shares.method == "wilson" else request.interval,
                hints=embed(fitted.maximum.evaluator, plain, fitted.point[None]),
                effort=1 / 12,
                progress=progress,
            )
            if without.maximum.fit.search.settled:
                return without.estimates("prevalence"), not terms
    return [], False


def _bootstrap(
    request: LoglinearRequest, fitted: Fitted, seed: int | None, progress: Progress
) -> BootstrapResult | None:
    if not request.bootstrap:
        return None
    evaluator, count = fitted.maximum.evaluator, len(quantities.main_shares(fitted.model))
    shares = quantities.Shares(evaluator, fitted.shares.quantities[:count])
    drawn, p_value = Bootstrap(evaluator, fitted.table.counts, fitted.point).estimates(
        shares, request.bootstrap, np.random.default_rng(seed), progress
    )
    estimates = percentile_estimates(fitted.shares.estimates.values[:count], drawn, request.level)
    return BootstrapResult(
        replicates=len(drawn),
        p_value=p_value if fitted.goodness.df > 0 else None,
        prevalence=fitted.estimates("prevalence", estimates),
        self_protection=fitted.estimates("self_protection", estimates),
    )


def _designs(fitted: Fitted) -> list[DesignEcho]:
    rates = iter(fitted.shares.estimates.values[fitted.shares.of_kind("design_rate")])
    return [
        echo(design, transitions, next(rates) if design.nuisance else 0.0).model_copy(
            update={"evasive_answer": transitions.evasive_answer}
        )
        for design, transitions in zip(fitted.table.designs, fitted.table.transitions, strict=True)
    ]


def _odds_ratios(fitted: Fitted) -> list[KeyedEstimate]:
    """The engine has each as the share OR / (1 + OR)."""
    shares = fitted.shares.estimates
    ratios = shares.transformed(lambda share: share / (1 - share), lambda share: (1 - share) ** -2)
    ratios.values[shares.free] = np.nan
    return fitted.estimates("odds_ratio", ratios)


def _curves(fitted: Fitted) -> list[Curve]:
    """Each from low to high. Where it is cut short by 0 or 1, the first deviance there is kept."""
    shares, curves = fitted.shares, []
    steps = np.append(shares.steps, 1)
    order = steps.argsort()
    for index in (
        np.flatnonzero(shares.of_kind("prevalence", "self_protection")) if shares.steps else ()
    ):
        ends = np.column_stack([shares.estimates.traced[index], shares.profile[index]])[:, order]
        points = (
            {shares.estimates.values[index]: 0.0}
            if not np.isnan(shares.estimates.values[index])
            else {}
        )
        for sign, side in zip((-1, 1), ends, strict=True):
            for step, end in zip(steps[order], side, strict=True):
                if sign * end > max((sign * value for value in points), default=-1):
                    points[end] = shares.deviances[index] * step
        curves.append(
            Curve(
                name=fitted.keys[index]["name"],
                kind=fitted.keys[index]["estimand"],
                values=[round(value, 6) for value in sorted(points)],
                deviance=[round(points[value], 4) for value in sorted(points)],
                critical=shares.deviances[index],
            )
        )
    return curves
