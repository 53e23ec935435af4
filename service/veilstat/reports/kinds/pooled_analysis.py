"""The report of a mean or a regression, pooled over the copies of an imputation."""

from veilstat.reports.document import Report, Section
from veilstat.reports.figures import Axis, Figure, forest_of
from veilstat.reports.kinds.pooling import RULES, intervals_in_words, pooled_tables
from veilstat.reports.methods import rows_in_words, sampling_in_words, software
from veilstat.reports.wording import (
    capitalised,
    counted,
    excludes,
    listed,
    named,
    sentences,
    short,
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
_MOST_NAMED = 5


def describe(request: PooledAnalysisRequest, result: PooledAnalysisResult) -> Report:
    analysis = f"{_MODELS[result.model][0]} of {_outcome(request)}"
    tables = pooled_tables(result.estimates, result.tests, result.level)
    return Report(
        title="Pooled analysis of an imputation",
        subject=f"{capitalised(analysis)} · {counted(result.rows.used, 'respondent')} · "
        f"{counted(result.copies, 'copy', 'copies')}",
        result=result,
        finding=[_finding(result, analysis)],
        sections=[Section("Estimates", [_figure(result), *tables])],
        methods=_methods(request, result, analysis),
        labels=[*(each.group for each in result.estimates if each.group), *result.levels],
    )


def _outcome(request: PooledAnalysisRequest) -> str:
    if request.at_least is not None:
        return f"whether {named(request.outcome)} is at least {short(request.at_least)}"
    if request.outcome_level is not None:
        return f"whether {named(request.outcome)} is {named(str(request.outcome_level))}"
    return named(request.outcome)


def _slopes(result: PooledAnalysisResult) -> dict[str | None, list[PooledEstimate]]:
    """By group, without a regression's intercept."""
    groups: dict[str | None, list[PooledEstimate]] = {}
    for each in result.estimates:
        groups.setdefault(each.group, []).append(each)
    if result.model == "quantile":
        return groups
    return {group: own[1:] or own for group, own in groups.items()}


def _finding(result: PooledAnalysisResult, analysis: str) -> str:
    if result.model == "mean":
        overall, *groups = result.estimates
        means = listed(f"{with_interval(each)} for {named(each.name)}" for each in groups)
        return sentences(
            f"The {analysis} is {with_interval(overall, level=result.level)}.",
            means and f"By {named(result.by or '')} it is {means}.",
        )
    if result.model == "quantile":
        overall_quantiles = _slopes(result)[None]
        said = [
            f"{with_interval(each, level=None if n else result.level)} at {each.name}"
            for n, each in enumerate(overall_quantiles)
        ]
        return f"Over all respondents, the {analysis} are {listed(said, _MOST_NAMED)}."
    slopes = [each for own in _slopes(result).values() for each in own]
    if len(slopes) == 1:
        value = with_interval(slopes[0], level=result.level)
        return f"In the {analysis}, the coefficient of {named(slopes[0].name)} is {value}."
    clear = [
        sentences(
            named(each.name), each.group and f"in {named(each.group)}", f"at {with_interval(each)}"
        )
        for each in slopes
        if excludes(each)
    ]
    return (
        f"In the {analysis}, the {short_percent(result.level)} interval excludes 0 for "
        f"{len(clear) or 'none'} of {counted(len(slopes), 'coefficient')}"
        + (f": {listed(clear, _MOST_NAMED)}." if clear else ".")
    )


def _figure(result: PooledAnalysisResult) -> Figure:
    axis, level = Axis(_MODELS[result.model][1]), short_percent(result.level)
    if result.model == "mean":
        return Figure(f"Means with {level} intervals.", [forest_of(result.estimates, axis)])
    if result.model == "quantile":
        panels = [forest_of(own, axis, title=group or "") for group, own in _slopes(result).items()]
        return Figure(f"Quantiles with {level} intervals.", panels, across=2 if result.by else 1)
    panels = [forest_of(own, axis, 0, title=group or "") for group, own in _slopes(result).items()]
    caption = f"Coefficients with {level} intervals, each in its predictor’s own units."
    return Figure(caption, panels, across=1 if len(panels) == 1 else 2)


def _methods(request: PooledAnalysisRequest, result: PooledAnalysisResult, analysis: str) -> str:
    terms = listed((named(":".join(term)) for term in terms_of(request.predictors)), 30)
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
