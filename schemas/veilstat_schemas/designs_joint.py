"""The design that reads one trait from several questions."""

import itertools
import math
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from veilstat_schemas.base import Name, refuse
from veilstat_schemas.design_base import MAX_CATEGORIES, Matrix
from veilstat_schemas.designs_single import Single, SingleDesign
from veilstat_schemas.forms import (
    Form,
)

MAX_JOINT_QUESTIONS = 5


class Joint(Single):
    """Several yes or no questions on one trait, such as "ever" and "last year"."""

    form = Form(
        "Joint questions",
        "Answered several randomized questions on one trait, such as ever and last year.",
    )
    blame: ClassVar[str] = "classes"
    type: Literal["joint"]
    questions: Annotated[
        list[SingleDesign],
        Field(min_length=2, max_length=MAX_JOINT_QUESTIONS),
        Form("Each question's design"),
    ]
    """Each question's design, in the order of the response columns."""
    classes: Annotated[
        dict[Name, Annotated[str, Field(pattern="^[01]{2,5}$")]],
        Field(min_length=2, max_length=MAX_CATEGORIES),
        Form(
            "True classes",
            "Each class with its true answers, such as never 00, former 10 and recent 11.",
            keys="Class",
        ),
    ]
    """Each class's true answers, such as {"never": "00", "former": "10", "recent": "11"}."""

    def matrix(self) -> Matrix:
        matrices = [question.matrix() for question in self.questions]
        return [
            [
                math.prod(m[int(a)][int(t)] for m, a, t in zip(matrices, said, true, strict=True))
                for true in self.classes.values()
            ]
            for said in self.answer_names
        ]

    @property
    def responses(self) -> int:
        return len(self.questions)

    @property
    def answer_names(self) -> tuple[str, ...]:
        return tuple(map("".join, itertools.product("01", repeat=len(self.questions))))

    @property
    def class_names(self) -> tuple[str, ...]:
        return tuple(self.classes)

    def _natural_evasive(self) -> int | None:
        answers = [question.evasive for question in self.questions]
        return None if None in answers else int("".join(map(str, answers)), 2)

    def _check_parameters(self) -> None:
        for index, question in enumerate(self.questions):
            if not question.is_yes_no:
                refuse(
                    "design_not_yes_no",
                    "A joint design is made of yes or no questions.",
                    "For other questions, give the whole `matrix`.",
                    "questions",
                    index,
                )
        for name, profile in self.classes.items():
            if len(profile) != len(self.questions):
                refuse(
                    "design_labels",
                    f"A class needs a true answer to each of the {len(self.questions)} questions.",
                    "Give one 0 or 1 for each.",
                    "classes",
                    name,
                )
