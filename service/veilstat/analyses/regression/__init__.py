"""Regression with randomized responses: request and table in, result out."""

import math
from typing import Any

from veilstat.analyses.context import Context
from veilstat.analyses.designs import echo
from veilstat.analyses.regression.notices import notices
from veilstat.analyses.regression.reading import Reading, read
from veilstat.analyses.sampling import sampling_summary, sampling_warnings
from veilstat.numerics.model_matrix import term_name
from veilstat.randomized.regression import fit as engine
from veilstat.randomized.regression.intervals import Inferred
from veilstat_schemas.designs import DesignEcho
from veilstat_schemas.regression import RegressionRequest
from veilstat_schemas.regression_result import (
    Coefficient,
    MarginalEffect,
    Prediction,
    Quantity,
    RegressionResult,
    Search,
    TermTest,
)


def run(request: RegressionRequest, context: Context) -> RegressionResult:
    reading = read(request, context.tables["/data"])
    problem = reading.problem
    fit = engine.fit_regression(
        problem,
        level=request.level,
        intervals=request.intervals,
        settings=reading.settings,
        tests=request.tests,
        progress=context.progress,
    )
    main = "outcome" if request.outcome else "trait"
    is_logit = request.outcome.family == "logistic" if request.outcome else request.link == "logit"
    people = problem.rows if problem.person is None else int(problem.person.max()) + 1
    deviance = math.nan if request.weights else -2 * fit.log_likelihood
    return RegressionResult(
        model=request.model,
        link=request.link,
        self_protection=request.self_protection,
        n=problem.rows,
        people=people,
        log_likelihood=fit.log_likelihood,
        aic=deviance + 2 * fit.parameter_count,
        bic=deviance + math.log(people) * fit.parameter_count,
        coefficients=_coefficients(fit, main),
        odds_ratios=_odds_ratios(fit, main) if is_logit else [],
        trait_coefficients=_coefficients(fit, "trait") if request.outcome else [],
        noncompliance_coefficients=_coefficients(fit, "rate", "rate_slope"),
        associations=_coefficients(fit, "association"),
        variation=[Quantity(**_fields(*each)) for each in fit.variation.items()],
        prevalence=[Quantity(**_fields(*each)) for each in fit.prevalence.items()],
        noncompliance=[Quantity(**_fields(problem.rate_name, fit.rate))] if fit.rate else [],
        marginal_effects=_marginal_effects(fit),
        predictions=_predictions(fit, reading),
        tests=_tests(fit, sandwich=problem.sample is not None),
        reference_levels=reading.reference_levels,
        standard_errors="observed_information" if problem.sample is None else "sandwich",
        level=request.level,
        boundary=any(finding.cause != "not_identified" for finding in fit.findings)
        or fit.without_variation,
        identified=all(finding.cause != "not_identified" for finding in fit.findings),
        search=Search(starts=fit.starts, other_maxima=fit.other_maxima),
        designs=_echoes(request, reading, fit.rate),
        sampling=sampling_summary(request, problem.sample),
        rows=reading.rows,
        warnings=notices(request, reading, fit) + sampling_warnings(problem.sample),
    )


def _fields(name: str, inferred: Inferred) -> dict[str, Any]:
    return {
        "name": name,
        "estimate": inferred.estimate,
        "se": inferred.se,
        "lower": inferred.lower,
        "upper": inferred.upper,
        "interval": "profile" if inferred.profiled else "wald",
    }


def _coefficient(coefficient: engine.Coefficient, inferred: Inferred) -> Coefficient:
    is_regression = coefficient.role not in ("association", "rate_slope")
    return Coefficient(
        **_fields(coefficient.name, inferred),
        equation=coefficient.equation if is_regression and coefficient.equation else None,
        term=term_name(coefficient.column.term) if coefficient.column.term else None,
        p_value=inferred.p_value,
    )


def _coefficients(fit: engine.Regression, *roles: str) -> list[Coefficient]:
    return [_coefficient(each, each.inferred) for each in fit.coefficients if each.role in roles]


def _odds_ratios(fit: engine.Regression, role: str) -> list[Coefficient]:
    slopes = (each for each in fit.coefficients if each.role == role and each.column.term)
    return [_coefficient(each, each.inferred.exp()) for each in slopes]


def _marginal_effects(fit: engine.Regression) -> list[MarginalEffect]:
    return [
        MarginalEffect(
            **_fields(effect.name, effect.inferred),
            of=effect.target,
            term=effect.variable,
            change="slope" if effect.is_slope else "difference",
            p_value=effect.inferred.p_value,
        )
        for effect in fit.effects
    ]


def _predictions(fit: engine.Regression, reading: Reading) -> list[Prediction]:
    def label(value: float | str) -> str:
        return value if isinstance(value, str) else f"{value:.10g}"

    return [
        Prediction(
            **_fields(", ".join(f"{name}={label(v)}" for name, v in setting.items()), inferred),
            of=target,
            at=dict(setting),
        )
        for target, predicted in fit.predictions.items()
        for setting, inferred in zip(reading.settings, predicted, strict=True)
    ]


def _tests(fit: engine.Regression, *, sandwich: bool) -> list[TermTest]:
    return [
        TermTest(
            part="noncompliance" if test.role == "rate" else test.role,
            term=term_name(test.term),
            statistic=test.statistic,
            df=test.df,
            p_value=test.p_value,
            method="rao_scott" if sandwich else "likelihood_ratio",
        )
        for test in fit.tests
    ]


def _echoes(
    request: RegressionRequest, reading: Reading, rate: Inferred | None
) -> list[DesignEcho]:
    designs = request.design if isinstance(request.design, list) else [request.design]
    mean_rate = rate.estimate if rate and math.isfinite(rate.estimate) else 0.0
    return [echo(*pair, mean_rate) for pair in zip(designs, reading.transitions, strict=False)]
