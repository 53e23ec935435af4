"""What the reader of a regression must know."""

import math
from collections.abc import Iterator, Sequence

from veilstat.analyses.regression.reading import Reading
from veilstat.numerics.model_matrix import term_name
from veilstat.randomized.regression.diagnosis import Cause, Finding
from veilstat.randomized.regression.fit import Regression, coefficient_name
from veilstat.randomized.regression.problem import Problem
from veilstat.randomized.regression.search import RIVAL
from veilstat.tables.names import listed
from veilstat_schemas.base import Notice
from veilstat_schemas.regression import RegressionRequest

_NAMED = 12


def notices(request: RegressionRequest, reading: Reading, fit: Regression) -> list[Notice]:
    problem = reading.problem
    alike: dict[tuple[Cause, str], list[str]] = {}
    for finding in fit.findings:
        names = alike.setdefault((finding.cause, _chance(finding, problem)), [])
        names += [coefficient_name(finding.role, finding.equation, c) for c in finding.columns]
    findings = [_explain(*key, _listed(names)) for key, names in alike.items()]
    if findings:
        findings += _of_answers(problem)
    return [*findings, *_of_estimates(fit), *_of_model(request, reading.doubtful)]


def _listed(names: Sequence[str]) -> str:
    return listed(names, _NAMED, "`")


def _chance(finding: Finding, problem: Problem) -> str:
    if finding.role in ("rate", "rate_slope"):
        return f"the rate `{problem.rate_name}`"
    if finding.role in ("outcome", "log_sd"):
        return "the outcome"
    if finding.equation and finding.cause in ("at_zero", "at_one", "step"):
        return f"the chance of `{finding.equation}`"
    return "the chance of a true profile or class" if finding.equation else "the prevalence"


def _explain(cause: Cause, chance: str, names: str) -> Notice:
    if cause == "not_identified":
        message = (
            f"Many values of {chance} fit equally well, so there is no estimate for {names}, nor "
            "for what depends on them. The intervals show the range. Use a simpler model."
        )
        return Notice(code="not_identified", message=message)
    if cause == "step":
        message = (
            f"The answers fit best with {chance} jumping between 0 and 1 along the predictors, so "
            f"there is no estimate for {names}, nor for the means and effects that rest on them. "
            "The sample is too small for this model, or the chance too near 0 or 1. Use fewer "
            "predictors, or turn continuous ones into a few categories."
        )
        return Notice(code="separation", message=message)
    if cause == "separation":
        message = (
            f"The answers fit best with {chance} at exactly 0 or 1 for some values of the "
            f"predictors, so there is no finite estimate for {names}, and no standard error for "
            "means that rest on those respondents. Report the intervals, in which a null end is "
            "unbounded, or merge rare categories."
        )
        return Notice(code="separation", message=message)
    where = {"at_zero": "0 for everybody", "at_one": "1 for everybody"}.get(
        cause, "0 or 1 for some"
    )
    message = (
        f"The answers fit best with {chance} at exactly {where}, so there is no finite estimate "
        f"for {names}. Standard errors take that as known, or are null. Report the intervals, in "
        "which a null end is unbounded."
    )
    return Notice(code="boundary", message=message)


def _of_answers(problem: Problem) -> Iterator[Notice]:
    """A fitted step can hide that the answers as a whole lie outside the design's range."""
    for answers in problem.questions if problem.rate is None else ():
        for side in (0, 1) if len(answers.classes) == 2 else ():
            if answers.pushes_past(side, problem.row_weights):
                message = (
                    f"Taken together, the answers to `{answers.name}` are at or past what the "
                    f"design gives at a prevalence of {side}. That can be chance if the trait is "
                    f"{'near universal' if side else 'rare'}. Otherwise look for swapped answer "
                    "codes, wrong probabilities and people who evade."
                )
                yield Notice(code="rate_out_of_range", message=message)


def _of_estimates(fit: Regression) -> Iterator[Notice]:
    if fit.without_variation:
        message = (
            "The random intercept's SD is estimated at 0, so it has no standard error: a person's "
            "answers are no more alike than those of different people. Report its interval."
        )
        yield Notice(code="boundary", message=message)
    estimated = [each for each in fit.coefficients if math.isfinite(each.inferred.estimate)]
    skewed = [each.name for each in estimated if each.inferred.profiled]
    if skewed and fit.intervals == "auto":
        message = (
            f"The data on {_listed(skewed)} is thin or skewed, so the standard error and p-value "
            "are a poor guide. Report the interval, which is the profile likelihood's, and set "
            "`tests` for likelihood-ratio tests."
        )
        yield Notice(code="skewed_likelihood", message=message)
    shown = [*((each.name, each.inferred) for each in estimated), *fit.variation.items()]
    if not fit.findings:
        shown += [*fit.prevalence.items(), *((e.name, e.inferred) for e in fit.effects)]
        shown += [(name, each) for name, listed in fit.predictions.items() for each in listed]
    if unbounded := [name for name, each in shown if not math.isfinite(each.upper - each.lower)]:
        message = (
            f"The interval has a null end for {_listed([*dict.fromkeys(unbounded)])}: the data "
            "sets no limit that could be found on that side. Do not rely on the estimate's size."
        )
        yield Notice(code="unbounded_interval", message=message)
    if fit.other_maxima and (gap := fit.log_likelihood - fit.other_maxima[0]) < RIVAL:
        message = (
            f"Another maximum of the likelihood, with other coefficients, is only {gap:.2f} lower. "
            "Standard errors and Wald's intervals ignore it, and profile intervals do not. "
            "Consider fewer predictors."
        )
        yield Notice(code="rival_maximum", message=message)
    if failed := [term_name(test.term) for test in fit.tests if math.isnan(test.statistic)]:
        message = (
            f"The model without {_listed(failed)} did not converge, so that test is null. Use the "
            "coefficient's interval."
        )
        yield Notice(code="test_not_converged", message=message)


def _of_model(request: RegressionRequest, doubtful: Sequence[str]) -> Iterator[Notice]:
    if doubtful:
        message = (
            f"{_listed(doubtful)} went in as numbers, but the data's `mapping` makes the lower of "
            "those codes yes. If they mean yes and no, the signs are reversed: map them in "
            "`mapping_by_column`. If they are numbers, list them in `numeric`."
        )
        yield Notice(code="doubtful_coding", message=message)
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
