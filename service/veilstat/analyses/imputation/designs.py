"""What each model is fitted to: its donors and recipients, and the columns that inform it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from veilstat.analyses.imputation.encoding import Encoded, encode, unused_name
from veilstat.analyses.imputation.groups import Group, Side
from veilstat.analyses.imputation.surveys import Survey, Surveys, concatenated
from veilstat.analyses.imputation.variable import Scale
from veilstat.imputation import screening
from veilstat.imputation.family import Problem
from veilstat.imputation.observations import FEWEST_DONORS, Observations
from veilstat.numerics.arrays import Categorical, Floats, Ints, Variable
from veilstat.numerics.model_matrix import Coding, Term
from veilstat_schemas.imputation import ImputationRequest
from veilstat_schemas.terms import terms_of

# A linked variable with more distinct values than this, and no heap, is imputed as a difference.
_MANY_VALUES, _HEAP_SHARE = 20, 0.1


@dataclass(frozen=True)
class Design:
    problem: Problem
    """In the columns' own units, and with no guard applied."""
    coding: Coding
    dropped: list[str]
    kept: list[str]
    offset: Floats | None = None
    """(recipients,): the reports, where the model is of the truth less the report."""


def reported_designs(
    groups: Sequence[Group], surveys: Surveys, request: ImputationRequest
) -> tuple[list[Design], list[str]]:
    """Each group's, and the kept columns with the most closely associated first."""
    terms = terms_of(request.covariates)
    plain = [reported_design(group, surveys, request, terms, []) for group in groups]
    found = _screen(surveys.main, [group.drawn for group in groups], plain, request)
    designs = [
        reported_design(group, surveys, request, terms, kept) if kept else own
        for group, kept, own in zip(groups, found.chosen, plain, strict=True)
    ]
    return designs, found.ranked


def reported_design(
    group: Group, surveys: Surveys, request: ImputationRequest, terms: list[Term], kept: list[str]
) -> Design:
    side = group.drawn
    further = {name: side.survey.candidates[name][side.places] for name in kept}
    further = _without_rare_levels(further, side.known)
    if request.by and side is not group.main:
        further[request.by] = np.where(side.survey.ungrouped[side.places], np.nan, 0)
    rows = len(side.places)
    encoded = encode(side.covariates, rows, terms, side.known, surveys.references, further)
    problem = _problem(encoded, side, side.known, side, side.values, kept, surveys.scale)
    return Design(problem, encoded.coding, encoded.dropped, kept)


def accurate_designs(
    groups: Sequence[Group],
    surveys: Surveys,
    request: ImputationRequest,
    reports: Sequence[Floats],
) -> list[Design]:
    """`reports` are each group's, with none missing. Only a linked model reads them."""
    assert surveys.validation is not None
    as_difference = _is_near_its_report(surveys.validation) and not request.is_parametric
    terms = shared_terms(request, surveys.validation)

    def design(group: Group, own_reports: Floats, kept: list[str]) -> Design:
        main, side = group.drawn, group.validation
        assert side is not None
        rows = len(main.places) + len(side.places)
        donors, values = np.arange(len(main.places), rows), side.values
        further = {
            name: concatenated([each.survey.candidates[name][each.places] for each in (main, side)])
            for name in kept
        }
        further, linked = _without_rare_levels(further, donors), {}
        if side.survey.linked is not None:
            both = np.concatenate([own_reports, side.survey.linked[side.places]])
            linked = _report_columns(both, surveys, request, as_difference)
            values = (values - both[donors]).round(10) if as_difference else values
        variables = shared_covariates(main, side)
        encoded = encode(variables, rows, terms, donors, surveys.references, linked | further)
        problem = _problem(encoded, main, donors, side, values, kept, surveys.scale)
        if not as_difference and surveys.scale.type != "binary":
            problem = replace(problem, reported=encoded.made_from(linked))
        offset = own_reports if as_difference else None
        return Design(problem, encoded.coding, encoded.dropped, kept, offset)

    plain = [design(*each, []) for each in zip(groups, reports, strict=True)]
    sides = [group.validation for group in groups if group.validation]
    chosen = _screen(surveys.validation, sides, plain, request).chosen
    return [
        design(group, own_reports, kept) if kept else own
        for group, own_reports, kept, own in zip(groups, reports, chosen, plain, strict=True)
    ]


def shared_terms(request: ImputationRequest, validation: Survey) -> list[Term]:
    terms = terms_of(request.covariates)
    return [term for term in terms if set(term) <= validation.covariates.keys()]


def shared_covariates(main: Side, validation: Side) -> dict[str, Variable]:
    """With the main survey's rows first."""
    pairs = validation.covariates.items()
    return {name: concatenated([main.covariates[name], column]) for name, column in pairs}


def _problem(
    encoded: Encoded,
    main: Side,
    donors: Ints,
    side: Side,
    values: Floats,
    kept: list[str],
    scale: Scale,
) -> Problem:
    """The matrix has the rows of `main` first, and those of `side` with a value at `donors`."""
    matrix = encoded.matrix if len(donors) == len(encoded.matrix) else encoded.matrix[donors]
    return Problem(
        Observations(matrix, values[side.known], side.sample[side.known].normalised()),
        encoded.matrix[: len(main.places)],
        main.sample.weights,
        encoded.indicators,
        encoded.made_from(kept),
        encoded.made_from([]),
        scale.has_categories,
    )


def _screen(
    survey: Survey, sides: Sequence[Side], designs: Sequence[Design], request: ImputationRequest
) -> screening.Screened:
    if not survey.candidates:
        return screening.Screened([[] for _ in sides], [])
    donors = [
        screening.Donors.of(side.places[side.known], data.values, data.matrix)
        for side, data in zip(sides, (each.problem.donors for each in designs), strict=True)
    ]
    return screening.screen(survey.candidates, donors, request.weights)


def _without_rare_levels(columns: Mapping[str, Variable], donors: Ints) -> dict[str, Variable]:
    """A kept column's levels that under five donors have count as its commonest one."""
    merged = dict(columns)
    for name, column in columns.items():
        if isinstance(column, Categorical):
            holders = np.bincount(column.codes[donors] + 1, minlength=len(column.levels) + 1)[1:]
            places = np.where(holders < FEWEST_DONORS, holders.argmax(), np.arange(len(holders)))
            merged[name] = Categorical(np.append(places, -1)[column.codes], column.levels)[:]
    return merged


def _is_near_its_report(validation: Survey) -> bool:
    """Classes of a continuous truth are too coarse to keep it as close to the report as it is."""
    if validation.linked is None:
        return False
    truths = validation.values
    holders = np.unique(truths, return_counts=True)[1]
    is_smooth = len(holders) > _MANY_VALUES and holders.max() <= _HEAP_SHARE * len(truths)
    return bool(is_smooth and (truths - validation.linked).var() < truths.var() / 2)


def _report_columns(
    reports: Floats, surveys: Surveys, request: ImputationRequest, as_difference: bool
) -> dict[str, Variable]:
    name, scale = request.reported_name, surveys.scale
    if scale.type == "ordered":
        codes, labels = zip(*scale.legend.texts, strict=True)
        return {name: Categorical(np.searchsorted(codes, reports), labels)[:]}
    if as_difference or not scale.is_count:
        return {name: reports}
    taken = {*surveys.main.covariates, *surveys.main.kept}
    columns: dict[str, Variable] = {} if request.is_parametric else {name: reports}
    columns[unused_name(f"log(1 + {name})", taken)] = np.log1p(reports)
    columns[unused_name(f"{name} above 0", taken)] = (reports > 0).astype(float)
    return columns
