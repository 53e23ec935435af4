"""Each group's rows in both surveys, and where the validation survey has nothing to say."""

from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

import numpy as np

from veilstat.analyses.imputation.surveys import Survey, Surveys
from veilstat.errors import InputError
from veilstat.numerics.arrays import Categorical, Floats, Ints, Variable
from veilstat.survey.sample import Sample
from veilstat_schemas.imputation import ImputationRequest

FEWEST_ROWS = 10


@dataclass(frozen=True)
class Side:
    """Some rows of one survey."""

    survey: Survey
    places: Ints

    @classmethod
    def whole(cls, survey: Survey) -> "Side":
        return cls(survey, np.arange(len(survey.ids)))

    @cached_property
    def covariates(self) -> dict[str, Variable]:
        return {name: column[self.places] for name, column in self.survey.covariates.items()}

    @cached_property
    def values(self) -> Floats:
        return self.survey.values[self.places]

    @cached_property
    def sample(self) -> Sample:
        return self.survey.sample[self.places]

    @cached_property
    def known(self) -> Ints:
        """The rows that have a value."""
        return np.flatnonzero(~np.isnan(self.values))


@dataclass(frozen=True)
class Support:
    absent_levels: list[str]
    outside_share: float
    """Of the main survey: with such a level, or a number outside the validation survey's range."""


@dataclass(frozen=True)
class Group:
    name: str
    main: Side
    drawn: Side
    """The rows of `main`, and after them its share of those that have no group."""
    validation: Side | None
    support: Support | None


def groups_of(surveys: Surveys, request: ImputationRequest) -> list[Group]:
    groups, survey = [], surveys.main
    for code, name in enumerate(survey.groups.levels):
        places = np.flatnonzero(survey.groups.codes == code)
        guests = survey.ungrouped[places]
        main = drawn = Side(survey, places[~guests])
        if guests.any():
            drawn = Side(survey, np.concatenate([main.places, places[guests]]))
        _require_values(main, main, request)
        validation = support = None
        if (other := surveys.validation) is not None:
            validation = Side(other, np.flatnonzero(other.groups.codes == code))
            _require_values(validation, main, request)
            support = _support(main, validation)
        groups.append(Group(name, main, drawn, validation, support))
    return groups


def _require_values(side: Side, main: Side, request: ImputationRequest) -> None:
    values = side.values[side.known]
    survey = f"the {side.survey.name} survey"
    where = f" for {_group_of(main)}" if request.by else ""
    pointer = "/by" if request.by else f"/{side.survey.name}"
    if not len(side.places):
        raise InputError(
            "group_not_in_validation",
            f"The validation survey has no usable row{where}.",
            "Spell the groups alike in both surveys, or merge or declare missing the groups that "
            "validation lacks.",
            pointer,
        )
    if len(values) < FEWEST_ROWS:
        raise InputError(
            "group_too_small",
            f"A model needs {FEWEST_ROWS} values, and {survey} has {len(values)}{where}.",
            "Merge groups, or make `by` a covariate." if request.by else "Send more rows.",
            pointer,
        )
    if not values.any():
        raise InputError(
            "all_zero_counts",
            f"Every value in {survey} is zero or no{where}, so there is no distribution to draw "
            "from.",
            "Check the column and its missing codes, or merge the group with another.",
            "/count" if request.count else "/variable",
        )


def _group_of(main: Side) -> str:
    """An error may not quote the group's name, which is a respondent's value."""
    return f"the group of the main survey's row {main.survey.ids[main.places[0]]:,}"


def _support(main: Side, validation: Side) -> Support:
    outside, absent = np.zeros(len(main.places), bool), []
    for name, other in validation.covariates.items():
        own = main.covariates[name]
        if isinstance(own, Categorical) and isinstance(other, Categorical):
            lacking = np.array([*(level not in other.levels for level in own.levels), False])
            absent += [f"{name}[{own.levels[level]}]" for level in np.flatnonzero(lacking)]
            if lacking[own.codes].mean() > 0.5:
                refuse_lacking(f"the level that most rows have in `{name}`", main)
            outside |= lacking[own.codes]
        elif isinstance(own, np.ndarray) and isinstance(other, np.ndarray):
            outside |= (own < np.fmin.reduce(other)) | (own > np.fmax.reduce(other))
    return Support(absent, float(np.average(outside, weights=main.sample.weights)))


def refuse_lacking(what: str, main: Side) -> NoReturn:
    raise InputError(
        "level_not_in_validation",
        f"For {_group_of(main)}, the validation survey lacks {what}, so the corrected values would "
        "rest on the prior alone.",
        "Code the covariate alike in both surveys, merge its levels, or leave it out. The default "
        "priors can bridge a level that few rows have.",
        "/covariates",
    )
