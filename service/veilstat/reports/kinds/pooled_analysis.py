"""The report of a mean or a regression, pooled over the copies of an imputation."""

from dataclasses import replace

from veilstat.reports.document import Report, Section, records
from veilstat.reports.figures import Axis, Figure, forest_of
from veilstat.reports.kinds.pooling import (
    RULES,
    design_factor_in_words,
    intervals_in_words,
    pooled_tables,
)
from veilstat.reports.methods import rows_in_words, sampling_in_words, software
from veilstat.reports.terms import Terms, predictors_in_words
from veilstat.reports.wording import (
    Style,
    by_name,
    capitalised,
    counted,
    estimates_in_words,
    excludes,
    excluding_zero,
    named,
    number,
    p_is,
    percent,
    sentences,
    short_percent,
    with_interval,
)
from veilstat_schemas.pooled_analysis import PooledAnalysisRequest, PooledAnalysisResult
from veilstat_schemas.pooling import PooledEstimate
from veilstat_schemas.terms import terms_of

_MODELS = {
    "mean": ("mean", "Mean"),
    "quantile": ("quantiles", "Quantile"),
    "linear": ("linear regression", "Coefficient"),
    "logistic": ("logistic regression", "Log odds ratio"),
    "poisson": ("Poisson regression", "Log rate ratio"),
}
_MOST_NAMED = 4


def describe(request: PooledAnalysisRequest, result: PooledAnalysisResult) -> Report:
    analysis = _analysis(request)
    pooled, *others = pooled_tables(result.estimates, result.tests, result.level, _style(request))
    shown = result
    if request.predictors:
        shown = result.model_copy(
            update={"estimates": [_labelled(request, result, x) for x in result.estimates]}
        )
        title = f"Pooled estimates: {_MODELS[result.model][1].lower()}s"
        pooled = replace(pooled, title=title, chosen=records(shown.estimates))
        others[-1] = replace(others[-1], chosen=pooled.chosen)
    return Report(
        title="Pooled analysis of an imputation",
        subject=f"{capitalised(analysis)} · {counted(result.rows.used, 'respondent')} · "
        f"{counted(result.copies, 'copy', 'copies')}",
        result=result,
        finding=[_finding(request, result, analysis)],
        sections=[Section("Estimates", [_figure(request, shown), pooled, *others])],
        methods=_methods(request, result, analysis),
        labels=[*(each.group for each in result.estimates if each.group), *result.levels],
    )


def _condition(request: PooledAnalysisRequest) -> str:
    """That makes the outcome a yes or no. Empty for the variable itself."""
    if request.at_least is not None:
        return f"is at least {request.at_least:,.15g}"
    return "" if request.outcome_level is None else f"is {named(str(request.outcome_level))}"


def _style(request: PooledAnalysisRequest) -> Style:
    return percent if request.model == "mean" and _condition(request) else number


def _analysis(request: PooledAnalysisRequest) -> str:
    outcome, condition = named(request.outcome), _condition(request)
    if request.model == "mean" and condition:
        return f"share of respondents whose {outcome} {condition}"
    return sentences(f"{_MODELS[request.model][0]} of", condition and "whether", outcome, condition)


def _terms(
    request: PooledAnalysisRequest, result: PooledAnalysisResult, group: str | None
) -> Terms:
    references = {x.column: x.level for x in result.reference_levels if x.group == group}
    return Terms(terms_of(request.predictors), references)


def _labelled(
    request: PooledAnalysisRequest, result: PooledAnalysisResult, estimate: PooledEstimate
) -> PooledEstimate:
    terms = _terms(request, result, estimate.group)
    return estimate.model_copy(update={"name": terms.relabelled(estimate.name)})


def _slopes(result: PooledAnalysisResult) -> dict[str | None, list[PooledEstimate]]:
    """By group, without a regression's intercept."""
    groups: dict[str | None, list[PooledEstimate]] = {}
    for each in result.estimates:
        groups.setdefault(each.group, []).append(each)
    if result.model == "quantile":
        return groups
    return {group: own[1:] or own for group, own in groups.items()}


def _finding(request: PooledAnalysisRequest, result: PooledAnalysisResult, analysis: str) -> str:
    level, style = result.level, _style(request)
    if result.model == "mean":
        overall, *groups = result.estimates
        means = estimates_in_words(by_name(groups), style, level)
        return sentences(
            f"The {analysis} is {with_interval(overall, style, level)}.",
            means and f"By {named(result.by or '')}, the {analysis} is {means}.",
        )
    if result.model == "quantile":
        quantiles = [(each, f"at {each.name}") for each in _slopes(result)[None]]
        said = estimates_in_words(quantiles, style, level, _MOST_NAMED)
        together = f", over all levels of {named(result.by or '')} together," * bool(result.by)
        return f"The quantile of {named(request.outcome)}{together} is {said}."
    slopes = [each for own in _slopes(result).values() for each in own]
    if len(slopes) == 1:
        return _coefficient(request, result, slopes[0], analysis)
    clear = sorted(filter(excludes, slopes), key=lambda each: each.p_value or 0)
    terms = terms_of(request.predictors)
    products = {name for term in terms if len(term) > 1 for name in term}
    levelled = [each for each in result.tests if (each.name,) in terms]
    by = f" for each level of {named(result.by)}" if result.by else ""
    return sentences(
        excluding_zero(slopes, "coefficient", level, f"in the {analysis}{by}")
        + "; each level of a predictor is compared with its reference level alone" * bool(levelled)
        + "; a term that is also in a product is the effect where its other factors are 0"
        * bool(products)
        + ".",
        *(
            f"In the {analysis}{_where(result, test.group)}, the test that all levels of "
            f"{named(test.name)} are alike gives {p_is(test.p_value)}."
            for test in levelled[:_MOST_NAMED]
            if test.name not in products
        ),
        *(_coefficient(request, result, each, analysis) for each in clear[:_MOST_NAMED]),
    )


def _coefficient(
    request: PooledAnalysisRequest,
    result: PooledAnalysisResult,
    estimate: PooledEstimate,
    analysis: str,
) -> str:
    terms = _terms(request, result, estimate.group)
    factors, what = terms.factors(estimate.name), "intercept"
    if request.predictors:
        per = "one unit of " * (len(factors) == 1 and factors[0].level is None)
        what = f"{_MODELS[result.model][1].lower()} for {per}{terms.quoted(factors)}"
    own = {each.variable for each in factors}
    in_product = any(own <= set(x) and len(x) > sum(f.power for f in factors) for x in terms.terms)
    given = ", given the other predictors" * (len(terms.terms) > 1)
    given += " and where the other factors of its products are 0" * in_product
    value = with_interval(estimate, level=result.level)
    return f"In the {analysis}{_where(result, estimate.group)}{given}, the {what} is {value}."


def _where(result: PooledAnalysisResult, group: str | None) -> str:
    return f" where {named(result.by or '')} is {named(group)}" if group else ""


def _figure(request: PooledAnalysisRequest, result: PooledAnalysisResult) -> Figure:
    axis, level = Axis(_MODELS[result.model][1]), short_percent(result.level)
    if _style(request) is percent:
        shares = forest_of(result.estimates, Axis("Share", percent=True, covers=[0]))
        return Figure(f"The {_analysis(request)}, with {level} intervals.", [shares])
    if result.model == "mean":
        return Figure(
            f"The {_analysis(request)}, with {level} intervals.",
            [forest_of(result.estimates, axis)],
        )
    if result.model == "quantile":
        panels = [forest_of(own, axis, title=group or "") for group, own in _slopes(result).items()]
        return Figure(f"Quantiles with {level} intervals.", panels, across=2 if result.by else 1)
    panels = [forest_of(own, axis, 0, title=group or "") for group, own in _slopes(result).items()]
    caption = f"Coefficients with {level} intervals, each in its predictor’s own units."
    return Figure(caption, panels, across=1 if len(panels) == 1 else 2)


def _methods(request: PooledAnalysisRequest, result: PooledAnalysisResult, analysis: str) -> str:
    terms = predictors_in_words(request.predictors)
    errors = "robust (sandwich)" if result.standard_errors == "robust" else "model-based"
    return sentences(
        f"We computed the {analysis}{f' on {terms}' if terms else ''}"
        + (f", by {named(result.by)}," if result.by else "")
        + f" for {counted(result.rows.used, 'respondent')} in each of {result.copies:,} imputed "
        "copies" + (f" ({counted(result.nests, 'nest')})." if result.nests else "."),
        rows_in_words(result.rows),
        result.model not in ("mean", "quantile")
        and f"Standard errors within a copy were {errors}.",
        sampling_in_words(result.sampling),
        design_factor_in_words(result.design_factor),
        f"The results were combined by {RULES[result.rule]}"
        + (
            ", with the complete-data variance taken from the real count."
            if result.within_variance == "real"
            else "."
        ),
        "Quantiles are those of the pooled distribution function, with Woodruff’s "
        f"{short_percent(result.level)} intervals."
        if result.model == "quantile"
        else intervals_in_words(result.estimates, result.level),
        software(result),
    )
