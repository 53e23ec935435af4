"""A regression's finding and methods paragraph."""

from collections.abc import Sequence

from veilstat.reports.kinds.loglinear_model import PROTECTIONS
from veilstat.reports.methods import (
    MISCODED,
    RATES,
    cautions,
    designs_in_words,
    rows_in_words,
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
_LINKS = {"logit": "logit", "probit": "probit", "cloglog": "complementary log-log"}
_CAUTIONS = {
    "not_identified": "This model is not identified: many values of some coefficients fit equally "
    "well. Report their intervals, or fit a simpler model.",
    "separation": "Some coefficients have no finite estimate. Report their intervals.",
    "rate_out_of_range": MISCODED,
    "rival_maximum": "A second maximum, with other coefficients, fits almost as well.",
    "self_protection_assumed": "Self-protection is told from the traits only by the model’s form, "
    "so the prevalence may be far too high.",
}
_MOST_NAMED = 3


def caution(result: RegressionResult) -> str:
    return cautions(result, _CAUTIONS)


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
        f"The intraclass correlation of a person’s true answers is {with_interval(each)}."
        for each in result.variation
        if each.name == "intraclass_correlation"
    ]
    return [
        sentences(f"The mean prevalence in the sample is {shares}.", *rates, *alike),
        _effects_found(request, result),
    ]


def _effects_found(request: RegressionRequest, result: RegressionResult) -> str:
    effects = [each for each in result.marginal_effects if each.estimate is not None]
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
        target = "the prevalence" + f" of {target}" * (len(result.prevalence) > 1)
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
    further = {
        "loglinear": ", and with an association between each pair of traits" * request.associations,
        "random_intercept": ", and with a normal random intercept for each respondent",
        "multinomial": f", as a multinomial model against the class {listed(map(named, baseline))}",
    }
    return f"We regressed the true status on {terms}, with {link}{further.get(result.model, '')}."


def methods(request: RegressionRequest, result: RegressionResult) -> str:
    names = [r if isinstance(r, str) else ", ".join(r) for r, _ in request.questions]
    quantities = [*result.coefficients, *result.prevalence, *result.marginal_effects]
    intervals = {each.interval for each in quantities}
    errors = "the sandwich" if result.standard_errors == "sandwich" else "the observed information"
    rate = next((design.nuisance for design in result.designs if design.nuisance), None)
    return sentences(
        f"We analysed the answers of {counted(result.people, 'respondent')} to "
        f"{listed(map(named, names))}, asked with "
        f"{designs_in_words(names, [design for _, design in request.questions])}.",
        rows_in_words(result.rows),
        _model(request, result),
        result.self_protection != "none"
        and f"The model had {PROTECTIONS[result.self_protection]}.",
        rate and f"It also estimated {RATES[rate]}.",
        bool(request.noncompliance_predictors)
        and f"That rate followed a logistic regression on "
        f"{_terms(request.noncompliance_predictors)}.",
        f"The likelihood was maximised from {counted(result.search.starts, 'starting point')}.",
        result.boundary and "The maximum lies on the boundary of the parameter space.",
        not result.identified and "The model is not identified.",
        f"Standard errors come from {errors}.",
        f"Intervals are {short_percent(result.level)} "
        + (
            "Wald intervals, or profile-likelihood intervals where the tables say so."
            if len(intervals) > 1
            else f"{'Wald' if 'wald' in intervals else 'profile-likelihood'} intervals."
        ),
        sampling_in_words(result.sampling),
        software(result),
    )
