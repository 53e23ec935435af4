"""From a regression's request and its table to the engine's `Problem`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from veilstat.analyses.designs import read_responses
from veilstat.analyses.regression.layout import Layout, arrange
from veilstat.analyses.sampling import read_sample
from veilstat.errors import InputError
from veilstat.numerics.arrays import Categorical, Variable
from veilstat.numerics.model_matrix import Coding, Term, learn_coding
from veilstat.randomized.designs import Responses, Transitions
from veilstat.randomized.regression.effects import Setting
from veilstat.randomized.regression.problem import Answers, DirectOutcome, Problem
from veilstat.tables.column import number_name
from veilstat.tables.table import Table
from veilstat_schemas.base import json_pointer
from veilstat_schemas.data import RowCount
from veilstat_schemas.regression import QUESTION, Outcome, RegressionRequest
from veilstat_schemas.terms import categorical_in, references_of, terms_of


@dataclass(frozen=True)
class Reading:
    problem: Problem
    settings: list[Setting]
    rows: RowCount
    transitions: list[Transitions]
    doubtful: list[str]
    """Columns read as numbers, whose codes look like those of yes and no in reverse order."""

    @property
    def reference_levels(self) -> dict[str, str]:
        problem = self.problem
        codings = [problem.rate, problem.trait, problem.outcome and problem.outcome.coding]
        return {name: levels[0] for c in codings if c for name, levels in c.levels.items()}


def read(request: RegressionRequest, table: Table) -> Reading:
    tally = table.tally()
    alone = tally if len(request.questions) == 1 else None
    responses = [read_responses(table, design, name, alone) for name, design in request.questions]
    if alone is None:
        tally.drop(np.all([_unanswered(each) for each in responses], axis=0), "no answer")
    columns = _read_columns(request, table)
    tally.drop_missing(columns)
    person = None
    if isinstance(request.random_intercept, str):
        person = table.categories(request.random_intercept).codes
        tally.drop_missing({request.random_intercept: person})
    frequencies = None
    if request.count_column is not None:
        frequencies = table.frequencies(request.count_column)
        tally.drop(frequencies == 0, "zero count")
    sample = read_sample(table, request, tally)
    rows = tally.count()

    answered = [~_unanswered(each) for each in responses] if request.stacked else None
    layout = arrange(request, table, tally.kept, sample, frequencies, person, answered)
    variables = {name: layout.take(column) for name, column in columns.items()}
    if request.stacked:
        variables[QUESTION] = layout.question(request.response)
    if request.self_protection != "none":
        for name in {name for term in terms_of(request.noncompliance_predictors) for name in term}:
            layout.require_constant(variables[name], name, "/noncompliance_predictors")
    problem = _problem(request, _answers(request, responses, layout), variables, layout)
    settings = _settings(request, variables)
    numeric = [name for name, column in columns.items() if not isinstance(column, Categorical)]
    if request.outcome and request.outcome.family == "logistic":
        numeric.remove(request.outcome.column)
    doubtful = [
        name for name in numeric if request.data.mapping and table.runs_against_mapping(name)
    ]
    return Reading(problem, settings, rows, [each.transitions for each in responses], doubtful)


def _unanswered(responses: Responses) -> np.ndarray:
    return (responses.answers < 0) | (responses.groups < 0)


def _read_columns(request: RegressionRequest, table: Table) -> dict[str, Variable]:
    declared = {name for each in request.predictor_lists.values() for name in categorical_in(each)}
    columns: dict[str, Variable] = {
        name: table.categories(name) if name in declared else table.variable(name)
        for name in request.predictor_columns().values()
    }
    if (outcome := request.outcome) and outcome.family == "linear":
        columns[outcome.column] = table.numbers(outcome.column)
    elif outcome:
        answers = table.yes_no(outcome.column)
        columns[outcome.column] = np.where(answers < 0, np.nan, answers)
    return columns


def _answers(
    request: RegressionRequest, responses: Sequence[Responses], layout: Layout
) -> list[Answers]:
    questions = []
    for index, ((name, design), each) in enumerate(zip(request.questions, responses, strict=True)):
        each = each[layout.rows_of(index)]
        missing = _unanswered(each)
        if missing.all():
            raise InputError(
                "no_answers",
                f"No row that is used has an answer to `{name}`.",
                "Leave the question out, or check the missing codes.",
                json_pointer("response", index),
            )
        if missing.any():
            each = Responses(each.transitions, each.groups.clip(0), each.answers.clip(0))
        chances, shifts = np.ascontiguousarray(each.likelihoods().T), each.shifts()
        chances[:, missing] = 1
        full = None if shifts is None else np.maximum(chances + shifts.T, 0)
        evasive = missing | (each.answers == design.evasive)
        questions.append(Answers(str(name), design.class_names, chances, full, evasive))
    return [_stacked(questions)] if request.stacked else questions


def _stacked(questions: Sequence[Answers]) -> Answers:
    full = [each.at_full_rate for each in questions if each.at_full_rate is not None]
    return replace(
        questions[0],
        chances=np.hstack([each.chances for each in questions]),
        at_full_rate=np.hstack(full) if full else None,
        evasive=np.hstack([each.evasive for each in questions]),
    )


def _problem(
    request: RegressionRequest,
    questions: list[Answers],
    variables: Mapping[str, Variable],
    layout: Layout,
) -> Problem:
    references = {
        name: level
        for predictors in reversed(request.predictor_lists.values())
        for name, level in references_of(predictors).items()
    }
    status = {questions[0].name: np.zeros(0)} if request.outcome else {}

    def coding(terms: Sequence[Term], *at: str) -> Coding:
        own = {name: references[name] for term in terms for name in term if name in references}
        learned = learn_coding({**variables, **status}, terms, own, pointer=json_pointer(*at))
        for name in (name for name, levels in learned.levels.items() if len(levels) == 1):
            raise InputError(
                "constant_predictor",
                f"The predictor `{name}` has one category in the rows that are used.",
                "Leave it out.",
                learned.pointer,
            )
        return learned

    terms, at, outcome = terms_of(request.predictors), ["predictors"], None
    if request.stacked:
        terms = _including(terms, QUESTION)
    if request.outcome:
        explained = coding(_including(terms, questions[0].name), *at)
        outcome = _outcome(request.outcome, variables[request.outcome.column], explained)
        terms = [term for term in terms if questions[0].name not in term]
        if request.outcome.trait_predictors is not None:
            terms, at = terms_of(request.outcome.trait_predictors), ["outcome", "trait_predictors"]
    rate, rate_name = None, request.questions[0][1].nuisance
    if rate_name or request.self_protection != "none":
        rate = coding(terms_of(request.noncompliance_predictors), "noncompliance_predictors")
    return Problem(
        questions,
        variables,
        trait=coding(terms, *at),
        link=request.link,
        rate=rate,
        rate_name=rate_name or "self_protection",
        self_protection=request.self_protection,
        associations=request.associations,
        person=layout.person,
        outcome=outcome,
        sample=layout.sample and layout.sample.normalised(),
    )


def _including(terms: list[Term], name: str) -> list[Term]:
    return terms if (name,) in terms else [*terms, (name,)]


def _outcome(outcome: Outcome, values: Variable, coding: Coding) -> DirectOutcome:
    assert not isinstance(values, Categorical)
    if not 1e-100 < np.ptp(values.clip(-1e100, 1e100)) < 1e100:
        raise InputError(
            "constant_outcome",
            f"The outcome `{outcome.column}` does not vary in the rows that are used, or its "
            "values are too large to compute with.",
            "Check the column and its missing codes.",
            "/outcome/column",
        )
    return DirectOutcome(outcome.column, outcome.family, coding)


def _settings(request: RegressionRequest, variables: Mapping[str, Variable]) -> list[Setting]:
    """The values to predict at. Stacked questions are each predicted, unless others are asked."""
    if request.stacked and not request.at:
        return [{QUESTION: name} for name in request.response]
    return [
        {
            name: _value(variables.get(name), value, json_pointer("at", index, name))
            for name, value in setting.items()
        }
        for index, setting in enumerate(request.at)
    ]


def _value(variable: Variable | None, value: float | str, pointer: str) -> float | str:
    """A value as the variable holds it. No variable stands for the true status."""
    if isinstance(variable, Categorical):
        level = value if isinstance(value, str) else number_name(float(value))
        if level in variable.levels:
            return level
        fault, remedy = (
            "a category that does not occur in the rows that are used",
            "Spell it as in the data.",
        )
    elif not isinstance(value, str) and (variable is not None or value in (0, 1)):
        return float(value)
    else:
        fault, remedy = (
            "not a value of this predictor",
            "Give a number: 0 or 1 for the true status.",
        )
    raise InputError("unknown_level", f"A value to predict at is {fault}.", remedy, pointer)
