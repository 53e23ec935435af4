"""From a regression's fit to its result."""

import math
from typing import Any

import numpy as np

from veilstat.analyses.designs import echo
from veilstat.analyses.regression.notices import reason_in_words, request_notices
from veilstat.analyses.regression.reading import Reading
from veilstat.analyses.sampling import sampling_summary, sampling_warnings
from veilstat.inference.intervals import Inferred
from veilstat.numerics.model_matrix import term_name
from veilstat.randomized.regression import summary
from veilstat.randomized.regression.parts import REGRESSIONS
from veilstat.randomized.regression.summary import Predicted, Regression
from veilstat_schemas.base import Notice
from veilstat_schemas.designs import DesignEcho
from veilstat_schemas.regression import RegressionRequest
from veilstat_schemas.regression_result import (
    Coefficient,
    Covariance,
    MarginalEffect,
    Prediction,
    Quantity,
    RegressionResult,
    Search,
    TermTest,
)

_PREFIXES = {
    "trait": "trait: ",
    "rate": "noncompliance: ",
    "rate_slope": "noncompliance: ",
    "association": "association: ",
    "controls": "controls: ",
}


def result_of(
    request: RegressionRequest, reading: Reading, fit: Regression, warnings: list[Notice]
) -> RegressionResult:
    problem, people = reading.problem, reading.people
    counts = np.ones(problem.units) if people.frequencies is None else people.frequencies
    units = round(counts.sum())
    answers = units if problem.person is None else round(counts[problem.person].sum())
    is_likelihood = fit.estimator == "maximum_likelihood" and not request.weights
    deviance = -2 * fit.log_likelihood if is_likelihood else math.nan
    size, main = fit.search.maximum.parameters.size, "outcome" if request.outcome else "trait"
    link = "identity" if fit.estimator == "linear" else request.link
    is_logit = request.outcome.family == "logistic" if request.outcome else link == "logit"
    sample = people.sample if request.is_complex else None
    means = {
        role: [
            Quantity(**_key(reading, each), **_figures(each.name, each.mean))
            for each in fit.predicted
            if each.role == role
        ]
        for role in ("trait", "rate")
    }
    return RegressionResult(
        model=request.model,
        estimator=fit.estimator,
        estimator_reason=reason_in_words(fit),
        information_per_slope=fit.information,
        link=link,
        self_protection=request.self_protection,
        n=answers,
        people=units if reading.groups_are_people else answers,
        groups=None if problem.person is None else units,
        log_likelihood=fit.log_likelihood,
        aic=deviance + 2 * size,
        bic=deviance + math.log(units) * size,
        coefficients=_coefficients(fit, main),
        odds_ratios=odds_ratios(fit.coefficients, main) if is_logit else [],
        trait_coefficients=_coefficients(fit, "trait") if request.outcome else [],
        noncompliance_coefficients=_coefficients(fit, "rate", "rate_slope"),
        control_coefficients=_coefficients(fit, "controls"),
        associations=_coefficients(fit, "association"),
        covariance=_covariance(fit, main),
        variation=[
            Quantity(**_figures(name, each), estimand=name) for name, each in fit.variation.items()
        ],
        prevalence=means["trait"],
        noncompliance=means["rate"],
        marginal_effects=_marginal_effects(fit, reading),
        predictions=_predictions(fit, reading),
        tests=[
            TermTest(
                part="noncompliance" if each.role == "rate" else each.role,
                term=term_name(each.term),
                method="rao_scott" if people.sample else "likelihood_ratio",
                **each.test._asdict(),
            )
            for each in fit.tests
        ],
        reference_levels=reading.reference_levels,
        standard_errors="refits"
        if fit.refitted
        else ("sandwich" if people.sample else "observed_information"),
        level=request.level,
        boundary=any(each.code in ("boundary", "separation") for each in warnings),
        identified=fit.identified,
        search=Search(
            starts=fit.search.starts,
            other_maxima=fit.search.rivals.value[fit.search.rivals.converged].tolist(),
        ),
        designs=_echoes(request, reading, means["rate"]),
        sampling=sampling_summary(request, sample),
        rows=people.rows,
        warnings=[*warnings, *request_notices(request, reading, fit), *sampling_warnings(sample)],
    )


def _figures(name: str, inferred: Inferred) -> dict[str, Any]:
    return {
        "name": name,
        "estimate": inferred.values,
        "se": inferred.errors,
        "lower": inferred.lower,
        "upper": inferred.upper,
        "interval": inferred.methods,
    }


def _key(reading: Reading, predicted: Predicted) -> dict[str, Any]:
    """The fields of a `KeyedEstimate` that say what a mean is of."""
    problem, rate = reading.problem, reading.problem.kind_of_rate
    question = reading.names[0] if len(reading.names) == 1 else None
    if predicted.role == "rate":
        return {"estimand": predicted.name, "among": rate.share_of, "question": question}
    if predicted.role == "outcome":
        return {"estimand": "mean", "among": "everybody"}
    key = {"estimand": "prevalence", "among": rate.among, "question": question}
    if len(problem.questions) > 1 or (not reading.responses and predicted.name != "prevalence"):
        key["question"] = predicted.name
    elif len(problem.questions[0].classes) > 2:
        key["category"] = predicted.name
    return key


def _coefficient(
    coefficient: summary.Coefficient, inferred: Inferred, estimand: str
) -> Coefficient:
    column = coefficient.column
    return Coefficient(
        **_figures(coefficient.name, inferred),
        estimand=estimand,
        equation=coefficient.equation
        if coefficient.role in REGRESSIONS and coefficient.equation
        else None,
        term=term_name(column.term) if column.term else None,
        levels={each.variable: each.level for each in column.factors if each.level is not None},
        p_value=inferred.p_values,
    )


def _coefficients(fit: Regression, *roles: str) -> list[Coefficient]:
    chosen = (each for each in fit.coefficients if each.role in roles)
    return [_coefficient(each, each.inferred, "coefficient") for each in chosen]


def _covariance(fit: Regression, main: str) -> Covariance | None:
    """In the order of the result's lists."""
    if np.isnan(fit.covariance).all():
        return None
    prefixes = {main: ""} | {role: each for role, each in _PREFIXES.items() if role != main}
    names = {
        place: prefix + each.name
        for role, prefix in prefixes.items()
        for place, each in enumerate(fit.coefficients)
        if each.role == role
    }
    matrix = fit.covariance[np.ix_(list(names), list(names))]
    return Covariance(names=list(names.values()), matrix=matrix.tolist())


def odds_ratios(coefficients: list[summary.Coefficient], role: str) -> list[Coefficient]:
    slopes = (each for each in coefficients if each.role == role and each.column.term)
    return [
        _coefficient(each, each.inferred.transformed(np.exp, np.exp), "odds_ratio")
        for each in slopes
    ]


def _marginal_effects(fit: Regression, reading: Reading) -> list[MarginalEffect]:
    return [
        MarginalEffect(
            **_key(reading, predicted),
            **_figures(effect.factor.name, inferred),
            of=predicted.name,
            term=effect.factor.variable,
            level=effect.factor.level,
            change="slope" if effect.is_slope else "difference",
            p_value=inferred.p_values,
        )
        for predicted in fit.predicted
        for effect, inferred in predicted.effects
    ]


def _predictions(fit: Regression, reading: Reading) -> list[Prediction]:
    def label(value: float | str) -> str:
        return value if isinstance(value, str) else f"{value:.10g}"

    return [
        Prediction(
            **_key(reading, predicted),
            **_figures(", ".join(f"{name}={label(v)}" for name, v in setting.items()), inferred),
            of=predicted.name,
            at=dict(setting),
        )
        for predicted in fit.predicted
        for setting, inferred in zip(reading.settings, predicted.at_settings, strict=False)
    ]


def _echoes(
    request: RegressionRequest, reading: Reading, rates: list[Quantity]
) -> list[DesignEcho]:
    rate = math.nan if not rates or rates[0].estimate is None else rates[0].estimate
    if not reading.responses:
        return [echo(reading.designs[0])]
    shown = reading.designs if isinstance(request.design, list) else reading.designs[:1]
    return [
        echo(design, each.transitions, rate)
        for design, each in zip(shown, reading.responses, strict=False)
    ]
