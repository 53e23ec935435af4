"""The predictors of a regression, as JSON. No text in them is ever parsed or evaluated."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    Discriminator,
    Field,
    StrictBool,
    StrictInt,
    Tag,
    model_validator,
)

from veilstat_schemas.base import ColumnName, Name, Strict, json_pointer, refuse
from veilstat_schemas.forms import (
    Form,
)

MOST_TERMS = 200


class Column(Strict):
    """A column as a predictor, with a power or a reference level."""

    form = Form("Power or reference level")
    column: ColumnName
    power: Annotated[int, Field(ge=1, le=6, strict=True), Form(step=2)] = 1
    """2 gives the square alone. List the plain column too if you want both."""
    categorical: StrictBool = False
    """Read numbers as categories. A column of text always is."""
    reference: Annotated[
        Name | StrictInt | None, Form("Reference level", step=1, codes_of="column")
    ] = None
    """The level that the others are compared with, by default the first. Implies `categorical`."""


def _form(value: object) -> str:
    if isinstance(value, str):
        return "name"
    is_product = isinstance(value, dict) and "interaction" in value
    return "Interaction" if is_product or isinstance(value, Interaction) else "Column"


Factor = Annotated[
    Annotated[ColumnName, Tag("name")] | Annotated[Column, Tag("Column")],
    Discriminator(lambda value: "name" if isinstance(value, str) else "Column"),
]


class Interaction(Strict):
    """The product of columns. It does not add their main effects: list those too."""

    form = Form("Interaction")
    interaction: Annotated[list[Factor], Field(min_length=2, max_length=4), Form("Columns")]

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        names = [factor.column for factor in _factors(self)]
        if len(set(names)) < len(names):
            refuse(
                "repeated_column",
                "An interaction names a column twice.",
                'For a square write {"column": NAME, "power": 2}.',
                "interaction",
            )
        return self


Predictor = Annotated[
    Annotated[ColumnName, Tag("name")]
    | Annotated[Column, Tag("Column")]
    | Annotated[Interaction, Tag("Interaction")],
    Discriminator(_form),
]


@lru_cache(MOST_TERMS)
def _plain(name: str) -> Column:
    return Column(column=name)


def _factors(predictor: Predictor) -> list[Column]:
    if isinstance(predictor, str):
        return [_plain(predictor)]
    parts = predictor.interaction if isinstance(predictor, Interaction) else [predictor]
    return [_plain(part) if isinstance(part, str) else part for part in parts]


def _with_options(predictors: Sequence[Predictor]) -> list[tuple[int, Column]]:
    """The factors, each with its predictor's place. Plain names are left out."""
    detailed = [each for each in enumerate(predictors) if not isinstance(each[1], str)]
    return [(index, factor) for index, predictor in detailed for factor in _factors(predictor)]


def terms_of(predictors: Sequence[Predictor]) -> list[tuple[str, ...]]:
    """Each predictor as the columns that it multiplies: a square names its column twice."""
    return [
        tuple([factor.column for factor in _factors(predictor) for _ in range(factor.power)])
        for predictor in predictors
    ]


def references_of(predictors: Sequence[Predictor]) -> dict[str, str]:
    """The reference level of each column that was given one."""
    factors = (factor for _, factor in _with_options(predictors))
    return {each.column: str(each.reference) for each in factors if each.reference is not None}


def categorical_in(predictors: Sequence[Predictor]) -> set[str]:
    """The columns to read as categories even if they hold numbers."""
    declared = {factor.column for _, factor in _with_options(predictors) if factor.categorical}
    return declared | set(references_of(predictors))


def columns_in(predictors: Sequence[Predictor], *at: str | int) -> dict[str, str]:
    """Each column once, under the pointer of the field that first names it. `at` is the list."""
    pointers: dict[str, str] = {}
    for index, predictor in enumerate(predictors):
        for place, factor in enumerate(_factors(predictor)):
            inside = ("interaction", place) if isinstance(predictor, Interaction) else ()
            pointers.setdefault(factor.column, json_pointer(*at, index, *inside))
    return {pointer: name for name, pointer in pointers.items()}


def _consistent(predictors: list[Predictor]) -> list[Predictor]:
    terms = [sorted(term) for term in terms_of(predictors)]
    for index, term in enumerate(terms):
        if term in terms[:index]:
            refuse("repeated_predictor", "A predictor is listed twice.", "Remove one.", index)
    references, categorical = references_of(predictors), categorical_in(predictors)
    for index, factor in _with_options(predictors):
        if factor.reference is not None and str(factor.reference) != references[factor.column]:
            refuse(
                "two_references",
                "A column has two different reference levels.",
                "Give it once: it holds wherever the column appears.",
                index,
            )
        if factor.power > 1 and factor.column in categorical:
            refuse(
                "power_of_category",
                "A column that is read as categories has no powers.",
                "Leave out `power`, or `categorical` and `reference`.",
                index,
            )
    return predictors


Predictors = Annotated[list[Predictor], Field(max_length=MOST_TERMS), AfterValidator(_consistent)]
"""Such as ["age", {"column": "age", "power": 2}, {"interaction": ["age", "sex"]}]."""
