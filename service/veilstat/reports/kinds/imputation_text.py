"""An imputation's finding and methods paragraph."""

from veilstat.reports.kinds.pooling import RULES, intervals_in_words
from veilstat.reports.methods import cautions, rows_in_words, sampling_in_words, software, warned
from veilstat.reports.wording import (
    counted,
    excludes,
    fixed,
    listed,
    named,
    sentences,
    short,
    shown,
    with_interval,
)
from veilstat_schemas.imputation import ImputationRequest, ImputationResult
from veilstat_schemas.imputation_result import CountModel

FAMILIES = {
    "poisson": "Poisson",
    "negative_binomial": "negative binomial",
    "hurdle_negative_binomial": "hurdle negative binomial",
}
_CAUTIONS = {
    "in_house_only": "These copies leak the reported count. They are for in-house use: never "
    "release them.",
    "disclosure_risk": "The copies help to guess real counts. Read the disclosure risk before any "
    "release.",
    "unstable_imputation": "A few draws dominate some imputed means, so those are not reliable.",
}
_MOST_NAMED = 4


def caution(result: ImputationResult) -> str:
    return cautions(result, _CAUTIONS)


def means_found(result: ImputationResult) -> str:
    said = []
    for n, group in enumerate(result.groups[:_MOST_NAMED]):
        imputed = group.corrected_mean or group.perturbed_mean
        said.append(
            f"from {shown(group.observed_mean.estimate, fixed(1))} to "
            + with_interval(imputed, fixed(1), None if n else result.level)
            + f" for {named(group.name)}" * bool(result.by)
        )
    verb = "Correction from the validation survey" if result.validation_rows else "Perturbation"
    rest = len(result.groups) - len(said)
    return sentences(
        f"{verb} takes the mean of {named(result.count)} {listed(said)}.",
        rest and f"The tables give the other {counted(rest, 'group')}.",
        result.validation_rows
        and "This holds if the validation survey measures the count accurately, and its "
        "respondents are like the main survey’s, given the covariates.",
        warned(result, "not_comparable") and "The two surveys do differ in those covariates.",
    )


def gap_found(result: ImputationResult) -> str:
    gaps = {each.source: each for each in result.contrasts}
    if not gaps:
        return ""
    before = gaps["observed"]
    after = gaps.get("corrected", gaps["perturbed"])
    return sentences(
        f"The gap between {named(before.first)} and {named(before.second)} is "
        f"{with_interval(before.gap, fixed(1))} as reported, and "
        f"{with_interval(after.gap, fixed(1))} when {after.source}.",
        after.source == "corrected"
        and after.gap.lower is not None
        and (
            "A gap remains after correction."
            if excludes(after.gap)
            else "The corrected interval includes 0."
        ),
    )


def model_name(result: ImputationResult, model: CountModel) -> str:
    return f"{model.survey} survey" + f", {named(model.group)}" * bool(result.by)


def methods(request: ImputationRequest, result: ImputationResult) -> str:
    validation, priors, models = result.validation_rows, result.priors, result.models
    terms = listed(map(named, result.terms), 30) or "an intercept alone"
    draws = sorted({model.draws for model in models})
    rhat = max(each.rhat or 1 for model in models for each in model.parameters)
    size = min(each.ess_bulk or 0 for model in models for each in model.parameters)
    return sentences(
        f"We multiply imputed {named(result.count)} for the "
        f"{counted(result.rows.used, 'respondent')} of the main survey: a perturbed count, drawn "
        "from a model of the reported one"
        + (
            ", and a corrected count, drawn from a model of the accurate one in a validation "
            f"survey of {counted(validation.used, 'respondent')}."
            if validation
            else "."
        ),
        rows_in_words(result.rows, " of the main survey"),
        rows_in_words(validation, " of the validation survey"),
        f"The models were Bayesian regressions on {terms}"
        + (f", fitted separately by {named(result.by)}." if result.by else "."),
        _families(request, result),
        f"Priors were normal, with mean {short(priors.intercept_mean)} and SD "
        f"{short(priors.intercept_sd)} for intercepts, mean 0 and SD "
        f"{short(priors.coefficient_sd)} for standardised slopes and category effects"
        + (
            f", and mean {short(priors.log_size_mean)} and SD {short(priors.log_size_sd)} for the "
            "log of the size parameter."
            if request.family != "poisson"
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
        sampling_in_words(result.sampling, "For the main survey we"),
        sampling_in_words(result.validation_sampling, "For the validation survey we"),
        _dependence(result),
        f"We drew {result.nests * result.copies_per_nest} copies"
        + (
            f", with {result.copies_per_nest} corrected counts under each of {result.nests} "
            f"parameter draws. Corrected estimates were combined by {RULES['reiter_2008']}, and "
            "perturbed ones by "
            if validation
            else ", and combined the estimates by "
        )
        + f"{RULES['reiter_2003']}.",
        intervals_in_words(result.pooling, result.level),
        software(result),
    )


def _families(request: ImputationRequest, result: ImputationResult) -> str:
    places: dict[str, list[str]] = {}
    for model in result.models:
        places.setdefault(FAMILIES[model.family], []).append(model_name(result, model))
    chosen = ", chosen by cross-validation," * (request.family == "auto")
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
        return "The two counts were taken as independent, given the covariates."
    is_copula = result.dependence[0].model == "gaussian_copula"
    model = "a Gaussian copula" if is_copula else "a bivariate Poisson"
    return sentences(
        f"The two counts were joined by {model} with an assumed correlation of "
        f"{short(result.correlation)}, given the covariates.",
        result.draw == "conditional"
        and "Each corrected count was drawn given the respondent’s own reported count.",
    )
