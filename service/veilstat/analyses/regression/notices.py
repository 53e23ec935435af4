"""What the reader of a regression must know."""

from collections.abc import Iterator, Sequence

import numpy as np

from veilstat.analyses import answer_checks
from veilstat.analyses.regression.reading import Reading
from veilstat.inference.intervals import RIVAL
from veilstat.notices import randomized as notices
from veilstat.numerics.model_matrix import term_name
from veilstat.randomized.regression.estimators import ENOUGH_A_SLOPE
from veilstat.randomized.regression.summary import Regression
from veilstat.tables.names import listed
from veilstat_schemas.base import Notice
from veilstat_schemas.regression import RegressionRequest

_NAMED = 12
_REASONS = {
    "requested": "The request asked for this estimator.",
    "no_predictors": "A model without predictors needs no penalty.",
    "enough_information": "The answers carry maximum likelihood, with {information} for each slope "
    "where about {enough} are needed, and a well-defined maximum.",
    "little_information": "The answers have {information} for each slope, and maximum likelihood "
    "needs about {enough}.",
    "small_category": "Some category or term has too few informative answers for maximum "
    "likelihood.",
    "weak_maximum": "Maximum likelihood had no single, well-defined maximum with finite "
    "coefficients.",
    "list": "A list experiment has the linear model, which assumes nothing of its control items.",
}


def reason_in_words(fit: Regression) -> str:
    if fit.groups_miss_rate:
        return "No prior is used, as it could decide a rate that the design's groups leave open."
    information = f"{np.floor(10 * fit.information) / 10:,.1f} units of information"
    if np.isnan(fit.information):
        information = "enough information"
    return _REASONS[fit.reason].format(information=information, enough=f"{ENOUGH_A_SLOPE:.0f}")


def row_notices(request: RegressionRequest, reading: Reading, fit: Regression) -> list[Notice]:
    """Of a fit by row. One by table has the table's."""
    found = fit_notices(request, fit, reading.problem.kind_of_rate.name)
    problem, evading = reading.problem, request.self_protection != "none"
    lower = {each.name: float(each.mean.lower) for each in fit.predicted if each.role == "trait"}
    for name, design, margin in zip(reading.names, reading.designs, reading.margins, strict=True):
        found += answer_checks.of_range(design, margin, name, evading=evading)
        found += answer_checks.of_attention(margin, request.level)
        found += answer_checks.of_coding(design, lower.get(name, lower.get("prevalence")), name)
    if fit.groups_miss_rate and not fit.lacks_rate:
        found.append(notices.RATE_FROM_SHAPE(rate=problem.kind_of_rate.name))
    if problem.rate and problem.kind_of_rate.bounds_trait:
        found.append(notices.AMONG_NON_CHEATERS(which="`prevalence`"))
    if evading and (len(reading.names) == 2 or not request.associations):
        found.append(notices.SELF_PROTECTION_ASSUMED())
    return found


def fit_notices(request: RegressionRequest, fit: Regression, rate: str) -> list[Notice]:
    return [*_of_maximum(fit, rate), *_of_estimates(request, fit)]


def request_notices(
    request: RegressionRequest, reading: Reading, fit: Regression
) -> Iterator[Notice]:
    yield from reading.warnings
    if reading.doubtful:
        yield notices.DOUBTFUL_CODING(names=_listed(reading.doubtful))
    if request.weights and not np.isnan(fit.log_likelihood):
        yield notices.WEIGHTED_LIKELIHOOD()


def _listed(names: Sequence[str]) -> str:
    return listed(list(dict.fromkeys(names)), _NAMED, "`")


def _of_maximum(fit: Regression, rate: str) -> Iterator[Notice]:
    def penalty_gives(what: str) -> str:
        return "" if fit.groups_miss_rate else f" Leave out `estimator` for {what}."

    if fit.estimator == "penalised":
        reason = reason_in_words(fit)
        yield notices.PENALISED(reason=reason[0].lower() + reason[1:])
    elif fit.estimator == "linear":
        yield notices.LEAST_SQUARES()
    elif fit.information < ENOUGH_A_SLOPE and fit.flatness != "step":
        yield notices.LITTLE_INFORMATION(
            information=np.floor(10 * fit.information) / 10,
            enough=ENOUGH_A_SLOPE,
            remedy=penalty_gives("intervals that hold"),
        )
    names = _listed([each.name for each in fit.coefficients if each.inferred.free] or ["the model"])
    if fit.lacks_rate:
        yield notices.RATE_LEFT_OPEN(rate=rate)
    elif not fit.identified:
        yield notices.COEFFICIENTS_NOT_IDENTIFIED(names=names)
    elif fit.flatness == "step":
        yield notices.STEP(names=names, remedy=penalty_gives("a penalised fit, which has them"))
    elif fit.flatness == "separation":
        yield notices.SEPARATION(names=names, remedy=penalty_gives("finite estimates"))
    elif fit.flatness == "boundary":
        yield notices.COEFFICIENTS_AT_BOUNDARY(names=names)
    if fit.without_variation:
        yield notices.NO_VARIATION()
    gaps = fit.search.maximum.value - fit.search.rivals.value[fit.search.rivals.converged]
    if fit.flatness != "step" and (gaps < RIVAL).any():
        yield notices.RIVAL_MAXIMUM(gap=gaps[0])


def _of_estimates(request: RegressionRequest, fit: Regression) -> Iterator[Notice]:
    if fit.flatness == "step":
        return
    shown = [(each.name, each.inferred) for each in fit.coefficients if not each.inferred.free]
    skewed = [name for name, each in shown if each.methods == "profile"]
    if skewed and request.intervals == "auto" and fit.flatness == "none":
        yield notices.SKEWED_LIKELIHOOD(names=_listed(skewed))
    shown += fit.variation.items()
    for each in fit.predicted if fit.flatness == "none" else ():
        shown += [(each.name, inferred) for inferred in (each.mean, *each.at_settings)]
        shown += [(effect.factor.name, inferred) for effect, inferred in each.effects]
    if unbounded := [name for name, each in shown if not np.isfinite(each.upper - each.lower)]:
        yield notices.UNBOUNDED_INTERVAL(names=_listed(unbounded))
    if failed := [term_name(each.term) for each in fit.tests if np.isnan(each.test.statistic)]:
        yield notices.TEST_NOT_CONVERGED(names=_listed(failed))
