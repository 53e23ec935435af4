"""The log-linear model with self-protection, on one table."""

from contextlib import suppress

import numpy as np

from veilstat.analyses.context import Context
from veilstat.analyses.designs import echo
from veilstat.analyses.loglinear.fit import (
    Fitted,
    build_likelihood,
    fit_model,
    model_echo,
    named,
    require_fittable,
)
from veilstat.analyses.loglinear.notices import fit_notices
from veilstat.analyses.loglinear.profiles import profile_fits
from veilstat.analyses.loglinear.table import tabulate
from veilstat.analyses.sampling import sampling_summary, sampling_warnings
from veilstat.errors import VeilstatError
from veilstat.numerics.arrays import Progress
from veilstat.randomized.loglinear import quantities
from veilstat.randomized.loglinear.batch import embed
from veilstat.randomized.loglinear.bootstrap import Bootstrap, require_affordable
from veilstat.randomized.loglinear.inference import CURVE, Estimates
from veilstat.randomized.loglinear.search import BUDGET
from veilstat_schemas.base import Estimate, Notice, choose_seed
from veilstat_schemas.designs import DesignEcho
from veilstat_schemas.loglinear import (
    BootstrapResult,
    Curve,
    LoglinearRequest,
    LoglinearResult,
    SearchSummary,
)

_MOST_FOR_SAME_TERMS = 5

_NO_SELF_PROTECTION = Notice(
    code="self_protection_not_modelled",
    message="One or two questions cannot tell evasion from the traits and their association, so "
    "the model has none. If some people evade, the prevalences are too low. Three or more "
    "questions allow it to be estimated.",
)
_NO_UNCORRECTED = Notice(
    code="no_uncorrected_fit",
    message="No model without self-protection could be fitted to this table, so there is no "
    "uncorrected prevalence to compare with.",
)


def run(request: LoglinearRequest, context: Context) -> LoglinearResult:
    table = tabulate(request, context.tables.get("/data"), drop_skipped=request.skipped == "drop")
    likelihood = build_likelihood(table, request.interactions, request.protection)
    require_fittable(table, likelihood, request.protection, f"/{request.model_field}")
    require_affordable(likelihood, request.bootstrap)
    model = likelihood.model
    pairs = quantities.odds_ratios(model)
    fitting = 0.3 if request.bootstrap else 0.6

    def stage(start: float, end: float) -> Progress:
        return lambda done: context.progress(start + done * (end - start))

    fitted = fit_model(
        table,
        likelihood,
        request.level,
        wanted=[quantities.at_least_one(model), *quantities.design_rates(model)],
        method=request.interval,
        curve=CURVE,
        pairs=pairs,
        progress=stage(0, fitting),
    )
    uncorrected, by_main_effects = _uncorrected(request, fitted, stage(fitting, 1.5 * fitting))
    seed = choose_seed(request.seed) if request.bootstrap else request.seed
    bootstrap = _bootstrap(request, fitted, seed, stage(1.5 * fitting, 1))
    analyst, odds_ratios = fitted.analyst, fitted.inference.odds_ratios
    sample = table.weighting.sample if table.weighting else None
    defaulted = request.self_protection is None and model.questions <= 2
    evasive = "".join(str(design.evasive_answer) for design in model.designs)
    return LoglinearResult(
        warnings=[
            *[_NO_SELF_PROTECTION] * (defaulted and not request.evasion_in_design),
            *[_NO_UNCORRECTED] * (request.protection != "none" and not uncorrected),
            *fit_notices(fitted, bootstrap.p_value if bootstrap else None),
            *sampling_warnings(sample),
        ],
        prevalence=fitted.estimates("prevalence"),
        self_protection=fitted.estimates("self_protection"),
        at_least_one=fitted.estimates("at_least_one")[0],
        uncorrected_prevalence=uncorrected,
        uncorrected_by_main_effects=by_main_effects,
        odds_ratios=named([*map(fitted.name, pairs)], odds_ratios) if odds_ratios else [],
        design_rates=fitted.estimates("design_rate"),
        parameters=fitted.parameters(),
        log_likelihood=fitted.log_likelihood,
        fit=fitted.fit,
        boundary=fitted.inference.boundary,
        identified=fitted.inference.identified,
        ranges=fitted.ranges(),
        n=table.n,
        questions=request.names,
        model=model_echo(request.names, request.interactions, request.protection),
        evasive_profile=None if request.protection == "none" else evasive,
        structural_zeros=request.structural_zeros,
        level=request.level,
        interval_method=fitted.inference.method,
        odds_ratio_method="profile" if analyst.profiles_odds_ratios(len(pairs)) else "wald",
        search=SearchSummary(
            starts=analyst.search.starts,
            reached_maximum=analyst.search.hits,
            local_maxima=analyst.search.local_maxima,
        ),
        bootstrap=bootstrap,
        seed=seed,
        rows=table.rows,
        sampling=sampling_summary(request, sample),
        designs=_designs(fitted),
        curves=_curves(fitted),
        profiles=profile_fits(fitted),
    )


def _uncorrected(
    request: LoglinearRequest, fitted: Fitted, progress: Progress
) -> tuple[list[Estimate], bool]:
    """The prevalences without self-protection, and whether they come from main effects alone.

    With interactions, a model that ignores evasion fits badly and has many maxima. Where a short
    search cannot be sure of the highest, each question is taken by itself.
    """
    if request.protection == "none":
        return [], False
    table, analyst = fitted.table, fitted.analyst
    same = [request.interactions] if len(request.names) <= _MOST_FOR_SAME_TERMS else []
    for terms in dict.fromkeys([*same, ()]):
        plain = build_likelihood(table, terms, "none")
        with suppress(VeilstatError):
            require_fittable(table, plain, "none", "/self_protection")
            without = fit_model(
                table,
                plain,
                request.level,
                method="wilson" if fitted.inference.method == "wilson" else request.interval,
                hints=embed(analyst.likelihood, plain, analyst.point[None]),
                budget=BUDGET / 12,
                progress=progress,
            )
            if without.analyst.search.settled:
                return without.estimates("prevalence"), not terms
    return [], False


def _bootstrap(
    request: LoglinearRequest, fitted: Fitted, seed: int | None, progress: Progress
) -> BootstrapResult | None:
    if not request.bootstrap:
        return None
    analyst, inference = fitted.analyst, fitted.inference
    shares = quantities.Shares(analyst.likelihood, inference.quantities)
    drawn = Bootstrap(analyst.likelihood, analyst.counts, analyst.search.maximum).estimates(
        shares, request.bootstrap, np.random.default_rng(seed), progress
    )
    replicates = len(drawn.shares)
    ends = np.quantile(drawn.shares, [(1 - request.level) / 2, (1 + request.level) / 2], axis=0)
    spread = drawn.shares.std(axis=0, ddof=min(replicates - 1, 1))
    estimates = Estimates(inference.shares.estimate, spread, *ends)
    return BootstrapResult(
        replicates=replicates,
        p_value=drawn.p_value if fitted.goodness.df > 0 else None,
        prevalence=fitted.estimates("prevalence", estimates),
        self_protection=fitted.estimates("self_protection", estimates),
    )


def _designs(fitted: Fitted) -> list[DesignEcho]:
    rates = iter(fitted.inference.shares.estimate[fitted.inference.of_kind("design_rate")])
    return [
        echo(design, transitions, next(rates) if design.nuisance else 0.0).model_copy(
            update={"evasive_answer": transitions.evasive_answer}
        )
        for design, transitions in zip(fitted.table.designs, fitted.table.transitions, strict=True)
    ]


def _curves(fitted: Fitted) -> list[Curve]:
    inference, found = fitted.inference, []
    if inference.curves is None:
        return []
    for index, quantity in enumerate(inference.quantities):
        if quantity.kind in ("prevalence", "self_protection"):
            values, deviance = inference.curves.points(index)
            found.append(
                Curve(
                    name=fitted.name(quantity),
                    kind=quantity.kind,
                    values=values.round(6).tolist(),
                    deviance=deviance.round(4).tolist(),
                    critical=inference.curves.critical[index],
                )
            )
    return found
