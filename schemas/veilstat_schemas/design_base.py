"""What every design offers, and how a result echoes one."""

import math
from collections.abc import Iterable, Sequence
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from veilstat_schemas.base import Output, Strict, refuse
from veilstat_schemas.forms import (
    Form,
)

Matrix = list[list[float]]
"""P(answer | true class): a row for each answer and a column for each true class."""

NuisanceName = Literal["harmless_rate", "honesty", "one_sayers", "cheaters", "inattentive"]

MAX_CATEGORIES = 32
MAX_GROUPS = 64
ONE_GROUP = "all"
LEAST_CONTRAST = 1e-4
"""Answer probabilities closer than this differ by rounding alone."""


def yes_no(p_yes_if_no: float, p_yes_if_yes: float) -> Matrix:
    return [[1 - p_yes_if_no, 1 - p_yes_if_yes], [p_yes_if_no, p_yes_if_yes]]


def numbered(count: int) -> tuple[str, ...]:
    return tuple(str(number) for number in range(count))


def independent(vectors: Iterable[Sequence[float]]) -> bool:
    """Whether no vector is a linear combination of the others, by Gram-Schmidt."""
    basis: list[list[float]] = []
    for vector in vectors:
        rest = list(vector)
        for unit in basis:
            along = sum(x * y for x, y in zip(rest, unit, strict=True))
            rest = [x - along * y for x, y in zip(rest, unit, strict=True)]
        length = math.hypot(*rest)
        if length < LEAST_CONTRAST:
            return False
        basis.append([x / length for x in rest])
    return True


class Discrete(Strict):
    """A design whose answers and true classes are categories."""

    blame: ClassVar[str] = "type"
    """The field at fault when the answers say nothing of the true class."""

    evasive_answer: Annotated[
        Annotated[int, Field(ge=0, lt=MAX_CATEGORIES, strict=True)] | None,
        Form("Answer of someone who evades"),
    ] = None
    """The answer, numbered from 0, of someone who evades whatever the device says. By default 0
    where "no" is the safe answer. Warner and crosswise designs have no default."""

    def matrices(self) -> dict[str, Matrix]:
        """Each group's matrix, with the nuisance rate, if there is one, at 0."""
        raise NotImplementedError

    def nuisance_matrices(self) -> dict[str, Matrix]:
        """Each group's matrix with the nuisance rate at 1. Between 0 and 1 it is linear."""
        return {
            group: [[float(answer == self.evasive)] * len(row) for answer, row in enumerate(matrix)]
            for group, matrix in self.matrices().items()
        }

    @property
    def nuisance(self) -> NuisanceName | None:
        """The rate that is estimated beside the prevalence."""
        return None

    @property
    def identifies_rate(self) -> bool:
        """False if it is plain, without any data, that only predictors could identify the rate."""
        return True

    @property
    def responses(self) -> int:
        """The number of columns that together hold an answer."""
        return 1

    @property
    def group_names(self) -> list[str]:
        return list(self.matrices())

    @property
    def answer_names(self) -> tuple[str, ...]:
        return numbered(len(next(iter(self.matrices().values()))))

    @property
    def class_names(self) -> tuple[str, ...]:
        return numbered(2)

    @property
    def is_yes_no(self) -> bool:
        """Whether there are two answers and two true classes."""
        return len(self.answer_names) == len(self.class_names) == 2

    @property
    def evasive(self) -> int | None:
        return self._natural_evasive() if self.evasive_answer is None else self.evasive_answer

    def columns(self) -> dict[str, str]:
        """The data columns that the design reads, by the field that names each."""
        return {}

    def _natural_evasive(self) -> int | None:
        safe = len(self.class_names) == 2 and all(
            matrix[0][0] >= matrix[0][1] for matrix in self.matrices().values()
        )
        return 0 if safe else None

    def _check_parameters(self) -> None:
        """Refuse parameters from which no matrix can be made."""

    def _check_information(self) -> None:
        rows = [row for matrix in self.matrices().values() for row in matrix]
        if not independent(zip(*rows, strict=True)):
            refuse(
                "design_uninformative",
                "With these probabilities the answers cannot tell the true classes apart.",
                "Check them against the survey's instructions: the chance of an answer must "
                "depend on the truth.",
                self.blame,
            )

    @model_validator(mode="after")
    def _usable(self) -> Self:
        self._check_parameters()
        if self.evasive_answer is not None and self.evasive_answer >= len(self.answer_names):
            refuse(
                "design_evasive_answer",
                f"The design's answers are numbered from 0 to {len(self.answer_names) - 1}.",
                "Give one of those numbers.",
                "evasive_answer",
            )
        self._check_information()
        return self


class GroupMatrix(Output):
    group: str
    matrix: Matrix
    """P(answer | true class): a row for each answer and a column for each true class."""


class DesignEcho(Output):
    """The design as it was understood."""

    type: str
    answers: list[str]
    classes: list[str]
    matrices: list[GroupMatrix]
    """At the estimated nuisance rate, if there is one. Empty for lists and scrambled amounts, and
    where probabilities by row take more than 64 values."""
    nuisance: NuisanceName | None = None
    evasive_answer: int | None = None
