"""A regression's finding and methods paragraph."""

from collections.abc import Sequence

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
)
from veilstat.reports.wording import (
    capitalised,
    counted,
    excludes,
    listed,
    named,
    number,
    percent,
    points,
    sentences,
    short_percent,
    with_interval,
)
from veilstat_schemas.regression import RegressionRequest, RegressionResult
from veilstat_schemas.regression_result import MarginalEffect
from veilstat_schemas.terms import Predictor, terms_of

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
_CAUTIONS = {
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


def change_in_points(value: float) -> str:
    """A slope may be tiny, as one for each euro of income is."""
    return points(value) if abs(value) >= 0.001 else number(100 * value)


def finding(request: RegressionRequest, result: RegressionResult) -> list[str]:
    shares = listed(
        sentences(
            with_interval(each, percent, None if n else result.level),
            len(result.prevalence) > 1 and f"for {named(each.name)}",
        )
        for n, each in enumerate(result.prevalence)
    )
    rates = [
        f"{capitalised(RATES.get(each.name, each.name))} is {with_interval(each, percent)}."
        for each in result.noncompliance
    ]
    alike = [
        f"The intraclass correlation of the true answers within a group is {with_interval(each)}."
        for each in result.variation
        if each.name == "intraclass_correlation"
    ]
    return [
        sentences(
            f"The mean prevalence{among_in_words(result.designs)} is {shares}.", *rates, *alike
        ),
        _effects_found(request, result),
    ]


def _effects_found(request: RegressionRequest, result: RegressionResult) -> str:
    effects = [
        each
        for each in result.marginal_effects
        if None not in (each.estimate, each.lower, each.upper)
    ]
    if not effects or not result.identified:
        return ""
    clear = sorted(filter(excludes, effects), key=lambda each: each.p_value or 0)
    if not clear:
        return "No average marginal effect has an interval that excludes 0."
    return sentences(
        f"Of {counted(len(effects), 'average marginal effect')}, {len(clear)} "
        f"{'has' if len(clear) == 1 else 'have'} an interval that excludes 0"
        f"{', with no allowance for multiple comparisons' * (len(effects) > 1)}.",
        *(_effect(request, result, each) for each in clear[:_MOST_NAMED]),
        "These are associations, given the other predictors.",
    )


def _effect(request: RegressionRequest, result: RegressionResult, effect: MarginalEffect) -> str:
    reference = result.reference_levels.get(effect.term)
    change = named(effect.name) + (f", against {named(reference)}," if reference else "")
    if effect.change == "slope":
        change = f"One more unit of {named(effect.name)}"
    target = named(effect.of)
    if effect.of in [each.name for each in result.noncompliance]:
        target = RATES.get(effect.of, target)
    elif effect.of in [each.name for each in result.prevalence]:
        target = f"the prevalence of {target}" if len(result.prevalence) > 1 else "the prevalence"
        target += among_in_words(result.designs)
    if is_share(request, effect.of):
        amount = f"{with_interval(effect, change_in_points)} percentage points"
    else:
        amount = with_interval(effect, number)
    return f"{change} goes with a change in {target} of {amount}."


def _terms(predictors: Sequence[Predictor]) -> str:
    names = (named(" × ".join(term)) for term in terms_of(predictors))
    return listed(names, 30) or "an intercept alone"


def _model(request: RegressionRequest, result: RegressionResult) -> str:
    terms, link = _terms(request.predictors), f"the {_LINKS[result.link]} link"
    if outcome := request.outcome:
        own = outcome.trait_predictors
        return (
            f"We fitted a {outcome.family} regression of {named(outcome.column)} on {terms} and "
            f"the unobserved true status, jointly with a regression of that status, with {link}, "
            f"on {'the other predictors' if own is None else _terms(own)}."
        )
    equations = {each.equation for each in result.coefficients}
    baseline = [name for name in result.designs[0].classes if name not in equations]
    column = request.random_intercept
    each = (
        f"value of {named(column)}"
        if isinstance(column, str) and not request.stacked
        else "respondent"
    )
    further = {
        "loglinear": ", and with an association between each pair of traits" * request.associations,
        "random_intercept": f", and with a normal random intercept for each {each}",
        "multinomial": f", as a multinomial model against the class {listed(map(named, baseline))}",
    }
    return f"We regressed the true status on {terms}, with {link}{further.get(result.model, '')}."


def _estimation(result: RegressionResult) -> str:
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
    has_intervals = any((each.lower, each.upper) != (None, None) for each in quantities)
    errors = {
        "observed_information": "the observed information",
        "sandwich": "the sandwich",
        "refits": "refitting the model under each set of replicate weights",
    }[result.standard_errors]
    if result.estimator == "penalised":
        errors += ", with the prior’s added"
    rate = next((design.nuisance for design in result.designs if design.nuisance), None)
    return sentences(
        f"We analysed {listed(map(named, names))} for {sample(request, result)}, asked with "
        f"{designs_in_words(names, [design for _, design in request.questions])}.",
        rows_in_words(result.rows),
        _model(request, result),
        result.self_protection != "none"
        and f"The model had {PROTECTIONS[result.self_protection]}.",
        rate and f"It also estimated {RATES[rate]}.",
        bool(request.noncompliance_predictors)
        and f"That rate followed a logistic regression on "
        f"{_terms(request.noncompliance_predictors)}.",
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
