"""From a regression's request and its table to the engine's `Problem`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from veilstat.analyses.designs import read_responses
from veilstat.analyses.regression.layout import Layout, are_people
from veilstat.analyses.respondents import Respondents, read_respondents
from veilstat.errors import InputError
from veilstat.numerics.arrays import Categorical, Ints, Variable
from veilstat.numerics.grouping import renumber
from veilstat.numerics.model_matrix import Coding, Term, learn_coding
from veilstat.randomized.designs import Responses
from veilstat.randomized.model import Model, interactions
from veilstat.randomized.prevalence.tabulation import Tabulation
from veilstat.randomized.regression.effects import Setting
from veilstat.randomized.regression.problem import Answers, DirectOutcome, Problem
from veilstat.tables.column import number_name
from veilstat.tables.table import Table
from veilstat_schemas.base import Notice, json_pointer
from veilstat_schemas.designs import Discrete
from veilstat_schemas.regression import QUESTION, Outcome, RegressionRequest
from veilstat_schemas.terms import categorical_in, references_of, terms_of

Renamed = Mapping[str, Mapping[str, str]]
"""By column, the new name of a level that rare ones were joined to."""

_ANCHOR = ""
"""Among the variables. No column has this name."""


@dataclass(frozen=True)
class Reading:
    problem: Problem
    names: list[str]
    designs: list[Discrete]
    responses: list[Responses]
    """To each question, by entry of `people`. A list experiment has none."""
    people: Respondents
    groups_are_people: bool
    settings: list[Setting]
    doubtful: list[str]
    """Columns read as numbers, whose codes look like those of yes and no in reverse order."""
    warnings: list[Notice]

    @cached_property
    def margins(self) -> list[Tabulation]:
        return [self.people.tabulate(each) for each in self.responses]

    @property
    def informative_margins(self) -> list[Tabulation]:
        """Where a margin has no prevalence for want of the design's rate, that counts as known."""
        margins = []
        for margin, each in zip(self.margins, self.responses, strict=True):
            block, rate = margin.blocks[0], margin.blocks[0].mixture.rate
            if rate and not block.identified[0].all():
                known = block.transitions.at(rate.typical)
                margin = self.people.tabulate(replace(each, transitions=known))
            margins.append(margin)
        return margins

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
        tally.drop(~np.any([each.given for each in responses], axis=0), "no question answered")
    columns = read_columns(request, table)
    tally.drop_missing(columns)
    sampling, group = request, None
    if isinstance(request.random_intercept, str):
        group = table.categories(request.random_intercept).codes
        tally.drop_missing({request.random_intercept: group})
        if request.is_complex and request.clusters is None and not request.replicate_weights:
            sampling = request.model_copy(update={"clusters": request.random_intercept})
    is_linear = request.estimator == "linear"
    people = read_respondents(table, sampling, tally, "model_too_large", needs_sample=is_linear)
    responses = [each[people.source] for each in responses]
    variables = {name: column[people.source] for name, column in columns.items()}
    group = None if group is None else renumber(group[people.source])[0]
    are_persons = group is not None and are_people(group, variables.values())
    if group is not None and are_persons:
        tally.require_people(group.max() + 1)

    renamed, warnings = pool_levels(
        variables, columns, table, people, group if are_persons else None
    )
    names = [name if isinstance(name, str) else ", ".join(name) for name, _ in request.questions]
    designs: list[Discrete] = [design for _, design in request.questions]
    questions = _answers(names, designs, responses)
    units: dict[str, Any] = {"frequencies": people.frequencies, "sample": people.sample}
    if (anchors := responses[0].anchors) is not None:
        units["anchor"], variables[_ANCHOR] = (
            _ANCHOR,
            responses[0].transitions.matrices[1, anchors, 0],
        )
    if request.random_intercept:
        layout = _layout(request, table, people, responses, variables, group)
        units["person"] = layout.group
        if request.stacked:
            variables = {name: variable[layout.entries] for name, variable in variables.items()}
            questions, variables[QUESTION] = _stacked(questions[0], names, responses)
        elif people.sample is not None:
            units["sample"] = people.sample[layout.first_entries]
    problem = replace(problem_of(request, questions, variables, renamed), **units)
    settings = settings_of(request, variables, renamed)
    doubtful = doubtful_columns(request, table, columns)
    return Reading(
        problem,
        names,
        designs,
        responses,
        people,
        are_persons or request.stacked,
        settings,
        doubtful,
        warnings,
    )


def pool_levels(
    variables: dict[str, Variable],
    columns: Mapping[str, Variable],
    table: Table,
    people: Respondents,
    person: Ints | None = None,
) -> tuple[Renamed, list[Notice]]:
    """Put each of the table's categorical `columns` in `variables` without its rare levels."""
    renamed, warnings = {}, []
    for name, column in columns.items():
        if isinstance(column, Categorical):
            pooled = people.levels(column, table, name, person)
            variables[name], renamed[name] = pooled.categories, pooled.renamed
            warnings += pooled.warnings
    return renamed, warnings


def doubtful_columns(
    request: RegressionRequest, table: Table, columns: Mapping[str, Variable]
) -> list[str]:
    numeric = [name for name, column in columns.items() if not isinstance(column, Categorical)]
    if request.outcome and request.outcome.family == "logistic":
        numeric.remove(request.outcome.column)
    return [name for name in numeric if request.data.mapping and table.runs_against_mapping(name)]


def _layout(
    request: RegressionRequest,
    table: Table,
    people: Respondents,
    responses: Sequence[Responses],
    variables: Mapping[str, Variable],
    group: Ints | None,
) -> Layout:
    source = np.arange(table.rows)[people.source]
    layout = Layout.of(
        np.arange(len(source)) if group is None else group, responses if request.stacked else ()
    )
    if request.self_protection != "none":
        for name in {name for term in terms_of(request.rate_predictors) for name in term}:
            if name not in variables:
                raise InputError(
                    "varies_within_person",
                    f"`{name}` differs between a person's answers.",
                    "Use a column that describes the person.",
                    "/noncompliance_predictors",
                )
            layout.require_constant(variables[name], name, "/noncompliance_predictors", source)
    if group is not None and (sample := people.sample):
        arrays = {"weights": sample.weights, "strata": sample.strata, "clusters": sample.clusters}
        for field, name in request.sampling_fields().items():
            if (values := arrays.get(field)) is not None:
                layout.require_constant(values, name, f"/{field}", source)
        if sample.replicates:
            for name, each in zip(request.replicate_names, sample.replicates.each(), strict=True):
                layout.require_constant(each, name, table.pointer(name), source)
    return layout


def read_columns(request: RegressionRequest, table: Table) -> dict[str, Variable]:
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
    names: Sequence[str], designs: Sequence[Discrete], responses: Sequence[Responses]
) -> list[Answers]:
    for index, (name, each) in enumerate(zip(names, responses, strict=True)):
        if not each.given.any():
            raise InputError(
                "no_answers",
                f"No row that is used has an answer to `{name}`.",
                "Leave the question out, or check the missing codes.",
                json_pointer("response", index),
            )
    questions = zip(names, designs, responses, strict=True)
    return [Answers.of(name, design.class_names, [each]) for name, design, each in questions]


def _stacked(
    first: Answers, names: Sequence[str], responses: Sequence[Responses]
) -> tuple[list[Answers], Categorical]:
    """All questions as one, and the predictor that tells them apart."""
    given = [each[each.given] for each in responses]
    question = np.arange(len(names)).repeat([len(each.answers) for each in given])
    return [Answers.of(first.name, first.classes, given)], Categorical(question, tuple(names))


def problem_of(
    request: RegressionRequest,
    questions: list[Answers],
    variables: Mapping[str, Variable],
    renamed: Renamed,
) -> Problem:
    references = {
        name: renamed.get(name, {}).get(level, level)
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
        values = variables[request.outcome.column]
        outcome = _outcome(request.outcome, values, explained, questions[0])
        terms = [term for term in terms if questions[0].name not in term]
        if request.outcome.trait_predictors is not None:
            terms, at = terms_of(request.outcome.trait_predictors), ["outcome", "trait_predictors"]
    rate = None
    if (
        request.questions[0][1].nuisance
        or request.misreporting
        or request.self_protection != "none"
    ):
        rate = coding(terms_of(request.rate_predictors), "noncompliance_predictors")
    pairs = interactions(len(questions), 2 if request.associations else 1)
    designs = [design.at(0) for each in questions for design in each.designs[:1]]
    model = Model(designs, pairs, request.self_protection)
    return Problem(
        model, questions, variables, coding(terms, *at), request.link, rate, outcome=outcome
    )


def _including(terms: list[Term], name: str) -> list[Term]:
    return terms if (name,) in terms else [*terms, (name,)]


def _outcome(outcome: Outcome, values: Variable, coding: Coding, answers: Answers) -> DirectOutcome:
    assert not isinstance(values, Categorical)
    if not 1e-100 < np.ptp(values.clip(-1e100, 1e100)) < 1e100:
        raise InputError(
            "constant_outcome",
            f"The outcome `{outcome.column}` does not vary in the rows that are used, or its "
            "values are too large to compute with.",
            "Check the column and its missing codes.",
            "/outcome/column",
        )
    has_two_values = ((values == values.min()) | (values == values.max())).all()
    if outcome.family == "linear" and has_two_values and answers.chances(0.5).all():
        raise InputError(
            "exact_fit",
            f"The outcome `{outcome.column}` has two values, so the true status could give it "
            "exactly, and the likelihood of a linear model has no maximum.",
            "Use the `logistic` family.",
            "/outcome",
        )
    return DirectOutcome(outcome.column, outcome.family, coding)


def settings_of(
    request: RegressionRequest, variables: Mapping[str, Variable], renamed: Renamed
) -> list[Setting]:
    """The values to predict at. Stacked questions are each predicted, unless others are asked."""
    if request.stacked and not request.at:
        return [{QUESTION: name} for name in request.response]
    return [
        {
            name: _value(
                variables.get(name), value, renamed.get(name, {}), json_pointer("at", index, name)
            )
            for name, value in setting.items()
        }
        for index, setting in enumerate(request.at)
    ]


def _value(
    variable: Variable | None, value: float | str, renamed: Mapping[str, str], pointer: str
) -> float | str:
    """A value as the variable holds it. No variable stands for the true status."""
    if isinstance(variable, Categorical):
        level = value if isinstance(value, str) else number_name(float(value))
        if (level := renamed.get(level, level)) in variable.levels:
            return level
        fault, remedy = (
            "a category that too few of the rows that are used have, or none",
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
