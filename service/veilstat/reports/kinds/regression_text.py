"""A regression's finding and methods paragraph."""

from collections import Counter
from collections.abc import Sequence

from veilstat.numerics.model_matrix import Factor
from veilstat.reports import lists
from veilstat.reports.kinds.loglinear_model import INTERVALS, PROTECTIONS
from veilstat.reports.methods import (
    MISCODED,
    RATES,
    among_in_words,
    cautions,
    designs_in_words,
    rows_in_words,
    sample_in_words,
    sampling_in_words,
    software,
    trait_in_words,
    warned,
)
from veilstat.reports.terms import Terms, predictors_in_words
from veilstat.reports.wording import (
    IN_POINTS,
    by_name,
    capitalised,
    counted,
    estimates_in_words,
    excludes,
    excluding_zero,
    has_interval,
    listed,
    named,
    number,
    p_is,
    percent,
    points,
    sentences,
    short,
    short_percent,
    with_interval,
)
from veilstat_schemas.designs import ListExperiment
from veilstat_schemas.regression import RegressionRequest, RegressionResult
from veilstat_schemas.regression_result import MarginalEffect
from veilstat_schemas.terms import Predictor

MODELS = {
    "binary": "randomized-response regression",
    "multinomial": "multinomial randomized-response regression",
    "loglinear": "log-linear randomized-response regression",
    "random_intercept": "randomized-response regression with a random intercept",
    "linear_outcome": "linear regression on a randomized predictor",
    "logistic_outcome": "logistic regression on a randomized predictor",
}
_LINKS = {
    "logit": "logit",
    "probit": "probit",
    "cloglog": "complementary log-log",
    "identity": "identity",
}
_CAUTIONS = lists.CAUTIONS | {
    "not_identified": "This model is not identified: many values of some coefficients fit equally "
    "well. Report no estimate of them, or fit a simpler model.",
    "separation": "Some coefficients have no finite estimate under maximum likelihood. Report none "
    "from this fit that lacks an interval, and prefer a penalised fit.",
    "little_information": "The sample is too small for maximum likelihood, which then finds "
    "effects where there are none.",
    "lack_of_fit": "The test of fit rejects this model, so the estimates may be biased.",
    "weakly_identified": "This model is only weakly identified. Report the intervals.",
    "rate_out_of_range": MISCODED,
    "rival_maximum": "A second maximum, with other coefficients, fits almost as well.",
    "self_protection_assumed": "Self-protection is told from the traits only by the model’s form, "
    "so the prevalence may be far too high.",
}
_LINEAR_LIST = (
    "least squares on the counts, with the same predictors for the control items (Holbrook and "
    "Krosnick, 2010) and jackknife-type robust errors (HC3, or CR3 with up to 200 clusters)."
)
_LIST_ESTIMATORS = {
    "linear": f"We used {_LINEAR_LIST}",
    "penalised": f"Marginal effects come from a linear model, fitted by {_LINEAR_LIST}",
    "maximum_likelihood": "We maximised Imai’s (2011) likelihood, in which the control count is "
    "binomial given the same predictors.",
}
_MOST_NAMED = 3


def caution(result: RegressionResult) -> str:
    return cautions(result, _CAUTIONS)


def sample(request: RegressionRequest, result: RegressionResult) -> str:
    """Only wide data proves that the groups of a random intercept are people."""
    if result.model != "random_intercept":
        return sample_in_words(result.n, result.sampling)
    if request.stacked:
        return counted(result.people, "respondent")
    groups = counted(result.groups or result.people, "group")
    return (
        f"{counted(result.n, 'respondent' if result.people == result.n else 'answer')} in {groups}"
    )


def is_share(request: RegressionRequest, target: str) -> bool:
    outcome = request.outcome
    return not (outcome and outcome.family == "linear" and outcome.column == target)


def finding(request: RegressionRequest, result: RegressionResult, terms: Terms) -> list[str]:
    """Of a result that is `readable` with these `terms`."""
    shares, level, trait = result.prevalence, result.level, _trait(request)
    of = {"loglinear": "", "multinomial": f" of each class of {trait}"}.get(
        result.model, f" of {trait}"
    )
    if len(result.list_experiment) > 1:
        of = " of each sensitive item"
    each_named = by_name(shares) if len(shares) > 1 else [(shares[0], "")]
    rates = [
        f"For {trait}, {RATES.get(each.name, each.name)} is {with_interval(each, percent, level)}."
        for each in result.noncompliance
    ]
    alike = [
        f"For {trait}, the intraclass correlation of the true answers of one {_unit(request)}, on "
        f"the latent scale, is {with_interval(each, number, level)}."
        for each in result.variation
        if each.name == "intraclass_correlation"
    ]
    doubt = ", which its test of fit rejects" * warned(result, "lack_of_fit")
    doubt = doubt if result.identified else ", which is not identified"
    mean = (
        f"In the {_regression(result)}{doubt}, the mean prevalence{of}"
        f"{_qualifier(result)} is {estimates_in_words(each_named, percent, level)}."
    )
    beside = [
        f"With no correction for random answers, the mean prevalence of {trait} would be "
        f"{with_interval(each, percent, level)}."
        for each in (result.uncorrected.prevalence if result.uncorrected else [])
    ]
    if result.estimator != "linear":
        beside.append(lists.difference_found(result.list_experiment, level))
    return [
        sentences(mean, *beside, *rates, *alike),
        *_effects_found(request, result, terms),
        lists.checks_found(result.list_experiment, level),
    ]


def _qualifier(result: RegressionResult) -> str:
    """To follow "the prevalence of ..."."""
    corrected = " after correction for random answers" * bool(result.uncorrected)
    return among_in_words(result.designs) + corrected


def _trait(request: RegressionRequest) -> str:
    if len(request.questions) > 1:
        return f"the questions {listed(map(named, request.response), 4)}"
    if isinstance(request.design, ListExperiment):
        several = request.design.has_several_items
        return "the sensitive items" if several else lists.item_in_words(str(request.response))
    return trait_in_words(request.response)


def _unit(request: RegressionRequest) -> str:
    """What shares a random intercept."""
    column = request.random_intercept
    is_named = isinstance(column, str) and not request.stacked
    return f"value of {named(str(column))}" if is_named else "respondent"


def _regression(result: RegressionResult, *, of_effects: bool = False) -> str:
    if result.list_experiment and result.estimator == "maximum_likelihood":
        return "binomial model"
    if result.list_experiment and (of_effects or result.estimator == "linear"):
        return "linear regression"
    return "penalised " * (result.estimator == "penalised") + "regression"


def _effects_found(request: RegressionRequest, result: RegressionResult, terms: Terms) -> list[str]:
    effects = result.marginal_effects
    if not any(map(has_interval, effects)) or not result.identified:
        return []
    if len(effects) == 1:
        return [_effect(request, result, terms, effects[0])]
    clear = sorted(filter(excludes, effects), key=lambda each: each.p_value or 0)
    levels = Counter(each.term for each in effects if each.of == effects[0].of)
    several = [name for name in result.reference_levels if levels[name] > 1]
    against = listed((f"{named(x)} with {named(result.reference_levels[x])}" for x in several), 4)
    products = {name for term in terms.terms if len(term) > 1 for name in term}
    outcome = f"{named(request.outcome.column)} and " if request.outcome else ""
    of = f"in the {_regression(result, of_effects=True)} of {outcome}{_trait(request)}"
    overview = sentences(
        excluding_zero(effects, "average marginal effect", result.level, of)
        + f"; they compare the other levels of {against} alone, and not with each other"
        * bool(against)
        + ".",
        *(
            f"In the {_regression(result)} of {_trait(request)}, the test that all levels of "
            f"{named(test.term)} are alike gives {p_is(test.p_value)}."
            for test in result.tests
            if test.part == "trait"
            and test.term in several[:_MOST_NAMED]
            and test.term not in products
        ),
    )
    return [overview, *(_effect(request, result, terms, each) for each in clear[:_MOST_NAMED])]


def _effect(
    request: RegressionRequest, result: RegressionResult, terms: Terms, effect: MarginalEffect
) -> str:
    name = named(effect.term)
    if effect.change == "slope":
        unit = terms.units.get(effect.term)
        change = f"each {short(unit)} more of {name}" if unit else f"each further unit of {name}"
    elif effect.level is not None:
        change = terms.quoted([Factor(effect.term, level=effect.level)])
    elif effect.term == request.response:
        change = f"having the trait {name}"
    else:
        change = f"{name} being 1 rather than 0"
    style, unit_name = (points, IN_POINTS) if is_share(request, effect.of) else (number, "")
    has_others = any(x.of == effect.of and x.term != effect.term for x in result.marginal_effects)
    model = _regression(result, of_effects=True)
    return capitalised(
        f"in the {model}, " * (model != "regression")
        + "given the other predictors, " * has_others
        + f"{change} is associated with an average difference in "
        f"{_target(request, result, effect.of)} of "
        f"{with_interval(effect, style, result.level, unit=unit_name)}."
    )


def _target(request: RegressionRequest, result: RegressionResult, of: str) -> str:
    if request.outcome and of == request.outcome.column:
        return f"the {'rate' if is_share(request, of) else 'mean'} of {named(of)}"
    if of not in [each.name for each in result.prevalence]:
        return f"{RATES.get(of, of)}, for {_trait(request)},"
    traits = {"loglinear": named(of), "multinomial": f"class {named(of)} of {_trait(request)}"}
    trait = (
        f"the sensitive item {named(of)}"
        if len(result.list_experiment) > 1
        else traits.get(result.model, _trait(request))
    )
    return f"the prevalence of {trait}{_qualifier(result)}"


def _terms(predictors: Sequence[Predictor]) -> str:
    return predictors_in_words(predictors) or "an intercept alone"


def baseline(result: RegressionResult) -> str:
    """The class that a multinomial model compares the others with."""
    equations = {each.equation for each in result.coefficients}
    return listed(named(name) for name in result.designs[0].classes if name not in equations)


def _model(request: RegressionRequest, result: RegressionResult) -> str:
    terms, link = _terms(request.predictors), f"the {_LINKS[result.link]} link"
    if outcome := request.outcome:
        own = outcome.trait_predictors
        return (
            f"We fitted a {outcome.family} regression of {named(outcome.column)} on {terms} and "
            f"the unobserved true status, jointly with a regression of that status, with {link}, "
            f"on {'the other predictors' if own is None else _terms(own)}."
        )
    further = {
        "loglinear": ", and with an association between each pair of traits" * request.associations,
        "random_intercept": f", and with a normal random intercept for each {_unit(request)}",
        "multinomial": f", as a multinomial model against the class {baseline(result)}",
    }
    return f"We regressed the true status on {terms}, with {link}{further.get(result.model, '')}."


def _logit_on_scores(result: RegressionResult) -> str:
    if result.estimator == "maximum_likelihood" or not result.odds_ratios:
        return ""
    return (
        "Odds ratios come from a logistic curve fitted by least squares to that model’s unbiased "
        "scores, with a standard normal prior on each standardised slope."
    )


def _estimation(result: RegressionResult) -> str:
    if result.list_experiment:
        return sentences(_LIST_ESTIMATORS[result.estimator], _logit_on_scores(result), lists.CHECKS)
    if result.estimator == "linear":
        return "We used least squares on each answer’s unbiased score."
    if result.estimator == "penalised":
        return (
            "We maximised a penalised likelihood, with normal priors on the logit scale: an SD of "
            "2 for each contrast of categories and for each number’s effect over two standard "
            "deviations, and of 2.5 for the centred intercept and any other parameter."
        )
    return f"The likelihood was maximised from {counted(result.search.starts, 'starting point')}."


def methods(request: RegressionRequest, result: RegressionResult) -> str:
    names = [r if isinstance(r, str) else ", ".join(r) for r, _ in request.questions]
    quantities = [*result.coefficients, *result.prevalence, *result.marginal_effects]
    intervals = list(dict.fromkeys(INTERVALS[each.interval] for each in quantities))
    has_errors = any(each.se is not None for each in quantities)
    has_intervals = any(map(has_interval, quantities))
    errors = {
        "observed_information": "the observed information",
        "sandwich": "the sandwich",
        "refits": "refitting the model under each set of replicate weights",
    }[result.standard_errors]
    if result.list_experiment and result.estimator == "penalised":
        errors = errors.replace("the observed information", "the Gauss-Newton curvature")
    if result.estimator == "penalised":
        errors += ", with the prior’s added"
    rates = [str(design.nuisance) for design in result.designs if design.nuisance][:1]
    rates += dict.fromkeys(request.misreporting)
    return sentences(
        f"We analysed {listed(map(named, names))} for {sample(request, result)}, asked with "
        f"{designs_in_words(names, [design for _, design in request.questions])}.",
        rows_in_words(result.rows),
        _model(request, result),
        result.self_protection != "none"
        and f"The model had {PROTECTIONS[result.self_protection]}.",
        bool(rates) and f"The model also estimated {listed(RATES[each] for each in rates)}.",
        bool(request.rate_predictors)
        and f"{'Each' if len(rates) > 1 else 'That'} rate followed a logistic regression on "
        f"{_terms(request.rate_predictors)}"
        + ", with normal priors of SD 2.5 on its standardised coefficients"
        * bool(request.misreporting)
        + ".",
        _estimation(result),
        result.estimator_reason,
        result.boundary and "The maximum lies on the boundary of the parameter space.",
        not result.identified and "The model is not identified.",
        has_errors and f"Standard errors come from {errors}.",
        has_intervals
        and f"Intervals are {short_percent(result.level)} {' or '.join(intervals)} intervals"
        f"{', as the tables say' if len(intervals) > 1 else ''}.",
        sampling_in_words(result.sampling),
        software(result),
    )
