"""Regression on a list experiment."""

from dataclasses import replace

from veilstat.analyses.context import Context
from veilstat.analyses.lists.reading import read_list
from veilstat.analyses.lists.summary import list_notices, of_intervals, summary_of
from veilstat.analyses.regression.notices import fit_notices
from veilstat.analyses.regression.reading import (
    Reading,
    doubtful_columns,
    pool_levels,
    problem_of,
    read_columns,
    settings_of,
)
from veilstat.analyses.regression.results import odds_ratios, result_of
from veilstat.analyses.respondents import read_respondents
from veilstat.notices import lists as notices
from veilstat.randomized.lists.problem import ListProblem
from veilstat.randomized.lists.regression import Asked, by_least_squares, by_likelihood
from veilstat.randomized.regression.problem import Answers
from veilstat_schemas.designs import ListExperiment
from veilstat_schemas.lists import ListSummary, ListTest
from veilstat_schemas.regression import RegressionRequest, RegressionResult


def run(request: RegressionRequest, design: ListExperiment, context: Context) -> RegressionResult:
    reading, lists, summaries = _read(request, design, context)
    asked = Asked(
        request.level, request.intervals, reading.settings, request.tests, context.progress
    )
    if request.estimator == "maximum_likelihood":
        result, summaries = _binomial(request, reading, lists, summaries, asked)
    else:
        result = _least_squares(request, reading, lists, asked)
    checks = [notice for each in summaries for notice in list_notices(each)]
    warnings = list(dict.fromkeys(checks + result.warnings))
    return result.model_copy(update={"list_experiment": summaries, "warnings": warnings})


def _read(
    request: RegressionRequest, design: ListExperiment, context: Context
) -> tuple[Reading, ListProblem, list[ListSummary]]:
    table, response = context.tables["/data"], str(request.response)
    tally = table.tally()
    given = read_list(table, design, response, tally, request.count_column)
    columns = read_columns(request, table)
    tally.drop_missing(columns)
    is_robust = request.estimator != "maximum_likelihood"
    people = read_respondents(table, request, tally, "model_too_large", needs_sample=is_robust)
    sampled = people if request.is_complex else replace(people, sample=None)
    cells = given.used(design, sampled, "/design/group")
    variables = {name: column[people.source] for name, column in columns.items()}
    renamed, warnings = pool_levels(variables, columns, table, people)

    answers = given.answers[people.source]
    patterns, rows = answers.distinct()
    question = Answers(response, design.class_names, (), patterns)
    problem = replace(
        problem_of(request, [question], variables, renamed),
        frequencies=people.frequencies,
        sample=people.sample and people.sample.with_replacement(),
    )
    settings = settings_of(request, variables, renamed)
    doubtful = doubtful_columns(request, table, columns)
    reading = Reading(
        problem, [response], [design], [], people, False, settings, doubtful, warnings
    )
    items = tuple(design.group_names[1:]) if design.has_several_items else ("",)
    summaries = [
        summary_of(design, cells, given.missing, arm, item or response, request.level)
        for arm, item in enumerate(items, start=1)
    ]
    return reading, ListProblem(problem, answers[rows], items), summaries


def _least_squares(
    request: RegressionRequest, reading: Reading, lists: ListProblem, asked: Asked
) -> RegressionResult:
    fit, logits = by_least_squares(lists, request.estimator, asked, is_complex=request.is_complex)
    warnings = [notices.LINEAR_LIST()] if fit.estimator == "linear" else []
    if logits:
        warnings.append(notices.LOGIT_ON_SCORES())
    result = result_of(request, reading, fit, warnings)
    fields: dict[str, object] = {
        "odds_ratios": odds_ratios(logits, "trait"),
        "warnings": [*result.warnings, *of_intervals(result.prevalence + result.predictions)],
    }
    if fit.estimator == "penalised" and not request.is_complex and len(lists.items) == 1:
        fields["standard_errors"] = "observed_information"
    return result.model_copy(update=fields)


def _binomial(
    request: RegressionRequest,
    reading: Reading,
    lists: ListProblem,
    summaries: list[ListSummary],
    asked: Asked,
) -> tuple[RegressionResult, list[ListSummary]]:
    rates = tuple(dict.fromkeys(request.misreporting))
    fit, test = by_likelihood(lists, rates, asked)
    warnings = [notices.BINOMIAL_MODEL(), *fit_notices(request, fit, "misreporting")]
    has_prior = bool(request.noncompliance_predictors)
    result = result_of(request, reading, fit, warnings + [notices.PRIOR_ON_RATES()] * has_prior)
    if has_prior:
        result = result.model_copy(update={"aic": None, "bic": None})
    if test is None:
        return result, summaries
    method = "likelihood ratio against a free chance of each count, on the short list"
    own = ListTest(
        name="binomial_controls", method=method, n=summaries[0].arms[0].n, **test._asdict()
    )
    return result, [each.model_copy(update={"tests": [*each.tests, own]}) for each in summaries]
