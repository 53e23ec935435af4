"""Regression with randomized responses: request and table in, result out."""

from dataclasses import replace

from veilstat.analyses.context import Context
from veilstat.analyses.loglinear.fit import build_evaluator, fit_model
from veilstat.analyses.loglinear.notices import model_notices
from veilstat.analyses.loglinear.table import Frequencies
from veilstat.analyses.regression import lists
from veilstat.analyses.regression.notices import row_notices
from veilstat.analyses.regression.reading import Reading, read
from veilstat.analyses.regression.results import result_of
from veilstat.numerics.arrays import no_progress
from veilstat.randomized.loglinear import quantities
from veilstat.randomized.loglinear.fit import CURVE
from veilstat.randomized.regression.by_table import (
    subgroups_of,
    table_regression,
    with_margin,
    with_subgroups,
)
from veilstat.randomized.regression.estimators import Evidence
from veilstat.randomized.regression.fit import fit_regression
from veilstat.randomized.regression.problem import Answers
from veilstat.randomized.regression.summary import Regression
from veilstat_schemas.base import Notice
from veilstat_schemas.designs import AnchoredCrosswise, ListExperiment
from veilstat_schemas.designs_single import Crosswise
from veilstat_schemas.regression import RegressionRequest
from veilstat_schemas.regression_result import (
    RegressionResult,
    Uncorrected,
)


def run(request: RegressionRequest, context: Context) -> RegressionResult:
    if isinstance(request.design, ListExperiment):
        return lists.run(request, request.design, context)
    reading = read(request, context.tables["/data"])
    result = _result(request, reading, context)
    if reading.problem.anchor is None:
        return result
    return result.model_copy(update={"uncorrected": _uncorrected(request, reading, context)})


def _result(request: RegressionRequest, reading: Reading, context: Context) -> RegressionResult:
    problem = reading.problem
    is_table = not problem.has_predictors and problem.person is None and problem.anchor is None
    fitted = _by_table if is_table and request.estimator != "linear" else _by_row
    return result_of(request, reading, *fitted(request, reading, context))


def _uncorrected(request: RegressionRequest, reading: Reading, context: Context) -> Uncorrected:
    """The same rows under the crosswise design without its anchor."""
    anchored, question = request.design, reading.problem.questions[0]
    assert isinstance(anchored, AnchoredCrosswise)
    design = Crosswise(type="crosswise", p_harmless_yes=anchored.p_harmless_yes)
    responses = [reading.responses[0].without_anchor()]
    questions = [Answers.of(question.name, question.classes, responses)]
    model = replace(reading.problem.model, designs=[responses[0].transitions])
    problem = replace(reading.problem, model=model, questions=questions, rate=None, anchor=None)
    plain = _result(
        request.model_copy(update={"design": design, "tests": False}),
        replace(reading, problem=problem, designs=[design], responses=responses, settings=[]),
        replace(context, progress=no_progress),
    )
    return Uncorrected(**{name: getattr(plain, name) for name in Uncorrected.model_fields})


def _by_row(
    request: RegressionRequest, reading: Reading, context: Context
) -> tuple[Regression, list[Notice]]:
    fit = fit_regression(
        reading.problem,
        Evidence.of(reading.informative_margins, pooled=request.stacked),
        estimator=request.estimator,
        level=request.level,
        intervals=request.intervals,
        settings=reading.settings,
        tests=request.tests,
        progress=context.progress,
    )
    if (
        fit.estimator == "maximum_likelihood"
        and request.intervals == "auto"
        and (subgroups := subgroups_of(reading.problem))
    ):
        table = reading.people.tabulate(reading.responses[0], subgroups.codes)
        fit = with_subgroups(fit, table, subgroups.levels, reading.settings, request.level)
    if reading.problem.anchor is not None and not reading.problem.has_predictors:
        is_wald = request.intervals == "wald"
        fit = fit if is_wald else with_margin(fit, reading.margins[0], request.link, request.level)
    return fit, row_notices(request, reading, fit)


def _by_table(
    request: RegressionRequest, reading: Reading, context: Context
) -> tuple[Regression, list[Notice]]:
    table = Frequencies.of(reading.names, reading.designs, reading.responses, reading.people)
    evaluator = build_evaluator(
        table, tuple(reading.problem.model.interactions), request.self_protection
    )
    model = evaluator.model
    wanted = [
        *quantities.prevalences(model),
        *quantities.design_rates(model),
        *quantities.mean_protection(model),
    ]
    fitted = fit_model(
        table,
        evaluator,
        request.level,
        wanted=wanted,
        method=request.intervals,
        curve=CURVE[:1],
        progress=context.progress,
    )
    warnings = model_notices(fitted)
    asked = request.estimator == "maximum_likelihood"
    fit = table_regression(
        reading.problem,
        fitted.maximum,
        fitted.shares,
        request.level,
        request.intervals,
        "requested" if asked else "no_predictors",
    )
    return fit, warnings
