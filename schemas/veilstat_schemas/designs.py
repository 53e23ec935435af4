"""Every randomized-response design, as unions that are told apart by `type`."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from veilstat_schemas.base import (
    AnswerColumn,
    Probability,
    Strict,
    json_pointer,
    refuse,
)
from veilstat_schemas.design_base import LEAST_CONTRAST, DesignEcho, Discrete
from veilstat_schemas.designs_anchor import AnchoredCrosswise
from veilstat_schemas.designs_grouped import AnyGrouped, Grouped, PerRow
from veilstat_schemas.designs_joint import MAX_JOINT_QUESTIONS, Joint
from veilstat_schemas.designs_list import ListExperiment
from veilstat_schemas.designs_single import ROUNDING, AnySingle, Direct, Single, SingleDesign
from veilstat_schemas.forms import (
    Form,
)

__all__ = [
    "AnchoredCrosswise",
    "AnyDesign",
    "Design",
    "DesignEcho",
    "Discrete",
    "Grouped",
    "Joint",
    "ListExperiment",
    "PerRow",
    "PrevalenceDesign",
    "RegressionDesign",
    "Response",
    "Scrambled",
    "Scrambler",
    "Single",
    "SingleDesign",
    "check_identifies_rate",
    "check_reads_data",
    "check_response",
    "design_columns",
    "questions_of",
    "response_columns",
]


class Scrambler(Strict):
    """A random number whose distribution is known."""

    mean: Annotated[float, Field(ge=-1e12, le=1e12, strict=True)]
    sd: Annotated[float, Field(ge=0, le=1e12, strict=True), Form("Standard deviation")]


class Scrambled(Strict):
    """An amount is given as it is, as amount × multiplier + addend, or as a replacement."""

    form = Form(
        "Scrambled amount", "Gave an amount after multiplying it by a random number, or adding one."
    )
    type: Literal["scrambled"]
    p_true_amount: Annotated[Probability, Form("Chance of giving the true amount")] = 0.0
    p_scrambled: Annotated[Probability, Form("Chance of scrambling it")] = 1.0
    p_replaced: Annotated[Probability, Form("Chance of replacing it")] = 0.0
    multiplier: Annotated[Scrambler, Form("Random number that multiplies it", step=1)] = Scrambler(
        mean=1.0, sd=0.0
    )
    addend: Annotated[Scrambler, Form("Random number that is added", step=2)] = Scrambler(
        mean=0.0, sd=0.0
    )
    replacement: Scrambler | None = None

    def columns(self) -> dict[str, str]:
        return {}

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if abs(self.p_true_amount + self.p_scrambled + self.p_replaced - 1) > ROUNDING:
            refuse(
                "design_impossible",
                "`p_true_amount`, `p_scrambled` and `p_replaced` do not sum to 1.",
                "Give all three. `p_scrambled` is 1 unless it is set.",
                "p_scrambled",
            )
        if self.p_replaced > 0 and self.replacement is None:
            refuse(
                "design_impossible",
                "Some answers are replaced, but the design does not say by what.",
                "Give the `mean` and `sd` of the replacement.",
                "replacement",
            )
        if abs(self.p_true_amount + self.p_scrambled * self.multiplier.mean) < LEAST_CONTRAST:
            refuse(
                "design_uninformative",
                "With these numbers the mean answer does not depend on the true amount.",
                "Check the probabilities and the multiplier's mean.",
                "multiplier",
            )
        return self


def check_identifies_rate(design: Discrete | Scrambled, *at: str | int) -> None:
    """In a validator: refuse a design, at `at`, whose rate only predictors could identify."""
    if isinstance(design, Discrete) and not design.identifies_rate:
        refuse(
            "design_uninformative",
            f"These groups cannot tell the prevalence from the rate `{design.nuisance}`.",
            "That takes two or more groups with clearly different probabilities, or a regression "
            "on a numeric predictor.",
            *at,
            design.blame,
        )


def _self_sufficient(design: Discrete | Scrambled) -> Discrete | Scrambled:
    check_identifies_rate(design)
    return design


_DESIGN = Form("Design", holds="design")

_OfAnyQuestion = AnySingle | Joint | AnyGrouped | PerRow
_OfOneQuestion = ListExperiment | AnchoredCrosswise

RegressionDesign = Annotated[_OfAnyQuestion | _OfOneQuestion, Field(discriminator="type"), _DESIGN]
"""A design with categories for answers, which may leave it to predictors to identify its rate."""

Design = Annotated[
    _OfAnyQuestion, Field(discriminator="type"), _DESIGN, AfterValidator(_self_sufficient)
]
"""A design with categories for answers."""

AnyDesign = Annotated[
    _OfAnyQuestion | Scrambled,
    Field(discriminator="type"),
    _DESIGN,
    AfterValidator(_self_sufficient),
]

PrevalenceDesign = Annotated[
    _OfAnyQuestion | _OfOneQuestion | Scrambled,
    Field(discriminator="type"),
    AfterValidator(_self_sufficient),
    _DESIGN,
]

Response = (
    AnswerColumn
    | Annotated[list[AnswerColumn], Field(min_length=2, max_length=MAX_JOINT_QUESTIONS)]
)
"""The column of answers, or one for each question of a joint design."""


def design_columns(design: Discrete | Scrambled, *at: str | int) -> dict[str, str]:
    """The columns that the design at `at` reads, by pointer, for `Input.columns`."""
    return {json_pointer(*at, field): name for field, name in design.columns().items()}


def questions_of(
    response: str | list[str], design: Discrete
) -> list[tuple[str | list[str], Discrete]]:
    """For `Input.questions`: the response, and what the design asks beside it."""
    asked: list[tuple[str | list[str], Discrete]] = [(response, design)]
    if isinstance(design, AnchoredCrosswise) and design.anchor:
        asked.append((design.anchor, design))
    if isinstance(design, ListExperiment) and design.direct:
        asked.append((design.direct, Direct(type="direct")))
    return asked


def response_columns(response: str | list[str], *at: str | int) -> dict[str, str]:
    """The columns of the `Response` at `at`, by pointer, for `Input.columns`."""
    if isinstance(response, str):
        return {json_pointer(*at): response}
    return {json_pointer(*at, index): name for index, name in enumerate(response)}


def check_reads_data(design: Discrete | Scrambled, *at: str | int) -> None:
    """In a validator: refuse a design, at `at`, that cannot find each row's group."""
    if isinstance(design, AnchoredCrosswise) and design.anchor is None:
        message = "The design does not say which column holds the answers to the anchor question."
        refuse("design_anchor_column", message, "Name that column in `anchor`.", *at, "anchor")
    if isinstance(design, Grouped | ListExperiment) and design.group is None:
        refuse(
            "design_group_column",
            "This design has groups, and does not say which column holds them.",
            "Name that column in `group`.",
            *at,
            "group",
        )


def check_response(design: Discrete | Scrambled, response: str | list[str], *at: str | int) -> None:
    """In a validator: refuse a `Response`, at `at`, with too few or too many columns."""
    if isinstance(design, _OfOneQuestion) and response in design.columns().values():
        message = "The design names the column of answers for another purpose too."
        refuse("repeated_column", message, "Name each column once.", *at)
    needed = design.responses if isinstance(design, Discrete) else 1
    if needed != (1 if isinstance(response, str) else len(response)):
        refuse(
            "response_columns",
            f"This design reads its answers from {needed} column{'s' * (needed > 1)}.",
            "Give one name, or for a `joint` design a list with a name for each question.",
            *at,
        )
