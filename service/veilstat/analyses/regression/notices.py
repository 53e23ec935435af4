"""What the reader of a regression must know."""

import math
from collections.abc import Iterator, Sequence

from veilstat.numerics.model_matrix import term_name
from veilstat.randomized.regression.diagnosis import Finding
from veilstat.randomized.regression.fit import Regression
from veilstat_schemas.base import Notice
from veilstat_schemas.regression import RegressionRequest

# Within this much log-likelihood, another maximum lies inside a 95% interval.
_RIVAL = 1.92
_NAMED = 12


def notices(request: RegressionRequest, fit: Regression, rate_name: str) -> list[Notice]:
    findings = [
        _of_regression(finding, rate_name)
        if finding.role in ("trait", "rate", "outcome")
        else _of_constant(finding)
        for finding in fit.findings
    ]
    return [*findings, *_of_estimates(request, fit), *_of_model(request)]


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(f"`{name}`" for name in names[:_NAMED]) + more


def _of_constant(finding: Finding) -> Notice:
    what = {
        "association": f"The association `{finding.equation}`",
        "rate_slope": f"The effect of `{finding.equation}` on self-protection",
    }.get(finding.role, "The standard deviation")
    if finding.cause == "not_identified":
        message = (
            f"{what} has no estimate: many values fit equally well. Report its interval, or fit a "
            "simpler model."
        )
        return Notice(code="not_identified", message=message)
    message = (
        f"{what} has no finite estimate, because some true profiles, or their self-protection, get "
        "a chance of 0. Report its interval. Other standard errors take that 0 as known."
    )
    return Notice(code="boundary", message=message)


def _of_regression(finding: Finding, rate_name: str) -> Notice:
    chance = {
        "trait": f"the chance of `{finding.equation}`" if finding.equation else "the prevalence",
        "rate": f"the rate `{rate_name}`",
    }.get(finding.role, "the outcome")
    names = _listed([column.name for column in finding.columns])
    if finding.cause == "not_identified":
        message = (
            f"In the regression of {chance}, {names} cannot be estimated: many values fit equally "
            "well. The intervals show their range. Use fewer predictors or a simpler model."
        )
        return Notice(code="not_identified", message=message)
    if finding.cause == "separation":
        message = (
            f"The answers fit best with {chance} at exactly 0 or 1 for some values of the "
            f"predictors, so there is no finite estimate for {names}. Report the intervals, in "
            "which a null end is unbounded, or merge rare categories and use fewer predictors."
        )
        return Notice(code="separation", message=message)
    advice = "Other standard errors take that as known, and the model fits as well without it."
    if finding.role != "rate":
        advice = (
            "If the share of yeses is one that the design cannot produce, the usual causes are "
            "swapped answer codes, wrong probabilities and people who evade."
        )
    message = (
        f"The answers fit best with {chance} at {int(finding.cause == 'at_one')} for everybody, so "
        f"its coefficients have no estimate. Report the interval of its mean. {advice}"
    )
    return Notice(code="boundary", message=message)


def _of_estimates(request: RegressionRequest, fit: Regression) -> Iterator[Notice]:
    if fit.without_variation:
        message = (
            "The random intercept's SD is estimated at 0, so it has no standard error: a person's "
            "answers are no more alike than those of different people. Report its interval."
        )
        yield Notice(code="boundary", message=message)
    estimated = [each for each in fit.coefficients if math.isfinite(each.inferred.estimate)]
    skewed = [each.name for each in estimated if each.inferred.profiled]
    if skewed and request.intervals == "auto":
        message = (
            f"The likelihood is skewed in {_listed(skewed)}, where the standard error and p-value "
            "are a poor guide. Report the interval, which is the profile likelihood's, and set "
            "`tests` for likelihood-ratio tests."
        )
        yield Notice(code="skewed_likelihood", message=message)
    shown = [*((each.name, each.inferred) for each in estimated), *fit.variation.items()]
    if unbounded := [name for name, each in shown if not math.isfinite(each.upper - each.lower)]:
        message = (
            f"The interval has a null end for {_listed(unbounded)}: the data sets no limit that "
            "could be found on that side. Do not rely on the size of the estimate."
        )
        yield Notice(code="unbounded_interval", message=message)
    if fit.other_maxima and (gap := fit.log_likelihood - fit.other_maxima[0]) < _RIVAL:
        message = (
            f"Another maximum of the likelihood, with other coefficients, is only {gap:.2f} lower. "
            "Profile intervals allow for it and Wald's do not. Consider fewer predictors."
        )
        yield Notice(code="rival_maximum", message=message)
    if failed := [term_name(test.term) for test in fit.tests if math.isnan(test.statistic)]:
        message = (
            f"The model without {_listed(failed)} did not converge, so that test is null. Use the "
            "coefficient's interval."
        )
        yield Notice(code="test_not_converged", message=message)


def _of_model(request: RegressionRequest) -> Iterator[Notice]:
    if request.weights:
        message = (
            "With weights the log-likelihood is not a true one, so AIC and BIC are null. Compare "
            "models with `tests`, which allows for the design."
        )
        yield Notice(code="weighted_likelihood", message=message)
    two_questions = len(request.questions) == 2
    if request.self_protection != "none" and (two_questions or not request.associations):
        message = (
            "With two questions, or without associations, people who say no to everything are "
            "told from associated traits only by the model's form. Prevalence may be far too high. "
            "Compare it with a fit without self-protection."
        )
        yield Notice(code="self_protection_assumed", message=message)
