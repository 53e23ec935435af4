"""The kind `simulation`."""

from typing import Literal

import numpy as np
from scipy.special import expit, logit

from veilstat.analyses.context import Context
from veilstat.analyses.designs import echo, transitions_of
from veilstat.analyses.loglinear.fit import key_of
from veilstat.errors import FitError, InputError
from veilstat.inference.bootstrap import TIE
from veilstat.inference.intervals import EDGE
from veilstat.notices import planning as notices
from veilstat.numerics.arrays import Bools, Floats
from veilstat.randomized.model import Model
from veilstat.randomized.simulation import (
    Population,
    Refits,
    Study,
    with_design_rates,
    with_margins,
)
from veilstat.tables.names import quoted
from veilstat_schemas.base import Notice, choose_seed
from veilstat_schemas.simulation import (
    Detection,
    Recovery,
    SimulationRequest,
    SimulationResult,
    SizeSummary,
)

_MOST_WORK = 3e10
"""In the units of `Study.work`: about ten minutes of one core."""
_FEW_SURVEYS = 500


def run(request: SimulationRequest, context: Context) -> SimulationResult:
    designs = [transitions_of(design) for design in request.designs]
    model = Model(designs, request.interactions, request.protection)
    population = _population(request, model)
    level = request.level if request.interval == "profile" else None
    study, sizes = Study(model, population, level), request.sizes
    _require_affordable(study, request)

    seed = choose_seed(request.seed)
    estimates, power, summaries, lost_ends = [], [], [], 0
    for index, size in enumerate(sizes):

        def progress(share: float, done: int = index) -> None:
            context.progress((done + share) / len(sizes))

        refits = study.run(size, request.surveys, np.random.default_rng([seed, size]), progress)
        converged = _converged(refits)
        summaries.append(SizeSummary(n=size, converged=converged))
        estimates += _recoveries(request, study, refits, size)
        power += _detections(request, refits, size)
        lost_ends += 0 if level is None else int(np.isnan(refits.ends).any(axis=2).sum())
    return SimulationResult(
        estimates=estimates,
        power=power,
        sizes=summaries,
        surveys=request.surveys,
        questions=request.names,
        self_protection=request.protection,
        terms=[[request.names[place] for place in term] for term in request.interactions],
        true_theta=population.theta.tolist(),
        level=request.level,
        alpha=request.alpha,
        interval_method=request.interval,
        designs=[echo(design, rate=request.truth.nuisance_rate or 0) for design in request.designs],
        seed=seed,
        warnings=_warnings(request, summaries, estimates, lost_ends),
    )


def _population(request: SimulationRequest, model: Model) -> Population:
    truth, traits = request.truth, np.arange(model.questions + 1)
    if truth.prevalence is not None:
        by_cell = with_margins(model, truth.prevalence, request.true_odds_ratios)
    else:
        given = {tuple(map(int, profile)): p for profile, p in (truth.profiles or {}).items()}
        by_cell = np.array([given.get(tuple(cell), 0.0) for cell in model.cell_classes.T.tolist()])
    theta = np.atleast_1d(truth.theta).take(traits, mode="clip")
    if truth.beta:
        theta = expit(logit(theta) + truth.beta * traits)
    return Population(with_design_rates(model, by_cell, truth.nuisance_rate or 0.0), theta)


def _require_affordable(study: Study, request: SimulationRequest) -> None:
    most = int(_MOST_WORK / (study.work * len(request.sizes)))
    if request.surveys > most:
        raise InputError(
            "simulation_too_large",
            f"A model of this size allows at most {most:,} surveys of each size.",
            'Ask for fewer surveys, sizes or terms, or set `interval` to "none".',
            "/surveys",
        )


def _converged(refits: Refits) -> int:
    figures = np.hstack([refits.estimates, refits.uncorrected, refits.ratios, refits.null_ratios])
    if np.isnan(figures).any(axis=1).mean() > 0.1:
        raise FitError(
            "simulation_not_converged",
            "In over a tenth of the surveys some fit did not converge.",
            "Fit a model with fewer terms or simpler self-protection, or use a larger n.",
        )
    return int(np.count_nonzero(~np.isnan(refits.estimates[:, 0])))


def _recoveries(
    request: SimulationRequest, study: Study, refits: Refits, size: int
) -> list[Recovery]:
    keys = [key_of(each, request.names, request.designs, study.model) for each in study.quantities]
    names, truth = [key["name"] for key in keys], study.truth()
    prevalences = range(refits.uncorrected.shape[1])
    found = [
        _recovery(
            size,
            "prevalence" if index in prevalences else "self_protection",
            name,
            truth[index],
            refits.estimates[:, index],
            refits.ends[:, index],
        )
        for index, name in enumerate(names)
    ]
    if request.protection != "none":
        found += [
            _recovery(size, "uncorrected_prevalence", names[i], truth[i], refits.uncorrected[:, i])
            for i in prevalences
        ]
    return found


def _recovery(
    size: int,
    kind: Literal["prevalence", "self_protection", "uncorrected_prevalence"],
    name: str,
    truth: float,
    estimates: Floats,
    ends: Floats | None = None,
) -> Recovery:
    errors = estimates[~np.isnan(estimates)] - truth
    coverage = coverage_se = width = np.nan
    if ends is not None and (known := ~np.isnan(ends.sum(axis=1) + estimates)).any():
        lower, upper = ends[known].T
        coverage, coverage_se = _share((lower <= truth + EDGE) & (truth - EDGE <= upper))
        width = (upper - lower).mean()
    return Recovery(
        n=size,
        kind=kind,
        name=name,
        truth=truth,
        mean=truth + errors.mean(),
        bias=errors.mean(),
        sd=errors.std(ddof=1),
        rmse=np.sqrt((errors**2).mean()),
        coverage=coverage,
        coverage_se=coverage_se,
        mean_width=width,
    )


def _share(events: Bools) -> tuple[float, float]:
    share = float(events.mean())
    return share, (share * (1 - share) / len(events)) ** 0.5


def _detections(request: SimulationRequest, refits: Refits, size: int) -> list[Detection]:
    found = []
    for step, (ratios, null) in enumerate(zip(refits.ratios.T, refits.null_ratios.T, strict=True)):
        critical = float(np.nanquantile(null, 1 - request.alpha, method="higher"))
        power, power_se = _share(ratios[~np.isnan(ratios)] > critical + TIE)
        found.append(
            Detection(
                n=size,
                parameter="beta" if step else "theta",
                null="basic" if step else "none",
                alternative=request.protection if step else "basic",
                power=power,
                power_se=power_se,
                critical_value=critical,
            )
        )
    return found


def _warnings(
    request: SimulationRequest, sizes: list[SizeSummary], estimates: list[Recovery], lost_ends: int
) -> list[Notice]:
    failed = sum(request.surveys - size.converged for size in sizes)
    short = [
        each.name
        for each in estimates
        if each.coverage is not None
        and each.coverage + 3 * (each.coverage_se or 0) < request.level - 0.02
    ]
    warnings = []
    if failed or lost_ends:
        warnings.append(notices.REFITS_LEFT_OUT(fits=failed, ends=lost_ends))
    if short:
        warnings.append(notices.LOW_COVERAGE(names=quoted(list(dict.fromkeys(short)))))
    if request.surveys < _FEW_SURVEYS:
        warnings.append(notices.FEW_SURVEYS(least=_FEW_SURVEYS))
    return warnings
