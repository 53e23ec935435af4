"""A regression's estimates as a reader gets them: named in words, and in steps of a useful size."""

import math

from veilstat.numerics.model_matrix import Factor
from veilstat.reports.terms import Terms
from veilstat_schemas.base import Estimate
from veilstat_schemas.regression import RegressionRequest, RegressionResult
from veilstat_schemas.regression_result import Coefficient, MarginalEffect
from veilstat_schemas.terms import terms_of

# A number whose SD is within this range, such as an age, keeps its own unit.
_USUAL_SD = 0.3, 50
_LARGEST_CHANGE = 0.5


def terms_in(request: RegressionRequest, result: RegressionResult) -> Terms:
    terms = [term for each in request.predictor_lists.values() for term in terms_of(each)]
    return Terms(terms, result.reference_levels, _units(request, result))


def _units(request: RegressionRequest, result: RegressionResult) -> dict[str, float]:
    """The power of ten next under each number's SD.

    A result holds no SD. But the standard error of a slope is about that of the mean over the SD,
    whatever the design and the sample's size, which is near enough for a power of ten.
    """
    errors = {each.name: each.se for each in [*result.prevalence, *result.noncompliance]}
    if request.outcome and request.outcome.family == "logistic":
        errors[request.outcome.column] = 0.5 / math.sqrt(result.n)
    units: dict[str, float] = {}
    for each in result.marginal_effects:
        if each.change == "slope" and each.se and (error := errors.get(each.of)):
            size = min(error / each.se, _LARGEST_CHANGE / (abs(each.estimate or 0) + each.se))
            is_usual = _USUAL_SD[0] <= size < _USUAL_SD[1]
            units.setdefault(each.term, 1 if is_usual else 10.0 ** math.floor(math.log10(size)))
    return {name: unit for name, unit in units.items() if unit != 1}


def readable(result: RegressionResult, terms: Terms) -> RegressionResult:
    """For the page alone: the downloads keep the result's own names and units."""
    lists = ("coefficients", "odds_ratios", "trait_coefficients", "noncompliance_coefficients")
    changed: dict[str, object] = {
        name: [_coefficient(each, terms, name == "odds_ratios") for each in getattr(result, name)]
        for name in (*lists, "control_coefficients")
    }
    changed["marginal_effects"] = [_effect(each, terms) for each in result.marginal_effects]
    return result.model_copy(update=changed)


def factor_of(effect: MarginalEffect) -> Factor:
    """Results of 0.2.0 have the level in the name alone."""
    return Terms([(effect.term,)]).factors(effect.name)[0]


def _effect(effect: MarginalEffect, terms: Terms) -> MarginalEffect:
    factors = [factor_of(effect)]
    figures = _multiplied(effect, terms.step(factors))
    return effect.model_copy(
        update={"name": terms.label(factors), **figures, "level": factors[0].level}
    )


def _coefficient(each: Coefficient, terms: Terms, is_ratio: bool) -> Coefficient:
    equation = f"{each.equation}: " if each.equation else ""
    factors = terms.factors(each.name.removeprefix(equation))
    figures = (_raised if is_ratio else _multiplied)(each, terms.step(factors))
    return each.model_copy(update={"name": equation + terms.label(factors), **figures})


def _multiplied(each: Estimate, step: float) -> dict[str, float | None]:
    return {
        key: (x := getattr(each, key)) and x * step for key in ("estimate", "se", "lower", "upper")
    }


def _raised(ratio: Estimate, step: float) -> dict[str, float | None]:
    def power(value: float | None) -> float | None:
        return None if value and step * math.log(value) > 700 else value and value**step

    estimate = power(ratio.estimate)
    se = estimate and ratio.estimate and ratio.se and estimate * step * ratio.se / ratio.estimate
    return {
        "estimate": estimate,
        "se": se,
        "lower": power(ratio.lower),
        "upper": power(ratio.upper),
    }
