"""The designs in which every respondent uses the same device."""

import math
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from veilstat_schemas.base import Name, Probability, refuse
from veilstat_schemas.design_base import (
    MAX_CATEGORIES,
    ONE_GROUP,
    Discrete,
    Matrix,
    numbered,
    yes_no,
)
from veilstat_schemas.forms import (
    Form,
)

Shares = Annotated[list[Probability], Field(min_length=2, max_length=MAX_CATEGORIES)]
Labels = Annotated[list[Name], Field(min_length=2, max_length=MAX_CATEGORIES)]

ROUNDING = 2e-3
"""How far from 1 probabilities may sum, so that thirds can be written as 0.333."""


def check_forced_share(share: float, *at: str) -> None:
    if share >= 1:
        refuse(
            "design_impossible",
            "The forced answers' probabilities sum to 1 or more, so nobody answers truthfully.",
            "Give each as a share of all respondents, such as 0.1667 for one face of a die.",
            *at,
        )


def _check_labels(labels: list[str] | None, count: int, field: str) -> None:
    if labels is not None and not len(labels) == len(set(labels)) == count:
        refuse(
            "design_labels",
            f"The design has {count} {field}.",
            "Give each one name, and no name twice.",
            field,
        )


class Single(Discrete):
    def matrix(self) -> Matrix:
        raise NotImplementedError

    def matrices(self) -> dict[str, Matrix]:
        return {ONE_GROUP: self.matrix()}


class Symmetric(Single):
    """A design in which neither answer is the safe one."""

    def _natural_evasive(self) -> int | None:
        return None


class Direct(Single):
    """The question is asked as it is."""

    form = Form("Direct question", "Answered the question as it is, with no device.", step=6)
    type: Literal["direct"]

    def matrix(self) -> Matrix:
        return yes_no(0.0, 1.0)


class Warner(Symmetric):
    """A device picks "I have the trait" or its negation, and 1 says that the statement is true."""

    form = Form(
        "Warner", "Drew “I have the trait” or its opposite, and said whether it was true.", step=5
    )
    blame: ClassVar[str] = "p_sensitive"
    type: Literal["warner"]
    p_sensitive: Annotated[Probability, Form("Chance of the sensitive statement")]
    """The chance of the statement "I have the trait"."""

    def matrix(self) -> Matrix:
        return yes_no(1 - self.p_sensitive, self.p_sensitive)


class Crosswise(Symmetric):
    """A sensitive and a harmless question are answered together: 1 is "the same", 0 "different"."""

    form = Form(
        "Crosswise",
        "Said whether the answers to a sensitive and a harmless question were the same.",
        step=2,
    )
    blame: ClassVar[str] = "p_harmless_yes"
    type: Literal["crosswise"]
    p_harmless_yes: Annotated[Probability, Form("Share who say yes to the harmless question", "")]
    """The known yes-rate of the harmless question."""

    def matrix(self) -> Matrix:
        return yes_no(1 - self.p_harmless_yes, self.p_harmless_yes)


class Triangular(Single):
    """A sensitive and a harmless question are answered together: 1 is "at least one yes"."""

    form = Form(
        "Triangular", "Said whether at least one of a sensitive and a harmless question had a yes."
    )
    blame: ClassVar[str] = "p_harmless_yes"
    type: Literal["triangular"]
    p_harmless_yes: Annotated[Probability, Form("Share who say yes to the harmless question", "")]
    """The known yes-rate of the harmless question."""

    def matrix(self) -> Matrix:
        return yes_no(self.p_harmless_yes, 1.0)


class Mangat(Single):
    """Mangat's design of 1994: people with the trait say yes, the others use Warner's device."""

    form = Form("Mangat", "Said yes if they had the trait, and otherwise used Warner's device.")
    blame: ClassVar[str] = "p_sensitive"
    type: Literal["mangat"]
    p_sensitive: Annotated[Probability, Form("Chance of the sensitive statement")]
    """The chance of the statement "I have the trait", to which those who use the device say no."""

    def matrix(self) -> Matrix:
        return yes_no(1 - self.p_sensitive, 1.0)


class Forced(Single):
    """A device, often dice, says to answer yes, to answer no, or to tell the truth."""

    form = Form(
        "Forced response",
        "Rolled dice that told them to say yes, to say no, or to tell the truth.",
        step=1,
    )
    blame: ClassVar[str] = "p_forced_no"
    type: Literal["forced"]
    p_forced_yes: Annotated[Probability, Form("Chance of being told to say yes")]
    p_forced_no: Annotated[Probability, Form("Chance of being told to say no")]

    def matrix(self) -> Matrix:
        return yes_no(self.p_forced_yes, 1 - self.p_forced_no)

    def _check_parameters(self) -> None:
        check_forced_share(self.p_forced_yes + self.p_forced_no, "p_forced_no")


class ForcedCategories(Single):
    """A device says to give one of several answers, or to tell the truth."""

    form = Form(
        "Forced response with categories",
        "Rolled dice that told them to give one of several answers, or to tell the truth.",
    )
    blame: ClassVar[str] = "p_forced"
    type: Literal["forced_categories"]
    p_forced: Annotated[Shares, Form("Chance of being told to give each answer")]
    """For each category, the chance of being told to give it."""
    categories: Labels | None = None
    """The categories as the data has them. By default 0, 1, 2 and so on."""

    def matrix(self) -> Matrix:
        truthful = 1 - sum(self.p_forced)
        return [
            [forced + truthful * (answer == truth) for truth in range(len(self.p_forced))]
            for answer, forced in enumerate(self.p_forced)
        ]

    @property
    def answer_names(self) -> tuple[str, ...]:
        return tuple(self.categories or numbered(len(self.p_forced)))

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.answer_names

    def _check_parameters(self) -> None:
        check_forced_share(sum(self.p_forced), "p_forced")
        _check_labels(self.categories, len(self.p_forced), "categories")


class Unrelated(Single):
    """A device picks the sensitive question or a harmless one whose yes-rate is known."""

    form = Form(
        "Unrelated question",
        "Let chance pick the sensitive question or a harmless one, and answered that.",
        step=3,
    )
    blame: ClassVar[str] = "p_sensitive"
    type: Literal["unrelated"]
    p_sensitive: Annotated[Probability, Form("Chance of the sensitive question", "")]
    """The chance of the sensitive question."""
    p_harmless_yes: Annotated[Probability, Form("Share who say yes to the harmless question", "")]
    """The known yes-rate of the harmless question."""

    def matrix(self) -> Matrix:
        return unrelated_question(self.p_sensitive, self.p_harmless_yes)


def unrelated_question(p_sensitive: float, p_harmless_yes: float) -> Matrix:
    harmless = (1 - p_sensitive) * p_harmless_yes
    return yes_no(harmless, p_sensitive + harmless)


class Kuk(Single):
    """Cards are drawn from a yes deck or a no deck, and the answer is the number of red ones."""

    form = Form(
        "Kuk's cards",
        "Drew from a yes deck and a no deck, and named the colour from the true one.",
        step=8,
    )
    blame: ClassVar[str] = "p_yes_if_no"
    type: Literal["kuk"]
    p_yes_if_yes: Annotated[Probability, Form("Share of red in the yes deck", "")]
    """The share of red cards in the deck of those with the trait."""
    p_yes_if_no: Annotated[Probability, Form("Share of red in the no deck", "")]
    """The share of red cards in the deck of the others."""
    draws: Annotated[int, Field(ge=1, lt=MAX_CATEGORIES, strict=True), Form("Cards drawn")] = 1
    """The number of cards drawn, with replacement."""

    def matrix(self) -> Matrix:
        return [
            [
                math.comb(self.draws, reds) * red**reds * (1 - red) ** (self.draws - reds)
                for red in (self.p_yes_if_no, self.p_yes_if_yes)
            ]
            for reds in range(self.draws + 1)
        ]


class Custom(Single):
    """Any design with a yes or no answer."""

    form = Form(
        "Any yes or no design",
        "Said yes with one known chance if they had the trait, and with another if not.",
    )
    blame: ClassVar[str] = "p_yes_if_no"
    type: Literal["custom"]
    p_yes_if_yes: Annotated[Probability, Form("Chance of yes with the trait")]
    p_yes_if_no: Annotated[Probability, Form("Chance of yes without it")]

    def matrix(self) -> Matrix:
        return yes_no(self.p_yes_if_no, self.p_yes_if_yes)


class CustomMatrix(Single):
    """Any design, with any number of answers and true classes."""

    form = Form(
        "Any design, as a matrix",
        "Gave each answer with a known chance that depends on their true class.",
    )
    blame: ClassVar[str] = "p_answer_if_class"
    type: Literal["matrix"]
    p_answer_if_class: Annotated[
        list[Shares],
        Field(min_length=2, max_length=MAX_CATEGORIES),
        Form("Chance of each answer in each class"),
    ]
    """A row for each answer and a column for each true class. Each column sums to 1."""
    answers: Labels | None = None
    """The answers as the data has them. By default 0, 1, 2 and so on."""
    classes: Labels | None = None
    """Names for the true classes. Of two, the second is the trait."""

    def matrix(self) -> Matrix:
        totals = [sum(column) for column in zip(*self.p_answer_if_class, strict=True)]
        return [
            [p / total for p, total in zip(row, totals, strict=True)]
            for row in self.p_answer_if_class
        ]

    @property
    def answer_names(self) -> tuple[str, ...]:
        return tuple(self.answers or numbered(len(self.p_answer_if_class)))

    @property
    def class_names(self) -> tuple[str, ...]:
        return tuple(self.classes or numbered(len(self.p_answer_if_class[0])))

    def _check_parameters(self) -> None:
        rows = self.p_answer_if_class
        ragged = any(len(row) != len(rows[0]) for row in rows)
        if ragged or any(abs(sum(column) - 1) > ROUNDING for column in zip(*rows, strict=True)):
            refuse(
                "design_impossible",
                "The matrix needs rows of one length, and columns that each sum to 1.",
                "Give a row for each answer and a column for each true class.",
                "p_answer_if_class",
            )
        _check_labels(self.answers, len(rows), "answers")
        _check_labels(self.classes, len(rows[0]), "classes")


AnySingle = (
    Forced
    | Kuk
    | Custom
    | Direct
    | Warner
    | Crosswise
    | Triangular
    | Mangat
    | Unrelated
    | ForcedCategories
    | CustomMatrix
)
SingleDesign = Annotated[AnySingle, Field(discriminator="type"), Form("Design")]
