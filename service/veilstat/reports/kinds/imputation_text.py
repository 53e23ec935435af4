"""An imputation's finding and methods paragraph."""

from veilstat.reports.kinds.pooling import RULES, design_factor_in_words, intervals_in_words
from veilstat.reports.methods import cautions, rows_in_words, sampling_in_words, software, warned
from veilstat.reports.wording import (
    Style,
    capitalised,
    counted,
    excludes,
    fixed,
    for_interval,
    has_interval,
    listed,
    named,
    number,
    sentences,
    short,
    shown,
    with_interval,
)
from veilstat_schemas.imputation import ImputationResult
from veilstat_schemas.imputation_result import FittedModel, PriorsUsed, family_title

_CAUTIONS = {
    "in_house_only": "These copies leak the reported values. They are for in-house use: never "
    "release them.",
    "guards_off": "Under diffuse priors an extreme respondent can decide their own copies.",
    "disclosure_risk": "The files help to guess real values. Read the disclosure risk before any "
    "release.",
    "unstable_imputation": "A few values or draws dominate some imputed means, so those are not "
    "reliable.",
}
_MOST_NAMED = 4


def mean_style(result: ImputationResult) -> Style:
    """A share or a measure may be of any size."""
    return fixed(2) if result.variable_type == "count" else number


def caution(result: ImputationResult) -> str:
    return cautions(result, _CAUTIONS)


def means_found(result: ImputationResult) -> str:
    style, variable, said = mean_style(result), named(result.count), []
    for n, group in enumerate(result.groups[:_MOST_NAMED]):
        observed, imputed = group.observed_mean, group.corrected_mean or group.perturbed_mean
        reported = shown(observed.estimate, for_interval(style, observed.lower, observed.upper))
        said.append(
            f"from {reported} to "
            + with_interval(imputed, style, None if n else result.level)
            + f" for {named(group.name)}" * bool(result.by)
        )
    verb = "correction from the validation survey" if result.validation_rows else "perturbation"
    rest = len(result.groups) - len(said)
    return sentences(
        capitalised(
            f"by {named(result.by or '')}, " * bool(result.by)
            + f"{verb} takes {_mean(result)} {listed(said)}"
            + f", with {counted(rest, 'more group')} in the tables" * bool(rest)
            + "."
        ),
        result.validation_rows
        and f"The correction of {variable} holds if the validation survey measures it accurately, "
        "and its respondents are like the main survey’s, given the covariates"
        + (" and the report." if result.linked else "."),
        warned(result, "not_comparable")
        and "The main and the validation survey differ in their covariates.",
    )


def _mean(result: ImputationResult) -> str:
    codes = listed(f"{named(each.label)} as {short(each.code)}" for each in result.categories)
    return f"the mean of {named(result.count)}" + f" (counting {codes})" * bool(codes)


def gap_found(result: ImputationResult) -> str:
    gaps = {each.source: each for each in result.contrasts}
    if not gaps:
        return ""
    before, style = gaps["observed"], mean_style(result)
    after = gaps.get("corrected", gaps["perturbed"])
    verdict = "where the interval includes 0"
    if excludes(after.gap):
        is_same_way = (
            excludes(before.gap) and (before.gap.estimate or 0) * (after.gap.estimate or 0) > 0
        )
        verdict = "so a gap remains" if is_same_way else "a gap that the reports do not show"
    return (
        f"The gap in {_mean(result)}, {named(before.first)} less {named(before.second)}, is "
        f"{with_interval(before.gap, style, result.level)} as reported and "
        f"{with_interval(after.gap, style)} when {after.source}"
        + f", {verdict}" * (after.source == "corrected" and has_interval(after.gap))
        + "."
    )


def model_name(result: ImputationResult, model: FittedModel) -> str:
    return f"{model.survey} survey" + f", {named(model.group)}" * bool(result.by)


def methods(result: ImputationResult, predictors: str) -> str:
    validation = result.validation_rows
    terms = predictors or "an intercept alone"
    kept = list(dict.fromkeys(name for model in result.models for name in model.kept_columns))
    lacking = (x for x in result.columns if x.role == "covariate" and x.informs == ["perturbed"])
    only_main = listed(named(each.name) for each in lacking) if validation else ""
    return sentences(
        f"We multiply imputed {named(result.count)} for the "
        f"{counted(result.rows.used, 'respondent')} of the main survey: perturbed values, drawn "
        "from a model of the reported ones"
        + (
            ", and corrected values, drawn from a model of the accurate ones in a validation "
            f"survey of {counted(validation.used, 'respondent')}."
            if validation
            else "."
        ),
        rows_in_words(result.rows, " of the main survey"),
        rows_in_words(validation, " of the validation survey"),
        f"The models were regressions on {terms}"
        + (f", fitted separately by {named(result.by)}." if result.by else "."),
        only_main and f"The model of the accurate values did not have {only_main}.",
        result.linked and "The model of the accurate values also had each respondent’s own report.",
        bool(kept) and f"After screening, one model or more also had {listed(map(named, kept))}.",
        _count_models(result, result.priors) if result.priors else _donors(result),
        result.guarded
        and "For each model the five highest and five lowest values were replaced by their means, "
        "and covariates were winsorised at the fifth value from each end.",
        sampling_in_words(result.sampling, "For the main survey we"),
        sampling_in_words(result.validation_sampling, "For the validation survey we"),
        any(model.intracluster_correlation for model in result.models)
        and "Each perturbed copy had fresh random cluster effects, sized to the design effect.",
        design_factor_in_words(result.design_factor),
        _dependence(result),
        _copies(result),
        intervals_in_words(result.pooling, result.level),
        software(result),
    )


def _donors(result: ImputationResult) -> str:
    if (family := result.models[0].family) != "donors":
        return f"The values were drawn from {family_title(family)}."
    return sentences(
        "Each respondent drew a donor’s value, with odds from a stereotype logit model of classes "
        "of those values.",
        result.validation_rows
        and "The validation survey’s donors were entropy-balanced to the main survey, and "
        "reweighted by a Bayesian bootstrap for each draw of the parameters.",
    )


def _count_models(result: ImputationResult, priors: PriorsUsed) -> str:
    models = result.models
    draws = sorted({model.draws or 0 for model in models})
    rhat = max(each.rhat or 1 for model in models for each in model.parameters)
    size = min(each.ess_bulk or 0 for model in models for each in model.parameters)
    return sentences(
        _families(result),
        f"Priors were normal, with mean {short(priors.intercept_mean)} and SD "
        f"{short(priors.intercept_sd)} for intercepts, mean 0 and SD "
        f"{short(priors.coefficient_sd)} for standardised slopes and category effects"
        + (
            f", and mean {short(priors.log_size_mean)} and SD {short(priors.log_size_sd)} for the "
            "log of the size parameter."
            if models[0].family != "poisson"
            else "."
        ),
        f"We ran {models[0].chains} Markov chains of "
        f"{' to '.join(dict.fromkeys(f'{each:,}' for each in (draws[0], draws[-1])))} kept draws "
        f"each (largest R-hat {rhat:.3f}, smallest bulk effective sample size {size:,.0f}).",
        result.widened
        and "Parameter draws were widened to the design-based sandwich covariance where that was "
        "wider.",
        result.calibrated
        and "Each model’s intercept was shifted until its draws predicted its own survey’s mean.",
    )


def _copies(result: ImputationResult) -> str:
    copies, corrected = result.released_copies, result.nests * result.copies_per_nest
    perturbed = (
        f"We drew {copies:,} perturbed copies, and combined their estimates by "
        f"{RULES['reiter_2003']}."
    )
    if not result.validation_rows:
        return perturbed
    return sentences(
        f"We drew {corrected:,} corrected copies, {result.copies_per_nest} under each of "
        f"{result.nests:,} parameter draws, and combined their estimates by "
        f"{RULES[result.corrected_rule]}.",
        perturbed,
        copies < corrected and f"The files hold the first {copies:,} corrected copies.",
    )


def _families(result: ImputationResult) -> str:
    places: dict[str, list[str]] = {}
    for model in result.models:
        places.setdefault(family_title(model.family), []).append(model_name(result, model))
    is_chosen = any(model.hurdle_gain is not None for model in result.models)
    chosen = ", chosen by cross-validation," if is_chosen else ""
    if len(places) == 1:
        return f"The distribution{chosen} was the {next(iter(places))}."
    own = (
        f"the {family} ({'; '.join(names) if len(names) <= 4 else f'{len(names)} models'})"
        for family, names in places.items()
    )
    return f"The distribution{chosen} was {' or '.join(own)}."


def _dependence(result: ImputationResult) -> str:
    if not result.dependence:
        return ""
    if not result.correlation:
        return (
            "The accurate and the reported value were taken as independent, given the covariates."
        )
    is_copula = result.dependence[0].model == "gaussian_copula"
    model = "a Gaussian copula" if is_copula else "a bivariate Poisson"
    return sentences(
        f"The accurate and the reported value were joined by {model} with an assumed "
        f"correlation of {short(result.correlation)}, given the covariates.",
        result.draw == "conditional"
        and "Each corrected value was drawn given the respondent’s own report.",
    )
