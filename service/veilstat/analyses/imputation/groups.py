"""Each group's rows in both surveys, as model matrices on one scale."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from veilstat.analyses.imputation.surveys import Survey
from veilstat.errors import InputError
from veilstat.imputation.models import Priors
from veilstat.imputation.observations import Observations
from veilstat.imputation.prior_scale import to_prior_scale
from veilstat.numerics.arrays import Categorical, Floats, Ints, Variable
from veilstat.numerics.model_matrix import Coding, learn_coding, term_name
from veilstat.numerics.scaling import Scaling, find_dependencies
from veilstat.survey.sample import Sample
from veilstat_schemas.imputation import ImputationRequest
from veilstat_schemas.terms import references_of, terms_of

FEWEST_ROWS = 10
MOST_COEFFICIENTS = 100
_RARE_LEVEL_ROWS = 5
# Under a wider prior, an effect that no data inform multiplies a mean by thousands.
_WIDEST_USABLE_PRIOR = 3.0


@dataclass(frozen=True)
class Side:
    """Some rows of one survey."""

    survey: Survey
    places: Ints
    covariates: dict[str, Variable]
    counts: Floats
    sample: Sample

    @classmethod
    def of(cls, survey: Survey, group: str | None) -> "Side":
        """The rows of that group, which may be none, or of all groups."""
        chosen = np.array([group in (level, None) for level in survey.groups.levels])
        places = np.flatnonzero(chosen[survey.groups.codes])
        covariates = {name: variable[places] for name, variable in survey.covariates.items()}
        return cls(survey, places, covariates, survey.counts[places], survey.sample[places])

    @property
    def known(self) -> Ints:
        """The rows that have a count."""
        return np.flatnonzero(~np.isnan(self.counts))

    def observations(self, matrix: Floats) -> Observations:
        known = self.known
        matrix = matrix if len(known) == len(matrix) else matrix[known]
        return Observations(matrix, self.counts[known], self.sample[known].normalised())


@dataclass(frozen=True)
class Encoded:
    """`matrix` (rows, p) has the main survey's rows and then the validation survey's."""

    matrix: Floats
    coding: Coding
    scaling: Scaling
    dropped: list[str]
    """Columns that are constant or collinear over both surveys."""


@dataclass(frozen=True)
class Support:
    """Where the validation survey has nothing to say about the main survey's rows."""

    absent_levels: list[str]
    outside_share: float
    unidentified: list[str]
    """Numeric terms and interactions that vary in the main survey alone."""


@dataclass(frozen=True)
class Group:
    name: str
    main: Side
    validation: Side | None
    encoded: Encoded
    reported: Observations
    accurate: Observations | None
    support: Support | None

    @property
    def matrix(self) -> Floats:
        """Of all the main survey's rows, also those without a count."""
        return self.encoded.matrix[: len(self.main.places)]

    @property
    def rare_levels(self) -> list[str]:
        """Those that only a handful of the main survey's counts inform."""
        rare = []
        for name, variable in self.main.covariates.items():
            if isinstance(variable, Categorical):
                rows = np.bincount(variable.codes[self.main.known], minlength=len(variable.levels))
                sizes = zip(variable.levels, rows, strict=True)
                rare += [f"{name}[{level}]" for level, size in sizes if size < _RARE_LEVEL_ROWS]
        return rare


def prepare_group(
    name: str, main: Survey, validation: Survey | None, request: ImputationRequest, priors: Priors
) -> Group:
    own = Side.of(main, name)
    other = None if validation is None else Side.of(validation, name)
    for side in own, other:
        if side is not None:
            _require_counts(side, own, request)
    encoded = encode(own, other, request)
    first, second = np.split(encoded.matrix, [len(own.places)])
    if other is None:
        return Group(name, own, None, encoded, own.observations(first), None, None)
    support = _support(own, other, encoded, priors)
    return Group(
        name, own, other, encoded, own.observations(first), other.observations(second), support
    )


def encode(main: Side, validation: Side | None, request: ImputationRequest) -> Encoded:
    references = _references(main, references_of(request.covariates))
    also = None if validation is None else validation.covariates
    coding = learn_coding(
        main.covariates, terms_of(request.covariates), references, also=also, pointer="/covariates"
    )
    if len(coding.columns) > MOST_COEFFICIENTS:
        raise InputError(
            "too_many_coefficients",
            f"The covariates need {len(coding.columns)} coefficients, and the limit is "
            f"{MOST_COEFFICIENTS}.",
            "Merge categories, and check that no column of numbers or ids was read as categories.",
            "/covariates",
        )
    sides = [main] if validation is None else [main, validation]
    matrix = np.vstack([coding.matrix(side.covariates, len(side.places)) for side in sides])
    redundant = [found.column for found in find_dependencies(matrix)]
    dropped = [coding.names[column] for column in redundant]
    coding = coding.without(redundant)
    matrix = np.asfortranarray(np.delete(matrix, redundant, axis=1) if redundant else matrix)
    return Encoded(matrix, coding, to_prior_scale(matrix, coding), dropped)


def _references(main: Side, asked: Mapping[str, str]) -> dict[str, str]:
    """The commonest level, towards which the prior pulls the others, unless one was asked for."""
    references = {}
    for name, variable in main.covariates.items():
        if isinstance(variable, Categorical):
            references[name] = variable.levels[np.bincount(variable.codes).argmax()]
            everywhere = main.survey.covariates[name]
            assert isinstance(everywhere, Categorical)
            # A level that occurs nowhere goes through, for `learn_coding` to refuse.
            only_elsewhere = set(everywhere.levels) - set(variable.levels)
            if name in asked and asked[name] not in only_elsewhere:
                references[name] = asked[name]
    return references


def _require_counts(side: Side, main: Side, request: ImputationRequest) -> None:
    counts = side.counts[side.known]
    survey = f"the {side.survey.pointer.removeprefix('/')} survey"
    where = f" for {_group_of(main)}" if request.by else ""
    pointer = "/by" if request.by else side.survey.pointer
    if not len(side.places):
        raise InputError(
            "group_not_in_validation",
            f"The validation survey has no usable row{where}.",
            "Spell the groups alike in both surveys, or merge or declare missing the groups that "
            "validation lacks.",
            pointer,
        )
    if len(counts) < FEWEST_ROWS:
        raise InputError(
            "group_too_small",
            f"A model needs {FEWEST_ROWS} counts, and {survey} has {len(counts)}{where}.",
            "Merge groups, or make `by` a covariate." if request.by else "Send more rows.",
            pointer,
        )
    if not counts.any():
        raise InputError(
            "all_zero_counts",
            f"Every count in {survey} is zero{where}, so there is no distribution to draw from.",
            "Check the column and its missing codes, or merge the group with another.",
            "/count",
        )


def _group_of(main: Side) -> str:
    """An error may not quote the group's name, which is a respondent's value."""
    return f"the group of the main survey's row {main.survey.ids[main.places[0]]:,}"


def _support(main: Side, validation: Side, encoded: Encoded, priors: Priors) -> Support:
    outside = np.zeros(len(main.places), bool)
    absent: dict[str, list[str]] = {}
    for name, own in main.covariates.items():
        other = validation.covariates[name]
        if isinstance(own, Categorical) and isinstance(other, Categorical):
            lacking = np.array([level not in other.levels for level in own.levels])
            absent[name] = [f"{name}[{own.levels[level]}]" for level in np.flatnonzero(lacking)]
            if lacking[own.codes].mean() > 0.5:
                _refuse_lacking(f"the level that most rows have in `{name}`", main)
            outside |= lacking[own.codes]
        elif isinstance(own, np.ndarray) and isinstance(other, np.ndarray):
            outside |= (own < other.min()) | (own > other.max())
    found = find_dependencies(encoded.matrix[len(outside) :])
    terms = dict.fromkeys(term_name(encoded.coding.columns[each.column].term) for each in found)
    if terms and priors.coefficient_sd > _WIDEST_USABLE_PRIOR:
        _refuse_lacking(f"a level or the variation of `{next(iter(terms))}`", main)
    return Support(
        [level for levels in absent.values() for level in levels],
        float(np.average(outside, weights=main.sample.weights)),
        [term for term in terms if not absent.get(term)],
    )


def _refuse_lacking(what: str, main: Side) -> NoReturn:
    raise InputError(
        "level_not_in_validation",
        f"For {_group_of(main)}, the validation survey lacks {what}, so the corrected count would "
        "rest on the prior alone.",
        "Code the covariate alike in both surveys, merge its levels, or leave it out. The default "
        "priors can bridge a level that few rows have.",
        "/covariates",
    )
